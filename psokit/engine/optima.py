"""A result's table of optima, and what its message says of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from psokit.engine.trial_log import tabulate
from psokit.problem.columns import unique
from psokit.problem.judge import Judge
from psokit.problem.space import Space
from psokit.problem.table import Table
from psokit.problem.trials import Trials
from psokit.search.findings import Findings, Optimum, is_sound
from psokit.search.status import Best


@dataclass
class OptimaSoFar:
    space: Space
    judge: Judge
    answer: Best
    findings: Findings
    widening: float = 1.0
    """In a fit, the factor by which correlated residuals widen its errors."""

    @cached_property
    def _rows(self) -> list[Optimum]:
        if self.judge.count > 1 or self.answer.position is None or not is_sound(self.answer):
            return []
        return self.findings.distinct(self.space, self.answer)

    @cached_property
    def _as_good(self) -> list[bool]:
        if len(self._rows) < 2:
            return [True] * len(self._rows)
        limit = self.findings.limit(self.answer.key[1], self.widening)
        return [row.cost <= limit for row in self._rows]

    def remark(self) -> str:
        if not self.findings.points or not (rows := self._rows):
            return ""
        sentences = []
        if others := sum(self._as_good) - 1:
            how = ", within the scatter of the data" * (self.findings.freedom > 0)
            subject = "Another optimum is" if others == 1 else f"{others:,} other optima are"
            sentences.append(f"{subject} as good{how}: see `optima`.")
        if rows[0].loose is not None:
            sentences.append("The best point lies in a flat valley, where others are as good.")
        return " ".join(sentences)

    def table(self) -> Table:
        rows, parts = self._rows, [Trials.none(self.space.dimensions, self.judge)]
        for row in rows:
            parts.append(trial := row.best.as_trials(self.judge))
            trial.info = None if row.best.info is None else np.array([row.best.info], dtype=object)
        marks = {
            "as_good": self._as_good,
            "flat": [row.loose is not None for row in rows],
            "confirmed": [row.is_confirmed for row in rows],
        }
        table = tabulate(Trials.join(parts), self.space)
        names = unique(marks, table.columns, "optimum")
        added = {
            name: np.array(mark, dtype=bool)
            for name, mark in zip(names, marks.values(), strict=True)
        }
        return table.changed(added, without=("id", "feasible", "status", "cause", "seconds"))
