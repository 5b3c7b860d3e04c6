"""Minimising a model under its constraints, with SciPy's SLSQP."""

from functools import lru_cache

import numpy as np

import psokit
from psokit_models.gaussian import Predict

_STEP = 1e-4  # of the central differences
_MOST_ITERATIONS = 12
_INSIDE = 1e-9  # kept from each inequality, so that rounding does not break it


def constrained_minimum(
    functions: Predict, equality: psokit.Mask, lower: psokit.Floats, upper: psokit.Floats
) -> psokit.Floats:
    """Search from the origin. `functions` gives the cost and each excess, for rows of points."""
    from scipy import optimize

    origin = np.zeros(len(lower))
    stencil = psokit.Stencil(origin, origin + _STEP, origin - _STEP)

    def differences(point: psokit.Floats) -> psokit.Floats:
        """A row for each function: its value, and then its slopes."""
        rows = functions(point + stencil.points)
        # The copy is in row order, since SLSQP misreads a gradient with strides.
        return np.column_stack((rows[0], stencil.slopes(rows))).copy()

    scale = np.linalg.norm(differences(origin)[:, 1:], axis=1, keepdims=True)
    scale[scale < 1e-9] = 1.0

    @lru_cache(maxsize=1)  # SciPy asks for each part in turn
    def table(point: bytes) -> psokit.Floats:
        return differences(np.frombuffer(point)) / scale  # type: ignore[no-any-return]

    kinds = {"eq": 1 + np.flatnonzero(equality), "ineq": 1 + np.flatnonzero(~equality)}
    conditions = [
        {
            "type": kind,
            "fun": lambda point, rows=rows: -table(point.tobytes())[rows, 0] - _INSIDE,
            "jac": lambda point, rows=rows: -table(point.tobytes())[rows, 1:],
        }
        for kind, rows in kinds.items()
        if len(rows)
    ]
    with np.errstate(all="ignore"):
        found = optimize.minimize(
            lambda point: table(point.tobytes())[0, 0],
            origin,
            jac=lambda point: table(point.tobytes())[0, 1:],
            method="slsqp",
            bounds=optimize.Bounds(lower, upper),
            constraints=conditions,
            options={"maxiter": _MOST_ITERATIONS, "ftol": 1e-7},
        )
    return found.x if np.isfinite(found.x).all() else origin
