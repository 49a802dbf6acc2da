"""The formats of an alignment file, told apart by their content."""

import re
from collections.abc import Callable

from catcore.errors import InputError
from catcore.io.alignments.blocks import clustal_rows, stockholm_rows
from catcore.io.alignments.fasta import fasta_rows
from catcore.io.alignments.nexus import nexus_rows
from catcore.io.alignments.phylip import phylip_rows
from catcore.io.alignments.rows import Row

_FORMATS = [
    (r"#NEXUS", nexus_rows),
    (r"#\s*STOCKHOLM", stockholm_rows),
    (r"(?:[;#].*\n\s*+)*+>", fasta_rows),
    (r"\d++[^\S\n]++\d", phylip_rows),
    (r"CLUSTAL|MUSCLE|PROBCONS|MSAPROBS|Kalign", clustal_rows),
]


def reader_for(text: str) -> Callable[[str], list[Row]]:
    for start, read_rows in _FORMATS:
        if re.match(rf"\s*+(?:{start})", text, re.IGNORECASE):
            return read_rows
    raise InputError("this does not start like FASTA, PHYLIP, NEXUS, Clustal or Stockholm")
