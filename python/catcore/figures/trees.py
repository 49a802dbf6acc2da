"""Trees with their support, alone or side by side with their differences marked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from catcore.data.tree import Tree
from catcore.figures.axes import round_step
from catcore.figures.canvas import (
    BLUE,
    INK,
    MUTED,
    VERMILION,
    WIDTH,
    Canvas,
    Figure,
    shortened,
    text_width,
)

_NAME_SIZE, _LABEL_SIZE = 10.0, 7.5
_FULL_SUPPORT = "100"


class _Layout(NamedTuple):
    """Each node's place on the page, and the points for one unit of depth."""

    tree: Tree
    x: list[float]
    y: list[float]
    scale: float
    bottom: float


def tree_figure(tree: Tree, outgroup: str | Sequence[str] = (), note: str = "") -> Figure:
    """A tree to scale, with its labels. By default it hangs from its longest inner branch."""
    tree = tree.rooted_on(outgroup or _longest_shared(tree, tree))
    has_lengths = bool(np.isfinite(tree.lengths).all() and tree.lengths.any())
    canvas, depths = Canvas(), _depths(tree) if has_lengths else _levels(tree)
    layout = _draw_tree(canvas, tree, depths, 10, WIDTH - 10, 6)
    left, bottom = layout.x[-1], layout.bottom + 16
    # On short branches the numbers would run into each other, and most of them are 100.
    labels = _labels(tree)
    full = [node for node, label in labels.items() if set(label.split("/")) == {_FULL_SUPPORT}]
    _draw_labels(canvas, layout, {at: own for at, own in labels.items() if at not in full})
    for node in full:
        canvas.add("circle", cx=layout.x[node], cy=layout.y[node], r=2.2)
    if full:
        canvas.add("circle", cx=left + 230, cy=bottom, r=2.2)
        canvas.text(left + 237, bottom, f"{_FULL_SUPPORT}% support", size=9.0, fill=MUTED)
    if has_lengths:
        bar = round_step(20 / layout.scale)
        end = left + bar * layout.scale
        canvas.line([left, end], bottom, stroke=INK, stroke_width=0.9)
        canvas.text(end + 5, bottom, f"{bar:g} substitutions per site", size=9.0, fill=MUTED)
    if note:
        canvas.text(WIDTH - 10, bottom, note, "end", fill=MUTED)
    return canvas.figure(WIDTH, bottom + 10, "A tree")


def comparison_figure(
    first: Tree,
    second: Tree,
    titles: tuple[str, str] = ("Guide tree", "Final tree"),
    outgroup: str | Sequence[str] = (),
) -> Figure:
    """The topologies of two trees, rooted alike. The branches that only one has are marked."""
    first = first.for_taxa(second.names)
    outgroup = outgroup or _longest_shared(second, first)
    canvas = Canvas()
    for left, title, tree, other, colour in [
        (10, titles[0], first, second, VERMILION),
        (WIDTH / 2 + 10, titles[1], second, first, BLUE),
    ]:
        right, own = left + WIDTH / 2 - 20, tree.splits().keys() - other.splits().keys()
        canvas.text(left, 12, shortened(title, right - left, 12.0), size=12.0)
        tree = tree.rooted_on(outgroup)
        layout = _draw_tree(canvas, tree, _levels(tree), left, right, 26)
        clades, bottom = tree.clades(), layout.bottom + 14
        branches = [
            (layout.x[tree.parents[node]], layout.x[node], layout.y[node])
            for node in range(tree.tips, tree.root)
            if not own.isdisjoint((clades[node], clades[node] ^ clades[-1]))
        ]
        if own:
            branches.append((left + 4, left + 20, bottom))
            label = f"{len(own):,} {'branch' if len(own) == 1 else 'branches'} only in this tree"
            canvas.text(left + 29, bottom, label, size=_NAME_SIZE)
        steps = (f"M{start:.1f} {y:.1f}H{end:.1f}" for start, end, y in branches)
        canvas.path(steps, stroke=colour, stroke_width=2.6)
        for _, end, y in branches:
            canvas.add("circle", cx=end, cy=y, r=2.6, fill=colour)
        _draw_labels(canvas, layout, _labels(tree))
    return canvas.figure(WIDTH, bottom + 10, f"{titles[0]} and {titles[1]}")


def _longest_shared(tree: Tree, other: Tree) -> tuple[str, ...]:
    """The smaller side of the longest inner branch that both have, or else the first taxon."""
    tree, shared = tree.unrooted(), other.splits()
    lengths = np.nan_to_num(tree.lengths)
    splits = {split: lengths[node] for split, node in tree.splits().items() if split in shared}
    return tree.smaller_side(max(splits, key=splits.__getitem__)) if splits else tree.names[:1]


def _depths(tree: Tree) -> list[float]:
    depths = [0.0] * (tree.root + 1)
    for node in reversed(range(tree.root)):
        depths[node] = depths[tree.parents[node]] + float(tree.lengths[node])
    return depths


def _levels(tree: Tree) -> list[float]:
    """Depths that line the tips up."""
    heights = [0.0] * (tree.root + 1)
    for node, parent in enumerate(tree.parents.tolist()):
        heights[parent] = max(heights[parent], heights[node] + 1)
    return [heights[-1] - height for height in heights]


def _draw_tree(
    canvas: Canvas, tree: Tree, depths: list[float], left: float, right: float, top: float
) -> _Layout:
    names = [shortened(name, 0.55 * (right - left), _NAME_SIZE) for name in tree.names]
    left += 4
    scale = min(
        (right - left - 5 - text_width(name, _NAME_SIZE)) / depth
        for name, depth in zip(names, depths, strict=False)
        if depth > 0
    )
    spacing, children = min(26.0, max(13.0, 200 / tree.tips)), tree.children()
    x = [left + scale * depth for depth in depths]
    y = [top + spacing * (row + 0.5) for row in _rows(tree, tree.clades(), children)]
    steps = []
    for node in range(tree.tips, tree.root + 1):
        ends = [y[child] for child in children[node]]
        steps.append(f"M{x[node]:.1f} {min(ends):.1f}V{max(ends):.1f}")
        steps += (f"M{x[node]:.1f} {y[child]:.1f}H{x[child]:.1f}" for child in children[node])
    canvas.path(steps, stroke=INK, stroke_width=0.9, stroke_linecap="square")
    for tip, name in enumerate(names):
        canvas.text(x[tip] + 4, y[tip], name, size=_NAME_SIZE)
    return _Layout(tree, x, y, scale, top + spacing * tree.tips)


def _labels(tree: Tree) -> dict[int, str]:
    """The two branches at a root are one branch of the unrooted tree, with one label."""
    at_root = tree.children()[-1]
    repeated = at_root[0] if len(at_root) == 2 else None
    inner = range(tree.tips, tree.root)
    return {node: tree.labels[node] for node in inner if tree.labels[node] and node != repeated}


def _draw_labels(canvas: Canvas, layout: _Layout, labels: dict[int, str]) -> None:
    x, y = layout.x, layout.y
    for node, label in labels.items():
        # The parent's upright line would cross the label on the side where it lies.
        side = 5.8 if y[node] > y[layout.tree.parents[node]] else -5.8
        label = shortened(label, 60, _LABEL_SIZE)
        canvas.text(x[node] - 3, y[node] + side, label, "end", size=_LABEL_SIZE, fill=MUTED)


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
