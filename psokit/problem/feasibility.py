"""Turning constraint values into one violation, with no penalty weight."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from psokit.arrays import Floats
from psokit.problem.constraints import Constraint

RELATIVE_TOLERANCE = 1e-6


class Feasibility:
    """The columns of a run's constraints: those of each `Constraint`, then an `Outcome`'s.

    A `miss` is the distance from an equality, or the excess over an inequality's limit.
    """

    def __init__(self, constraints: Sequence[Constraint], widths: Sequence[int]) -> None:
        self.widths = tuple(widths)
        *own, from_outcome = self.widths
        self.labels: list[str] = []
        targets: list[float] = []
        given: list[float] = []
        for index, (constraint, width) in enumerate(zip(constraints, own, strict=True)):
            label = constraint.label(index)
            self.labels += [f"{label}, value {k}" for k in range(width)] if width > 1 else [label]
            targets += constraint.targets(width).tolist()
            given += [constraint.tolerance or np.nan] * width
        self.labels += [f"the Outcome's constraint {k}" for k in range(from_outcome)]
        self._targets = np.array(targets + [np.nan] * from_outcome)
        self._given = np.array(given + [np.nan] * from_outcome)
        self.equality = ~np.isnan(self._targets)
        self.scale: Floats | None = None
        self.tolerance = np.zeros(len(self.labels))

    def calibrate(self, scale: Floats) -> None:
        """Fix each constraint's unit, and with it the default tolerance of an equality."""
        default = RELATIVE_TOLERANCE * np.minimum(scale, np.maximum(np.abs(self._targets), 1.0))
        self.scale = scale
        self.tolerance = np.where(
            self.equality, np.where(self._given > 0, self._given, default), 0.0
        )

    def miss(self, residuals: Floats) -> Floats:
        return np.fmin(np.where(self.equality, np.abs(residuals), residuals), np.inf)

    def violation(self, miss: Floats, cost: Floats, slack: Floats | float = 0.0) -> Floats:
        """The sum of the misses beyond tolerance and `slack`, each in its own unit."""
        assert self.scale is not None
        with np.errstate(over="ignore"):
            violation = (np.maximum(miss - (self.tolerance + slack), 0.0) / self.scale).sum(axis=1)
        return np.where(cost < np.inf, violation, np.inf)


def typical_sizes(miss: Floats) -> Floats:
    sizes = [column[np.isfinite(column) & (column > 0)] for column in np.abs(miss).T]
    return np.array([np.median(size) if size.size else 1.0 for size in sizes])


class Relaxation:
    """The slack that one swarm has on the equalities.

    A surface has no volume, so a swarm held to it from the start sticks where it first touches.
    It is held to a band instead. That narrows with the budget, and sooner if the swarm has settled.
    """

    SETTLED = 0.1  # the spread of the personal bests across the band, as a share of its width
    PATIENCE = 30  # iterations with no gain, after which a swarm counts as settled too
    NARROWING = 0.8
    UNHURRIED = 0.98  # with no budget to follow, about the pace of the default 1,000 iterations
    CLOSED_AT = 0.8  # the share of the remaining budget after which there is no slack

    def __init__(self, first: Floats, slack: Floats, begun: float) -> None:
        self.first, self.slack, self.begun = first, slack, begun

    @classmethod
    def around(cls, miss: Floats, feasibility: Feasibility, progress: float | None) -> Relaxation:
        first = typical_sizes(miss) * feasibility.equality
        return cls(first, first.copy(), progress or 0.0)

    def narrow(
        self, best_miss: Floats, feasibility: Feasibility, progress: float | None, stall: int
    ) -> None:
        equality, last = feasibility.equality, feasibility.tolerance / 10
        width = (self.slack + feasibility.tolerance)[equality]
        misses = np.sort(best_miss[:, equality], axis=0)
        low, high = misses[len(misses) // 4], misses[len(misses) * 3 // 4]
        settled = (high <= width).all() and (high - low <= self.SETTLED * width).all()
        if settled or stall >= self.PATIENCE:
            self.slack = self.slack * self.NARROWING
        if progress is None:
            self.slack = self.slack * self.UNHURRIED
        else:
            used = min((progress - self.begun) / max(self.CLOSED_AT * (1 - self.begun), 1e-9), 1.0)
            self.slack = np.minimum(self.slack, self.first ** (1 - used) * last**used)
        self.slack = self.slack * (self.slack > last)
