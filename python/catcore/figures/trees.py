"""Trees with their support, alone or side by side with their differences marked."""

from collections.abc import Sequence

import numpy as np

from catcore.data.tree import Tree
from catcore.figures.axes import round_step
from catcore.figures.canvas import (
    BLUE,
    INK,
    MUTED,
    VERMILION,
    Canvas,
    Figure,
    shortened,
    text_width,
)

_WIDTH = 760
_NAME_SIZE, _LABEL_SIZE = 10.0, 7.5


def tree_figure(tree: Tree, outgroup: str | Sequence[str] = (), note: str = "") -> Figure:
    """A tree to scale, with its labels. By default it hangs from its longest inner branch."""
    canvas = Canvas()
    tree = tree.rooted_on(outgroup or _longest_shared(tree, tree))
    bottom = _draw_tree(canvas, tree, 10, 550, 6, set(), INK)
    if note:
        canvas.text(550, bottom - 10, note, "end", fill=MUTED)
    return canvas.figure(560, bottom, "A tree")


def comparison_figure(
    first: Tree,
    second: Tree,
    titles: tuple[str, str] = ("Guide tree", "Final tree"),
    outgroup: str | Sequence[str] = (),
) -> Figure:
    """Two trees of the same taxa, rooted alike. The branches that only one has are marked."""
    first = first.for_taxa(second.names)
    outgroup = outgroup or _longest_shared(second, first)
    canvas = Canvas()
    for left, title, tree, other, colour in [
        (10, titles[0], first, second, VERMILION),
        (_WIDTH / 2 + 10, titles[1], second, first, BLUE),
    ]:
        right, own = left + _WIDTH / 2 - 20, tree.splits().keys() - other.splits().keys()
        canvas.text(left, 12, shortened(title, right - left, 12.0), size=12.0)
        bottom = _draw_tree(canvas, tree.rooted_on(outgroup), left, right, 26, own, colour)
        if own:
            label = f"{len(own):,} {'branch' if len(own) == 1 else 'branches'} only in this tree"
            start = right - text_width(label, _NAME_SIZE)
            _draw_marked(canvas, [(start - 26, start - 10, bottom - 10)], colour)
            canvas.text(start, bottom - 10, label, size=_NAME_SIZE)
    return canvas.figure(_WIDTH, bottom, f"{titles[0]} and {titles[1]}")


def _longest_shared(tree: Tree, other: Tree) -> tuple[str, ...]:
    """The smaller side of the longest inner branch that both have, or else the first taxon."""
    tree, shared = tree.unrooted(), other.splits()
    lengths = np.nan_to_num(tree.lengths)
    splits = {split: lengths[node] for split, node in tree.splits().items() if split in shared}
    return tree.smaller_side(max(splits, key=splits.__getitem__)) if splits else tree.names[:1]


def _draw_tree(
    canvas: Canvas, tree: Tree, left: float, right: float, top: float, marked: set[int], colour: str
) -> float:
    """Gives the place below the tree and its scale bar."""
    has_lengths = bool(np.isfinite(tree.lengths).all() and tree.lengths.any())
    lengths = tree.lengths.tolist() if has_lengths else [1.0] * tree.root
    parents, depths = tree.parents.tolist(), [0.0] * (tree.root + 1)
    for node in reversed(range(tree.root)):
        depths[node] = depths[parents[node]] + lengths[node]
    names = [shortened(name, 0.55 * (right - left), _NAME_SIZE) for name in tree.names]
    left += 14
    scale = min(
        (right - left - 5 - text_width(name, _NAME_SIZE)) / depth
        for name, depth in zip(names, depths, strict=False)
        if depth > 0
    )
    spacing = min(26.0, max(13.0, 200 / tree.tips))
    clades, children = tree.clades(), tree.children()
    x = [left + scale * depth for depth in depths]
    y = [top + spacing * (row + 0.5) for row in _rows(tree, clades, children)]

    steps, highlights = [], []
    for node, below in enumerate(children):
        if below:
            ends = [y[child] for child in below]
            steps.append(f"M{x[node]:.1f} {min(ends):.1f}V{max(ends):.1f}")
        if node < tree.root:
            steps.append(f"M{x[parents[node]]:.1f} {y[node]:.1f}H{x[node]:.1f}")
            if not marked.isdisjoint((clades[node], clades[node] ^ clades[-1])):
                highlights.append((x[parents[node]], x[node], y[node]))
    canvas.path(steps, stroke=INK, stroke_width=0.9, stroke_linecap="square")
    _draw_marked(canvas, highlights, colour)
    # The two branches at a root are one branch of the unrooted tree, with one label.
    repeated = children[-1][0] if len(children[-1]) == 2 else None
    for node in range(tree.tips, tree.root):
        if (label := tree.labels[node]) and node != repeated:
            # The parent's upright line would cross the label on the side where it lies.
            side = 5.8 if y[node] > y[parents[node]] else -5.8
            label = shortened(label, 60, _LABEL_SIZE)
            canvas.text(x[node] - 3, y[node] + side, label, "end", size=_LABEL_SIZE, fill=MUTED)
    for tip, name in enumerate(names):
        canvas.text(x[tip] + 4, y[tip], name, size=_NAME_SIZE)

    bottom = top + spacing * tree.tips + 16
    if has_lengths:
        bar = round_step(20 / scale)
        canvas.line([left, left + bar * scale], bottom, stroke=INK, stroke_width=0.9)
        label = f"{bar:g} substitutions per site"
        canvas.text(left + bar * scale + 5, bottom, label, size=9.0, fill=MUTED)
    return bottom + 10


def _rows(tree: Tree, clades: list[int], children: list[list[int]]) -> list[float]:
    """Each node's row, with the larger clade of each fork above the smaller."""
    rows, pending, tips = [0.0] * (tree.root + 1), [tree.root], 0
    while pending:
        if (node := pending.pop()) < tree.tips:
            rows[node], tips = tips, tips + 1
        pending += sorted(children[node], key=lambda at: (clades[at].bit_count(), -clades[at]))
    for node in range(tree.tips, tree.root + 1):
        below = [rows[child] for child in children[node]]
        rows[node] = (min(below) + max(below)) / 2
    return rows


def _draw_marked(canvas: Canvas, branches: list[tuple[float, float, float]], colour: str) -> None:
    """A dot shows even a branch that has no length."""
    steps = (f"M{start:.1f} {y:.1f}H{end:.1f}" for start, end, y in branches)
    canvas.path(steps, stroke=colour, stroke_width=2.6)
    for _, end, y in branches:
        canvas.add("circle", cx=end, cy=y, r=2.6, fill=colour)
