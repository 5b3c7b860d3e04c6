"""The run's own account, kept apart from any swarm: the best point, the counts, the history."""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np

from psokit.arrays import Floats
from psokit.config.resolve import Plan
from psokit.engine.result import FailedPoint, Failures, History, Result
from psokit.engine.stopping import Stop
from psokit.errors import ObjectiveError, counted
from psokit.problem.constraints import Constraint
from psokit.problem.feasibility import Feasibility, typical_sizes
from psokit.swarm import ranking

FAILURES_KEPT = 5


@dataclass(slots=True)
class Scores:
    """What evaluating some points gave."""

    values: Floats
    """In the user's sign."""
    residuals: Floats | None = None
    widths: tuple[int, ...] = ()
    """How many columns of `residuals` each constraint has, and last the `Outcome`."""


@dataclass(slots=True)
class Best:
    key: ranking.Key = ranking.WORST
    value: float = math.nan
    position: Floats | None = None
    excess: Floats | None = None
    violation: float = 0.0


class Record:
    def __init__(self, plan: Plan) -> None:
        self._plan, self.sign = plan, plan.sign
        self._constraints: Sequence[Constraint] = plan.config.constraints
        self.best = Best()
        self.feasibility: Feasibility | None = None
        self.unconstrained = False  # whether a usable result has come with no constraints
        self.evaluations = 0
        self.log = array("d")
        self.positions: list[Floats] = []
        self.failure_count = 0
        self.failures: list[tuple[int, Floats, str]] = []

    def miss(self, scores: Scores) -> Floats | None:
        """The miss of each constraint; None if the scores come with none."""
        if scores.residuals is None:
            if not self.unconstrained and (scores.values * self.sign < np.inf).any():
                self._expect(())
                self.unconstrained = True
            return None
        self._expect(scores.widths)
        if self.feasibility is None:
            self.feasibility = Feasibility(self._constraints, scores.widths)
        return self.feasibility.miss(scores.residuals)

    def _expect(self, widths: tuple[int, ...]) -> None:
        known = self.feasibility.widths if self.feasibility else () if self.unconstrained else None
        if known is not None and known != widths:
            raise ObjectiveError(
                f"the number of constraint values changed from {sum(known)} to {sum(widths)}"
            )

    def better_of(self, best: Best, position: Floats, values: Floats, miss: Floats | None) -> Best:
        """`best`, or the best of these points if it is better at the final tolerance."""
        cost = ranking.comparable(values, self.sign)
        feasibility, violation = self.feasibility, None
        if miss is not None and feasibility is not None:
            if feasibility.scale is None:  # the first iteration is unfinished: a stopgap
                feasibility = copy(feasibility)
                feasibility.calibrate(typical_sizes(miss[cost < np.inf]))
            violation = feasibility.violation(miss, cost)
        index, key = ranking.first(cost, violation)
        if key >= best.key and best.position is not None:
            return best
        row = None if miss is None or feasibility is None else miss[index] - feasibility.tolerance
        largest = 0.0 if row is None else float(row.max(initial=0.0))
        return Best(key, values.item(index), position[index].copy(), row, largest)

    def add_row(self, best: Best) -> None:
        self.log.fromlist([self.evaluations, best.value, best.violation])

    def add_failure(self, serial: int, position: Floats, cause: str) -> None:
        # By serial number, so that the examples do not depend on which worker was first.
        self.failure_count += 1
        failures = [*self.failures, (serial, position.copy(), cause)]
        self.failures = sorted(failures, key=lambda failure: failure[0])[:FAILURES_KEPT]

    def result(self, best: Best, iterations: int, stop: Stop, unlogged: bool) -> Result:
        """The result as of now. `unlogged` says that the history lacks the latest evaluations."""
        plan = self._plan
        violation, cost = best.key
        usable = cost < math.inf
        feasible = violation == 0 if usable else not (self._constraints or self.feasibility)
        last = (self.evaluations, best.value, best.violation) if unlogged else ()
        examples = (FailedPoint(plan.space.point(x), cause) for _, x, cause in self.failures)
        return Result(
            x=None if best.position is None else plan.space.point(best.position),
            fun=best.value,
            nfev=self.evaluations,
            nit=iterations,
            success=stop.sound and usable and feasible,
            message=f"{self._complaint(best)} {stop.message}".strip(),
            feasible=feasible,
            violation=best.violation if usable or feasible else math.inf,
            failures=Failures(self.failure_count, tuple(examples)),
            history=History(self.log, last, self.positions),
            seed=plan.seed,
            config=plan.config,
        )

    def _complaint(self, best: Best) -> str:
        violation, cost = best.key
        if self.failure_count and self.failure_count == self.evaluations:
            return f"All {self.evaluations:,} evaluations failed; the first: {self.failures[0][2]}."
        if cost == math.inf:
            return "No usable value was found: each was NaN or infinite." * bool(self.evaluations)
        if violation > 0 and self.feasibility is not None and best.excess is not None:
            scale = 1.0 if self.feasibility.scale is None else self.feasibility.scale
            worst = int((best.excess / scale).argmax())
            amount = best.excess[worst]
            how = f"off by {amount:.3g}" if amount < math.inf else "NaN or infinite"
            return f"No feasible point was found: {self.feasibility.labels[worst]} is {how}."
        return f"{counted(self.failure_count, 'evaluation')} failed." * bool(self.failure_count)
