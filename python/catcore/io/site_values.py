"""Other programs' numbers for each site: log-likelihoods, Keff and rates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from catcore.data.alphabet import STATES
from catcore.data.provenance import Source, digest
from catcore.errors import InputError
from catcore.io.text import FIRST_ROW, FilePath, excerpt, line_at, numbered_lines, reading

_SEPARATORS = str.maketrans(',;"', "   ")
_NUMBER = re.compile(r"[-+]?[\d.]+(?:e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class SiteRows:
    """Rows that have a value for each site, and their labels if the file has any."""

    values: NDArray[np.float64]
    labels: tuple[str, ...] = ()
    source: Source | None = None

    def digest(self) -> str:
        return digest(self.values)


def read_site_log_likelihoods(path: FilePath) -> SiteRows:
    """Reads a row for each tree (.sitelh, CONSEL's .mt), or one tree's table of sites.

    The tables are those of IQ-TREE's `-wslr` and PhyloBayes's `-sitelogl`.
    """
    with reading(path) as (text, source):
        first, after = _first_line(text)
        if len(first) != 2 or not all(word.isdecimal() and len(word) < 12 for word in first):
            if (values := _column(text, ("lnl", "logl"))) is None:
                raise InputError(
                    "site log-likelihoods start with the numbers of trees and sites, or with a "
                    "header that has the column LnL or logl"
                )
            return SiteRows(values[None], (), source)
        trees, sites = map(int, first)
        words, labels = re.sub(r"(?m)^#.*", "", text[after:]).split(), []
        if len(words) == trees * (sites + 1):
            labels = words[:: sites + 1]
            del words[:: sites + 1]
        if not words or len(words) != trees * sites or any(map(_is_fraction, labels)):
            raise InputError(
                f"the first line announces {trees:,} rows of {sites:,} sites, but "
                f"{len(words) + len(labels):,} words follow"
            )
        return SiteRows(_numbers(words).reshape(trees, sites), tuple(labels), source)


def read_keff(path: FilePath) -> SiteRows | None:
    """Reads Keff alone, after site numbers, or under the header `keff`. None for profiles."""
    with reading(path) as (text, source):
        first, _ = _first_line(text)
        if len(first) >= STATES or (first[1:] == [str(STATES)] and first[0] not in ("0", "1")):
            return None
        return SiteRows(_named_or_only(text, "keff")[None], (), source)


def read_rates(path: FilePath) -> SiteRows:
    """Reads rates alone, after site numbers, or under the header `rate`."""
    with reading(path) as (text, source):
        return SiteRows(_named_or_only(text, "rate")[None], (), source)


def _named_or_only(text: str, name: str) -> NDArray[np.float64]:
    if (values := _column(text, (name,))) is None:
        if len(_first_line(text)[0]) > 2:
            raise InputError(f"a table of several columns needs one with the header `{name}`")
        values = _column(text, None)
    assert values is not None
    return values


def _first_line(text: str) -> tuple[list[str], int]:
    """The words of the first line that is not a comment, and where it ends."""
    if not (line := FIRST_ROW.search(text)):
        raise InputError("there is nothing but comments")
    # R heads its column of row names with "".
    return _spaced(re.sub(r'^""', "row", line[0])).lower().split(), line.end()


def _column(text: str, names: Sequence[str] | None) -> NDArray[np.float64] | None:
    """The column with one of these headers, or the last one, in the order of the site numbers."""
    first, after = _first_line(text)
    wanted = [at for at, word in enumerate(first) if names is None or word in names]
    if not wanted:
        return None
    has_header = not _NUMBER.fullmatch(first[0])
    start = after if has_header else 0
    is_numbered = wanted[-1] > 0 and (not has_header or first[0] == "site")
    cells: list[str] = []
    for number, line in numbered_lines(_spaced(text[start:]), line_at(text, start)):
        if not (words := line.partition("#")[0].split()):
            continue
        if len(words) != len(first):
            raise InputError(f"line {number} has {len(words)} cells instead of {len(first)}")
        cells += [words[0] if is_numbered else "0", words[wanted[-1]]]
    if not cells:
        raise InputError("the table has no rows")
    rows = _numbers(cells).reshape(-1, 2)
    if is_numbered:
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        if rows[0, 0] not in (0, 1) or (np.diff(rows[:, 0]) != 1).any():
            raise InputError("each site needs one row, and the site numbers skip or repeat")
    return np.ascontiguousarray(rows[:, -1])


def _spaced(text: str) -> str:
    """Spaces between the cells. Where semicolons or tabs part them, a comma is a decimal mark."""
    first = FIRST_ROW.search(text)
    if first and re.search(r"[^\s,]\s*[;\t]\s*[^\s,]", first[0]):
        text = text.replace(",", ".")
    return text.translate(_SEPARATORS)


def _is_fraction(word: str) -> bool:
    return "." in word and _NUMBER.fullmatch(word) is not None


def _numbers(words: list[str]) -> NDArray[np.float64]:
    try:
        return np.array(words, dtype=np.float64)
    except ValueError as error:
        word = str(error).partition(": ")[2].strip("'")
        raise InputError(f"{excerpt(word)} is not a number") from None
