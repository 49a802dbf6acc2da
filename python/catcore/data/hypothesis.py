"""A named claim about the tree."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from catcore.data.names import find_names, listed
from catcore.data.provenance import Source
from catcore.data.tree import Tree
from catcore.errors import InputError


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """The trees that have the splits of `tree`, whose tips are in the alignment's order."""

    name: str
    tree: Tree
    #: Whether only one topology does, so that there is nothing to search for.
    is_complete: bool

    @classmethod
    def from_tree(cls, name: str, tree: Tree, taxa: Sequence[str]) -> "Hypothesis":
        tree = tree.for_taxa([taxa[row] for row in _rows(name, tree.names, taxa)]).unrooted()
        is_complete = tree.root == 2 * len(taxa) - 3
        if not is_complete and not tree.splits():
            raise InputError(
                f"hypothesis {name!r} has no inner branch, so it claims nothing: a clade needs "
                "two taxa inside it and two outside, as in ((A,B),C,D);"
            )
        return cls(name, tree, is_complete)

    @classmethod
    def from_clade(
        cls, name: str, clade: Sequence[str], taxa: Sequence[str], source: Source | None = None
    ) -> "Hypothesis":
        rows, count = _rows(name, clade, taxa), len(taxa)
        if not 2 <= len(rows) <= count - 2:
            raise InputError(
                f"hypothesis {name!r} claims nothing: a clade needs two taxa inside it and two "
                f"outside, and this has {len(rows)} of the {count}"
            )
        parents = np.full(count + 1, count + 1)
        parents[rows] = count
        tree = Tree(tuple(taxa), parents, np.full(count + 1, np.nan), source=source)
        return cls.from_tree(name, tree, taxa)

    @property
    def source(self) -> Source | None:
        return self.tree.source

    def digest(self) -> str:
        return self.tree.digest()

    def allows(self, tree: Tree) -> bool:
        """Whether a tree on all the taxa, without those that are free here, has these splits."""
        below = [0] * (tree.root + 1)
        for tip, own in enumerate(find_names(tree.names, self.tree.names)):
            below[tip] = 0 if own is None else 1 << own
        for node, parent in enumerate(tree.parents.tolist()):
            below[parent] |= below[node]
        sides = {side ^ below[-1] if side & 1 else side for side in below}
        return self.tree.splits().keys() <= sides


def _rows(name: str, wanted: Sequence[str], taxa: Sequence[str]) -> list[int]:
    rows = find_names(wanted, taxa)
    if unknown := [taxon for taxon, row in zip(wanted, rows, strict=True) if row is None]:
        raise InputError(
            f"hypothesis {name!r} names {listed(unknown)}, but the alignment has {listed(taxa)}"
        )
    return sorted({row for row in rows if row is not None})
