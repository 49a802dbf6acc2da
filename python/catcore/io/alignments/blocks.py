"""Clustal and Stockholm, whose every line is a name and a piece of its sequence."""

from collections.abc import Iterable

from catcore.errors import InputError
from catcore.io.alignments.rows import Row
from catcore.io.text import numbered_lines


def clustal_rows(text: str) -> list[Row]:
    pieces = []
    for number, line in numbered_lines(text)[1:]:
        if line.strip(" \t*:."):  # Other lines mark the conserved columns.
            name, *words = line.split()
            if words and words[-1].isdecimal():
                words.pop()
            pieces.append((number, name, "".join(words)))
    return rows_by_name(pieces)


def stockholm_rows(text: str) -> list[Row]:
    pieces, ended = [], False
    for number, line in numbered_lines(text):
        name, *words = line.split()
        if ended:
            raise InputError(f"line {number}: a second alignment starts, where one is needed")
        ended = name == "//"
        if not ended and not name.startswith("#"):
            pieces.append((number, name, "".join(words)))
    return rows_by_name(pieces)


def rows_by_name(pieces: Iterable[tuple[int, str, str]]) -> list[Row]:
    """Joins interleaved pieces, each a line number, a name and some residues."""
    rows: dict[str, Row] = {}
    for number, name, residues in pieces:
        if name not in rows:
            rows[name] = Row(name, number)
        rows[name].add(number, residues)
    fewest = min((len(row.pieces) for row in rows.values()), default=0)
    longer = [row for row in rows.values() if len(row.pieces) > fewest]
    if len(longer) == 1 and len((row := longer[0]).pieces) == 2 * fewest:
        raise InputError(
            f"line {row.lines[1]}: the name {row.name!r} is repeated from line {row.line}"
        )
    return list(rows.values())
