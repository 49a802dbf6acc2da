"""Site profiles from the CAT sampler."""

from catcore.sampling.draws import Draw, read_draws
from catcore.sampling.result import OUTPUTS, ProfilesResult
from catcore.sampling.sampler import run_chains, sample_profiles
from catcore.sampling.scoring import DrawScorer
from catcore.sampling.settings import DEFAULT_MAX_SWEEPS, SamplerSettings

__all__ = [
    "DEFAULT_MAX_SWEEPS",
    "OUTPUTS",
    "Draw",
    "DrawScorer",
    "ProfilesResult",
    "SamplerSettings",
    "read_draws",
    "run_chains",
    "sample_profiles",
]
