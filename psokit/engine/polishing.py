"""A polish of the main search's best point.

It begins when only its reserve is left of the budget, or when the main search has ended. Whatever
it does not need goes back to the main search, and a better point that this then finds is polished
in its turn.
"""

from __future__ import annotations

import math

from numpy.random import Generator

from psokit.arrays import Saved
from psokit.engine.interludes import Interludes
from psokit.errors import counted
from psokit.problem.comparing import WORST
from psokit.search.searcher import Search, Searcher
from psokit.search.task import Task


class Polishing(Interludes):
    def __init__(self, main: Search, polish: Searcher, task: Task, rng: Generator) -> None:
        super().__init__(main, polish, task, rng)
        self._polished = WORST  # the best when the last one ended
        self._spent = 0  # by all that have ended
        self._due: tuple[object, float] = (math.nan, math.inf)  # `_due_at` for one budget

    def _has_work(self) -> bool:
        key = self._standing.best.key
        return key < self._polished and key[1] < math.inf and self._standing.noise is None

    def _room(self) -> float:
        standing = self._standing
        if standing.noise is not None:  # differences would be those of the noise
            return math.inf
        if self._due[0] != standing.max_evaluations:
            self._due = standing.max_evaluations, self._due_at(standing.max_evaluations)
        return self._due[1] - standing.evaluations - standing.awaited

    def _due_at(self, budget: int | None) -> float:
        """The count of evaluations from which a new best point is polished."""
        if budget is None:
            return math.inf
        begun, ended = self._last
        first = budget - self._guest.reserve(self._task, budget)
        # A later polish keeps what the last one took, but at most half of what that left.
        return first if ended <= first else budget - min(ended - begun, (budget - ended) // 2)

    def _has_ended(self) -> None:
        begun, ended = self._last
        self._polished, self._due = self._standing.best.key, (math.nan, math.inf)
        self._spent += ended - begun

    def remark(self, evaluations: int) -> str:
        spent = self._spent + (evaluations - self._interlude.begun_at if self._interlude else 0)
        polish = f"The polish took {counted(spent, 'evaluation')}." * bool(spent)
        return f"{self._main.remark(evaluations)} {polish}".strip()

    def save(self) -> Saved:
        return super().save() | {"polished": self._polished, "spent": self._spent}

    def load(self, saved: Saved) -> None:
        super().load(saved)
        self._polished, self._spent = tuple(saved["polished"]), saved["spent"]
