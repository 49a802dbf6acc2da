"""Hypotheses compared twice: under CAT-PMSF from each one's profiles, and under the mixture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from catcore import composition, sampling
from catcore.arguments import resolve_model
from catcore.checks import mixture
from catcore.checks.mixture import MixtureTest, mixture_test
from catcore.checks.posterior import Posterior, sample_on
from catcore.composition import CcaResult, analyse_constraint
from catcore.data.alignment import Alignment
from catcore.data.genes import Genes
from catcore.data.hypothesis import Hypothesis
from catcore.data.model import HOMOGENEOUS, Model
from catcore.data.names import file_names
from catcore.data.profiles import keff
from catcore.data.tables import Table, frame, records, stacked, table
from catcore.data.tree import Tree
from catcore.hypotheses import Contender, Fits, fit_hypotheses, topology_tests
from catcore.hypotheses.pvalues import are_tied
from catcore.io.writers import format_table
from catcore.sampling import SamplerSettings
from catcore.storage import Session

if TYPE_CHECKING:
    import polars as pl

OUTPUTS = (
    *mixture.OUTPUTS,
    "guides.tsv",
    "trees/*/*.nwk",
    "trees/*/trees.sitelh",
    *(f"chains/*/{name}" for name in sampling.OUTPUTS),
    *(f"cca/{name}" for name in composition.result.OUTPUTS),
)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    #: The chains on each hypothesis.
    posteriors: Mapping[str, Posterior]
    #: For each hypothesis as the guide, all of them fitted under its profiles.
    fits: Mapping[str, Fits]
    guide_columns: Table
    mixture: MixtureTest
    #: Of the mixture's site scores.
    cca: CcaResult

    @property
    def guides(self) -> "pl.DataFrame":
        """A row for each guide and hypothesis."""
        return frame(self.guide_columns)

    @property
    def tests(self) -> "pl.DataFrame":
        """The mixture test."""
        return self.mixture.tests

    @property
    def best(self) -> str:
        return self.mixture.best

    @property
    def rejected(self) -> list[str]:
        return self.mixture.rejected

    @property
    def winners(self) -> dict[str, str]:
        """The best hypothesis under CAT-PMSF from each guide. A tie goes to the first."""
        winners = {}
        for guide, fits in self.fits.items():
            sites = fits.site_log_likelihoods
            best = sites[sites.sum(axis=1).argmax()]
            winners[guide] = fits.names[[are_tied(row - best) for row in sites].index(True)]
        return winners

    @property
    def follows_guide(self) -> bool:
        """Whether two or more guides each make their own tree win."""
        return sum(guide == winner for guide, winner in self.winners.items()) > 1

    @property
    def converged(self) -> bool:
        return all(each.converged for each in self.posteriors.values())

    @property
    def capped(self) -> bool:
        return any(each.capped for each in self.posteriors.values())

    def guide_verdict(self) -> tuple[str, str]:
        """A headline, and what it means."""
        winners = self.winners
        if len(set(winners.values())) == 1:
            return f"“{next(iter(winners.values()))}” wins from every guide.", (
                "Its margins and AU still take the profiles as known."
            )
        each = "; ".join(f"from “{guide}”, “{winner}” wins" for guide, winner in winners.items())
        verb = "follows" if self.follows_guide else "depends on"
        return f"The winner {verb} the guide.", (
            f"CAT-PMSF cannot decide, whatever AU or the bootstrap say: {each}."
        )

    def summary(self) -> dict[str, Any]:
        return {
            **self.mixture.summary(),
            "converged": self.converged,
            "capped": self.capped,
            "winners": self.winners,
            "follows_guide": self.follows_guide,
            "guides": records(self.guide_columns),
            "chains": {
                name: each.sampled.summary() if each.sampled else "reused"
                for name, each in self.posteriors.items()
            },
            "cca": self.cca.summary(),
        }

    def write(self, session: Session, outgroup: Sequence[str] = ()) -> None:
        self.mixture.write(session)
        session.write("guides.tsv", format_table(self.guide_columns))
        self.cca.write(session, outgroup, "cca/")
        for name, stem in zip(self.fits, file_names(self.fits), strict=True):
            self.fits[name].write(session, f"trees/{stem}", outgroup)
            if sampled := self.posteriors[name].sampled:
                sampled.write(session, outgroup, f"chains/{stem}/")

    def __repr__(self) -> str:
        return f"Comparison({self.mixture.model}, best {self.best!r}, rejected {self.rejected})"


def compare(
    alignment: Alignment,
    hypotheses: Sequence[Hypothesis],
    model: Model,
    settings: SamplerSettings,
    session: Session,
    *,
    runs: Sequence[Posterior] = (),
    genes: Genes | None = None,
    replicates: int,
) -> Comparison:
    """The chains of `runs` serve the hypotheses that have their topology, and start the others."""
    run = runs[-1] if runs else None
    trees = _resolved(alignment, hypotheses, run, session.stage("trees"))
    posteriors = sample_each(alignment, trees, model, settings, session, runs)
    fitted: dict[Posterior, tuple[Fits, Table]] = {}
    for at, (name, each) in enumerate(posteriors.items(), 1):
        if each not in fitted:
            part = session.stage("fits", each.digest()).part(f"guide{at}", name)
            fits = fit_hypotheses(alignment, hypotheses, Contender(each.pmsf()), part)
            tests = topology_tests(fits.names, fits.site_log_likelihoods, replicates, part)
            fitted[each] = fits, tests
    guides = stacked([_rows(name, *fitted[each]) for name, each in posteriors.items()])
    test = mixture_test(alignment, posteriors, session)
    cca = analyse_constraint(
        [Fits(test.model, tuple(posteriors), test.site_scores, {})],
        np.mean([keff(each.profiles) for each in fitted], axis=0),
        session.stage("cca"),
        genes=genes,
        replicates=replicates,
        converged=all(each.converged for each in fitted),
    )
    by_guide = {name: fitted[each][0] for name, each in posteriors.items()}
    return Comparison(posteriors, by_guide, guides, test, cca)


def sample_each(
    alignment: Alignment,
    trees: Mapping[str, Tree],
    model: Model,
    settings: SamplerSettings,
    session: Session,
    known: Sequence[Posterior],
) -> dict[str, Posterior]:
    """Chains on each topology that has none among the `known`, started from the last of those."""
    start, found, posteriors = known[-1] if known else None, list(known), {}
    for at, (name, tree) in enumerate(trees.items(), 1):
        if not any(each.is_on(tree) for each in found):
            basis = tree.digest() + (start.digest() if start else "")
            part = session.stage("hypotheses", basis).part(str(at), name)
            found.append(sample_on(alignment, tree, model, settings, part, start))
        posteriors[name] = next(each for each in found if each.is_on(tree))
    return posteriors


def _resolved(
    alignment: Alignment, hypotheses: Sequence[Hypothesis], run: Posterior | None, session: Session
) -> dict[str, Tree]:
    """Chains need a whole topology, so a clade or a constraint stands for its best tree."""
    trees = {each.name: each.tree for each in hypotheses}
    if partial := [each for each in hypotheses if not each.is_complete]:
        resolved = run.pmsf() if run else resolve_model(alignment, HOMOGENEOUS, None)
        trees |= fit_hypotheses(alignment, partial, Contender(resolved), session).trees
    return trees


def _rows(guide: str, fits: Fits, tests: Table) -> Table:
    return table(
        guide=guide,
        tree=fits.names,
        log_likelihood=tests["log_likelihood"],
        delta=0 - tests["behind"],
        au=tests["au"],
        model=fits.model,
        converged=fits.converged,
    )
