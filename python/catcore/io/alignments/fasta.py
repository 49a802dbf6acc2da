"""FASTA."""

import re

from catcore.data.names import duplicates
from catcore.io.alignments.rows import Row
from catcore.io.nexus import QUOTED, unquoted

_HEADER = re.compile(r"\n[^\S\n]*>(.*)")
_COMMENT = re.compile(r"\n[^\S\n]*[;#].*")
_NAME = re.compile(rf"(?:{QUOTED})(?!\S)|\S*")


def fasta_rows(text: str) -> list[Row]:
    """A name is its header's first word, unless only whole headers tell the taxa apart."""
    before, *parts = _HEADER.split("\n" + text)
    line = before.count("\n")
    rows = []
    for header, body in zip(map(str.strip, parts[::2]), parts[1::2], strict=True):
        line += 1
        first = _NAME.findall(header)[0]
        row = Row(unquoted(first), line, "" if first == header else header)
        rows.append(row.add(line, _COMMENT.sub("\n", body) if ";" in body or "#" in body else body))
        line += body.count("\n")
    if duplicates(row.name for row in rows):
        for row in rows:
            row.name = row.header or row.name
    _drop_stop_codons(rows)
    return rows


def _drop_stop_codons(rows: list[Row]) -> None:
    """A final `*` is no site, unless other rows have a residue in its column."""
    stopped = [row.pieces[0].rstrip().endswith("*") for row in rows]
    if len({row.length - stop for row, stop in zip(rows, stopped, strict=True)}) == 1:
        for row, stop in zip(rows, stopped, strict=True):
            if stop:
                row.pieces[0] = row.pieces[0].rstrip()[:-1]
                row.length -= 1
