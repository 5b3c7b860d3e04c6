"""A model of where evaluations fail."""

import numpy as np

import psokit
from psokit_models.gaussian import Predict

_LEVEL = 10.0  # a constant coordinate, large so that the plane's offset is nearly free
_CAUTION = 0.3  # the plane lies between trials at -1 that worked and at +1 that failed


def wall_between(offsets: psokit.Floats, has_failed: psokit.Mask) -> Predict | None:
    """An excess that is positive beyond a plane, if one parts the nearest trials.

    `offsets` are from the centre, and the nearest come first. A plane, unlike a list of failed
    points, lets a search slide along the edge of a region that fails.
    """
    from scipy.optimize import nnls

    count = len(offsets)
    while count > offsets.shape[1] + 1 and has_failed[:count].any():
        extent = np.median(np.linalg.norm(offsets[:count], axis=1)) or 1.0
        rows = np.column_stack((offsets[:count] / extent, np.full(count, _LEVEL)))
        rows *= np.where(has_failed[:count], 1.0, -1.0)[:, None]
        # The shortest w with rows · w ≥ 1, by Lawson and Hanson's least distance programming.
        table, goal = np.vstack((rows.T, np.ones(count))), np.eye(rows.shape[1] + 1)[-1]
        try:
            weights, miss = nnls(table, goal, maxiter=100 * count)
        except (RuntimeError, ValueError):  # it circles, or a number has overflowed
            return None
        if miss > 1e-6:
            rest = table @ weights - goal
            plane = -rest[:-1] / rest[-1]
            slopes, offset = plane[:-1, None] / extent, _LEVEL * plane[-1] + _CAUTION
            return lambda others: others @ slopes + offset
        count = 2 * count // 3
    return None
