"""Axes, markers and legends."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from catcore.figures.canvas import (
    BLUE,
    GREEN,
    INK,
    MUTED,
    ORANGE,
    PURPLE,
    SKY,
    VERMILION,
    Canvas,
    shortened,
    text_width,
)

MINUS = "\N{MINUS SIGN}"

_TICK_SIZE = 10.0
#: The paper's models are nine, so a grey and a dark red follow Okabe and Ito's.
_COLOURS = (VERMILION, BLUE, GREEN, PURPLE, ORANGE, SKY, INK, "#999999", "#882255")
_MARKERS = (
    "m-2.8 0a2.8 2.8 0 1 0 5.6 0a2.8 2.8 0 1 0-5.6 0z",
    "m-2.5-2.5h5v5h-5z",
    "m0-3.6l3.3 5.8h-6.6z",
    "m0-3.6l3.4 3.6l-3.4 3.6l-3.4-3.6z",
    "m0 3.6l3.3-5.8h-6.6z",
)


class Scale(NamedTuple):
    """Maps the values from `low` to `high` on the page, from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    @classmethod
    def around(cls, values: ArrayLike, start: float, end: float, margin: float = 0.0) -> "Scale":
        low, high = float(np.min(values)), float(np.max(values))
        is_flat = high - low <= 1e-9 * max(abs(low), abs(high), 1)
        padding = max(abs(high) / 100, 0.5) if is_flat else margin * (high - low)
        return cls(low - padding, high + padding, start, end)

    def __call__(self, values: ArrayLike) -> Any:
        """Values out of range go to the edge."""
        shares = (np.clip(values, self.low, self.high) - self.low) / (self.high - self.low)
        return self.start + shares * (self.end - self.start)

    def ticks(self, spacing: float) -> list[tuple[float, str]]:
        """The places and labels of round values, about `spacing` apart on the page."""
        step = round_step((self.high - self.low) * spacing / abs(self.end - self.start))
        decimals = max(0, -math.floor(math.log10(step) + 1e-9))
        return [
            (self(count * step), f"{count * step:,.{decimals}f}".replace("-", MINUS))
            for count in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        ]


def round_step(least: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that is not below `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def draw_x_axis(canvas: Canvas, x: Scale, level: float, label: str | None, spacing: float) -> None:
    """With no `label`, it has no ticks either."""
    steps = [f"M{x.start:.1f} {level:.1f}H{x.end:.1f}"]
    for place, text in [] if label is None else x.ticks(spacing):
        steps.append(f"M{place:.1f} {level:.1f}v4")
        canvas.text(place, level + 12, text, "middle", size=_TICK_SIZE, fill=MUTED)
    canvas.path(steps, stroke=MUTED, stroke_width=0.8)
    if label:
        canvas.text((x.start + x.end) / 2, level + 29, label, "middle")


def draw_axes(
    canvas: Canvas, x: Scale, y: Scale, x_label: str | None, y_label: str = "", title: str = ""
) -> None:
    draw_x_axis(canvas, x, y.start, x_label, 20 + 6 * math.log10(1 + x.high))
    steps = [f"M{x.start:.1f} {y.end:.1f}V{y.start:.1f}"]
    ticks = y.ticks(min(26, (y.start - y.end) / 5))
    for place, label in ticks:
        steps.append(f"M{x.start:.1f} {place:.1f}h-4")
        canvas.text(x.start - 7, place, label, "end", size=_TICK_SIZE, fill=MUTED)
    canvas.path(steps, stroke=MUTED, stroke_width=0.8)
    if y_label:
        widest = max(text_width(label, _TICK_SIZE) for _, label in ticks)
        canvas.text(x.start - widest - 18, (y.start + y.end) / 2, y_label, "middle", upright=True)
    if title:
        canvas.text(x.start, y.end - 11, shortened(title, x.end - x.start, 12.0), size=12.0)


@dataclass(frozen=True)
class Series:
    """A colour and a marker shape, so that no reader needs the colour alone."""

    label: str
    index: int

    @property
    def colour(self) -> str:
        return _COLOURS[self.index % len(_COLOURS)]

    def draw(self, canvas: Canvas, x: NDArray[Any], y: NDArray[Any], marked: slice) -> None:
        canvas.line(x, y, stroke=self.colour, stroke_width=1.5)
        if len(x[marked]) <= 60:
            shape = _MARKERS[self.index % len(_MARKERS)]
            places = zip(x[marked], y[marked], strict=True)
            steps = (f"M{across:.1f} {down:.1f}{shape}" for across, down in places)
            canvas.path(steps, fill=self.colour, stroke="#fff", stroke_width=0.6)


def draw_key(canvas: Canvas, left: float, y: float, colours: Mapping[str, str]) -> None:
    """One row of coloured squares, each with its label."""
    for label, colour in colours.items():
        canvas.box(left, y - 5, 10, 10, fill=colour)
        canvas.text(left + 14, y, label, size=_TICK_SIZE)
        left += 32 + text_width(label, _TICK_SIZE)


def draw_legend(
    canvas: Canvas, entries: Sequence[Series], left: float, right: float, top: float
) -> float:
    """Fills rows from `top`, and gives the place below them."""
    labels = [shortened(entry.label, right - left - 50) for entry in entries]
    width = max(map(text_width, labels)) + 48
    per_row = max(1, int((right - left + 18) // width))
    for index, (entry, label) in enumerate(zip(entries, labels, strict=True)):
        x, y = left + index % per_row * width, top + 8 + index // per_row * 17
        entry.draw(canvas, x + np.array([0, 11, 22]), np.full(3, y), slice(1, 2))
        canvas.text(x + 28, y, label)
    return top + 17 * math.ceil(len(entries) / per_row)
