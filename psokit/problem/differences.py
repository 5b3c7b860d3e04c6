"""Slopes by finite differences."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from psokit.arrays import Floats, Indices
from psokit.problem.space import Space

_BLOCK = 2**20  # numbers in the points of one call


class Stencil:
    """Differences around `centre`: each of the `columns` moves alone, to `ahead` and to `behind`.

    By default all coordinates move. At a bound, one of the two ends may be the centre's own.
    """

    def __init__(
        self, centre: Floats, ahead: Floats, behind: Floats, columns: Indices | None = None
    ) -> None:
        columns = np.arange(len(centre)) if columns is None else columns
        self.points: Floats = np.empty((1 + 2 * len(columns), len(centre)))
        """The centre, then the points ahead, and then those behind."""
        self.points[:] = centre
        rows = 1 + np.arange(len(columns))
        self.points[rows, columns] = ahead[columns]
        self.points[rows + len(rows), columns] = behind[columns]
        self._widths = (ahead - behind)[columns]

    def slopes(self, values: Floats) -> Floats:
        """The Jacobian, from `values` with a row for each point and a column for each function."""
        middle = 1 + len(self._widths)
        return (values[1:middle] - values[middle:]).T / self._widths


def fitted_slopes(moves: Floats, changes: Floats) -> Floats:
    """The Jacobian by regression, for a stencil whose points bounds or repairs may have moved.

    Both have a row for each point, less the centre's. Moves should be in units of a step.
    """
    slopes: Floats = changes.T @ np.linalg.pinv(moves, rtol=1e-3).T
    return slopes


def forward_slopes(
    function: Callable[[Floats], Floats],
    points: Floats,
    values: Floats,
    columns: Indices,
    space: Space,
    step: float | Floats,
) -> Floats:
    """A Jacobian at each of the `points`, whose `values` are known, by one-sided differences.

    `function` gives a row for each point. `step` is a share of `space.sizes`, and turns back at a
    bound. A slope is 0 outside `columns`, and where it is not finite.
    """
    steps = step * space.sizes(points)
    ends = points + np.where(points + steps <= space.upper, steps, -steps)
    return secant_slopes(function, points, values, columns, ends)


def secant_slopes(
    function: Callable[[Floats], Floats],
    points: Floats,
    values: Floats,
    columns: Indices,
    ends: Floats,
) -> Floats:
    """As `forward_slopes`, with each coordinate moved to its place in `ends`."""
    slopes = np.zeros((*values.shape, points.shape[1]))
    most = _BLOCK // points.size + 1
    for block in (columns[first : first + most] for first in range(0, len(columns), most)):
        moved = np.repeat(points[:, None], len(block), axis=1)
        moved[:, np.arange(len(block)), block] = ends[:, block]
        there = function(moved.reshape(-1, points.shape[1]))
        rise = there.reshape(len(points), len(block), -1) - values[:, None]
        slopes[:, :, block] = (rise / (ends - points)[:, block, None]).mT
    return np.where(np.isfinite(slopes), slopes, 0.0)
