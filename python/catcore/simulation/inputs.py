"""Turns the arguments of a simulation into a checked design."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from catcore.arguments import (
    ModelLike,
    ProfilesLike,
    SampledProfiles,
    as_model,
    as_profiles,
    is_run_folder,
)
from catcore.data.alignment import Alignment, check_size
from catcore.data.alphabet import STATES
from catcore.data.counts import is_count
from catcore.data.mixture import Mixture
from catcore.data.model import Model
from catcore.data.names import find_names, listed
from catcore.data.profiles import Profiles
from catcore.data.provenance import located
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.io.mixtures import OWN_MIXTURE, find_mixture, is_mixture
from catcore.io.profile_stream import ProfileStream, head_of
from catcore.io.site_values import SiteRows, read_rates
from catcore.io.text import FilePath, exists, expanded
from catcore.simulation.design import Design, ProfileSource, Shifts
from catcore.simulation.evolution import Process

PAPER_SHAPE = 0.78
DEFAULT_SHIFT_SHARE = 0.2
#: A substitution takes time to simulate, and a tree past this is in other units, such as years.
MAX_LENGTH = 1000
MAX_RATE = 1000
MAX_SHIFTS = 100

SourceLike = ProfilesLike | Mixture
RatesLike = ArrayLike | FilePath
#: A node's label, or taxa whose last common ancestor it is: as a list, or with commas between.
BranchLike = str | Sequence[str]

_STREAMED_BYTES = 8_000_000


def as_design(
    tree: Tree,
    sites: int | None,
    model: ModelLike | None,
    *,
    profiles: SourceLike | None = None,
    pool: bool = False,
    rates: RatesLike | None = None,
    unnormalised: bool = False,
    gaps: Alignment | None = None,
    shift_branches: BranchLike | Sequence[BranchLike] = (),
    shift_share: float | None = None,
    shift_profiles: SourceLike | None = None,
    convergent: bool = False,
) -> Design:
    if pool and profiles is None:
        raise InputError("--pool draws from the rows of --profiles, so give those")
    source, given_rates = None if profiles is None else _source(profiles), _rates(rates)
    sites = _sites(sites, gaps, given_rates, None if pool else source)
    check_size(tree.tips, sites, fewest_taxa=2)
    if source is not None and not isinstance(source, Mixture) and (pool or source.sites != sites):
        source = _as_pool(source)
    if model is None:
        model = "Poisson" if given_rates else "Poisson+G4"
        source = source or find_mixture(OWN_MIXTURE)
    resolved, source = _model_and_source(as_model(model), source, gaps, given_rates is not None)
    matrix = resolved.exchangeabilities
    assert matrix is not None
    if unnormalised := bool(unnormalised) or resolved.mixture == "CAT":
        matrix = matrix * (STATES * (STATES - 1) / matrix.sum())  # As CAT scales a fixed matrix.
    branches = [shift_branches] if isinstance(shift_branches, str) else shift_branches
    process = Process(tree, matrix, not unnormalised, _shift_nodes(tree, branches), gaps)
    if (longest := tree.lengths.max()) > MAX_LENGTH:
        message = f"a branch of {longest:g} substitutions a site is past the limit of {MAX_LENGTH}"
        raise InputError(located(tree.source, message))
    if not branches and (shift_share is not None or shift_profiles is not None or convergent):
        raise InputError("profiles can only shift on some branch, so name one (--shift)")
    shifts = _shifts(source, shift_share, shift_profiles, convergent) if branches else None
    return Design(process, sites, resolved, source, given_rates, shifts)


def _source(given: SourceLike) -> ProfileSource:
    if isinstance(given, Mixture):
        return given
    if isinstance(given, SampledProfiles | Profiles) or is_run_folder(given):
        return as_profiles(given)
    if isinstance(given, str | os.PathLike):
        path = expanded(given)
        if not exists(path):
            if found := find_mixture(os.fspath(given)):
                return found
            raise InputError(
                f"{os.fspath(given)} is neither a file nor the name of a mixture, such as "
                f"{OWN_MIXTURE}, C60 or UDM0256LCLR"
            )
        if path.is_file() and is_mixture(head_of(path)) and (found := find_mixture(str(path))):
            return found
        if path.is_file() and path.stat().st_size > _STREAMED_BYTES:
            return ProfileStream.open(path)
    return as_profiles(given)


def _as_pool(source: ProfileSource) -> Mixture:
    if isinstance(source, Mixture):
        return source
    rows = as_profiles(source.path) if isinstance(source, ProfileStream) else source
    name = Path(source.source.file).name if source.source else "pool"
    return Mixture(name, rows.values, np.ones(rows.sites), source.source)


def _rates(given: RatesLike | None) -> SiteRows | None:
    if given is None:
        return None
    if isinstance(given, str | os.PathLike):
        rows = read_rates(given)
    else:
        rows = SiteRows(np.array(given, dtype=np.float64)[None])
    if rows.values.ndim != 2 or not ((rows.values >= 0) & (rows.values <= MAX_RATE)).all():
        raise InputError(located(rows.source, f"each site needs a rate from 0 to {MAX_RATE}"))
    return rows


def _sites(
    sites: int | None, gaps: Alignment | None, rates: SiteRows | None, source: ProfileSource | None
) -> int:
    if sites is not None and not is_count(sites, 1):
        raise InputError(f"the number of sites must be a positive whole number, not {sites}")
    counts = {
        "--sites": sites,
        "the alignment of --gaps": None if gaps is None else gaps.sites,
        "--rates": None if rates is None else rates.values.shape[1],
    }
    known = {name: int(count) for name, count in counts.items() if count is not None}
    if len(set(known.values())) > 1:
        told = ", ".join(f"{name} has {count:,}" for name, count in known.items())
        raise InputError(f"the numbers of sites differ: {told}")
    if known:
        return max(known.values())
    if source is None or isinstance(source, Mixture):
        raise InputError("give the number of sites (--sites)")
    return source.sites


def _model_and_source(
    model: Model, source: ProfileSource | None, gaps: Alignment | None, has_rates: bool
) -> tuple[Model, ProfileSource]:
    """The model with every value fixed and its name complete, and where the profiles come from."""
    if has_rates and (model.rate_categories > 1 or model.invariant != 0):
        raise InputError(f"{model.name} and --rates both give the rates")
    if model.has_gamma and model.shape is None:
        model = replace(model, shape=PAPER_SHAPE)
    if model.components and not (model.components.has_weights or model.empirical_frequencies):
        model = replace(model, free_weights=False)
    if model.unknowns:
        raise InputError(
            f"{model.name}: nothing is fitted here, so give its {' and '.join(model.unknowns)} "
            "(a matrix file, +I{0.2}, +R2{weight,rate,weight,rate})"
        )
    if source is None and model.mixture == "PMSF":
        raise InputError(f"{model.name} needs its site profiles (--profiles)")
    if source is None and model.mixture:
        source = find_mixture(OWN_MIXTURE)
    if source is not None:
        if model.mixture != "PMSF":
            model.for_likelihood(with_profiles=True)  # Refuses frequencies of its own.
        if isinstance(source, Mixture):
            if source.wants_empirical:
                raise InputError(f"{source.name} has an `empirical` component, which needs data")
            return replace(model, components=source), source
        return replace(model, mixture=model.mixture or "CAT-PMSF"), source
    if model.components:
        return model, model.components
    if model.empirical_frequencies:
        if gaps is None:
            raise InputError(
                f"{model.name}: +F needs frequencies, as +F{{20 values}} or from the alignment "
                "of --gaps"
            )
        return model, Mixture("F", gaps.empirical_frequencies()[None], np.ones(1))
    return model, Mixture(model.matrix, model.frequencies[None], np.ones(1))


def _shifts(
    source: ProfileSource, share: float | None, given: SourceLike | None, convergent: bool
) -> Shifts:
    share = DEFAULT_SHIFT_SHARE if share is None else float(share)
    if not 0 <= share <= 1:
        raise InputError(f"the share of sites that shift must be from 0 to 1, not {share:g}")
    new = None if given is None else _as_pool(_source(given))
    has_others = isinstance(source, Mixture) and np.count_nonzero(source.weights) > 1
    if has_others and (new is None or new.digest() == source.digest()):
        new = _as_pool(source)
    return Shifts(share, new or _as_pool(_source(OWN_MIXTURE)), bool(convergent))


def _shift_nodes(tree: Tree, branches: Sequence[BranchLike]) -> tuple[int, ...]:
    if len(branches) > MAX_SHIFTS:
        raise InputError(f"{len(branches):,} shifts are past the limit of {MAX_SHIFTS}")
    nodes = tuple(_node(tree, branch) for branch in branches)
    if len(set(nodes)) < len(nodes):
        raise InputError("two of the shifts are on the same branch")
    return nodes


def _node(tree: Tree, branch: BranchLike) -> int:
    if isinstance(branch, str) and find_names([branch], tree.names) == [None]:
        if branch and tree.labels[: tree.root].count(branch) == 1:
            return tree.labels.index(branch)
        branch = [name.strip() for name in branch.split(",")]
    wanted = tree.mask(branch)
    node = next(node for node, below in enumerate(tree.clades()) if below & wanted == wanted)
    if node == tree.root or not wanted:
        raise InputError(
            f"no branch lies above {listed([branch] if isinstance(branch, str) else branch)}, "
            "whose common ancestor is the root; root the tree outside them"
        )
    return node
