"""The quartets of the CAT-PMSF paper, with two long branches and two short ones."""

import math

import numpy as np

from catcore.data.tree import Tree
from catcore.errors import InputError

TAXA = ("long1", "short1", "long2", "short2")
#: The inner node of each taxon. Long branches lie apart in the first type, and join in the second.
_PARENTS = {"felsenstein": (4, 4, 5, 5), "farris": (4, 5, 4, 5)}
TREE_TYPES = tuple(_PARENTS)


def quartet(kind: str, p: float, q: float, internal: float | None = None) -> Tree:
    """Long branches have length `p` and short ones `q`, as has the `internal` one by default."""
    if kind not in _PARENTS:
        raise InputError(f"the tree type is 'felsenstein' or 'farris', not {kind!r}")
    half = (q if internal is None else internal) / 2
    if not all(0 <= length < math.inf for length in (p, q, half)):
        raise InputError(f"a quartet's lengths must be finite and not negative, not {p} and {q}")
    return Tree(TAXA, np.array([*_PARENTS[kind], 6, 6]), np.array([p, q, p, q, half, half]))
