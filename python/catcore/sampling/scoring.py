"""What draws of the sampler say about sites, which need not be those that they were fitted to."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from catcore import _core
from catcore.data.alignment import Alignment
from catcore.data.tree import Tree
from catcore.sampling.draws import Draw

#: How many of the mixture's components a site is pruned under, in each draw.
PRUNED = 8
_FRESH_RANGE = (8, 256)
#: Pairs of site and profile per call to the core, which bounds the memory beside the result.
_PAIRS_AT_ONCE = 1 << 22


class DrawScorer:
    """`tree` is the one that the draws' lengths follow, with its tips in the alignment's order."""

    def __init__(self, alignment: Alignment, tree: Tree, threads: int) -> None:
        self.sites = alignment.sites
        self.native = _core.DrawScorer(
            alignment.codes, (tree.parents, np.zeros(tree.root)), threads
        )

    def pairs(self, draw: Draw, sites: ArrayLike, profiles: ArrayLike) -> NDArray[np.float64]:
        """Each site's log-likelihood under the row of `draw.profiles` beside it, over all rates."""
        return self.native.log_likelihoods(draw.parameters(), _indices(sites), _indices(profiles))

    def all_profiles(self, draw: Draw) -> NDArray[np.float64]:
        """The log-likelihoods of all sites (rows) under all of the draw's profiles (columns)."""
        values = np.empty((len(draw.profiles), self.sites))
        step = max(1, _PAIRS_AT_ONCE // self.sites)
        for first in range(0, len(values), step):
            rows, sites = np.indices(values[first : first + step].shape).reshape(2, -1)
            values[first : first + step].flat[:] = self.pairs(draw, sites, first + rows)
        return values.T

    def substitutions(self, draw: Draw, seed: int) -> NDArray[np.uint32]:
        """Each site's changes of residue in one history, drawn given its column and its profile.

        Branches with no data below them are left out.
        """
        key = [seed, draw.chain, draw.sweep]
        return self.native.substitutions(draw.parameters(), _indices(draw.allocation), key)

    def rates(self, draw: Draw, seed: int) -> NDArray[np.float64]:
        """A gamma rate for each site, drawn given its column and its profile."""
        key = [seed, draw.chain, draw.sweep]
        return self.native.rates(draw.parameters(), _indices(draw.allocation), key)

    def mixture(
        self,
        draw: Draw,
        seed: int,
        *,
        left_out: bool,
        others: Sequence[tuple["DrawScorer", NDArray[np.float64]]] = (),
        pruned: int = PRUNED,
    ) -> NDArray[np.float64]:
        """Each site's log-likelihood as a newcomer to the draw's components, from `pruned` of them.

        It joins one in proportion to its sites, or a new one in proportion to κ, for which some
        fresh profiles stand. With `left_out` the sites are the chain's own, and each is first
        taken out of its component. The likelihood's reciprocal is then unbiased, and otherwise
        the likelihood itself.

        There is a row for this tree, and one for each of the `others`: a scorer of the same sites
        on another tree, with that tree's lengths.
        """
        random = np.random.default_rng([seed, draw.chain, draw.sweep])
        fresh = int(np.clip(draw.concentration, *_FRESH_RANGE))
        profiles = np.concatenate([draw.profiles, random.dirichlet(draw.base, fresh)])
        sizes = np.bincount(draw.allocation, minlength=len(draw.profiles))
        values = self.native.mixture_log_likelihoods(
            replace(draw, profiles=profiles).parameters(),
            [(other.native, lengths.tolist()) for other, lengths in others],
            np.concatenate([sizes, np.full(fresh, draw.concentration / fresh)]),
            _indices(draw.allocation) if left_out else None,
            pruned,
            int(random.integers(2**63)),
        )
        return values.reshape(-1, self.sites)


def _indices(values: ArrayLike) -> NDArray[Any]:
    return np.ascontiguousarray(values, dtype=np.uint32)
