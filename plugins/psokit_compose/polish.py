"""A polish of the main search's best point.

It begins when only its reserve is left of the budget, or when the main search has ended. Whatever
it does not need goes back to the main search, and a better point that this then finds is polished
in its turn.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

import psokit


def with_polish(
    open_main: psokit.Opener, algorithm: Any, task: psokit.Task, rng: Generator
) -> psokit.Search:
    if not (polish := algorithm.polish):
        return open_main(task)
    budget = task.budget and task.budget - polish.reserve(task, task.budget)  # schedules end sooner
    return _Polishing(task, rng, lambda own: open_main(own.for_member("", budget=budget)), polish)


class _Polishing(psokit.Interleaved):
    keeps = ("_polished", "_taken")

    def __init__(
        self, task: psokit.Task, rng: Generator, open_main: psokit.Opener, polish: psokit.Searcher
    ) -> None:
        super().__init__(task, rng, open_main, "polish")
        self._polish = polish
        self._polished = (math.inf, math.inf)  # the best when the last one ended
        self._taken = 0  # by all that have ended
        self._due: tuple[object, float] = (None, math.inf)  # `_due_at`, and what it was for

    def has_work(self) -> bool:
        key = self.now.best.key  # under noise, differences would be those of the noise
        return key < self._polished and key[1] < math.inf and self.now.noise is None

    def until_due(self) -> float:
        now = self.now
        if now.noise is not None or (budget := now.max_evaluations) == math.inf:
            return math.inf
        if self._due[0] != (budget, self.last):
            self._due = (budget, self.last), self._due_at(int(budget))
        return self._due[1] - now.evaluations - now.awaited

    def _due_at(self, budget: int) -> float:
        """The count of evaluations from which a new best point is polished."""
        begun, ended = self.last
        first = budget - self._polish.reserve(self.task, budget)
        # A later polish keeps what the last one took, but at most half of what that left.
        return first if ended <= first else budget - min(ended - begun, (budget - ended) // 2)

    def guest_start(self) -> dict[str, Any]:
        return {"x0": np.array([self.now.best.position])}

    def open_guest(self, task: psokit.Task, **start: Any) -> psokit.Search:
        return self._polish.open_checked(
            self._polish.within(task.for_member("", **start)), self.rng
        )

    def guest_room(self) -> float:
        if self.now.max_evaluations < math.inf:
            return math.inf
        return self.last[0] + self._polish.reserve(self.task, None) - self.now.evaluations

    def guest_ended(self) -> None:
        self._polished = self.now.best.key
        self._taken += self.last[1] - self.last[0]

    def report(self) -> psokit.Report:
        spent = self._taken + (self.now.evaluations - self.last[0]) * (self.guest in self.members)
        remark = f"The polish took {psokit.counted(spent, 'evaluation')}."
        return super().report().adding(remark * bool(spent))
