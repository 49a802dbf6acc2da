"""The figures of the constraint analysis."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from catcore.composition import CcaResult
from catcore.data.names import file_names
from catcore.data.tables import Table
from catcore.errors import InputError
from catcore.figures.axes import MINUS, Scale, Series, draw_axes, draw_legend
from catcore.figures.canvas import (
    INK,
    MUTED,
    WIDTH,
    Canvas,
    Figure,
    polyline,
    shortened,
    text_width,
)
from catcore.figures.canvas import TEXT_SIZE as _SIZE

KEFF_LABEL = "Effective number of amino acids (Keff)"

#: Unlike any series, so that neither side seems to belong to a model.
_TINTS = {"a": "#f4f0f8", "b": "#f3f8ec"}
#: With more series than this, bands would hide each other.
_MAX_BANDS = 4
_MAX_GENES_NAMED = 50


def cca_figures(result: CcaResult) -> dict[str, Figure]:
    """Every figure of an analysis, under the name of its file."""
    names, figures = result.fits[0].names, {}
    stems = dict(zip(names, file_names(names), strict=True))
    for pair in result.pairs:
        ending = f"-{stems[pair[0]]}-vs-{stems[pair[1]]}" if len(names) > 2 else ""
        figures[f"cca{ending}"] = cca_figure(result, pair)
        if "genes" in result.tables:
            figures[f"genes{ending}"] = genes_figure(result, pair)
    return figures


def cca_figure(result: CcaResult, pair: tuple[str, str] | None = None) -> Figure:
    """Δ against Keff for a pair of hypotheses, by default the first: by bin, and cumulative."""
    pair = pair or result.pairs[0]
    tables = [result.rows("bins", pair, fits.model) for fits in result.fits]
    series = [Series(fits.model, index) for index, fits in enumerate(result.fits)]
    edges = np.append(tables[0]["keff_low"], tables[0]["keff_high"][-1])
    filled = tables[0]["sites"] > 0
    canvas = Canvas()

    def curves(column: str) -> list[NDArray[np.float64]]:
        return [_with_interval(table, column) for table in tables]

    label = f"Δ lnL ({shortened(pair[1], 80)} {MINUS} {shortened(pair[0], 80)})"
    middles = ((edges[:-1] + edges[1:]) / 2)[filled]
    by_bin = [curve[:, filled] for curve in curves("delta")]
    running = [np.pad(curve, [(0, 0), (1, 0)]) for curve in curves("cumulative")]
    for left, title, places, values, marked in [
        (66, "Sum in each bin", middles, by_bin, slice(None)),
        (446, "Cumulative sum", edges, running, slice(1, None)),
    ]:
        has_bands = len(series) <= _MAX_BANDS
        x = Scale.around(edges, left, left + 302, 0.02)
        y = half_planes(canvas, [own if has_bands else own[0] for own in values], x, 28, 268, pair)
        for entry, (_, low, high) in zip(series, values, strict=True) if has_bands else ():
            outline = polyline(x(np.append(places, places[::-1])), y(np.append(low, high[::-1])))
            canvas.path([outline, "z"], fill=entry.colour, fill_opacity=0.16)
        for entry, own in zip(series, values, strict=True):
            entry.draw(canvas, x(places), y(own[0]), marked)
        draw_axes(canvas, x, y, KEFF_LABEL, label, title)
    bottom = draw_legend(canvas, series, 66, WIDTH - 12, 312)
    return _finished(canvas, bottom, result, f"Support for {pair[0]} and {pair[1]} against Keff")


def genes_figure(result: CcaResult, pair: tuple[str, str] | None = None) -> Figure:
    """Each gene's Δ, with a panel for each model. All keep the first model's order of genes."""
    if "genes" not in result.tables:
        raise InputError("this analysis was given no partitions")
    pair = pair or result.pairs[0]
    tables = [result.rows("genes", pair, fits.model) for fits in result.fits]
    order = np.argsort(tables[0]["delta"], kind="stable")
    count, canvas, bottom = len(order), Canvas(), 0.0
    x = Scale(-0.6, count - 0.4, 66, WIDTH - 12)
    places, width = x(np.arange(count)), min(40, 0.75 * (x.end - x.start) / count)
    is_named = count <= _MAX_GENES_NAMED
    for index, (fits, table) in enumerate(zip(result.fits, tables, strict=True)):
        values = _with_interval(table, "delta")[:, order]
        y = half_planes(canvas, [values], x, bottom + 28, bottom + 188, pair)
        columns = list(zip(places, *y(values), strict=True))
        bars = (f"M{at:.2f} {y(0):.1f}V{end:.1f}" for at, end, _, _ in columns)
        canvas.path(bars, stroke=Series(fits.model, index).colour, stroke_width=width)
        whiskers = (f"M{at:.2f} {low:.1f}V{high:.1f}" for at, _, low, high in columns)
        canvas.path(whiskers, stroke=INK, stroke_width=min(0.8, width / 6), stroke_opacity=0.7)
        draw_axes(canvas, x, y, None, "Δ lnL", fits.model)
        bottom = y.start
    if is_named:
        names = [shortened(name, 110, 10.0) for name in tables[0]["gene"][order]]
        for place, name in zip(places, names, strict=True):
            canvas.text(place, bottom + 6, name, "end", size=10.0, upright=True)
        bottom += 6 + max(text_width(name, 10.0) for name in names)
    else:
        label = f"{count:,} genes, in order of Δ under {result.fits[0].model}"
        canvas.text((x.start + x.end) / 2, bottom + 14, label, "middle")
        bottom += 20
    return _finished(canvas, bottom, result, f"Support for {pair[0]} and {pair[1]} by gene")


def _with_interval(table: Table, column: str) -> NDArray[np.float64]:
    return np.array([table[column], table[f"{column}_low"], table[f"{column}_high"]])


def half_planes(
    canvas: Canvas,
    curves: Sequence[NDArray[np.float64]],
    x: Scale,
    top: float,
    bottom: float,
    pair: tuple[str, str],
) -> Scale:
    """Tints and names the two sides of zero, and gives a scale that leaves room for the names."""
    y = Scale.around(np.append(curves, 0), bottom, top, 2.2 * _SIZE / (bottom - top - 4 * _SIZE))
    width, zero = x.end - x.start, y(0)
    canvas.box(x.start, top, width, zero - top, fill=_TINTS["b"])
    canvas.box(x.start, zero, width, bottom - zero, fill=_TINTS["a"])
    canvas.line([x.start, x.end], zero, stroke=MUTED, stroke_width=0.8)
    for name, place in [(pair[1], top + _SIZE), (pair[0], bottom - _SIZE)]:
        canvas.text(x.end - 7, place, shortened(f"favours {name}", width - 14), "end")
    return y


def _finished(canvas: Canvas, bottom: float, result: CcaResult, title: str) -> Figure:
    note = "The chains behind the profiles had not converged."
    return canvas.finish(bottom, title, note if result.converged is False else "")
