"""A file of site profiles that is too long to hold, read a piece at a time."""

import gzip
import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import SEEK_END, BufferedIOBase
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from catcore import _core
from catcore.data.alphabet import STATES
from catcore.data.profiles import Profiles
from catcore.data.provenance import Source
from catcore.errors import InputError
from catcore.io.profiles import profile_header, read_profiles

_BLOCK_BYTES = 2**21
_END_BYTES = 2**14


@dataclass(frozen=True)
class ProfileStream:
    source: Source
    sites: int
    #: The working folder may change before the file is read again.
    path: Path

    @classmethod
    def open(cls, path: Path) -> "ProfileStream":
        with path.open("rb") as raw:
            source = Source(str(path), hashlib.file_digest(raw, "sha256").hexdigest())
        with _unzipped(path) as file:
            file.seek(max(0, file.seek(0, SEEK_END) - _END_BYTES))
            last, _ = _core.parse_rows(file.read().decode(), 2, STATES + 1)
            return cls(source, int(last[-STATES - 1]), path.absolute())

    def digest(self) -> str:
        return self.source.sha256

    def pieces(self, size: int) -> Iterator[NDArray[np.float64]]:
        """`size` rows at a time, as `Profiles.values` has them."""
        held, count = [], 0
        for rows in self._blocks():
            held.append(rows)
            count += len(rows)
            if count >= size:
                *whole, rest = np.split(np.concatenate(held), range(size, count + 1, size))
                yield from whole
                held, count = [rest], len(rest)
        if count:
            yield np.concatenate(held)

    def _blocks(self) -> Iterator[NDArray[np.float64]]:
        done, order = 0, ""
        with _unzipped(self.path) as file:
            while text := (file.read(_BLOCK_BYTES) + file.readline()).decode("utf-8-sig"):
                order, first_row = (order, 1) if order else profile_header(text)
                table = _core.parse_rows(text, first_row, STATES + 1)[0].reshape(-1, STATES + 1)
                numbers = np.arange(done + 1, (done := done + len(table)) + 1)
                if done > self.sites or not np.array_equal(table[:, 0], numbers):
                    raise ValueError
                if len(table):
                    yield Profiles(table[:, 1:], order).values
            if done != self.sites:
                raise ValueError


def head_of(path: Path) -> str:
    """The start of a file's text."""
    with _unzipped(path) as file:
        return file.read(_END_BYTES).decode("utf-8-sig", errors="ignore")


@contextmanager
def _unzipped(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with path.open("rb") as raw:
            yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
    except (ValueError, IndexError, OverflowError, OSError, EOFError, zlib.error):
        read_profiles(path)  # It sees the whole file, so it can name the fault and its line.
        raise InputError(f"{path}: so long a file must have its sites in order") from None
