"""Steps 2 and 3 of `run`: once, or again on each new tree."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from catcore import inference
from catcore.checks.iteration import Iteration, Round
from catcore.data.alignment import Alignment
from catcore.data.model import Model
from catcore.data.provenance import digest
from catcore.data.tree import Tree
from catcore.inference import TreeResult
from catcore.io.writers import format_trees
from catcore.pipeline import diagnosis
from catcore.sampling import ProfilesResult, SamplerSettings, run_chains
from catcore.storage import Session


@dataclass(frozen=True)
class Rounds:
    alignment: Alignment
    model: Model
    settings: SamplerSettings
    topology: Tree | None
    constraint: Tree | None
    bootstrap: int
    outgroup: tuple[str, ...]

    def run(
        self, guide: Tree, iterate: bool, supports: Mapping[str, int], session: Session
    ) -> tuple[ProfilesResult, ProfilesResult, TreeResult, Iteration]:
        """The first round's chains, the last round's chains and tree, and all the rounds."""
        first = sampled = self._sample(guide, None, session, "profiles")
        iteration, number = Iteration(()), ""
        while True:
            stage = session.stage(f"tree{number}", basis_of(sampled))
            final = self._search(sampled, stage)
            chains = sampled.sweeps, sampled.converged
            own = Round(sampled.guide, final.tree, final.log_likelihood, *chains)
            iteration = Iteration((*iteration.rounds, own))
            if not iterate or iteration.is_over:
                break
            number = str(len(iteration.rounds) + 1)
            sampled = self._sample(final.tree, sampled, session, f"profiles{number}")
            session.write("guide.nwk", format_trees([guide.rooted_on(self.outgroup)]))
        final = inference.with_support(
            final, self.alignment, stage, constraint=self.constraint, **supports
        )
        final = replace(final, converged=sampled.converged)
        final.write(session, self.outgroup)
        return first, sampled, final, iteration

    def _sample(
        self, tree: Tree, earlier: ProfilesResult | None, session: Session, name: str
    ) -> ProfilesResult:
        """The chains start where any `earlier` ones ended."""
        basis, start = tree.digest(), []
        if earlier:
            basis += basis_of(earlier)
            start = [draw.on_tree(earlier.guide, tree) for draw in earlier.last_draws()]
        stage = session.stage(name, basis)
        sampled = run_chains(self.alignment, tree, self.model, self.settings, stage, start=start)
        # A tree from other chains must not lie beside the new profiles.
        session.remove((*inference.OUTPUTS, *diagnosis.OUTPUTS))
        sampled.write(session, self.outgroup)
        return sampled

    def _search(self, sampled: ProfilesResult, session: Session) -> TreeResult:
        return inference.search_tree(
            self.alignment,
            self.model.with_exchangeabilities(sampled.exchangeabilities).for_likelihood(True),
            session,
            profiles=sampled.profiles,
            topology=self.topology,
            constraint=self.constraint,
            guide=sampled.guide if self.topology is None else None,
            bootstrap=self.bootstrap,
        )


def basis_of(sampled: ProfilesResult) -> str:
    """What the checkpoints of a search with these profiles rest on."""
    return digest(sampled.profiles.values, sampled.exchangeabilities)
