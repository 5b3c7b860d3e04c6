"""A fit's standard errors need the slopes of its residuals at the best point. They are taken here.

That happens when the best has stood for a while, so that a run which is cut short has them too,
and otherwise last of all, within the budget.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Saved, State
from psokit.engine.distinct import first_rows
from psokit.engine.interludes import Interludes
from psokit.engine.recall import Recall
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


class _NewStencil(_Stencil):
    """A stencil that repeats no point: its `centre` is the best trial, if that has residuals."""

    cache: Any
    centre: Callable[[], Trials | None]

    def reserve(self, task: Task, max_evaluations: int | None) -> int:
        return super().reserve(task, max_evaluations) - (self.centre() is not None)

    def open(self, task: Task, rng: Generator) -> Search:
        search = super().open(task, rng)
        search.confines = True
        return search

    def ask(self, task: Task, state: State, rng: Generator) -> Floats | None:
        if (usual := super().ask(task, state, rng)) is None:
            return None
        for share in np.linspace(1, 0.5, 20):  # shorter steps, if these have been taken
            points = task.confine(usual[0] + share * (usual - usual[0]), rng)
            is_centre = (points == points[0]).all(axis=1)  # a bound may leave no room for a step
            if not (is_old := self.cache.has(points) & ~is_centre).any():
                break
        points[is_centre | is_old] = usual[0]
        keys, rows = task.space.keys(points), first_rows(task.space, points)
        state["rows"] = np.searchsorted(rows, [keys.index(key) for key in keys])
        if (centre := self.centre()) is None:
            return points[rows]
        state |= {"row": np.array(centre.rows()), "residuals": centre.residuals}
        if len(rows) == 1:
            self.tell(task, centre[:0], state, rng)
        return points[rows[1:]] if len(rows) > 1 else None

    def tell(self, task: Task, trials: Trials, state: State, rng: Generator) -> None:
        self.cache.remember(trials)
        if "row" in state:
            assert task.x0 is not None
            centre = Trials.from_rows(state.pop("row").tolist(), task.x0, task.judge)
            centre.residuals = state.pop("residuals")
            trials = Trials.join([centre, trials])
        super().tell(task, trials[state.get("rows", slice(None))], state, rng)


class Measuring(Interludes):
    """`target` is the cost that ends the run. With a `cache`, no point is evaluated twice."""

    def __init__(
        self, main: Search, task: Task, rng: Generator, target: float, cache: Recall | None
    ) -> None:
        stencil = _Stencil() if cache is None else _NewStencil(cache=cache, centre=self._centre)
        super().__init__(main, stencil, task, rng)
        self._target, self._keeps_residuals = target, cache is not None
        self._cost, self._quiet_since = math.inf, 0
        self._best: Trials | None = None  # with its residuals
        self._note_best()

    @property
    def _size(self) -> int:
        return self._guest.reserve(self._task, None)

    def _centre(self) -> Trials | None:
        best = self._best
        return best if best and best.first()[1] == self._standing.best.key else None

    @property
    def wants_residuals(self) -> bool:
        return self._keeps_residuals or super().wants_residuals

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
        self._keep_best(trials)
        super().tell(trials)
        self._note_best()

    def hear(self, trials: Trials) -> None:
        self._keep_best(trials)
        super().hear(trials)
        self._note_best()

    def _keep_best(self, trials: Trials) -> None:
        position = self._standing.best.position
        if self._keeps_residuals and trials.residuals is not None and position is not None:
            self._best = trials[(trials.position == position).all(axis=1)][:1] or self._best
            if not super().wants_residuals:
                trials.residuals = None

    def _note_best(self) -> None:
        standing = self._standing
        cost = standing.best.key[1]
        if not math.isclose(cost, self._cost, rel_tol=_GAIN):
            self._cost, self._quiet_since = cost, standing.evaluations
        standing.is_settled = cost > self._target or not self._has_work()

    def save(self) -> Saved:
        own = {"cost": self._cost, "quiet_since": self._quiet_since}
        return super().save() | own | {"best": self._best and self._best.save()}

    def load(self, saved: Saved) -> None:
        super().load(saved)
        self._cost, self._quiet_since = saved["cost"], saved["quiet_since"]
        self._best = saved["best"] and Trials.load(saved["best"], self._task.judge)
        self._note_best()
