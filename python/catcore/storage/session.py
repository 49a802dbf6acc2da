"""What a long analysis needs from its surroundings."""

import copy
import math
import secrets
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

from catcore import _core
from catcore.data.alignment import Alignment
from catcore.data.provenance import Input, digest
from catcore.errors import InputError, Stopped
from catcore.io.alignments.gene_folder import describe_genes
from catcore.io.text import FilePath, expanded
from catcore.io.writers import format_json
from catcore.storage.budget import end_dry_run, is_dry_run
from catcore.storage.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from catcore.storage.cluster import Cluster, Scheduler, connected
from catcore.storage.folder import SUMMARY, RunFolder
from catcore.storage.resources import resolve_threads

CHECKPOINT_SECONDS = 30.0
#: Where any analysis of a folder of genes says how it was concatenated.
CONCATENATED = "concatenated"
#: JSON readers that hold numbers as doubles keep a seed up to this exactly.
MAX_SEED = 2**53


@dataclass(frozen=True)
class Progress:
    stage: str
    message: str
    #: The share of the stage that is done, and the time that it still needs, where known.
    fraction: float | None = None
    seconds_left: float | None = None


ProgressCallback = Callable[[Progress], None]


@dataclass
class _Clock:
    """Shared by all the stages of a session."""

    walltime: float = math.inf
    started: float = field(default_factory=time.monotonic)
    saved: float = field(default_factory=time.monotonic)
    signal: int | None = None


@dataclass(frozen=True)
class Session:
    """Threads, seed, checkpoints, outputs and progress. With no folder it stores nothing."""

    threads: int
    seed: int
    folder: RunFolder | None = None
    progress: ProgressCallback | None = None
    name: str = "main"
    #: Where `run_jobs` sends its jobs, if not to this process's cores.
    cluster: Cluster | None = None
    is_job: bool = False
    _basis: str = ""
    _part: str = ""
    _title: str = ""
    _provenance: Mapping[str, Any] = field(default_factory=dict)
    _concatenated: Alignment | None = None
    _clock: _Clock = field(default_factory=_Clock)

    def stage(self, name: str, basis: str = "") -> "Session":
        """A session with its own checkpoints. Those saved on another `basis` are not loaded."""
        return replace(self, name=name, _basis=basis)

    def part(self, key: str, title: str = "") -> "Session":
        """One of a stage's jobs, with its own checkpoints. `title` starts its progress messages."""
        return replace(self, _part=f"{self._part}{key}-", _title=title or self._title)

    def silent(self) -> "Session":
        return replace(self, progress=None)

    def job(self, key: str, progress: ProgressCallback) -> "Session":
        """For `run_jobs`: a session with its own seed, clock and folder of checkpoints."""
        folder = copy.copy(self.folder)
        if folder is not None:
            folder.checkpoints /= f"job-{digest(self.name, self._part, self._basis, key)[:20]}"
        seed = int(digest(self.seed, key), 16) % MAX_SEED
        clock = _Clock(self._clock.walltime, self._clock.started)
        return Session(self.threads, seed, folder, progress, is_job=True, _clock=clock)

    def discard_job(self) -> None:
        """Removes the checkpoints of a job that has ended."""
        if self.is_job and self.folder is not None:
            shutil.rmtree(self.folder.checkpoints, ignore_errors=True)

    def interrupt(self) -> None:
        """Makes a job save its work and stop, as SIGTERM would."""
        self._clock.signal = signal.SIGTERM

    @property
    def signalled(self) -> bool:
        return self._clock.signal is not None

    def has_checkpoints(self) -> bool:
        if self.folder is None:
            return False
        return any(self.folder.checkpoints.glob(self._checkpoint_path(self.folder, "*").name))

    def load(self, name: str) -> Checkpoint | None:
        if self.folder is None:
            return None
        return read_checkpoint(self._checkpoint_path(self.folder, name), self._basis)

    def save(self, name: str, checkpoint: Checkpoint) -> None:
        if self.folder is not None:
            self.folder.checkpoints.mkdir(parents=True, exist_ok=True)
            write_checkpoint(self._checkpoint_path(self.folder, name), checkpoint, self._basis)
            self._clock.saved = time.monotonic()

    def tick(self, name: str, snapshot: Callable[[], Checkpoint]) -> None:
        """Call this after each small step: it saves when that is due, and stops when it must."""
        stopping = self.must_stop()
        if stopping or self.checkpoint_due():
            self.save(name, snapshot())
        if stopping:
            self.stop()

    def checkpoint_due(self) -> bool:
        waited = time.monotonic() - self._clock.saved
        return self.folder is not None and waited >= CHECKPOINT_SECONDS

    def must_stop(self) -> bool:
        return self._clock.signal is not None or self.seconds() >= self._clock.walltime

    def stop(self) -> None:
        """Raises what `must_stop` stands for. Save first."""
        if self._clock.signal == signal.SIGINT:
            raise KeyboardInterrupt
        raise Stopped("stopped by SIGTERM" if self._clock.signal else "the wall time ran out")

    def obey_signals(self) -> None:
        """For work that has no checkpoint, which a wall time must let finish."""
        if self._clock.signal is not None:
            self.stop()

    def seconds(self) -> float:
        return time.monotonic() - self._clock.started

    def report(
        self, message: str, fraction: float | None = None, seconds_left: float | None = None
    ) -> None:
        if self.progress is not None:
            message = f"{self._title}: {message}" if self._title else message
            self.progress(Progress(self.name, message, fraction, seconds_left))

    def write(self, name: str, text: bytes | str | Iterable[str]) -> None:
        """Writes an output file atomically."""
        if self.folder is not None:
            self.folder.write(name, text)

    def writing(self, name: str) -> AbstractContextManager[BinaryIO]:
        """Gives the file of an output that is written in no fixed order. It needs a folder."""
        assert self.folder is not None
        return self.folder.writing(name)

    def remove(self, patterns: Sequence[str]) -> None:
        """Removes outputs that are out of date."""
        if self.folder is not None:
            self.folder.remove(patterns)

    def finish(self, results: Mapping[str, Any]) -> None:
        """Writes summary.json, whose presence says that all the outputs are complete."""
        if (alignment := self._concatenated) and alignment.genes:
            for name, text in describe_genes(alignment, alignment.genes).items():
                self.write(f"{CONCATENATED}/{name}", text)
        timing = {"seconds": round(self.seconds(), 3), "threads": self.threads}
        self.write(SUMMARY, format_json({**self._provenance, **results, "timing": timing}))

    def _checkpoint_path(self, folder: RunFolder, name: str) -> Path:
        return folder.checkpoints / f"{self.name}-{self._part}{name}.npz"


@contextmanager
def open_session(
    command: str,
    *,
    inputs: Mapping[str, Input | None],
    settings: Mapping[str, Any],
    adjustable: Mapping[str, Any] | None = None,
    outputs: Sequence[str] = (),
    out: FilePath | None = None,
    threads: int | None = None,
    seed: int | None = None,
    walltime: float | None = None,
    progress: ProgressCallback | None = None,
    scheduler: Scheduler | None = None,
) -> Iterator[Session]:
    """Starts or resumes an analysis.

    The command, `inputs`, `settings` and seed identify it. `adjustable` settings are reported
    too, but may change between runs on one folder. `outputs` are glob patterns for its files.
    """
    if seed is not None and not 0 <= seed <= MAX_SEED:
        raise InputError(f"the seed must be from 0 to 2^53, not {seed}")
    if walltime is not None and not walltime > 0:
        raise InputError("the wall time must be positive")
    drawn = secrets.randbits(31) if seed is None else int(seed)
    session = Session(resolve_threads(threads), drawn, progress=progress, name=command)
    if out is None:
        if walltime is not None:
            raise InputError("a wall time needs an output folder to save the work in")
        end_dry_run(session.threads)
        with connected(scheduler, session.threads) as cluster:
            yield replace(session, cluster=cluster)
        return
    given = {name: value for name, value in inputs.items() if value is not None}
    digests = {name: value.digest() for name, value in given.items()}
    identity = {"command": command, "inputs": digests, "settings": settings}
    concatenated = next((v for v in given.values() if isinstance(v, Alignment) and v.genes), None)
    if concatenated:
        outputs = (*outputs, f"{CONCATENATED}/*")
        if (
            concatenated.source
            and Path(concatenated.source.file).resolve() == expanded(out).resolve()
        ):
            raise InputError(f"{out} holds the genes, so choose another output folder")
    folder = RunFolder(expanded(out), outputs)
    if is_dry_run():
        folder.check(identity, seed)
        end_dry_run(session.threads)
    clock = _Clock(walltime or math.inf)
    with (
        connected(scheduler, session.threads) as cluster,
        _deferring_signals(clock),
        folder.claimed(identity, drawn, seed is not None) as recorded,
    ):
        session = replace(session, cluster=cluster)
        provenance = {
            "version": _core.__version__,
            "command": command,
            "settings": {**settings, **(adjustable or {})},
            "seed": recorded,
            "inputs": {
                name: {**(value.source._asdict() if value.source else {}), "content": digests[name]}
                for name, value in given.items()
            },
        }
        yield replace(
            session,
            seed=recorded,
            folder=folder,
            _provenance=provenance,
            _concatenated=concatenated,
            _clock=clock,
        )


@contextmanager
def _deferring_signals(clock: _Clock) -> Iterator[None]:
    """Lets the analysis save before it obeys a signal. A second Ctrl-C does not wait."""

    def note(number: int, _frame: object) -> None:
        if number == clock.signal == signal.SIGINT:
            raise KeyboardInterrupt
        clock.signal = number

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
