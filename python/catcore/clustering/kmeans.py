"""K-means: a greedy k-means++ start (Arthur and Vassilvitskii 2007), then Lloyd's rounds."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from catcore.errors import InputError

_MAX_ROUNDS = 300
#: The rounds end when one gains less than this share of the sum of squares.
_TOLERANCE = 1e-4
#: Distances are made this many at a time, to stay in the cache.
_DISTANCES = 2**18
_START_POINTS_PER_CLUSTER, _LEAST_START_POINTS = 16, 20_000

_Points = NDArray[np.float64]


def kmeans(
    points: _Points, count: int, random: np.random.Generator, each_step: Callable[[], None]
) -> NDArray[np.intp]:
    """Each point's cluster. None is empty, so there must be at least `count` distinct points."""
    points = points - points.mean(axis=0)
    columns, centres = np.ascontiguousarray(points.T), _start(points, count, random, each_step)
    # With a 1 after each point, one product gives |c|² - 2 x·c, which ranks the centres c.
    padded = np.column_stack([points, np.ones(len(points))]).astype(np.float32)
    total, last = float(np.einsum("ij,ij", points, points)), math.inf
    for _ in range(_MAX_ROUNDS):
        labels = _nearest(padded, centres, each_step)
        _fill_empty(labels, points, centres)
        sizes = np.bincount(labels, minlength=count)
        centres = means(columns, labels)
        squares = total - float(np.einsum("i,ij,ij", sizes, centres, centres))
        if last - squares <= _TOLERANCE * abs(squares):
            break
        last = squares
    return labels


def means(columns: _Points, labels: NDArray[np.intp]) -> _Points:
    """A row for each cluster, from a row for each coordinate."""
    return np.transpose([np.bincount(labels, row) for row in columns] / np.bincount(labels))


def _start(
    points: _Points, count: int, random: np.random.Generator, each_step: Callable[[], None]
) -> _Points:
    most = max(_LEAST_START_POINTS, _START_POINTS_PER_CLUSTER * count)
    sample = random.choice(points, min(most, len(points)), replace=False)
    columns, norms = np.ascontiguousarray(sample.T), np.einsum("ij,ij->i", sample, sample)
    chosen, nearest, odds = [], np.full(len(sample), np.inf), np.ones(len(sample))
    for _ in range(count):
        each_step()
        sums = np.cumsum(odds)
        tried = np.searchsorted(sums[:-1], sums[-1] * random.random(2 + int(math.log(count))))
        distances = -2 * sample[tried] @ columns
        distances += norms
        distances += norms[tried, None]
        np.minimum(distances, nearest, out=distances)
        best = distances.sum(axis=1).argmin()
        chosen.append(tried[best])
        nearest = odds = distances[best].clip(min=0)
    return sample[chosen]


def _nearest(
    padded: NDArray[np.float32], centres: _Points, each_step: Callable[[], None]
) -> NDArray[np.intp]:
    factors = np.vstack([-2 * centres.T, (centres**2).sum(axis=1)]).astype(np.float32)
    labels, step = np.empty(len(padded), dtype=np.intp), max(64, _DISTANCES // len(centres))
    for first in range(0, len(padded), step):
        each_step()
        labels[first : first + step] = (padded[first : first + step] @ factors).argmin(axis=1)
    return labels


def _fill_empty(labels: NDArray[np.intp], points: _Points, centres: _Points) -> None:
    """Gives each empty cluster one of the points that lie furthest from their centres."""
    sizes = np.bincount(labels, minlength=len(centres))
    if not (empty := np.flatnonzero(sizes == 0).tolist()):
        return
    distances = ((points - centres[labels]) ** 2).sum(axis=1)
    for point in np.argsort(-distances, kind="stable"):
        if sizes[labels[point]] > 1:
            sizes[labels[point]] -= 1
            labels[point] = empty.pop()
            if not empty:
                return
    raise InputError("there are fewer profiles than components")
