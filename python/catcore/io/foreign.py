"""Alignments and trees of Biopython, DendroPy and NumPy, known by their attributes.

Neither library is imported, and their recursive walks are avoided, so deep trees convert too.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from catcore.data.alignment import Alignment, require_protein
from catcore.data.names import duplicates, listed
from catcore.data.tree import Tree
from catcore.errors import InputError


class _BiopythonTree(Protocol):
    def get_terminals(self) -> Any: ...


class _DendropyTree(Protocol):
    def leaf_node_iter(self) -> Any: ...


ForeignTree = _BiopythonTree | _DendropyTree


def alignment_from(given: Any) -> Alignment:
    """Takes named sequences in any container. The rows of a bare array are named 1, 2, 3…"""
    pairs = list(_named_sequences(given))
    if twice := duplicates(name for name, _ in pairs):
        raise InputError(f"repeated taxon names: {listed(twice)}")
    alignment = Alignment.from_sequences({name: _letters(row) for name, row in pairs})
    require_protein(alignment.codes)
    return alignment


def _named_sequences(given: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(given, Mapping):
        yield from given.items()
    elif hasattr(given, "taxon_namespace") and hasattr(given, "items"):
        yield from ((taxon.label, row.symbols_as_string()) for taxon, row in given.items())
    elif hasattr(given, "coordinates"):  # Bio.Align.Alignment keeps its sequences without gaps.
        for row, record in enumerate(given.sequences):
            yield getattr(record, "id", str(row + 1)), given[row]
    elif isinstance(given, np.ndarray) and given.ndim:
        yield from ((str(number), row) for number, row in enumerate(given, 1))
    else:
        for item in given if isinstance(given, Iterable) else [given]:
            if hasattr(item, "seq"):
                yield item.id, item
            elif isinstance(item, tuple | list) and len(item) == 2:
                yield item[0], item[1]
            else:
                raise InputError(
                    "an alignment is a path, a {name: sequence} mapping, an array of letters, or "
                    f"an object of catcore, Biopython or DendroPy, not this {type(given).__name__}"
                )


def _letters(row: Any) -> str:
    if isinstance(row, np.ndarray) and row.dtype.kind == "S":
        row = row.tobytes()
    if isinstance(row, bytes):
        return row.decode(errors="replace")
    if isinstance(row, np.ndarray | np.number | list | tuple):
        try:
            return "".join(np.ravel(row).tolist())
        except TypeError:
            message = "an array needs letters, since numbers do not say which amino acid they are"
            raise InputError(message) from None
    return str(getattr(row, "seq", row))


def is_foreign_tree(given: object) -> bool:
    return hasattr(given, "get_terminals") or hasattr(given, "leaf_node_iter")


def tree_from(given: Any) -> Tree:
    is_dendropy = hasattr(given, "seed_node")
    describe = _dendropy_node if is_dendropy else _biopython_node
    nodes, parents = [given.seed_node if is_dendropy else given.root], [0]
    tips: list[int] = []
    inner: list[int] = []
    texts, lengths = [], []
    for index, node in enumerate(nodes):
        children, text, length = describe(node)
        if not children and not text:
            raise InputError("a tip of the tree has no name")
        (inner if children else tips).append(index)
        texts.append(text or "")
        lengths.append(math.nan if length is None else max(float(length), 0.0))
        nodes += children
        parents += [index] * len(children)
    order = [*tips, *reversed(inner)]
    number = np.argsort(order)
    return Tree(
        tuple(texts[tip] for tip in tips),
        number[np.array(parents)[order[:-1]]],
        np.array(lengths)[order[:-1]],
        ("",) * len(tips) + tuple(texts[node] for node in reversed(inner)),
    )


def _dendropy_node(node: Any) -> tuple[list[Any], str | None, float | None]:
    return node.child_nodes(), node.taxon.label if node.taxon else node.label, node.edge.length


def _biopython_node(node: Any) -> tuple[list[Any], str | None, float | None]:
    support = getattr(node, "confidence", None)
    label = node.name or (None if support is None else f"{float(support):g}")
    return node.clades, label, node.branch_length
