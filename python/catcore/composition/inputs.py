"""The models, Keff and genes of a constraint analysis, from what the user gave."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from catcore.arguments import (
    ModelLike,
    ProfilesLike,
    ResolvedModel,
    SampledProfiles,
    as_model,
    resolve_model,
)
from catcore.data.alignment import Alignment
from catcore.data.alphabet import STATES
from catcore.data.genes import Genes
from catcore.data.model import HOMOGENEOUS, Model
from catcore.data.names import duplicates, listed
from catcore.data.profiles import Profiles, keff
from catcore.data.provenance import located
from catcore.errors import InputError
from catcore.io.partitions import read_partitions
from catcore.io.profiles import read_profiles
from catcore.io.site_values import SiteRows, read_keff
from catcore.io.text import FilePath, expanded

KeffDefinition = Literal["simpson", "entropy"]
KeffLike = ProfilesLike | ArrayLike
GenesLike = Genes | Mapping[str, ArrayLike] | FilePath

#: The preset, with the CAT-PMSF model of each run. Szánthó et al. (2023) compare these.
PAPER = ("Poisson+G4", HOMOGENEOUS, "GTR+F+G4", *(f"LG+C{size}+PMSF+G4" for size in (10, 20, 60)))


def resolve_models(
    alignment: Alignment, models: Sequence[ModelLike], sources: Sequence[ProfilesLike]
) -> tuple[list[ResolvedModel], list[ResolvedModel]]:
    """The models to compare, and what each sampler's run among the `sources` brought."""
    runs = [resolve_model(alignment, None, source) for source in sources if _is_run(source)]
    if len(sources) > max(len(runs), 1):
        raise InputError("several --profiles must all be run folders, which name their models")
    if not models and len(runs) < len(sources):
        resolve_model(alignment, None, sources[0])  # Refuses: a bare file needs a model.
    resolved = [] if models else [resolve_model(alignment, HOMOGENEOUS, None), *runs]
    for given in models:
        if isinstance(given, str) and given.strip().lower() == "paper":
            resolved += [*(resolve_model(alignment, name, None) for name in PAPER), *runs]
        elif (model := as_model(given)).mixture in ("CAT", "CAT-PMSF"):
            resolved.append(resolve_model(alignment, model, _source_of(model, sources, runs)))
        else:
            resolved.append(resolve_model(alignment, model, None))
    if twice := duplicates(each.model.name for each in resolved):
        raise InputError(f"{listed(twice)} would be fitted twice")
    return resolved, runs


def _source_of(
    model: Model, sources: Sequence[ProfilesLike], runs: Sequence[ResolvedModel]
) -> ProfilesLike | None:
    if len(sources) < 2:
        return sources[0] if sources else None
    matrices = [run.model.matrix for run in runs]
    if matrices.count(model.matrix) != 1:
        raise InputError(
            f"{model.name} needs one run sampled under {model.matrix}, but --profiles has "
            f"{listed(matrices)}"
        )
    return sources[matrices.index(model.matrix)]


def as_keff(given: KeffLike, definition: KeffDefinition, alignment: Alignment | None) -> SiteRows:
    """Takes Keff itself, or profiles in any form."""
    found = _keff_or_profiles(given)
    if isinstance(found, Profiles):
        if alignment is not None:
            found.check_fit(alignment)
        return SiteRows(keff(found, definition)[None], source=found.source)
    if definition != "simpson":
        raise InputError("ready Keff values have their own definition: give profiles to choose one")
    if not (valid := (found.values > 0.99) & (found.values < STATES + 0.01)).all():
        site = valid.argmin()
        message = f"Keff runs from 1 to 20, but site {site + 1} has {found.values[0, site]:g}"
        raise InputError(located(found.source, message))
    return found


def _keff_or_profiles(given: KeffLike) -> Profiles | SiteRows:
    if isinstance(given, Profiles | SampledProfiles):
        return given if isinstance(given, Profiles) else given.profiles
    if isinstance(given, str | os.PathLike):
        path = expanded(given) / "profiles.sitefreq" if _is_run(given) else given
        return read_keff(path) or read_profiles(path)
    if np.ndim(given) != 1 or np.asarray(given).dtype.kind not in "fiu":
        raise InputError("Keff is a file, profiles, or an array with a number for each site")
    return SiteRows(np.array(given, dtype=np.float64, ndmin=2))


def as_genes(given: GenesLike | None, sites: int) -> Genes | None:
    if given is None:
        return None
    if isinstance(given, Mapping):
        return Genes.from_sites(given, sites)
    if not isinstance(given, Genes):
        return read_partitions(given, sites)
    if len(given.of_site) != sites:
        raise InputError(f"the genes cover {len(given.of_site):,} sites, and not {sites:,}")
    return given


def _is_run(source: object) -> bool:
    if isinstance(source, str | os.PathLike):
        return expanded(source).is_dir()
    return isinstance(source, SampledProfiles)
