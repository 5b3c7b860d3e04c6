"""Comparing rows of costs under several objectives, with moocore.

One row *dominates* another if it is no higher anywhere, and lower somewhere.
"""

from __future__ import annotations

import numpy as np

from psokit.arrays import Floats, Indices, Mask

_MOST_EXACT = {2: np.inf, 3: np.inf, 4: 2000, 5: 200, 6: 60}  # rows that take a few milliseconds
_SAMPLES = 2**13


def is_undominated(costs: Floats) -> Mask:
    """Equal rows do not dominate each other."""
    import moocore

    if len(costs) < 2:
        return np.ones(len(costs), dtype=bool)
    return moocore.is_nondominated(costs, keep_weakly=True)  # type: ignore[no-any-return]


def layers(costs: Floats) -> Indices:
    """0 for the rows that none dominates, 1 for those that only these do, and so on."""
    import moocore

    return moocore.pareto_rank(costs) if len(costs) > 1 else np.zeros(len(costs), dtype=np.intp)


def hypervolume(costs: Floats, reference: Floats) -> float:
    """The volume that these rows dominate, up to the `reference`."""
    import moocore

    costs = costs[(costs < reference).all(axis=1)]
    return float(moocore.hypervolume(costs, reference)) if len(costs) else 0.0


def quick_hypervolume(costs: Floats, reference: Floats) -> float:
    """As `hypervolume`, but estimated where many objectives and rows would make that slow."""
    import moocore

    costs = costs[(costs < reference).all(axis=1)]
    if len(costs) <= _MOST_EXACT.get(len(reference), 12):
        return hypervolume(costs, reference)
    extent = reference - costs.min(axis=0)  # the estimate is good only for objectives of one scale
    shares = (costs - reference) / extent
    return float(moocore.hv_approx(shares, 0 * extent, nsamples=_SAMPLES) * extent.prod())


def balanced(costs: Floats, weights: Floats, among: Mask | None = None) -> int:
    """The row whose worst weighted shortfall from the best is least, as a share of each range."""
    extent = np.ptp(costs, axis=0)
    shares = (costs - costs.min(axis=0)) / np.where(extent > 0, extent, 1.0)
    order = np.lexsort((shares.sum(axis=1), (weights * shares).max(axis=1)))
    return int(order[0 if among is None else among[order].argmax()])
