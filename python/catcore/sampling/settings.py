"""How many chains run and for how long."""

import math
from dataclasses import dataclass
from typing import Any

from catcore import costs
from catcore.data.alignment import Alignment
from catcore.data.counts import is_count, require_count
from catcore.data.model import Model
from catcore.errors import InputError
from catcore.storage import require_memory

DEFAULT_MAX_SWEEPS = 30_000
MAX_SWEEPS = 10_000_000
MAX_CHAINS = 64
#: A chain keeps between half this many full states and this many, burn-in included.
KEPT_DRAWS = 256
#: The sweeps in which new GTR chains try components that they would be slow to find.
WARM_UP = 128


@dataclass(frozen=True)
class SamplerSettings:
    """With `sweeps` the length is fixed. Otherwise it is as long as convergence needs."""

    chains: int = 2
    sweeps: int | None = None
    burnin: int | None = None
    max_sweeps: int | None = None

    def __post_init__(self) -> None:
        require_count(self.chains, 1, MAX_CHAINS, "chains")
        if self.sweeps is not None and self.max_sweeps is not None:
            raise InputError("--sweeps fixes the length, so leave out --max-sweeps")
        if not is_count(self.limit, 1, MAX_SWEEPS):
            raise InputError(f"a chain can have 1 to {MAX_SWEEPS:,} sweeps, not {self.limit}")
        if self.burnin is not None and not is_count(self.burnin, 0, self.limit - 1):
            raise InputError(
                f"the burn-in must be from 0 to fewer than the {self.limit} sweeps, "
                f"not {self.burnin}"
            )

    @property
    def limit(self) -> int:
        if self.sweeps is not None:
            return self.sweeps
        return DEFAULT_MAX_SWEEPS if self.max_sweeps is None else self.max_sweeps

    @property
    def warm_up(self) -> int:
        """`WARM_UP`, or less where it would not fit in the burn-in."""
        if self.burnin is not None:
            return min(WARM_UP, self.burnin)
        # The burn-in will be a power of two, and at most half of the chain.
        return min(WARM_UP, (1 << self.sweeps.bit_length()) // 4) if self.sweeps else WARM_UP

    def identity(self) -> dict[str, Any]:
        """The settings that a run folder is bound to."""
        return {"chains": self.chains, "sweeps": self.sweeps, "burnin": self.burnin}

    def adjustable(self) -> dict[str, Any]:
        return {"max_sweeps": self.limit if self.sweeps is None else None}

    def check(self, alignment: Alignment, model: Model, threads: int) -> None:
        """Refuses, without computing, a job that the sampler cannot run."""
        if model.rate_categories != 4:
            raise InputError(f"{model.name}: the sampler has four gamma rates, so write +G4")
        sweeps = self.chains * (self.sweeps or min(self.limit, costs.USUAL_SWEEPS))
        seconds = sweeps * costs.sweep_seconds(alignment.taxa, alignment.sites, model.is_poisson)
        require_memory(self.memory(alignment, threads), "the sampler", seconds=seconds)

    def memory(self, alignment: Alignment, threads: int) -> float:
        """Bytes at the peak."""
        taxa, sites = alignment.taxa, alignment.sites
        components = min(sites, 7 * math.sqrt(sites))
        histories = sites * (280 + 10 * taxa)
        sums = 7 * 168 * sites
        draws = 2 * min(KEPT_DRAWS, self.limit) * (2 * sites + 90 * components + 16 * taxa + 4000)
        tables = 30_000 * taxa * threads
        return self.chains * (histories + sums + draws + tables) + 3 * taxa * sites
