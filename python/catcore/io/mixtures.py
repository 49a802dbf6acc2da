"""Profile mixtures: IQ-TREE's NEXUS models, PhyloBayes's -catfix files, and those with names."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from catcore import _core
from catcore.data.alphabet import ALPHABETICAL_ORDER, PAML_ORDER, STATES, paml_columns
from catcore.data.mixture import Mixture
from catcore.data.names import listed
from catcore.errors import InputError
from catcore.io import nexus
from catcore.io.published import published_file, udm_name
from catcore.io.text import FilePath, excerpt, exists, line_at, numbered_lines, reading

BUILT_IN = ("C10", "C20", "C30", "C40", "C50", "C60")
#: Clustered from the site profiles of two real alignments; see docs/mixtures.md.
OWN_MIXTURE = "CC256"

_FOLDER = Path(__file__).parents[1] / "data" / "mixtures"
_MEMBERS = re.compile(r"FMIX\s*\{([^{}]*)\}", re.IGNORECASE)
_COUNTED_LETTERS = re.compile(r"^\s*(?:20\s+)?(?:[A-Za-z]\s*){20}\d+\s*$", re.MULTILINE)


def find_mixture(text: str) -> Mixture | None:
    """The mixture that a name, a path or `path:NAME` stands for, if there is one."""
    if text.upper() in (*BUILT_IN, OWN_MIXTURE):
        return replace(
            read_mixture(_FOLDER / f"{text.upper()}.txt"), name=text.upper(), source=None
        )
    for path, name in [(text, None), text.rpartition(":")[::2]]:
        if exists(path):
            return read_mixture(path, name)
    if udm := udm_name(text):
        return replace(read_mixture(published_file(udm)), name=udm)
    return None


def is_mixture(start: str) -> bool:
    """Tells a mixture from site profiles by the start of the file."""
    return nexus.is_nexus(start) or bool(_COUNTED_LETTERS.search(re.sub(r"#.*", "", start)))


def read_mixture(path: FilePath, name: str | None = None) -> Mixture:
    """Reads either format. `name` chooses among the mixtures of a NEXUS file."""
    with reading(path) as (text, source):
        if nexus.is_nexus(text):
            mixture = _from_nexus(nexus.without_comments(text), name)
        elif name is None:
            mixture = _from_phylobayes(text)
        else:
            raise InputError(f"only a NEXUS file names its mixtures, so leave out :{name}")
    file = Path(path).name
    return replace(mixture, name=file if name is None else f"{file}:{name}", source=source)


def format_phylobayes_mixture(mixture: Mixture) -> Iterator[str]:
    """The file of `pb_mpi -catfix`."""
    yield f"{STATES} {' '.join(ALPHABETICAL_ORDER)}\n{mixture.components}\n"
    columns = [PAML_ORDER.index(letter) for letter in ALPHABETICAL_ORDER]
    for row in np.column_stack([mixture.weights, mixture.profiles[:, columns]]).tolist():
        yield " ".join(f"{value:.10f}" for value in row) + "\n"


def format_iqtree_mixture(mixture: Mixture) -> Iterator[str]:
    """The file of `iqtree -mdef FILE -m LG+NAME`."""
    yield "#nexus\nbegin models;\n"
    names = [f"{mixture.name}_C{index + 1:04}" for index in range(mixture.components)]
    for name, profile in zip(names, mixture.profiles.tolist(), strict=True):
        yield f"frequency {name} = {' '.join(f'{value:.10f}' for value in profile)};\n"
    members = (f"{name}:1.0:{w:.10f}" for name, w in zip(names, mixture.weights, strict=True))
    yield f"frequency {mixture.name} = FMIX{{{','.join(members)}}};\nend;\n"


def _from_phylobayes(text: str) -> Mixture:
    rows = [row for row in numbered_lines(text) if not row[1].lstrip().startswith("#")]
    # The number of states, the letters and the count may share lines, or have one each.
    header: list[str] = []
    for number, line in rows[: STATES + 2]:
        header += line.upper().split()
        letters = "".join(header[header[0] == str(STATES) : -1])
        if sorted(letters) == sorted(PAML_ORDER) and header[-1].isdecimal():
            first_row = number + 1
            break
    else:
        raise InputError(
            "a mixture is a NEXUS file with FMIX{...}, or has the 20 amino acids, the number of "
            "components, and then a row for each with its weight and 20 frequencies"
        )
    values, lines = _core.parse_rows(text, first_row, STATES + 1)
    if str(len(lines)) != header[-1].lstrip("0"):
        raise InputError(f"it announces {header[-1]:.12} components, but has {len(lines)}")
    table = values.reshape(-1, STATES + 1)
    return Mixture("", table[:, 1:][:, paml_columns(letters)], table[:, 0])


def _from_nexus(text: str, wanted: str | None) -> Mixture:
    # Names ignore case. Each profile is where its numbers lie in the text.
    profiles: dict[str, slice] = {}
    mixtures: dict[str, list[list[str]]] = {}
    for command in nexus.commands(text):
        if command.block != "models" or command.name not in ("frequency", "model"):
            continue
        name, _, value = text[command.start : command.end].partition("=")
        name = nexus.unquoted(name.strip()).upper()
        if members := _MEMBERS.search(value):
            mixtures[name] = [each.split(":") for each in "".join(members[1].split()).split(",")]
        elif command.name == "frequency":
            profiles[name] = slice(command.end - len(value), command.end)
    chosen = _chosen(mixtures, wanted)
    own = [member for member in chosen if member[0].upper() != "EMPIRICAL"]
    if unknown := [member[0] for member in own if member[0].upper() not in profiles]:
        raise InputError(f"the mixture has {listed(unknown)}, which no `frequency` defines")
    rows = []
    for name, *_ in own:
        place = profiles[name.upper()]
        rows.append([_number(word) for word in text[place].replace(",", " ").split()])
        if len(rows[-1]) != STATES:
            raise InputError(f"line {line_at(text, place.start)}: {name} needs 20 frequencies")
    if len({_number(member[1]) if len(member) > 1 else 1.0 for member in chosen}) > 1:
        raise InputError("its components have rates of their own, and here all share one law")
    has_weights = all(len(member) > 2 for member in own)
    weights = [_number(member[2]) if has_weights else 1.0 for member in own]
    return Mixture("", np.array(rows), np.array(weights), None, has_weights, own != chosen)


def _chosen(mixtures: dict[str, list[list[str]]], wanted: str | None) -> list[list[str]]:
    if not mixtures:
        raise InputError("there is no mixture of profiles, FMIX{...}, in a `models` block")
    if wanted is not None and wanted.upper() in mixtures:
        return mixtures[wanted.upper()]
    # A file often lists one set of profiles twice, with its weights and without.
    sets = {tuple(member[0] for member in members) for members in mixtures.values()}
    weighted = {str(members): members for members in mixtures.values() if len(members[0]) > 2}
    if wanted is None and len(sets) == 1 and len(weighted) < 2:
        return [*weighted.values(), *mixtures.values()][0]
    raise InputError(f"choose one of its mixtures, {listed(mixtures)}, by writing FILE:NAME")


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise InputError(f"{excerpt(word)} is not a number") from None
