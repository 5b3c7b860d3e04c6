"""The constraints that have `keep_feasible`, as one function that says which points are allowed."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from psokit.arrays import Floats, Mask
from psokit.errors import ObjectiveError, summarise
from psokit.problem.checks import Check, ConstraintFailed
from psokit.problem.feasibility import Feasibility
from psokit.problem.space import Space

_EXACT = 1e-10  # of its typical size: how nearly an equality is met, unless it has a tolerance


class Guard:
    """With `skips`, a point at which a function raises is not allowed. Otherwise the run ends."""

    def __init__(self, checks: Sequence[Check], space: Space, skips: bool, sample: Floats) -> None:
        self._checks, self._space, self._skips = checks, space, skips
        self.labels = [check.label for check in checks]
        self._widths: dict[str, int] = {}
        values = self.values(sample)
        widths = [*(self._widths[label] for label in self.labels), 0]
        self.limits = limits = Feasibility(
            [check.constraint for check in checks], widths, (), space.has_decimal_steps
        )
        self.sizes = limits.typical_sizes(limits.excess(values))
        limits.calibrate(self.sizes)
        exact = np.minimum(limits.tolerance, _EXACT * (self.sizes + np.abs(limits.upper)))
        exact = np.where(limits.equality, exact, limits.rounding(self.sizes))
        limits.tolerance = np.where(limits.stated_tolerance > 0, limits.tolerance, exact)

    def values(self, points: Floats) -> Floats:
        return np.hstack([self._table(check, points) for check in self._checks])

    def _table(self, check: Check, points: Floats) -> Floats:
        try:
            table = check.table(points)
        except ConstraintFailed as failure:
            return self._point_by_point(check, points, failure)
        before = self._widths.setdefault(check.label, table.shape[1])
        if before != table.shape[1]:
            raise ObjectiveError(
                f"{check.label} failed: the number of its values changed from {before} to "
                f"{table.shape[1]}"
            )
        return table

    def _point_by_point(self, check: Check, points: Floats, failure: ConstraintFailed) -> Floats:
        rows, where = {}, None
        for row in range(len(points)):
            try:
                rows[row] = check.table(points[row : row + 1])[0]
                self._widths.setdefault(check.label, len(rows[row]))
            except ConstraintFailed as own:
                failure, where = own, self._space.point(points[row])
                if not self._skips:
                    break
        if not (self._skips and check.label in self._widths):
            place = "on a batch" if where is None else f"at {where}"
            error = ObjectiveError(f"{check.label} failed {place}: {summarise(failure.__cause__)}")  # type: ignore[arg-type]
            error.point = where
            raise error from failure.__cause__
        nothing = np.full(self._widths[check.label], np.nan)
        return np.array([rows.get(row, nothing) for row in range(len(points))])

    def misses(self, values: Floats) -> Floats:
        """By how much each value is beyond its limit and its tolerance, in its typical size."""
        beyond = self.limits.beyond_tolerance(self.limits.excess(values))
        return np.maximum(beyond, 0.0) / self.sizes

    def allows(self, points: Floats) -> Mask:
        return np.asarray(~self.misses(self.values(points)).any(axis=1))
