"""Site profiles: IQ-TREE's .sitefreq, and PhyloBayes's .siteprofiles and .sitestat."""

import re

import numpy as np

from catcore import _core
from catcore.data.alphabet import ALPHABETICAL_ORDER, PAML_ORDER, STATES
from catcore.data.profiles import Profiles
from catcore.errors import InputError
from catcore.io.text import FIRST_ROW, FilePath, line_at, reading

_WORD = re.compile(r'[^\s,;"]+')


def read_profiles(path: FilePath) -> Profiles:
    """Reads rows of a site number and 20 frequencies.

    A header of amino-acid letters gives their order. Without one it is PAML's, as in IQ-TREE.
    """
    with reading(path) as (text, source):
        order, first_row = profile_header(text)
        try:
            values, lines = _core.parse_rows(text, first_row, STATES + 1)
        except InputError as error:
            raise InputError(f"{error}; each row is a site number and 20 frequencies") from None
        if not lines:
            raise InputError("there are no profiles")
        table = values.reshape(-1, STATES + 1)
        expected = np.arange(1, len(table) + 1)
        if not np.array_equal(table[:, 0], expected):
            rows = np.argsort(table[:, 0], kind="stable")
            table = table[rows]
            if (wrong := np.flatnonzero(table[:, 0] != expected)).size:
                raise InputError(
                    f"line {lines[rows[wrong[0]]]}: site {table[wrong[0], 0]:.10g} where "
                    f"{wrong[0] + 1} was expected; each site needs one row, counting from 1"
                )
        return Profiles(table[:, 1:], order, source)


def profile_header(text: str) -> tuple[str, int]:
    """The order of the amino acids, and the line where the rows start."""
    if first := FIRST_ROW.search(text):
        words, after = _WORD.findall(first[0].upper()), line_at(text, first.end()) + 1
        if len(words) <= STATES + 1 and sorted(words[-STATES:]) == sorted(PAML_ORDER):
            return "".join(words[-STATES:]), after
        if len(words) == 2 and words[0].isdecimal() and words[1] == str(STATES):
            return ALPHABETICAL_ORDER, after
    return PAML_ORDER, 1
