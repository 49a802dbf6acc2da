"""Figures for papers and for the report. Each is drawn once, as SVG, and converted from that."""

from catcore.figures.canvas import Figure
from catcore.figures.checks import adequacy_figure, crossval_figure, guides_figure
from catcore.figures.constraint import cca_figure, cca_figures, genes_figure
from catcore.figures.files import FORMATS, as_formats, patterns, write_figures
from catcore.figures.profiles import keff_figure, logo_figure
from catcore.figures.study import recovery_figure, study_figures
from catcore.figures.symmetry import symmetry_figure
from catcore.figures.traces import trace_figure
from catcore.figures.trees import comparison_figure, tree_figure

__all__ = [
    "FORMATS",
    "Figure",
    "adequacy_figure",
    "as_formats",
    "cca_figure",
    "cca_figures",
    "comparison_figure",
    "crossval_figure",
    "genes_figure",
    "guides_figure",
    "keff_figure",
    "logo_figure",
    "patterns",
    "recovery_figure",
    "study_figures",
    "symmetry_figure",
    "trace_figure",
    "tree_figure",
    "write_figures",
]
