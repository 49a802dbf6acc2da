"""The DATA or CHARACTERS block of a NEXUS file."""

import re

import numpy as np

from catcore.data.alignment import check_size
from catcore.errors import InputError
from catcore.io import nexus
from catcore.io.alignments.blocks import rows_by_name
from catcore.io.alignments.rows import Row, check_lengths, squeezed
from catcore.io.text import line_at, numbered_lines

_QUOTED_NAME = re.compile(rf"\s*({nexus.QUOTED})")
_STATE_SET = re.compile(r"[({]([A-Za-z, ]+)[)}]")
_AMBIGUOUS = {frozenset("ND"): "B", frozenset("QE"): "Z", frozenset("IL"): "J"}


def nexus_rows(text: str) -> list[Row]:
    text = nexus.without_comments(text)
    options: dict[str, str] = {}
    matrices = []
    for command in nexus.commands(text):
        if command.block in ("data", "characters", "taxa"):
            if command.name in ("dimensions", "format"):
                options |= _options(text[command.start : command.end])
            elif command.name == "matrix":
                matrices.append(command)
    if len(matrices) != 1:
        raise InputError(f"the NEXUS file has {len(matrices)} matrices, where one is needed")
    taxa, sites = _check_options(options)
    start, end = matrices[0].start, matrices[0].end
    lines = numbered_lines(text[start:end], line_at(text, start))
    pieces = (_split(number, line) for number, line in lines)
    _, first, residues = _split(*lines[0]) if lines else (0, "", "")
    is_short = len(squeezed(residues)) < sites
    # Some programs interleave without saying so.
    names_repeat = any(_split(*line)[1] == first for line in lines[1 : (taxa or len(lines)) + 1])
    if is_short and (names_repeat or options.get("interleave", "no").lower() != "no"):
        rows = rows_by_name(pieces)
    else:
        rows = []
        for (number, line), (_, name, residues) in zip(lines, pieces, strict=True):
            if rows and rows[-1].length < sites and len(lines) != taxa:
                rows[-1].add(number, _without_sets(line))
            else:
                rows.append(Row(name, number).add(number, residues))
    check_lengths(rows, sites)
    if taxa not in (None, len(rows)):
        raise InputError(f"NTAX is {taxa:,}, but the matrix has {len(rows):,} taxa")
    _replace_symbols(rows, options)
    return rows


def _options(text: str) -> dict[str, str]:
    words = [*nexus.words(text), "", ""]
    return {
        word.lower(): nexus.unquoted(words[index + 2]) if words[index + 1] == "=" else "yes"
        for index, word in enumerate(words[:-2])
    }


def _check_options(options: dict[str, str]) -> tuple[int | None, int]:
    """Gives the declared numbers of taxa and sites."""
    datatype = options.get("datatype", "protein").lower()
    if datatype in ("dna", "rna", "nucleotide"):
        raise InputError("these are nucleotide sequences, and catcore needs amino acids")
    if datatype != "protein":
        raise InputError(f"DATATYPE is {datatype!r}, and catcore needs PROTEIN")
    for layout in ("transpose", "nolabels", "tokens"):
        if options.get(layout, "no").lower() != "no":
            raise InputError(f"a matrix with {layout.upper()} is not supported")
    counts = {key: options[key] for key in ("ntax", "nchar") if key in options}
    if "nchar" not in counts or not all(re.fullmatch(r"\d{1,18}", n) for n in counts.values()):
        raise InputError("DIMENSIONS must give NTAX and NCHAR as numbers")
    sites = int(counts["nchar"])
    if "ntax" not in counts:
        return None, sites
    check_size(int(counts["ntax"]), sites, fewest_taxa=1)
    return int(counts["ntax"]), sites


def _split(number: int, line: str) -> tuple[int, str, str]:
    name, *rest = line.split(maxsplit=1)
    if name[0] in "'\"" and (quoted := _QUOTED_NAME.match(line)):
        name, rest = nexus.unquoted(quoted[1]), [line[quoted.end() :]]
    return number, name, _without_sets(rest[0]) if rest else ""


def _without_sets(residues: str) -> str:
    """Turns a set such as {IL} into its ambiguity code, or into an unknown residue."""
    return _STATE_SET.sub(_code, residues) if "(" in residues or "{" in residues else residues


def _code(match: re.Match[str]) -> str:
    states = frozenset(match[1].upper()) - {",", " "}
    return min(states) if len(states) == 1 else _AMBIGUOUS.get(states, "?")


def _replace_symbols(rows: list[Row], options: dict[str, str]) -> None:
    """Applies the declared MISSING, GAP and MATCHCHAR."""
    for key in ("missing", "gap"):
        if len(symbol := options.get(key, "-")) == 1 and symbol not in "-?":
            for row in rows:
                row.pieces = [
                    piece.replace(symbol.upper(), "-").replace(symbol.lower(), "-")
                    for piece in row.pieces
                ]
    match = options.get("matchchar", "")
    if len(match) != 1 or not rows or not (first := rows[0].sequence()).isascii():
        return
    if match in first:
        raise InputError(f"line {rows[0].line}: the first taxon has the match character {match!r}")
    reference = np.frombuffer(first.encode(), dtype=np.uint8)
    for row in rows[1:]:
        if match in (sequence := row.sequence()) and sequence.isascii():
            letters = np.frombuffer(sequence.encode(), dtype=np.uint8)
            row.pieces = [np.where(letters == ord(match), reference, letters).tobytes().decode()]
            row.lines = [row.line]
