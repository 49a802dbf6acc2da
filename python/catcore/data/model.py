"""Substitution models, named as in IQ-TREE."""

import math
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from catcore import _core
from catcore.data.alphabet import STATES, floor_and_normalise
from catcore.data.mixture import Mixture
from catcore.data.provenance import Source, digest
from catcore.errors import InputError
from catcore.io.matrices import read_matrix
from catcore.io.mixtures import BUILT_IN, find_mixture
from catcore.io.text import expanded

MATRICES = ("LG", "WAG", "JTT", "mtREV", "mtZoa", "mtArt")
#: The default model without site profiles, and that of a guide tree.
HOMOGENEOUS = "LG+F+G4"
MAX_RATE_CATEGORIES = 32
SHAPE_RANGE = (0.02, 1000.0)

_ALIASES = {"gtr20": "gtr", "mtrev24": "mtrev"}
_WITH_VALUES = re.compile(r"(F|I|[GR](\d{0,9}))\s*(?:\{(.*)\})?")
_Found = TypeVar("_Found")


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


def parse_model(text: str) -> Model:
    """Reads a name such as `LG+F+G4`, `poisson+i+g4{0.8}`, `LG+C60+PMSF` or `file.paml+R4`."""
    parts = re.split(r"\+(?![^{]*\})", text.strip())
    if parts[0].strip().upper() in BUILT_IN:
        parts.insert(0, "Poisson")
    if (model := _take(parts, _matrix)) is None:
        raise InputError(
            f"model {text!r}: {parts[0]!r} is neither a file nor one of "
            f"Poisson, GTR, {', '.join(MATRICES)}"
        )
    fields: dict[str, Any] = {}
    try:
        while parts:
            term = parts[0]
            if (new := _take(parts, _term)) is None:
                raise InputError(
                    f"+{term} is neither a mixture's file nor one of +F, +I, +Gn, +Rn, +C10 to "
                    "+C60, +MWOPT, +PMSF, +CAT and +CAT-PMSF"
                )
            if fields.keys() & new.keys():
                raise InputError(f"+{term} repeats or contradicts an earlier term")
            fields |= new
        return _with_implied_terms(replace(model, **fields))
    except InputError as error:
        raise InputError(f"model {text!r}: {error}") from None


def _take(parts: list[str], read: Callable[[str], _Found | None]) -> _Found | None:
    """Reads and removes the longest start that means something, since a path may hold a plus."""
    for count in range(len(parts), 0, -1):
        if (found := read("+".join(parts[:count]).strip())) is not None:
            del parts[:count]
            return found
    return None


def _matrix(name: str) -> Model | None:
    equal = np.full(STATES, 1 / STATES)
    key = _ALIASES.get(name.lower(), name.lower())
    if key == "poisson":
        return Model("Poisson", 1 - np.eye(STATES), equal)
    if key == "gtr":
        return Model("GTR", None, equal)
    for known in MATRICES:
        if key == known.lower():
            matrix = read_matrix(Path(__file__).with_name("matrices") / f"{known}.paml")
            return Model(known, matrix.exchangeabilities, matrix.frequencies)
    # pathlib would raise on a name that is too long for a file.
    if not name or not os.path.exists(expanded(name)):  # noqa: PTH110
        return None
    matrix = read_matrix(name)
    return Model(
        Path(name).name, matrix.exchangeabilities, matrix.frequencies, source=matrix.source
    )


def _term(text: str) -> dict[str, Any] | None:
    term = text.upper()
    if term in ("CAT", "CAT-PMSF", "PMSF"):
        return {"mixture": term}
    if term == "MWOPT":
        return {"free_weights": True}
    if not (found := _WITH_VALUES.fullmatch(term)) or "}" in (found[3] or ""):
        mixture = find_mixture(text)
        return None if mixture is None else {"components": mixture}
    values = None if found[3] is None else [_number(word) for word in re.split("[,/]", found[3])]
    if term[0] == "F":
        return _frequencies(values)
    if term[0] == "I":
        if values and not (len(values) == 1 and 0 <= values[0] < 1):
            raise InputError("the share of invariant sites must be a number from 0 to below 1")
        return {"invariant": values and values[0]}
    count = int(found[2] or 4)
    if not 2 <= count <= MAX_RATE_CATEGORIES:
        raise InputError(f"+{term[0]} takes 2 to {MAX_RATE_CATEGORIES} categories")
    if term[0] == "R":
        categories = values and _categories(values, count)
        return {"rate_categories": count, "free_rates": True, "categories": categories}
    low, high = SHAPE_RANGE
    if values and not (len(values) == 1 and low <= values[0] <= high):
        raise InputError(f"the gamma shape must be a number from {low} to {high:g}")
    return {"rate_categories": count, "shape": values and values[0]}


def _frequencies(values: list[float] | None) -> dict[str, Any]:
    if values is None:
        return {"empirical_frequencies": True}
    if not (len(values) == STATES and min(values) >= 0 and abs(sum(values) - 1) <= 0.05):
        raise InputError("+F{...} takes 20 frequencies, in PAML order, that sum to 1")
    given = floor_and_normalise(np.array(values))
    return {"empirical_frequencies": False, "given_frequencies": True, "frequencies": given}


def _categories(values: list[float], count: int) -> tuple[tuple[float, float], ...]:
    """Scaled to a total weight of 1 and a mean rate of 1."""
    if len(values) != 2 * count or not all(1e-100 < value < 1e100 for value in values):
        raise InputError(f"+R{count}{{...}} takes a positive weight and rate for each category")
    weights, rates = np.array(values).reshape(count, 2).T
    weights = weights / weights.sum()
    rates = rates / (weights * rates).sum()
    return tuple(zip(weights.tolist(), rates.tolist(), strict=True))


def _with_implied_terms(model: Model) -> Model:
    if (components := model.components) is None:
        if model.mixture == "PMSF" or model.free_weights:
            term = "MWOPT" if model.free_weights else "PMSF"
            raise InputError(f"+{term} needs a mixture, as in LG+C60+{term}+G4")
        return model
    if model.mixture in ("CAT", "CAT-PMSF") or model.given_frequencies:
        other = "F{...}" if model.given_frequencies else model.mixture
        raise InputError(f"+{components.name} and +{other} both give the frequencies")
    empirical = model.empirical_frequencies or components.wants_empirical
    implies_gamma = components.name in BUILT_IN and model.rate_categories == 1
    return replace(
        model,
        empirical_frequencies=empirical,
        free_weights=model.free_weights or empirical or not components.has_weights,
        rate_categories=4 if implies_gamma else model.rate_categories,
    )


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return math.nan


def _braced(values: Iterable[float]) -> str:
    listed = ",".join(repr(float(value)) for value in values)
    return listed and f"{{{listed}}}"
