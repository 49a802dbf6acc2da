"""One distribution over the amino acids for each site."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from catcore.data.alignment import Alignment
from catcore.data.alphabet import (
    ALPHABETICAL_ORDER,
    PAML_ORDER,
    STATES,
    floor_and_normalise,
    paml_columns,
)
from catcore.data.provenance import Source, digest, located
from catcore.errors import InputError

#: Rows rounded to two decimals still pass. Counts, percentages and shifted columns do not.
_SUM_TOLERANCE = 0.05


class Profiles:
    """`values` has a row for each site, in PAML order, floored at 1e-8 and normalised.

    `order` is that of the given columns: "paml", "alphabetical" or the 20 letters.
    """

    def __init__(self, values: ArrayLike, order: str, source: Source | None = None) -> None:
        given = np.asarray(values, dtype=np.float64)
        if given.ndim != 2 or given.shape[1] != STATES or not len(given):
            raise InputError(f"profiles need a row of 20 values for each site, not {given.shape}")
        rows = given.take(paml_columns(order), axis=1)
        with np.errstate(all="ignore"):
            valid = abs(rows.sum(axis=1) - 1) <= _SUM_TOLERANCE
        if not valid.all() or rows.min() < 0:
            site = int((~valid | (rows.min(axis=1) < 0)).argmax())
            raise InputError(
                f"the profile of site {site + 1} must be 20 frequencies that are not negative "
                "and sum to 1"
            )
        self.values: NDArray[np.float64] = floor_and_normalise(rows)
        self.source = source

    @property
    def sites(self) -> int:
        return len(self.values)

    def check_fit(self, alignment: Alignment) -> None:
        """Refuses profiles of another length, or whose columns are plainly in the wrong order."""
        if self.sites != alignment.sites:
            message = (
                f"{self.sites:,} profiles do not fit an alignment of {alignment.sites:,} sites"
            )
            raise InputError(located(self.source, message))
        if self._fits_better_reordered(alignment):
            message = (
                "the profiles do not fit the alignment, but would with the amino acids in another "
                f"order: .sitefreq has {PAML_ORDER}, and .siteprofiles {ALPHABETICAL_ORDER}"
            )
            raise InputError(located(self.source, message))

    def _fits_better_reordered(self, alignment: Alignment) -> bool:
        step = max(1, self.sites // 2000)
        codes, values = alignment.codes[:200, ::step], self.values[::step]
        seen = np.stack([(codes == state).sum(axis=0) for state in range(STATES)], axis=1)
        seen = seen / np.maximum(seen.sum(axis=1, keepdims=True), 1)
        # Each score is the chance that a site's profile draws a residue seen there.
        given = (values * seen).sum(axis=1)
        swap = paml_columns("alphabetical")
        for columns in (swap, np.argsort(swap)):
            reordered = values[:, columns]
            score = (reordered * seen).sum(axis=1)
            at_random_sites = (reordered.mean(axis=0) * seen.mean(axis=0)).sum()
            gain = score - given
            beyond_chance = gain.sum() > 5 * np.sqrt((gain**2).sum())
            if beyond_chance and score.mean() > 1.2 * max(given.mean(), at_random_sites):
                return True
        return False

    def digest(self) -> str:
        return digest(self.values)

    def __repr__(self) -> str:
        return f"Profiles({self.sites} sites)"


def keff(
    profiles: Profiles | ArrayLike, definition: Literal["simpson", "entropy"] = "simpson"
) -> NDArray[np.float64]:
    """Each profile's effective number of amino acids: 1/Σπ², or exp(entropy)."""
    if not isinstance(profiles, Profiles):
        profiles = Profiles(np.atleast_2d(profiles), "paml")  # The order makes no difference.
    values = profiles.values
    if definition == "simpson":
        return np.asarray(1 / np.einsum("ij,ij->i", values, values))
    if definition == "entropy":
        return np.asarray(np.exp(-np.einsum("ij,ij->i", values, np.log(values))))
    raise InputError(f"the definition of Keff is 'simpson' or 'entropy', not {definition!r}")
