"""The maximum-likelihood tree of each hypothesis under one model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from catcore.arguments import ResolvedModel
from catcore.data.alignment import Alignment
from catcore.data.hypothesis import Hypothesis
from catcore.data.names import file_names
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.inference import (
    GuideProfiles,
    TreeResult,
    check_guide_profiles,
    check_search,
    guide_profiles,
    search_tree,
)
from catcore.inference.result import PMSF_PROFILES
from catcore.io.site_values import SiteRows
from catcore.io.writers import convergence_note, format_sitefreq, format_sitelh, format_trees
from catcore.storage import Session

#: The model of site likelihoods that another program computed.
GIVEN = "given"


class Contender(NamedTuple):
    """A model, and the fits of some complete hypotheses that are already known under it."""

    resolved: ResolvedModel
    known: Mapping[str, TreeResult] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Fits:
    model: str
    names: tuple[str, ...]
    #: A row for each hypothesis.
    site_log_likelihoods: NDArray[np.float64]
    #: Each hypothesis's best tree. Empty if the likelihoods were given.
    trees: Mapping[str, Tree]
    #: The verdict on the chains that gave the model's profiles, where there is one.
    converged: bool | None = None
    #: The profiles of a +PMSF model, which all hypotheses share.
    pmsf: GuideProfiles | None = None

    @classmethod
    def from_rows(cls, parts: Sequence[SiteRows], model: str = GIVEN) -> "Fits":
        names = tuple(name for part in parts for name in part.labels)
        return cls(model, names, np.concatenate([part.values for part in parts]), {})

    def write(self, session: Session, folder: str, outgroup: Sequence[str] = ()) -> None:
        note = convergence_note(self.converged)
        for name, tree in zip(file_names(self.trees), self.trees.values(), strict=True):
            session.write(f"{folder}/{name}.nwk", format_trees([tree.rooted_on(outgroup)], note))
        if self.trees:
            session.write(f"{folder}/trees.sitelh", format_sitelh(self.site_log_likelihoods))
        if self.pmsf:
            session.write(f"{folder}/{PMSF_PROFILES}", format_sitefreq(self.pmsf.profiles))

    def __repr__(self) -> str:
        return f"Fits({self.model}, {len(self.names)} hypotheses)"


def check_fits(
    alignment: Alignment,
    resolved: ResolvedModel,
    threads: int | None,
    hypotheses: Sequence[Hypothesis] = (),
) -> None:
    """With no hypotheses, it counts as one search."""
    if resolved.model.makes_profiles:
        check_guide_profiles(alignment, resolved.model, threads)
    for topology in [each.tree if each.is_complete else None for each in hypotheses] or [None]:
        check_search(
            alignment,
            resolved.model,
            with_profiles=resolved.model.mixture is not None,
            bootstrap=0,
            threads=threads,
            topology=topology,
        )


def with_guide(
    alignment: Alignment, models: Sequence[ResolvedModel], given: Tree | None, usual: Tree | None
) -> tuple[list[ResolvedModel], Tree | None]:
    """Gives the +PMSF models their guide, and also returns that if any of them takes it."""
    if not any(each.model.makes_profiles for each in models):
        if given is not None:
            raise InputError("only a model such as LG+C60+PMSF+G4 takes a guide here")
        return list(models), None
    guide = usual if given is None else given.for_taxa(alignment.names).unrooted()
    own = [each._replace(guide=guide) if each.model.makes_profiles else each for each in models]
    return own, guide


def fit_hypotheses(
    alignment: Alignment,
    hypotheses: Sequence[Hypothesis],
    contender: Contender,
    session: Session,
) -> Fits:
    """Fits each complete hypothesis, and searches under each other one. Each has a checkpoint."""
    model, profiles, guide, converged = contender.resolved
    pmsf = None
    if model.makes_profiles:
        pmsf = guide_profiles(alignment, model, guide, session.part("pmsf", model.name))
        profiles, guide = pmsf.profiles, pmsf.fit.tree
    found: dict[frozenset[int], TreeResult] = {}
    for index, hypothesis in enumerate(hypotheses, 1):
        if hypothesis.is_complete and frozenset(hypothesis.tree.splits()) in found:
            continue
        stage = session.part(str(index), f"{model.name}, {hypothesis.name}")
        is_new = not stage.has_checkpoints()
        fit = contender.known.get(hypothesis.name) if hypothesis.is_complete else None
        fit = fit or search_tree(
            alignment,
            model,
            stage,
            profiles=profiles,
            topology=hypothesis.tree if hypothesis.is_complete else None,
            constraint=None if hypothesis.is_complete else hypothesis.tree,
            guide=None if hypothesis.is_complete else guide,
        )
        found.setdefault(frozenset(fit.tree.splits()), fit)
        # A quick fit never looks at the clock, and a wall time must still let each run advance.
        if session.must_stop() and is_new and stage.has_checkpoints():
            session.stop()
    # A search can miss a tree that it allows, and that another hypothesis has found.
    ranked = sorted(found.values(), key=lambda fit: -fit.log_likelihood)
    best = {
        hypothesis.name: found[frozenset(hypothesis.tree.splits())]
        if hypothesis.is_complete
        else next(fit for fit in ranked if hypothesis.allows(fit.tree))
        for hypothesis in hypotheses
    }
    sites = np.array([fit.site_log_likelihoods for fit in best.values()])
    trees = {name: fit.tree for name, fit in best.items()}
    return Fits(model.name, tuple(best), sites, trees, converged, pmsf)
