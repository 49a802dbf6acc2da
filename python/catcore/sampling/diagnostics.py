"""Statistics of Markov chains. Each function takes one row of draws for each chain."""

import numpy as np
from numpy.typing import NDArray

#: Fewer draws than this per chain say nothing about convergence.
MIN_DRAWS = 8


def effective_size(draws: NDArray[np.float64]) -> float:
    """The pooled effective sample size of the mean, over split chains (Vehtari et al. 2021)."""
    if draws.shape[1] < MIN_DRAWS:
        return np.nan
    halves = _split(draws)
    if np.ptp(halves) == 0:
        return float(halves.size)
    length = halves.shape[1]
    within, pooled = _variances(halves)
    padded = 1 << (2 * length - 1).bit_length()
    spectra = np.fft.rfft(halves - halves.mean(axis=1, keepdims=True), padded)
    covariances = np.fft.irfft(abs(spectra) ** 2)[:, :length].mean(axis=0) / length
    correlations = 1 - (within - covariances) / pooled
    correlations[0] = 1
    # Geyer's rule: sums of neighbouring lags are positive and falling, and the rest is noise.
    pairs = correlations[: length // 2 * 2].reshape(-1, 2).sum(axis=1)
    time = 2 * np.minimum.accumulate(pairs).clip(min=0).sum() - 1
    return float(halves.size / max(time, 1 / np.log10(halves.size)))


def split_rhat(draws: NDArray[np.float64]) -> float:
    if draws.shape[1] < MIN_DRAWS:
        return np.nan
    if np.ptp(draws) == 0:
        return 1.0
    within, pooled = _variances(_split(draws))
    return float(np.sqrt(pooled / within)) if within else np.inf


def relative_difference(draws: NDArray[np.float64]) -> float:
    """tracecomp's rel_diff: the largest gap between chain means, over the mean of their spreads."""
    if len(draws) < 2:
        return np.nan
    gap, spread = np.ptp(draws.mean(axis=1)), draws.std(axis=1).mean()
    return float(gap / spread) if spread else (np.inf if gap else 0.0)


def _split(draws: NDArray[np.float64]) -> NDArray[np.float64]:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def _variances(chains: NDArray[np.float64]) -> tuple[float, float]:
    """The variance within chains, and an estimate of the posterior's that adds that between."""
    within = chains.var(axis=1, ddof=1).mean()
    return within, chains.var(axis=1).mean() + chains.mean(axis=1).var(ddof=1)
