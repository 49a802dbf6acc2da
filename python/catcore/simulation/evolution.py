"""Evolves sites whose profiles and rates are given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from catcore import _core
from catcore.data.alignment import Alignment
from catcore.data.alphabet import STATES, UNKNOWN
from catcore.data.names import find_names
from catcore.data.provenance import located
from catcore.data.tree import Tree
from catcore.errors import InputError

if TYPE_CHECKING:
    from catcore.sampling import Draw

Seed = int | Sequence[int]


class Evolved(NamedTuple):
    alignment: Alignment
    #: The true number at each site, those on the way to gaps included.
    substitutions: NDArray[np.uint32]


@dataclass(frozen=True, eq=False)
class Process:
    """What all sites share. Each goes from a to b at rate * exchangeability(a, b) * profile(b)."""

    tree: Tree
    exchangeabilities: NDArray[np.float64]
    #: Whether each site's matrix is scaled to one substitution per unit of length.
    normalise: bool = True
    #: The nodes at the top of whose branches sites may take another profile.
    shift_nodes: tuple[int, ...] = ()
    gaps: Alignment | None = None

    def __post_init__(self) -> None:
        if np.isnan(self.tree.lengths).any():
            message = "a simulation needs a length on every branch of the tree"
            raise InputError(located(self.tree.source, message))
        if not all(0 <= node < self.tree.root for node in self.shift_nodes):
            raise InputError("a shift needs a node that has a branch above it")
        if self.gaps is not None:
            self.tree.for_taxa(self.gaps.names)

    def run(
        self,
        profiles: NDArray[np.float64],
        allocation: NDArray[np.uint32],
        rates: NDArray[np.float64],
        key: Sequence[int],
        threads: int,
        first: int = 0,
    ) -> tuple[NDArray[np.uint8], NDArray[np.uint32]]:
        """Codes and substitution counts of the sites after the `first`, a multiple of the block.

        `allocation` has a row of indices of `profiles` for the root, then one for each shift.
        """
        codes = np.empty((self.tree.tips, len(rates)), dtype=np.uint8)
        substitutions = np.empty(len(rates), dtype=np.uint32)
        _core.evolve(
            codes,
            substitutions,
            tree=(self.tree.parents, self.tree.lengths),
            regimes=self._regimes,
            exchangeabilities=self.exchangeabilities,
            normalise=self.normalise,
            first=first,
            profiles=np.ascontiguousarray(profiles),
            allocation=np.ascontiguousarray(allocation),
            rates=np.ascontiguousarray(rates),
            key=key,
            threads=threads,
        )
        if self.gaps is not None:
            real = self.gaps.codes[self._gap_rows, first : first + len(rates)]
            # UNKNOWN is the highest code.
            np.maximum(codes, (real == UNKNOWN) * np.uint8(UNKNOWN), out=codes)
        return codes, substitutions

    @cached_property
    def _regimes(self) -> list[int]:
        own = {node: row for row, node in enumerate(self.shift_nodes, 1)}
        regimes, parents = [0] * (self.tree.root + 1), self.tree.parents.tolist()
        for node in reversed(range(self.tree.root)):
            regimes[node] = own.get(node, regimes[parents[node]])
        return regimes[:-1]

    @cached_property
    def _gap_rows(self) -> NDArray[np.intp]:
        assert self.gaps is not None
        return np.array(find_names(self.tree.names, self.gaps.names))


def evolve(
    tree: Tree,
    exchangeabilities: ArrayLike,
    profiles: ArrayLike,
    rates: ArrayLike,
    *,
    allocation: ArrayLike | None = None,
    shifts: Mapping[int, ArrayLike] | None = None,
    normalise: bool = True,
    gaps: Alignment | None = None,
    seed: Seed,
    threads: int = 1,
) -> Evolved:
    """Simulates a site for each of `rates`. Arrays are in PAML order.

    `allocation` is each site's row of `profiles`, by default a row for each site. `shifts` gives
    other allocations, which hold from the top of a node's branch downwards. Without `normalise`
    the matrix is used as it is, which is CAT's form. Cells that `gaps` lacks are left empty.
    """
    profiles, rates = np.asarray(profiles, np.float64), np.asarray(rates, np.float64)
    if profiles.ndim != 2 or profiles.shape[1] != STATES:
        raise InputError(f"profiles need rows of 20 values, not {profiles.shape}")
    shifts = shifts or {}
    rows = [np.arange(len(profiles)) if allocation is None else allocation, *shifts.values()]
    if any(np.shape(row) != rates.shape for row in rows):
        raise InputError("each site needs a profile and a rate")
    if gaps is not None and gaps.sites != len(rates):
        raise InputError(f"the gaps are those of {gaps.sites:,} sites, not {len(rates):,}")
    matrix = np.asarray(exchangeabilities, np.float64)
    codes, substitutions = Process(tree, matrix, normalise, tuple(shifts), gaps).run(
        profiles, np.array(rows).astype(np.uint32), rates, _key(seed), threads
    )
    return Evolved(Alignment(tree.names, codes), substitutions)


def simulate_draw(
    guide: Tree,
    draw: "Draw",
    *,
    rates: ArrayLike | None = None,
    gaps: Alignment | None = None,
    seed: Seed,
    threads: int = 1,
) -> Evolved:
    """A posterior predictive replicate, in which each site keeps its profile.

    A draw holds no rates, so they come from its gamma law unless they are given.
    """
    if rates is None:
        random = np.random.default_rng(_key(seed))
        rates = random.choice(_core.gamma_rates(draw.alpha, 4), len(draw.allocation))
    return evolve(
        Tree(guide.names, guide.parents, draw.lengths),
        draw.exchangeabilities,
        draw.profiles,
        rates,
        allocation=draw.allocation,
        normalise=False,
        gaps=gaps,
        seed=seed,
        threads=threads,
    )


def _key(seed: Seed) -> list[int]:
    return [int(part) for part in seed] if isinstance(seed, Sequence) else [int(seed)]
