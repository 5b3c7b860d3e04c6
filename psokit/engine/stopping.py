"""When a run ends, and what it says about it."""

from __future__ import annotations

import math
from dataclasses import dataclass

from psokit.config.resolve import Plan
from psokit.errors import counted
from psokit.swarm.ranking import Key

OUTSIDE_LIMIT = 200
"""Iterations in a row with nothing to evaluate, after which a swarm counts as lost."""
FAILURE_LIMIT = 50
"""Evaluations that may all fail before the run is given up."""


@dataclass(frozen=True)
class Stop:
    message: str
    sound: bool = True
    """False where something went wrong, and no stopping rule was met."""
    final: bool = True
    """False where a polish may follow."""


BY_CALLBACK = Stop("The callback stopped the run.")
INTERRUPTED = Stop("The run was interrupted.", sound=False)
FAILED = Stop("An error ended the run.", sound=False)
RUNNING = Stop("The run has not ended.", sound=False)
LOST = Stop(
    f"The swarm stayed outside the bounds for {OUTSIDE_LIMIT} iterations: use a boundary that "
    "repairs positions, or calmer coefficients.",
    sound=False,
)


class Rules:
    """A run's limits; infinite where there is none."""

    def __init__(self, plan: Plan) -> None:
        config = self._config = plan.config
        self._is_point = plan.space.is_point
        self.iterations = _limit(config.iterations)
        self.evaluations = 1 if self._is_point else _limit(plan.swarm_share(config.max_evaluations))
        self.seconds = _limit(config.max_seconds)
        self._stall = _limit(config.stall)
        self._target = -math.inf if config.target is None else plan.sign * config.target

    def by_result(self, best: Key) -> Stop | None:
        violation, cost = best
        if cost > self._target or violation > 0:
            return None
        if cost == -math.inf:
            value = "-inf" if self._config.direction == "minimize" else "+inf"
            return Stop(f"The objective is unbounded: it returned {value}.", sound=False)
        return Stop(f"Reached the target, {self._config.target}.")

    def by_clock(self, seconds: float) -> Stop | None:
        return Stop(f"Reached max_seconds, {self.seconds:g}.") if seconds >= self.seconds else None

    def by_count(self, iterations: int, evaluations: int, stall: int) -> Stop | None:
        if evaluations >= self.evaluations:
            if self._is_point:
                return Stop("Every variable is fixed, so there was one point to evaluate.")
            budget = self._config.max_evaluations or 0
            part = "the budget" if evaluations == budget else f"{evaluations:,} from the budget"
            return Stop(f"The swarm used {part} of {counted(budget, 'evaluation')}.", final=False)
        if iterations >= self.iterations:
            return Stop(f"Completed {counted(iterations, 'iteration')}.", final=False)
        if stall >= self._stall:
            return Stop(f"The best did not improve for {counted(stall, 'iteration')}.", final=False)
        return None


def _limit(given: float | None) -> float:
    return math.inf if given is None else given
