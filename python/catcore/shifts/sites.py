"""Which sites are tested, and how much data each clade has there."""

import numpy as np
from numpy.typing import NDArray

from catcore.data.alignment import Alignment
from catcore.data.alphabet import STATES
from catcore.data.clades import Clades
from catcore.data.tree import Tree

ONE_CLADE = "data in fewer than two clades"
CONSTANT = "constant"
UNINFORMATIVE = "not parsimony-informative"


def informative_sites(alignment: Alignment) -> NDArray[np.bool_]:
    """Whether each site has two residues that each occur twice. B, Z and J count as missing."""
    return np.asarray((_state_counts(alignment.codes) >= 2).sum(axis=0) >= 2)


def reasons_left_out(alignment: Alignment, clades: Clades) -> NDArray[np.object_]:
    """Why each site is not tested, and "" where it is. Only the taxa in clades count."""
    own = alignment.subset(clades.rows(alignment))
    reasons = np.full(alignment.sites, "", dtype=object)
    reasons[~informative_sites(own)] = UNINFORMATIVE
    reasons[(_state_counts(own.codes) > 0).sum(axis=0) == 1] = CONSTANT
    reasons[(residue_counts(alignment, clades) > 0).sum(axis=0) < 2] = ONE_CLADE
    return reasons


def tested_sites(alignment: Alignment, clades: Clades) -> NDArray[np.intp]:
    """The informative sites with data in two clades or more, as indices from 0."""
    return np.flatnonzero(reasons_left_out(alignment, clades) == "")


def residue_counts(alignment: Alignment, clades: Clades) -> NDArray[np.int32]:
    """Clade by site: the taxa that have a residue."""
    parts = (alignment.codes[clades.rows(alignment, name)] < STATES for name in clades.names)
    return np.array([part.sum(axis=0) for part in parts], dtype=np.int32)


def compositions(
    alignment: Alignment, clades: Clades, sites: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Clade by amino acid: the frequencies among all of a clade's residues at these sites."""
    parts = (alignment.codes[clades.rows(alignment, name)][:, sites] for name in clades.names)
    counts = np.array([_state_counts(part).sum(axis=1) for part in parts])
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))


def spanned_shares(alignment: Alignment, tree: Tree) -> NDArray[np.float64]:
    """For each site, the share of the tree's length on which the sampler counts substitutions.

    That is the branches with data below them. It is 0 where fewer than two taxa have data.
    """
    below = np.zeros((tree.root + 1, alignment.sites), dtype=np.int32)
    below[: tree.tips] = alignment.codes < STATES
    for node, parent in enumerate(tree.parents.tolist()):
        below[parent] += below[node]
    spanned = np.zeros(alignment.sites)
    for length, count in zip(tree.lengths.tolist(), below[:-1], strict=True):
        spanned += length * (count > 0)
    return np.where(below[-1] > 1, spanned / tree.lengths.sum(), 0)


def _state_counts(codes: NDArray[np.uint8]) -> NDArray[np.int32]:
    return np.array([(codes == state).sum(axis=0, dtype=np.int32) for state in range(STATES)])
