"""A search with limits of its own, within those of its run."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from numpy.random import Generator

from psokit.problem.comparing import WORST
from psokit.problem.trials import Trials
from psokit.search.protocol import Search
from psokit.search.task import Task


class Share(Search):
    """Its `inner` search counts evaluations from 0, and ends at these limits.

    `portion` is the part of the run's remaining evaluations that it can expect. If that is
    all of them, every evaluation of the run counts against it, whoever asked for it.
    """

    keeps = ("_begun_at", "_spent", "_awaited", "_best", "_gained_at")

    def __init__(
        self,
        task: Task,
        rng: Generator,
        open_inner: Callable[[Task], Search],
        evaluations: float = math.inf,
        iterations: float = math.inf,
        stall: float = math.inf,
        portion: float = 1.0,
    ) -> None:
        super().__init__(task, rng)
        self._limits, self._portion = (evaluations, iterations, stall), portion
        self._spent = self._awaited = self._gained_at = 0
        self._best, self._begun_at = WORST, task.now.evaluations + task.now.awaited
        self._shown: dict[str, Any] = {}
        self._show()
        self.inner: Search = open_inner(task.showing(self._shown))

    def _show(self) -> float:
        """Returns the evaluations that are left."""
        (evaluations, iterations, stall), now = self._limits, self.task.now
        done, spent, used = self.iterations, self._spent, self._spent + self._awaited
        if self._portion == 1:
            spent = max(spent, now.evaluations - self._begun_at)
            used = max(used, now.evaluations + now.awaited - self._begun_at)
        expected = now.left if now.left == math.inf else math.ceil(now.left * self._portion)
        self._shown.update(
            evaluations=spent,
            awaited=used - spent,
            max_evaluations=min(evaluations, used + expected),
            max_iterations=min(iterations, now.max_iterations),
            is_ending=now.is_ending or done >= iterations or done - self._gained_at >= stall,
        )
        return evaluations - used

    def ask(self, room: float) -> Trials | None:
        left = self._show()
        trials = self.inner.ask(min(room, left)) if left > 0 else None
        self._awaited += len(trials or ())
        return trials

    def tell(self, trials: Trials) -> None:
        if trials.source != "given":
            self._awaited -= trials.size
            is_free = trials.source == "cached" and self._portion == 1
            self._spent += trials.size * (not is_free and trials.source != "abandoned")
            if self._limits[2] < math.inf and (key := trials.first()[1]) < self._best:
                self._best, self._gained_at = key, self.iterations
        self._show()
        self.inner.tell(trials)

    def load(self, saved: dict[str, Any]) -> None:
        super().load(saved)
        self._show()
