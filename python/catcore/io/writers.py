"""The text of each output file, in pieces, so that a large file is never whole in memory."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from catcore import _core
from catcore.data.alignment import Alignment
from catcore.data.alphabet import STATES
from catcore.data.profiles import Profiles
from catcore.data.tree import Tree

NOT_CONVERGED = "not converged"

_ROWS_PER_PIECE = 4096
#: A spreadsheet runs a cell that starts with one of these. The apostrophe is the escape itself.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
_NEEDS_QUOTES = re.compile(r'[\t\r\n"]')
_NUMBER_FORMATS = {"f": "%.10g", "i": "%d", "u": "%d"}


def convergence_note(converged: bool | None) -> str:
    """The note for outputs that rest on the chains. None means that there is no verdict."""
    return NOT_CONVERGED if converged is False else ""


def format_trees(trees: Iterable[Tree], note: str = "") -> Iterator[str]:
    """Newick, a tree on each line."""
    return (tree.newick(note) + "\n" for tree in trees)


def format_fasta(alignment: Alignment) -> Iterator[str]:
    return (f">{name}\n{sequence}\n" for name, sequence in alignment.sequences().items())


def format_sitefreq(profiles: Profiles) -> Iterator[str]:
    for start in range(0, profiles.sites, _ROWS_PER_PIECE):
        yield sitefreq_rows(profiles.values[start : start + _ROWS_PER_PIECE], start).decode()


def sitefreq_rows(
    values: NDArray[np.float64], before: int, rows: NDArray[np.uint32] | None = None
) -> bytes:
    """Lines of IQ-TREE's .sitefreq, with eight decimals and every value strictly between 0 and 1.

    `rows` gives each site's row of `values`, where sites share them.
    """
    if rows is not None and len(rows) <= len(values):
        values, rows = values.take(rows, axis=0), None
    return _core.format_rows(before + 1, values.clip(1e-8, 1 - 1e-8, order="C"), STATES, " ", rows)


def format_paml(
    exchangeabilities: NDArray[np.float64],
    frequencies: NDArray[np.float64] | None = None,
    note: str = "",
) -> Iterator[str]:
    """PAML's lower triangle, the frequencies (equal by default), then the note."""
    for row in range(1, STATES):
        yield " ".join(map(repr, exchangeabilities[row, :row].tolist())) + "\n"
    last = [1 / STATES] * STATES if frequencies is None else frequencies.tolist()
    yield "\n" + " ".join(map(repr, last)) + "\n"
    if note:
        yield f"\n{note}\n"


def format_sitelh(site_log_likelihoods: ArrayLike) -> Iterator[str]:
    """The layout of IQ-TREE's `-wsl`, which CONSEL reads, for one tree or a row for each."""
    rows = np.atleast_2d(site_log_likelihoods)
    yield f"{len(rows)} {rows.shape[1]}\n"
    for index, row in enumerate(rows, 1):
        yield "Site_Lh" if len(rows) == 1 else f"Tree{index}"
        for start in range(0, len(row), _ROWS_PER_PIECE):
            values = row[start : start + _ROWS_PER_PIECE].tolist()
            yield " %.10f" * len(values) % tuple(values)
        yield "\n"


def format_table(columns: Mapping[str, Sequence[Any] | NDArray[Any]]) -> Iterator[str]:
    """Tab-separated columns under a header, with ten significant digits.

    Text that a spreadsheet would run as a formula gets an apostrophe before it.
    """
    text = lru_cache(maxsize=_ROWS_PER_PIECE, typed=True)(_cell)
    yield "\t".join(map(_cell, columns)) + "\n"
    kinds = [getattr(column, "dtype", np.dtype(object)).kind for column in columns.values()]
    row = "\t".join(_NUMBER_FORMATS.get(kind, "%s") for kind in kinds) + "\n"
    for start in range(0, max(map(len, columns.values())), _ROWS_PER_PIECE):
        piece: list[Iterable[Any]] = []
        for column, kind in zip(columns.values(), kinds, strict=True):
            part = column[start : start + _ROWS_PER_PIECE]
            values = part.tolist() if isinstance(part, np.ndarray) else part
            piece.append(values if kind in _NUMBER_FORMATS else map(text, values))
        yield "".join(map(row.__mod__, zip(*piece, strict=True)))


def format_json(value: Any) -> str:
    """Strict JSON. NumPy values become plain ones, and what is not finite becomes null."""
    text = json.dumps(value, default=lambda array: array.tolist())
    plain = json.loads(text, parse_constant=lambda _: None)
    return json.dumps(plain, indent=2, ensure_ascii=False) + "\n"


def _cell(value: Any) -> str:
    if isinstance(value, str):
        value = "'" + value if value.startswith(_FORMULA_STARTS) else value
        return '"' + value.replace('"', '""') + '"' if _NEEDS_QUOTES.search(value) else str(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return f"{value:.10g}"
    return "" if value is None else str(value)
