"""What the adequacy checks measure in an alignment, real or simulated."""

import numpy as np
from numpy.typing import NDArray

from catcore import _core
from catcore.data.alignment import Alignment
from catcore.data.alphabet import STATES, UNKNOWN
from catcore.data.tree import Tree

MEANINGS = {
    "diversity": "Distinct residues per site",
    "homoplasy": "Repeated changes per site",
    "composition": "Largest deviation of a taxon",
}
#: As in PhyloBayes, z is positive where a model errs in the usual way: it simulates too many
#: residues at a site, too little homoplasy, and taxa that are too much alike.
SIGNS = (-1, 1, 1)


def without_ambiguity(alignment: Alignment) -> Alignment:
    """The sampler takes B, Z and J as missing, so every model that it is compared with must."""
    codes = np.where(alignment.codes < STATES, alignment.codes, np.uint8(UNKNOWN))
    return Alignment(alignment.names, codes)


def measured(alignment: Alignment, tree: Tree, threads: int) -> NDArray[np.float64]:
    """The statistics of `MEANINGS`, and then each taxon's deviation in composition.

    Homoplasy is the parsimony changes on the tree beyond the first to each residue. A deviation
    is the sum of squared differences from the taxa's mean frequencies.
    """
    branches = tree.parents, np.zeros(tree.root)
    sites, residues, changes = _core.parsimony_totals(alignment.codes, branches, threads)
    counts = np.array([np.bincount(row, minlength=STATES)[:STATES] for row in alignment.codes])
    has_data = counts.any(axis=1)
    frequencies = counts[has_data] / counts[has_data].sum(axis=1, keepdims=True)
    deviations = np.zeros(alignment.taxa)
    deviations[has_data] = ((frequencies - frequencies.mean(axis=0)) ** 2).sum(axis=1)
    overall = residues / sites, (changes - residues + sites) / sites, deviations.max()
    return np.concatenate([overall, deviations])
