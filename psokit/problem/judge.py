"""The standard by which a run's results are compared: its objectives and its constraints."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np

from psokit.arrays import Floats, Mask, Saved
from psokit.errors import ObjectiveError
from psokit.problem.columns import constraint_names
from psokit.problem.constraints import Constraint
from psokit.problem.feasibility import Feasibility


class Judge:
    """It learns how many constraint values there are from the first usable result."""

    def __init__(
        self, signs: Mapping[str, float] | None = None, constraints: Sequence[Constraint] = ()
    ) -> None:
        """`signs` holds 1 for each objective that is minimised, and -1 for the others, by name."""
        signs = signs or {"fun": 1.0}
        self.objectives, self.count = tuple(signs), len(signs)
        self.signs: Floats = np.array([*signs.values()])
        self.sign = self.signs.item(0)
        self.feasibility: Feasibility | None = None
        self._constraints = constraints
        self.widths: tuple[int, ...] | None = None
        self._residual_count: int | None = None

    @property
    def has_constraints(self) -> bool:
        return bool(self._constraints or self.feasibility)

    @property
    def names(self) -> list[str]:
        """A name for each constraint value."""
        return constraint_names(self._constraints, self.widths or ())

    def usable(self, values: Floats) -> Mask:
        """For (n, m) values. One objective may be unbounded, but a front has no use for that."""
        if self.count == 1:
            return values[:, 0] * self.sign < np.inf
        return np.isfinite(values).all(axis=1)  # type: ignore[return-value]

    def expect(self, values: Floats, widths: tuple[int, ...]) -> None:
        """Take note of results that have other `widths` than all before them."""
        if not (widths or self.usable(values).any()):
            return
        if self.widths is not None:
            before, now = sum(self.widths), sum(widths)
            hint = ". If you gave `known` rows, they need the columns outcome[0] and so on" * (
                before < now
            )
            raise ObjectiveError(
                f"the number of constraint values changed from {before} to {now}{hint}"
            )
        self._set_widths(widths)

    def counted(self, residuals: Floats) -> Floats:
        """These residuals, checked to be as many as before: other sums would not compare."""
        before, self._residual_count = self._residual_count, residuals.shape[1]
        if before not in (None, self._residual_count):
            raise ObjectiveError(
                f"the number of residuals changed from {before:,} to {self._residual_count:,}"
            )
        return residuals

    def _set_widths(self, widths: Sequence[int]) -> None:
        self.widths = tuple(widths)
        self.feasibility = Feasibility(self._constraints, widths) if widths else None

    def copy(self) -> Judge:
        twin = copy(self)
        twin.feasibility = copy(self.feasibility)
        return twin

    def save(self) -> Saved:
        return {"widths": self.widths, "scale": self.feasibility and self.feasibility.scale}

    def load(self, saved: Saved) -> None:
        if saved["widths"] is not None:
            self._set_widths(saved["widths"])
        if self.feasibility is not None and saved["scale"] is not None:
            self.feasibility.calibrate(saved["scale"])
