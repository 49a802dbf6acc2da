"""Corrections of p-values for the number of tests."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def false_discovery_rates(p_values: ArrayLike) -> NDArray[np.float64]:
    """Benjamini and Hochberg's: the least rate at which each test is a discovery."""
    p = np.asarray(p_values, dtype=np.float64)
    order, rates = np.argsort(p, kind="stable"), np.empty(len(p))
    scaled = p[order] * len(p) / np.arange(1, len(p) + 1)
    rates[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return rates


def corrected(p: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    """Under each of the corrections that hold for dependent tests."""
    tests, order = len(p), np.argsort(p)
    ranks, holm = np.arange(1, tests + 1), np.empty(tests)
    holm[order] = np.maximum.accumulate(p[order] * (tests + 1 - ranks))
    yekutieli = false_discovery_rates(p) * (1 / ranks).sum()
    columns = {"p_bonferroni": p * tests, "p_holm": holm, "p_benjamini_yekutieli": yekutieli}
    return {name: np.minimum(values, 1) for name, values in columns.items()}
