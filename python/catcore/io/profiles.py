"""Site profiles: IQ-TREE's .sitefreq, and PhyloBayes's .siteprofiles and .sitestat."""

import numpy as np

from catcore.data.alphabet import ALPHABETICAL_ORDER, PAML_ORDER, STATES
from catcore.data.profiles import Profiles
from catcore.errors import InputError
from catcore.io.text import FilePath, excerpt, numbered_lines, reading


def read_profiles(path: FilePath) -> Profiles:
    """Reads rows of a site number and 20 frequencies.

    A header of amino-acid letters gives their order. Without one it is PAML's, as in IQ-TREE.
    """
    with reading(path) as (text, source):
        lines = [line for line in numbered_lines(text) if not line[1].lstrip().startswith("#")]
        order = _header_order(lines[0][1]) if lines else None
        if order:
            del lines[0]
        if not lines:
            raise InputError("there are no profiles")
        try:
            table = np.loadtxt([line for _, line in lines], ndmin=2)
        except ValueError:
            table = np.empty((0, 0))
        if table.shape[1] != STATES + 1:
            raise _first_bad_row(lines)
        expected = np.arange(1, len(table) + 1)
        if not np.array_equal(table[:, 0], expected):
            rows = np.argsort(table[:, 0], kind="stable")
            table = table[rows]
            if (wrong := np.flatnonzero(table[:, 0] != expected)).size:
                raise InputError(
                    f"line {lines[rows[wrong[0]]][0]}: site {table[wrong[0], 0]:.10g} where "
                    f"{wrong[0] + 1} was expected; each site needs one row, counting from 1"
                )
        del lines
        return Profiles(table[:, 1:], order or PAML_ORDER, source)


def _header_order(line: str) -> str | None:
    words = line.upper().split()
    if len(words) <= STATES + 1 and sorted(words[-STATES:]) == sorted(PAML_ORDER):
        return "".join(words[-STATES:])
    if len(words) == 2 and words[0].isdecimal() and words[1] == str(STATES):
        return ALPHABETICAL_ORDER
    return None


def _first_bad_row(lines: list[tuple[int, str]]) -> InputError:
    for number, line in lines:
        words = line.split()
        for word in words:
            try:
                float(word)
            except ValueError:
                return InputError(f"line {number}: {excerpt(word)} is not a number")
        if len(words) != STATES + 1:
            return InputError(
                f"line {number}: expected a site number and 20 frequencies, not {len(words)} values"
            )
    return InputError("expected rows of a site number and 20 frequencies")
