"""The gene that each site belongs to."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from catcore.data.provenance import Source, digest
from catcore.errors import InputError

UNASSIGNED = "(no gene)"


@dataclass(frozen=True, eq=False, repr=False)
class Genes:
    names: tuple[str, ...]
    #: Each site's index in `names`.
    of_site: NDArray[np.intp]
    source: Source | None = None

    @classmethod
    def from_sites(
        cls, genes: Mapping[str, ArrayLike], sites: int, source: Source | None = None
    ) -> "Genes":
        """Takes each gene's site numbers, from 1. Sites in no gene make a last group."""
        names, of_site = list(map(str, genes)), np.full(sites, len(genes), dtype=np.intp)
        for index, (name, given) in enumerate(genes.items()):
            numbers = np.asarray(given)
            if numbers.ndim != 1 or not numbers.size or numbers.dtype.kind not in "iu":
                raise InputError(f"gene {name!r} needs a list of site numbers")
            if numbers.min() < 1 or numbers.max() > sites:
                raise InputError(f"gene {name!r} reaches outside sites 1 to {sites:,}")
            if (taken := numbers[of_site[numbers - 1] < index]).size:
                other = names[of_site[taken[0] - 1]]
                raise InputError(f"site {taken[0]} is in two genes, {other!r} and {name!r}")
            of_site[numbers - 1] = index
        if (of_site == len(genes)).any():
            names.append(UNASSIGNED)
        return cls(tuple(names), of_site, source)

    def provenance(self) -> dict[str, str]:
        content = digest(self.names, self.of_site.astype(np.int64))
        return {**(self.source._asdict() if self.source else {}), "content": content}

    def __repr__(self) -> str:
        return f"Genes({len(self.names)} genes, {len(self.of_site)} sites)"
