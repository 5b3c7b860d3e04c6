"""The shortest steps that bring points within linear limits."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from psokit.arrays import Floats, Mask

Limits = tuple[Floats, Floats]
"""The least and the most, with a row for each point."""

_ROUNDS = 20
_FEW_LIMITS = 16
_SETTLED = 1e-11  # of the largest miss at the start; the caller repeats for the last digits
_BLOCK = 2**21  # numbers in a temporary array


def shortest_steps(slopes: Floats, changes: Limits, box: Limits) -> Floats:
    """For each point, the shortest step within `box` for which `slopes @ step` is in `changes`.

    `slopes` has shape (n, k, d). Where there is no such step, it is one that may come nearer.
    """
    lengths = np.linalg.norm(slopes, axis=2)
    is_idle = lengths == 0  # no step changes these
    lengths[is_idle] = 1.0
    least = np.where(is_idle, -np.inf, changes[0] / lengths)
    most = np.where(is_idle, np.inf, changes[1] / lengths)
    slopes = slopes / lengths[:, :, None]
    if _suits_newton(*slopes.shape[1:]):
        steps, is_done = _by_newton(slopes, least, most, *box)
    else:
        steps, is_done = np.zeros_like(box[0]), np.zeros(len(slopes), dtype=bool)
    for row in np.flatnonzero(~is_done):
        exact = _exactly(slopes[row], least[row], most[row], box[0][row], box[1][row])
        if exact is not None:
            steps[row] = exact
    return steps


def most_points(columns: int, dimensions: int) -> int:
    """How many points to take at once."""
    width = max(columns, dimensions) if _suits_newton(columns, dimensions) else dimensions
    return _BLOCK // (columns * width) + 1


def _suits_newton(columns: int, dimensions: int) -> bool:
    """Its time grows with the cube of the limits, although at most `dimensions` of them bind."""
    return columns <= max(dimensions, _FEW_LIMITS)


def _by_newton(
    slopes: Floats, least: Floats, most: Floats, low: Floats, high: Floats
) -> tuple[Floats, Mask]:
    """Newton's method on the multipliers, for all points at once. It is quick, but may circle."""
    steps, is_done = np.zeros_like(low), np.zeros(len(low), dtype=bool)
    rows, multipliers, eye = np.arange(len(low)), np.zeros_like(least), np.eye(least.shape[1])
    first = np.maximum(least, -most).max(axis=1).clip(1e-300)
    for _ in range(_ROUNDS):
        wanted = -(multipliers[:, None] @ slopes)[:, 0]
        steps[rows] = step = wanted.clip(low, high)
        change = (slopes @ step[:, :, None])[:, :, 0]
        pushed = change + multipliers
        aim = pushed.clip(least, most)  # equal to `change` at the solution
        miss = np.abs(change - aim).max(axis=1) / first
        is_done[rows] = miss <= _SETTLED
        if not (left := miss > _SETTLED).any():
            break
        binds = (aim != pushed) | (least == most)
        gram = (slopes * (step == wanted)[:, None]) @ slopes.mT
        gram += (1e-12 + 1e-3 * np.minimum(miss, 1) ** 2)[:, None, None] * eye  # it may be singular
        right = np.where(binds, change - aim + (gram @ multipliers[:, :, None])[:, :, 0], 0.0)
        gram = np.where(binds[:, :, None] & binds[:, None], gram, eye)
        multipliers = np.linalg.solve(gram[left], right[left, :, None])[:, :, 0]
        if not left.all():
            rows, slopes, least, most, low, high, first = (
                array[left] for array in (rows, slopes, least, most, low, high, first)
            )
    return steps, is_done


def _exactly(
    slopes: Floats, least: Floats, most: Floats, low: Floats, high: Floats
) -> Floats | None:
    """Lawson and Hanson's least-distance programming: the shortest step with G step ≥ h."""
    from scipy.optimize import nnls

    sides = np.vstack((slopes, np.eye(len(low))))
    limits = np.concatenate((least, low, -most, -high))
    scale = limits.max()
    # A step that is a million times longer than the largest miss is of no use.
    system = np.vstack((np.vstack((sides, -sides)).T, limits / scale))[:, limits > -1e6 * scale]
    last = np.r_[np.zeros(len(low)), 1.0]
    with suppress(RuntimeError, ValueError):  # it circles too, or a number has overflowed
        left = system @ nnls(system, last)[0] - last
        if left[-1] < -1e-12:
            return (-scale * left[:-1] / left[-1]).clip(low, high)  # type: ignore[no-any-return]
    return None
