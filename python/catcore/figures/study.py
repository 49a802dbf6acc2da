"""The figures of the Felsenstein-zone study."""

from typing import TYPE_CHECKING, Any

import numpy as np

from catcore.figures.axes import MINUS, Scale, Series, draw_axes, draw_legend
from catcore.figures.canvas import RULE, WIDTH, Canvas, Figure
from catcore.figures.constraint import half_planes
from catcore.study.result import CURVE, PANEL, StudyResult

if TYPE_CHECKING:
    import polars as pl

_LEFT = 66


def study_figures(result: StudyResult) -> dict[str, Figure]:
    """Every figure of a study, under the name of its file. Failed cells are left out."""
    done = result.table.drop_nulls("recovered")
    if done.is_empty():
        return {}
    figures = {"recovery": recovery_figure(result)}
    is_plain = result.table.n_unique(["q", "sites"]) == 1
    for (tree, q, sites), rows in done.partition_by(PANEL, as_dict=True).items():
        name = f"cca-{tree}" if is_plain else f"cca-{tree}-q{q}-{sites}"
        figures[name] = _constraint_figure(result, rows, _title(tree, q, sites))
    return figures


def recovery_figure(result: StudyResult) -> Figure:
    """The share of replicates in which each method finds the true tree, against p."""
    series, canvas, bottom = _series(result), Canvas(), 0.0
    panels = result.recovery.drop_nulls("rate").sort("p").partition_by(PANEL, as_dict=True)
    width = 302 if len(panels) > 1 else WIDTH - _LEFT - 12
    for index, (panel, rows) in enumerate(panels.items()):
        left, top = _LEFT + index % 2 * 380, 28 + index // 2 * 270
        x = Scale.around(rows["p"].to_numpy(), left, left + width, 0.07)
        y, bottom = Scale(-4, 104, top + 200, top), top + 244
        for level in (0, 100):
            canvas.line([x.start, x.end], y(level), stroke=RULE, stroke_width=0.8)
        for curve, entry in series.items():
            own = _of_curve(rows, curve)
            # Side by side, since several methods often have the same rate.
            aside = (entry.index - (len(series) - 1) / 2) * min(5, 24 / len(series))
            places = x(own["p"].to_numpy()) + aside
            rate, low, high = y(100 * own.select("rate", "rate_low", "rate_high").to_numpy().T)
            ends = zip(places, low, high, strict=True)
            whiskers = (f"M{at:.1f} {start:.1f}V{end:.1f}" for at, start, end in ends)
            canvas.path(whiskers, stroke=entry.colour, stroke_opacity=0.45)
            if len(places):
                entry.draw(canvas, places, rate, slice(None))
        draw_axes(canvas, x, y, "Long branches (p)", "True tree found (%)", _title(*panel))
    note = "Bars are 95% intervals (Wilson)."
    return _finished(canvas, bottom, result, note, "Recovery of the true tree against p")


def _constraint_figure(result: StudyResult, rows: "pl.DataFrame", title: str) -> Figure:
    """The paper's figure: for each p, the support for the true tree in each bin of Keff."""
    series, canvas, bottom = _series(result), Canvas(), 0.0
    canvas.text(_LEFT, 14, title, size=13.0)
    middles = (rows["bin_keff_low"][0].to_numpy() + rows["bin_keff_high"][0].to_numpy()) / 2
    filled = np.array(rows["bin_sites"].to_list()).any(axis=0)
    for index, ((p,), panel) in enumerate(rows.sort("p").partition_by("p", as_dict=True).items()):
        left, top = _LEFT + index % 3 * 238, 50 + index // 3 * 220
        curves = {
            entry: np.mean(own["bin_delta"].to_list(), axis=0)[filled]
            for curve, entry in series.items()
            if (own := _of_curve(panel, curve)).height
        }
        x, bottom = Scale(0, 20, left, left + 200), top + 204
        y = half_planes(canvas, list(curves.values()), x, top, top + 160, ("wrong", "true"))
        for entry, means in curves.items():
            entry.draw(canvas, x(middles[filled]), y(means), slice(None))
        label = "" if index % 3 else f"Δ lnL (true {MINUS} wrong)"
        draw_axes(canvas, x, y, "True Keff", label, f"p = {p:g}")
    note = "Each point is the sum over the sites of a bin, averaged over the replicates."
    return _finished(canvas, bottom, result, note, f"{title}: support against Keff")


def _series(result: StudyResult) -> dict[tuple[Any, ...], Series]:
    curves = result.table.select(CURVE).unique(maintain_order=True).rows()
    return {
        (method, guide): Series(f"{method}, {guide} guide" if guide else method, index)
        for index, (method, guide) in enumerate(curves)
    }


def _of_curve(rows: "pl.DataFrame", curve: tuple[Any, ...]) -> "pl.DataFrame":
    return rows.filter((rows["method"] == curve[0]) & rows["guide"].eq_missing(curve[1]))


def _title(tree: Any, q: Any, sites: Any) -> str:
    return f"{tree.capitalize()} type, q = {q:g}, {sites:,} sites"


def _finished(canvas: Canvas, top: float, result: StudyResult, note: str, title: str) -> Figure:
    bottom = draw_legend(canvas, list(_series(result).values()), _LEFT, WIDTH - 12, top)
    if count := result.summary()["not_converged"]:
        note += f" The chains of {count:,} cells had not converged."
    return canvas.finish(bottom, title, note)
