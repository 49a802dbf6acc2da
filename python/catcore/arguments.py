"""Turns the arguments of public functions, paths or objects, into checked objects."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeGuard, overload, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from catcore.data.alignment import Alignment
from catcore.data.mixture import Mixture
from catcore.data.model import HOMOGENEOUS, Model
from catcore.data.names import find_names, listed
from catcore.data.profiles import Profiles
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.io.alignments import read_alignment
from catcore.io.foreign import ForeignTree, alignment_from, is_foreign_tree, tree_from
from catcore.io.matrices import read_matrix
from catcore.io.mixtures import find_mixture
from catcore.io.models import parse_model
from catcore.io.newick import parse_tree, read_tree
from catcore.io.profiles import read_profiles
from catcore.io.text import FilePath, exists, expanded, reading
from catcore.storage.folder import RECORD, SUMMARY


@runtime_checkable
class SampledProfiles(Protocol):
    """What `sample_profiles` returns, as far as later steps need it."""

    @property
    def profiles(self) -> Profiles: ...
    @property
    def model(self) -> Model: ...
    @property
    def exchangeabilities(self) -> NDArray[np.float64]: ...
    @property
    def guide(self) -> Tree: ...
    @property
    def converged(self) -> bool: ...


#: An iterable is a mapping of names to sequences, an array, or an object of Biopython or DendroPy.
AlignmentLike = Alignment | FilePath | Iterable[Any]
TreeLike = Tree | FilePath | ForeignTree
ModelLike = Model | FilePath
MixtureLike = Mixture | FilePath
ProfilesLike = Profiles | SampledProfiles | FilePath
OutgroupLike = str | Sequence[str]


class ResolvedModel(NamedTuple):
    """A model ready for a likelihood. The guide and the verdict come from a sampler's run."""

    model: Model
    profiles: Profiles | None = None
    guide: Tree | None = None
    converged: bool | None = None


def as_alignment(alignment: AlignmentLike, *trees: Tree | None) -> Alignment:
    """`trees` are the user's, and decide whether a FASTA name ends at its first space."""
    if isinstance(alignment, str | os.PathLike):
        alignment = read_alignment(alignment)
    elif not isinstance(alignment, Alignment):
        alignment = alignment_from(alignment)
    for tree in trees:
        if tree is not None:
            alignment = alignment.named_like(tree.names)
    return alignment


@overload
def as_tree(tree: TreeLike) -> Tree: ...
@overload
def as_tree(tree: None) -> None: ...
def as_tree(tree: TreeLike | None) -> Tree | None:
    """Takes a tree of catcore, Biopython or DendroPy, a file or Newick text."""
    if tree is None or isinstance(tree, Tree):
        return tree
    if is_foreign_tree(tree):
        return tree_from(tree)
    if isinstance(tree, str) and tree.strip().startswith("(") and tree.strip()[-1] in ");":
        return parse_tree(tree)
    return read_tree(_path(tree, "a Tree, Newick text"))


def is_run_folder(given: object) -> TypeGuard[FilePath]:
    """Tells the folder of a run, finished or not, from a file or a folder of genes."""
    if not isinstance(given, str | os.PathLike):
        return False
    return any(exists(expanded(given) / name) for name in (RECORD, SUMMARY))


def as_model(model: ModelLike) -> Model:
    return model if isinstance(model, Model) else parse_model(_path(model, "a Model, its name"))


def as_mixture(mixture: MixtureLike) -> Mixture:
    if isinstance(mixture, Mixture):
        return mixture
    if found := find_mixture(_path(mixture, "a Mixture, its name")):
        return found
    raise InputError(f"{mixture} is neither a file nor the name of a mixture, such as C60")


def as_profiles(profiles: ProfilesLike) -> Profiles:
    """Site profiles alone, for a use that has no alignment to check them against."""
    if isinstance(profiles, SampledProfiles):
        return profiles.profiles
    if isinstance(profiles, Profiles):
        return profiles
    path = _path(profiles, "Profiles(values, order), which states the amino-acid order,")
    return read_profiles(expanded(path) / "profiles.sitefreq" if is_run_folder(path) else path)


def as_outgroup(outgroup: OutgroupLike | None, names: Sequence[str]) -> tuple[str, ...]:
    """Takes one name, several, or several with commas between. None gives no names."""
    if outgroup is None:
        return ()
    if isinstance(outgroup, str):
        is_one_name = find_names([outgroup], names) != [None]
        outgroup = [outgroup] if is_one_name else [name.strip() for name in outgroup.split(",")]
    rows = find_names(outgroup, names)
    if unknown := [name for name, row in zip(outgroup, rows, strict=True) if row is None]:
        raise InputError(
            f"the outgroup names {listed(unknown)}, but the alignment has {listed(names)}"
        )
    if len(set(rows)) == len(names):
        raise InputError("the outgroup cannot hold every taxon")
    return tuple(names[row] for row in sorted({row for row in rows if row is not None}))


def resolve_model(
    alignment: Alignment, model: ModelLike | None, profiles: ProfilesLike | None
) -> ResolvedModel:
    """The model of a likelihood: LG+F+G4 by default, or the one that the profiles came with."""
    given = None if model is None else as_model(model)
    if profiles is None:
        return ResolvedModel((given or parse_model(HOMOGENEOUS)).for_likelihood(False))
    if isinstance(profiles, SampledProfiles):
        sampled = profiles.model.with_exchangeabilities(profiles.exchangeabilities)
        found = ResolvedModel(sampled, profiles.profiles, profiles.guide, bool(profiles.converged))
    elif isinstance(profiles, str | os.PathLike) and expanded(profiles).is_dir():
        found = _read_run(expanded(profiles), alignment)
    elif given is None:
        raise InputError(
            "profiles alone do not say which exchangeabilities they were sampled with: "
            "name the model (-m), or give the folder of the run that made them"
        )
    elif isinstance(profiles, Profiles):
        found = ResolvedModel(given, profiles)
    else:
        path = _path(profiles, "Profiles(values, order), which states the amino-acid order,")
        found = ResolvedModel(given, read_profiles(path))
    assert found.profiles is not None
    found.profiles.check_fit(alignment)
    chosen = given or found.model
    if chosen.exchangeabilities is None and found.model.matrix == "GTR":
        chosen = replace(chosen, exchangeabilities=found.model.exchangeabilities)
    guide = found.guide and found.guide.for_taxa(alignment.names).unrooted()
    return found._replace(model=chosen.for_likelihood(True), guide=guide)


def _read_run(folder: Path, alignment: Alignment) -> ResolvedModel:
    if not (folder / SUMMARY).exists() or not (folder / "profiles.sitefreq").exists():
        raise InputError(f"{folder} is not a finished `catcore profiles` or `catcore run`")
    with reading(folder / SUMMARY) as (text, _):
        try:
            summary = json.loads(text)
            converged, sampled_on = summary["converged"], summary["inputs"]["alignment"]["content"]
            matrix, _, rates = summary["settings"]["model"].rpartition("+CAT")
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError("the summary is damaged, or is not that of a sampler's run") from None
    if sampled_on not in (alignment.digest(), alignment.named_like(alignment.headers).digest()):
        raise InputError(f"the profiles in {folder} were sampled on another alignment")
    values = read_matrix(folder / "exchangeabilities.paml").exchangeabilities
    model = replace(parse_model(f"GTR{rates}"), matrix=matrix, exchangeabilities=values)
    guide = read_tree(folder / "guide.nwk")
    if alignment.headers and alignment.named_like(guide.names) is not alignment:
        guide = replace(guide.for_taxa(alignment.headers), names=alignment.names)
    return ResolvedModel(model, read_profiles(folder / "profiles.sitefreq"), guide, converged)


def _path(value: object, alternatives: str) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"expected {alternatives} or a path, not {type(value).__name__}")
    return str(os.fspath(value))
