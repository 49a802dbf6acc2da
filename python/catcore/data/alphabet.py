"""Amino acids, their codes and their two customary orders."""

import numpy as np
from numpy.typing import NDArray

from catcore.errors import InputError

PAML_ORDER = "ARNDCQEGHILKMFPSTWYV"
ALPHABETICAL_ORDER = "ACDEFGHIKLMNPQRSTVWY"
STATES = 20

#: The letter of each code: the states, the three ambiguous pairs, then a gap or unknown residue.
LETTERS = PAML_ORDER + "BZJ-"
UNKNOWN = 23
UNKNOWN_LETTERS = "-X?.~!*$UO"
INVALID = 255

#: No frequency is smaller than this, so every residue is possible at every site.
FREQUENCY_FLOOR = 1e-8


def _code_table() -> bytes:
    table = bytearray([INVALID]) * 256
    for letter in LETTERS + UNKNOWN_LETTERS:
        code = UNKNOWN if letter in UNKNOWN_LETTERS else LETTERS.index(letter)
        table[ord(letter)] = table[ord(letter.lower())] = code
    return bytes(table)


#: For `bytes.translate`: the code of each ASCII character.
CODE_TABLE = _code_table()

#: One row for each code, with 1 for the states that it allows.
ALLOWED_STATES: NDArray[np.float64] = np.array(
    [
        [state in allowed for state in PAML_ORDER]
        for allowed in [*PAML_ORDER, "ND", "QE", "IL", PAML_ORDER]
    ],
    dtype=np.float64,
)


def paml_columns(order: str) -> list[int]:
    """The indices that put columns in PAML order. `order` is 20 letters or an order's name."""
    letters = {"PAML": PAML_ORDER, "ALPHABETICAL": ALPHABETICAL_ORDER}.get(
        order.upper(), order.upper()
    )
    if sorted(letters) != sorted(PAML_ORDER):
        raise InputError(
            f"the amino-acid order must be 'paml', 'alphabetical' or the 20 letters, not {order!r}"
        )
    return [letters.index(letter) for letter in PAML_ORDER]


def floor_and_normalise(frequencies: NDArray[np.float64]) -> NDArray[np.float64]:
    """Makes each row positive with a sum of 1, in place."""
    np.maximum(frequencies, FREQUENCY_FLOOR, out=frequencies)
    frequencies /= frequencies.sum(axis=-1, keepdims=True)
    return frequencies
