"""The *ledger* is a run's own account, apart from any search: counts, best point and history."""

from __future__ import annotations

import math
from array import array
from copy import copy

import numpy as np

from psokit.arrays import Floats, Saved
from psokit.config.resolve import Plan
from psokit.engine.result import FailedPoint, Failures, History, Result
from psokit.engine.stopping import Stop
from psokit.errors import counted
from psokit.problem import comparing
from psokit.problem.judge import Judge
from psokit.problem.trials import Trials
from psokit.search.task import Best, Standing

FAILURES_KEPT = 5


class Ledger:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.judge = Judge(plan.sign, plan.config.constraints)
        self.standing = Standing()
        self._failures: list[tuple[Floats, str]] = []
        self._witnesses: list[Trials] = []  # an early trial and a later one, to check a resume by
        self._next_witness = 0
        self._history = array("d")  # rows of evaluations, best value and its excess
        self._frames: list[tuple[int, Floats]] = []  # a row of the history, and positions

    def add(self, trials: Trials) -> bool:
        """Count a batch. Returns whether it holds a new best."""
        standing = self.standing
        if not trials.size:
            return False
        standing.evaluations += trials.size
        if standing.evaluations >= self._next_witness:
            self._add_witness(trials)
        if trials.causes:
            self._add_failures(trials)
        if trials.constraints is not None:
            return self._add_constrained(trials, trials.constraints)
        index, best = trials.cheapest(), standing.best
        value = trials.values.item(index)
        least = self.judge.sign * value if value == value else math.inf
        if least >= best.key[1] and best.position is not None:
            return False
        key = (0.0, least) if least < math.inf else comparing.WORST
        standing.best = Best(key, value, trials.position[index].copy())
        return True

    def _add_constrained(self, trials: Trials, constraints: Floats) -> bool:
        feasibility, best = self.judge.feasibility, self.standing.best
        assert feasibility is not None
        excess, cost = trials.excess, trials.cost
        if feasibility.scale is None:
            feasibility.calibrate(feasibility.typical_sizes(excess[cost < np.inf]))
        index, key = comparing.first(cost, feasibility.violation(excess, cost))
        if key >= best.key and best.position is not None:
            return False
        largest = float(feasibility.beyond_tolerance(excess[index]).max(initial=0.0))
        value, position = trials.values.item(index), trials.position[index].copy()
        self.standing.best = Best(key, value, position, constraints[index].copy(), largest)
        return True

    def _add_witness(self, trials: Trials) -> None:
        # The worst, since a change of scale does not show at an optimum of zero.
        usable = np.flatnonzero(np.isfinite(trials.cost))
        if usable.size:
            rows = usable[trials.cost[usable].argsort()[[-1, usable.size // 2]]]
            self._witnesses = [self._witnesses[0] if self._witnesses else trials[rows[:1]]]
            self._witnesses.append(trials[rows[1:]])
            self._next_witness = 8 * self.standing.evaluations

    def witnesses(self) -> Trials | None:
        """The best trial, and then a couple of others; None if none is usable."""
        best = self.standing.best
        if best.position is None or best.key[1] == math.inf:
            return None
        first = Trials(0, best.position[None], self.judge)
        first.values = np.array([[best.value]])
        first.constraints = None if best.constraints is None else best.constraints[None]
        return Trials.join([first, *self._witnesses])

    def _add_failures(self, trials: Trials) -> None:
        self.standing.failures += len(trials.causes)
        for key in sorted(trials.causes)[: FAILURES_KEPT - len(self._failures)]:
            position = trials.position[trials.ids == key][0]
            self._failures = [*self._failures, (position, trials.causes[key])]

    def add_row(self) -> None:
        standing = self.standing
        self._history.fromlist([standing.evaluations, standing.best.value, standing.best.excess])

    def add_frame(self, positions: Floats) -> None:
        self._frames.append((len(self._history) // 3 - 1, positions.copy()))

    def including(self, trials: Trials | None) -> Ledger:
        """A ledger that also counts the trials of an unfinished batch. This one is unchanged."""
        if trials is None:
            return self
        twin = copy(self)
        twin.standing, twin.judge = copy(self.standing), self.judge.copy()
        twin.add(trials)
        return twin

    def result(self, iterations: int, stop: Stop, remark: str) -> Result:
        plan, best, evaluations = self._plan, self.standing.best, self.standing.evaluations
        violation, cost = best.key
        usable = cost < math.inf
        feasible = violation == 0 if usable else not self.judge.has_constraints
        logged = self._history[-3] if self._history else 0
        last = (evaluations, best.value, best.excess) if evaluations > logged else ()
        examples = (FailedPoint(plan.space.point(x), cause) for x, cause in self._failures)
        return Result(
            x=None if best.position is None else plan.space.point(best.position),
            fun=best.value,
            nfev=evaluations,
            nit=iterations,
            success=stop.sound and usable and feasible,
            message=f"{self._complaint()} {stop.message} {remark}".strip(),
            feasible=feasible,
            violation=best.excess if usable or feasible else math.inf,
            failures=Failures(self.standing.failures, tuple(examples)),
            history=History(self._history, last, self._frames),
            seed=plan.seed,
            config=plan.config,
        )

    def _complaint(self) -> str:
        standing = self.standing
        best, evaluations, failures = standing.best, standing.evaluations, standing.failures
        violation, cost = best.key
        if failures and failures == evaluations:
            return f"All {evaluations:,} evaluations failed; the first: {self._failures[0][1]}."
        if cost == math.inf:
            return "No usable value was found: each was NaN or infinite." * bool(evaluations)
        feasibility = self.judge.feasibility
        if violation > 0 and feasibility is not None and best.constraints is not None:
            amounts = feasibility.beyond_tolerance(feasibility.excess(best.constraints))
            assert feasibility.scale is not None
            worst = int((amounts / feasibility.scale).argmax())
            how = f"off by {amounts[worst]:.3g}" if amounts[worst] < math.inf else "NaN or infinite"
            return f"No feasible point was found: {feasibility.labels[worst]} is {how}."
        return f"{counted(failures, 'evaluation')} failed." * bool(failures)

    def save(self) -> Saved:
        best, frames = self.standing.best, self._frames
        return {
            "judge": self.judge.save(),
            "evaluations": self.standing.evaluations,
            "best": {name: getattr(best, name) for name in Best.__slots__},
            "witnesses": [witness.save() for witness in self._witnesses],
            "failure_count": self.standing.failures,
            "failures": self._failures,
            "history": np.array(self._history),
            "frames": np.array([(row, len(frame)) for row, frame in frames], dtype=np.int64),
            "positions": np.concatenate([frame for _, frame in frames]) if frames else None,
        }

    def load(self, saved: Saved) -> None:
        self.judge.load(saved["judge"])
        self.standing.evaluations = saved["evaluations"]
        self.standing.best = Best(**saved["best"] | {"key": tuple(saved["best"]["key"])})
        self.standing.failures = saved["failure_count"]
        self._failures = [(position, cause) for position, cause in saved["failures"]]
        self._witnesses = [Trials.load(witness, self.judge) for witness in saved["witnesses"]]
        self._next_witness = 8 * self.standing.evaluations if self._witnesses else 0
        self._history = array("d", saved["history"].tobytes())
        if saved["positions"] is not None:
            rows, sizes = saved["frames"].T
            frames = np.split(saved["positions"], sizes.cumsum()[:-1])
            self._frames = list(zip(rows.tolist(), frames, strict=True))
