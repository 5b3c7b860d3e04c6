"""A *plan* is all that a run needs, checked, with nothing left to look up."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.random import default_rng

from psokit.arrays import Floats
from psokit.config.model import (
    Config,
    Horizon,
    Stage,
)
from psokit.options.strategy import Strategy
from psokit.problem.checks import checks_of
from psokit.problem.judge import Judge
from psokit.problem.objective import Objective
from psokit.problem.repair import Repair
from psokit.problem.space import Space
from psokit.search.searcher import Searcher
from psokit.search.task import Standing, Task
from psokit.swarm.kernels import Kernels
from psokit.swarm.strategies import Parts, Restart


@dataclass(frozen=True)
class SwarmPlan:
    particles: int
    parts: Parts
    restart: Restart | None
    alternatives: tuple[Parts, ...]
    kernels: Kernels
    local_search: Searcher | None
    """What makes the restart plan's descents."""


@dataclass(frozen=True)
class Plan:
    config: Config
    """Resolved: it names no preset, and repeats the run."""
    preset: dict[str, Any]
    """The preset's name and what it expanded to."""
    space: Space
    objective: Objective | None
    searcher: SwarmPlan | Searcher
    opening: Searcher | None
    polish: Searcher | None
    seed: int
    x0: Floats | None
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

    def task(self, judge: Judge, standing: Standing | None) -> Task:
        limits = self.horizon.max_evaluations, self.horizon.iterations
        traits = self.config.residuals, self.repair
        return Task(self.space, judge, self.x0, *limits, standing, *traits)

    @cached_property
    def repair(self) -> Repair | None:
        """It calls the constraints that have `keep_feasible`, and fails if no point meets them."""
        config = self.config
        if not any(constraint.keep_feasible for constraint in config.constraints):
            return None
        checks = checks_of(config.constraints, self.space, config.vectorized)
        kept = [check for check in checks if check.constraint.keep_feasible]
        # With one seed for all runs, a resume and a check by evidence allow the same points.
        return Repair(kept, self.space, config.on_error == "skip", self.x0, default_rng(0))

    def trial_log_size(self) -> tuple[int, bool, bool]:
        """How many evaluations to expect, or 0; whether they come in batches, and are saved."""
        config, main = self.config, self.searcher
        planned = config.max_evaluations or 0
        if config.iterations is not None and isinstance(main, SwarmPlan):
            planned = min(planned or 2**63, (config.iterations + 1) * main.particles)
        return planned, self.takes_batches, self.is_saved

    def strategies(self) -> Iterator[Strategy]:
        """All that shape the search."""
        main = self.searcher
        if isinstance(main, SwarmPlan):
            yield from (part for parts in (main.parts, *main.alternatives) for part in parts)
        last = main.restart if isinstance(main, SwarmPlan) else main
        yield from filter(None, (last, self.opening, self.polish))


@dataclass(frozen=True)
class Earlier:
    """What a resumed run keeps from before."""

    seed: int
    preset: dict[str, Any]
    horizon: Horizon
    stage: Stage
    """Its limits when it was saved."""


def stage_of(options: Mapping[str, Any], until: int = 0) -> Stage:
    return Stage(until=until, **{key: options[key] for key in Stage.model_fields.keys() & options})
