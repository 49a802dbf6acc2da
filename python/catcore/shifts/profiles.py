"""Stable profiles, the common profiles that they cluster into, and how profiles are described."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from catcore.data.alphabet import PAML_ORDER, STATES
from catcore.errors import InputError
from catcore.sampling import Draw

DEFAULT_COUNT = 25
CLASSES = {"small": "AGPST", "aliphatic": "ILMV", "aromatic": "FWY", "charged": "DEHKR"}
OTHER = "other"

#: Kyte and Doolittle 1982, in PAML order.
HYDROPATHY = np.array(
    [
        *(1.8, -4.5, -3.5, -3.5, 2.5, -3.5, -3.5, -0.4, -3.2, 4.5),
        *(3.8, -3.9, 1.9, 2.8, -1.6, -0.8, -0.7, -0.9, -1.3, 4.2),
    ]
)

#: A profile that is in over half of the draws is all but sure to be in one of this many.
_SEEDING_DRAWS = 12


@dataclass(frozen=True)
class Stability:
    """When a profile of the CAT mixture is stable. The defaults are Roure and Philippe's."""

    #: The largest sum of squared frequency differences between two draws of one profile.
    distance: float = 0.035
    #: A component with fewer sites does not count.
    sites: int = 4
    #: It must be in more than this share of the draws.
    share: float = 0.5

    def __post_init__(self) -> None:
        if not (0 < self.distance <= 2 and self.sites >= 1 and 0 < self.share < 1):
            raise InputError(
                "a stable profile needs a distance above 0 and up to 2, at least 1 site, and a "
                f"share of the draws between 0 and 1, not {self.distance}, {self.sites} and "
                f"{self.share}"
            )


@dataclass(frozen=True, eq=False, repr=False)
class ProfileSet:
    """`values` has a row for each profile, in PAML order. `sizes` are its sites, or its weight."""

    values: NDArray[np.float64]
    sizes: NDArray[np.float64]
    #: For each clade that the set was learnt from, `values` as the other clades alone give them.
    held_out: tuple[NDArray[np.float64], ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    def for_clade(self, clade: int) -> NDArray[np.float64]:
        """Profiles that were fitted to a clade's own noise would make it seem to differ."""
        return self.held_out[clade] if self.held_out else self.values

    @property
    def names(self) -> list[str]:
        """As by `profile_name`, with a number from the second use of a name on."""
        uses: Counter[str] = Counter()
        names = []
        for name in map(profile_name, self.values):
            uses[name] += 1
            names.append(name if uses[name] == 1 else f"{name}{uses[name]}")
        return names

    @property
    def classes(self) -> list[str]:
        return [profile_class(profile) for profile in self.values]

    @property
    def hydropathy(self) -> NDArray[np.float64]:
        return np.asarray((self.values * HYDROPATHY).sum(axis=1))

    def __repr__(self) -> str:
        return f"ProfileSet({', '.join(self.names)})"


def profile_name(profile: ArrayLike) -> str:
    """The residues from 0.1 up, in capitals from 0.4 up, and `x` if there are none."""
    pairs = sorted(zip(PAML_ORDER, np.asarray(profile).tolist(), strict=True))
    return "".join(a if value >= 0.4 else a.lower() for a, value in pairs if value >= 0.1) or "x"


def profile_class(profile: ArrayLike) -> str:
    """The class that holds both of the two commonest residues."""
    top = {PAML_ORDER[state] for state in np.argsort(-np.asarray(profile), kind="stable")[:2]}
    return next((name for name, letters in CLASSES.items() if top.issubset(letters)), OTHER)


def stable_profiles(draws: Sequence[Draw], stability: Stability | None = None) -> ProfileSet:
    """The profiles that recur in the draws of a CAT run, each with its mean number of sites.

    Components are tried as seeds from the largest down. A seed moves to the mean of the components
    near it, and claims those near that mean if they come from enough draws.
    """
    rule = stability or Stability()
    sizes = np.concatenate([np.bincount(d.allocation, minlength=len(d.profiles)) for d in draws])
    origins = np.repeat(np.arange(len(draws)), [len(draw.profiles) for draw in draws])
    counted = sizes >= rule.sites
    profiles = np.concatenate([draw.profiles for draw in draws])[counted].astype(np.float64)
    sizes, origins = sizes[counted].astype(np.float64), origins[counted]
    norms, is_free = np.einsum("ij,ij->i", profiles, profiles), np.ones(len(sizes), dtype=bool)

    def near(centre: NDArray[np.float64]) -> NDArray[np.bool_]:
        # einsum, unlike BLAS, gives the same bits on any number of threads.
        distances = norms - 2 * np.einsum("ij,j->i", profiles, centre) + (centre**2).sum()
        return np.asarray(is_free & (distances <= rule.distance))

    seeds = np.flatnonzero(origins % max(1, len(draws) // _SEEDING_DRAWS) == 0)
    found, totals = [], []
    for seed in seeds[np.argsort(-sizes[seeds], kind="stable")]:
        if is_free[seed]:
            members = near(_mean(profiles, sizes, near(profiles[seed])))
            if len(np.unique(origins[members])) > rule.share * len(draws):
                found.append(_mean(profiles, sizes, members))
                totals.append(sizes[members].sum() / len(draws))
                is_free &= ~members
    return ProfileSet(np.array(found).reshape(-1, STATES), np.array(totals))


def common_profiles(
    stable: Sequence[ProfileSet], count: int = DEFAULT_COUNT, distance: float = Stability.distance
) -> ProfileSet:
    """Clusters profiles by UPGMA until `count` are left, and averages each cluster by its sites.

    `stable` has a set for each clade. A clade prefers its own version of a profile, which was
    fitted to its sites, and those then seem to have changed. So versions are joined first, however
    few clusters that leaves: two clusters within `distance`, or within four times that (where two
    profiles can match the same draw) if one has a single clade. The largest cluster comes first.
    """
    profiles = np.concatenate([each.values for each in stable])
    sizes = np.concatenate([each.sizes for each in stable])
    clades = np.repeat(np.arange(len(stable)), [len(each) for each in stable])
    distances = np.array([((profiles - profile) ** 2).sum(axis=1) for profile in profiles])
    distances[np.diag_indices(len(profiles), distances.ndim)] = np.inf
    clusters = np.arange(len(profiles))
    reach = np.full(len(profiles), distance * (4 if len(stable) > 1 else 1))
    for left in range(len(profiles), 1, -1):
        nearest = distances.min(axis=1)
        is_version = nearest <= reach
        if left <= count and not is_version.any():
            break
        a = np.where(is_version | ~is_version.any(), nearest, np.inf).argmin()
        b = distances[a].argmin()
        members = np.array([(clusters == a).sum(), (clusters == b).sum()])
        distances[a] = distances[:, a] = np.average(distances[[a, b]], axis=0, weights=members)
        distances[b] = distances[:, b] = np.inf
        clusters[clusters == b] = a
        if np.ptp(clades[clusters == a]):
            reach[a] = distance
    groups = sorted(
        (clusters == cluster for cluster in np.unique(clusters)), key=lambda own: -sizes[own].sum()
    )

    def means(is_used: NDArray[np.bool_]) -> NDArray[np.float64]:
        members = (own & is_used if (own & is_used).any() else own for own in groups)
        return np.array([_mean(profiles, sizes, own) for own in members]).reshape(-1, STATES)

    held_out = tuple(means(clades != clade) for clade in range(len(stable)))
    return ProfileSet(means(clades >= 0), np.array([sizes[own].sum() for own in groups]), held_out)


def _mean(
    profiles: NDArray[np.float64], sizes: NDArray[np.float64], members: NDArray[Any]
) -> NDArray[np.float64]:
    return np.asarray(np.average(profiles[members], axis=0, weights=sizes[members]))
