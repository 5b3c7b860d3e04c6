"""Minimising a model under its constraints, with SciPy's SLSQP.

Each constraint that the start breaks is *elastic*: it may stay broken, at a high price. So there is
a solution even where the region holds no feasible point, and it is the least infeasible one.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

import psokit
from psokit_models.gaussian import Predict

_STEP = 1e-4  # of the central differences
_FROM_NEAR, _FROM_AFAR = {"maxiter": 12, "ftol": 1e-7}, {"maxiter": 40, "ftol": 1e-10}
# With every function scaled to a slope of one:
_INSIDE, _MOST_INSIDE = 1e-9, 1e-3  # kept from each inequality
_PRICE = 100.0  # of a unit of excess
_LEAST_WEIGHT = 0.1  # of an excess, even where the model sees no need for any


class Minimum(NamedTuple):
    point: psokit.Floats
    weights: psokit.Floats
    """With these, the cost plus the weighted excesses is least at the point."""
    multipliers: psokit.Floats
    """Lagrange's: 0 for a constraint that does not hold it there."""


def constrained_minimum(
    functions: Predict,
    equality: psokit.Mask,
    lower: psokit.Floats,
    upper: psokit.Floats,
    is_near: bool,
) -> Minimum:
    """Search from the origin. `functions` gives the cost and each excess, for rows of points.

    If the origin `is_near` the minimum already, a few iterations will do.
    """
    from scipy import optimize

    size, origin = len(lower), np.zeros(len(lower))
    stencil = psokit.Stencil(origin, origin + _STEP, origin - _STEP)

    def differences(point: psokit.Floats) -> psokit.Floats:
        """A row for each function: its value, and then its slopes."""
        rows = functions(point + stencil.points)
        return np.column_stack((rows[0], stencil.slopes(rows)))

    first = differences(origin)
    scale = np.linalg.norm(first[:, 1:], axis=1, keepdims=True)
    # At the cost's own minimum it has no slope, yet the way to a feasible point has a price.
    rises = functions(np.vstack((np.eye(size), -np.eye(size))))[:, 0] - first[0, 0]
    scale[0] = max(scale[0, 0], 0.1 * rises.max())
    scale[scale < 1e-9] = 1.0
    excess = first[1:, 0] / scale[1:, 0]
    # Aimed at a curved limit itself, one step after another would land just outside it.
    inside = (_INSIDE + (excess / 2).clip(0, _MOST_INSIDE)) * ~equality
    excess += inside
    broken = np.flatnonzero(np.where(equality, np.abs(excess), excess) > 0)
    slack = np.zeros((len(first), len(broken)))  # each function's slopes in the slack variables
    slack[0], slack[1 + broken, np.arange(len(broken))] = _PRICE, -np.sign(excess[broken])

    @lru_cache(maxsize=1)  # SciPy asks for each part in turn
    def table(key: bytes) -> psokit.Floats:
        point = np.frombuffer(key)
        # It is in row order, since SLSQP misreads a gradient with strides.
        rows = np.ascontiguousarray(np.hstack((differences(point[:size]) / scale, slack)))
        rows[:, 0] += slack @ point[size:]
        return rows

    kinds = {"eq": 1 + np.flatnonzero(equality), "ineq": 1 + np.flatnonzero(~equality)}
    conditions = [
        {
            "type": kind,
            "fun": lambda point, rows=rows: -table(point.tobytes())[rows, 0] - inside[rows - 1],
            "jac": lambda point, rows=rows: -table(point.tobytes())[rows, 1:],
        }
        for kind, rows in kinds.items()
        if len(rows)
    ]
    start = np.append(origin, np.abs(excess[broken]))
    with np.errstate(all="ignore"):
        found = optimize.minimize(
            lambda point: table(point.tobytes())[0, 0],
            start,
            jac=lambda point: table(point.tobytes())[0, 1:],
            method="slsqp",
            bounds=optimize.Bounds(
                np.append(lower, 0 * broken), np.append(upper, np.full(len(broken), np.inf))
            ),
            constraints=conditions,
            options=_FROM_NEAR if is_near else _FROM_AFAR,
        )
    multipliers = np.zeros(len(equality))
    multipliers[np.concatenate([*kinds.values()]) - 1] = np.nan_to_num(found.multipliers).clip(
        -_PRICE, _PRICE
    )
    units = scale[0] / scale[1:, 0]
    point = found.x[:size] if np.isfinite(found.x).all() else origin
    return Minimum(point, (2 * np.abs(multipliers) + _LEAST_WEIGHT) * units, multipliers * units)
