"""Site profiles: the distribution of Keff, and logos."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from catcore.data.alphabet import PAML_ORDER, STATES
from catcore.data.profiles import Profiles, keff
from catcore.errors import InputError
from catcore.figures.axes import Scale, draw_axes, draw_key
from catcore.figures.canvas import (
    BLUE,
    GREEN,
    INK,
    MUTED,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    WIDTH,
    Canvas,
    Figure,
    text_width,
)
from catcore.figures.constraint import KEFF_LABEL

_LOGOS_PER_ROW = 30
_CLASSES = {
    "small": ("AGPST", ORANGE),
    "aliphatic": ("ILMV", INK),
    "aromatic": ("FWY", PURPLE),
    "basic": ("HKR", BLUE),
    "acidic": ("DE", VERMILION),
    "other": ("CNQ", GREEN),
}
_COLOURS = {letter: colour for letters, colour in _CLASSES.values() for letter in letters}
#: The height of a capital, in font sizes, and the least frequency that gets a letter.
_CAPITAL = 0.72
_LEAST_SHOWN = 0.015


def keff_figure(values: ArrayLike) -> Figure:
    """A histogram of each site's Keff, with the median."""
    values = np.clip(np.asarray(values, dtype=np.float64), 1, STATES)
    counts, edges = np.histogram(values, 4 * (STATES - 1), (1, STATES))
    canvas, median = Canvas(), float(np.median(values))
    x, y = Scale(0.8, STATES + 0.2, 66, WIDTH - 12), Scale(0, max(5, 1.1 * counts.max()), 170, 12)
    bars = zip(x((edges[:-1] + edges[1:]) / 2), y(counts), strict=True)
    steps = (f"M{at:.2f} {y.start}V{top:.1f}" for at, top in bars)
    canvas.path(steps, stroke=SKY, stroke_width=0.88 * (x(2) - x(1)) / 4)
    canvas.line(x(median), [y.start, y.end], stroke=INK, stroke_dasharray="4 3")
    side = 6 if median < 17 else -70
    canvas.text(x(median) + side, y.end + 5, f"median {median:.1f}")
    draw_axes(canvas, x, y, KEFF_LABEL, "Sites")
    return canvas.figure(WIDTH, 210, "The distribution of Keff over sites")


def logo_figure(profiles: Profiles, sites: Sequence[int] | None = None) -> Figure:
    """Logos of `sites`, which count from 1. By default they span the quantiles of Keff."""
    sizes = keff(profiles)
    if sites is None:
        count = min(_LOGOS_PER_ROW, profiles.sites)
        ranks = ((np.arange(count) + 0.5) * profiles.sites / count).astype(int)
        sites = (np.argsort(sizes, kind="stable")[ranks] + 1).tolist()
    if not len(sites) or not all(1 <= site <= profiles.sites for site in sites):
        raise InputError(f"logos need site numbers from 1 to {profiles.sites:,}")
    canvas, bottom = Canvas(), 0.0
    x = Scale(0, _LOGOS_PER_ROW, 66, WIDTH - 12)
    label_height = text_width(str(max(sites)), 9.0)
    for first in range(0, len(sites), _LOGOS_PER_ROW):
        y = Scale(0, 1, bottom + 142, bottom + 12)
        for column, site in enumerate(sites[first : first + _LOGOS_PER_ROW]):
            middle = x(column + 0.5)
            draw_logo(canvas, profiles.values[site - 1].tolist(), middle, x(0.9) - x(0), y)
            canvas.text(middle, y.start + 11, f"{sizes[site - 1]:.1f}", "middle", size=9.0)
            canvas.text(middle, y.start + 22, str(site), "end", size=9.0, upright=True, fill=MUTED)
        draw_axes(canvas, x, y, None, "Frequency")
        canvas.text(x.start - 7, y.start + 12, "Keff", "end", size=9.0)
        canvas.text(x.start - 7, y.start + 27, "Site", "end", size=9.0, fill=MUTED)
        bottom = y.start + 24 + label_height
    key = {f"{name} ({letters})": colour for name, (letters, colour) in _CLASSES.items()}
    draw_key(canvas, x.start, bottom + 14, key)
    return canvas.figure(WIDTH, bottom + 28, "Amino-acid profiles of some sites")


def draw_logo(canvas: Canvas, profile: list[float], middle: float, width: float, y: Scale) -> None:
    below = 0.0
    for frequency, letter in sorted(zip(profile, PAML_ORDER, strict=True)):
        if frequency >= _LEAST_SHOWN:
            # The letter is drawn ten points high, as some renderers round tiny sizes.
            across = width / max(text_width(letter, 10), 5.5)
            up = 0.96 * frequency * (y.start - y.end) / (10 * _CAPITAL)
            matrix = (
                f"matrix({across:.3f} 0 0 {up:.3f} {middle:.2f} {y(below + frequency / 50):.2f})"
            )
            colour = _COLOURS[letter]
            style = {"fill": colour, "stroke": colour, "stroke_width": 0.25, "font_size": 10}
            canvas.add("text", letter, transform=matrix, text_anchor="middle", **style)
        below += frequency
