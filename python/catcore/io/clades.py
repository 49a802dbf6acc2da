"""Clades, from a table of taxa or from the labelled nodes of a tree."""

import csv
import io
from dataclasses import replace
from typing import NamedTuple

from catcore.data.alignment import Alignment
from catcore.data.clades import Clades, taxon_rows
from catcore.data.names import listed
from catcore.errors import InputError
from catcore.io import nexus
from catcore.io.newick import parse_tree
from catcore.io.text import FilePath, excerpt, reading

_DELIMITERS = "\t,; "


class _Table(NamedTuple):
    #: Each row that is not blank or a comment, with its line.
    rows: list[tuple[int, list[str]]]
    #: The column that names the most taxa, and how many.
    taxon_column: int
    matches: int


def read_clades(path: FilePath, alignment: Alignment) -> Clades:
    """Reads a table of taxa and their clades, or a Newick or NEXUS tree with named nodes.

    The alignment's names tell the delimiter, the column of taxa and whether there is a header.
    """
    with reading(path) as (text, source):
        if text.lstrip().startswith(("(", "[")) or nexus.is_nexus(text):
            return Clades.from_tree(replace(parse_tree(text), source=source), alignment)
        tables = [_table(text, delimiter, alignment) for delimiter in _DELIMITERS]
        table = max(tables, key=lambda each: each.matches)
        if not table.matches:
            raise InputError(
                "each row needs a taxon and its clade, with a tab, comma or semicolon between. The "
                f"file starts with {excerpt(text.strip())}, and the alignment has "
                f"{listed(alignment.names)}"
            )
        return Clades.from_pairs(_pairs(table, alignment), alignment, source)


def _table(text: str, delimiter: str, alignment: Alignment) -> _Table:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}") from None
    firsts = taxon_rows([cells[0] if cells else "" for _, cells in rows], alignment)
    rows = [
        (line, cells)
        for (line, cells), first in zip(rows, firsts, strict=True)
        # Excel starts a file with `sep=;` in some countries.
        if any(cells) and (first is not None or not cells[0].startswith(("#", "sep=")))
    ]
    columns: dict[int, list[str]] = {}
    for _, cells in rows:
        for column, cell in enumerate(cells if sum(map(bool, cells)) > 1 else ()):
            columns.setdefault(column, []).append(cell)
    matches = {at: len(set(taxon_rows(own, alignment)) - {None}) for at, own in columns.items()}
    best = max(matches, key=matches.__getitem__, default=0)
    # A title is a lone cell above the table that is no taxon.
    while matches.get(best) and len(lone := list(filter(None, rows[0][1]))) == 1:
        if taxon_rows(lone, alignment) != [None]:
            break
        del rows[0]
    return _Table(rows, best, matches.get(best, 0))


def _pairs(table: _Table, alignment: Alignment) -> list[tuple[str, str]]:
    rows = [{at: cell for at, cell in enumerate(cells) if cell} for _, cells in table.rows]
    taxa = [row.pop(table.taxon_column, "") for row in rows]
    is_known = [row is not None for row in taxon_rows(taxa, alignment)]
    # A first row with a misspelt taxon is no header, and shows it by sharing its clade.
    is_header = not is_known[0] and not any(row.items() & rows[0].items() for row in rows[1:])
    titled = [at for at, cell in rows[0].items() if is_header and cell.casefold() == "clade"]
    # With one cell to a row, its column does not matter: extra tabs may line the clades up.
    if titled and max(map(len, rows)) > 1:
        rows = [{at: cell for at, cell in row.items() if at == titled[0]} for row in rows]
    pairs = []
    for (line, cells), taxon, row in list(zip(table.rows, taxa, rows, strict=True))[is_header:]:
        if len(row) > 1:
            raise InputError(
                f"line {line} has {len(row) + 1} cells, where a taxon and its clade are needed: "
                "keep those two, or put the header `clade` over the clades"
            )
        if not taxon:
            raise InputError(f"line {line} names no taxon: {excerpt(' '.join(cells).strip())}")
        pairs.append((taxon, next(iter(row.values()), "")))
    return pairs
