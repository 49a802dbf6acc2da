"""Text for a terminal: trees, names, paragraphs and closing lines."""

import math
import textwrap

from catcore.data.tree import Tree

_DEPTH_COLUMNS = 36


def draw_tree(tree: Tree) -> str:
    """A line for each taxon. Branches are roughly to scale, and never shorter than their label."""
    lengths = [0.0 if math.isnan(length) else length for length in tree.lengths.tolist()]
    depths = [0.0] * (tree.root + 1)
    for node in reversed(range(tree.root)):
        depths[node] = depths[tree.parents[node]] + lengths[node]
    scale = _DEPTH_COLUMNS / (max(depths) or 1)
    children = tree.children()
    lines = []
    # Each subtree comes with the start of its first line, and the start of its other lines.
    pending = [(tree.root, "", "")]
    while pending:
        node, first, rest = pending.pop()
        if node != tree.root:
            label = printable(tree.labels[node])
            branch = label.center(max(round(lengths[node] * scale), len(label), 1), "─")
            first, rest = first + branch, rest + " " * len(branch)
        if node < tree.tips:
            lines.append(f"{first} {printable(tree.names[node])}")
        for index, child in reversed(list(enumerate(children[node]))):
            is_last = child == children[node][-1]
            start = rest + "├└"[is_last] if index else first + "┬─"[is_last]
            pending.append((child, start, rest + "│ "[is_last]))
    return "\n".join(lines)


def printable(name: str) -> str:
    """Escapes what a terminal would obey."""
    return name if name.isprintable() else repr(name)


def say(*sentences: str) -> None:
    print("", textwrap.fill(printable(" ".join(sentences)), 100), sep="\n")


def show_report(capped: bool, out: str) -> None:
    if capped:
        print("Run the same command with a higher --max-sweeps to continue the chains.")
    print(f"\nThe results are in {printable(out)}; open its report.html in a browser.")
