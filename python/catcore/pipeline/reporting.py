"""Writes a command's report."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from catcore import figures
from catcore.data.alignment import Alignment
from catcore.report import Section, page
from catcore.storage import Session

REPORT = "report.html"


def write_report(
    session: Session,
    title: str,
    alignment: Alignment,
    sections: Sequence[Section],
    drawn: Mapping[str, figures.Figure],
    formats: Sequence[str],
    prefix: str = "",
    model: str | None = None,
) -> None:
    """The page, and each of its figures as a file."""
    figures.write_figures(session, drawn, formats, prefix)
    name = f" of {Path(alignment.source.file).name}" if alignment.source else ""
    facts = [
        f"{alignment.taxa:,} taxa",
        f"{alignment.sites:,} sites",
        model,
        f"seed {session.seed}",
    ]
    session.write(REPORT, page(f"{title}{name}", " · ".join(filter(None, facts)), sections))
