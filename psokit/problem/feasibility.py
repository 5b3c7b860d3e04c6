"""Turning constraint values into one violation, with no penalty weight.

A constraint's *excess* is how far its value lies beyond its limit, so it is met at 0 or below. For
an equality it is the signed distance from the target. A point's *violation* is the sum of its
excesses, each in units of that constraint's typical size.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from psokit.arrays import Floats
from psokit.problem.constraints import Constraint
from psokit.problem.outliers import outliers

RELATIVE_TOLERANCE = 1e-6
_MOST_OF_TARGET = 1e-4  # so that a nanosecond is not met by anything below a microsecond
_ROUNDING = 1e-12
_LAST_DIGITS = 4e-15  # so that three steps of 0.1 meet a limit of 0.3
_CLUSTERED = 0.01  # of the ranges


class Feasibility:
    """The columns of a run's constraint values: those of each `Constraint`, then an `Outcome`'s."""

    def __init__(
        self,
        constraints: Sequence[Constraint],
        widths: Sequence[int],
        names: Sequence[str] = (),
        has_decimal_steps: bool = False,
    ) -> None:
        self._last_digits = _LAST_DIGITS * has_decimal_steps
        self.widths = tuple(widths)
        *own, from_outcome = self.widths
        self.labels: list[str] = []
        limits, given = [], []
        for index, (constraint, width) in enumerate(zip(constraints, own, strict=True)):
            label = constraint.label(index)
            self.labels += [f"{label}, value {k}" for k in range(width)] if width > 1 else [label]
            limits.append(np.array(constraint.limits(width)))
            given += [constraint.tolerance or 0.0] * width
        self.labels += names or [f"the Outcome's constraint {k}" for k in range(from_outcome)]
        limits.append(np.repeat([[-np.inf], [0.0]], from_outcome, axis=1))
        self.lower, self.upper = np.hstack(limits)
        self.stated_tolerance = np.array(given + [0.0] * from_outcome)
        """0 where the user gave none."""
        self.kept = np.repeat([*(each.keep_feasible for each in constraints), False], self.widths)
        """Which columns are of constraints with `keep_feasible`."""
        self.equality = self.lower == self.upper
        self.loose = self.equality & ~self.kept
        """The equalities that a search has to meet by itself."""
        self._has_equality = bool(self.equality.any())
        self.scale: Floats | None = None
        self.tolerance = np.zeros(len(self.labels))

    def calibrate(self, scale: Floats) -> None:
        """Fix each constraint's unit, and with it the default tolerance of an equality."""
        self.scale = np.where(self.kept & self.equality, 1.0, scale)  # all points meet these
        target = np.abs(self.upper)
        usual = np.maximum(target, 1.0)
        default = RELATIVE_TOLERANCE * np.where(self.kept, usual, np.minimum(scale, usual))
        is_zero = target <= _LAST_DIGITS * scale  # as cos(π / 2) is meant to be
        default = np.where(is_zero, default, np.minimum(default, _MOST_OF_TARGET * target))
        stated = self.stated_tolerance
        # Repaired points lie at their limit, and so understate its size.
        rounding = self.rounding(np.where(self.kept, np.maximum(scale, 1e6), scale))
        self.tolerance = np.where(self.equality, np.where(stated > 0, stated, default), rounding)

    def rounding(self, scale: Floats) -> Floats:
        """By how much an inequality of this size may be exceeded."""
        sizes = np.abs(np.nan_to_num([self.lower, self.upper, scale], posinf=0.0, neginf=0.0))
        rounding: Floats = self._last_digits * sizes.max(axis=0)
        return rounding

    @np.errstate(invalid="ignore", over="ignore")
    def excess(self, values: Floats) -> Floats:
        """For (n, k) constraint values; +inf where one is NaN."""
        above = values - self.upper
        excess: Floats = np.fmax(self.lower - values, above)
        if self._has_equality:
            np.copyto(excess, above, where=self.equality)
        if not np.isfinite(excess).all():
            unlimited = (excess == -np.inf) & ~self.equality
            excess[~np.isfinite(excess)] = np.inf
            excess[unlimited] = -1.0  # finite, so that it has a slope
        return excess

    def beyond_tolerance(self, excess: Floats, slack: Floats | float = 0.0) -> Floats:
        sizes = np.where(self.equality, np.abs(excess), excess) if self._has_equality else excess
        return sizes - (self.tolerance + slack)

    @np.errstate(over="ignore")
    def violation(self, excess: Floats, cost: Floats, slack: Floats | float = 0.0) -> Floats:
        """The sum of the excesses beyond tolerance and `slack`, each in its own unit."""
        assert self.scale is not None
        violation = (np.maximum(self.beyond_tolerance(excess, slack), 0.0) / self.scale).sum(axis=1)
        return np.where(cost < np.inf, violation, np.inf)

    @staticmethod
    def typical_sizes(excess: Floats) -> Floats:
        """The median size of each column, leaving out zeros, infinities and outliers."""
        sizes = [column[np.isfinite(column) & (column > 0)] for column in np.abs(excess).T]
        sizes = [size[~outliers(size)] for size in sizes]
        return np.array([np.median(size) if size.size else 1.0 for size in sizes])

    def sizes_of_given(self, excess: Floats) -> Floats:
        """From points that someone chose, and that may all meet the equalities already."""
        largest, rounding = _largest(excess), _ROUNDING * np.maximum(np.abs(self.upper), 1.0)
        misses = np.where(largest > rounding, largest, 1.0)
        return np.where(self.equality, misses, self.typical_sizes(excess))

    @np.errstate(invalid="ignore")
    def sizes_after_given(self, given: Floats, excess: Floats, extent: float) -> Floats:
        """From a search's first points, which may cover only the share `extent` of the ranges."""
        sizes = self.typical_sizes(excess)
        # An earlier run's answer lies at the edge of its tolerance, and must stay within this one.
        least = _largest(given)
        if 0 < extent < _CLUSTERED:
            least = np.maximum(least, _largest(excess - excess[0]) / extent)
        return np.where(self.equality, np.maximum(sizes, least), sizes)


def _largest(excess: Floats) -> Floats:
    largest: Floats = np.where(np.isfinite(excess), np.abs(excess), 0.0).max(axis=0)
    return largest
