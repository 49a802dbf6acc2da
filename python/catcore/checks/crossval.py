"""Cross-validation: fit each model to most of the sites, and score the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from catcore.checks.differences import against_the_best
from catcore.checks.posterior import sample_on
from catcore.checks.scores import Scores, log_means, spaced
from catcore.checks.statistics import without_ambiguity
from catcore.composition.verdict import stated_p
from catcore.data.alignment import Alignment
from catcore.data.model import Model
from catcore.data.tables import Table, frame, records, stacked, table
from catcore.data.tree import Tree
from catcore.hypotheses.pvalues import LEVEL
from catcore.inference import search_tree
from catcore.io.writers import format_table
from catcore.likelihood import site_log_likelihoods
from catcore.likelihood.engine import memory_needed
from catcore.sampling import SamplerSettings
from catcore.sampling.scoring import DrawScorer
from catcore.storage import Checkpoint, Session, run_jobs

if TYPE_CHECKING:
    import polars as pl

OUTPUTS = ("crossval.tsv", "replicates.tsv", "sites.tsv")
DEFAULT_FOLDS = 10
MAX_FOLDS = 100


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    #: The frames below as plain columns.
    tables: Mapping[str, Table]
    #: Whether any chains stopped at the cap on sweeps.
    capped: bool

    @property
    def scores(self) -> "pl.DataFrame":
        """A row for each model, in the order given."""
        return frame(self.tables["crossval"])

    @property
    def replicates(self) -> "pl.DataFrame":
        """A row for each model and replicate."""
        return frame(self.tables["replicates"])

    @property
    def sites(self) -> "pl.DataFrame":
        """A row for each model and site that was held out."""
        return frame(self.tables["sites"])

    @property
    def best(self) -> str:
        columns = self.tables["crossval"]
        return str(columns["model"][columns["score"].argmax()])

    @property
    def converged(self) -> bool:
        return False not in self.tables["crossval"]["converged"].tolist()

    def sentences(self) -> list[str]:
        """One for each model but the best."""
        return [
            f"{self.best} predicts the held-out sites {-row['delta']:,.1f} log units better than "
            f"{row['model']}, with a standard error of {row['se']:,.1f}: "
            f"{'a clear' if row['p'] < LEVEL else 'no clear'} difference (p {stated_p(row['p'])})."
            for row in records(self.tables["crossval"])
            if row["model"] != self.best
        ]

    def summary(self) -> dict[str, Any]:
        return {
            "best": self.best,
            "converged": self.converged,
            "capped": self.capped,
            "scores": records(self.tables["crossval"]),
        }

    def write(self, session: Session) -> None:
        for name, columns in self.tables.items():
            session.write(f"{name}.tsv", format_table(columns))

    def __repr__(self) -> str:
        return f"CrossValidation(best {self.best})"


def validate_models(
    alignment: Alignment,
    tree: Tree,
    models: Sequence[Model],
    settings: SamplerSettings,
    session: Session,
    *,
    folds: int,
    replicates: int,
) -> CrossValidation:
    """Deals the sites into `folds` at random, and holds out each of the first `replicates`."""
    alignment = without_ambiguity(alignment)
    order = np.random.default_rng(session.seed).permutation(alignment.sites)
    held_out = [np.sort(order[fold::folds]) for fold in range(replicates)]
    jobs = {
        f"{model.name}, replicate {at}": partial(
            _replicate, alignment, sites, tree, model, settings
        )
        for model in models
        for at, sites in enumerate(held_out, 1)
    }
    memory = max(
        settings.memory(alignment, session.threads)
        if model.mixture == "CAT"
        else memory_needed(alignment, model, False, session.threads)
        for model in models
    )
    stage = session.stage("crossval", tree.digest())
    done = list(run_jobs(stage, jobs, "fits", memory=memory).values())
    by_model = [done[at : at + replicates] for at in range(0, len(done), replicates)]
    totals = np.array([[each.arrays["sites"].sum() for each in own] for own in by_model])
    pooled = [_pooled(own) for own in by_model]
    names, numbers = [model.name for model in models], np.arange(1, replicates + 1)
    sizes, best = list(map(len, held_out)), totals[totals.sum(axis=1).argmax()]
    verdicts = [[each.values["converged"] for each in own] for own in by_model]
    overall = table(
        model=names,
        **against_the_best(pooled),
        sites=sum(sizes),
        wins=np.bincount(totals.argmax(axis=0), minlength=len(models)),
        converged=np.array([None if None in own else all(own) for own in verdicts], dtype=object),
    )
    by_replicate = [
        table(
            model=name,
            replicate=numbers,
            sites=sizes,
            score=scores,
            delta=scores - best,
            converged=np.array(own, dtype=object),
        )
        for name, scores, own in zip(names, totals, verdicts, strict=True)
    ]
    where = {"replicate": numbers.repeat(sizes), "site": np.concatenate(held_out) + 1}
    by_site = [
        table(model=name, **where, score=own.sites) for name, own in zip(names, pooled, strict=True)
    ]
    tables = {"crossval": overall, "replicates": stacked(by_replicate), "sites": stacked(by_site)}
    return CrossValidation(tables, any(each.values["provisional"] for each in done))


def _replicate(
    alignment: Alignment,
    held_out: NDArray[np.intp],
    tree: Tree,
    model: Model,
    settings: SamplerSettings,
    session: Session,
) -> Checkpoint:
    training = alignment.subset(sites=np.delete(np.arange(alignment.sites), held_out))
    test = alignment.subset(sites=held_out)
    if model.mixture != "CAT":
        fit = search_tree(training, model, session, topology=tree)
        sites = site_log_likelihoods(test, fit.tree, fit.fitted, threads=session.threads)
        values = {"variances": [0.0, 0.0], "converged": None, "provisional": False}
        return Checkpoint({"sites": sites}, values)
    posterior = sample_on(training, tree, model, settings, session)
    chains = [spaced(chain) for chain in posterior.chains()]
    stage = session.stage(session.name, posterior.digest())
    scorer = DrawScorer(test, tree, session.threads)
    (scores,) = log_means(partial(scorer.mixture, seed=session.seed, left_out=False), chains, stage)
    variances = [scores.total_variance, scores.site_variance]
    # A provisional job keeps its chains, so that a higher cap continues them.
    verdict = {"converged": posterior.converged, "provisional": posterior.capped}
    return Checkpoint({"sites": scores.sites}, {"variances": variances, **verdict})


def _pooled(replicates: Sequence[Checkpoint]) -> Scores:
    total, of_sites = np.sum([each.values["variances"] for each in replicates], axis=0)
    return Scores(np.concatenate([each.arrays["sites"] for each in replicates]), total, of_sites)
