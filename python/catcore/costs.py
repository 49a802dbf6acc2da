"""Rough CPU seconds of the kernels that analyses are made of, for `--dry-run`.

They are fitted to the timings in docs/performance.md, for its faster machine.
"""

from typing import Literal

#: How a vector crosses a branch: by tables that all sites share, by each site's own matrix, or
#: by the closed form of the Poisson model.
Crossing = Literal["shared", "profiles", "poisson"]

#: The length of a chain that runs until it converges cannot be known. This one is usual.
USUAL_SWEEPS = 6000

_FIT_PASSES = 17
_PASS_NANOSECONDS = {"shared": 70.0, "profiles": 200.0, "poisson": 40.0}


def pass_seconds(taxa: int, sites: int, crossing: Crossing = "shared", rates: int = 4) -> float:
    """One likelihood of every site. A mixture takes one such pass for each component."""
    return 1e-9 * _PASS_NANOSECONDS[crossing] * taxa * sites * rates / 4


def fit_seconds(taxa: int, sites: int, crossing: Crossing = "shared", rates: int = 4) -> float:
    """Branch lengths and rates on a fixed topology."""
    return _FIT_PASSES * max(1, taxa / 100) * pass_seconds(taxa, sites, crossing, rates)


def search_seconds(taxa: int, sites: int, crossing: Crossing = "shared", rates: int = 4) -> float:
    moves = max(1.0, taxa / 4 if taxa < 100 else 2.5 * taxa**0.5 * max(1, taxa / 400))
    return float(moves * _FIT_PASSES * pass_seconds(taxa, sites, crossing, rates))


def sweep_seconds(taxa: int, sites: int, is_poisson: bool = False) -> float:
    """One sweep of one chain of the CAT sampler."""
    return 1e-9 * (60 if is_poisson else 90) * (taxa + 4) * sites
