"""The one place that compares results: by violation, then by cost.

Costs here are minimised. An unusable result has cost and violation +inf, and a tie keeps the old
best. `violation=None` stands for a problem with no constraints.
"""

from __future__ import annotations

import math

import numpy as np

from psokit.arrays import Floats, Indices, Mask

Key = tuple[float, float]
"""(violation, cost), which Python's `<` compares as this module does."""

WORST: Key = (math.inf, math.inf)
_INFINITY = np.array(math.inf)  # a ufunc takes an array sooner than a float


def comparable(values: Floats, sign: float) -> Floats:
    """The objective's values as costs to minimise, with +inf for NaN."""
    cost: Floats = np.fmin(values if sign > 0 else -values, _INFINITY)
    return cost


def better(cost: Floats, violation: Floats, old_cost: Floats, old_violation: Floats) -> Mask:
    return np.where(violation == old_violation, cost < old_cost, violation < old_violation)


def unconstrained(cost: float) -> Key:
    return (0.0, cost) if cost < math.inf else WORST


def first(cost: Floats, violation: Floats | None) -> tuple[int, Key]:
    """The index and the key of the best result."""
    if violation is None:
        index = int(cost.argmin())
        return index, unconstrained(cost.item(index))
    index = int(np.lexsort((cost, violation))[0])
    return index, (violation.item(index), cost.item(index))


def order(cost: Floats, violation: Floats, holder: int | None = None) -> Indices:
    """Indices from best to worst. Ties go to `holder`, the best so far, then to the lower index."""
    indices = np.lexsort((cost, violation)) if violation.any() else cost.argsort(kind="stable")
    if holder is not None and indices[0] != holder:
        indices = np.concatenate(([holder], indices[indices != holder]))
    return indices
