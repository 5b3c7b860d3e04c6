"""Which variables matter, from a run's trials.

A search narrows all variables together, so each alone would seem to explain the cost. They are
therefore fitted at once, as a sum of one curve for each, and the curves' sizes are compared.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from psokit.arrays import Floats
from psokit.problem.space import Space

_MOST_ROWS, _MOST_COORDINATES, _MOST_KNOTS = 3000, 200, 7
_ROWS_FOR_A_TERM = 3
_RIDGE = 1e-3


@dataclass(frozen=True)
class Importance:
    shares: Floats
    """Each variable's part of the variation that the curves explain."""
    explained: float
    """The share of all variation that they explain, in points left out of the fit."""


def importance(space: Space, position: Floats, cost: Floats) -> Importance | None:
    """None where there are too few points, or too many variables, to say."""
    # The early points cover the ranges, and the late ones only one spot.
    rows = np.unique(np.geomspace(1, max(len(cost), 1), _MOST_ROWS).astype(np.intp)) - 1
    knots = min(len(cost) // (_ROWS_FOR_A_TERM * space.dimensions), _MOST_KNOTS)
    if knots < 3 or space.dimensions > _MOST_COORDINATES or not np.ptp(cost[rows]):
        return None
    shares, cost = (position[rows] - space.range_low) / space.span, cost[rows]
    low, high = shares.min(axis=0), shares.max(axis=0)
    terms = _hats((shares - low) / np.where(high > low, high - low, 1), knots)
    # Costs often span decades, which would leave the fit to a few outliers.
    above = (cost - cost.min()) / np.ptp(cost)
    scales = (above, np.sqrt(above), np.log1p(above / max(float(np.median(above)), 1e-6)))
    weights, explained = max((_fit(terms, each) for each in scales), key=lambda fit: fit[1])

    evenly = np.linspace(0, 1, 50)[:, None].repeat(space.dimensions, axis=1)
    evenly = np.where(space.levels == 2, evenly.round(), evenly)
    curves = (_hats(evenly, knots) * weights).reshape(50, -1, knots).sum(axis=2)
    sizes = np.bincount(space.owners, curves.var(axis=0), len(space))
    return Importance(sizes / sizes.sum(), max(explained, 0.0)) if sizes.any() else None


def _hats(shares: Floats, knots: int) -> Floats:
    """For each coordinate, the terms of a line with evenly spaced bends."""
    distances = np.abs(shares[:, :, None] * (knots - 1) - np.arange(knots))
    terms: Floats = np.maximum(1 - distances, 0).reshape(len(shares), -1)
    return terms


def _fit(terms: Floats, target: Floats) -> tuple[Floats, float]:
    target = (target - target.mean()) / target.std()
    inverse = np.linalg.inv(terms.T @ terms + _RIDGE * np.eye(terms.shape[1]))
    weights = inverse @ (terms.T @ target)
    leverage = np.minimum(((terms @ inverse) * terms).sum(axis=1), 0.9)
    left_out = (target - terms @ weights) / (1 - leverage)
    return weights, 1 - float(np.mean(left_out**2))
