"""A folder of gene alignments, concatenated by taxon name, and the files that describe that."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from catcore.data.alignment import Alignment, check_size, count_codes, require_protein
from catcore.data.alphabet import STATES, UNKNOWN
from catcore.data.genes import Genes
from catcore.data.names import duplicates, file_names, listed, loose_name
from catcore.data.provenance import Source, digest
from catcore.errors import InputError
from catcore.io.alignments.formats import reader_for
from catcore.io.alignments.rows import encoded
from catcore.io.text import reading, stem
from catcore.io.writers import format_fasta, format_table


class _Gene(NamedTuple):
    path: Path
    sha256: str
    names: Sequence[str]
    #: Whole FASTA headers, and otherwise the names again.
    headers: Sequence[str]
    codes: NDArray[np.uint8]
    #: Whether only the whole headers told the taxa apart.
    needs_headers: bool


def read_gene_folder(folder: Path) -> Alignment:
    """Genes are in the order of their files' names, and taxa in that of their first appearance."""
    if (folder / "run.json").exists():
        raise InputError(f"{folder} holds the results of a run, where an alignment is needed")
    genes = _read_genes(folder)
    try:
        _refuse_copies(genes)
        names, headers, rows = _match_taxa(genes)
        widths = [gene.codes.shape[1] for gene in genes]
        check_size(len(names), sum(widths))
    except InputError as error:
        raise InputError(f"{folder}: {error}") from None
    codes = np.full((len(names), sum(widths)), UNKNOWN, dtype=np.uint8)
    for gene, own, end, width in zip(genes, rows, np.cumsum(widths), widths, strict=True):
        codes[own, end - width : end] = gene.codes
    source = Source(str(folder), digest([(gene.path.name, gene.sha256) for gene in genes]))
    of_site = np.repeat(np.arange(len(genes)), widths)
    boundaries = Genes(tuple(stem(gene.path) for gene in genes), of_site, source)
    return Alignment(names, codes, source, () if headers == names else headers, boundaries)


def describe_genes(alignment: Alignment, genes: Genes) -> dict[str, Iterable[str]]:
    """The text of each file that says how a folder was concatenated."""
    widths = np.bincount(genes.of_site)
    starts = np.cumsum(widths) - widths
    present = np.array(
        [np.logical_or.reduceat(row != UNKNOWN, starts) for row in alignment.codes], dtype=bool
    )
    residues = np.array([np.count_nonzero(row != UNKNOWN) for row in alignment.codes])
    first, last = starts + 1, starts + widths
    return {
        "alignment.fasta": format_fasta(alignment),
        "genes.nex": _format_charsets(file_names(genes.names), first.tolist(), last.tolist()),
        "genes.tsv": format_table(
            {"gene": genes.names, "first": first, "last": last, "taxa": present.sum(axis=0)}
        ),
        "occupancy.tsv": format_table(
            {
                "taxon": alignment.names,
                "genes": present.sum(axis=1),
                "residues": residues,
                "occupancy": residues / alignment.sites,
            }
        ),
    }


def _format_charsets(names: list[str], firsts: list[int], lasts: list[int]) -> Iterator[str]:
    yield "#NEXUS\nbegin sets;\n"
    for name, first, last in zip(names, firsts, lasts, strict=True):
        word = name if name.replace("_", "").isalnum() else f"'{name}'"
        yield f"  charset {word} = {first}-{last};\n"
    yield "end;\n"


def _read_genes(folder: Path) -> list[_Gene]:
    """Passes over files of other kinds, but never over one that is named like the genes."""
    try:
        paths = sorted(p for p in folder.iterdir() if not (p.name.startswith(".") or p.is_dir()))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    genes, others = [], {}
    for path in paths:
        is_alignment = False
        try:
            with reading(path) as (text, source):
                read_rows, is_alignment = reader_for(text), True
                rows = read_rows(text)
                require_protein(codes := encoded(rows))
        except InputError as error:
            if is_alignment:
                raise
            others[path] = error
            continue
        names, headers = [row.name for row in rows], [row.header or row.name for row in rows]
        needs_headers = any(row.name == row.header for row in rows)
        genes.append(_Gene(path, source.sha256, names, headers, codes, needs_headers))
    if not genes:
        raise InputError(f"{folder}: the folder holds no alignment file")
    endings = {_ending(gene.path) for gene in genes}
    for path, problem in others.items():
        if _ending(path) in endings:
            raise problem
    if others:
        skipped = listed(path.name for path in others)
        logging.getLogger("catcore").warning("%s: not alignments, so left out: %s", folder, skipped)
    return genes


def _ending(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).suffix.lower()


def _refuse_copies(genes: Sequence[_Gene]) -> None:
    """A gene's sites would count twice, with nothing to show for it but too much confidence."""
    by_stem = {stem(gene.path): gene for gene in genes}
    for gene in genes:
        parts = stem(gene.path).split(".")
        for count in range(1, len(parts) + 1):
            if (other := by_stem.get(".".join(parts[:count]), gene)) is not gene:
                raise InputError(
                    f"{gene.path.name} and {other.path.name} look like two files of one gene; "
                    "move one away, or rename it"
                )
    widest = max(genes, key=lambda gene: gene.codes.shape[1])
    if len(genes) > 2 and 2 * widest.codes.shape[1] == sum(gene.codes.shape[1] for gene in genes):
        total = sum(count_codes(gene.codes) for gene in genes)
        if (2 * count_codes(widest.codes) == total)[:STATES].all():
            raise InputError(f"{widest.path.name} is the other genes concatenated; move it away")


def _match_taxa(genes: Sequence[_Gene]) -> tuple[tuple[str, ...], tuple[str, ...], list[list[int]]]:
    """The taxa's names and headers, and the taxon of each gene's rows."""
    by_headers = _headers_are_names(genes)
    taxa: dict[str, int] = {}
    names: list[str] = []
    headers: list[str] = []
    rows = []
    for gene in genes:
        own = []
        for name, header in zip(
            gene.headers if by_headers else gene.names, gene.headers, strict=True
        ):
            own.append(row := taxa.setdefault(loose_name(name), len(taxa)))
            if row == len(names):
                names.append(name)
                headers.append(header)
            elif headers[row] != header:
                headers[row] = names[row]
        if twice := duplicates(names[row] for row in own):
            raise InputError(f"{gene.path.name} has two spellings of {listed(twice)}")
        rows.append(own)
    _refuse_unmatched(genes, names, rows)
    return tuple(names), tuple(headers), rows


def _headers_are_names(genes: Sequence[_Gene]) -> bool:
    """Tells `>Homo sapiens` and `>Homo erectus`, in two genes, from one taxon's descriptions."""
    if any(gene.needs_headers for gene in genes):
        return True
    pairs = (pair for gene in genes for pair in zip(gene.names, gene.headers, strict=True))
    described = Counter(pair for pair in pairs if pair[0] != pair[1])
    recurring = sum(count for count in described.values() if count > 1)
    return 2 * recurring >= described.total() and bool(duplicates(name for name, _ in described))


def _refuse_unmatched(genes: Sequence[_Gene], names: list[str], rows: list[list[int]]) -> None:
    if len(genes) > 1:
        counts = Counter(row for own in rows for row in own)
        for gene, own in zip(genes, rows, strict=True):
            if all(counts[row] == 1 for row in own):
                raise InputError(
                    f"no other gene has a taxon of {gene.path.name}, such as {names[own[0]]!r}; "
                    "a taxon needs the same name in every file"
                )
    for key in duplicates(name.casefold() for name in names):
        alike = {row for row, name in enumerate(names) if name.casefold() == key}
        if not any(len(alike.intersection(own)) > 1 for own in rows):
            spellings = listed(names[row] for row in sorted(alike))
            raise InputError(f"{spellings} differ only in case; give a taxon one name in all files")
