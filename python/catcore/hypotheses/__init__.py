"""Competing hypotheses: as users state them, fitted by maximum likelihood, and tested."""

from catcore.hypotheses.fitting import Contender, Fits, check_fits, fit_hypotheses, with_guide
from catcore.hypotheses.pvalues import DEFAULT_REPLICATES, check_replicates, topology_tests
from catcore.hypotheses.stating import (
    HypothesesLike,
    SiteLikelihoodsLike,
    as_hypotheses,
    as_site_likelihoods,
)
from catcore.hypotheses.topotest import TopologyTests, test_topologies

__all__ = [
    "DEFAULT_REPLICATES",
    "Contender",
    "Fits",
    "HypothesesLike",
    "SiteLikelihoodsLike",
    "TopologyTests",
    "as_hypotheses",
    "as_site_likelihoods",
    "check_fits",
    "check_replicates",
    "fit_hypotheses",
    "test_topologies",
    "topology_tests",
    "with_guide",
]
