"""PHYLIP. The file does not name its dialect, so each is tried against the header's counts."""

import re
from collections.abc import Callable, Iterator

from catcore.data.alignment import check_size
from catcore.errors import InputError
from catcore.io.alignments.rows import Row, check_lengths, encoded
from catcore.io.nexus import QUOTED, unquoted
from catcore.io.text import numbered_lines

_Lines = list[tuple[int, str]]
_Splitter = Callable[[str], tuple[str, str]]

_HEADER = re.compile(r"\s*(\d{1,18})\s+(\d{1,18})(.*)")
_FIRST_WORD = re.compile(rf"\s*((?:{QUOTED})(?!\S)|\S+)")
_WIDE_GAP = re.compile(r"\t|  ")


def phylip_rows(text: str) -> list[Row]:
    (_, first), *lines = numbered_lines(text)
    if not (header := _HEADER.match(first)):
        raise InputError("the PHYLIP header's counts are past the limits")
    taxa, sites = int(header[1]), int(header[2])
    check_size(taxa, sites, fewest_taxa=1)
    if len(lines) < taxa:
        raise InputError(f"the header says {taxa:,} taxa, but only {len(lines):,} lines follow")
    layouts = [_interleaved, _sequential]
    options = header[3].upper().split()
    if len(lines) == taxa or "I" in options:
        layouts = [_interleaved]
    elif "S" in options:
        layouts = [_sequential]
    closest: list[Row] = []
    for split in (_relaxed, _strict, _spaced):
        readings = [layout(lines, taxa, sites, split) for layout in layouts]
        fitting = [rows for rows in readings if _fit(rows, taxa, sites) == (True, taxa)]
        if fitting:
            return _only_reading(fitting, text)
        closest = max([closest, *readings], key=lambda rows: _fit(rows, taxa, sites)[::-1])
    check_lengths(closest[:taxa], sites)
    raise InputError(f"the header says {taxa:,} taxa, but the file has {len(closest):,}")


def _fit(rows: list[Row], taxa: int, sites: int) -> tuple[bool, int]:
    return len(rows) == taxa, sum(row.length == sites for row in rows) if rows else -1


def _only_reading(readings: list[list[Row]], text: str) -> list[Row]:
    """Both layouts can fit the counts when names are spelt with amino-acid letters."""
    if len(readings) == 1:
        return readings[0]
    valid = list(_valid(readings))
    if len(valid) < 2:
        return (valid or readings)[0]
    interleaved, sequential = valid
    lines = text.split("\n")
    # Names on lines of their own, or indented continuations, mark a sequential file.
    if not any(row.pieces[0].strip() for row in sequential) or all(
        lines[line - 1][0].isspace() for row in sequential for line in row.lines[1:]
    ):
        return sequential
    if not lines[interleaved[-1].line].strip():
        return interleaved
    raise InputError(
        "this PHYLIP file reads both as interleaved and as sequential; add I or S to its first line"
    )


def _valid(readings: list[list[Row]]) -> Iterator[list[Row]]:
    for rows in readings:
        try:
            encoded(rows)
        except InputError:
            continue
        yield rows


def _relaxed(line: str) -> tuple[str, str]:
    """The name is the first word."""
    word = _FIRST_WORD.match(line)
    assert word is not None
    return unquoted(word[1]), line[word.end() :]


def _strict(line: str) -> tuple[str, str]:
    """The name is the first ten characters."""
    return line[:10].strip(), line[10:]


def _spaced(line: str) -> tuple[str, str]:
    """The name may hold spaces, and ends at a tab or two spaces, as in PAML."""
    name, *rest = _WIDE_GAP.split(line.strip(), maxsplit=1)
    return name.strip(), "".join(rest)


def _start_row(number: int, line: str, split: _Splitter) -> Row:
    name, residues = split(line)
    return Row(name, number).add(number, residues)


def _interleaved(lines: _Lines, taxa: int, _sites: int, split: _Splitter) -> list[Row]:
    rows = [_start_row(number, line, split) for number, line in lines[:taxa]]
    second_block = zip(rows, lines[taxa:], strict=False)
    names_repeat = all(split(line)[0] == row.name for row, (_, line) in second_block)
    for index, row in enumerate(rows):
        own = lines[taxa + index :: taxa]
        texts = [split(line)[1] if names_repeat else line for _, line in own]
        row.extend([number for number, _ in own], texts)
    return rows


def _sequential(lines: _Lines, _taxa: int, sites: int, split: _Splitter) -> list[Row]:
    rows: list[Row] = []
    for number, line in lines:
        if rows and rows[-1].length < sites:
            if rows[-1].add(number, line).length > sites:
                break
        else:
            rows.append(_start_row(number, line, split))
    return rows
