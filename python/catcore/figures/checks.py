"""The figures of the checks of a tree: rows of estimates with their intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from catcore.checks import Adequacy, Comparison, CrossValidation
from catcore.checks.statistics import MEANINGS
from catcore.data.tables import records
from catcore.figures.axes import MINUS, Scale, Series, draw_x_axis
from catcore.figures.canvas import (
    INK,
    MUTED,
    RULE,
    UNCONVERGED,
    WIDTH,
    Canvas,
    Figure,
    shortened,
    text_width,
)

_ROW = 24
_WIDEST_LABEL = 210
#: The standard errors on each side of a 95% interval.
_Z = 1.96


class _Row(NamedTuple):
    series: Series
    value: float
    low: float
    high: float
    note: str = ""

    @classmethod
    def around(cls, series: Series, value: float, error: float) -> "_Row":
        note = f"{value:z,.1f} ± {_Z * error:,.1f}".replace("-", MINUS)
        return cls(series, value, value - _Z * error, value + _Z * error, note)


def guides_figure(result: Comparison) -> Figure:
    """The best hypothesis's lead over each other one: from each guide, and under the mixture."""
    canvas, bottom = Canvas(), 0.0
    tests = records(result.mixture.columns)
    best = [row["tree"] for row in tests].index(result.best)
    for other, test in enumerate(tests):
        if other == best:
            continue
        rows = []
        for guide, fits in result.fits.items():
            lead = fits.site_log_likelihoods[best] - fits.site_log_likelihoods[other]
            series = Series(f"CAT-PMSF from “{guide}”", 0)
            rows.append(_Row.around(series, lead.sum(), math.sqrt(len(lead) * lead.var())))
        rows.append(_Row.around(Series("CAT mixture", 1), -test["delta"], test["se"]))
        a, b = shortened(result.best, 150), shortened(test["tree"], 150)
        label = f"Δ lnL ({a} {MINUS} {b}), with its 95% interval"
        bottom = _panel(canvas, rows, bottom, f"The lead of “{a}” over “{b}”", label, 0, "")
    return _finished(canvas, bottom, result.converged, "The hypotheses under each model")


def adequacy_figure(result: Adequacy) -> Figure:
    """For each statistic, the middle 95% of each model's simulations beside the real value."""
    canvas, bottom = Canvas(), 0.0
    checks, simulated = records(result.tables["adequacy"]), result.tables["replicates"]
    for statistic, meaning in MEANINGS.items():
        rows, own = [], [row for row in checks if row["statistic"] == statistic]
        for index, row in enumerate(own):
            values = simulated[statistic][simulated["model"] == row["model"]]
            low, high = np.quantile(values, [0.025, 0.975])
            note = f"z = {row['z']:z.1f}".replace("-", MINUS)
            rows.append(_Row(Series(row["model"], index), row["mean"], low, high, note))
        title = statistic.capitalize()
        bottom = _panel(canvas, rows, bottom, title, meaning, own[0]["observed"], "observed")
    return _finished(canvas, bottom, result.converged, "Simulated and observed statistics")


def crossval_figure(result: CrossValidation) -> Figure:
    """Each model's held-out score, against the best one's."""
    canvas = Canvas()
    rows = [
        _Row.around(Series(row["model"], index), row["delta"], row["se"])
        for index, row in enumerate(records(result.tables["crossval"]))
    ]
    rows = [row._replace(note="best") if row.series.label == result.best else row for row in rows]
    label = "Δ lnL from the best model, with its 95% interval"
    bottom = _panel(canvas, rows, 0, "Held-out sites", label, 0, "")
    return _finished(canvas, bottom, result.converged, "Cross-validation")


def _panel(
    canvas: Canvas,
    rows: Sequence[_Row],
    top: float,
    title: str,
    label: str,
    reference: float,
    reference_label: str,
) -> float:
    """Draws from `top`, with a line at `reference`, and gives the place below."""
    names = [shortened(row.series.label, _WIDEST_LABEL) for row in rows]
    left = 30 + max(map(text_width, names))
    ends = [reference, *(end for row in rows for end in (row.value, row.low, row.high))]
    x = Scale.around(ends, left, WIDTH - 120, 0.06)
    first, last = top + 44, top + 44 + _ROW * len(rows)
    canvas.text(16, top + 18, title, size=12.0)
    for index, (row, name) in enumerate(zip(rows, names, strict=True)):
        y = first + _ROW * (index + 0.5)
        canvas.line([x.start, x.end], y, stroke=RULE, stroke_width=0.5)
        canvas.text(left - 12, y, name, "end")
        canvas.text(x.end + 12, y, row.note, fill=MUTED)
        places = x([row.low, row.value, row.high])
        row.series.draw(canvas, places, np.full(3, y), slice(1, 2))
    canvas.line(x(reference), [first - 2, last], stroke=INK, stroke_width=0.8)
    if reference_label:
        canvas.text(x(reference), first - 10, reference_label, "middle", size=10.0)
    draw_x_axis(canvas, x, last, label, 50)
    return last + 38


def _finished(canvas: Canvas, bottom: float, converged: bool, title: str) -> Figure:
    return canvas.finish(bottom, title, "" if converged else UNCONVERGED)
