"""Checks the clades and the trees, and says what is doubtful about them."""

import os
from collections.abc import Iterable, Mapping, Sequence

from catcore.arguments import AlignmentLike, TreeLike, as_alignment, as_tree
from catcore.data.alignment import MIN_TAXA, Alignment
from catcore.data.alphabet import STATES
from catcore.data.clades import Clades, taxon_rows
from catcore.data.hypothesis import Hypothesis
from catcore.data.names import find_names, listed
from catcore.data.provenance import located
from catcore.data.tree import Tree
from catcore.errors import InputError
from catcore.io.clades import read_clades
from catcore.io.foreign import is_foreign_tree

CladesLike = Clades | Mapping[str, str] | Mapping[str, Sequence[str]] | TreeLike
GroupsLike = str | Sequence[str | Sequence[str]] | Mapping[str, str | Sequence[str]]

MAX_CLADES = 100
#: With fewer taxa, a site's column says little about its profile.
ENOUGH_TAXA = 10


def as_clades(clades: CladesLike, alignment: AlignmentLike) -> Clades:
    """Takes a file, a tree with named nodes, `{clade: taxa}` or `{taxon: clade}`."""
    alignment = as_alignment(alignment)
    if isinstance(clades, Clades):
        return Clades.from_pairs(_pairs(clades.taxa), alignment, clades.source)
    if isinstance(clades, Mapping):
        return Clades.from_pairs(_pairs(clades), alignment)
    is_newick = isinstance(clades, str) and clades.lstrip().startswith("(") and ")" in clades
    if isinstance(clades, Tree) or is_foreign_tree(clades) or is_newick:
        return Clades.from_tree(as_tree(clades), alignment)
    if not isinstance(clades, str | os.PathLike):
        raise InputError(f"clades are a file, a tree or a mapping, not {type(clades).__name__}")
    return read_clades(clades, alignment)


def usable_clades(clades: Clades, alignment: Alignment) -> tuple[Clades, list[str]]:
    """Those that have enough taxa with data for a tree, and notes on the rest."""
    has_data = alignment.codes.min(axis=1) < STATES
    sizes = {name: int(has_data[clades.rows(alignment, name)].sum()) for name in clades.names}
    kept = {name: taxa for name, taxa in clades.taxa.items() if sizes[name] >= MIN_TAXA}
    if not 2 <= len(kept) <= MAX_CLADES:
        counts = listed(f"{name}: {size}" for name, size in sizes.items())
        message = (
            f"there must be 2 to {MAX_CLADES} clades that each have {MIN_TAXA} taxa with data, and "
            f"there are {len(kept):,}. The clades and their taxa: {counts}"
        )
        raise InputError(located(clades.source, message))
    notes = []
    if tiny := [name for name in clades.names if name not in kept]:
        notes.append(
            f"Too small to carry signal, with fewer than {MIN_TAXA} taxa with data, and left out "
            f"of the per-clade steps: {listed(tiny)}."
        )
    if small := [name for name in kept if sizes[name] < ENOUGH_TAXA]:
        notes.append(
            f"Too small to carry much signal, with fewer than {ENOUGH_TAXA} taxa (about 20 is "
            f"best), so few affiliations will be stable: {listed(small)}."
        )
    assigned = set(clades.rows(alignment))
    if free := [name for row, name in enumerate(alignment.names) if row not in assigned]:
        notes.append(f"In no clade, and left out of the per-clade steps: {listed(free)}.")
    return Clades(kept, clades.source), notes


def whole_tree(tree: Tree, alignment: Alignment, clades: Clades) -> Tree:
    """A given tree on the taxa that it shares with the alignment. It must have the clades' own."""
    in_clades = set(clades.rows(alignment))
    tips = find_names(alignment.names, tree.names)
    rows = [row for row, tip in enumerate(tips) if tip is not None or row in in_clades]
    return tree.restricted_to([alignment.names[row] for row in rows])


def broken_clades(tree: Tree, clades: Clades, which: str) -> list[str]:
    """A note if some clades are not clades of the tree."""
    broken = [name for name, taxa in clades.taxa.items() if not tree.separates(taxa)]
    return [f"Not a clade of the {which} tree: {listed(broken)}."] if broken else []


def as_groups(
    groups: GroupsLike, clades: Clades, alignment: Alignment
) -> dict[str, tuple[str, ...]]:
    """Each group's taxa. As text, a group is `[NAME=]` and clades or taxa with commas between."""

    def taxa(part: str) -> Sequence[str]:
        clade, row = find_names([part], clades.names)[0], taxon_rows([part], alignment)[0]
        if clade is not None:
            return clades.taxa[clades.names[clade]]
        return () if row is None else (alignment.names[row],)

    def split(text: str, marks: str = ",+") -> list[str]:
        if not marks or taxa(text.strip()):
            return [text.strip()]
        return [part for piece in text.split(marks[0]) for part in split(piece, marks[1:]) if part]

    if isinstance(groups, Mapping):
        items = [(str(name), value) for name, value in groups.items()]
    else:
        items = [("", value) for value in ([groups] if isinstance(groups, str) else groups)]
    found = {}
    for name, value in items:
        if (
            isinstance(value, str)
            and not name
            and "=" in value
            and not all(map(taxa, split(value)))
        ):
            name, _, value = value.partition("=")
        parts = split(value) if isinstance(value, str) else list(value)
        if unknown := [part for part in parts if not taxa(part)]:
            raise InputError(
                f"cannot follow {listed(unknown)}: the clades are {listed(clades.names)}, and the "
                f"taxa {listed(alignment.names)}"
            )
        name = name.strip() or " + ".join(parts)
        if name in found:
            raise InputError(f"{name!r} is followed twice")
        found[name] = tuple(dict.fromkeys(taxon for part in parts for taxon in taxa(part)))
        Hypothesis.from_clade(name, found[name], alignment.names)
    return found


def _pairs(given: Mapping[str, str | Iterable[str]]) -> list[tuple[str, str]]:
    pairs: list[tuple[str, str]] = []
    for key, value in given.items():
        if isinstance(value, str) or not isinstance(value, Iterable):
            pairs.append((str(key), "" if value is None else str(value)))
        else:
            pairs += [(str(taxon), str(key)) for taxon in value]
    return pairs
