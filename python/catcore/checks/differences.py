"""Whether one set of site scores is better than another."""

import math
from collections.abc import Sequence

import numpy as np

from catcore.checks.scores import Scores
from catcore.data.tables import Table, table
from catcore.hypotheses.au import normal_tail


def against_the_best(scored: Sequence[Scores]) -> Table:
    """A row for each, with its difference from the best and that difference's error.

    The best is only known afterwards. So `p` is two-sided, and multiplied by the number of rivals.
    """
    totals = np.array([each.sites.sum() for each in scored])
    best = scored[int(totals.argmax())]
    deltas = totals - totals.max()
    errors, noises = zip(*(_errors(each, best) for each in scored), strict=True)
    tails = [
        min(1.0, 2 * (len(scored) - 1) * normal_tail(-delta / error)) if error else 1.0
        for delta, error in zip(deltas, errors, strict=True)
    ]
    return table(score=totals, delta=deltas, se=errors, p=tails, se_monte_carlo=noises)


def _errors(first: Scores, second: Scores) -> tuple[float, float]:
    """The standard error of the difference, and its Monte Carlo part."""
    if first is second:
        return 0.0, 0.0
    differences = first.sites - second.sites
    of_sites = first.site_variance + second.site_variance
    noise = max(first.total_variance + second.total_variance, of_sites)
    # The spread over sites already holds each site's own noise, but not what the sites share.
    shared = noise - of_sites if noise > of_sites else 0.0
    return math.sqrt(len(differences) * differences.var() + shared), math.sqrt(noise)
