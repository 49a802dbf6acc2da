"""SVG and HTML elements. Whatever is not itself an element is escaped, and so stays text."""

import html
import re

#: What XML forbids, and what would reverse the text around it.
_UNFIT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Markup(str):
    """Text that is already safe."""


def escaped(value: object) -> str:
    if isinstance(value, Markup):
        return value
    if isinstance(value, float):
        return f"{value:.2f}".rstrip("0").rstrip(".")
    return html.escape(_UNFIT.sub("?", str(value)))


def element(name: str, /, *children: object, **attributes: object) -> Markup:
    """`font_size` becomes font-size, and `class_` class. None is left out."""
    listed = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escaped(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    content = "".join(escaped(child) for child in children if child is not None)
    return Markup(f"<{name}{listed}>{content}</{name}>")
