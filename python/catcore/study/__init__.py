"""The Felsenstein-zone study: simulated quartets, analysed by several methods."""

from catcore.study.cell import declare_cell, run_cell
from catcore.study.grid import Cell, as_grid
from catcore.study.result import StudyResult, study_result

__all__ = ["Cell", "StudyResult", "as_grid", "declare_cell", "run_cell", "study_result"]
