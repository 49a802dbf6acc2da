"""What is kept of running chains: traces, sums for the posterior means, and thinned draws.

The burn-in is known only at the end. So running sums are copied at a few marks, any of which can
become the burn-in, and marks far in the past are dropped. What is kept depends on the number of
sweeps alone, never on how they were batched, which makes a resumed run equal an unbroken one.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from catcore.data.alphabet import STATES
from catcore.sampling.draws import Draw, evenly_spread, pack_draws, unpack_draws
from catcore.sampling.settings import KEPT_DRAWS, SamplerSettings
from catcore.storage.checkpoint import Checkpoint

#: The columns that the core gives, under PhyloBayes's names.
COLUMNS = ("time", "loglik", "length", "alpha", "Nmode", "statent", "statalpha", "rrent", "rrmean")
#: The burn-in is at least this share of a chain, and at most half.
LEAST_BURNIN = 1 / 16
DRAWS_PER_CHAIN = 100


class Sums(NamedTuple):
    """Each has a first axis for the chains."""

    profiles: NDArray[np.float64]
    rates: NDArray[np.float64]
    exchangeabilities: NDArray[np.float64]


class Chains(Protocol):
    """The core's chains, or those on a cluster."""

    def run(
        self,
        sweeps: int,
        profiles: NDArray[np.float64],
        rates: NDArray[np.float64],
        exchangeabilities: NDArray[np.float64],
        /,
    ) -> NDArray[np.float64]: ...
    def state(self, chain: int) -> dict[str, Any]: ...


class Record:
    def __init__(self, settings: SamplerSettings, sites: int, warm_up: int) -> None:
        self.settings, self.warm_up = settings, warm_up
        shapes = ((sites, STATES), (sites,), (STATES, STATES))
        self.sums = Sums(*(np.zeros((settings.chains, *shape)) for shape in shapes))
        self.marks: dict[int, Sums] = {}
        self.draws: list[Draw] = []
        self.sweeps = 0
        self._rows = [np.empty((settings.chains, 0, len(COLUMNS)))]

    @property
    def traces(self) -> NDArray[np.float64]:
        """Chain by sweep by column."""
        if len(self._rows) > 1:
            self._rows = [np.concatenate(self._rows, axis=1)]
        return self._rows[0]

    def advance(self, chains: Chains, most: int) -> None:
        """Runs up to `most` sweeps, stopping early where something must be kept."""
        self._keep(chains)
        # Marks fall on multiples of the stride, but for a burn-in that the user gave.
        stride = self._stride(self.sweeps)
        count = min(most, stride - self.sweeps % stride)
        if self.sweeps < (self.settings.burnin or 0):
            count = min(count, (self.settings.burnin or 0) - self.sweeps)
        self._rows.append(chains.run(count, *self.sums))
        self.sweeps += count

    def burnins(self) -> list[int]:
        """The burn-ins to choose from. They cover the warm-up, once the chains are long enough."""
        if self.settings.burnin is not None:
            return [self.settings.burnin]
        least = self.sweeps * LEAST_BURNIN
        marks = [mark for mark in self.marks if least <= mark <= self.sweeps / 2]
        return [mark for mark in marks if mark >= self.warm_up] or [max(marks, default=0)]

    def means(self, field: str, start: int, end: int | None = None) -> NDArray[np.float64]:
        """Each chain's mean of one of the `Sums`, between two marks or from one to now."""
        last: NDArray[np.float64] = getattr(self.sums if end is None else self.marks[end], field)
        first: NDArray[np.float64] | int = getattr(self.marks[start], field) if start else 0
        return (last - first) / ((end or self.sweeps) - start)

    def settle(self, burnin: int) -> None:
        """Drops what only a longer run could need."""
        is_lone = self.settings.chains == 1
        self.marks = {
            mark: sums
            for mark, sums in self.marks.items()
            if mark == burnin or (is_lone and mark > burnin)
        }
        self.draws = self.final_draws(burnin)

    def final_draws(self, burnin: int) -> list[Draw]:
        """Chain by chain, and evenly spread after the burn-in."""
        sweeps = sorted({draw.sweep for draw in self.draws if draw.sweep >= burnin})
        chosen = set(evenly_spread(sweeps, DRAWS_PER_CHAIN))
        draws = [draw for draw in self.draws if draw.sweep in chosen]
        return sorted(draws, key=lambda draw: (draw.chain, draw.sweep))

    def checkpoint(self, chains: Chains) -> Checkpoint:
        groups: dict[str, Any] = {"sums": self.sums._asdict(), "draws": pack_draws(self.draws)}
        groups |= {f"mark{mark}": sums._asdict() for mark, sums in self.marks.items()}
        groups |= {f"chain{chain}": chains.state(chain) for chain in range(self.settings.chains)}
        values = {"marks": list(self.marks), "warm_up": self.warm_up}
        return Checkpoint({"traces": self.traces, **grouped(groups)}, values)

    def restore(self, checkpoint: Checkpoint) -> Iterator[dict[str, Any]]:
        """Takes up a checkpoint, and gives each chain's state."""
        group = partial(group_of, checkpoint.arrays)
        self._rows = [checkpoint.arrays["traces"]]
        self.sweeps = self.traces.shape[1]
        # Chains that were stored without a warm-up go on without one.
        self.warm_up = checkpoint.values.get("warm_up", 0)
        self.sums = Sums(**group("sums"))
        self.marks = {mark: Sums(**group(f"mark{mark}")) for mark in checkpoint.values["marks"]}
        self.draws = unpack_draws(group("draws"))
        return (group(f"chain{chain}") for chain in range(self.settings.chains))

    def keeps_draw(self, sweep: int) -> bool:
        return sweep >= self._earliest(self._sure(sweep)) and sweep % self._stride(sweep) == 0

    def keeps_mark(self, sweep: int) -> bool:
        if self.settings.chains == 1:
            # A lone chain is compared with its own past, so it needs a mark after any burn-in.
            is_round = (sweep // 3 if sweep % 3 == 0 else sweep).bit_count() == 1
        else:
            can_be_burnin = self.settings.sweeps is None or 2 * sweep <= self.settings.sweeps
            is_round = sweep.bit_count() == 1 and can_be_burnin
        is_due = is_round and sweep >= self._earliest(sweep) and sweep % self._stride(sweep) == 0
        return sweep > 0 and (is_due or sweep == self.settings.burnin)

    def _sure(self, sweep: int) -> int:
        """A sweep that the chains are sure to start. Draws that it would drop are never kept."""
        return max(sweep, (self.settings.sweeps or 0) - 1)

    def _earliest(self, sweep: int) -> float:
        return sweep * LEAST_BURNIN if self.settings.burnin is None else self.settings.burnin

    def _stride(self, sweep: int) -> int:
        """The power of two that fits the sweeps after a given burn-in into the kept draws."""
        after = max(0, self._sure(sweep) - (self.settings.burnin or 0))
        return 1 << (after // KEPT_DRAWS).bit_length()

    def _keep(self, chains: Chains) -> None:
        """Keeps what is due before the next sweep, and drops what can no longer be needed."""
        now, given = self.sweeps, self.settings.burnin
        if self.keeps_draw(now):
            # Chains of a fixed length keep no draw that they would drop.
            if self.settings.sweeps is None:
                start, stride = self._earliest(now), self._stride(now)
                self.draws = [d for d in self.draws if d.sweep >= start and d.sweep % stride == 0]
            for chain in range(self.settings.chains):
                self.draws.append(Draw.from_state(chain + 1, chains.state(chain)))
        if self.keeps_mark(now):
            stale = [mark for mark in self.marks if mark < now * LEAST_BURNIN and mark != given]
            for mark in stale:
                del self.marks[mark]
            self.marks[now] = Sums(*(sums.copy() for sums in self.sums))


def grouped(groups: Mapping[str, Mapping[str, Any]]) -> dict[str, NDArray[Any]]:
    """Groups of named values as the arrays of a checkpoint."""
    return {
        f"{group}.{name}": np.asarray(value)
        for group, values in groups.items()
        for name, value in values.items()
    }


def group_of(arrays: Mapping[str, NDArray[Any]], name: str) -> dict[str, Any]:
    return {
        key.partition(".")[2]: array if array.ndim else array.item()
        for key, array in arrays.items()
        if key.startswith(f"{name}.")
    }
