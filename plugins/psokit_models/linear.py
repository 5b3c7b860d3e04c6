"""Constraints that prove linear are modelled exactly, whatever suits the others."""

from collections.abc import Callable

import numpy as np

import psokit
from psokit_models.gaussian import Fit

_ROUNDING = 1e-9  # of a column's changes


def linear_first(
    offsets: psokit.Floats, values: psokit.Floats, fit_rest: Callable[[psokit.Floats], Fit]
) -> Fit:
    """A plane for each column of `values` that lies on one. The centre has the first row."""
    sizes = np.abs(values).max(axis=0) + 1e-300
    start = values[0] / sizes
    rises = values[1:] / sizes - start
    slopes, _, rank, _ = np.linalg.lstsq(offsets[1:], rises)
    misses = np.linalg.norm(offsets[1:] @ slopes - rises, axis=0)
    is_bent = (misses > _ROUNDING * np.linalg.norm(rises, axis=0)) | (len(rises) <= rank)
    if is_bent.all():
        return fit_rest(values)
    if not is_bent.any():
        return Fit(lambda points: start + points @ slopes, sizes)
    rest = fit_rest(values[:, is_bent])
    sizes[is_bent] = rest.units

    def predict(points: psokit.Floats) -> psokit.Floats:
        table: psokit.Floats = start + points @ slopes
        table[:, is_bent] = rest.predict(points)
        return table

    return Fit(predict, sizes)
