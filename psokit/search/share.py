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
    """Its `inner` search sees a run that began with it, and that ends at these limits.

    `portion` is the part of the run's remaining evaluations that it can expect.
    """

    keeps = ("_spent", "_awaited", "_best", "_gained_at")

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
        self._best = WORST
        self._shown: dict[str, Any] = {}
        self._show()
        self.inner: Search = open_inner(task.showing(self._shown))

    def _show(self) -> float:
        """Returns the evaluations that are left."""
        (evaluations, iterations, stall), now = self._limits, self.task.now
        done, used = self.iterations, self._spent + self._awaited
        expected = now.left if now.left == math.inf else math.ceil(now.left * self._portion)
        self._shown.update(
            evaluations=self._spent,
            awaited=self._awaited,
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
            self._spent += trials.size * (trials.source == "evaluated")
            if self._limits[2] < math.inf and (key := trials.first()[1]) < self._best:
                self._best, self._gained_at = key, self.iterations
        self._shown["evaluations"] = self._spent
        self.inner.tell(trials)

    def load(self, saved: dict[str, Any]) -> None:
        super().load(saved)
        self._show()
