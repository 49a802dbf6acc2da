"""Substitution models, named as in IQ-TREE."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from catcore import _core
from catcore.data.mixture import Mixture
from catcore.data.provenance import Source, digest
from catcore.errors import InputError

#: The default model without site profiles, and that of a guide tree.
HOMOGENEOUS = "LG+F+G4"
MAX_RATE_CATEGORIES = 32
SHAPE_RANGE = (0.02, 1000.0)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A model as `parse_model` reads it. Arrays are in PAML order."""

    #: A built-in name, "Poisson", "GTR" or a file's name.
    matrix: str
    #: Symmetric with a zero diagonal. None for GTR until it has been estimated.
    exchangeabilities: NDArray[np.float64] | None
    #: The matrix's own frequencies, and equal ones if it has none.
    frequencies: NDArray[np.float64]
    #: +F. In a finite mixture it is one more component.
    empirical_frequencies: bool = False
    #: 1 without +G or +R.
    rate_categories: int = 1
    #: The gamma shape, if it is fixed.
    shape: float | None = None
    #: Where site profiles come from: "CAT", "CAT-PMSF", "PMSF" (from `components`) or None.
    mixture: str | None = None
    source: Source | None = None
    #: A finite mixture, such as C60, and whether its weights are to be fitted.
    components: Mixture | None = None
    free_weights: bool = False
    #: +R, and each category's weight and rate if they are fixed.
    free_rates: bool = False
    categories: tuple[tuple[float, float], ...] | None = None
    #: The share of invariant sites: zero without +I, and None until it has been estimated.
    invariant: float | None = 0.0
    #: Whether `frequencies` are those of +F{...}.
    given_frequencies: bool = False

    @property
    def name(self) -> str:
        return "+".join([self.matrix, *self._terms()])

    @property
    def is_poisson(self) -> bool:
        return self.matrix == "Poisson" and self.source is None

    @property
    def makes_profiles(self) -> bool:
        """Whether it is classical PMSF, which takes site profiles from its own mixture."""
        return self.mixture == "PMSF" and self.components is not None

    @property
    def has_gamma(self) -> bool:
        return self.rate_categories > 1 and not self.free_rates

    @property
    def unknowns(self) -> list[str]:
        """What is left to estimate, beside the branch lengths and the gamma shape."""
        is_unknown = {
            "exchangeabilities": self.exchangeabilities is None,
            "mixture weights": self.free_weights,
            "rates of +R": self.free_rates and self.categories is None,
            "share of invariant sites": self.invariant is None,
        }
        return [name for name, unknown in is_unknown.items() if unknown]

    @property
    def is_fixed(self) -> bool:
        return not self.unknowns and not (self.has_gamma and self.shape is None)

    def rate_classes(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The weights and the rates, whose mean is 1. With +I, the last rate is 0."""
        count = self.rate_categories
        if self.invariant is None or (count > 1 and not (self.categories or self.shape)):
            raise InputError(
                f"{self.name} needs its rates, as in +G4{{0.8}}, +I{{0.2}} or "
                "+R2{weight,rate,weight,rate}; nothing is fitted here"
            )
        if self.categories:
            weights, rates = np.array(self.categories).T
        else:
            weights, rates = np.full(count, 1 / count), _core.gamma_rates(self.shape or 1, count)
        if not self.invariant:
            return weights, rates
        variable = 1 - self.invariant
        return np.append(weights * variable, self.invariant), np.append(rates / variable, 0)

    def for_sampling(self) -> "Model":
        """The model that the CAT sampler runs."""
        self._refuse_own_frequencies()
        if self.free_rates or self.invariant != 0:
            raise InputError(
                f"{self.name}: the sampler has four gamma rates, so write +G4; `catcore tree "
                "--profiles FOLDER -m MODEL` then takes +R and +I"
            )
        return replace(self, mixture="CAT")

    def for_likelihood(self, with_profiles: bool) -> "Model":
        """The model of a likelihood or a tree search, with or without given site profiles."""
        if with_profiles:
            self._refuse_own_frequencies()
            return replace(self, mixture="PMSF" if self.mixture == "PMSF" else "CAT-PMSF")
        if self.mixture and not self.components:
            raise InputError(f"{self.name} needs site profiles: give some, or use `catcore run`")
        if self.exchangeabilities is None and not (self.components or self.given_frequencies):
            return replace(self, empirical_frequencies=True)
        return self

    def after_mixture(self) -> "Model":
        """What is left to fit once site profiles have taken the place of the components."""
        if self.components is None:
            return self
        return replace(self, components=None, empirical_frequencies=False, free_weights=False)

    def with_exchangeabilities(self, exchangeabilities: NDArray[np.float64]) -> "Model":
        return replace(self, exchangeabilities=exchangeabilities)

    def digest(self) -> str:
        components = [self.components.digest()] if self.components else []
        return digest(self._terms(), self.exchangeabilities, self.frequencies, *components)

    def __repr__(self) -> str:
        return f"Model({self.name})"

    def _terms(self) -> list[str]:
        terms = [self.components.name] if self.components else []
        if self.mixture:
            terms.append(self.mixture)
        if self.empirical_frequencies or self.given_frequencies:
            terms.append("F" + _braced(self.frequencies if self.given_frequencies else ()))
        elif self.free_weights:
            terms.append("MWOPT")
        if self.invariant != 0:
            terms.append("I" + _braced(() if self.invariant is None else [self.invariant]))
        if self.free_rates:
            terms.append(f"R{self.rate_categories}" + _braced(np.ravel(self.categories or ())))
        elif self.has_gamma:
            terms.append(f"G{self.rate_categories}" + _braced([self.shape] if self.shape else ()))
        return terms

    def _refuse_own_frequencies(self) -> None:
        if self.components or self.empirical_frequencies or self.given_frequencies:
            term = self.components.name if self.components else "F"
            term += "+PMSF" if self.mixture == "PMSF" else ""
            raise InputError(
                f"{self.name}: site profiles replace the frequencies, so leave out +{term}"
            )


def _braced(values: Iterable[float]) -> str:
    listed = ",".join(repr(float(value)) for value in values)
    return listed and f"{{{listed}}}"
