"""The approximately unbiased test (Shimodaira 2002), from multiscale bootstrap proportions."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

#: Each replicate's length over the alignment's.
SCALES = np.arange(5, 15) / 10

_MAX_STEPS = 50
_FARTHEST = 7.0


def normal_tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


class AuFit(NamedTuple):
    #: d - c, and its standard error if the scales were independent.
    z: float
    z_error: float

    @property
    def p(self) -> float:
        return normal_tail(self.z)

    @property
    def p_error(self) -> float:
        return NormalDist().pdf(self.z) * self.z_error


def fit_au(wins: NDArray[np.float64], replicates: int, scales: NDArray[np.float64]) -> AuFit | None:
    """None if the counts of wins do not determine the fit.

    At scale r a tree wins with probability 1 - Φ(d√r + c/√r). The fit starts from weighted least
    squares, and goes on to the binomial maximum likelihood by Fisher scoring.
    """
    usable = (wins > 0) & (wins < replicates)
    if len(np.unique(scales[usable])) < 2:
        return None
    shares = wins / replicates
    design = np.stack([np.sqrt(scales), 1 / np.sqrt(scales)])
    z = np.array([-NormalDist().inv_cdf(share) if 0 < share < 1 else 0.0 for share in shares])
    for _ in range(_MAX_STEPS):
        expected = np.array([normal_tail(value) for value in z])
        density = np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
        weights = usable * replicates * density**2 / (expected * (1 - expected))
        information = np.einsum("is,js,s->ij", design, design, weights)
        (a, b), (_, c) = information
        if not a * c - b * b > 1e-12 * a * c:
            return None
        covariance = np.array([[c, -b], [-b, a]]) / (a * c - b * b)
        targets = z + (expected - shares) / density
        fitted = np.einsum("ij,js,s->i", covariance, design, weights * targets)
        previous, z = z, np.einsum("i,is->s", fitted, design).clip(-_FARTHEST, _FARTHEST)
        if usable.all() and abs(z - previous).max() < 1e-9:
            break
        usable = np.full(len(wins), True)
    variance = covariance[0, 0] + covariance[1, 1] - 2 * covariance[0, 1]
    return AuFit(float(fitted[0] - fitted[1]), math.sqrt(variance))
