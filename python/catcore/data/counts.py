"""Checks of the whole numbers that options give."""

import math

import numpy as np

from catcore.errors import InputError


def is_count(value: object, least: int, most: float = math.inf) -> bool:
    return isinstance(value, int | np.integer) and least <= int(value) <= most


def require_count(value: object, least: int, most: int, things: str) -> None:
    if not is_count(value, least, most):
        raise InputError(f"there can be {least:,} to {most:,} {things}, not {value}")
