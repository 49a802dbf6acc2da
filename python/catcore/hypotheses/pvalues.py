"""AU, KH, SH, their weighted forms, RELL proportions and expected likelihood weights."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from catcore.data.counts import is_count
from catcore.data.tables import Table, table
from catcore.errors import InputError
from catcore.hypotheses.au import SCALES, AuFit, fit_au
from catcore.hypotheses.resampling import resampled_sums
from catcore.storage import Session, require_memory

TESTS = ("au", "kh", "sh", "wkh", "wsh", "rell", "elw")
DEFAULT_REPLICATES = 10_000
MIN_REPLICATES, MAX_REPLICATES = 100, 1_000_000
MAX_TREES = 1000
#: The level at which a verdict calls a hypothesis rejected.
LEVEL = 0.05

#: Two fits this close, in total and in its standard deviation over sites, differ only as two fits
#: of one tree do. A test between them would be a test of the optimiser.
_TIE_TOTAL, _TIE_DEVIATION = 0.1, 0.5
#: Past this standard error of its z-value, AU rests on a handful of replicates.
_UNRELIABLE = 0.25
#: Unless told how many to use, a test goes on to more replicates if an AU p-value's standard
#: error is still above this.
_PRECISE, _REFINED_REPLICATES = 0.005, 50_000
_NATURAL = SCALES.tolist().index(1)
#: Wins are counted in whole shares of this, so that their sum does not depend on the batches.
_WHOLE = 720_720


def check_replicates(replicates: int | None, trees: int, models: int = 1) -> None:
    replicates = _REFINED_REPLICATES if replicates is None else replicates
    if not is_count(replicates, MIN_REPLICATES, MAX_REPLICATES):
        raise InputError(
            f"the tests take {MIN_REPLICATES} to {MAX_REPLICATES:,} replicates, not {replicates}"
        )
    if trees > MAX_TREES:
        raise InputError(f"{trees:,} trees are past the limit of {MAX_TREES:,} in one test")
    require_memory((32 + 8 * models) * replicates * trees, "the topology tests")


def topology_tests(
    names: Sequence[str], sites: NDArray[np.float64], replicates: int | None, session: Session
) -> Table:
    """A row for each tree, from its row of site log-likelihoods.

    Trees that tie are tested as one. They have the same p-values, and share `rell` and `elw`.
    """
    return topology_tests_by_model(names, [sites], replicates, session)[0]


def topology_tests_by_model(
    names: Sequence[str],
    models: Sequence[NDArray[np.float64]],
    replicates: int | None,
    session: Session,
) -> list[Table]:
    """`topology_tests` for each of `models`. They share the draws, which take most of the time."""
    length = models[0].shape[1]
    draws = np.maximum(np.rint(SCALES * length), 1).astype(np.int64)
    contests = [_Contest(sites, draws / length) for sites in models]
    # A replicate grows from each scale to the next, which takes a seventh of the draws.
    parts, done = np.diff(draws, prepend=0).tolist(), 0
    undecided = [contest for contest in contests if len(contest.gaps) > 1]
    for wanted in [replicates] if replicates else [DEFAULT_REPLICATES, _REFINED_REPLICATES]:
        if not undecided:
            break
        gaps = np.concatenate([contest.gaps[1:] for contest in undecided])
        edges = np.cumsum([len(contest.gaps) - 1 for contest in undecided])[:-1]
        for sums in resampled_sums(gaps, range(done, wanted), session, parts=parts):
            for contest, own in zip(undecided, np.split(sums[:, :, 0], edges, 2), strict=True):
                contest.add(own)
            done += len(sums)
            session.report("resampling sites", done / wanted)
        undecided = [contest for contest in undecided if not contest.is_precise()]
    return [contest.table(names) for contest in contests]


def are_tied(delta: NDArray[np.float64]) -> bool:
    """Whether two trees with these differences in site log-likelihood count as one."""
    spread = np.sqrt(np.einsum("i,i", delta, delta))
    return bool(abs(delta.sum()) <= _TIE_TOTAL and spread <= _TIE_DEVIATION)


def _ties(
    sites: NDArray[np.float64], totals: NDArray[np.float64]
) -> tuple[list[int], NDArray[np.intp]]:
    """The best tree of each class, best first, and each tree's class."""
    leaders: list[int] = []
    classes = np.empty(len(sites), dtype=np.intp)
    for tree in np.argsort(-totals, kind="stable").tolist():
        near = np.flatnonzero(totals[leaders] - totals[tree] <= _TIE_TOTAL)
        same = (at for at in near if are_tied(sites[leaders[at]] - sites[tree]))
        classes[tree] = next(same, len(leaders))
        if classes[tree] == len(leaders):
            leaders.append(tree)
    return leaders, classes


class _Contest:
    """One model's distinct trees, and how they fare in the replicates."""

    def __init__(self, sites: NDArray[np.float64], scales: NDArray[np.float64]) -> None:
        self.totals, self.scales = sites.sum(axis=1), scales
        leaders, self.classes = _ties(sites, self.totals)
        # Only differences matter, and they are small enough for the core's single precision.
        self.gaps = sites[leaders] - sites[leaders[0]]
        self.wins, self.replicates = np.zeros((len(scales), len(leaders))), 0
        #: For each batch, the scores at scale 1 by tree and replicate.
        self.scores: list[NDArray[np.float64]] = []

    def add(self, sums: NDArray[np.float64]) -> None:
        """Takes each replicate's gain from one scale to the next, for all trees but the first."""
        scores = np.zeros((len(self.gaps), len(sums)))
        for scale, wins in enumerate(self.wins):
            scores[1:] += sums[:, scale].T
            is_best = scores == scores.max(axis=0)
            wins += np.einsum("ij,j->i", is_best, np.rint(_WHOLE / is_best.sum(axis=0)))
            if scale == _NATURAL:
                self.scores.append(scores.copy())
        self.replicates += len(sums)

    def is_precise(self) -> bool:
        return all(fit.p_error <= _PRECISE for fit in self._fits() if fit)

    def table(self, names: Sequence[str]) -> Table:
        columns = {name: values[self.classes] for name, values in self._tests().items()}
        for name in ("rell", "elw"):
            columns[name] /= np.bincount(self.classes)[self.classes]
        behind = self.totals.max() - self.totals
        return table(tree=names, log_likelihood=self.totals, behind=behind, **columns)

    def _fits(self) -> list[AuFit | None]:
        return [fit_au(own / _WHOLE, self.replicates, self.scales) for own in self.wins.T]

    def _tests(self) -> Table:
        if not self.replicates:
            return table(**dict.fromkeys(TESTS, 1.0), replicates=0)
        resampled = np.concatenate(self.scores, axis=1)
        tests = _against_rivals(self.gaps.sum(axis=1), resampled)
        weights = np.exp(resampled - resampled.max(axis=0))
        return table(
            au=list(map(_au, self._fits(), tests["wkh"], tests["wsh"])),
            **tests,
            rell=self.wins[_NATURAL] / _WHOLE / self.replicates,
            elw=(weights / weights.sum(axis=0)).mean(axis=1),
            replicates=self.replicates,
        )


def _against_rivals(totals: NDArray[np.float64], resampled: NDArray[np.float64]) -> Table:
    """KH faces each tree with its strongest rival, and SH with the best in each replicate."""
    centred = resampled - totals[:, None]
    tests = {name: np.empty(len(totals)) for name in ("kh", "sh", "wkh", "wsh")}
    for tree in range(len(totals)):
        leads = np.delete(totals, tree) - totals[tree]
        by_chance = np.delete(centred, tree, axis=0) - centred[tree]
        for prefix in ("", "w"):
            if prefix:
                deviations = np.sqrt(np.einsum("ij,ij->i", by_chance, by_chance)).clip(min=1e-300)
                leads /= deviations
                by_chance /= deviations[:, None]
            rival = leads.argmax()
            tests[f"{prefix}kh"][tree] = np.mean(by_chance[rival] >= leads[rival])
            tests[f"{prefix}sh"][tree] = np.mean(by_chance.max(axis=0) >= leads[rival])
    return tests


def _au(fit: AuFit | None, wkh: float, wsh: float) -> float:
    """Where AU cannot be estimated it is held between two tests that bracket it."""
    if fit is None:
        return wkh
    return fit.p if fit.z_error <= _UNRELIABLE else min(max(fit.p, wkh), wsh)
