"""Coefficients that change over a run."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import Field, model_validator

from psokit.options.base import Model


class Schedule(Model):
    """A number that goes from `start` to `end` as the budget is used."""

    start: float
    end: float
    shape: Literal["linear", "exponential"] = Field(
        default="linear", description="Equal steps, or equal ratios."
    )

    @model_validator(mode="after")
    def _check_ratio(self) -> Self:
        if self.shape == "exponential" and not (self.start > 0 and self.end > 0):
            raise ValueError("an exponential schedule needs a start and an end above zero")
        return self

    def at(self, progress: float) -> float:
        if self.shape == "exponential":
            return float(self.start * (self.end / self.start) ** progress)
        return self.start + (self.end - self.start) * progress


Coefficient = float | Schedule
"""An option that takes a number or a schedule. Read it with `swarm.now(option)`."""

NO_HORIZON = (
    "follows the run's progress, which needs iterations or max_evaluations beside max_seconds"
)
