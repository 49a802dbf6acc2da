"""What a job will need, which every analysis declares before it opens its session.

The same declarations refuse a job that cannot fit, and make the estimate of a dry run.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple, ParamSpec

from catcore.errors import InputError
from catcore.storage import resources

_Arguments = ParamSpec("_Arguments")


class Step(NamedTuple):
    job: str
    #: Bytes at its peak, beside those of Python and the inputs.
    memory: float
    cpu_seconds: float


@dataclass(frozen=True)
class Estimate:
    steps: tuple[Step, ...]
    #: Bytes that the process took to start and to read the inputs.
    base_memory: int
    threads: int

    @property
    def memory(self) -> float:
        """Bytes at the peak. Steps follow each other, so the largest counts."""
        return self.base_memory + max((step.memory for step in self.steps), default=0)

    @property
    def cpu_seconds(self) -> float:
        return sum(step.cpu_seconds for step in self.steps)


class _Planned(BaseException):
    """Ends a dry run where the work would start. No `except Exception` may catch it."""

    def __init__(self, threads: int) -> None:
        self.threads = threads


_steps: ContextVar[list[Step] | None] = ContextVar("steps", default=None)
_repeats: ContextVar[tuple[float, int]] = ContextVar("repeats", default=(1, 1))


def require_memory(needed: float, job: str, *, seconds: float = 0.0) -> None:
    """Declares a `job`, such as "the tree search", and refuses it if it needs too many bytes.

    `seconds` is its CPU time on one core; see `catcore.costs`.
    """
    count, at_once = _repeats.get()
    if needed > (limit := resources.memory_limit()):
        raise InputError(
            f"{job} needs about {needed / 1e9:.3g} GB of memory, and {limit / 1e9:.3g} GB is "
            "available to this process"
        )
    if (steps := _steps.get()) is not None:
        steps.append(Step(job, needed * resources.jobs_at_once(at_once, needed), seconds * count))


@contextmanager
def repeated(count: float, at_once: int = 1) -> Iterator[None]:
    """The jobs declared in this block are each done `count` times.

    Up to `at_once` of them run side by side, as far as the memory allows: see `run_jobs`.
    """
    outer_count, outer_at_once = _repeats.get()
    token = _repeats.set((outer_count * count, outer_at_once * max(1, min(at_once, round(count)))))
    try:
        yield
    finally:
        _repeats.reset(token)


def estimate(
    analysis: Callable[_Arguments, object], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> Estimate:
    """Checks a call, as in `estimate(catcore.run, "alignment.fasta")`, and says what it would take.

    The inputs are read, and nothing is computed or written.
    """
    steps: list[Step] = []
    token = _steps.set(steps)
    try:
        analysis(*args, **kwargs)
    except _Planned as planned:
        return Estimate(_merged(steps), resources.peak_memory(), planned.threads)
    finally:
        _steps.reset(token)
    raise InputError("only an analysis that can take an output folder has an estimate")


def is_dry_run() -> bool:
    return _steps.get() is not None


def end_dry_run(threads: int) -> None:
    if is_dry_run():
        raise _Planned(threads)


def _merged(steps: list[Step]) -> tuple[Step, ...]:
    by_job: dict[str, Step] = {}
    for job, memory, seconds in steps:
        _, most, total = by_job.get(job, (job, 0.0, 0.0))
        by_job[job] = Step(job, max(most, memory), total + seconds)
    return tuple(by_job.values())
