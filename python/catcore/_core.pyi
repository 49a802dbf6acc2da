from collections.abc import Callable, Sequence
from typing import Any, Literal, Self, TypeAlias, TypedDict, final

import numpy as np
from numpy.typing import NDArray

__version__: str

# Run time

def simd_levels() -> list[str]: ...
def set_simd_level(name: str) -> None: ...
def available_threads() -> int: ...
def gamma_rates(shape: float, categories: int) -> NDArray[np.float64]: ...

# Maximum likelihood

_TreeArrays = tuple[NDArray[np.int64], NDArray[np.float64]]
_Mixing = tuple[int, Sequence[tuple[float, float]] | None, float, Sequence[float]]
_Check = Callable[[], object]

@final
class Likelihood:
    def __new__(
        cls,
        codes: NDArray[np.uint8],
        exchangeabilities: NDArray[np.float64],
        profiles: NDArray[np.float64],
        is_per_site: bool,
        mixing: _Mixing,
        threads: int,
    ) -> Self: ...
    def remixed(self, mixing: _Mixing) -> Likelihood: ...
    def site_log_likelihoods(
        self, tree: _TreeArrays, shape: float, check: _Check | None = None
    ) -> NDArray[np.float64]: ...
    def gradient(
        self, tree: _TreeArrays, shape: float
    ) -> tuple[float, NDArray[np.float64], float]: ...
    def posterior_profiles(
        self, tree: _TreeArrays, shape: float, check: _Check
    ) -> NDArray[np.float64]: ...
    def slopes(
        self, tree: _TreeArrays, shape: float, exchangeabilities: bool, weights: bool, check: _Check
    ) -> tuple[float, NDArray[np.float64], NDArray[np.float64]]: ...
    def alrt(
        self, tree: _TreeArrays, shape: float, replicates: int, seed: int, check: _Check
    ) -> NDArray[np.float64]: ...

class _Outcome(TypedDict):
    parents: NDArray[np.int64]
    lengths: NDArray[np.float64]
    shape: float
    support: NDArray[np.float64]
    replicate_parents: list[NDArray[np.int64]]
    replicates: list[int]

@final
class Inference:
    def __new__(
        cls,
        likelihood: Likelihood,
        shape: float | None,
        topology: _TreeArrays | None,
        guide: _TreeArrays | None,
        constraint: tuple[_TreeArrays, Sequence[int]] | None,
        replicates: int,
        seed: int,
        is_rough: bool = False,
    ) -> Self: ...
    def advance(self, give_up: _Check, seconds: float) -> bool: ...
    def progress(self) -> tuple[str, int, float | None, float | None]: ...
    def save(self) -> bytes: ...
    def restore(self, saved: bytes) -> None: ...
    def outcome(self) -> _Outcome: ...
    def site_log_likelihoods(self, check: _Check) -> NDArray[np.float64]: ...

# Resampling and tests

@final
class SiteValues:
    def __new__(cls, values: NDArray[np.float64], groups: Sequence[int]) -> Self: ...
    def resampled_sums(
        self, parts: Sequence[int], seed: int, replicates: tuple[int, int], threads: int
    ) -> NDArray[np.float64]: ...

def bowker_tests(codes: NDArray[np.uint8], taxon: int, threads: int) -> NDArray[np.float64]: ...
def chi_square_tail(
    values: NDArray[np.float64], degrees: NDArray[np.float64]
) -> NDArray[np.float64]: ...
def parsimony_totals(codes: NDArray[np.uint8], tree: _TreeArrays, threads: int) -> list[int]: ...
def inversions(ranks: NDArray[np.uint32]) -> int: ...
def correlation_tail(correlation: float, pairs: int) -> float: ...

# Text

def parse_rows(
    text: str, first_line: int, columns: int
) -> tuple[NDArray[np.float64], list[int]]: ...
def format_rows(
    first: int,
    values: NDArray[np.float64],
    fractions: int,
    separator: str,
    rows: NDArray[np.uint32] | None = None,
) -> bytes: ...

# The CAT sampler

_Branches: TypeAlias = tuple[NDArray[np.int64], NDArray[np.float64]]

@final
class Chains:
    def __new__(
        cls,
        codes: NDArray[np.uint8],
        tree: _Branches,
        *,
        exchangeabilities: NDArray[np.float64],
        exchange: Literal["poisson", "fixed", "free"],
        shape: float | None,
        seed: int,
        states: Sequence[dict[str, Any] | None],
        threads: int,
        fixed_profiles: NDArray[np.float64] | None = None,
        first_chain: int = 0,
        warm_up: int = 0,
    ) -> Chains: ...
    def run(
        self,
        sweeps: int,
        profile_sums: NDArray[np.float64],
        rate_sums: NDArray[np.float64],
        exchangeability_sums: NDArray[np.float64],
    ) -> NDArray[np.float64]: ...
    def state(self, chain: int) -> dict[str, Any]: ...

_Parameters: TypeAlias = tuple[NDArray[np.float64], NDArray[np.float64], float, NDArray[np.float64]]

@final
class DrawScorer:
    def __new__(cls, codes: NDArray[np.uint8], tree: _Branches, threads: int) -> DrawScorer: ...
    def log_likelihoods(
        self, parameters: _Parameters, sites: NDArray[np.uint32], profiles: NDArray[np.uint32]
    ) -> NDArray[np.float64]: ...
    def substitutions(
        self, parameters: _Parameters, allocation: NDArray[np.uint32], key: Sequence[int]
    ) -> NDArray[np.uint32]: ...
    def rates(
        self, parameters: _Parameters, allocation: NDArray[np.uint32], key: Sequence[int]
    ) -> NDArray[np.float64]: ...
    def mixture_log_likelihoods(
        self,
        parameters: _Parameters,
        others: Sequence[tuple[DrawScorer, Sequence[float]]],
        sizes: NDArray[np.float64],
        allocation: NDArray[np.uint32] | None,
        pruned: int,
        seed: int,
    ) -> NDArray[np.float64]: ...

# The simulator

SIMULATION_BLOCK: int

def evolve(
    codes: NDArray[np.uint8],
    substitutions: NDArray[np.uint32],
    *,
    tree: _Branches,
    regimes: Sequence[int],
    exchangeabilities: NDArray[np.float64],
    normalise: bool,
    first: int,
    profiles: NDArray[np.float64],
    allocation: NDArray[np.uint32],
    rates: NDArray[np.float64],
    key: Sequence[int],
    threads: int,
) -> None: ...
