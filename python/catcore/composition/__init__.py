"""Composition across sites (constraint analysis) and across taxa (the test of symmetry)."""

from catcore.composition.constraint import Binning, analyse_constraint
from catcore.composition.result import CcaResult
from catcore.composition.symmetry import SymmetryResult, check_symmetry, matched_pairs
from catcore.composition.verdict import Verdict

__all__ = [
    "Binning",
    "CcaResult",
    "SymmetryResult",
    "Verdict",
    "analyse_constraint",
    "check_symmetry",
    "matched_pairs",
]
