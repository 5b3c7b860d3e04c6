"""When a run ends, and what it says about it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Protocol

from psokit.config.plan import Plan
from psokit.errors import counted
from psokit.search.protocol import Search

IDLE_LIMIT = 200
"""Iterations in a row with nothing to evaluate, after which a search counts as lost."""
FAILURE_LIMIT = 50
"""Evaluations that may all fail before the run is given up."""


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
    f"There was nothing to evaluate for {IDLE_LIMIT} iterations. If particles stayed outside the "
    "bounds, use a boundary that repairs positions, or calmer coefficients.",
    sound=False,
)


def mistaken(cause: str) -> Stop:
    """After a few failures that are alike. Leave `cause` empty if the message already has it."""
    return Stop(
        f"The run was given up, as the set-up seems to have a mistake{cause and f': {cause}'}. "
        "Mend it and run again, with the whole budget. If it has none, give an x0 that works, or "
        "resume with nothing changed.",
        sound=False,
    )


class _Counts(Protocol):
    evaluations: int
    failures: int
    best: Any


class Rules:
    """A run's limits; infinite where there is none."""

    def __init__(self, plan: Plan, shown: dict[str, Any]) -> None:
        config = self._config = plan.config
        self._shown, self._is_point = shown, plan.space.is_point
        self._stages = list(plan.stages)
        self.next_stage()
        self.evaluations = 1 if self._is_point else config.max_evaluations or math.inf
        self.seconds = config.max_seconds or math.inf
        self.failures = FAILURE_LIMIT
        self.started = perf_counter()
        self.target = -math.inf if config.target is None else plan.sign * config.target
        shown["target"] = self.target

    def next_stage(self) -> None:
        """Take up the next limits. A resumed run's config has several, and repeats them all."""
        stage = self._stages.pop(0)
        self.until = stage.until if self._stages else math.inf
        self.iterations = math.inf if stage.iterations is None else stage.iterations
        self.stall = stage.stall or math.inf
        evaluations = stage.max_evaluations or math.inf
        self._shown.update(max_iterations=self.iterations, max_evaluations=evaluations)

    def ending(self, proposed: int, iterations: int, stall: int) -> Stop | None:
        """`by_iterations`, under the limits that hold after so many trials."""
        while proposed >= self.until:
            self.next_stage()
        is_due = iterations >= self.iterations or stall >= self.stall
        return self.by_iterations(iterations, stall) if is_due else None

    def by_iterations(self, iterations: int, stall: int) -> Stop | None:
        """The limits after which a search may still ask for last points."""
        if iterations >= self.iterations:
            return Stop(f"Completed {counted(iterations, 'iteration')}.")
        if stall >= self.stall:
            return Stop(f"The best did not improve for {counted(stall, 'iteration')}.")
        return None

    def after_batch(self, ledger: _Counts, idle: int, search: Search) -> Stop | None:
        if idle >= IDLE_LIMIT:
            return LOST
        if ledger.failures >= self.failures and ledger.failures == ledger.evaluations:
            return GIVEN_UP
        violation, cost = ledger.best.key
        if (
            cost <= self.target
            and not violation
            and (cost == -math.inf or self._is_reached(search))
        ):
            if cost == -math.inf:
                value = "-inf" if self._config.direction == "minimize" else "+inf"
                return Stop(f"The objective is unbounded: it returned {value}.", sound=False)
            return Stop(f"Reached the target, {self._config.target}.")
        if ledger.evaluations >= self.evaluations:
            if self._is_point:
                return Stop("Every variable is fixed, so there was one point to evaluate.")
            return Stop(f"Used the budget of {counted(ledger.evaluations, 'evaluation')}.")
        return None if self.seconds == math.inf else self.by_clock()

    def _is_reached(self, search: Search) -> bool:
        """The best trial meets the target. So must any answer that the search puts in its place."""
        if (answer := search.answer) and answer.first()[1] > (0, self.target):
            return False
        return search.report().is_settled

    def by_clock(self) -> Stop | None:
        if perf_counter() - self.started < self.seconds:
            return None
        return Stop(f"Reached max_seconds, {self.seconds:g}.")
