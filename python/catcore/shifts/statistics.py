"""The tests of the protocol, and each site's p-value against null sites like it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from catcore import _core

#: A group of like sites holds at least this many null sites, and one in this many of them all.
_LEAST_GROUP = 200
#: The share of each group's null sites that forms its tail.
_TAIL = 0.05


class Outcome(NamedTuple):
    """`p` is NaN where the data allow no test."""

    statistic: float
    df: int | None
    p: float


def chi_square(observed: ArrayLike, expected: ArrayLike, df: int) -> Outcome:
    """Pearson's statistic, over the cells in which something is expected."""
    seen, due = np.asarray(observed, dtype=np.float64), np.asarray(expected, dtype=np.float64)
    statistic = float(((seen - due)[due > 0] ** 2 / due[due > 0]).sum())
    tail = _core.chi_square_tail(np.array([statistic]), np.array([float(df)]))
    return Outcome(statistic, df, float(tail[0]))


def independence(counts: ArrayLike) -> Outcome:
    """The χ² test of a contingency table. Empty rows and columns take no degree of freedom."""
    table = np.asarray(counts, dtype=np.float64)
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    df = max(0, int(np.count_nonzero(rows)) - 1) * max(0, int(np.count_nonzero(columns)) - 1)
    return chi_square(table, np.outer(rows, columns) / max(table.sum(), 1), df)


def kolmogorov_smirnov(first: ArrayLike, second: ArrayLike) -> Outcome:
    """The two-sided test of two samples, with the limiting distribution."""
    a, b = np.sort(first), np.sort(second)
    if not len(a) or not len(b):
        return Outcome(math.nan, None, math.nan)
    both = np.concatenate([a, b])
    gaps = a.searchsorted(both, "right") / len(a) - b.searchsorted(both, "right") / len(b)
    largest = float(abs(gaps).max())
    scaled = largest * math.sqrt(len(a) * len(b) / len(both))
    terms = ((-1) ** (k - 1) * math.exp(-2 * (k * scaled) ** 2) for k in range(1, 101))
    return Outcome(largest, None, min(1.0, 2 * sum(terms)) if scaled > 0.1 else 1.0)


def quantile_edges(values: NDArray[Any], classes: int) -> NDArray[np.float64]:
    """The inner edges of classes with about equally many values."""
    if not len(values):
        return np.zeros(classes - 1)
    return np.asarray(np.quantile(values, np.arange(1, classes) / classes), dtype=np.float64)


def matched_p_values(
    scores: NDArray[np.float64],
    traits: NDArray[np.float64],
    null_scores: NDArray[np.float64],
    null_traits: NDArray[np.float64],
) -> NDArray[np.float64]:
    """The chance of so high a score among null sites of like traits, a row of which is a site's.

    It is the share of a group's null sites that score as high. One group is too small to tell
    small chances apart, so the groups' top 5% are pooled, each in units of its mean excess.
    """
    p, excess = np.ones(len(scores)), np.zeros(len(scores))
    pooled = []
    for sites, null_sites in _groups(traits, null_scores, null_traits):
        null, own = np.sort(null_scores[null_sites]), scores[sites]
        p[sites] = (1 + len(null) - null.searchsorted(own)) / (1 + len(null))
        if len(null) >= _LEAST_GROUP:
            start = null[-1 - math.ceil(_TAIL * len(null))]
            if len(tail := null[null > start] - start):
                pooled.append(tail / tail.mean())
                excess[sites] = (own - start) / tail.mean()
                p[sites[own > start]] = (1 + len(tail)) / (1 + len(null))
    if pooled:
        tails, is_high = np.sort(np.concatenate(pooled)), excess > 0
        p[is_high] *= (1 + len(tails) - tails.searchsorted(excess[is_high])) / (1 + len(tails))
    return p


def _groups(
    traits: NDArray[np.float64], null_scores: NDArray[np.float64], null_traits: NDArray[np.float64]
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """Halves the null sites again and again, by the trait that best tells their scores apart."""
    least = max(_LEAST_GROUP, len(null_scores) // _LEAST_GROUP)
    pending = [(np.arange(len(traits)), np.arange(len(null_scores)))]
    while pending:
        sites, null = pending.pop()
        cuts = []
        for trait, values in enumerate(null_traits[null].T):
            distinct, counts = np.unique(values, return_counts=True)
            below = np.cumsum(counts)
            if len(fits := np.flatnonzero((below >= least) & (len(null) - below >= least))):
                at = fits[abs(2 * below[fits] - len(null)).argmin()]
                centred = null_scores[null] - null_scores[null].mean()
                gain = centred[values <= distinct[at]].sum() ** 2
                gain /= below[at] * (len(null) - below[at])
                cuts.append((gain, trait, (distinct[at] + distinct[at + 1]) / 2))
        if not cuts:
            yield sites, null
            continue
        _, trait, cut = max(cuts)
        is_low, is_low_null = traits[sites, trait] <= cut, null_traits[null, trait] <= cut
        pending += [(sites[is_low], null[is_low_null]), (sites[~is_low], null[~is_low_null])]
