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
        self,
        signs: Mapping[str, float] | None = None,
        constraints: Sequence[Constraint] = (),
        has_decimal_steps: bool = False,
    ) -> None:
        """`signs` holds 1 for each objective that is minimised, and -1 for the others, by name."""
        signs = signs or {"fun": 1.0}
        self.objectives, self.count = tuple(signs), len(signs)
        self.signs: Floats = np.array([*signs.values()])
        self.sign = self.signs.item(0)
        self.feasibility: Feasibility | None = None
        self._constraints, self._has_decimal_steps = constraints, has_decimal_steps
        self.widths: tuple[int, ...] | None = None
        self.outcome_names: tuple[str, ...] = ()
        self._residual_count: int | None = None

    @property
    def has_constraints(self) -> bool:
        return bool(self._constraints or self.feasibility)

    @property
    def names(self) -> list[str]:
        """A name for each constraint value."""
        return constraint_names(self._constraints, self.widths or (), self.outcome_names)

    @property
    def outputs(self) -> list[str]:
        """The outputs whose values stand among the constraints', under their own names."""
        names = self.names
        return [each.output for each in self._constraints if each.output in names]

    def usable(self, values: Floats) -> Mask:
        """For (n, m) values. One objective may be unbounded, but a front has no use for that."""
        if self.count == 1:
            return values[:, 0] * self.sign < np.inf
        return np.isfinite(values).all(axis=1)  # type: ignore[return-value]

    def expect(self, values: Floats, widths: tuple[int, ...], names: Sequence[str] = ()) -> None:
        """Take note of how many constraint values some results have, and of any names for them."""
        if widths == self.widths:
            if names and self.outcome_names != tuple(names):
                self._name_outcomes(names)
            return
        if not (widths or self.usable(values).any()):
            return
        if self.widths is not None:
            before, now = sum(self.widths), sum(widths)
            needed = ", ".join(names) or "outcome[0] and so on"
            hint = f". If you gave `known` rows, they need the columns {needed}" * (before < now)
            raise ObjectiveError(
                f"the number of constraint values changed from {before} to {now}{hint}"
            )
        self.outcome_names = tuple(names)
        self._set_widths(widths)

    def _name_outcomes(self, names: Sequence[str]) -> None:
        if self.outcome_names:
            raise ObjectiveError(
                f"the names of the constraints changed from {', '.join(self.outcome_names)} to "
                f"{', '.join(names)}"
            )
        assert self.feasibility is not None
        self.outcome_names = tuple(names)
        self.feasibility.labels[-len(names) :] = names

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
        self.feasibility = (
            Feasibility(self._constraints, widths, self.outcome_names, self._has_decimal_steps)
            if widths
            else None
        )

    def copy(self) -> Judge:
        twin = copy(self)
        twin.feasibility = copy(self.feasibility)
        return twin

    def save(self) -> Saved:
        scale = self.feasibility and self.feasibility.scale
        return {"widths": self.widths, "scale": scale, "names": self.outcome_names}

    def load(self, saved: Saved) -> None:
        self.outcome_names = tuple(saved.get("names", ()))
        if saved["widths"] is not None:
            self._set_widths(saved["widths"])
        if self.feasibility is not None and saved["scale"] is not None:
            self.feasibility.calibrate(saved["scale"])
