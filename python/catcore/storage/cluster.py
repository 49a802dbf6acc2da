"""Where jobs run when not on this process's cores: on Dask, or on any executor."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

from catcore.errors import InputError

_CONNECT_SECONDS = 10
#: Jobs handed out ahead of the workers, which also lets an adaptive cluster see a reason to grow.
_BACKLOG = 64


class DaskClient(Protocol):
    def get_executor(self, **kwargs: Any) -> Any: ...
    def nthreads(self) -> Any: ...


#: The address of a Dask scheduler, a client of one, or an executor.
Scheduler = str | DaskClient | Executor


class Cluster(NamedTuple):
    executor: Executor
    #: How many jobs to have out at once.
    capacity: Callable[[], int]
    #: Called where a job runs. Jobs in one process share one pool of this many threads.
    threads: int | Callable[[], int]


@contextmanager
def connected(scheduler: Scheduler | None, threads: int) -> Iterator[Cluster | None]:
    """A client or an executor that the caller made is left open."""
    if scheduler is None:
        yield None
    elif isinstance(scheduler, Executor):
        own = threads if isinstance(scheduler, ThreadPoolExecutor) else 1
        yield Cluster(scheduler, lambda: _BACKLOG + threads, own)
    elif isinstance(scheduler, str):
        with _client(scheduler) as client:
            yield _dask(client)
    elif hasattr(scheduler, "get_executor"):
        yield _dask(scheduler)
    else:
        raise InputError(
            "the scheduler is a Dask address, a Dask client or an Executor, "
            f"not {type(scheduler).__name__}"
        )


def _client(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install distributed") from None
    if not address.strip():
        raise InputError("the scheduler's address is empty")
    try:
        return distributed.Client(address.strip(), timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address!r}: {error}") from None


def _dask(client: DaskClient) -> Cluster:
    def capacity() -> int:
        return _BACKLOG + int(sum(client.nthreads().values()))

    return Cluster(client.get_executor(pure=False), capacity, _worker_threads)


def _worker_threads() -> int:
    return int(sys.modules["distributed"].get_worker().state.nthreads)
