"""The three steps of CAT-PMSF: guide tree, site profiles, final tree."""

from catcore.pipeline.result import RunResult
from catcore.pipeline.steps import run

__all__ = ["RunResult", "run"]
