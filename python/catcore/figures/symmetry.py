"""The heat map of the test of symmetry."""

import math
from itertools import groupby

import numpy as np

from catcore.composition import SymmetryResult
from catcore.figures.canvas import MUTED, RULE, Canvas, Figure, shortened, text_width

#: Each class's upper bound, label and colour, which is darker for stronger evidence.
_CLASSES = (
    (math.inf, "0.05 or more", "#f3f5f7"),
    (0.05, "below 0.05", "#fdd49e"),
    (1e-3, "below 0.001", "#fc9c59"),
    (1e-6, "below 1e-6", "#e3552f"),
    (1e-12, "below 1e-12", "#a81a12"),
    (1e-24, "below 1e-24", "#4d0a0a"),
)
_MAX_NAMED = 150
_MAX_CELLS = 200


def symmetry_figure(result: SymmetryResult) -> Figure:
    """Each pair's p-value after Holm's correction. The taxa that fail most often come last.

    Past 150 taxa the names are left out, and past 200 a cell shows the median of several pairs.
    """
    taxa, p = len(result.names), result.matrix("p_holm")
    classes = sum((p < bound).astype(np.int8) for bound, _, _ in _CLASSES[1:])
    order = np.lexsort((np.sum(classes, axis=1), result.taxon_columns()["rejected_pairs"]))
    block = math.ceil(taxa / _MAX_CELLS)
    count = math.ceil(taxa / block)
    padded = np.pad(order, (0, count * block - taxa), mode="edge")
    blocks = np.asarray(classes)[np.ix_(padded, padded)].reshape(count, block, count, block)
    cells = np.median(blocks, axis=(1, 3)).astype(int)

    is_named = taxa <= _MAX_NAMED
    side = float(min(28, max(7, 480 // count))) if is_named else 3.0
    size = min(10.0, side - 1)
    names = [shortened(result.names[taxon], 160, size) for taxon in order] if is_named else []
    margin = 16 + max((text_width(name, size) for name in names), default=10)
    canvas, top, extent = Canvas(), 10, side * count
    runs: list[list[str]] = [[] for _ in _CLASSES]
    for row, values in enumerate(cells.tolist()):
        left = margin
        for value, run in groupby(values):
            width = side * len(list(run))
            runs[value].append(f"M{left:.1f} {top + row * side:g}h{width:g}v{side:g}h{-width:g}z")
            left += width
    for steps, (_, _, colour) in zip(runs, _CLASSES, strict=True):
        canvas.path(steps, fill=colour)
    for index, name in enumerate(names):
        start = index * side
        canvas.box(margin + start, top + start, side, side, fill=RULE)
        canvas.text(margin - 5, top + start + side / 2, name, "end", size=size)
        canvas.text(
            margin + start + side / 2, top + extent + 5, name, "end", size=size, upright=True
        )
    if is_named:
        grid = (
            f"M{margin + at:.1f} {top}v{extent:g}M{margin:.1f} {top + at:g}h{extent:g}"
            for at in side * np.arange(1, count)
        )
        canvas.path(grid, stroke="#fff", stroke_width=0.6)
    else:
        canvas.text(margin + extent / 2, top + extent + 13, f"{taxa:,} taxa", "middle", fill=MUTED)
    left = margin + extent + 18
    canvas.text(left, top + 6, "p, after Holm's correction")
    for index, (_, label, colour) in enumerate(_CLASSES):
        canvas.box(left, top + 19 + 16 * index, 12, 12, fill=colour, stroke=RULE, stroke_width=0.5)
        canvas.text(left + 18, top + 25 + 16 * index, label, size=10.0)
    height = max(top + extent + margin, 135)
    return canvas.figure(left + 136, height, "Bowker's test for each pair of sequences")
