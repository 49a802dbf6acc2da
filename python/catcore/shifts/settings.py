"""The protocol's options."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from catcore.data.counts import require_count
from catcore.errors import InputError
from catcore.sampling import SamplerSettings
from catcore.shifts.measures import DEFAULT_THRESHOLD
from catcore.shifts.profiles import DEFAULT_COUNT, Stability

DEFAULT_SAMPLE = 4000
DEFAULT_REPLICATES = 10
#: Unequal exchangeabilities alone make clades differ more than a Poisson null does.
DEFAULT_NULL_MODEL = "GTR+G4"
#: Chains under CAT can dwell for thousands of sweeps on one partition. Under Poisson and on a
#: sample they are cheap.
SAMPLE_MAX_SWEEPS = 100_000
MAX_PROFILES = 1000


@dataclass(frozen=True)
class Settings:
    #: The number of common profiles at which their clustering stops.
    clusters: int = DEFAULT_COUNT
    stability: Stability = field(default_factory=Stability)
    #: An affiliation is stable if its probability is above this.
    threshold: float = DEFAULT_THRESHOLD
    replicates: int = DEFAULT_REPLICATES
    #: The CAT mixtures are learnt from at most this many sites, and from all of them if it is 0.
    sample: int = DEFAULT_SAMPLE
    sampler: SamplerSettings = field(default_factory=SamplerSettings)

    def __post_init__(self) -> None:
        require_count(self.clusters, 2, MAX_PROFILES, "common profiles")
        require_count(self.replicates, 1, 1000, "null replicates")
        if self.sample:
            require_count(self.sample, 100, 10**9, "sampled sites (or 0 for all)")
        if not 0.5 <= self.threshold < 1:
            raise InputError(f"the threshold must be from 0.5 to below 1, not {self.threshold}")

    @property
    def mixture_sampler(self) -> SamplerSettings:
        """For the Poisson CAT runs on a sample of sites, whose default cap is higher."""
        is_default = self.sample and self.sampler.sweeps is None and self.sampler.max_sweeps is None
        return replace(self.sampler, max_sweeps=SAMPLE_MAX_SWEEPS) if is_default else self.sampler

    def sampled_sites(self, taxa: int) -> int | None:
        """Past 40 taxa the sample shrinks, down to an eighth, so that a sweep costs no more."""
        return max(self.sample // 8, min(self.sample, 40 * self.sample // taxa)) or None

    def identity(self) -> dict[str, Any]:
        """The settings that a run folder is bound to."""
        stability = {f"stable_{name}": value for name, value in asdict(self.stability).items()}
        own = {"clusters": self.clusters, **stability, "sample": self.sample}
        return {**own, "replicates": self.replicates, **self.sampler.identity()}

    def adjustable(self) -> dict[str, Any]:
        return {"threshold": self.threshold, **self.sampler.adjustable()}
