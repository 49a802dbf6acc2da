"""An alignment and a model, set up once for any number of trees."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from catcore import _core
from catcore.arguments import (
    AlignmentLike,
    ModelLike,
    ProfilesLike,
    TreeLike,
    as_alignment,
    as_tree,
    resolve_model,
)
from catcore.data.alignment import Alignment
from catcore.data.mixture import Mixture
from catcore.data.model import SHAPE_RANGE, Model
from catcore.data.profiles import Profiles
from catcore.data.provenance import located
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.storage import require_memory, resolve_threads


class Gradient(NamedTuple):
    log_likelihood: float
    #: The derivative in each of the given tree's `lengths`.
    lengths: NDArray[np.float64]
    #: The derivative in the gamma shape, and zero without +G.
    alpha: float


class Likelihood:
    """Scores trees, in f64, and fits nothing.

    Each method takes a tree with branch lengths. `lengths` replaces them, in the order of
    `tree.lengths`, and `alpha` gives the gamma shape, unless the model does (`LG+G4{0.8}`).
    """

    def __init__(
        self,
        alignment: AlignmentLike,
        model: ModelLike | None = None,
        profiles: ProfilesLike | None = None,
        *,
        threads: int | None = None,
    ) -> None:
        self.alignment = as_alignment(alignment)
        self.model, self.profiles, _, _ = resolve_model(self.alignment, model, profiles)
        name = self.model.name
        if self.model.unknowns or (self.model.mixture and self.profiles is None):
            unknown = " and ".join(self.model.unknowns) or "site profiles"
            raise InputError(
                f"{name} leaves its {unknown} open, and nothing is fitted here: `infer_tree` "
                "gives a result whose `fitted` model has them"
            )
        threads = resolve_threads(threads)
        with_profiles = self.profiles is not None
        needed = memory_needed(self.alignment, self.model, with_profiles, threads)
        require_memory(needed, "the likelihood")
        self._native = native_likelihood(self.alignment, self.model, self.profiles, threads)
        self._orders: dict[tuple[str, ...], NDArray[np.intp]] = {}

    def site_log_likelihoods(
        self, tree: TreeLike, *, lengths: ArrayLike | None = None, alpha: float | None = None
    ) -> NDArray[np.float64]:
        parents, values, _ = self._arrays(as_tree(tree), lengths)
        return self._native.site_log_likelihoods((parents, values), self._shape(alpha))

    def log_likelihood(
        self, tree: TreeLike, *, lengths: ArrayLike | None = None, alpha: float | None = None
    ) -> float:
        return float(self.site_log_likelihoods(tree, lengths=lengths, alpha=alpha).sum())

    def gradient(
        self, tree: TreeLike, *, lengths: ArrayLike | None = None, alpha: float | None = None
    ) -> Gradient:
        parents, values, order = self._arrays(as_tree(tree), lengths)
        total, slopes, by_shape = self._native.gradient((parents, values), self._shape(alpha))
        as_given = np.empty_like(slopes)
        as_given[order] = slopes
        return Gradient(total, as_given, by_shape)

    def _arrays(
        self, tree: Tree, lengths: ArrayLike | None
    ) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.intp]]:
        """The parents and lengths with the tips in the alignment's order, and that order."""
        values = tree.lengths if lengths is None else np.asarray(lengths, dtype=np.float64)
        if values.shape != tree.lengths.shape:
            raise InputError(f"the tree has {tree.root} branches, so it needs as many lengths")
        if np.isnan(values).any():
            message = "a likelihood needs every branch length; `infer_tree` can fit them"
            raise InputError(located(tree.source, message))
        if tree.names not in self._orders:
            numbered = Tree(tree.names, tree.parents, np.arange(tree.root, dtype=float))
            numbered = numbered.for_taxa(self.alignment.named_like(tree.names).names)
            self._orders = {tree.names: numbered.lengths[: tree.tips].astype(np.intp)}
        order = np.concatenate([self._orders[tree.names], np.arange(tree.tips, tree.root)])
        return tree.parents[order], values[order], order

    def _shape(self, alpha: float | None) -> float:
        name = self.model.name
        if not self.model.has_gamma:
            if alpha is not None:
                raise InputError(f"{name} has no gamma shape to set")
            return 1.0
        shape = self.model.shape if alpha is None else alpha
        if shape is None:
            example = f"{name}{{0.8}}"
            raise InputError(f"{name} needs a gamma shape, as in {example}; nothing is fitted here")
        low, high = SHAPE_RANGE
        if not low <= shape <= high:
            raise InputError(f"the gamma shape must be from {low} to {high:g}, not {shape}")
        return shape

    def __reduce__(self) -> tuple[object, ...]:
        """The set-up is made again, for the cores of the process that receives it."""
        return Likelihood, (self.alignment, self.model, self.profiles)

    def __repr__(self) -> str:
        return f"Likelihood({self.model.name}, {self.alignment!r})"


def site_log_likelihoods(
    alignment: AlignmentLike,
    tree: TreeLike,
    model: ModelLike | None = None,
    profiles: ProfilesLike | None = None,
    *,
    alpha: float | None = None,
    threads: int | None = None,
) -> NDArray[np.float64]:
    """Each site's log-likelihood on the tree as it is. `LG+G4{0.8}` or `alpha` gives the shape."""
    likelihood = Likelihood(alignment, model, profiles, threads=threads)
    return likelihood.site_log_likelihoods(tree, alpha=alpha)


def native_likelihood(
    alignment: Alignment, model: Model, profiles: Profiles | None, threads: int
) -> _core.Likelihood:
    """The core's object, for a model in which only the gamma shape may be open."""
    model = with_frequencies_of(alignment, model)
    assert model.exchangeabilities is not None
    if profiles is not None:
        frequencies = profiles.values
    else:
        frequencies = model.components.profiles if model.components else model.frequencies[None]
    is_per_site, mixing = profiles is not None, mixing_of(model)
    return _core.Likelihood(
        alignment.codes, model.exchangeabilities, frequencies, is_per_site, mixing, threads
    )


def mixing_of(model: Model) -> "_core._Mixing":
    weights = model.components.weights.tolist() if model.components else [1.0]
    return model.rate_categories, model.categories, model.invariant or 0.0, weights


def with_frequencies_of(alignment: Alignment, model: Model) -> Model:
    """The model with +F filled in, so that it no longer depends on the alignment."""
    if not model.empirical_frequencies:
        return model
    own, model = alignment.empirical_frequencies(), replace(model, empirical_frequencies=False)
    if (mixture := model.components) is None:
        return replace(model, frequencies=own, given_frequencies=True)
    profiles = np.vstack([mixture.profiles, own])
    weights = np.append(mixture.weights, 1 / mixture.components)
    return replace(model, components=Mixture(mixture.name, profiles, weights))


def memory_needed(alignment: Alignment, model: Model, with_profiles: bool, threads: int) -> float:
    """About how many bytes a likelihood takes, with its inputs."""
    profile, eigensystem = 2 * 8 * 20, 8 * 420
    sites = alignment.sites * (3 * alignment.taxa + 100 + profile * with_profiles)
    if with_profiles and not model.is_poisson:
        # Equal columns have the same classical PMSF profile, and share its eigensystem.
        is_classical = model.mixture == "PMSF"
        distinct = len(set(map(bytes, alignment.codes.T))) if is_classical else alignment.sites
        sites += distinct * eigensystem
    busy_threads = min(threads, math.ceil(alignment.sites / 16))
    tables, components = 0 if with_profiles else 8_000 * model.rate_categories, 0
    if model.components:
        tables *= busy_threads
        components = model.components.components * (eigensystem + 12_000 * busy_threads)
    per_taxon = tables + (12_000 if with_profiles else 45_000) * busy_threads
    return sites + alignment.taxa * per_taxon + components
