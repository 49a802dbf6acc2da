"""Figures as files of a run folder."""

from collections.abc import Mapping, Sequence

from catcore.data.names import listed
from catcore.errors import InputError
from catcore.figures.canvas import Figure
from catcore.storage import Session, require_memory

FORMATS = ("svg", "pdf", "png")
_CONVERTER_BYTES = 30e6


def as_formats(formats: str | Sequence[str], taxa: int = 0) -> tuple[str, ...]:
    """Takes a list, or text with commas between. Declares the cost of figures of so many `taxa`."""
    given = formats.split(",") if isinstance(formats, str) else formats
    wanted = {name.strip().lstrip(".").lower() for name in given}
    if unknown := wanted.difference(FORMATS):
        raise InputError(f"figures are svg, pdf or png, not {listed(sorted(unknown))}")
    if wanted - {"svg"}:
        pixels = min(250e3 * taxa, 180e6) if "png" in wanted else 0
        require_memory(_CONVERTER_BYTES + pixels, "the figures", seconds=0.3 + 1e-8 * pixels)
    return tuple(name for name in FORMATS if name in wanted)


def patterns(*names: str) -> tuple[str, ...]:
    return tuple(f"{name}.{format}" for name in names for format in FORMATS)


def write_figures(
    session: Session, figures: Mapping[str, Figure], formats: Sequence[str], prefix: str = ""
) -> None:
    for name, figure in figures.items():
        for format in formats:
            session.write(f"{prefix}{name}.{format}", figure.encoded(format))
