"""Likelihoods and their gradients on given trees."""

from catcore.likelihood.engine import Gradient, Likelihood, site_log_likelihoods

__all__ = ["Gradient", "Likelihood", "site_log_likelihoods"]
