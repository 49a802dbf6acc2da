"""Streams one replicate to its files, so that memory does not grow with the number of sites."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np
from numpy.typing import NDArray

from catcore import _core
from catcore.data.alphabet import LETTERS
from catcore.errors import InputError
from catcore.io.writers import sitefreq_rows
from catcore.simulation.design import Design
from catcore.storage import Session

ALIGNMENT_FILES = {"fasta": "alignment.fasta", "phylip": "alignment.phy"}
_REPLICATE_OUTPUTS = (
    *ALIGNMENT_FILES.values(),
    "profiles.sitefreq",
    "shift*.sitefreq",
    "sites.tsv",
)
OUTPUTS = ("tree.nwk", *_REPLICATE_OUTPUTS, *(f"replicate*/{name}" for name in _REPLICATE_OUTPUTS))

_LETTERS = LETTERS.encode().ljust(256)
_BYTES_PER_PROFILE = 230
_Item = TypeVar("_Item")


class _Rows:
    """An alignment with a line for each sequence, filled in columns: each cell's place is known."""

    def __init__(self, file: BinaryIO, names: Sequence[str], sites: int, format: str) -> None:
        self._file, self._starts = file, []
        if format == "phylip":
            file.write(f"{len(names)} {sites}\n".encode())
        for label in _labels(names, format):
            file.write(label.encode())
            self._starts.append(file.tell())
            file.seek(self._starts[-1] + sites)
            file.write(b"\n")

    def write(self, first: int, codes: NDArray[np.uint8]) -> None:
        for start, row in zip(self._starts, codes, strict=True):
            self._file.seek(start + first)
            self._file.write(row.tobytes().translate(_LETTERS))


def _labels(names: Sequence[str], format: str) -> Iterator[str]:
    for name in names:
        if format == "fasta":
            yield f">{name}\n"
        else:
            is_plain = name.split() == [name] and name[0] not in "'\""
            word = name if is_plain else "'" + name.replace("'", "''") + "'"
            yield f"{word:9} " if len(word) < 10 else f"{word}  "


def file_names(design: Design, format: str, prefix: str) -> list[str]:
    """The alignment, the table of sites, then the profiles at the root and below each shift."""
    shifts = (f"shift{shift + 1}.sitefreq" for shift in range(len(design.process.shift_nodes)))
    names = (ALIGNMENT_FILES[format], "sites.tsv", "profiles.sitefreq", *shifts)
    return [prefix + name for name in names]


def check_files(design: Design, replicates: int, folder: Path) -> None:
    """Refuses names that no line can hold, and a simulation that cannot fit the disk."""
    tree = design.process.tree
    if broken := [name for name in tree.names if name.splitlines() != [name]]:
        raise InputError(f"the name {broken[0]!r} has a line break, so it cannot be written")
    regimes = 1 + len(design.process.shift_nodes)
    needed = replicates * design.sites * (tree.tips + 40 + _BYTES_PER_PROFILE * regimes)
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    held = sum(path.stat().st_size for pattern in OUTPUTS for path in folder.glob(pattern))
    if needed > held + (free := shutil.disk_usage(existing).free):
        raise InputError(
            f"the simulation needs {needed / 1e9:.3g} GB of disk, and {free / 1e9:.3g} GB is free"
        )


def write_replicate(
    design: Design,
    replicate: int,
    format: str,
    prefix: str,
    session: Session,
    after_piece: Callable[[int], None],
) -> None:
    """`after_piece` is told how many sites are done."""
    # Once glibc has freed a block this large it keeps smaller ones, and pieces reuse their pages.
    np.empty(30 * 2**20, dtype=np.uint8)
    with ExitStack() as stack:
        alignment, table, *profiles = (
            stack.enter_context(session.writing(name))
            for name in file_names(design, format, prefix)
        )
        rows = _Rows(alignment, design.process.tree.names, design.sites, format)
        pieces = design.evolved(session.seed, replicate, session.threads)
        if session.threads > 1 and design.sites > design.piece_size:
            pieces = _one_ahead(pieces, stack.enter_context(ThreadPoolExecutor(1)))
        for piece, codes, substitutions in pieces:
            rows.write(piece.first, codes)
            for file, allocation in zip(profiles, piece.allocation, strict=True):
                file.write(sitefreq_rows(piece.profiles, piece.first, allocation))
            truth = design.truth(piece, substitutions)
            if piece.first == 0:
                table.write("\t".join(["site", *truth]).encode() + b"\n")
            values = np.stack(list(truth.values()), axis=1)
            table.write(_core.format_rows(piece.first + 1, values, 2, "\t"))
            after_piece(piece.first + len(piece.rates))


def _one_ahead(items: Iterator[_Item], thread: ThreadPoolExecutor) -> Iterator[_Item]:
    """Makes the next piece while this one is written."""
    following = thread.submit(next, items, None)
    while (item := following.result()) is not None:
        following = thread.submit(next, items, None)
        yield item
