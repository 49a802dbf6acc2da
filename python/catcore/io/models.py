"""Models, from names like IQ-TREE's."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from catcore.data.alphabet import STATES, floor_and_normalise
from catcore.data.model import MAX_RATE_CATEGORIES, SHAPE_RANGE, Model
from catcore.errors import InputError
from catcore.io.matrices import read_matrix
from catcore.io.mixtures import BUILT_IN, find_mixture
from catcore.io.text import exists

MATRICES = ("LG", "WAG", "JTT", "mtREV", "mtZoa", "mtArt")

_FOLDER = Path(__file__).parents[1] / "data" / "matrices"
_ALIASES = {"gtr20": "gtr", "mtrev24": "mtrev"}
_WITH_VALUES = re.compile(r"(F|I|[GR](\d{0,9}))\s*(?:\{(.*)\})?")
_Found = TypeVar("_Found")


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
            matrix = read_matrix(_FOLDER / f"{known}.paml")
            return Model(known, matrix.exchangeabilities, matrix.frequencies)
    if not exists(name):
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
