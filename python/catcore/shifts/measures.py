"""What affiliations say about each site and each pair of clades."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from catcore import _core
from catcore.data.alignment import Alignment
from catcore.data.alphabet import STATES, UNKNOWN
from catcore.shifts.profiles import ProfileSet
from catcore.shifts.statistics import matched_p_values

#: An affiliation is stable if its probability is above this.
DEFAULT_THRESHOLD = 0.75
#: FDP counts a site if it has this many substitutions in each of the two clades.
LEAST_SUBSTITUTIONS = 2


class Differences(NamedTuple):
    """Counts of sites, for each pair of clades in the order of `itertools.combinations`."""

    identical: NDArray[np.int64]
    different: NDArray[np.int64]
    #: Those of the different ones whose two profiles are of different classes.
    crossing: NDArray[np.int64]

    @property
    def fdp(self) -> NDArray[np.float64]:
        """The frequency of different profiles, and NaN where no site counts."""
        return share(self.different, self.different + self.identical)


@dataclass(frozen=True, eq=False, repr=False)
class Measures:
    """All that later steps need of one alignment's affiliations.

    Arrays are clade by tested site, unless they say otherwise.
    """

    #: The tested sites, as indices from 0 in the alignment.
    sites: NDArray[np.intp]
    #: The taxa that have a residue.
    residues: NDArray[np.int32]
    #: Posterior means.
    substitutions: NDArray[np.float64]
    #: The likeliest profile and its probability, which is 0 without data.
    profile: NDArray[np.int16]
    probability: NDArray[np.float64]
    #: PHS, the mean hydropathy of the profile, and NaN without data.
    hydropathy: NDArray[np.float64]
    #: One for each site.
    neg_log_pip: NDArray[np.float64]
    heterotachy_p: NDArray[np.float64]
    #: Clade by profile: the summed probabilities, and the same of each site's mean over clades.
    counts: NDArray[np.float64]
    expected: NDArray[np.float64]
    #: Clade by amino acid: the frequencies at the tested sites.
    composition: NDArray[np.float64]

    @property
    def site_substitutions(self) -> NDArray[np.float64]:
        """Summed over clades, so that a change between two clades does not count."""
        return np.asarray(self.substitutions.sum(axis=0))

    @property
    def hydropathy_sd(self) -> NDArray[np.float64]:
        """The sample standard deviation of each site's PHS over the clades that have data."""
        return np.asarray(np.nanstd(self.hydropathy, axis=0, ddof=1))

    @property
    def composition_distances(self) -> NDArray[np.float64]:
        """For each pair of clades, half the summed differences of their frequencies."""
        return np.array([abs(a - b).sum() / 2 for a, b in combinations(self.composition, 2)])

    def stable(self, threshold: float = DEFAULT_THRESHOLD) -> NDArray[np.int16]:
        """The profile where the affiliation is stable, and -1 elsewhere."""
        return np.where(self.probability > threshold, self.profile, -1)

    def differences(
        self,
        classes: Sequence[str],
        threshold: float = DEFAULT_THRESHOLD,
        least_substitutions: float = LEAST_SUBSTITUTIONS,
        kept: NDArray[np.bool_] | None = None,
    ) -> Differences:
        """`classes` has one for each profile. `kept` limits the count to some tested sites."""
        stable, kinds = self.stable(threshold), np.unique(classes, return_inverse=True)[1]
        counted = (stable >= 0) & (self.substitutions >= least_substitutions)
        counted &= True if kept is None else kept
        counts = []
        for a, b in combinations(range(len(stable)), 2):
            first, second = (stable[clade, counted[a] & counted[b]] for clade in (a, b))
            cases = (first == second, first != second, kinds[first] != kinds[second])
            counts.append([case.sum() for case in cases])
        return Differences(*np.array(counts, dtype=np.int64).T)

    def p_values(self, nulls: Sequence["Measures"]) -> NDArray[np.float64]:
        """The chance of so low a PIP at a null site of like rate and coverage."""
        scores = np.concatenate([null.neg_log_pip for null in nulls])
        traits = np.concatenate([null._traits() for null in nulls])
        return matched_p_values(self.neg_log_pip, self._traits(), scores, traits)

    def recoding(self, threshold: float = DEFAULT_THRESHOLD) -> NDArray[np.intp]:
        """The up to 20 profiles with the most stable affiliations, which become the letters."""
        stable = self.stable(threshold)
        counts = np.bincount(stable[stable >= 0])
        return np.argsort(-counts, kind="stable")[: min(STATES, int(np.count_nonzero(counts)))]

    def recoded_codes(self, threshold: float = DEFAULT_THRESHOLD) -> NDArray[np.uint8]:
        """Each stable affiliation as the amino acid that stands for its profile."""
        recoding = self.recoding(threshold)
        letters = np.full(self.counts.shape[1] + 1, UNKNOWN, dtype=np.uint8)
        letters[recoding] = np.arange(len(recoding))
        return np.asarray(letters[self.stable(threshold)])

    def recoded(self, clades: Sequence[str], threshold: float = DEFAULT_THRESHOLD) -> Alignment:
        """One sequence for each of three or more clades, with a column for each tested site."""
        return Alignment(tuple(clades), self.recoded_codes(threshold))

    def __repr__(self) -> str:
        return f"Measures({len(self.residues)} clades, {len(self.sites)} sites)"

    def _traits(self) -> NDArray[np.float64]:
        has_data = self.residues > 0
        fewest = np.where(has_data, self.residues, np.inf).min(axis=0)
        coverage = (has_data.sum(axis=0), self.residues.sum(axis=0), fewest)
        return np.column_stack([self.site_substitutions, *coverage])


@dataclass(frozen=True, eq=False, repr=False)
class Affiliations:
    """Each tested site's posterior over a fixed set of profiles, in each clade."""

    profiles: ProfileSet
    #: The tested sites, as indices from 0 in the alignment.
    sites: NDArray[np.intp]
    #: Clade by site by profile.
    log_probabilities: NDArray[np.float32]
    #: Clade by site: posterior mean substitutions, the taxa that have a residue, and the share of
    #: the clade's tree that leads to those.
    substitutions: NDArray[np.float64]
    residues: NDArray[np.int32]
    spans: NDArray[np.float64]
    #: Clade by amino acid: the frequencies at the tested sites.
    composition: NDArray[np.float64]

    def measures(self) -> Measures:
        has_data = self.residues > 0
        chances = np.exp(self.log_probabilities) * has_data[:, :, None]
        means = chances.sum(axis=0, dtype=np.float64) / has_data.sum(axis=0)[:, None]
        scores = np.einsum("csk,k->cs", chances, self.profiles.hydropathy)
        substitutions = self.substitutions * (self.residues > 1)
        return Measures(
            sites=self.sites,
            residues=self.residues,
            substitutions=substitutions,
            profile=chances.argmax(axis=2).astype(np.int16),
            probability=chances.max(axis=2).astype(np.float64),
            hydropathy=np.where(has_data, scores, np.nan),
            neg_log_pip=neg_log_pip(self.log_probabilities, has_data),
            heterotachy_p=heterotachy(substitutions, self.spans),
            counts=chances.sum(axis=1, dtype=np.float64),
            expected=np.einsum("cs,sk->ck", has_data, means),
            composition=self.composition,
        )

    def __repr__(self) -> str:
        clades, sites, profiles = self.log_probabilities.shape
        return f"Affiliations({clades} clades, {sites} sites, {profiles} profiles)"


def neg_log_pip(
    log_probabilities: NDArray[np.floating[Any]], has_data: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """-ln of the probability that a site has one profile in all the clades that have data."""
    joint = log_probabilities.sum(axis=0, dtype=np.float64, where=has_data[:, :, None])
    return np.asarray(np.maximum(-log_sum_exp(joint), 0) + 0.0)


def heterotachy(
    substitutions: NDArray[np.float64], spans: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Each site's χ² p-value for having its substitutions spread over clades as all sites do.

    Both are clade by site. Where taxa are missing, a clade is due less by the share of its tree
    that is left. It is NaN for a site without substitutions, or without two clades to hold them.
    """
    seen = substitutions * (spans > 0)
    due = spans * np.nan_to_num(share(seen.sum(axis=1), spans.sum(axis=1)))[:, None]
    due *= np.nan_to_num(share(seen.sum(axis=0), due.sum(axis=0)))
    statistics = np.nansum(share((seen - due) ** 2, due), axis=0)
    return _core.chi_square_tail(statistics, (due > 0).sum(axis=0) - 1.0)


def log_sum_exp(logs: NDArray[np.floating[Any]]) -> NDArray[np.floating[Any]]:
    """Over the last axis."""
    largest = logs.max(axis=-1, keepdims=True)
    return np.asarray(largest[..., 0] + np.log(np.exp(logs - largest).sum(axis=-1)))


def share(part: Any, whole: Any) -> NDArray[np.float64]:
    """NaN where the whole is zero."""
    return np.asarray(part / np.where(whole > 0, whole, np.nan))
