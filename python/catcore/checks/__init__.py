"""How far to trust a tree: guide sensitivity, the mixture test, adequacy and cross-validation."""

from catcore.checks.adequacy import Adequacy
from catcore.checks.comparison import Comparison
from catcore.checks.crossval import CrossValidation
from catcore.checks.mixture import MixtureTest

__all__ = ["Adequacy", "Comparison", "CrossValidation", "MixtureTest"]
