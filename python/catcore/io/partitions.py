"""Gene boundaries, from NEXUS character sets or a RAxML partition file."""

import re

import numpy as np
from numpy.typing import NDArray

from catcore.data.genes import Genes
from catcore.errors import InputError
from catcore.io import nexus
from catcore.io.text import FilePath, excerpt, line_at, numbered_lines, reading

_Sets = dict[str, NDArray[np.int64]]

_ITEM = re.compile(
    r"(?P<first>\d{1,12})(?:\s*-\s*(?P<last>\d{1,12}|\.))?(?:\s*[\\/]\s*(?P<step>\d{1,12}))?"
    rf"(?![^\s,])|{nexus.QUOTED}|[^\s,]+"
)
_DEFINITION = re.compile(rf"\s*+\*?\s*+({nexus.QUOTED}|[^=]*+)\s*=(.*)", re.DOTALL)
_ENTRY = re.compile(r"(?:\{[^{}]*\}|[^,])+")
_COMMA_OUTSIDE_BRACES = re.compile(r",(?![^{]*\})")


def read_partitions(path: FilePath, sites: int) -> Genes:
    """Reads the genes of an alignment of `sites` columns. Any models in the file are ignored."""
    with reading(path) as (text, source):
        if re.match(r"\s*(begin|charset)\s", text, re.IGNORECASE):
            text = "#NEXUS " + text
        genes = _nexus(text, sites) if nexus.is_nexus(text) else _raxml(text, sites)
        if not genes:
            raise InputError("no gene is defined, as in `charset gene1 = 1-300;`")
        return Genes.from_sites(genes, sites, source)


def _raxml(text: str, sites: int) -> _Sets:
    genes: _Sets = {}
    for number, line in numbered_lines(text):
        if line.lstrip().startswith("#"):
            continue
        head, equals, ranges = line.rpartition("=")
        name = _COMMA_OUTSIDE_BRACES.split(head, maxsplit=1)[-1].strip()
        if not equals or not name:
            raise InputError(f"line {number}: {excerpt(line)} is not like `LG, gene1 = 1-300`")
        _add(genes, name, _sites(ranges.rstrip().rstrip(";"), {}, sites, number), number)
    return genes


def _nexus(text: str, sites: int) -> _Sets:
    """The character sets, or if they overlap, the first scheme that picks among them."""
    text = nexus.without_comments(text)
    sets: _Sets = {}
    schemes, line, position = [], 1, 0
    for command in nexus.commands(text):
        if command.name not in ("charset", "charpartition", "partition"):
            continue
        line += line_at(text[position : command.start], command.start) - 1
        position = command.start
        if not (found := _DEFINITION.fullmatch(text, command.start, command.end)):
            raise InputError(f"line {line}: {command.name} needs a name, then '='")
        if command.name == "charset":
            name = nexus.unquoted(found[1].strip())
            _add(sets, name, _sites(found[2], sets, sites, line), line)
        else:
            schemes.append((found[2], line))
    overlap = sets and np.bincount(np.concatenate(list(sets.values()))).max() > 1
    if not schemes or (sets and not overlap):
        return sets
    genes: _Sets = {}
    scheme, line = schemes[0]
    for entry in _ENTRY.findall(scheme):
        # The label is a model (IQ-TREE), a count (MrBayes) or the gene's name (PAUP*).
        label, _, members = map(str.strip, entry.rpartition(":"))
        name = nexus.unquoted(members if nexus.unquoted(members) in sets else label or members)
        _add(genes, name, _sites(members, sets, sites, line), line)
    return genes


def _add(sets: _Sets, name: str, numbers: NDArray[np.int64], line: int) -> None:
    if name in sets:
        raise InputError(f"line {line}: there are two genes named {name!r}")
    if not numbers.size:
        raise InputError(f"line {line}: gene {name!r} has no sites")
    sets[name] = numbers


def _sites(text: str, known: _Sets, sites: int, line: int) -> NDArray[np.int64]:
    parts = [np.empty(0, dtype=np.int64)]
    for item in _ITEM.finditer(text):
        if (name := nexus.unquoted(item[0])) in known and not item["first"]:
            parts.append(known[name])
            continue
        if not item["first"]:
            raise InputError(f"line {line}: {excerpt(item[0])} is not a range such as 1-300")
        first, step = int(item["first"]), int(item["step"] or 1)
        last = sites if item["last"] == "." else int(item["last"] or first)
        if not (1 <= first <= last <= sites and step):
            raise InputError(f"line {line}: {item[0]} is not a range within sites 1 to {sites}")
        parts.append(np.arange(first, last + 1, step))
    return np.unique(np.concatenate(parts))
