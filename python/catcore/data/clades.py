"""Named groups of taxa, none of which overlap."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from unicodedata import normalize

from catcore.data.alignment import Alignment
from catcore.data.names import find_names, listed
from catcore.data.provenance import Source, digest, located
from catcore.data.tree import Tree
from catcore.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Clades:
    """Clades and their taxa are in the alignment's order, however they were given."""

    taxa: Mapping[str, tuple[str, ...]]
    source: Source | None = None

    @classmethod
    def from_pairs(
        cls, pairs: Iterable[tuple[str, str]], alignment: Alignment, source: Source | None = None
    ) -> "Clades":
        """Takes pairs of a taxon and its clade. An empty name stands for no clade."""
        pairs = [(taxon, normalize("NFC", " ".join(clade.split()))) for taxon, clade in pairs]
        rows = taxon_rows([taxon for taxon, _ in pairs], alignment)
        if unknown := [taxon for (taxon, _), row in zip(pairs, rows, strict=True) if row is None]:
            found = set(rows)
            others = (name for row, name in enumerate(alignment.names) if row not in found)
            raise InputError(
                f"the clades name {listed(unknown)}, which the alignment lacks. Only in the "
                f"alignment: {listed(others)}"
            )
        homes: dict[int, str] = {}
        for (taxon, clade), row in zip(pairs, rows, strict=True):
            if clade and row is not None and homes.setdefault(row, clade) != clade:
                raise InputError(f"{taxon!r} is in two clades, {homes[row]!r} and {clade!r}")
        members: dict[str, list[str]] = {}
        for row in sorted(homes):
            members.setdefault(homes[row], []).append(alignment.names[row])
        spellings: dict[str, str] = {}
        for name in members:
            plain = normalize("NFKC", name).casefold().replace("_", " ").rstrip(".")
            if (other := spellings.setdefault(plain, name)) != name:
                raise InputError(f"the clades {other!r} and {name!r} look like one, spelt two ways")
        return cls({name: tuple(taxa) for name, taxa in members.items()}, source)

    @classmethod
    def from_tree(cls, tree: Tree, alignment: Alignment) -> "Clades":
        """Each node with a label that is no support value, and no such node below it."""
        below, labelled = tree.clades(), set()
        pairs = []
        for node in range(tree.tips, tree.root + 1):
            label = tree.labels[node].strip()
            is_name = any(letter.isalpha() for letter in label) and not _is_number(label)
            if is_name and node not in labelled:
                tips = (tip for tip in range(tree.tips) if below[node] >> tip & 1)
                pairs += [(tree.names[tip], label) for tip in tips]
            if (is_name or node in labelled) and node != tree.root:
                labelled.add(int(tree.parents[node]))
        if not pairs:
            raise InputError("no node of the tree has a name, as in ((a,b,c)Fungi,(d,e,f)Plants);")
        return cls.from_pairs(pairs, alignment, tree.source)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.taxa)

    def rows(self, alignment: Alignment, *clades: str) -> list[int]:
        """The alignment's rows of some clades' taxa, and by default of all clades' taxa."""
        taxa = [taxon for clade in clades or self.taxa for taxon in self.taxa[clade]]
        rows = find_names(taxa, alignment.names)
        if absent := [taxon for taxon, row in zip(taxa, rows, strict=True) if row is None]:
            raise InputError(located(self.source, f"the alignment lacks {listed(absent)}"))
        return [row for row in rows if row is not None]

    def digest(self) -> str:
        return digest(dict(self.taxa))

    def __repr__(self) -> str:
        return f"Clades({', '.join(f'{name}: {len(own)}' for name, own in self.taxa.items())})"


def taxon_rows(taxa: Sequence[str], alignment: Alignment) -> list[int | None]:
    """A taxon may go by its name, or by its whole FASTA header."""
    by_name, by_header = (find_names(taxa, own) for own in (alignment.names, alignment.headers))
    return [other if row is None else row for row, other in zip(by_name, by_header, strict=True)]


def _is_number(label: str) -> bool:
    try:
        float(label)
    except ValueError:
        return False
    return True
