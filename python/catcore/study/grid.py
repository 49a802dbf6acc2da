"""The cells of a study: what is simulated, and how it is analysed."""

import math
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple, TypeVar

from catcore.arguments import ModelLike, as_model
from catcore.data.alignment import check_size
from catcore.data.counts import is_count
from catcore.data.model import HOMOGENEOUS, Model
from catcore.data.names import duplicates
from catcore.data.provenance import digest
from catcore.errors import InputError
from catcore.io.models import parse_model
from catcore.simulation.inputs import MAX_LENGTH
from catcore.simulation.quartets import TREE_TYPES

GUIDES = ("true", "wrong", "inferred")
TRUE_PROFILES = "true profiles"
PAPER_METHODS = (
    *("Poisson", "LG", "GTR", "C10", "C60"),
    *("Poisson+CAT-PMSF", "LG+CAT-PMSF", "GTR+CAT-PMSF", "true"),
)
MAX_CELLS = 1_000_000

_SHORT_NAMES = {"LG": HOMOGENEOUS} | {f"C{n}0": f"LG+C{n}0+PMSF+G4" for n in range(1, 7)}
_Value = TypeVar("_Value")


class Method(NamedTuple):
    name: str
    model: Model

    @property
    def has_true_profiles(self) -> bool:
        return self.name == TRUE_PROFILES

    @property
    def samples(self) -> bool:
        return self.model.mixture == "CAT-PMSF" and not self.has_true_profiles

    @property
    def takes_guide(self) -> bool:
        return self.samples or self.model.makes_profiles


class Cell(NamedTuple):
    tree: str
    p: float
    q: float
    sites: int
    replicate: int
    method: Method
    #: None for a method that takes no guide.
    guide: str | None

    @property
    def key(self) -> str:
        """Folders store cells under it, and it gives their seeds, so it must never change."""
        guide = f" {self.guide} guide" if self.guide else ""
        data = f"{self.tree} p={self.p!r} q={self.q!r} sites={self.sites} #{self.replicate}"
        model = self.method.model
        own = f" {model.digest()[:12]}" if _is_from_file(model) else ""
        return f"{data} {self.method.name}{own}{guide}"

    def data_seed(self, seed: int) -> int:
        """Every method sees the same alignment, and no two points share their random numbers."""
        return int(digest(seed, self.tree, self.p, self.q, self.sites, self.replicate)[:12], 16)


def as_grid(
    *,
    trees: str | Iterable[str],
    p: float | Iterable[float],
    q: float | Iterable[float],
    sites: int | Iterable[int],
    replicates: int,
    methods: ModelLike | Iterable[ModelLike],
    guides: str | Iterable[str],
    truth: Model,
) -> list[Cell]:
    """`truth` is the model of the simulations."""
    if not is_count(replicates, 1):
        raise InputError(f"a study needs at least one replicate, not {replicates}")
    points: list[Any] = [
        _axis("tree type", trees, lambda kind: _one_of(kind, TREE_TYPES, "tree type")),
        _axis("p", p, _length),
        _axis("q", q, _length),
        _axis("number of sites", sites, _sites),
        range(1, replicates + 1),
    ]
    own_guides = _axis("guide", guides, lambda guide: _one_of(guide, GUIDES, "guide"))
    analyses = [
        (method, guide)
        for method in _methods(methods, truth)
        for guide in (own_guides if method.takes_guide else [None])
    ]
    if (count := math.prod(map(len, points[:-1])) * replicates * len(analyses)) > MAX_CELLS:
        raise InputError(f"{count:,} cells are past the limit of {MAX_CELLS:,}")
    return [Cell._make(point + analysis) for point in product(*points) for analysis in analyses]


def _values(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _axis(noun: str, given: Any, read: Callable[[Any], _Value]) -> list[_Value]:
    if not (values := list(dict.fromkeys(map(read, _values(given))))):
        raise InputError(f"a study needs at least one {noun}")
    return values


def _one_of(given: object, names: tuple[str, ...], noun: str) -> str:
    if (name := str(given).strip().lower()) not in names:
        raise InputError(f"a {noun} is {' or '.join(names)}, not {given!r}")
    return name


def _length(given: float) -> float:
    if not 0 <= float(given) <= MAX_LENGTH:
        raise InputError(f"p and q must be from 0 to {MAX_LENGTH}, not {given}")
    # So that 0.1 + 0.2 names the same cell as 0.3.
    return float(f"{abs(float(given)):.12g}")


def _sites(given: int) -> int:
    if not is_count(given, 1):
        raise InputError(f"the number of sites must be a positive whole number, not {given}")
    check_size(4, given)
    return int(given)


def _methods(given: ModelLike | Iterable[ModelLike], truth: Model) -> list[Method]:
    methods = {
        (method.name, method.model.digest()): method
        for each in _values(given)
        for one in (PAPER_METHODS if str(each).strip().lower() == "paper" else [each])
        for method in [_method(one, truth)]
    }
    if not methods:
        raise InputError("a study needs at least one method")
    if twice := duplicates(name for name, _ in methods):
        raise InputError(f"two different methods have the name {twice[0]}")
    return list(methods.values())


def _method(given: ModelLike, truth: Model) -> Method:
    if isinstance(given, str | os.PathLike):
        text = os.fspath(given).strip()
        if text.lower() in ("true", TRUE_PROFILES):
            own: dict[str, Any] = {"matrix": truth.matrix, "source": truth.source}
            model = parse_model("Poisson+CAT-PMSF+G4")
            model = replace(model, exchangeabilities=truth.exchangeabilities, **own)
            return Method(TRUE_PROFILES, model)
        given = _SHORT_NAMES.get(text.upper(), text)
    model = as_model(given)
    if model.rate_categories == 1 and model.invariant == 0:
        model = replace(model, rate_categories=4)
    if is_cat := model.mixture in ("CAT", "CAT-PMSF"):
        model.for_sampling()
    model = model.for_likelihood(is_cat)
    return Method(model.name, model)


def _is_from_file(model: Model) -> bool:
    return bool(model.source or (model.components and model.components.source))
