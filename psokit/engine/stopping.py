"""When a run ends, and what it says about it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from time import perf_counter

from psokit.config.plan import Plan
from psokit.errors import counted
from psokit.search.task import Best, Standing

IDLE_LIMIT = 200
"""Iterations in a row with nothing to evaluate, after which a search counts as lost."""
FAILURE_LIMIT = 50
"""Evaluations that may all fail before the run is given up."""
_SURE = 2.0  # standard errors


@dataclass(frozen=True)
class Stop:
    message: str
    sound: bool = True
    """False where something went wrong, and no stopping rule was met."""


BY_CALLBACK = Stop("The callback stopped the run.")
FINISHED = Stop("The searcher finished.")
INTERRUPTED = Stop("The run was interrupted.", sound=False)
FAILED = Stop("An error ended the run.", sound=False)
GIVEN_UP = Stop("The run was given up.", sound=False)
RUNNING = Stop("The run has not ended.", sound=False)
LOST = Stop(
    f"There was nothing to evaluate for {IDLE_LIMIT} iterations. If the swarm stayed outside the "
    "bounds, use a boundary that repairs positions, or calmer coefficients.",
    sound=False,
)


class Rules:
    """A run's limits; infinite where there is none."""

    def __init__(self, plan: Plan, standing: Standing) -> None:
        config = self._config = plan.config
        self._standing, self._is_point = standing, plan.space.is_point
        self._stages = list(plan.stages)
        self.next_stage()
        self.evaluations = 1 if self._is_point else config.max_evaluations or math.inf
        self.seconds = config.max_seconds or math.inf
        self.failures = FAILURE_LIMIT
        self.started = perf_counter()
        self.target = -math.inf if config.target is None else plan.sign * config.target

    def next_stage(self) -> None:
        """Take up the next limits. A resumed run's config has several, and repeats them all."""
        stage = self._stages.pop(0)
        self.until = stage.until if self._stages else math.inf
        self.iterations = math.inf if stage.iterations is None else stage.iterations
        self._standing.max_iterations = self.iterations
        self.stall = stage.stall or math.inf
        self._standing.max_evaluations = stage.max_evaluations

    def by_iterations(self, iterations: int, stall: int) -> Stop | None:
        """The limits after which a search may still conclude."""
        if iterations >= self.iterations:
            return Stop(f"Completed {counted(iterations, 'iteration')}.")
        if stall >= self.stall:
            return Stop(f"The best did not improve for {counted(stall, 'iteration')}.")
        return None

    def after_batch(self, standing: Standing, idle: int) -> Stop | None:
        if idle >= IDLE_LIMIT:
            return LOST
        if standing.failures >= self.failures and standing.failures == standing.evaluations:
            return GIVEN_UP
        violation, cost = standing.best.key
        if cost <= self.target and standing.noise is not None and cost > -math.inf:
            violation, cost = _surely_reached(standing.estimate)
        is_sure = standing.is_settled and (standing.is_tested or cost == -math.inf)
        if cost <= self.target and violation == 0 and is_sure:
            if cost == -math.inf:
                value = "-inf" if self._config.direction == "minimize" else "+inf"
                return Stop(f"The objective is unbounded: it returned {value}.", sound=False)
            return Stop(f"Reached the target, {self._config.target}.")
        if standing.evaluations >= self.evaluations:
            if self._is_point:
                return Stop("Every variable is fixed, so there was one point to evaluate.")
            return Stop(f"Used the budget of {counted(standing.evaluations, 'evaluation')}.")
        return None if self.seconds == math.inf else self.by_clock()

    def by_clock(self) -> Stop | None:
        if perf_counter() - self.started < self.seconds:
            return None
        return Stop(f"Reached max_seconds, {self.seconds:g}.")


def _surely_reached(estimate: Best | None) -> tuple[float, float]:
    """The violation of an estimate, and a cost that its true mean is unlikely to be above."""
    if estimate is None:
        return math.inf, math.inf
    return estimate.key[0], estimate.key[1] + _SURE * estimate.error
