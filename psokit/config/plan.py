"""A *plan* is all that a run needs, checked, with nothing left to look up."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.random import default_rng

from psokit.config.model import (
    Config,
    Horizon,
    Stage,
)
from psokit.config.registry import Registry
from psokit.problem.checks import checks_of
from psokit.problem.objective import Objective
from psokit.problem.repair import Repair
from psokit.problem.space import Space
from psokit.search.task import Task
from psokit.swarm.kernels import Kernels


@dataclass(frozen=True)
class Plan:
    config: Config
    """Resolved: it names no preset, and repeats the run."""
    preset: dict[str, Any]
    """The preset's name and what it expanded to."""
    space: Space
    objective: Objective | None
    task: Task
    """As it is before the run."""
    registry: Registry
    kernels: Kernels
    seed: int
    horizon: Horizon
    takes_batches: bool
    is_saved: bool
    """Whether it has a checkpoint, which `config` leaves out."""

    @property
    def sign(self) -> float:
        return 1.0 if self.config.direction == "minimize" else -1.0

    @property
    def stages(self) -> tuple[Stage, ...]:
        """The limits that the run has had, and last its present ones."""
        return *self.horizon.earlier, stage_of(dict(self.config))

    @cached_property
    def repair(self) -> Repair | None:
        """It calls the constraints that have `keep_feasible`, and fails if no point meets them."""
        config = self.config
        if not any(constraint.keep_feasible for constraint in config.constraints):
            return None
        checks = checks_of(config.constraints, self.space, config.vectorized)
        kept = [check for check in checks if check.constraint.keep_feasible]
        # With one seed for all runs, a resume and a check by evidence allow the same points.
        return Repair(kept, self.space, config.on_error == "skip", self.task.x0, default_rng(0))

    def trial_log_size(self) -> tuple[int, bool, bool]:
        """How many evaluations to expect, or 0; whether they come in batches, and are saved."""
        config = self.config
        planned = config.max_evaluations or 0
        if config.iterations is not None and config.particles:
            planned = min(planned or 2**63, (config.iterations + 1) * config.particles)
        return planned, self.takes_batches, self.is_saved


@dataclass(frozen=True)
class Earlier:
    """What a resumed run keeps from before."""

    seed: int
    preset: dict[str, Any]
    horizon: Horizon
    stage: Stage
    """Its limits when it was saved."""


def preset_that_ran(preset: Mapping[str, Any]) -> str | None:
    """None where the base preset only filled in around the user's own strategies."""
    return preset["name"] if preset.get("was_chosen", True) else None


def stage_of(options: Mapping[str, Any], until: int = 0) -> Stage:
    return Stage(until=until, **{key: options[key] for key in Stage.model_fields.keys() & options})
