"""The coordinates that profiles are clustered in, and the way back."""

import numpy as np
from numpy.typing import NDArray

#: Plain frequencies, their centred log ratios (Aitchison 1982), and the log of those
#: (Godichon-Baggioni, Maugis-Rabusseau and Rau 2019), which weighs rare residues less.
TRANSFORMS = ("none", "clr", "lclr")


def coordinates(profiles: NDArray[np.float64], transform: str) -> NDArray[np.float64]:
    if transform == "none":
        return profiles
    ratios = np.log(profiles)
    ratios -= ratios.mean(axis=1, keepdims=True)
    if transform == "clr":
        return ratios
    return np.where(ratios > 0, ratios**2, -(np.log1p(abs(ratios)) ** 2))


def profiles_at(points: NDArray[np.float64], transform: str) -> NDArray[np.float64]:
    if transform == "none":
        return points
    if transform == "lclr":
        roots = np.sqrt(abs(points))
        points = np.where(points > 0, roots, -np.expm1(roots))
    odds = np.exp(points - points.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
