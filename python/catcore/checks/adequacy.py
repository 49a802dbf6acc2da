"""Whether a model could have made the alignment: simulate under it, and compare."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from catcore.checks.comparison import sample_each
from catcore.checks.posterior import Posterior
from catcore.checks.statistics import MEANINGS, SIGNS, measured, without_ambiguity
from catcore.data.alignment import Alignment
from catcore.data.model import Model
from catcore.data.provenance import digest
from catcore.data.tables import Table, frame, records, stacked, table
from catcore.data.tree import Tree
from catcore.inference import search_tree
from catcore.io.writers import format_table
from catcore.sampling import SamplerSettings
from catcore.sampling.scoring import DrawScorer
from catcore.simulation import simulate, simulate_draw
from catcore.storage import Checkpoint, Session

if TYPE_CHECKING:
    import polars as pl

OUTPUTS = ("adequacy.tsv", "taxa.tsv", "replicates.tsv")
DEFAULT_REPLICATES = 100
REPLICATES_RANGE = (20, 100_000)
#: A model fails a check past this many standard deviations.
FAILING_Z = 3

_CHECKPOINT = "replicates"

#: Gives a replicate from its number and its seed.
_Simulator = Callable[[int, int], Alignment]


@dataclass(frozen=True, eq=False, repr=False)
class Adequacy:
    #: The frames below as plain columns.
    tables: Mapping[str, Table]
    #: The chains behind each model that has some.
    posteriors: Mapping[str, Posterior]

    @property
    def checks(self) -> "pl.DataFrame":
        """A row for each model and statistic."""
        return frame(self.tables["adequacy"])

    @property
    def taxa(self) -> "pl.DataFrame":
        """The check of composition for each model and taxon."""
        return frame(self.tables["taxa"])

    @property
    def replicates(self) -> "pl.DataFrame":
        """The statistics of each simulated alignment."""
        return frame(self.tables["replicates"])

    @property
    def failures(self) -> dict[str, list[str]]:
        """For each model, the statistics that it fails."""
        rows = records(self.tables["adequacy"])
        failures: dict[str, list[str]] = {row["model"]: [] for row in rows}
        for row in rows:
            failures[row["model"]] += [row["statistic"]] * (abs(row["z"]) > FAILING_Z)
        return failures

    @property
    def converged(self) -> bool:
        return all(each.converged for each in self.posteriors.values())

    @property
    def capped(self) -> bool:
        return any(each.capped for each in self.posteriors.values())

    def sentences(self) -> list[str]:
        """One for each model."""
        rows, said = records(self.tables["adequacy"]), []
        z = {(row["model"], row["statistic"]): row["z"] for row in rows}
        for model, failed in self.failures.items():
            listed = ", ".join(f"{name} (z = {z[model, name]:.1f})" for name in failed)
            said.append(f"{model} fails on {listed}." if failed else f"{model} passes every check.")
        return said

    def summary(self) -> dict[str, Any]:
        chains = {"converged": self.converged, "capped": self.capped} if self.posteriors else {}
        return {
            "models": list(self.failures),
            **chains,
            "failures": self.failures,
            "checks": records(self.tables["adequacy"]),
        }

    def write(self, session: Session) -> None:
        for name, columns in self.tables.items():
            session.write(f"{name}.tsv", format_table(columns))

    def __repr__(self) -> str:
        return f"Adequacy({self.failures})"


def needs_chains(model: Model) -> bool:
    return model.mixture in ("CAT", "CAT-PMSF")


def check_models(
    alignment: Alignment,
    tree: Tree,
    models: Sequence[Model],
    settings: SamplerSettings,
    session: Session,
    *,
    runs: Sequence[Posterior] = (),
    replicates: int = DEFAULT_REPLICATES,
) -> Adequacy:
    """Every model is fitted on `tree`. The chains of `runs` serve the models that they sampled."""
    alignment = without_ambiguity(alignment)
    posteriors = _chains(alignment, tree, models, settings, session, runs)
    observed = measured(alignment, tree, session.threads)
    parts: dict[str, list[Table]] = {"adequacy": [], "taxa": [], "replicates": []}
    for at, model in enumerate(models, 1):
        part, posterior = session.part(f"model{at}", model.name), posteriors.get(model.name)
        basis = digest(tree.digest(), posterior and posterior.digest())
        if posterior and model.mixture == "CAT":
            simulator = _predictive(alignment, posterior, replicates, session.threads)
        else:
            simulator = _parametric(alignment, tree, model, posterior, part.stage("fits", basis))
        stage = part.stage("simulation", digest(basis, int(replicates)))
        simulated = _simulated(simulator, tree, replicates, stage)
        count, about = len(MEANINGS), {"converged": [posterior and posterior.converged]}
        overall = _compared(observed[:count], simulated[:, :count], np.array(SIGNS))
        by_taxon = _compared(observed[count:], simulated[:, count:], np.ones(alignment.taxa))
        parts["adequacy"].append(
            table(model=model.name, statistic=list(MEANINGS), **overall, **about)
        )
        parts["taxa"].append(table(model=model.name, taxon=alignment.names, **by_taxon))
        values = dict(zip(MEANINGS, simulated.T, strict=False))
        parts["replicates"].append(
            table(model=model.name, replicate=np.arange(1, replicates + 1), **values)
        )
    return Adequacy({name: stacked(own) for name, own in parts.items()}, posteriors)


def _chains(
    alignment: Alignment,
    tree: Tree,
    models: Sequence[Model],
    settings: SamplerSettings,
    session: Session,
    runs: Sequence[Posterior],
) -> dict[str, Posterior]:
    """For each model that needs some. CAT and CAT-PMSF under one matrix share theirs."""
    known = list(runs)
    posteriors: dict[str, Posterior] = {}
    for at, model in enumerate(models, 1):
        if needs_chains(model):
            sampled, part = model.for_sampling(), session.part(f"model{at}")
            own = [each for each in known if each.model.name == sampled.name]
            posteriors |= sample_each(alignment, {model.name: tree}, sampled, settings, part, own)
            known.append(posteriors[model.name])
    return posteriors


def _predictive(
    alignment: Alignment, posterior: Posterior, replicates: int, threads: int
) -> _Simulator:
    """Each replicate comes from one draw, and its sites keep their profiles and rates."""
    guide, draws = posterior.guide, posterior.draws
    scorer = DrawScorer(alignment, guide, threads)

    def replicate(index: int, seed: int) -> Alignment:
        draw = draws[index * len(draws) // replicates]
        rates = scorer.rates(draw, seed)
        return simulate_draw(guide, draw, rates=rates, gaps=alignment, seed=seed, threads=threads)[
            0
        ]

    return replicate


def _parametric(
    alignment: Alignment, tree: Tree, model: Model, posterior: Posterior | None, session: Session
) -> _Simulator:
    """Every replicate comes from the maximum-likelihood fit."""
    model, given = posterior.pmsf()[:2] if posterior else (model, None)
    guide = tree if model.mixture == "PMSF" else None
    fit = search_tree(alignment, model, session, profiles=given, topology=tree, guide=guide)

    def replicate(_: int, seed: int) -> Alignment:
        return simulate(
            fit.tree,
            model=fit.fitted,
            profiles=fit.profiles,
            gaps=alignment,
            seed=seed,
            threads=session.threads,
        ).alignment

    return replicate


def _simulated(
    simulator: _Simulator, tree: Tree, replicates: int, session: Session
) -> NDArray[np.float64]:
    """What `measured` gives, with a row for each replicate."""
    saved = session.load(_CHECKPOINT)
    rows = list(saved.arrays["rows"]) if saved else []

    def snapshot() -> Checkpoint:
        return Checkpoint({"rows": np.array(rows)}, {})

    for index in range(len(rows), replicates):
        session.report(f"replicate {index + 1} of {replicates}", index / replicates)
        seed = int(np.random.default_rng([session.seed, index]).integers(2**53))
        rows.append(measured(simulator(index, seed), tree, session.threads))
        if len(rows) == replicates:
            session.save(_CHECKPOINT, snapshot())
        else:
            session.tick(_CHECKPOINT, snapshot)
    return np.array(rows)


def _compared(
    observed: NDArray[np.float64], simulated: NDArray[np.float64], signs: NDArray[Any]
) -> Table:
    """`p` is two-sided, and counts the real alignment among the replicates."""
    mean, sd = simulated.mean(axis=0), simulated.std(axis=0, ddof=1)
    gaps = signs * (observed - mean)
    with np.errstate(divide="ignore", invalid="ignore"):
        z = np.where((simulated == observed).all(axis=0), 0.0, gaps / sd)
    beyond = np.minimum((simulated >= observed).sum(axis=0), (simulated <= observed).sum(axis=0))
    p = np.minimum(1, 2 * (beyond + 1) / (len(simulated) + 1))
    return table(observed=observed, mean=mean, sd=sd, z=z, p=p)
