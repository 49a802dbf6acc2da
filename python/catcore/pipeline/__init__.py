"""Analyses from start to end, with their figures: `run`, `cca` and `test_symmetry`."""

from catcore.pipeline.result import RunResult
from catcore.pipeline.steps import run

__all__ = ["RunResult", "run"]
