"""Clustal and Stockholm, whose every line is a name and a piece of its sequence."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from catcore.errors import InputError
from catcore.io.alignments.rows import Row
from catcore.io.text import numbered_lines

#: A line's number, a name and some residues.
_Piece = tuple[int, str, str]


def clustal_rows(text: str) -> list[Row]:
    return rows_by_name(_clustal_pieces(text))


def stockholm_rows(text: str) -> list[Row]:
    return rows_by_name(_stockholm_pieces(text))


def _clustal_pieces(text: str) -> Iterator[_Piece]:
    for number, line in numbered_lines(text)[1:]:
        if line.strip().strip(" \t*:."):  # Other lines mark the conserved columns.
            name, *words = line.split()
            if words and words[-1].isdecimal():
                words.pop()
            yield number, name, "".join(words)


def _stockholm_pieces(text: str) -> Iterator[_Piece]:
    ended = False
    for number, line in numbered_lines(text):
        name, *words = line.split()
        if ended:
            raise InputError(f"line {number}: a second alignment starts, where one is needed")
        ended = name == "//"
        if not ended and not name.startswith("#"):
            yield number, name, "".join(words)


def rows_by_name(pieces: Iterable[_Piece]) -> list[Row]:
    """Joins interleaved pieces."""
    found: defaultdict[str, tuple[list[int], list[str]]] = defaultdict(lambda: ([], []))
    for number, name, residues in pieces:
        numbers, texts = found[name]
        numbers.append(number)
        texts.append(residues)
    rows = [
        Row(name, numbers[0]).extend(numbers, texts) for name, (numbers, texts) in found.items()
    ]
    fewest = min((len(row.pieces) for row in rows), default=0)
    longer = [row for row in rows if len(row.pieces) > fewest]
    if len(longer) == 1 and len((row := longer[0]).pieces) == 2 * fewest:
        raise InputError(
            f"line {row.lines[1]}: the name {row.name!r} is repeated from line {row.line}"
        )
    return rows
