"""The figures of the heteropecilly protocol."""

import math

import numpy as np
from numpy.typing import NDArray

from catcore.data.alphabet import PAML_ORDER
from catcore.errors import InputError
from catcore.figures.axes import MINUS, Scale, Series, draw_axes, draw_key, draw_legend, draw_x_axis
from catcore.figures.canvas import (
    BLUE,
    INK,
    MUTED,
    RULE,
    SKY,
    UNCONVERGED,
    VERMILION,
    WIDTH,
    Canvas,
    Figure,
    shortened,
    text_width,
)
from catcore.figures.profiles import draw_logo
from catcore.figures.trees import tree_figure
from catcore.io.writers import convergence_note
from catcore.shifts import HeteropecillyResult
from catcore.shifts.removal import ORDERS

NAMES = ("fdp", "pip", "composition", "excess", "top-sites", "recoded", "removal", "shared")
TOP_SITES = 20
PIP_LABEL = f"{MINUS}ln PIP"

_NULL = "#aab3bd"
_SMALL = 9.0
_MAX_PAIRS_NAMED = 45
_MAX_PAIRS_FOLLOWED = 10
_MAX_PROFILES_DRAWN = 32
_REMOVED_LABEL = "Tested sites removed (%)"


def shift_figures(result: HeteropecillyResult) -> dict[str, Figure]:
    """Every figure of an analysis, under the name of its file."""
    drawn = {
        "fdp": fdp_figure(result),
        "pip": pip_figure(result),
        "composition": composition_figure(result),
        "excess": excess_figure(result),
        "top-sites": top_sites_figure(result),
    }
    if result.recoding and (tree := result.recoding.tree):
        drawn["recoded"] = tree_figure(tree, note=convergence_note(result.converged))
    if result.removal:
        drawn["removal"] = removal_figure(result)
        if math.comb(len(result.clades.names), 2) <= _MAX_PAIRS_FOLLOWED:
            drawn["shared"] = shared_figure(result)
    return drawn


def fdp_figure(result: HeteropecillyResult) -> Figure:
    """Each pair's FDP against the null's range, and beside it their distance in composition."""
    own, canvas = result.tables["fdp"], Canvas()
    order = np.argsort(-np.nan_to_num(own["fdp"], nan=-1), kind="stable")
    is_named = len(order) <= _MAX_PAIRS_NAMED
    names = [
        f"{shortened(a, 115, 10.0)} and {shortened(b, 115, 10.0)}"
        for a, b in zip(own["clade_a"][order], own["clade_b"][order], strict=True)
    ]
    left = 20 + max(text_width(name, 10.0) for name in names) if is_named else 40
    bottom = 10 + (max(60, 18 * len(order)) if is_named else 360)
    rows = Scale(-0.5, len(order) - 0.5, 10, bottom)(np.arange(len(order)))
    radius, middle = 3.2 if is_named else 1.7, left + 0.62 * (WIDTH - left)
    for row, name in zip(rows, names, strict=True) if is_named else ():
        canvas.text(left - 8, row, name, "end", size=10.0)
        canvas.line([left, WIDTH - 16], row, stroke=RULE, stroke_width=0.5)
    if not is_named:
        canvas.text(18, bottom / 2, f"{len(order):,} pairs of clades", "middle", upright=True)
    for label, start, end, columns in [
        ("FDP (%)", left, middle - 16, ("fdp", "fdp_null_low", "fdp_null_high")),
        (
            "Distance in composition (%)",
            middle + 16,
            WIDTH - 16,
            ("composition_distance", "composition_distance_null", "composition_distance_null"),
        ),
    ]:
        values = 100 * np.array([own[column][order] for column in columns])
        x = Scale(0, 1.06 * np.nanmax(np.append(values, 1)), start, end)
        ranges = zip(rows, x(values[1]), x(values[2]), strict=True)
        steps = (f"M{low:.1f} {row:.1f}H{high:.1f}" for row, low, high in ranges if low > 0)
        canvas.path(steps, stroke=_NULL, stroke_width=2 * radius + 1, stroke_linecap="round")
        for row, place in zip(rows, x(values[0]), strict=True):
            if math.isfinite(place):
                canvas.add("circle", cx=float(place), cy=float(row), r=radius, fill=VERMILION)
        canvas.line(start, [10, bottom], stroke=MUTED, stroke_width=0.8)
        draw_x_axis(canvas, x, bottom, label, 40)
    draw_key(canvas, left, bottom + 48, {"Data": VERMILION, "Null replicates": _NULL})
    return _finished(canvas, bottom + 56, result, "The frequency of different profiles")


def pip_figure(result: HeteropecillyResult) -> Figure:
    """The distribution of -ln PIP beside the null's, and that of the sites' p-values."""
    own, canvas = result.comparison, Canvas()
    scores, null = own.observed.neg_log_pip, own.null_neg_log_pip
    top = max(1.0, float(np.quantile(scores, 0.995)))
    edges = np.linspace(0, top, int(np.clip(math.sqrt(len(scores)), 10, 50)) + 1)
    steps = np.linspace(0, 1, 21)
    for start, end, label, bins, data, expected in [
        (60, 440, PIP_LABEL, edges, _percentages(scores, edges), _percentages(null, edges)),
        (510, 746, "p-value", steps, _percentages(own.p_values, steps), np.full(20, 5.0)),
    ]:
        x = Scale(0, bins[-1], start, end)
        y = Scale(0, 1.08 * max(data.max(), expected.max()), 210, 12)
        bars = zip(x((bins[1:] + bins[:-1]) / 2), y(data), strict=True)
        width = 0.88 * (end - start) / len(data)
        canvas.path((f"M{at:.2f} 210V{to:.1f}" for at, to in bars), stroke=SKY, stroke_width=width)
        canvas.line(x(bins.repeat(2)[1:-1]), y(expected.repeat(2)), stroke=INK, stroke_width=1.3)
        draw_axes(canvas, x, y, label, "Sites (%)")
    draw_key(canvas, 60, 258, {"Data": SKY, "Null": INK})
    return _finished(canvas, 266, result, "PIP and p-values against the null")


def composition_figure(result: HeteropecillyResult) -> Figure:
    """Each clade's amino-acid frequencies, shaded by their departure from the mean of clades."""
    frequencies, canvas = 100 * result.comparison.observed.composition, Canvas()
    departures = frequencies - frequencies.mean(axis=0)
    left, full = _name_width(result), max(1.0, float(abs(departures).max()))
    width = (WIDTH - 12 - left) / len(PAML_ORDER)
    for column, letter in enumerate(PAML_ORDER):
        canvas.text(left + (column + 0.5) * width, 12, letter, "middle")
    for row, name in enumerate(result.clades.names):
        top = 22 + 20 * row
        canvas.text(left - 8, top + 10, shortened(name, left - 14, 10.0), "end", size=10.0)
        for column, departure in enumerate(departures[row].tolist()):
            shade = {"fill": _signed(departure), "fill_opacity": 0.6 * abs(departure) / full}
            canvas.box(left + column * width, top, width - 1, 19, **shade)
            text = f"{frequencies[row, column]:.1f}"
            canvas.text(left + (column + 0.5) * width, top + 10, text, "middle", size=_SMALL)
    key = {"Above the mean of the clades (%)": VERMILION, "Below it": BLUE}
    draw_key(canvas, left, top + 36, key)
    return canvas.figure(WIDTH, top + 48, "The composition of each clade")


def excess_figure(result: HeteropecillyResult) -> Figure:
    """Each clade's excess or lack of sites under the logo of each of the commonest profiles."""
    own, profiles, canvas = result.tables["excess"], result.comparison.profiles, Canvas()
    shares = result.tables["common-profiles"]["share"]
    shown = np.argsort(-shares, kind="stable")[:_MAX_PROFILES_DRAWN]
    shown = shown[np.argsort(-profiles.hydropathy[shown], kind="stable")]
    columns = ("excess", "excess_null_low", "excess_null_high")
    values = np.array([own[name].reshape(-1, len(profiles))[:, shown] for name in columns])
    x = Scale(-0.5, len(shown) - 0.5, 66, WIDTH - 12)
    places, width = x(np.arange(len(shown))), min(40, 0.9 * (x.end - x.start) / len(shown))
    names = [profiles.names[at] for at in shown]
    for place, profile, name in zip(places, profiles.values[shown], names, strict=True):
        draw_logo(canvas, profile.tolist(), place, width, Scale(0, 1, 98, 8))
        canvas.text(place, 104, name, "end", size=_SMALL, upright=True, fill=MUTED)
    bottom = 100 + max(text_width(name, _SMALL) for name in names)
    height, reach = 84 if len(values[0]) <= 6 else 56, 1.05 * max(1.0, float(abs(values).max()))
    for row, name in enumerate(result.clades.names):
        y = Scale(-reach, reach, bottom + 26 + height, bottom + 26)
        for place, (excess, low, high) in zip(places, values[:, row].T, strict=True):
            bar = f"M{place - 0.15 * width:.1f} {y(0):.1f}V{y(excess):.1f}"
            canvas.path([bar], stroke=_signed(excess), stroke_width=0.5 * width)
            null = f"M{place + 0.27 * width:.1f} {y(low) + 0.5:.1f}V{y(high) - 0.5:.1f}"
            canvas.path([null], stroke=_NULL, stroke_width=0.3 * width)
        canvas.line([x.start, x.end], y(0), stroke=MUTED, stroke_width=0.6)
        draw_axes(canvas, x, y, None, "Sites", name)
        bottom = y.start
    key = {"Excess": VERMILION, "Lack": BLUE, "Range of the null replicates": _NULL}
    draw_key(canvas, x.start, bottom + 18, key)
    return _finished(canvas, bottom + 26, result, "Excess and lack of each profile in each clade")


def top_sites(result: HeteropecillyResult) -> NDArray[np.intp]:
    """The places, among the tested sites, of those with the least p-values."""
    own = result.comparison
    return np.lexsort((-own.observed.neg_log_pip, own.p_values))[:TOP_SITES]


def top_sites_figure(result: HeteropecillyResult) -> Figure:
    """The posterior mean profile, in each clade, of the sites with the least p-values."""
    own, canvas, left = result.affiliations, Canvas(), _name_width(result)
    chosen, width = top_sites(result), (WIDTH - 12 - left) / TOP_SITES
    places = left + (np.arange(len(chosen)) + 0.5) * width
    scores, height = result.comparison.observed.neg_log_pip, 62 if len(own.residues) <= 6 else 40
    canvas.text(left - 8, 10, "Site", "end", size=_SMALL)
    canvas.text(left - 8, 23, PIP_LABEL, "end", size=_SMALL, fill=MUTED)
    for place, site in zip(places, chosen, strict=True):
        number = str(own.sites[site] + 1)
        size = min(_SMALL, _SMALL * (width - 3) / text_width(number, _SMALL))
        canvas.text(place, 10, number, "middle", size=size)
        canvas.text(place, 23, f"{scores[site]:.1f}", "middle", size=_SMALL, fill=MUTED)
    for row, name in enumerate(result.clades.names):
        y = Scale(0, 1, 30 + (row + 1) * height, 36 + row * height)
        middle = (y.start + y.end) / 2
        canvas.line([left, WIDTH - 12], y.end - 3, stroke=RULE, stroke_width=0.6)
        canvas.text(left - 8, middle, shortened(name, left - 14, 10.0), "end", size=10.0)
        for place, site in zip(places, chosen, strict=True):
            if not own.residues[row, site]:
                canvas.text(place, middle, "?", "middle", fill=MUTED)
                continue
            chances = np.exp(own.log_probabilities[row, site])[:, None]
            mean = (chances * own.profiles.values).sum(axis=0)
            draw_logo(canvas, mean.tolist(), place, 0.8 * width, y)
    return _finished(canvas, y.start, result, "The top sites' profiles in each clade")


def removal_figure(result: HeteropecillyResult) -> Figure:
    """Each followed group's support as sites are removed, in every order and under both models."""
    if (removal := result.removal) is None:
        raise InputError("this analysis followed no group, so it removed no sites")
    series = [Series(label[0].upper() + label[1:], at) for at, label in enumerate(ORDERS.values())]
    canvas, bottom, last = Canvas(), 0.0, removal.steps[-1].percent
    for group in removal.groups:
        y = Scale(-4, 104, bottom + 180, bottom + 44)
        canvas.text(66, bottom + 14, shortened(group, WIDTH - 80, 13.0), size=13.0)
        for left, model in zip((66, 446), reversed(removal.models), strict=True):
            x = Scale(-0.04 * last, 1.04 * last, left, left + 302)
            # Lines often coincide at 0 or 100, so each is set a little apart.
            for entry, order in reversed(list(zip(series, ORDERS, strict=True))):
                steps = removal.series(order)
                places = x([step.percent for step in steps]) + 4 * (entry.index - 1.5)
                support = y([step.support[model][group] for step in steps])
                entry.draw(canvas, places, support, slice(None))
            draw_axes(canvas, x, y, _REMOVED_LABEL, "Support (%)", model)
        bottom = y.start + 42
    bottom = draw_legend(canvas, series, 66, WIDTH - 12, bottom)
    return _finished(canvas, bottom, result, "Support as sites are removed")


def shared_figure(result: HeteropecillyResult) -> Figure:
    """The sites whose stable profile a pair of clades shares, as sites are removed."""
    own, canvas = result.tables["removal/shared"], Canvas()
    pairs = list(dict.fromkeys(zip(own["clade_a"], own["clade_b"], strict=True)))
    series = [Series(f"{a} and {b}", at) for at, (a, b) in enumerate(pairs)]
    y = Scale(0, 1.06 * max(5, own["shared"].max()), 200, 28)
    for left, order in [(66, "pip"), (446, "fastest")]:
        rows = own["order"] == order
        percents = own["percent_removed"][rows][:: len(pairs)]
        x = Scale.around(percents, left, left + 302, 0.04)
        for entry, counts in zip(
            series, own["shared"][rows].reshape(-1, len(pairs)).T, strict=True
        ):
            entry.draw(canvas, x(percents), y(counts), slice(None))
        title = f"Removing the {ORDERS[order]} sites"
        draw_axes(canvas, x, y, _REMOVED_LABEL, "Sites with a shared profile", title)
    bottom = draw_legend(canvas, series, 66, WIDTH - 12, 244)
    return _finished(canvas, bottom, result, "Shared profiles as sites are removed")


def _percentages(values: NDArray[np.float64], edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """The last bin also holds all that is above it."""
    counts = np.histogram(values.clip(max=edges[-1]), edges)[0]
    return np.asarray(100 * counts / max(1, len(values)))


def _signed(value: float) -> str:
    return VERMILION if value > 0 else BLUE


def _name_width(result: HeteropecillyResult) -> float:
    return min(150, max(60, *(18 + text_width(name, 10.0) for name in result.clades.names)))


def _finished(canvas: Canvas, bottom: float, result: HeteropecillyResult, title: str) -> Figure:
    return canvas.finish(bottom, title, "" if result.converged else UNCONVERGED)
