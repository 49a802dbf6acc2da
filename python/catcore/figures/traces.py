"""The chains' traces."""

import numpy as np

from catcore.figures.axes import Scale, Series, draw_axes, draw_key
from catcore.figures.canvas import MUTED, WIDTH, Canvas, Figure
from catcore.sampling import ProfilesResult

MEANINGS = {
    "loglik": "Log-likelihood",
    "length": "Tree length",
    "alpha": "Gamma shape",
    "Nmode": "Components",
    "statent": "Profile entropy",
    "statalpha": "Base concentration",
    "rrent": "Exchangeability entropy",
    "rrmean": "Exchangeability mean",
}

_PANELS_PER_ROW = 3
_POINTS = 300
_BURNIN = "#eef1f4"


def trace_figure(result: ProfilesResult) -> Figure:
    """A panel for each statistic, scaled to the sweeps after the burn-in, which is shaded."""
    chains = result.trace_columns()
    shown = np.unique(np.linspace(0, result.sweeps - 1, _POINTS).astype(int))
    statistics, canvas = result.verdict.statistics, Canvas()
    for index, name in enumerate(statistics):
        row, column = divmod(index, _PANELS_PER_ROW)
        left, top = 66 + 250 * column, 26 + 146 * row
        kept = [chain[name][result.burnin :] for chain in chains]
        x = Scale(0, max(result.sweeps, 5), left, left + 176)
        y = Scale.around(kept, top + 96, top, 0.25)
        canvas.box(x.start, y.end, x(result.burnin) - x.start, y.start - y.end, fill=_BURNIN)
        for number, chain in enumerate(chains):
            style = {
                "stroke": Series("", number).colour,
                "stroke_width": 0.7,
                "stroke_opacity": 0.8,
            }
            canvas.line(x(shown), y(chain[name][shown]), **style)
        is_lowest = index + _PANELS_PER_ROW >= len(statistics)
        draw_axes(canvas, x, y, "Sweep" if is_lowest else "", title=MEANINGS.get(name, name))
    bottom = y.start + 52
    key = {f"chain {at + 1}": Series("", at).colour for at in range(min(len(chains), 7))}
    draw_key(canvas, 66, bottom, key | {"burn-in": _BURNIN})
    if not result.converged:
        canvas.text(WIDTH - 18, bottom, "not converged", "end", fill=MUTED)
    return canvas.figure(WIDTH, bottom + 14, "Traces of the chains")
