"""Chains on a cluster. Each runs as a job for a stretch of sweeps, which is then replayed here.

A job sends back its trace, and its state and sums wherever the record will ask for them. A chain
restarts exactly from its state, so the result is that of chains that never left this process.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catcore import _core
from catcore.sampling.record import Record, Sums, group_of, grouped
from catcore.storage import Checkpoint, Session, run_jobs

State = dict[str, Any] | None
#: Makes the core's chains from their states and a session, with the keyword `first_chain`.
Maker = Callable[..., _core.Chains]


class RemoteChains:
    """Stands in for the core's chains in a `Record`."""

    def __init__(self, make: Maker, states: Sequence[State], session: Session) -> None:
        self._make, self._states, self._session = make, list(states), session
        self._stretches: list[Mapping[str, NDArray[Any]]] = []
        self._start = self._now = 0

    def advance(self, record: Record, sweeps: int, save: Callable[[], None]) -> None:
        """If the jobs do not end, the record is as it was, and `save` is called."""
        start, end = record.sweeps, record.sweeps + sweeps
        stops = {
            sweep: record.keeps_mark(sweep) or sweep == end
            for sweep in range(start, end + 1)
            if record.keeps_draw(sweep) or record.keeps_mark(sweep) or sweep == end
        }
        jobs = {
            f"chain {chain + 1}": partial(
                _run_stretch,
                partial(self._make, [state], first_chain=chain),
                self._session.seed,
                Sums(*(sums[chain : chain + 1] for sums in record.sums)),
                start,
                stops,
            )
            for chain, state in enumerate(self._states)
        }
        try:
            done = run_jobs(self._session.silent(), jobs, keep=False)
        except BaseException:
            save()
            raise
        self._stretches = [stretch.arrays for stretch in done.values()]
        self._start = self._now = start
        while record.sweeps < end:
            record.advance(self, end - record.sweeps)
        self._states = [self.state(chain) for chain in range(len(self._states))]

    def run(self, sweeps: int, *sums: NDArray[np.float64]) -> NDArray[np.float64]:
        rows = slice(self._now - self._start, self._now - self._start + sweeps)
        self._now += sweeps
        for chain, stretch in enumerate(self._stretches):
            for name, values in group_of(stretch, f"sums{self._now}").items():
                sums[Sums._fields.index(name)][chain] = values[0]
        return np.concatenate([stretch["trace"][:, rows] for stretch in self._stretches])

    def state(self, chain: int) -> dict[str, Any]:
        return group_of(self._stretches[chain], f"state{self._now}")


def _run_stretch(
    make: Maker, seed: int, sums: Sums, now: int, stops: Mapping[int, bool], session: Session
) -> Checkpoint:
    """`stops` are the sweeps at which the state is wanted, and whether the sums are too."""
    chains, rows, groups = make(Session(session.threads, seed)), [], {}
    sums = Sums(*map(np.array, sums))
    for stop, with_sums in stops.items():
        if stop > now:
            rows.append(chains.run(stop - now, *sums))
        now = stop
        groups[f"state{now}"] = chains.state(0)
        if with_sums:
            groups[f"sums{now}"] = Sums(*map(np.array, sums))._asdict()
    return Checkpoint({"trace": np.concatenate(rows, axis=1), **grouped(groups)}, {})
