"""Leaving out points that repeat an earlier one."""

import numpy as np

from psokit.arrays import Floats, Indices
from psokit.problem.space import Space


def first_rows(space: Space, positions: Floats) -> Indices:
    """The row in which each distinct point first stands, in order."""
    first: dict[bytes, int] = {}
    for row, key in enumerate(space.keys(positions)):
        first.setdefault(key, row)
    return np.array([*first.values()], dtype=np.intp)
