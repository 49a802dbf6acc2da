"""Mixtures made by clustering site profiles."""

from catcore.clustering.mixture import MixtureResult, cluster_profiles

__all__ = ["MixtureResult", "cluster_profiles"]
