"""All that defines a simulation but its seed, and the drawing of its sites, a piece at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from catcore import _core
from catcore.data.mixture import Mixture
from catcore.data.model import Model
from catcore.data.profiles import Profiles
from catcore.data.provenance import Input, digest
from catcore.io.profile_stream import ProfileStream
from catcore.io.site_values import SiteRows
from catcore.simulation.evolution import Process

#: A mixture is drawn from, and the others are given site by site.
ProfileSource = Mixture | Profiles | ProfileStream

_PIECE_CELLS = 4_000_000
_PIECE_BLOCKS = (4, 64)


class Shifts(NamedTuple):
    """The same sites switch on each of the process's shift branches."""

    share: float
    profiles: Mixture
    #: Whether a site takes the same new profile on all of them.
    convergent: bool


class Piece(NamedTuple):
    """The truth about a run of sites."""

    first: int
    profiles: NDArray[np.float64]
    #: Rows of `profiles`: each site's at the root, then below each shift.
    allocation: NDArray[np.uint32]
    rates: NDArray[np.float64]

    def site_profiles(self, regime: int = 0) -> NDArray[np.float64]:
        return np.asarray(self.profiles.take(self.allocation[regime], axis=0))


@dataclass(frozen=True, eq=False)
class Design:
    process: Process
    sites: int
    #: It names the simulation, and gives the law of the rates unless they are given.
    model: Model
    profiles: ProfileSource
    rates: SiteRows | None = None
    shifts: Shifts | None = None

    @property
    def piece_size(self) -> int:
        """Small enough for the cache and for Ctrl-C, and large enough for few writes per taxon."""
        tree, block = self.process.tree, _core.SIMULATION_BLOCK
        blocks = _PIECE_CELLS / (tree.tips + tree.lengths.sum()) / block
        return block * int(np.clip(blocks, *_PIECE_BLOCKS))

    def pieces(self, seed: int, replicate: int) -> Iterator[Piece]:
        """Profiles, rates and shifts each have a stream, so changing one leaves the others."""
        for_profiles, for_rates, for_shifts = np.random.default_rng([seed, replicate]).spawn(3)
        size, weights, classes = self.piece_size, *self.model.rate_classes()
        to_shift = round(self.shifts.share * self.sites) if self.shifts else 0
        for first, table in zip(range(0, self.sites, size), self._tables(size), strict=False):
            count = min(size, self.sites - first)
            allocation = np.empty((1 + len(self.process.shift_nodes), count), dtype=np.uint32)
            if isinstance(self.profiles, Mixture):
                allocation[:] = _picked(self.profiles.weights, for_profiles.random(count))
            else:
                allocation[:] = np.arange(count)
            if self.rates is None:
                rates = classes[_picked(weights, for_rates.random(count))]
            else:
                rates = self.rates.values[0, first : first + count]
            if to_shift:
                here = for_shifts.hypergeometric(to_shift, self.sites - first - to_shift, count)
                table = self._shift(table, allocation, here, for_shifts)
                to_shift -= here
            yield Piece(first, table, allocation, rates)

    def evolved(
        self, seed: int, replicate: int, threads: int
    ) -> Iterator[tuple[Piece, NDArray[np.uint8], NDArray[np.uint32]]]:
        """Each piece with its residue codes and its counts of substitutions."""
        for piece in self.pieces(seed, replicate):
            sites = piece.profiles, piece.allocation, piece.rates
            yield piece, *self.process.run(*sites, [seed, replicate], threads, piece.first)

    def truth(self, piece: Piece, substitutions: NDArray[np.uint32]) -> dict[str, NDArray[Any]]:
        """The columns of sites.tsv after `site`: two of fractions, then whole numbers."""
        own = piece.site_profiles()
        columns: dict[str, NDArray[Any]] = {
            "keff": 1 / np.einsum("ij,ij->i", own, own),
            "rate": piece.rates,
            "substitutions": substitutions.astype(np.int64),
        }
        if isinstance(self.profiles, Mixture):
            columns["component"] = piece.allocation[0].astype(np.int64) + 1
        if self.shifts:
            columns["shifted"] = (piece.allocation[1] != piece.allocation[0]).astype(np.int64)
        return columns

    def inputs(self) -> dict[str, Input | None]:
        return {
            "tree": self.process.tree,
            "model": self.model,
            "profiles": self.profiles,
            "rates": self.rates,
            "gaps": self.process.gaps,
            "shift profiles": self.shifts and self.shifts.profiles,
        }

    def settings(self) -> dict[str, Any]:
        tree, shifts = self.process.tree, self.shifts
        return {
            "model": self.model.name,
            "sites": self.sites,
            "profiles": "drawn" if isinstance(self.profiles, Mixture) else "site by site",
            "rates": "drawn" if self.rates is None else "site by site",
            "normalised": self.process.normalise,
            # An input's digest ignores the root, which matters to the draws and to the shifts.
            "rooted_tree": digest(tree.parents, tree.lengths, self.process.shift_nodes)[:16],
            "shift_share": shifts and shifts.share,
            "convergent": shifts and shifts.convergent,
        }

    def _tables(self, size: int) -> Iterator[NDArray[np.float64]]:
        source = self.profiles
        if isinstance(source, Mixture):
            return repeat(source.profiles)
        if isinstance(source, ProfileStream):
            return source.pieces(size)
        return (source.values[first : first + size] for first in range(0, self.sites, size))

    def _shift(
        self,
        table: NDArray[np.float64],
        allocation: NDArray[np.uint32],
        count: int,
        random: "np.random.Generator",  # Unquoted, it would import numpy.random.
    ) -> NDArray[np.float64]:
        """Gives `count` sites new rows in `allocation`, and returns the table that has them."""
        assert self.shifts is not None
        new = self.shifts.profiles
        sites = random.choice(allocation.shape[1], count, replace=False)
        uniform = random.random((1 if self.shifts.convergent else len(allocation) - 1, count))
        if new is not self.profiles:
            allocation[1:, sites] = np.uint32(len(table)) + _picked(new.weights, uniform)
            return np.concatenate([table, new.profiles])
        # The draw steps over the site's own component, so that a shift is always a change.
        old = allocation[0, sites]
        uniform *= 1 - new.weights[old]
        uniform += (uniform >= (np.cumsum(new.weights) - new.weights)[old]) * new.weights[old]
        allocation[1:, sites] = _picked(new.weights, uniform)
        return table


def _picked(weights: NDArray[np.float64], uniform: NDArray[np.float64]) -> NDArray[Any]:
    bounds = np.cumsum(weights)[:-1]
    if len(bounds) > 100:
        return np.searchsorted(bounds, uniform, side="right")
    # Among few bounds, comparing with all is quicker than a search whose branches are random.
    passed = np.zeros(uniform.shape, dtype=np.uint8)
    for bound in bounds:
        passed += (uniform >= bound).view(np.uint8)
    return passed
