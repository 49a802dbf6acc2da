"""Refuses a search that cannot be done, and declares its cost, without computing anything."""

from catcore import costs
from catcore.data.alignment import Alignment
from catcore.data.counts import is_count
from catcore.data.model import Model
from catcore.data.names import find_names, listed
from catcore.data.provenance import located
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.likelihood.engine import memory_needed
from catcore.storage import repeated, require_memory, resolve_threads

MAX_REPLICATES = 100_000


def check_search(
    alignment: Alignment,
    model: Model,
    *,
    with_profiles: bool,
    bootstrap: int,
    threads: int | None,
    topology: Tree | None = None,
    constraint: Tree | None = None,
    alrt: int = 0,
    standard_bootstrap: int = 0,
) -> None:
    """A +PMSF model that is not yet `with_profiles` has the fit of its mixture counted too."""
    counts = {
        "the bootstrap": bootstrap,
        "SH-aLRT": alrt,
        "the standard bootstrap": standard_bootstrap,
    }
    for name, count in counts.items():
        if not is_count(count, 0, MAX_REPLICATES):
            raise InputError(f"{name} takes 0 to {MAX_REPLICATES:,} replicates, not {count}")
    if topology is not None:
        topology.for_taxa(alignment.names)
        if constraint is not None or bootstrap or standard_bootstrap:
            other = "a bootstrap" if constraint is None else "a constraint"
            raise InputError(f"a fixed topology leaves no search, so it cannot take {other}")
        if alrt and len(topology.splits()) < alignment.taxa - 3:
            raise InputError(
                located(topology.source, "SH-aLRT needs a tree without multifurcations")
            )
    if constraint is not None:
        constraint_rows(constraint, alignment)
    threads = resolve_threads(threads)
    if model.makes_profiles:
        if not with_profiles:
            check_guide_profiles(alignment, model, threads)
        model, with_profiles = model.after_mixture(), True
    memory = search_memory if topology is None or alrt else memory_needed
    needed = memory(alignment, model, with_profiles, threads)
    resampling = alignment.taxa * 150 * bootstrap + 2000 * alrt
    resampling += alignment.sites * 400 * (bootstrap + alrt > 0)
    seconds = _seconds(alignment, model, with_profiles, topology is None)
    job = "the tree search" if topology is None else "the fit of the tree"
    require_memory(needed + resampling, job, seconds=seconds * (1.5 if bootstrap else 1))
    if standard_bootstrap:
        with repeated(standard_bootstrap, at_once=threads):
            require_memory(needed, "the standard bootstrap", seconds=0.7 * seconds)


def check_guide_profiles(alignment: Alignment, model: Model, threads: int | None) -> None:
    needed = memory_needed(alignment, model, False, resolve_threads(threads))
    seconds = _seconds(alignment, model, False, False)
    require_memory(needed + 500 * alignment.sites, "the fit of the mixture", seconds=seconds)


def search_memory(alignment: Alignment, model: Model, with_profiles: bool, threads: int) -> float:
    # In a mixture each thread has its own tables, and the sums of many blocks.
    per_taxon = 200_000 * threads if model.components else 150_000
    return memory_needed(alignment, model, with_profiles, threads) + alignment.taxa * per_taxon


def constraint_rows(constraint: Tree, alignment: Alignment) -> list[int]:
    found = find_names(constraint.names, alignment.names)
    if unknown := [name for name, row in zip(constraint.names, found, strict=True) if row is None]:
        message = (
            f"the constraint names {listed(unknown)}, but the alignment has "
            f"{listed(alignment.names)}"
        )
        raise InputError(located(constraint.source, message))
    if not constraint.splits():
        message = (
            "the constraint has no inner branch, so it would constrain nothing: a clade needs two "
            "taxa inside it and two outside, as in ((A,B),C,D);"
        )
        raise InputError(located(constraint.source, message))
    return [row for row in found if row is not None]


def _seconds(alignment: Alignment, model: Model, with_profiles: bool, is_searched: bool) -> float:
    crossing: costs.Crossing = "profiles" if with_profiles else "shared"
    crossing = "poisson" if model.is_poisson else crossing
    classes = model.rate_categories * (model.components.components if model.components else 1)
    size = alignment.taxa, alignment.sites
    seconds = (costs.search_seconds if is_searched else costs.fit_seconds)(*size, crossing, classes)
    if model.unknowns:
        crossing = "profiles" if model.exchangeabilities is None else crossing
        seconds += 4 * costs.fit_seconds(*size, crossing, classes)
    return seconds
