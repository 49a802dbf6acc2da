"""A finite set of profiles, each with a weight."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from catcore.data.alphabet import STATES, floor_and_normalise
from catcore.data.provenance import Source, digest
from catcore.errors import InputError

#: Values rounded to two decimals still pass. Counts, percentages and shifted columns do not.
_SUM_TOLERANCE = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Mixture:
    name: str
    #: A row for each component, in PAML order. They are floored and normalised.
    profiles: NDArray[np.float64]
    #: They are scaled to a sum of 1.
    weights: NDArray[np.float64]
    source: Source | None = None
    #: False if the file gave none, so that the weights are equal and a model fits them.
    has_weights: bool = True
    #: Whether the file asks for one more component, with the alignment's own frequencies.
    wants_empirical: bool = False

    def __post_init__(self) -> None:
        profiles = np.array(self.profiles, dtype=np.float64)
        weights = np.array(self.weights, dtype=np.float64)
        if weights.ndim != 1 or not len(weights) or profiles.shape != (len(weights), STATES):
            raise InputError("a mixture needs a weight and 20 frequencies for each component")
        with np.errstate(all="ignore"):
            valid = (abs(profiles.sum(axis=1) - 1) <= _SUM_TOLERANCE) & (profiles >= 0).all(axis=1)
            total = weights.sum()
        if not valid.all():
            raise InputError(
                f"component {valid.argmin() + 1} must be 20 frequencies that are not negative "
                "and sum to 1"
            )
        if not (weights.min() >= 0 and 0 < total < np.inf):
            raise InputError("a mixture's weights must be finite, not negative and not all zero")
        object.__setattr__(self, "profiles", floor_and_normalise(profiles))
        object.__setattr__(self, "weights", weights / total)

    @property
    def components(self) -> int:
        return len(self.weights)

    def digest(self) -> str:
        return digest(self.profiles, self.weights)

    def __repr__(self) -> str:
        return f"Mixture({self.name}, {self.components} components)"
