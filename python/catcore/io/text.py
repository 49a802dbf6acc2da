"""Files as text, and errors that name the file and the line."""

import gzip
import hashlib
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from catcore.data.provenance import Source
from catcore.errors import InputError

FilePath = str | os.PathLike[str]

MAX_FILE_BYTES = 4 * 2**30
#: Finds a table's first line that is neither a comment nor a spreadsheet's empty row.
FIRST_ROW = re.compile(r'^(?:[^\S\n]|[,;"])*+[^#\s].*', re.MULTILINE)


def expanded(path: FilePath) -> Path:
    """Expands `~`. Unlike pathlib, it leaves a name such as `~draft.fasta` as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def exists(path: object) -> bool:
    """Unlike pathlib's, this takes anything without raising, and "" is not the current folder."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        return False
    return os.path.exists(expanded(path))  # noqa: PTH110


def stem(path: FilePath) -> str:
    """`gene` for `folder/gene.fasta.gz`."""
    return Path(Path(path).name.removesuffix(".gz")).stem


@contextmanager
def reading(path: FilePath) -> Iterator[tuple[str, Source]]:
    """Gives a file's text, unzipped, and puts its name before any `InputError` in the block."""
    if not os.fspath(path):  # As an unset shell variable gives.
        raise InputError("a file's name is empty")
    try:
        yield _read(expanded(path))
    except InputError as error:
        raise InputError(f"{os.fspath(path)}: {error}") from None


def _read(path: Path) -> tuple[str, Source]:
    too_large = InputError(f"the file is past the limit of {MAX_FILE_BYTES >> 30} GiB")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise too_large
        data = path.read_bytes()
        source = Source(str(path), hashlib.sha256(data).hexdigest())
        if data.startswith(b"\x1f\x8b"):
            with gzip.GzipFile(fileobj=io.BytesIO(data)) as packed, io.BytesIO() as unpacked:
                while block := packed.read(2**20):
                    unpacked.write(block)
                    if unpacked.tell() > MAX_FILE_BYTES:
                        raise too_large
                data = unpacked.getvalue()
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError("the gzip file is damaged or cut short") from None
    except OSError as error:
        raise InputError(error.strerror) from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text; save the file as plain UTF-8") from None
    if not text or text.isspace():
        raise InputError("the file is empty")
    return text, source


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def numbered_lines(text: str, first: int = 1) -> list[tuple[int, str]]:
    """The lines that are not blank, each with its number."""
    return [(number, line) for number, line in enumerate(text.split("\n"), first) if line.strip()]


def excerpt(text: str) -> str:
    """The start of some text, for a message."""
    return repr(text if len(text) <= 30 else text[:30] + "...")
