"""Finished chains, whether they were just run or lie in a run folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from catcore.arguments import ResolvedModel, resolve_model
from catcore.data.alignment import Alignment
from catcore.data.model import Model
from catcore.data.profiles import Profiles
from catcore.data.provenance import Source, digest
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.io.text import FilePath, expanded
from catcore.sampling import Draw, ProfilesResult, SamplerSettings, read_draws, run_chains
from catcore.storage import Session

RunLike = ProfilesResult | FilePath


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    model: Model
    #: The topology that the chains ran on.
    guide: Tree
    profiles: Profiles
    exchangeabilities: NDArray[np.float64]
    draws: Sequence[Draw]
    converged: bool
    #: With the traces, if the chains ran in this analysis.
    sampled: ProfilesResult | None = None
    source: Source | None = None

    @classmethod
    def of(cls, result: ProfilesResult) -> "Posterior":
        means = result.profiles, result.exchangeabilities
        return cls(result.model, result.guide, *means, result.draws, result.converged, result)

    @classmethod
    def reused(cls, run: RunLike, alignment: Alignment) -> "Posterior":
        """The chains of a sampler's result or folder, which must be those of this alignment."""
        if isinstance(run, ProfilesResult):
            run.profiles.check_fit(alignment)
            if run.guide.for_taxa(alignment.names).names != run.guide.names:
                raise InputError("the chains ran on an alignment with its taxa in another order")
            return replace(cls.of(run), sampled=None)
        if not isinstance(run, str | os.PathLike) or not expanded(run).is_dir():
            raise InputError(
                "this analysis needs chains, and not only their mean profiles: give the folder "
                "of `catcore run` or `catcore profiles`, or the result of `sample_profiles`"
            )
        model, profiles, _, converged = resolve_model(alignment, None, run)
        assert profiles is not None and model.exchangeabilities is not None
        guide, draws = read_draws(run)
        # GTR is sampled afresh on another tree.
        free = replace(model, exchangeabilities=None) if model.matrix == "GTR" else model
        return cls(
            free.for_sampling(),
            replace(guide, names=alignment.names),
            profiles,
            model.exchangeabilities,
            draws,
            bool(converged),
            source=profiles.source,
        )

    @property
    def capped(self) -> bool:
        return self.sampled is not None and self.sampled.capped

    def chains(self) -> list[list[Draw]]:
        """Each chain's draws, in order."""
        numbers = sorted({draw.chain for draw in self.draws})
        return [[draw for draw in self.draws if draw.chain == number] for number in numbers]

    def is_on(self, tree: Tree) -> bool:
        return same_topology(self.guide, tree)

    def pmsf(self) -> ResolvedModel:
        """The CAT-PMSF model of the posterior means."""
        model = self.model.with_exchangeabilities(self.exchangeabilities).for_likelihood(True)
        return ResolvedModel(model, self.profiles, self.guide, self.converged)

    def digest(self) -> str:
        last = self.draws[-1]
        return digest(self.profiles.values, self.guide.parents, last.lengths, len(self.draws))


def same_topology(first: Tree, second: Tree) -> bool:
    """Of trees with their tips in one order."""
    return first.splits().keys() == second.splits().keys()


def sample_on(
    alignment: Alignment,
    tree: Tree,
    model: Model,
    settings: SamplerSettings,
    session: Session,
    start: Posterior | None = None,
) -> Posterior:
    """Runs chains on a tree, from where those of `start` ended if it is given."""
    ends = [chain[-1].on_tree(start.guide, tree) for chain in start.chains()] if start else []
    return Posterior.of(run_chains(alignment, tree, model, settings, session, start=ends))
