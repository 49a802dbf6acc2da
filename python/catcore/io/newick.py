"""Newick trees, alone or in NEXUS, parsed without recursion."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from catcore.data.alignment import MAX_TAXA
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.io import nexus
from catcore.io.text import FilePath, excerpt, line_at, reading

# A bare name may hold spaces and apostrophes, as people type them, but not start with either.
_WORD = r"""[^\s(),:;\[\]'"][^(),:;\[\]\n\t]*"""
_TOKEN = re.compile(rf"""[(),:;]|{nexus.QUOTED}|{_WORD}|\S""")


def read_tree(path: FilePath) -> Tree:
    """Reads the one tree of a Newick or NEXUS file."""
    trees = read_trees(path)
    if len(trees) > 1:
        raise InputError(f"{path}: the file holds {len(trees)} trees, where one is needed")
    return trees[0]


def read_trees(path: FilePath) -> list[Tree]:
    """Reads all the trees of a Newick or NEXUS file."""
    with reading(path) as (text, source):
        return [replace(tree, source=source) for tree in parse_trees(text)]


def parse_tree(text: str) -> Tree:
    """Reads one tree from Newick text."""
    trees = parse_trees(text)
    if len(trees) > 1:
        raise InputError(f"the text holds {len(trees)} trees, where one is needed")
    return trees[0]


def parse_trees(text: str) -> list[Tree]:
    text = nexus.without_comments(text)
    if nexus.is_nexus(text):
        trees = list(_nexus_trees(text))
    else:
        trees = list(_newick_trees(text, 0, len(text), {}))
    if not trees:
        raise InputError("there is no tree")
    return trees


def _nexus_trees(text: str) -> Iterator[Tree]:
    translation: dict[str, str] = {}
    for command in nexus.commands(text):
        if command.block == "trees" and command.name == "translate":
            words = [word for word in nexus.words(text[command.start : command.end]) if word != ","]
            if len(words) % 2:
                line = line_at(text, command.start)
                raise InputError(f"line {line}: TRANSLATE needs pairs of a key and a name")
            names = list(map(nexus.unquoted, words))
            translation = dict(zip(names[::2], names[1::2], strict=True))
        elif command.block == "trees" and command.name in ("tree", "utree"):
            title = re.compile(rf"(?:{nexus.QUOTED}|[^=])*+=?").match(
                text, command.start, command.end
            )
            assert title is not None
            yield from _newick_trees(text, title.end(), command.end, translation)


def _newick_trees(text: str, start: int, end: int, names: Mapping[str, str]) -> Iterator[Tree]:
    builder = _Builder(names)
    position = start
    try:
        for match in _TOKEN.finditer(text, start, end):
            position, token = match.start(), match[0].rstrip()
            if token != ";":
                builder.take(token)
            elif builder.parents:
                yield builder.tree()
                builder = _Builder(names)
        if builder.parents:
            yield builder.tree()
    except InputError as error:
        column = position - text.rfind("\n", 0, position)
        raise InputError(f"line {line_at(text, position)}, column {column}: {error}") from None


class _Builder:
    """Takes one tree's tokens. Nodes are numbered as they open, so parents come first."""

    def __init__(self, translation: Mapping[str, str]) -> None:
        self.translation = translation
        self.parents: list[int] = []
        self.lengths: dict[int, float] = {}
        self.names: dict[int, str] = {}
        self.labels: dict[int, str] = {}
        self.closed: list[int] = []
        self.open: list[int] = []
        #: The subtree that has just ended, or None where one must start.
        self.node: int | None = None
        self.after_colon = False

    def take(self, token: str) -> None:
        node = self.node
        if not self.parents and token != "(":
            raise InputError(f"a Newick tree starts with '(', not with {excerpt(token)}")
        if token in ("'", '"', "]"):
            raise InputError(f"{token} has no partner")
        if node is None:
            self._start_subtree(token)
        elif self.after_colon:
            self.lengths[node] = _length(token)
            self.after_colon = False
        elif token in (",", ")") and self.open:
            self.node = None if token == "," else self.open.pop()
            if self.node is not None:
                self.closed.append(self.node)
        elif token == ":" and node not in self.lengths:
            self.after_colon = True
        elif token in ("(", ")", ",", ":") or any(
            node in known for known in (self.names, self.labels, self.lengths)
        ):
            raise InputError(f"unexpected {excerpt(token)}")
        else:
            self.labels[node] = nexus.unquoted(token)

    def _start_subtree(self, token: str) -> None:
        node = len(self.parents)
        self.parents.append(self.open[-1] if self.open else node)
        if token == "(":
            self.open.append(node)
            return
        name = nexus.unquoted(token)
        if token in (",", ")", ":") or not name:
            raise InputError("a tip has no name")
        if len(self.names) == MAX_TAXA:
            raise InputError(f"the tree is past the limit of {MAX_TAXA:,} taxa")
        self.names[node] = self.translation.get(name, name)
        self.node = node

    def tree(self) -> Tree:
        if self.open or self.after_colon:
            raise InputError("the tree ends too soon: a ')' or a length is missing")
        order = [*self.names, *self.closed]
        number = {node: index for index, node in enumerate(order)}
        return Tree(
            tuple(self.names.values()),
            np.array([number[self.parents[node]] for node in order[:-1]]),
            np.array([self.lengths.get(node, math.nan) for node in order[:-1]]),
            tuple(self.labels.get(node, "") for node in order),
        )


def _length(token: str) -> float:
    try:
        length = float(token)
    except ValueError:
        length = math.nan
    if not math.isfinite(length):
        raise InputError(f"{excerpt(token)} is not a branch length")
    # Neighbour joining writes negative lengths, which mean no change.
    return max(0.0, length)
