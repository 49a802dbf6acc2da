"""Progress on standard error: a live bar on a terminal, and plain lines in a log."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from catcore.storage import Progress, ProgressCallback

_SECONDS_BETWEEN_LINES = 10.0


@contextmanager
def showing_progress() -> Iterator[ProgressCallback]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    from rich import progress
    from rich.console import Console
    from rich.table import Column

    columns = (
        progress.BarColumn(bar_width=12),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False, table_column=Column(ratio=1)),
    )
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, expand=True, refresh_per_second=4) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def complete_stages() -> None:
            for stage, task in tasks.items():
                bars.update(task, description=f"{stage}: done", total=1, completed=1)
                bars.stop_task(task)

        def show(update: Progress) -> None:
            if update.stage not in tasks:
                complete_stages()
                tasks[update.stage] = bars.add_task("", total=None)
            total = None if update.fraction is None else 1
            task = tasks[update.stage]
            bars.update(task, description=_text(update), total=total, completed=update.fraction)

        yield show
        complete_stages()


class _Lines:
    def __init__(self) -> None:
        self.started = self.shown = time.monotonic()
        self.stage = ""

    def __call__(self, update: Progress) -> None:
        now = time.monotonic()
        if update.stage != self.stage or now - self.shown >= _SECONDS_BETWEEN_LINES:
            self.stage, self.shown = update.stage, now
            with suppress(OSError):  # A log that has closed or filled up must not end the run.
                print(f"[{_clock(now - self.started)}] {_text(update)}", file=sys.stderr)


def _text(update: Progress) -> str:
    left = "" if update.seconds_left is None else f", about {_clock(update.seconds_left)} left"
    return f"{update.stage}: {update.message}{left}"


def _clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"
