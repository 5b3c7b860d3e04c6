"""Finding out whether an objective is noisy, by evaluating one point again."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Saved, State
from psokit.engine.interludes import Interludes
from psokit.problem.trials import Trials
from psokit.search.searcher import Search, Searcher
from psokit.search.task import Task

_JITTER = 1e-6  # a relative difference between two values at one point that is no noise
_ROUNDING = 1e-13
_OF_SPREAD = 1e-3  # a difference that is noise after all, as a share of that between points
_MOST_TESTS = 3
_FEW, _MANY = 8, 50  # values: too few to show any coincidence, and enough to show this one


class _Repeat(Searcher):
    name = "repeat"

    def reserve(self, task: Task, max_evaluations: int | None) -> int:
        return 1

    def ask(self, task: Task, state: State, rng: Generator) -> Floats | None:
        return None if state else task.x0

    def tell(self, task: Task, trials: Trials, state: State, rng: Generator) -> None:
        state["is_told"] = True


class Testing(Interludes):
    """It repeats the best of the first points, and sets `standing.noise` if the results differ.

    If it `waits` for a second batch, the test may cost nothing: a swarm's leader often stands
    still in the first move.
    """

    def __init__(
        self, main: Search, task: Task, rng: Generator, target: float, waits: bool
    ) -> None:
        super().__init__(main, _Repeat(), task, rng)
        self._target, self._waits = target, waits
        self._first: Trials | None = None  # the usable results so far, while a test is to come
        self._batches = self._tests = 0
        self._again_below = math.inf  # the size of the best cost at which a test is wanted

    def _has_work(self) -> bool:
        # A budget that is just enough for every point is spent on that.
        standing = self._standing
        spare = (standing.max_evaluations or math.inf) - self._task.space.point_count
        return self._first is not None and not 0 <= spare <= self._tests

    def _room(self) -> float:
        if self._first is None:
            return math.inf
        is_due = self._batches > self._waits or self._standing.best.key <= (0, self._target)
        return 0 if is_due and self._has_work() else math.inf

    def _origin(self) -> Floats:
        assert self._first is not None
        return self._first.position[self._first.first()[0]].copy()  # type: ignore[no-any-return]

    def conclude(self) -> Floats | None:
        return super().conclude() if self._interlude else self._main.conclude()

    def tell(self, trials: Trials) -> None:
        if self._again_below:
            self._note(trials)
        super().tell(trials)

    def hear(self, trials: Trials) -> None:
        if self._again_below:
            self._note(trials)
        super().hear(trials)

    def _note(self, trials: Trials) -> None:
        first, usable = self._first, trials[np.isfinite(trials.cost)]
        if first is None:
            if abs(self._standing.best.key[1]) < self._again_below:
                self._first, self._batches = usable or None, 1
        elif again := trials[(trials.position == self._origin()).all(axis=1)]:
            self._judge(first, again[:1])
        elif usable and self._batches < 2 and self._interlude is None:
            self._first, self._batches = Trials.join([first, usable]), 2
            if self._waits and self._tests and self._again_below == math.inf:
                self._first, self._again_below = None, 0.0  # a mere doubt is not worth paying for
        self._standing.is_tested = not self._has_work()

    def _judge(self, first: Trials, again: Trials) -> None:
        row, self._tests = first.first()[0], self._tests + 1
        table, (fresh,) = np.array(first.rows()), np.array(again.rows())
        self._first, self._again_below, self._batches = None, 0.0, 0
        if not np.isfinite(again.cost[0]) or len(fresh) != table.shape[1]:  # which says nothing
            self._again_below = math.inf if self._tests < _MOST_TESTS else 0.0
            return
        with np.errstate(invalid="ignore", over="ignore"):
            apart, size = np.abs(fresh - table[row]), np.abs(table[row])
            spread = np.median(np.abs(table - table[row]), axis=0)
            is_large = (apart > _JITTER * size) | ((apart > _OF_SPREAD * spread) & (spread > 0))
            is_noise = is_large & (apart > _ROUNDING * np.maximum(size, spread))
        if is_noise.any():
            self._standing.noise = float(apart[0]) / math.sqrt(2) * (first.judge.count == 1)
        elif self._tests < _MOST_TESTS and apart[0] > _ROUNDING * max(size[0], spread[0]):
            self._again_below = 0.01 * apart[0] / _JITTER  # it may be slight only beside this cost
        elif self._tests < _MOST_TESTS and _may_coincide(fresh.item(0), table[:, 0]):
            self._again_below = math.inf

    def save(self) -> Saved:
        own = {"tests": self._tests, "batches": self._batches, "again_below": self._again_below}
        return super().save() | own | {"first": self._first and self._first.save()}

    def load(self, saved: Saved) -> None:
        super().load(saved)
        self._tests, self._again_below = saved["tests"], saved["again_below"]
        self._batches = saved["batches"]
        self._first = saved["first"] and Trials.load(saved["first"], self._task.judge)
        self._standing.is_tested = not self._has_work()


def _may_coincide(value: float, others: Floats) -> bool:
    """Whether noise might give this value twice, as it might a count or an error rate."""
    if np.count_nonzero(others == value) > 1:
        return True
    nearest = Fraction(value).limit_denominator(1000)
    is_ratio = abs(value) < 1e6 and math.isclose(nearest, value, rel_tol=_ROUNDING)
    has_twins = len(set(others)) < len(others)
    return is_ratio and len(others) < (_MANY if has_twins else _FEW)
