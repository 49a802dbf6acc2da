"""What every format's reader gives, and the checks that they all share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from catcore.data.alignment import ResidueError, check_size, encode
from catcore.errors import InputError

_SPACES = bytes(code for code in range(128) if chr(code).isspace())


@dataclass(slots=True)
class Row:
    """One taxon's sequence, in pieces that each remember their line."""

    name: str
    line: int
    #: A FASTA header, where it has more than the name.
    header: str = ""
    pieces: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    length: int = 0

    def add(self, line: int, text: str) -> "Row":
        """Appends the residues of `text`, which starts on `line` and may go on over others."""
        self.pieces.append(text)
        self.lines.append(line)
        self.length += len(squeezed(text))
        return self

    def extend(self, lines: list[int], texts: list[str]) -> "Row":
        self.pieces += texts
        self.lines += lines
        self.length += len(squeezed("".join(texts)))
        return self

    def sequence(self) -> str:
        return squeezed("".join(self.pieces))

    def line_of(self, site: int) -> int:
        for first, piece in zip(self.lines, self.pieces, strict=True):
            for line, text in enumerate(piece.split("\n"), first):
                site -= len(squeezed(text))
                if site < 0:
                    return line
        return self.line


def squeezed(text: str) -> str:
    if len(text) > 1000 and text.isascii():
        return text.encode().translate(None, _SPACES).decode()  # Much faster on a long row.
    return "".join(text.split())


def check_lengths(rows: Sequence[Row], declared: int | None = None) -> None:
    """Refuses a row of another length than the declared one, or else the commonest."""
    sites = Counter(row.length for row in rows).most_common(1)[0][0] if rows else 0
    for row in rows:
        if row.length != (sites if declared is None else declared):
            others = (
                f"others have {sites:,}" if declared is None else f"the header says {declared:,}"
            )
            raise InputError(
                f"line {row.line}: taxon {row.name!r} has {row.length:,} sites, but {others}; "
                "aligned sequences have one length"
            )


def encoded(rows: Sequence[Row]) -> NDArray[np.uint8]:
    """The rows' codes, once their names, letters and lengths have been checked."""
    first_lines: dict[str, int] = {}
    for row in rows:
        if not row.name:
            raise InputError(f"line {row.line}: a sequence has no name")
        if row.name in first_lines:
            raise InputError(
                f"line {row.line}: the name {row.name!r} is repeated from line "
                f"{first_lines[row.name]}"
            )
        first_lines[row.name] = row.line
    check_size(len(rows), max((row.length for row in rows), default=0), fewest_taxa=1)
    codes = []
    for row in rows:
        try:
            codes.append(encode(row.name, row.sequence()))
        except ResidueError as error:
            raise InputError(f"line {row.line_of(error.site)}: {error}") from None
    check_lengths(rows)
    return np.stack(codes)
