"""Comparing results: by violation, and then by cost.

An unusable result has a cost and a violation of +inf, and a tie keeps the old best.
"""

from __future__ import annotations

import math

import numpy as np

from psokit.arrays import Floats, Indices, Mask

Key = tuple[float, float]
"""(violation, cost), which Python's `<` compares as this module does."""

WORST: Key = (math.inf, math.inf)


def are_better(cost: Floats, violation: Floats, old_cost: Floats, old_violation: Floats) -> Mask:
    """Where a result beats the old one: by less violation, and then by a lower cost."""
    return np.where(violation == old_violation, cost < old_cost, violation < old_violation)


def first(cost: Floats, violation: Floats) -> tuple[int, Key]:
    """The index and the key of the best result."""
    index = int(np.lexsort((cost, violation))[0])
    return index, (violation.item(index), cost.item(index))


def best_first(cost: Floats, violation: Floats, holder: int | None = None) -> Indices:
    """Indices from best to worst: by violation, and then by cost.

    A tie goes to the lower index. A `holder`, the best so far, stays first.
    """
    has_violation = np.count_nonzero(violation)  # quicker than `any`
    indices = np.lexsort((cost, violation)) if has_violation else cost.argsort(kind="stable")
    if holder is not None and indices[0] != holder:
        indices = np.concatenate(([holder], indices[indices != holder]))
    return indices


@np.errstate(all="ignore")
def are_single_precision(first: Floats, second: Floats) -> Mask:
    """Where both seem to have been rounded to it. Whole numbers fit too, but are seldom rounded."""
    fit = (first.astype(np.float32) == first) & (second.astype(np.float32) == second)
    return fit & (np.round(4 * first) != 4 * first)  # type: ignore[no-any-return]
