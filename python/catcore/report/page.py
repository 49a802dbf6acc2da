"""The page, and the pieces that sections are made of."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from catcore.figures import Figure
from catcore.figures.axes import MINUS
from catcore.figures.markup import Markup, element

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_SIGNS = {"good": "✓", "warning": "!", "neutral": "i"}

Tone = Literal["good", "warning", "neutral"]


class Finding(NamedTuple):
    """A section's conclusion, for the top of the page."""

    tone: Tone
    headline: str
    detail: str


class Section(NamedTuple):
    title: str
    body: Sequence[Markup | None]
    finding: Finding | None = None


def page(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    style = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
    anchors = [section.title.lower().replace(" ", "-") for section in sections]
    head = element(
        "head",
        Markup('<meta charset="utf-8">'),
        Markup(f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'),
        Markup('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        element("title", title),
        element("style", Markup(style)),
    )
    pairs = list(zip(sections, anchors, strict=True))
    findings = (_finding(each.finding, anchor) for each, anchor in pairs if each.finding)
    body = element(
        "main",
        element("header", element("h1", title), element("p", subtitle)),
        element("nav", *findings),
        *(element("section", element("h2", each.title), *each.body, id=at) for each, at in pairs),
    )
    return f"<!DOCTYPE html>\n{element('html', head, element('body', body), lang='en')}\n"


def paragraph(*parts: object) -> Markup:
    return element("p", *parts)


def captioned(figure: Figure, caption: str) -> Markup:
    return element("figure", figure.svg, element("figcaption", caption))


def folded(title: str, *parts: Markup, is_open: bool = False) -> Markup:
    return element("details", element("summary", title), *parts, open="" if is_open else None)


def bullets(items: Iterable[object]) -> Markup:
    return element("ul", *(element("li", item) for item in items))


def data_table(columns: Mapping[str, Iterable[str]], text_columns: int = 1) -> Markup:
    """The columns after the first `text_columns` are numbers, and line up on the right."""

    def row(kind: str, cells: Iterable[str]) -> Markup:
        kinds = [None] * text_columns + ["number"] * len(columns)
        pairs = zip(cells, kinds, strict=False)
        return element("tr", *(element(kind, cell, class_=own) for cell, own in pairs))

    rows = (row("td", cells) for cells in zip(*columns.values(), strict=True))
    table = element("table", element("thead", row("th", columns)), element("tbody", *rows))
    return element("div", table, class_="table")


def numbers(values: Iterable[float], format: str) -> list[str]:
    return [number(value, format) for value in values]


def number(value: float, format: str) -> str:
    zero = "" if format.endswith("d") else "z"
    return f"{value:{zero}{format}}".replace("-", MINUS) if math.isfinite(value) else "unknown"


def _finding(finding: Finding, anchor: str) -> Markup:
    return element(
        "a",
        element("span", _SIGNS[finding.tone], class_="sign", aria_hidden="true"),
        element("span", element("strong", finding.headline), " ", finding.detail),
        href=f"#{anchor}",
        class_=finding.tone,
    )
