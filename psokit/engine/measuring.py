"""A fit's standard errors need the slopes of its residuals at the best point. They are taken here.

That happens when the best has stood for a while, so that a run which is cut short has them too,
and otherwise last of all, within the budget.
"""

from __future__ import annotations

import math

from numpy.random import Generator

from psokit.arrays import Floats, Saved, State
from psokit.engine.interludes import Interludes
from psokit.problem import uncertainty
from psokit.problem.trials import Trials
from psokit.search.searcher import Search, Searcher
from psokit.search.task import Task

_PATIENCE = 10  # times a measurement's own evaluations, so it never takes over a tenth of a run
_MOST_TRIES = 3
_GAIN = 1e-6  # a smaller relative fall in the cost is none


class _Stencil(Searcher):
    """One batch of points around `x0`."""

    name = "stencil"
    uses_residuals = True

    def reserve(self, task: Task, max_evaluations: int | None) -> int:
        return 2 * int((task.levels == 0).sum()) + 1

    def ask(self, task: Task, state: State, rng: Generator) -> Floats | None:
        assert task.x0 is not None
        return None if state else uncertainty.stencil(task.space, task.x0[0], task.now.uncertainty)

    def tell(self, task: Task, trials: Trials, state: State, rng: Generator) -> None:
        state["is_told"] = True
        task.now.uncertainty = uncertainty.measure(
            task.space, trials, task.repair, task.now.uncertainty
        )


class Measuring(Interludes):
    """`target` is the cost that ends the run."""

    def __init__(self, main: Search, task: Task, rng: Generator, target: float) -> None:
        super().__init__(main, _Stencil(), task, rng)
        self._size, self._target = self._guest.reserve(task, None), target
        self._cost, self._quiet_since = math.inf, 0
        self._note_best()

    def _has_work(self) -> bool:
        best, measured = self._standing.best, self._standing.uncertainty
        if best.position is None or best.key[0] > 0 or self._left() < self._size:
            return False
        if self._standing.noise is not None:  # differences would be those of the noise
            return False
        # The last evaluations always measure, or they might move the best and leave it unmeasured.
        if measured is None or measured.bend or self._left() == self._size:
            return True
        return not measured.holds_at(self._task.space, best.position, best.key[1])

    def _room(self) -> float:
        standing, measured = self._standing, self._standing.uncertainty
        quiet = standing.evaluations - max(self._quiet_since, self._last[1])
        is_due = quiet >= _PATIENCE * self._size or standing.best.key <= (0, self._target)
        if (is_due or (measured and measured.bend)) and self._has_work():
            return 0
        budget = standing.max_evaluations or math.inf
        if budget < 2 * self._size or standing.noise is not None:
            return math.inf
        # A first measurement must leave time for further ones with shorter steps.
        is_first = measured is None and budget >= _PATIENCE * _MOST_TRIES * self._size
        return self._left() - self._size * (_MOST_TRIES if is_first else 1)

    def tell(self, trials: Trials) -> None:
        super().tell(trials)
        self._note_best()

    def hear(self, trials: Trials) -> None:
        super().hear(trials)
        self._note_best()

    def _note_best(self) -> None:
        standing = self._standing
        cost = standing.best.key[1]
        if not math.isclose(cost, self._cost, rel_tol=_GAIN):
            self._cost, self._quiet_since = cost, standing.evaluations
        standing.is_settled = cost > self._target or not self._has_work()

    def save(self) -> Saved:
        return super().save() | {"cost": self._cost, "quiet_since": self._quiet_since}

    def load(self, saved: Saved) -> None:
        super().load(saved)
        self._cost, self._quiet_since = saved["cost"], saved["quiet_since"]
        self._note_best()
