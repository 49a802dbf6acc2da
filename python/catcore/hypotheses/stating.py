"""Turns trees, constraints, lists of taxa and ready site likelihoods into named hypotheses."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from catcore.arguments import AlignmentLike, as_alignment
from catcore.data.alignment import Alignment
from catcore.data.hypothesis import Hypothesis
from catcore.data.names import duplicates, find_names, listed
from catcore.data.provenance import Source, located
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.io import nexus
from catcore.io.foreign import ForeignTree, is_foreign_tree, tree_from
from catcore.io.newick import parse_trees
from catcore.io.site_values import SiteRows, read_site_log_likelihoods
from catcore.io.text import FilePath, excerpt, exists, reading, stem

HypothesisLike = Tree | ForeignTree | FilePath | Sequence[str]
HypothesesLike = Mapping[str, HypothesisLike] | Sequence[HypothesisLike] | FilePath
SiteLikelihoodsLike = Mapping[str, FilePath | ArrayLike] | Sequence[FilePath] | FilePath | ArrayLike


class _Clade(NamedTuple):
    taxa: Sequence[str]
    source: Source | None = None


class _Item(NamedTuple):
    #: Empty unless the user gave one.
    name: str
    value: Any


def as_hypotheses(
    alignment: AlignmentLike, given: HypothesesLike
) -> tuple[Alignment, list[Hypothesis]]:
    """Also gives the alignment, named as the hypotheses name its taxa.

    Each is a tree, Newick text, a list of taxa, or a file of trees or of taxa. As text, taxa have
    commas between them, and `NAME=` before any text names it.
    """
    alignment = as_alignment(alignment)
    known = (*alignment.names, *alignment.headers)

    def is_whole(text: str) -> bool:
        return _is_newick(text) or None not in find_names(_taxa(text, known), known)

    items = _items(given, is_whole)
    claims = [_claims(item.value, known) for item in items]
    flat = [claim for group in claims for claim in group]
    for claim in flat:
        alignment = alignment.named_like(claim.names if isinstance(claim, Tree) else claim.taxa)
    names = _names(items, [[""] * len(group) for group in claims])
    return alignment, [
        Hypothesis.from_tree(name, claim, alignment.names)
        if isinstance(claim, Tree)
        else Hypothesis.from_clade(name, claim.taxa, alignment.names, claim.source)
        for name, claim in zip(names, flat, strict=True)
    ]


def as_site_likelihoods(given: SiteLikelihoodsLike) -> list[SiteRows]:
    """Takes files, or arrays with a row for each tree. Every row gets a name as its label."""
    items = _items(given, lambda _: False)
    parts = [_site_rows(item.value) for item in items]
    for part in parts:
        if (sites := part.values.shape[1]) != (first := parts[0].values.shape[1]):
            message = f"there are {sites:,} sites here, and {first:,} for the first tree"
            raise InputError(located(part.source, message))
    names = iter(_names(items, [part.labels or [""] * len(part.values) for part in parts]))
    return [replace(part, labels=tuple(next(names) for _ in part.values)) for part in parts]


def _items(given: Any, is_whole: Callable[[str], bool]) -> list[_Item]:
    if isinstance(given, Mapping):
        return [_Item(str(name), value) for name, value in given.items()]
    is_one = isinstance(given, str | os.PathLike) or not isinstance(given, Iterable)
    is_one = is_one or is_foreign_tree(given)
    items = []
    for value in [given] if is_one else given:
        name = ""
        if isinstance(value, str) and "=" in value and not exists(value) and not is_whole(value):
            name, _, value = value.partition("=")
        items.append(_Item(name.strip(), value))
    return items


def _names(items: Sequence[_Item], labels: Sequence[Sequence[str]]) -> list[str]:
    """A name for each label: the user's, or else the file's, numbered if the file has several."""
    paths = [Path(item.value) if exists(item.value) else None for item in items]
    stems = [stem(path) if path else "" for path in paths]
    names: list[str] = []
    chosen: list[str] = []
    for item, path, own_stem, own in zip(items, paths, stems, labels, strict=True):
        if path and paths.count(path) < stems.count(own_stem):
            own_stem = f"{path.parent.name}/{own_stem}".lstrip("/")
        base = item.name or own_stem
        if not base:
            names += [f"tree{len(names) + index}" for index in range(1, len(own) + 1)]
        elif len(own) == 1:
            names.append(base)
            chosen += [base] * bool(item.name)
        elif len(items) == 1 and not item.name and all(own):
            names += own
        else:
            names += [f"{base}-{index}" for index in range(1, len(own) + 1)]
    if len(names) < 2:
        raise InputError(f"a comparison needs at least two hypotheses, and there is {len(names)}")
    if twice := duplicates(chosen):
        raise InputError(f"each hypothesis needs its own name, but {listed(twice)} has several")
    while twice := duplicates(names):
        names = [f"{name}-{at}" if name in twice else name for at, name in enumerate(names, 1)]
    return names


def _claims(value: Any, known: Sequence[str]) -> Sequence[Tree | _Clade]:
    if isinstance(value, Tree):
        return [value]
    if is_foreign_tree(value):
        return [tree_from(value)]
    if isinstance(value, str) and not exists(value):
        if _is_newick(value):
            return parse_trees(value)
        if "," in value or None not in find_names([value], known):
            return [_Clade(_taxa(value, known))]
        raise InputError(f"{value!r} is not a file, a Newick tree or taxa with commas between")
    if isinstance(value, str | os.PathLike):
        with reading(value) as (text, source):
            if _is_newick(text) or nexus.is_nexus(text):
                return [replace(tree, source=source) for tree in parse_trees(text)]
            return [_Clade(_taxa(text, known), source)]
    if isinstance(value, Iterable) and all(isinstance(taxon, str) for taxon in value):
        return [_Clade(list(value))]
    raise InputError(f"a hypothesis is a tree, a file or a list of taxa, not {excerpt(str(value))}")


def _taxa(text: str, known: Sequence[str]) -> list[str]:
    """Splits at line ends, then commas, then spaces, but only what is not yet a known name."""
    parts = [text.strip()]
    for separator in (r"\n", r"[,;\t]", r"\s"):
        rows = find_names(map(nexus.unquoted, parts), known)
        split = [
            [part] if row is not None else re.split(separator, part)
            for part, row in zip(parts, rows, strict=True)
        ]
        parts = [piece.strip() for pieces in split for piece in pieces if piece.strip()]
    return list(map(nexus.unquoted, parts))


def _site_rows(value: Any) -> SiteRows:
    if isinstance(value, str | os.PathLike):
        rows = read_site_log_likelihoods(value)
    elif np.ndim(value) in (1, 2) and np.size(value) and np.asarray(value).dtype.kind in "fi":
        rows = SiteRows(np.array(value, dtype=np.float64, ndmin=2))
    else:
        raise InputError("site log-likelihoods are files, or arrays with a row for each tree")
    if not (finite := np.isfinite(rows.values)).all():
        message = f"the log-likelihood of site {finite.all(axis=0).argmin() + 1} is not finite"
        raise InputError(located(rows.source, message))
    if rows.values.min() >= 0 and rows.values.any():
        message = "no value is negative, so these are not log-likelihoods: is their sign reversed?"
        raise InputError(located(rows.source, message))
    return rows


def _is_newick(text: str) -> bool:
    return text.lstrip().startswith(("(", "["))
