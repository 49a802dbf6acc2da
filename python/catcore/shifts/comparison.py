"""An alignment's measures beside those of its null replicates, as tables."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catcore.data.alphabet import PAML_ORDER
from catcore.data.tables import Table, stacked, table
from catcore.hypotheses.corrections import false_discovery_rates
from catcore.hypotheses.pvalues import LEVEL
from catcore.shifts.measures import DEFAULT_THRESHOLD, Differences, Measures, share
from catcore.shifts.profiles import ProfileSet
from catcore.shifts.statistics import (
    Outcome,
    chi_square,
    independence,
    kolmogorov_smirnov,
    quantile_edges,
)

PIP_TEST = "PIP against the null"
THRESHOLDS = (0.5, 0.6, 0.75, 0.9, 0.95)

_CLASSES = 5
_HETEROTACHY_EDGES = np.array([0.01, 0.05, 0.25])


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    clades: Sequence[str]
    profiles: ProfileSet
    observed: Measures
    nulls: Sequence[Measures]
    threshold: float = DEFAULT_THRESHOLD

    @cached_property
    def p_values(self) -> NDArray[np.float64]:
        """For each tested site."""
        return self.observed.p_values(self.nulls)

    @cached_property
    def null_neg_log_pip(self) -> NDArray[np.float64]:
        return np.concatenate([null.neg_log_pip for null in self.nulls])

    @property
    def pip_test(self) -> Outcome:
        return kolmogorov_smirnov(self.observed.neg_log_pip, self.null_neg_log_pip)

    @property
    def is_significant(self) -> bool:
        """Whether the KS test rejects, with a lower PIP on average than in any null replicate."""
        highest = max(_mean(null.neg_log_pip) for null in self.nulls)
        return self.pip_test.p < LEVEL and _mean(self.observed.neg_log_pip) > highest

    def overall_fdp(self, threshold: float) -> tuple[float, float]:
        """FDP with the counts of all pairs pooled, in the data and in the null."""
        own, nulls = self._differences(threshold)
        pooled = (Differences(*own.sum(axis=1)), Differences(*nulls.sum(axis=(0, 2))))
        return float(pooled[0].fdp), float(pooled[1].fdp)

    def summary(self) -> dict[str, Any]:
        own, null = (counts.sum(axis=-1) for counts in self._differences(self.threshold))
        pooled, (fdp, fdp_null) = null.sum(axis=0), self.overall_fdp(self.threshold)
        return {
            "tested_sites": len(self.observed.sites),
            "profiles": len(self.profiles),
            "fdp": fdp,
            "fdp_null": fdp_null,
            "crossing_share": float(share(own[2], own[1])),
            "crossing_share_null": float(share(pooled[2], pooled[1])),
            "mean_neg_log_pip": _mean(self.observed.neg_log_pip),
            "mean_neg_log_pip_null": _mean(self.null_neg_log_pip),
            "ks_statistic": self.pip_test.statistic,
            "ks_p": self.pip_test.p,
            "significant": self.is_significant,
            "share_p_below_5_percent": _mean(self.p_values < LEVEL),
            "sites_at_5_percent_fdr": int((false_discovery_rates(self.p_values) <= LEVEL).sum()),
        }

    def fdp_columns(self, threshold: float | None = None) -> Table:
        own, nulls = self._differences(self.threshold if threshold is None else threshold)
        pooled, each = nulls.sum(axis=0), [Differences(*null).fdp for null in nulls]
        first, second = zip(*combinations(self.clades, 2), strict=True)
        return table(
            clade_a=first,
            clade_b=second,
            fdp=Differences(*own).fdp,
            fdp_null=Differences(*pooled).fdp,
            fdp_null_low=np.fmin.reduce(each),
            fdp_null_high=np.fmax.reduce(each),
            identical=own[0],
            different=own[1],
            crossing_share=share(own[2], own[1]),
            crossing_share_null=share(pooled[2], pooled[1]),
            composition_distance=self.observed.composition_distances,
            composition_distance_null=self._null_mean(lambda null: null.composition_distances),
        )

    def threshold_columns(self) -> Table:
        """FDP under other thresholds of stability."""
        wanted = ("clade_a", "clade_b", "fdp", "fdp_null", "identical", "different")
        tables = {level: self.fdp_columns(level) for level in sorted({*THRESHOLDS, self.threshold})}
        return stacked(
            [
                table(threshold=level, **{name: own[name] for name in wanted})
                for level, own in tables.items()
            ]
        )

    def site_columns(self) -> Table:
        """A row for each tested site."""
        own = self.observed
        return table(
            site=own.sites + 1,
            neg_log_pip=own.neg_log_pip,
            substitutions=own.site_substitutions,
            p_value=self.p_values,
            fdr=false_discovery_rates(self.p_values),
            pip_class=_pip_classes(own) + 1,
            hydropathy_sd=own.hydropathy_sd,
            heterotachy_p=own.heterotachy_p,
            clades_with_data=(own.residues > 0).sum(axis=0),
        )

    def affiliation_columns(self) -> Table:
        """A row for each tested site in each clade that has data there."""
        own = self.observed
        sites, clades = np.nonzero(own.residues.T)
        return table(
            site=own.sites[sites] + 1,
            clade=np.array(self.clades, dtype=object)[clades],
            residues=own.residues[clades, sites],
            profile=np.array(self.profiles.names, dtype=object)[own.profile[clades, sites]],
            probability=own.probability[clades, sites],
            stable=own.probability[clades, sites] > self.threshold,
            substitutions=own.substitutions[clades, sites],
            hydropathy=own.hydropathy[clades, sites],
        )

    def profile_columns(self) -> Table:
        letters = np.full(len(self.profiles), None, dtype=object)
        recoding = self.observed.recoding(self.threshold)
        letters[recoding] = list(PAML_ORDER[: len(recoding)])
        counts = self.observed.counts.sum(axis=0)
        return table(
            profile=self.profiles.names,
            profile_class=self.profiles.classes,
            hydropathy=self.profiles.hydropathy,
            share=counts / counts.sum(),
            letter=letters,
            **dict(zip(PAML_ORDER, self.profiles.values.T, strict=True)),
        )

    def composition_columns(self) -> Table:
        frequencies = dict(zip(PAML_ORDER, self.observed.composition.T, strict=True))
        return table(clade=self.clades, **frequencies)

    def excess_columns(self) -> Table:
        own = self.observed
        nulls = np.array([(null.counts - null.expected).ravel() for null in self.nulls])
        return table(
            clade=np.repeat(np.array(self.clades, dtype=object), len(self.profiles)),
            profile=self.profiles.names * len(self.clades),
            affiliated=own.counts.ravel(),
            expected=own.expected.ravel(),
            excess=(own.counts - own.expected).ravel(),
            excess_null=nulls.mean(axis=0),
            excess_null_low=nulls.min(axis=0),
            excess_null_high=nulls.max(axis=0),
        )

    def association_columns(self) -> Table:
        """The contingency tables, a row for each class of a variable."""
        return stacked(
            [
                table(
                    variable=name,
                    above=np.append(-np.inf, edges),
                    up_to=np.append(edges, np.inf),
                    **{f"pip_class_{at}": column for at, column in enumerate(counts.T, 1)},
                )
                for name, (edges, counts) in _contingencies(self.observed).items()
            ]
        )

    def test_columns(self) -> Table:
        """Each test, beside its statistic in the null replicates."""
        own = {PIP_TEST: self.pip_test, **self._tests(self.observed)}
        nulls = []
        for null in self.nulls:
            rest = [other.neg_log_pip for other in self.nulls if other is not null]
            alone = kolmogorov_smirnov(null.neg_log_pip, np.concatenate([[], *rest]))
            nulls.append([each.statistic for each in (alone, *self._tests(null).values())])
        statistics, degrees, tails = zip(*own.values(), strict=True)
        return table(
            test=list(own),
            statistic=statistics,
            df=np.array(degrees, dtype=object),
            p=tails,
            statistic_null=np.mean(nulls, axis=0),
            statistic_null_high=np.max(nulls, axis=0),
        )

    def __repr__(self) -> str:
        return f"Comparison({self.observed!r}, {len(self.nulls)} null replicates)"

    def _differences(self, threshold: float) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """`Differences` as an array, and one such array for each replicate."""
        classes, everything = self.profiles.classes, (self.observed, *self.nulls)
        counts = np.array([each.differences(classes, threshold) for each in everything])
        return counts[0], counts[1:]

    def _null_mean(self, measure: Callable[[Measures], NDArray[np.float64]]) -> Any:
        return np.mean([measure(null) for null in self.nulls], axis=0)

    def _tests(self, own: Measures) -> dict[str, Outcome]:
        tests = {
            f"PIP class by {name}": independence(counts)
            for name, (_, counts) in _contingencies(own).items()
        }
        free = len(self.profiles) - 1
        tests["excess or lack"] = chi_square(own.counts, own.expected, free * (len(own.counts) - 1))
        for clade, counts, expected in zip(self.clades, own.counts, own.expected, strict=True):
            tests[f"excess or lack in {clade}"] = chi_square(counts, expected, free)
        return tests


def _mean(values: NDArray[Any]) -> float:
    return float(share(values.sum(), len(values)))


def _pip_classes(own: Measures) -> NDArray[np.intp]:
    """From 0, for the fifth of the sites with the highest PIP."""
    return quantile_edges(own.neg_log_pip, _CLASSES).searchsorted(own.neg_log_pip)


def _contingencies(own: Measures) -> dict[str, tuple[NDArray[np.float64], NDArray[np.int64]]]:
    """For each variable, the edges of its classes and their sites in each class of PIP."""
    rates, spread, classes = own.site_substitutions, own.hydropathy_sd, _pip_classes(own)
    among_fast = np.where(rates > quantile_edges(rates, 2), own.heterotachy_p, np.nan)
    variables: Iterable[tuple[str, NDArray[np.float64], NDArray[np.float64]]] = [
        ("substitutions", rates, quantile_edges(rates, _CLASSES)),
        ("hydropathy_sd", spread, quantile_edges(spread, _CLASSES)),
        ("heterotachy_p", own.heterotachy_p, _HETEROTACHY_EDGES),
        ("heterotachy_p of the faster half", among_fast, _HETEROTACHY_EDGES),
    ]
    tables = {}
    for name, values, edges in variables:
        counts, known = np.zeros((len(edges) + 1, _CLASSES), dtype=np.int64), ~np.isnan(values)
        np.add.at(counts, (edges.searchsorted(values[known]), classes[known]), 1)
        tables[name] = (edges, counts)
    return tables
