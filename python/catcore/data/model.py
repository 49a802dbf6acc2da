"""Substitution models, named as in IQ-TREE."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catcore.data.alphabet import STATES
from catcore.data.provenance import Source, digest
from catcore.errors import InputError
from catcore.io.matrices import read_matrix
from catcore.io.text import expanded

MATRICES = ("LG", "WAG", "JTT", "mtREV", "mtZoa", "mtArt")
MAX_RATE_CATEGORIES = 32
SHAPE_RANGE = (0.02, 1000.0)

_ALIASES = {"gtr20": "gtr", "mtrev24": "mtrev"}
_GAMMA = re.compile(r"G(\d{0,9})(?:\{(.*)\})?")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A model as `parse_model` reads it. Arrays are in PAML order."""

    #: A built-in name, "Poisson", "GTR" or a file's name.
    matrix: str
    #: Symmetric with a zero diagonal. None for GTR until it has been estimated.
    exchangeabilities: NDArray[np.float64] | None
    #: The matrix's own frequencies, and equal ones if it has none.
    frequencies: NDArray[np.float64]
    empirical_frequencies: bool = False
    #: 1 without +G.
    rate_categories: int = 1
    #: The gamma shape, if it is fixed.
    shape: float | None = None
    #: "CAT", "CAT-PMSF" or None.
    mixture: str | None = None
    source: Source | None = None

    @property
    def name(self) -> str:
        return "+".join([self.matrix, *self._terms()])

    @property
    def is_poisson(self) -> bool:
        return self.matrix == "Poisson" and self.source is None

    def for_sampling(self) -> "Model":
        """The model that the CAT sampler runs."""
        self._refuse_empirical_frequencies()
        return replace(self, mixture="CAT")

    def for_likelihood(self, with_profiles: bool) -> "Model":
        """The model of a likelihood or a tree search, with or without site profiles."""
        if self.exchangeabilities is None:
            raise InputError(
                f"{self.name}: GTR's exchangeabilities are estimated by `catcore profiles`; "
                "give its folder as the profiles, or name a matrix or a matrix file"
            )
        if with_profiles:
            self._refuse_empirical_frequencies()
            return replace(self, mixture="CAT-PMSF")
        if self.mixture:
            raise InputError(f"{self.name} needs site profiles: give some, or use `catcore run`")
        return self

    def with_exchangeabilities(self, exchangeabilities: NDArray[np.float64]) -> "Model":
        return replace(self, exchangeabilities=exchangeabilities)

    def digest(self) -> str:
        return digest(self._terms(), self.exchangeabilities, self.frequencies)

    def __repr__(self) -> str:
        return f"Model({self.name})"

    def _terms(self) -> list[str]:
        terms = [self.mixture] if self.mixture else []
        if self.empirical_frequencies:
            terms.append("F")
        if self.rate_categories > 1:
            shape = "" if self.shape is None else f"{{{self.shape!r}}}"
            terms.append(f"G{self.rate_categories}{shape}")
        return terms

    def _refuse_empirical_frequencies(self) -> None:
        if self.empirical_frequencies:
            raise InputError(f"{self.name}: site profiles replace the frequencies, so leave out +F")


def parse_model(text: str) -> Model:
    """Reads a name such as `LG+F+G4`, `poisson+g4{0.8}`, `GTR+CAT` or `file.paml+G4`."""
    # A path may hold a plus, so the longest start that names a matrix or a file is the matrix.
    parts = re.split(r"\+(?![^{]*\})", text.strip())
    for count in range(len(parts), 0, -1):
        if model := _matrix("+".join(parts[:count]).strip()):
            break
    else:
        raise InputError(
            f"model {text!r}: {parts[0]!r} is neither a file nor one of "
            f"Poisson, GTR, {', '.join(MATRICES)}"
        )
    fields: dict[str, Any] = {}
    for term in parts[count:]:
        new = _term(text, term.strip().upper())
        if fields.keys() & new.keys():
            raise InputError(f"model {text!r}: +{term} repeats or contradicts an earlier term")
        fields |= new
    return replace(model, **fields)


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


def _term(model: str, term: str) -> dict[str, Any]:
    if term == "F":
        return {"empirical_frequencies": True}
    if term in ("CAT", "CAT-PMSF"):
        return {"mixture": term}
    if not (gamma := _GAMMA.fullmatch(term)):
        raise InputError(
            f"model {model!r}: +{term} is not one of +F, +Gn, +Gn{{shape}}, +CAT and +CAT-PMSF"
        )
    categories = int(gamma[1] or 4)
    if not 2 <= categories <= MAX_RATE_CATEGORIES:
        raise InputError(f"model {model!r}: +G takes 2 to {MAX_RATE_CATEGORIES} categories")
    if gamma[2] is None:
        return {"rate_categories": categories}
    low, high = SHAPE_RANGE
    try:
        if low <= (shape := float(gamma[2])) <= high:
            return {"rate_categories": categories, "shape": shape}
    except ValueError:
        pass
    raise InputError(f"model {model!r}: the gamma shape must be a number from {low} to {high:g}")
