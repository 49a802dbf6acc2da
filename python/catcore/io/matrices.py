"""Exchangeability matrices: PAML's triangle and PhyloBayes's .meanrr."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from catcore.data.alphabet import PAML_ORDER, STATES, floor_and_normalise
from catcore.data.provenance import Source
from catcore.errors import InputError
from catcore.io.text import FilePath, excerpt, numbered_lines, reading

_PAIRS = STATES * (STATES - 1) // 2
_TRIANGLE = np.tril_indices(STATES, -1)


class Matrix(NamedTuple):
    exchangeabilities: NDArray[np.float64]
    frequencies: NDArray[np.float64]
    source: Source


def read_matrix(path: FilePath) -> Matrix:
    """Reads either format. A file without frequencies gets equal ones."""
    with reading(path) as (text, source):
        rows = [
            (number, line.upper().split())
            for number, line in numbered_lines(text)
            if not line.lstrip().startswith("#")
        ]
        if rows and sorted(rows[0][1]) == sorted(PAML_ORDER):
            rows = rows[1:]
            if not rows or not rows[0][1][0].isalpha():
                raise InputError("after the amino acids, a .meanrr file has rows such as 'A C 1.5'")
        is_meanrr = rows and len(rows[0][1]) == 3 and rows[0][1][0] in set(PAML_ORDER)
        values = _meanrr_values(rows) if is_meanrr else _paml_values(rows)
        exchangeabilities = np.zeros((STATES, STATES))
        exchangeabilities[_TRIANGLE] = values[:_PAIRS]
        exchangeabilities += exchangeabilities.T
        if not np.linalg.matrix_power((exchangeabilities > 0) + np.eye(STATES), STATES).all():
            raise InputError("the exchangeabilities leave some amino acids out of reach")
        frequencies = np.array(values[_PAIRS:] or [1 / STATES] * STATES)
        if abs(frequencies.sum() - 1) > 0.05:
            raise InputError(f"the 20 frequencies sum to {frequencies.sum():g}, not to 1")
        return Matrix(exchangeabilities, floor_and_normalise(frequencies), source)


def _paml_values(rows: list[tuple[int, list[str]]]) -> list[float]:
    values: list[float] = []
    for number, words in rows:
        # Notes may follow the numbers.
        if len(values) == _PAIRS + STATES or (len(values) == _PAIRS and words[0][0].isalpha()):
            break
        values += [_value(number, word) for word in words]
    if len(values) not in (_PAIRS, _PAIRS + STATES):
        raise InputError(
            f"a PAML matrix has {_PAIRS} exchangeabilities, as a lower triangle, then 20 "
            "frequencies, and this file does not"
        )
    return values


def _meanrr_values(rows: list[tuple[int, list[str]]]) -> list[float]:
    pairs = [frozenset((PAML_ORDER[a], PAML_ORDER[b])) for a, b in zip(*_TRIANGLE, strict=True)]
    values: dict[frozenset[str], float] = {}
    for number, words in rows:
        pair = frozenset(words[:2])
        if len(words) != 3 or pair not in pairs or pair in values:
            raise InputError(f"line {number}: expected a new pair of amino acids and its value")
        values[pair] = _value(number, words[2])
    if len(values) < _PAIRS:
        raise InputError(f"only {len(values)} of the {_PAIRS} pairs of amino acids are given")
    return [values[pair] for pair in pairs]


def _value(line: int, word: str) -> float:
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1e100:
        raise InputError(f"line {line}: {excerpt(word)} is not a number of zero or more")
    return value
