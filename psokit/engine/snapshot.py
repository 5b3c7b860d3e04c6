"""A *snapshot* is the ledger at one moment. It turns that into a result, and words its message."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from psokit.arrays import Floats, Saved
from psokit.config.model import Config
from psokit.engine.front import FrontSoFar
from psokit.engine.history import History
from psokit.engine.optima import OptimaSoFar
from psokit.engine.result import FailedPoint, Failures, Result, about_point
from psokit.engine.stopping import Stop
from psokit.engine.trial_log import LoggedTrials
from psokit.errors import counted, listed
from psokit.problem.dominance import balanced
from psokit.problem.judge import Judge
from psokit.problem.space import Space
from psokit.problem.table import Table
from psokit.problem.trials import Trials
from psokit.search.findings import Findings
from psokit.search.protocol import Report
from psokit.search.status import Best

_REPORTED = ("stderr", "stderr_independent", "correlation", "residuals")
_MOST_SAVED = 100_000  # residuals in a checkpoint
_NOTHING = Findings()


@dataclass
class Snapshot:
    config: Config
    space: Space
    judge: Judge
    evaluations: int
    iterations: int
    failure_count: int
    failures: Sequence[tuple[Floats, str]]
    history: History
    trials: LoggedTrials
    front: FrontSoFar | None
    best: Best
    is_estimate: bool
    """Whether `best` is the search's own answer, and not the best trial."""
    stop: Stop
    report: Report
    preset: str | None
    origin: object
    findings: Findings = _NOTHING

    def deferred(self) -> Result:
        """A result that is worked out only if more than its counts and its history are read."""
        known = {"nfev": self.evaluations, "nit": self.iterations, "history": self.history}
        return Result.deferred(self.result, known)

    def result(self) -> Result:
        space, report, stop, (best, error) = self.space, self.report, self.stop, self._answer()
        violation, cost = best.key
        usable = cost < math.inf
        feasible = violation == 0 if usable else not self.judge.has_constraints
        where = self._on_front() or self._on_bounds(best) * (usable and stop.sound)
        # Under noise no end of a search is exact, and no two costs can be told apart.
        is_exact = report.noise is None and not self.is_estimate
        findings = self.findings if is_exact else _NOTHING
        optima = OptimaSoFar(space, self.judge, best, findings, report.fields.get("widening", 1.0))
        sentences = self._complaint(best), stop.message, optima.remark(), report.remark, where
        examples = (FailedPoint(space.point(x), cause) for x, cause in self.failures)
        reported: dict[str, Any] = {name: report.fields.get(name) for name in _REPORTED}
        return Result(
            **about_point(best, space, self.judge),
            **reported,
            tables={name: _as_table(columns) for name, columns in report.tables.items()},
            fun_error=error,
            nfev=self.evaluations,
            nit=self.iterations,
            success=stop.sound and usable and feasible,
            message=" ".join(filter(None, sentences)),
            feasible=feasible,
            violation=best.excess if usable or feasible else math.inf,
            failures=Failures(self.failure_count, tuple(examples)),
            history=self.history,
            seed=self.config.seed or 0,
            preset=self.preset,
            config=self.config,
            _trials=self.trials,
            _front=self.front,
            _optima=optima,
            _origin=self.origin,
        )

    def _answer(self) -> tuple[Best, Any]:
        """With its standard error, if values vary."""
        if self.front is None or not (trials := self.front.trials):
            return self.best, self.report.error
        row = balanced(trials.costs, np.ones(self.judge.count))
        return Best.of(trials, row), self.front.error_in(row)

    def _on_front(self) -> str:
        size = 0 if self.front is None else len(self.front.trials)
        return f"The front has {counted(size, 'point')}." * bool(size)

    def _on_bounds(self, best: Best) -> str:
        among, names = self.report.on_bounds, self.space.labels
        if best.position is None or not (ends := self.space.on_bounds(best.position, among)):
            return ""
        return f"On a bound: {listed([f'{names[index]} ({side})' for index, side in ends])}."

    def _complaint(self, best: Best) -> str:
        evaluations, failures = self.evaluations, self.failure_count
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
                "On average `x` is infeasible"
                if self.is_estimate
                else "No feasible point was found"
            )
            return f"{lead}: {feasibility.labels[worst]} is {how}."
        return f"{counted(failures, 'evaluation')} failed." * bool(failures)


def _as_table(columns: Mapping[str, Any]) -> Table:
    kinds = {name: object if isinstance(column, list) else None for name, column in columns.items()}
    return Table({name: np.array(columns[name], dtype=kind) for name, kind in kinds.items()})


def save_report(answer: Trials | None, report: Report) -> Saved:
    """So that a checkpoint can be read without its searches."""
    fields = {
        key: [*value] if getattr(value, "dtype", None) == np.object_ else value
        for key, value in report.fields.items()
        if key != "residuals" or np.size(value) <= _MOST_SAVED
    }
    return {"answer": answer and answer.save(), "report": vars(report) | {"fields": fields}}
