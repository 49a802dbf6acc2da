"""Damped Newton steps in positive parameters that have bounds.

Steps are relative: 0.1 adds a tenth to a parameter. The curvature is the outer product of the
sites' slopes, corrected by BFGS with the last few steps.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]

_MEMORY = 6
_LEAST_DAMPING = 1e-7
#: How far rounding in single precision can move a log-likelihood, for each unit of its size.
_NOISE = 2e-8


class Score(NamedTuple):
    log_likelihood: float
    #: In the log of each parameter.
    slopes: Vector
    #: The curvature among the first parameters, and that of each later one alone.
    square: Vector
    diagonal: Vector


class Limits(NamedTuple):
    least: Vector
    most: Vector
    #: The size of a parameter's usual values. From zero it may return to that in one step.
    usual: Vector
    #: The share of its value that a parameter may lose in one step.
    fall: Vector


class Climbed(NamedTuple):
    point: Vector
    log_likelihood: float
    damping: float
    #: What the steps promised in all, which is more precise than a small gain in single precision.
    promised: float


def climb(
    evaluate: Callable[[Vector], Score],
    point: Vector,
    limits: Limits,
    damping: float,
    steps: int,
    tolerance: float,
) -> Climbed:
    """Takes up to `steps` steps, and ends sooner if the next promises less than `tolerance`."""
    here, promised = evaluate(point), 0.0
    history: list[tuple[Vector, Vector]] = []
    for _ in range(steps):
        size = np.maximum(point, limits.usual)
        # In n ln x - c x, the second term turns a fall that would overshoot into the exact one.
        ridge = 0.01 * (point / size) ** 2 + np.maximum(-here.slopes, 0)
        low = np.maximum(limits.least / point - 1, -limits.fall)
        high = np.minimum(limits.most / point - 1, 2 * limits.fall * size / point)
        square = _corrected(here.square, ridge, damping, history, point)
        step = _within(square, here.diagonal * (1 + damping), here.slopes, low, high)
        rise = float((here.slopes * step).sum())
        if 0 <= rise < 2 * tolerance:
            break
        moved = point * (1 + step)
        there = evaluate(moved) if rise > 0 else None
        noise = _NOISE * abs(here.log_likelihood)
        gain = there.log_likelihood - here.log_likelihood if there else -np.inf
        if there and gain > -noise:
            # Where a step was long, the curvature on the way says little about that here.
            is_short = abs(step) < 0.4
            fall = here.slopes / point - there.slopes / moved
            history = [*history[1 - _MEMORY :], ((moved - point) * is_short, fall * is_short)]
            point, here, promised = moved, there, promised + min(rise / 2, gain + noise)
            damping = max(damping / 4 if gain + noise > rise / 4 else damping * 2, _LEAST_DAMPING)
        else:
            history, damping = [], max(damping * 8, 1e-4)
    else:
        promised += 2 * tolerance
    return Climbed(point, here.log_likelihood, damping, promised)


def _corrected(
    square: Vector,
    ridge: Vector,
    damping: float,
    history: list[tuple[Vector, Vector]],
    point: Vector,
) -> Vector:
    count = len(square)
    square = square + np.diag(damping * square.diagonal() + ridge[:count])
    for change, fall in history:
        change, fall = (change / point)[:count], (fall * point)[:count]
        image = (square * change).sum(axis=1)
        bend, expected = (change * fall).sum(), (change * image).sum()
        if 0 < 0.1 * expected < bend:
            square += np.outer(fall, fall / bend) - np.outer(image, image / expected)
    return square


def _within(square: Vector, diagonal: Vector, slopes: Vector, low: Vector, high: Vector) -> Vector:
    """The top of the quadratic, with the parameters that would pass a limit held on it."""
    count = len(square)
    step: NDArray[np.float64] = np.clip(
        np.concatenate([np.zeros(count), slopes[count:] / diagonal]), low, high
    )
    joint, slopes, low, high = step[:count], slopes[:count], low[:count], high[:count]
    for _ in range(12):
        pull = slopes - (square * joint).sum(axis=1)
        is_free = ~(((joint <= low) & (pull < 0)) | ((joint >= high) & (pull > 0)))
        direction = np.zeros(count)
        direction[is_free] = _solve(square[np.ix_(is_free, is_free)], pull[is_free])
        for stride in 0.5 ** np.arange(20):
            change = np.clip(joint + stride * direction, low, high) - joint
            if (gain := (change * (pull - (square * change).sum(axis=1) / 2)).sum()) > 0:
                joint[:] = np.clip(joint + stride * direction, low, high)
                break
        if gain < 1e-3 * (slopes * joint).sum() + 1e-6:
            break
    return step


def _solve(square: Vector, vector: Vector) -> Vector:
    """Gaussian elimination. LAPACK's last digits would depend on the number of cores."""
    rows = np.column_stack([square, vector])
    for at in range(len(rows)):
        rows[at, at:] /= rows[at, at]
        rows[at + 1 :, at:] -= np.outer(rows[at + 1 :, at], rows[at, at:])
    solution = rows[:, -1].copy()
    for at in reversed(range(len(rows))):
        solution[:at] -= rows[:at, at] * solution[at]
    return np.asarray(solution)
