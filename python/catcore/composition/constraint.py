"""Compositional constraint analysis: how the support for a hypothesis varies with Keff."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from catcore.composition.correlations import Ranked, correlations
from catcore.composition.result import CcaResult
from catcore.composition.verdict import Sum, Verdict
from catcore.data.counts import require_count
from catcore.data.genes import Genes
from catcore.data.tables import Table, stacked, table
from catcore.hypotheses import DEFAULT_REPLICATES, Fits
from catcore.hypotheses.pvalues import are_tied, topology_tests_by_model
from catcore.hypotheses.resampling import resampled_sums
from catcore.storage import Session

DEFAULT_BINS = 20
MAX_BINS = 1000
INTERVAL_REPLICATES = 1000

_Values = NDArray[np.float64]


@dataclass(frozen=True)
class Binning:
    """`count` bins over the range of Keff: of equal width, or with equal numbers of sites."""

    count: int = DEFAULT_BINS
    quantiles: bool = False

    def __post_init__(self) -> None:
        require_count(self.count, 1, MAX_BINS, "bins")

    def edges(self, keff: _Values) -> _Values:
        """Edges that coincide are merged."""
        if self.quantiles:
            edges = np.unique(np.quantile(keff, np.linspace(0, 1, self.count + 1)))
        else:
            edges = np.unique(np.linspace(keff.min(), keff.max(), self.count + 1))
        return edges if len(edges) > 1 else edges.repeat(2)


class _Sums(NamedTuple):
    """Sums by group and comparison: those of the data in row 0, then those of each replicate."""

    values: _Values

    @classmethod
    def of(cls, deltas: _Values, groups: NDArray[np.intp], count: int, session: Session) -> "_Sums":
        values = np.zeros((1 + INTERVAL_REPLICATES, count, len(deltas)))
        values[0] = np.transpose([np.bincount(groups, row, count) for row in deltas])
        batches = list(resampled_sums(deltas, range(INTERVAL_REPLICATES), session, groups=groups))
        values[1:, : groups.max() + 1] = np.concatenate(batches)[:, 0]
        return cls(values)

    def intervals(self) -> _Values:
        """By comparison: each group's sum, and the two ends of its 95% interval."""
        ends = np.quantile(self.values[1:], [0.025, 0.975], axis=0)
        return np.concatenate([self.values[:1], ends]).transpose(2, 0, 1)


def analyse_constraint(
    all_fits: Sequence[Fits],
    keff: _Values,
    session: Session,
    *,
    binning: Binning | None = None,
    genes: Genes | None = None,
    replicates: int = DEFAULT_REPLICATES,
    converged: bool | None = None,
) -> CcaResult:
    """Compares each pair of hypotheses under each model. `replicates` are those of the AU test."""
    names = all_fits[0].names
    compared = [(fits, a, b) for a, b in combinations(range(len(names)), 2) for fits in all_fits]
    deltas = np.array(
        [fits.site_log_likelihoods[b] - fits.site_log_likelihoods[a] for fits, a, b in compared]
    )
    session.report("resampling sites")
    edges, median = (binning or Binning()).edges(keff), float(np.median(keff))
    bins, halves = _by_keff(deltas, keff, edges, median, session)
    by_gene = genes and _by_gene(deltas, keff, genes, session)
    by_model = [fits.site_log_likelihoods for fits in all_fits]
    paired = tests = topology_tests_by_model(names, by_model, replicates, session)
    if len(names) > 2:
        paired = []
        for a, b in combinations(range(len(names)), 2):
            rows = [sites[[a, b]] for sites in by_model]
            paired += topology_tests_by_model((names[a], names[b]), rows, replicates, session)
    ranked_keff, verdicts = Ranked(keff), []
    site_columns = table(
        site=np.arange(1, len(keff) + 1),
        keff=keff,
        gene=genes and np.array(genes.names, dtype=object)[genes.of_site],
    )
    parts: dict[str, list[Table]] = defaultdict(list)
    for index, (fits, a, b) in enumerate(compared):
        pair, delta, own = (names[a], names[b]), deltas[index], paired[index]
        below, above, total = (Sum(*values) for values in halves[index].T.tolist())
        verdict = Verdict(
            fits.model,
            *pair,
            total=total,
            below=below,
            above=above,
            median_keff=median,
            au=float(own["au"][own["behind"].argmax()]),
            is_tie=are_tied(delta),
            genes=len(genes.names) if genes else 0,
            genes_to_reverse=_genes_to_reverse(by_gene[index]["delta"]) if by_gene else None,
        )
        verdicts.append(verdict)
        found = {
            "bins": bins[index],
            "sites": {**site_columns, "delta": delta},
            "correlations": correlations(ranked_keff, Ranked(delta)),
            **({"genes": by_gene[index]} if by_gene else {}),
        }
        about = {"hypothesis_a": pair[0], "hypothesis_b": pair[1], "converged": converged}
        for name, columns in found.items():
            parts[name].append(table(model=fits.model, **columns, **about))
        row = verdict.summary() | {"winner": verdict.winner or "", "converged": converged}
        if by_gene:
            row["genes_to_reverse"] = [verdict.genes_to_reverse]
        parts["verdicts"].append(table(**row))
    for fits, columns in zip(all_fits, tests, strict=True):
        parts["tests"].append(table(**columns, model=fits.model, converged=converged))
    tables = {name: stacked(own) for name, own in parts.items()}
    return CcaResult(tuple(all_fits), keff, tuple(verdicts), tables, converged)


def _by_keff(
    deltas: _Values, keff: _Values, edges: _Values, median: float, session: Session
) -> tuple[list[Table], _Values]:
    """Each comparison's bins, and its intervals below the median, above it and in all."""
    count = len(edges) - 1
    bin_of_site = np.searchsorted(edges[1:-1], keff, side="right")
    is_above = keff > median if median < keff.max() else keff > keff[keff < median].max(initial=0)
    # One set of replicates serves both the bins and the halves.
    cells = _Sums.of(deltas, 2 * bin_of_site + is_above, 2 * count, session).values
    cells = cells.reshape(len(cells), count, 2, -1)
    by_bin, by_half = cells.sum(axis=2), cells.sum(axis=1)
    sites = np.bincount(bin_of_site, minlength=count)
    tables = [
        table(
            keff_low=edges[:-1],
            keff_high=edges[1:],
            sites=sites,
            **_named("delta", own),
            **_named("cumulative", running),
        )
        for own, running in zip(
            _Sums(by_bin).intervals(), _Sums(by_bin.cumsum(axis=1)).intervals(), strict=True
        )
    ]
    with_total = np.concatenate([by_half, by_half.sum(axis=1, keepdims=True)], axis=1)
    return tables, _Sums(with_total).intervals()


def _by_gene(deltas: _Values, keff: _Values, genes: Genes, session: Session) -> list[Table]:
    sites = np.bincount(genes.of_site)
    common = table(
        gene=genes.names, sites=sites, mean_keff=np.bincount(genes.of_site, keff) / sites
    )
    sums = _Sums.of(deltas, genes.of_site, len(sites), session)
    return [common | _named("delta", own) for own in sums.intervals()]


def _named(name: str, intervals: _Values) -> Table:
    return dict(zip((name, f"{name}_low", f"{name}_high"), intervals, strict=True))


def _genes_to_reverse(delta: _Values) -> int | None:
    for_winner = np.sort(delta * np.sign(delta.sum()))
    kept = int((np.cumsum(for_winner) < 0).sum())
    return len(delta) - kept if kept else None
