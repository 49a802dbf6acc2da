"""Independent jobs, which run side by side here or on a cluster, and are done only once.

Here a job is a Python thread. All of them hand their work to the one pool of `session.threads`
threads in the core, so the cores are never oversubscribed, and the last job can use them all.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import NamedTuple

from catcore import _core
from catcore.data.provenance import digest
from catcore.errors import InputError, Stopped
from catcore.storage import resources
from catcore.storage.checkpoint import Checkpoint
from catcore.storage.session import Progress, Session

#: It must pickle, as `functools.partial` of a module's function does, and write no output.
Job = Callable[[Session], Checkpoint]

_LOOK_SECONDS = 0.2


def run_jobs(
    session: Session,
    jobs: Mapping[str, Job] | Iterable[tuple[str, Job]],
    noun: str = "jobs",
    *,
    count: int | None = None,
    memory: float = 0,
    failures: dict[str, Exception] | None = None,
    keep: bool = True,
) -> dict[str, Checkpoint]:
    """The result of each job by its key, in the order given. They are kept, unless `keep` is off.

    A job's seed follows from the session's and its key. `jobs` may be lazy, and `count` then gives
    their number for the progress messages. `memory` is the bytes that one needs. The first error
    stops the others and is raised, unless there is a dictionary of `failures` to collect them in.

    A result with the value `provisional`, such as that of chains which reached their cap, is not
    kept. Its job keeps its own checkpoints instead, and goes on from them the next time.
    """
    count = len(jobs) if isinstance(jobs, Sized) else count
    at_once = 1 if session.is_job else resources.jobs_at_once(session.threads, memory)
    batch = _Batch(session, noun, count, failures, keep)
    with ThreadPoolExecutor(at_once, "catcore-job") as local:
        try:
            waiting = batch.unfinished(jobs.items() if isinstance(jobs, Mapping) else jobs)
            batch.run(waiting, local, at_once)
        finally:
            batch.abandon()
    return {key: result for key, result in batch.results.items() if result is not None}


class _Running(NamedTuple):
    key: str
    session: Session


class _Batch:
    def __init__(
        self,
        session: Session,
        noun: str,
        count: int | None,
        failures: dict[str, Exception] | None,
        keep: bool,
    ) -> None:
        self.session, self.noun, self.count = session, noun, count
        self.failures, self.keep = failures, keep
        self.results: dict[str, Checkpoint | None] = {}
        self.running: dict[Future[Checkpoint], _Running] = {}
        self.loaded = self.ended = 0
        self.started = time.monotonic()
        self.news = ""

    def unfinished(self, jobs: Iterable[tuple[str, Job]]) -> Iterator[tuple[str, Job]]:
        for key, job in jobs:
            if key in self.results:
                raise ValueError(f"two jobs have the key {key!r}")
            self.results[key] = self.session.load(_stored(key)) if self.keep else None
            if self.results[key] is None:
                yield key, job
            else:
                self.loaded += 1

    def run(self, waiting: Iterator[tuple[str, Job]], local: ThreadPoolExecutor, most: int) -> None:
        session, cluster = self.session, self.session.cluster
        following, is_cut_short = next(waiting, None), False
        while following or self.running:
            # Until a result is kept a wall time stops nothing here, so that every run advances.
            is_late = self.keep and self.ended > 0 and session.must_stop()
            stopping = is_cut_short or session.signalled or is_late
            if stopping and (cluster or not self.running):
                session.stop()
            if session.signalled:
                for running in self.running.values():
                    running.session.interrupt()
            most = cluster.capacity() if cluster and following else most
            while following and len(self.running) < most and not stopping:
                self._start(*following, local)
                following = next(waiting, None)
            self._report()
            for future in wait(self.running, _LOOK_SECONDS, FIRST_COMPLETED).done:
                is_cut_short |= not self._collect(future)
        if is_cut_short:
            session.stop()

    def abandon(self) -> None:
        """Jobs here save their work and end, and those on a cluster are dropped."""
        for future, running in self.running.items():
            running.session.interrupt()
            future.cancel()

    def _start(self, key: str, job: Job, local: ThreadPoolExecutor) -> None:
        own = self.session.job(key, partial(self._hear, key))
        if cluster := self.session.cluster:
            task = partial(_run_elsewhere, job, own.seed, cluster.threads, _core.__version__)
            future = cluster.executor.submit(task)
        else:
            future = local.submit(job, own)
        self.running[future] = _Running(key, own)

    def _collect(self, future: Future[Checkpoint]) -> bool:
        """False if the job stopped before its end."""
        key, own = self.running.pop(future)
        try:
            self.results[key] = result = future.result()
        except Stopped:
            return False
        except CancelledError:
            raise ConnectionError(
                "the scheduler dropped a job or has gone; finished jobs are kept"
            ) from None
        except Exception as error:
            # A full disk is no failure of the job's.
            if self.failures is None or isinstance(error, OSError):
                raise
            self.failures[key] = error
            own.discard_job()
        else:
            if not result.values.get("provisional"):
                if self.keep:
                    self.session.save(_stored(key), result)
                own.discard_job()
        self.ended += 1
        self.news = ""
        return True

    def _hear(self, key: str, update: Progress) -> None:
        self.news = f"; {key}: {update.message}"

    def _report(self) -> None:
        done = self.loaded + self.ended
        if not self.count:
            self.session.report(f"{done:,} {self.noun} done{self.news}")
            return
        elapsed = time.monotonic() - self.started
        left = elapsed / self.ended * (self.count - done) if self.ended else None
        message = f"{done:,} of {self.count:,} {self.noun} done{self.news}"
        self.session.report(message, done / self.count, left)


def _stored(key: str) -> str:
    return f"job-{digest(key)[:20]}"


def _run_elsewhere(
    job: Job, seed: int, threads: int | Callable[[], int], version: str
) -> Checkpoint:
    if version != _core.__version__:
        raise InputError(f"a worker has catcore {_core.__version__}, and this is {version}")
    return job(Session(threads() if callable(threads) else threads, seed, is_job=True))
