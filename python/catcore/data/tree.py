"""A tree as two arrays, walked without recursion."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from catcore.data.names import duplicates, find_names, listed
from catcore.data.provenance import Source, digest, located
from catcore.errors import InputError

#: A branch seen from one end: the node at the other end, the length and the label.
_Branch = tuple[int, float, str]


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """Tips are nodes `0..len(names)`. Every node comes before its parent, so the root is last.

    Branch `i` joins node `i` to `parents[i]`, and `lengths[i]` is NaN where it is not known.
    `labels[i]`, such as a support value, belongs to that branch and follows it on rerooting.
    There is a label for each node, empty where there is none.
    """

    names: tuple[str, ...]
    parents: NDArray[np.int64]
    lengths: NDArray[np.float64]
    labels: tuple[str, ...] = ()
    source: Source | None = None

    def __post_init__(self) -> None:
        parents = np.ascontiguousarray(self.parents, dtype=np.int64)
        root = len(parents)
        object.__setattr__(self, "names", tuple(self.names))
        object.__setattr__(self, "parents", parents)
        object.__setattr__(self, "lengths", np.ascontiguousarray(self.lengths, dtype=np.float64))
        object.__setattr__(self, "labels", tuple(self.labels) or ("",) * (root + 1))
        if self.lengths.shape != (root,) or len(self.labels) != root + 1:
            raise InputError("a tree needs a length for each branch and a label for each node")
        if len(self.names) < 2:
            raise InputError("a tree needs at least two taxa")
        inner = set(range(self.tips, root + 1))
        if not inner or set(parents.tolist()) != inner or (parents <= np.arange(root)).any():
            raise InputError("a tree lists its tips first, and each node before its parent")
        if len(set(self.names)) < self.tips:
            raise InputError(f"repeated taxon names: {listed(duplicates(self.names))}")
        if (self.lengths < 0).any() or np.isinf(self.lengths).any():
            raise InputError("branch lengths must be finite and not negative")

    @property
    def tips(self) -> int:
        return len(self.names)

    @property
    def root(self) -> int:
        return len(self.parents)

    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in range(self.root + 1)]
        for node, parent in enumerate(self.parents.tolist()):
            children[parent].append(node)
        return children

    def for_taxa(self, names: Sequence[str]) -> "Tree":
        """The same tree with its tips numbered as in `names`, which must be the same taxa."""
        rows = find_names(self.names, names)
        if None in rows or not len(set(rows)) == len(rows) == len(names):
            found = set(rows)
            only_here = (name for name, row in zip(self.names, rows, strict=True) if row is None)
            only_there = (name for row, name in enumerate(names) if row not in found)
            message = (
                f"the tree does not fit the alignment. Only in the tree: {listed(only_here)}. "
                f"Only in the alignment: {listed(only_there)}"
            )
            raise InputError(located(self.source, message))
        old = np.concatenate([np.argsort(np.array(rows)), np.arange(self.tips, self.root)])
        labels = (*(self.labels[node] for node in old), self.labels[-1])
        return Tree(tuple(names), self.parents[old], self.lengths[old], labels, self.source)

    def restricted_to(self, names: Sequence[str]) -> "Tree":
        """The unrooted tree of some of the taxa, with its tips numbered as in `names`."""
        tips = find_names(names, self.names)
        if absent := [name for name, tip in zip(names, tips, strict=True) if tip is None]:
            message = f"the tree lacks {listed(absent)}. It has {listed(self.names)}"
            raise InputError(located(self.source, message))
        wanted, below = self.mask(names), self.clades()
        inner = (node for node in range(self.tips, self.root + 1) if below[node] & wanted)
        kept = np.array([*tips, *inner])
        number = np.empty(self.root + 1, dtype=np.int64)
        number[kept] = np.arange(len(kept))
        parents, lengths = number[self.parents[kept[:-1]]], self.lengths[kept[:-1]]
        return Tree(tuple(names), parents, lengths, source=self.source).unrooted()

    def unrooted(self) -> "Tree":
        """The tree without nodes of two branches, held at the neighbour of tip 0.

        Its node numbers depend only on the topology and the order of the tips.
        """
        if self.tips < 3:
            return self
        neighbours = self._neighbours()
        return self._hung_from(neighbours[0][0][0], neighbours)

    def rooted_on(self, outgroup: str | Sequence[str]) -> "Tree":
        """The tree rooted halfway along the branch to the outgroup.

        If the outgroup is not a clade, the branch that misplaces the fewest taxa is used.
        An empty outgroup leaves the tree as it is.
        """
        if not outgroup:
            return self
        tree = self.unrooted()
        wanted = self.mask(outgroup)
        everyone = (1 << self.tips) - 1
        misplaced = [
            min((below ^ wanted).bit_count(), (below ^ wanted ^ everyone).bit_count())
            for below in tree.clades()[:-1]
        ]
        node = misplaced.index(min(misplaced))
        parent, half = int(tree.parents[node]), float(tree.lengths[node]) / 2
        neighbours = tree._neighbours()
        root = len(neighbours)
        for end, other in [(node, parent), (parent, node)]:
            neighbours[end] = [branch for branch in neighbours[end] if branch[0] != other]
        neighbours.append([(node, half, tree.labels[node]), (parent, half, tree.labels[node])])
        return tree._hung_from(root, neighbours)

    def mask(self, taxa: str | Sequence[str]) -> int:
        """Some of the taxa as a set of bits, bit `i` for tip `i`."""
        wanted = [taxa] if isinstance(taxa, str) else list(taxa)
        tips = find_names(wanted, self.names)
        if unknown := [name for name, tip in zip(wanted, tips, strict=True) if tip is None]:
            raise InputError(f"no taxon is named {listed(unknown)}")
        return sum({1 << tip for tip in tips if tip is not None})

    def clades(self) -> list[int]:
        """The tips below each node, as in `mask`."""
        below = [1 << tip for tip in range(self.tips)] + [0] * (self.root + 1 - self.tips)
        for node, parent in enumerate(self.parents.tolist()):
            below[parent] |= below[node]
        return below

    def splits(self) -> dict[int, int]:
        """`{split: node below its branch}` for inner branches.

        A split is the `mask` of the side without tip 0, so two trees' splits compare once their
        tips are in one order (`for_taxa`).
        """
        everyone = (1 << self.tips) - 1
        return {
            below ^ everyone if below & 1 else below: node
            for node, below in enumerate(self.clades())
            if 1 < below.bit_count() < self.tips - 1
        }

    def shared_branches(self, other: "Tree") -> tuple[list[int], list[int]]:
        """The branches that both have, as numbered in each. Their tips are in one order."""
        own, theirs, tips = self.splits(), other.splits(), list(range(self.tips))
        shared = [split for split in theirs if split in own]
        return tips + [own[split] for split in shared], tips + [theirs[split] for split in shared]

    def smaller_side(self, split: int) -> tuple[str, ...]:
        """The names on the smaller side of a split."""
        side = int(2 * split.bit_count() <= self.tips)
        return tuple(name for tip, name in enumerate(self.names) if split >> tip & 1 == side)

    def splits_not_in(self, other: "Tree") -> list[tuple[str, ...]]:
        """The smaller side of each split that `other`, on the same taxa, lacks. Smallest first."""
        own = self.splits().keys() - other.for_taxa(self.names).splits().keys()
        return sorted(map(self.smaller_side, own), key=lambda side: (len(side), side))

    def separates(self, taxa: str | Sequence[str]) -> bool:
        """Whether one branch separates these taxa from all the others."""
        wanted = self.mask(taxa)
        return not {wanted, wanted ^ (1 << self.tips) - 1}.isdisjoint(self.clades())

    def newick(self, note: str = "") -> str:
        """The tree as one line of Newick, with `note` as an NHX comment, the one kind ETE reads."""
        children, lengths = self.children(), [*self.lengths.tolist(), math.nan]
        parts: list[str] = []
        pending: list[int | str] = [self.root]
        while pending:
            node = pending.pop()
            if isinstance(node, str):
                parts.append(node)
                continue
            length = "" if math.isnan(lengths[node]) else f":{lengths[node]:.10g}"
            if node < self.tips:
                parts.append(_quoted(self.names[node]) + length)
                continue
            pending.append(f"){_quoted(self.labels[node])}{length}")
            for child in reversed(children[node]):
                pending += [child, ","]
            pending[-1] = "("
        return "".join(parts) + (f"[&&NHX:note={note}];" if note else ";")

    def digest(self) -> str:
        tree = self.unrooted()
        return digest(tree.names, tree.parents, np.nan_to_num(tree.lengths, nan=-1.0))

    def __repr__(self) -> str:
        return f"Tree({self.tips} taxa)"

    def _neighbours(self) -> list[list[_Branch]]:
        """Each node's branches, with the nodes that only join two branches left out."""
        around: list[dict[int, tuple[float, str]]] = [{} for _ in range(self.root + 1)]
        branches = zip(self.parents.tolist(), self.lengths.tolist(), strict=True)
        for node, (parent, length) in enumerate(branches):
            around[node][parent] = around[parent][node] = (length, self.labels[node])
        for node in range(self.root, self.tips - 1, -1):
            ends = around[node]
            if len(ends) > 2 or self.tips < 3:
                continue
            around[node] = {}
            for end in ends:
                del around[end][node]
            if len(ends) == 2:
                (a, (length_a, label_a)), (b, (length_b, label_b)) = ends.items()
                label = (label_a or label_b) if min(a, b) >= self.tips else ""
                around[a][b] = around[b][a] = (length_a + length_b, label)
        return [[(end, *branch) for end, branch in ends.items()] for ends in around]

    def _hung_from(self, root: int, neighbours: list[list[_Branch]]) -> "Tree":
        """Numbers the inner nodes in postorder, with children ordered by their first tips."""
        above: dict[int, _Branch] = {root: (root, math.nan, "")}
        below: dict[int, list[int]] = {}
        downward = [root]
        for node in downward:
            below[node] = []
            for end, length, label in neighbours[node]:
                if end not in above:
                    above[end] = (node, length, label if end >= self.tips else "")
                    below[node].append(end)
            downward += below[node]
        first_tip: dict[int, int] = {}
        for node in reversed(downward):
            first_tip[node] = min((first_tip[child] for child in below[node]), default=node)
        inner, pending = [], [root]
        while pending:
            if (node := pending.pop()) >= self.tips:
                inner.append(node)
                pending += sorted(below[node], key=first_tip.__getitem__)
        order = [*range(self.tips), *reversed(inner)]
        number = {node: index for index, node in enumerate(order)}
        return replace(
            self,
            parents=np.array([number[above[node][0]] for node in order[:-1]]),
            lengths=np.array([above[node][1] for node in order[:-1]]),
            labels=tuple(above[node][2] for node in order),
        )


_PLAIN_NAME = re.compile(r"[\w.|/-]*", re.ASCII)


def _quoted(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else "'" + name.replace("'", "''") + "'"
