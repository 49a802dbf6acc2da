"""A page to draw on, in points from the top left, and the figure that it becomes."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from catcore.errors import InputError
from catcore.figures.markup import Markup, element
from catcore.io.text import FilePath, expanded

INK, MUTED, RULE = "#1f2328", "#59636e", "#d1d9e0"
#: Okabe and Ito's colours, which stay distinct with any common colour blindness.
ORANGE, SKY, GREEN, BLUE, VERMILION, PURPLE = (
    "#e69f00",
    "#56b4e9",
    "#009e73",
    "#0072b2",
    "#d55e00",
    "#cc79a7",
)
TEXT_SIZE = 11.0
#: That of most figures.
WIDTH = 760
UNCONVERGED = "Some of the chains had not converged."

#: These three have the same widths. Only one face is used, since with two the converter writes a
#: PDF's fonts in a random order.
_FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif"
_WIDTHS = {
    letter: width
    for width, letters in {
        0.22: "ijl'|",
        0.28: " !,./:;I[]ft",
        0.33: "()-r{}",
        0.5: "Jcksvxyz",
        0.56: "#$0123456789?L_abdeghnopqu",
        0.61: "FTZ+<=>~",
        0.67: "&ABEKPSVXY",
        0.72: "CDHNRUw",
        0.78: "GOQ",
        0.83: "Mm",
        0.94: "W%@",
    }.items()
    for letter in letters
}
#: Pixels of a PNG for each point, which gives over 300 an inch at the width of a page.
_PNG_SCALE = 3
_MAX_PIXELS = 40_000_000
_RESOURCES = re.compile(rb"(?m)(?:^ +/[a-z]+\d+ \d+ 0 R\n)+")


def text_width(text: str, size: float = TEXT_SIZE) -> float:
    return size * sum(_WIDTHS.get(letter, 0.7 if letter < "\u2e80" else 1.0) for letter in text)


def shortened(text: str, width: float, size: float = TEXT_SIZE) -> str:
    """Drops the middle of a text that is too wide, since names often differ at either end."""
    if (full := text_width(text, size)) <= width:
        return text
    kept = max(1, int(len(text) * width / full) // 2 - 1)
    return f"{text[:kept]}…{text[-kept:]}"


@dataclass(frozen=True, repr=False)
class Figure:
    svg: Markup
    width: float
    height: float

    def encoded(self, format: str) -> bytes:
        """The content of an "svg", "pdf" or "png" file."""
        if format == "svg":
            return f"{self.svg}\n".encode()
        import vl_convert

        if format == "pdf":
            # The converter lists a page's resources in a random order. Sorting moves no offset.
            return _RESOURCES.sub(
                lambda lines: b"".join(sorted(lines[0].splitlines(keepends=True))),
                vl_convert.svg_to_pdf(self.svg),
            )
        if format == "png":
            scale = min(_PNG_SCALE, math.sqrt(_MAX_PIXELS / (self.width * self.height)))
            return vl_convert.svg_to_png(self.svg, ppi=72 * scale)
        raise InputError(f"a figure is svg, pdf or png, not {format!r}")

    def save(self, path: FilePath) -> None:
        """The extension chooses the format."""
        target = expanded(path)
        target.write_bytes(self.encoded(target.suffix[1:].lower()))

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"Figure({self.width:.0f} x {self.height:.0f})"


class Canvas:
    """Keywords are SVG attributes."""

    def __init__(self) -> None:
        self._parts: list[Markup] = []

    def add(self, name: str, *children: object, **style: object) -> None:
        self._parts.append(element(name, *children, **style))

    def box(self, x: float, y: float, width: float, height: float, **style: object) -> None:
        self.add("rect", x=x, y=y, width=width, height=height, **style)

    def path(self, steps: Iterable[str], **style: object) -> None:
        if joined := "".join(steps):
            self.add("path", d=joined, **{"fill": "none", **style})

    def line(self, x: ArrayLike, y: ArrayLike, **style: object) -> None:
        self.path([polyline(x, y)], **style)

    def text(
        self,
        x: float,
        y: float,
        text: str,
        anchor: Literal["start", "middle", "end"] = "start",
        *,
        size: float = TEXT_SIZE,
        upright: bool = False,
        **style: object,
    ) -> None:
        """`y` is the middle of the letters. Upright text reads upwards."""
        self.add(
            "text",
            text,
            x=x,
            y=y + 0.35 * size,
            font_size=None if size == TEXT_SIZE else size,
            text_anchor=None if anchor == "start" else anchor,
            transform=f"rotate(-90 {x:.2f} {y:.2f})" if upright else None,
            **style,
        )

    def finish(self, bottom: float, title: str, note: str = "") -> Figure:
        """The figure of the usual width, with any note below `bottom`."""
        if note:
            self.text(16, bottom + 10, note, fill=MUTED)
        return self.figure(WIDTH, bottom + (25 if note else 8), title)

    def figure(self, width: float, height: float, title: str) -> Figure:
        width, height = math.ceil(width), math.ceil(height)
        svg = element(
            "svg",
            element("rect", width=width, height=height, fill="#fff"),
            *self._parts,
            xmlns="http://www.w3.org/2000/svg",
            width=width,
            height=height,
            viewBox=f"0 0 {width} {height}",
            role="img",
            aria_label=title,
            font_family=_FONT,
            font_size=TEXT_SIZE,
            fill=INK,
            stroke_linejoin="round",
        )
        return Figure(svg, width, height)


def polyline(x: ArrayLike, y: ArrayLike) -> str:
    """The steps of a path through some points. Either coordinate may be a single value."""
    points = np.stack(np.broadcast_arrays(x, y), axis=-1).ravel().tolist()
    return "M" + ("%.1f %.1f " * (len(points) // 2) % tuple(points))[:-1]
