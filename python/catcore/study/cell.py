"""One cell of a study: simulates a quartet, fits its three trees by one method, and tests them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catcore.arguments import ResolvedModel
from catcore.composition import Binning, analyse_constraint
from catcore.data.alignment import Alignment
from catcore.data.hypothesis import Hypothesis
from catcore.data.model import HOMOGENEOUS
from catcore.data.tree import Tree
from catcore.hypotheses import (
    DEFAULT_REPLICATES,
    Contender,
    Fits,
    check_fits,
    fit_hypotheses,
    topology_tests,
)
from catcore.hypotheses.pvalues import MIN_REPLICATES, are_tied
from catcore.io.models import parse_model
from catcore.sampling import SamplerSettings, run_chains
from catcore.simulation import Simulation, quartet
from catcore.simulation.design import Design
from catcore.simulation.quartets import TAXA
from catcore.simulation.simulator import declare_simulation
from catcore.storage import Checkpoint, Session, repeated, require_memory
from catcore.study.grid import Cell

#: The sister of `long1` in each topology. The wrong one is the true tree of the other type.
_SISTERS = {
    "felsenstein": {"true": "short1", "wrong": "long2", "other": "short2"},
    "farris": {"true": "long2", "wrong": "short1", "other": "short2"},
}


@dataclass(frozen=True)
class _WholeRange(Binning):
    """The same bins in every cell, so that replicates can be averaged."""

    def edges(self, keff: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.linspace(1, 20, self.count + 1)


def run_cell(
    cell: Cell, design: Design, settings: SamplerSettings, data_seed: int, session: Session
) -> Checkpoint:
    """Its values are the cell's row of the table."""
    data = Simulation(_own_design(cell, design), data_seed, session.threads)
    alignment, model, row = data.alignment, cell.method.model, {}
    hypotheses = _hypotheses(cell)
    resolved = ResolvedModel(model, data.profiles if cell.method.has_true_profiles else None)
    if cell.guide is not None:
        guide = _guide(alignment, hypotheses, cell.guide, session.part("guide"))
        resolved = resolved._replace(guide=guide)
        row["guide_is_true"] = hypotheses[0].allows(guide)
        if cell.method.samples:
            resolved, verdict = _sampled(alignment, guide, resolved, settings, session)
            row |= verdict
    fits = fit_hypotheses(alignment, hypotheses, Contender(resolved), session.part("fit"))
    return Checkpoint({}, row | _tests(fits, session) | _constraint(fits, data.keff, session))


def declare_cell(
    cell: Cell, count: int, design: Design, settings: SamplerSettings, threads: int
) -> float:
    """Checks a cell, and declares the cost of `count` like it. It returns the bytes of one."""
    blank = Alignment(TAXA, np.zeros((len(TAXA), cell.sites), dtype=np.uint8))
    model, hypotheses = cell.method.model, _hypotheses(cell)
    memory = 3000 * cell.sites + cell.method.samples * settings.memory(blank, threads)
    with repeated(count, threads):
        declare_simulation(_own_design(cell, design))
        if cell.guide is not None:
            check_fits(blank, ResolvedModel(parse_model(HOMOGENEOUS)), threads, hypotheses)
        if cell.method.samples:
            settings.check(blank, model.for_sampling(), threads)
            model = model.with_exchangeabilities(design.process.exchangeabilities)
        check_fits(blank, ResolvedModel(model), threads, hypotheses)
        require_memory(400 * cell.sites, "the tests", seconds=1e-5 * cell.sites)
    return memory


def _own_design(cell: Cell, design: Design) -> Design:
    process = replace(design.process, tree=quartet(cell.tree, cell.p, cell.q))
    return replace(design, process=process, sites=cell.sites)


def _hypotheses(cell: Cell) -> list[Hypothesis]:
    return [
        Hypothesis.from_clade(name, ["long1", sister], TAXA)
        for name, sister in _SISTERS[cell.tree].items()
    ]


def _guide(alignment: Alignment, hypotheses: list[Hypothesis], kind: str, session: Session) -> Tree:
    """Even the true guide has fitted lengths, so that it tells nothing but its topology."""
    allowed = [each for each in hypotheses if kind in (each.name, "inferred")]
    contender = Contender(ResolvedModel(parse_model(HOMOGENEOUS)))
    fits = fit_hypotheses(alignment, allowed, contender, session)
    return fits.trees[fits.names[fits.site_log_likelihoods.sum(axis=1).argmax()]]


def _sampled(
    alignment: Alignment,
    guide: Tree,
    resolved: ResolvedModel,
    settings: SamplerSettings,
    session: Session,
) -> tuple[ResolvedModel, dict[str, Any]]:
    found = run_chains(alignment, guide, resolved.model.for_sampling(), settings, session)
    model, summary = resolved.model.with_exchangeabilities(found.exchangeabilities), found.summary()
    verdict = {
        name: summary[name]
        for name in ("converged", "capped", "sweeps", "burnin", "min_ess", "max_rhat", "keff_rms")
    }
    return ResolvedModel(model, found.profiles), verdict


def _tests(fits: Fits, session: Session) -> dict[str, Any]:
    sites = fits.site_log_likelihoods
    tests = topology_tests(fits.names, sites, DEFAULT_REPLICATES, session)
    totals = tests["log_likelihood"]
    best, second = np.argsort(-totals, kind="stable")[:2]
    chosen = "tie" if are_tied(sites[best] - sites[second]) else fits.names[best]
    return {
        "chosen": chosen,
        "recovered": chosen == "true",
        "log_likelihood": totals[0],
        "delta": totals[0] - totals[1],
        "delta_other": totals[0] - totals[2],
        **{f"au_{name}": au for name, au in zip(fits.names, tests["au"].tolist(), strict=True)},
    }


def _constraint(fits: Fits, keff: NDArray[np.float64], session: Session) -> dict[str, Any]:
    """Of the true tree against the wrong one, by the true Keff. Its own AU test is not used."""
    pair = Fits(fits.model, ("wrong", "true"), fits.site_log_likelihoods[[1, 0]], {})
    found = analyse_constraint(
        [pair], keff, session, binning=_WholeRange(), replicates=MIN_REPLICATES
    )
    bins, correlations = found.tables["bins"], found.tables["correlations"]
    row = {
        "conflict": bool(found.verdicts[0].conflict),
        **{
            f"bin_{name}": bins[name].tolist()
            for name in ("keff_low", "keff_high", "sites", "delta")
        },
    }
    for at, method in enumerate(correlations["method"]):
        row |= {method: correlations["correlation"][at], f"{method}_p": correlations["p"][at]}
    return row
