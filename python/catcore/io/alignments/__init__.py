"""Alignments in any common format, told apart by their content."""

import re

import numpy as np

from catcore.data.alignment import Alignment
from catcore.data.alphabet import LETTERS, STATES
from catcore.data.provenance import Source
from catcore.errors import InputError
from catcore.io.alignments.blocks import clustal_rows, stockholm_rows
from catcore.io.alignments.fasta import fasta_rows
from catcore.io.alignments.nexus import nexus_rows
from catcore.io.alignments.phylip import phylip_rows
from catcore.io.alignments.rows import assemble
from catcore.io.text import FilePath, reading

_FORMATS = [
    (r"#NEXUS", nexus_rows),
    (r"#\s*STOCKHOLM", stockholm_rows),
    (r"(?:[;#].*\n\s*+)*+>", fasta_rows),
    (r"\d+[^\S\n]+\d+", phylip_rows),
    (r"CLUSTAL|MUSCLE|PROBCONS|MSAPROBS|Kalign", clustal_rows),
]


def read_alignment(path: FilePath) -> Alignment:
    """Reads FASTA, PHYLIP, NEXUS, Clustal or Stockholm, gzipped or not."""
    with reading(path) as (text, source):
        return parse_alignment(text, source)


def parse_alignment(text: str, source: Source | None = None) -> Alignment:
    for start, read_rows in _FORMATS:
        if re.match(rf"\s*+(?:{start})", text, re.IGNORECASE):
            alignment = assemble(read_rows(text), source)
            _require_protein(alignment)
            return alignment
    raise InputError("this does not start like FASTA, PHYLIP, NEXUS, Clustal or Stockholm")


def _require_protein(alignment: Alignment) -> None:
    counts = alignment.code_counts()[:STATES]
    if not counts.any():
        raise InputError("the alignment holds only gaps and unknown residues")

    def share(letters: str) -> float:
        return float(np.sum(counts[[LETTERS.index(letter) for letter in letters]]) / counts.sum())

    # E, F, I, L, P and Q are a third of a protein, and no code for a nucleotide.
    if share("ACGTN") >= 0.9 and share("EFILPQ") < 0.005:
        raise InputError("these are nucleotide sequences, and catcore needs amino acids")
