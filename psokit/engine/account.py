"""An *account* is the ledger at one moment. It turns that into a result, and words its message."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from psokit.arrays import Floats
from psokit.config.model import Config
from psokit.engine.front import FrontSoFar
from psokit.engine.history import History
from psokit.engine.result import FailedPoint, Failures, Result, about_point
from psokit.engine.stopping import Stop
from psokit.engine.trial_log import LoggedTrials
from psokit.errors import counted, listed
from psokit.problem.columns import variable_names
from psokit.problem.dominance import balanced
from psokit.problem.judge import Judge
from psokit.problem.space import Space
from psokit.problem.uncertainty import Uncertainty
from psokit.search.task import Best, Standing


@dataclass
class Account:
    config: Config
    space: Space
    judge: Judge
    standing: Standing
    failures: Sequence[tuple[Floats, str]]
    history: History
    trials: LoggedTrials
    front: FrontSoFar | None
    iterations: int
    stop: Stop
    remark: str
    origin: object

    def deferred(self) -> Result:
        """A result that is worked out only if more than its counts and its history are read."""
        known = {"nfev": self.standing.evaluations, "nit": self.iterations, "history": self.history}
        return Result.deferred(self.result, known)

    def result(self) -> Result:
        space, standing, stop, best = self.space, self.standing, self.stop, self._answer()
        violation, cost = best.key
        usable = cost < math.inf
        feasible = violation == 0 if usable else not self.judge.has_constraints
        measured = standing.uncertainty
        if measured and not measured.holds_at(space, best.position, cost):  # type: ignore[arg-type]
            measured = None
        success = stop.sound and usable and feasible
        stderr, correlation, doubts = self._uncertainty(measured, success)
        where = self._on_front() or self._on_bounds(best, measured) * (usable and stop.sound)
        sentences = (
            self._complaint(best),
            stop.message,
            self._on_noise(),
            self.remark,
            where,
            doubts,
        )
        examples = (FailedPoint(space.point(x), cause) for x, cause in self.failures)
        return Result(
            **about_point(best, space, self.judge),
            fun_error=None if standing.noise is None or self.front else best.error,
            nfev=standing.evaluations,
            nit=self.iterations,
            success=success,
            message=" ".join(filter(None, sentences)),
            feasible=feasible,
            violation=best.excess if usable or feasible else math.inf,
            failures=Failures(standing.failures, tuple(examples)),
            history=self.history,
            seed=self.config.seed or 0,
            config=self.config,
            stderr=stderr,
            correlation=correlation,
            _trials=self.trials,
            _front=self.front,
            _origin=self.origin,
        )

    def _answer(self) -> Best:
        if self.front is None or not (trials := self.front.trials):
            return self.standing.answer
        return Best.of(trials, balanced(trials.costs, np.ones(self.judge.count)))

    def _on_front(self) -> str:
        size = 0 if self.front is None else len(self.front.trials)
        return f"The front has {counted(size, 'point')}." * bool(size)

    def _on_noise(self) -> str:
        if self.standing.noise is None:
            return ""
        found = "Noise was found" if self.config.noisy == "auto" else "The objective is noisy"
        if self.front is not None:
            return f"{found}, so the front's values are lucky draws: evaluate your choice again."
        if (estimate := self.standing.estimate) is None:
            return f"{found}, and `fun` is a single lucky draw: the run ended too soon."
        if estimate.draws == 1:
            return f"{found} too late to average: `fun` is one fresh evaluation at `x`."
        return f"{found}, so `fun` is the mean of {estimate.draws:,} fresh evaluations at `x`."

    def _on_bounds(self, best: Best, measured: Uncertainty | None) -> str:
        held = measured.held if measured else None
        if best.position is None or not (ends := self.space.on_bounds(best.position, held)):
            return ""
        names = variable_names(self.space)
        return f"On a bound: {listed([f'{names[index]} ({side})' for index, side in ends])}."

    def _uncertainty(
        self, measured: Uncertainty | None, has_ended: bool
    ) -> tuple[Any, Floats | None, str]:
        """The standard errors and the correlations at the best point, and a remark on them."""
        if measured is not None:
            return measured.shaped(self.space), measured.correlation.copy(), measured.remark
        if not (self.config.residuals and has_ended) or self.space.levels.all():
            return None, None, ""
        if self.standing.noise is not None:
            return None, None, "Standard errors cannot be measured under noise."
        return None, None, "It ended before standard errors could be measured."

    def _complaint(self, best: Best) -> str:
        evaluations, failures = self.standing.evaluations, self.standing.failures
        violation, cost = best.key
        if failures and failures == evaluations:
            return f"All {evaluations:,} evaluations failed; the first: {self.failures[0][1]}."
        if cost == math.inf:
            return "No usable value was found: each was NaN or infinite." * bool(evaluations)
        feasibility = self.judge.feasibility
        if violation > 0 and feasibility is not None and best.constraints is not None:
            amounts = feasibility.beyond_tolerance(feasibility.excess(best.constraints))
            assert feasibility.scale is not None
            worst = int((amounts / feasibility.scale).argmax())
            how = f"off by {amounts[worst]:.3g}" if amounts[worst] < math.inf else "NaN or infinite"
            lead = (
                "No feasible point was found" if best.draws == 1 else "On average `x` is infeasible"
            )
            return f"{lead}: {feasibility.labels[worst]} is {how}."
        return f"{counted(failures, 'evaluation')} failed." * bool(failures)
