"""Alignments, from a file in any common format or from a folder of genes."""

from catcore.data.alignment import Alignment, require_protein
from catcore.data.alphabet import UNKNOWN
from catcore.data.provenance import Source
from catcore.errors import InputError
from catcore.io.alignments.formats import reader_for
from catcore.io.alignments.gene_folder import read_gene_folder
from catcore.io.alignments.rows import encoded
from catcore.io.published import is_published_alignment, published_file
from catcore.io.text import FilePath, exists, expanded, reading


def read_alignment(path: FilePath) -> Alignment:
    """Reads FASTA, PHYLIP, NEXUS, Clustal or Stockholm, gzipped or not.

    A folder of such files is concatenated by taxon name, and the result has its `genes`.
    "microsporidia" and "nematoda" name the CAT-PMSF paper's alignments, which are downloaded once.
    """
    if is_published_alignment(path):
        path = published_file(str(path))
    if exists(path) and expanded(path).is_dir():
        return read_gene_folder(expanded(path))
    with reading(path) as (text, source):
        return parse_alignment(text, source)


def parse_alignment(text: str, source: Source | None = None) -> Alignment:
    rows = reader_for(text)(text)
    names = tuple(row.name for row in rows)
    headers = tuple(row.header or row.name for row in rows)
    alignment = Alignment(names, encoded(rows), source, () if headers == names else headers)
    if alignment.codes.min() == UNKNOWN:
        raise InputError("the alignment holds only gaps and unknown residues")
    require_protein(alignment.codes)
    return alignment
