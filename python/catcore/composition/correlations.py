"""Pearson's, Spearman's and Kendall's correlations, each with a two-sided p-value."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catcore import _core
from catcore.data.tables import Table, table
from catcore.hypotheses.au import normal_tail


class Ranked:
    """Values, sorted once for all the correlations that they enter."""

    def __init__(self, values: NDArray[np.float64]) -> None:
        self.values = values
        _, self.dense, counts = np.unique(values, return_inverse=True, return_counts=True)
        #: How often each distinct value occurs.
        self.ties = counts.astype(np.float64)
        self.ranks = (np.cumsum(self.ties) - (self.ties - 1) / 2)[self.dense]


def correlations(x: Ranked, y: Ranked) -> Table:
    """NaN where either side is constant."""
    found = [(math.nan, math.nan)] * 3
    if min(len(x.ties), len(y.ties)) > 1 and len(x.values) > 2:
        found = [_pearson(x.values, y.values), _pearson(x.ranks, y.ranks), _kendall(x, y)]
    values, tails = zip(*found, strict=True)
    return table(method=["pearson", "spearman", "kendall"], correlation=values, p=tails)


def _pearson(x: NDArray[np.float64], y: NDArray[np.float64]) -> tuple[float, float]:
    x, y = x - x.mean(), y - y.mean()
    r = float(np.clip((x * y).sum() / math.sqrt((x * x).sum() * (y * y).sum()), -1, 1))
    return r, _core.correlation_tail(r, len(x))


def _kendall(x: Ranked, y: Ranked) -> tuple[float, float]:
    """Tau-b, with the normal approximation that allows for ties."""
    n = len(x.values)
    joint, repeats = np.unique(x.dense * len(y.ties) + y.dense, return_counts=True)
    discordant = _core.inversions(np.repeat(joint % len(y.ties), repeats).astype(np.uint32))

    def twos(counts: NDArray[Any]) -> float:
        return float((counts * (counts - 1)).sum())

    def threes(counts: NDArray[Any]) -> float:
        return float((counts * (counts - 1) * (counts - 2)).sum())

    ordered = n * (n - 1)
    tied_x, tied_y, triples_x, triples_y = (f(v.ties) for f in (twos, threes) for v in (x, y))
    score = (ordered - tied_x - tied_y + twos(repeats)) / 2 - 2 * discordant
    variance = (
        (ordered * (2 * n + 5) - 2 * (triples_x + triples_y) - 9 * (tied_x + tied_y)) / 18
        + tied_x * tied_y / (2 * ordered)
        + triples_x * triples_y / (9 * ordered * (n - 2))
    )
    tau = 2 * score / math.sqrt((ordered - tied_x) * (ordered - tied_y))
    return tau, 2 * normal_tail(abs(score) / math.sqrt(variance))
