"""Finding out whether an objective is noisy, by evaluating a point again."""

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
_MOST_TESTS, _MOST_POINTS = 3, 12
_FEW = 12  # values, among which even common coincidences may not show


class _Repeat(Searcher):
    name = "repeat"

    def reserve(self, task: Task, max_evaluations: int | None) -> int:
        return _MOST_POINTS

    def ask(self, task: Task, state: State, rng: Generator) -> Floats | None:
        return None if state else task.x0

    def tell(self, task: Task, trials: Trials, state: State, rng: Generator) -> None:
        state["is_told"] = True


class Testing(Interludes):
    """It repeats the best of the first points, and sets `standing.noise` if the results differ.

    If it `waits` for a second batch, that may cost nothing: a swarm's leader often stands still in
    the first move. Where one repeat leaves a doubt, it then repeats several points.
    """

    def __init__(
        self, main: Search, task: Task, rng: Generator, target: float, waits: bool
    ) -> None:
        super().__init__(main, _Repeat(), task, rng)
        self._target, self._waits = target, waits
        self._earlier: Trials | None = None  # the usable results, while a test is to come
        self._rows: list[int] = []  # those of them that are still to be repeated
        self._patience = 0  # batches for which the search may yet repeat them itself
        self._tests = 0
        self._again_below = math.inf  # the size of the best cost at which a test is wanted

    def _has_work(self) -> bool:
        # A budget that is just enough for every point is spent on that.
        spare = (self._standing.max_evaluations or math.inf) - self._task.space.point_count
        return bool(self._rows) and not 0 <= spare < len(self._rows) + self._tests

    def _room(self) -> float:
        if not self._rows:
            return math.inf
        is_due = self._patience <= 0 or self._standing.best.key <= (0, self._target)
        return 0 if is_due and self._has_work() else math.inf

    def _origin(self) -> Floats:
        assert self._earlier is not None
        if self._waits:  # so that as many iterations take no more evaluations
            self._own_iterations += 1
            self.iterations += 1
        return self._earlier.position[self._rows]

    def conclude(self) -> Floats | None:
        return super().conclude() if self._interlude else self._main.conclude()

    def tell(self, trials: Trials) -> None:
        if self._again_below:
            self._note(trials)
        super().tell(trials)

    def hear(self, trials: Trials) -> None:
        if self._again_below and not self._standing.was_given:  # which may have been rounded
            self._note(trials)
        super().hear(trials)

    def _note(self, trials: Trials) -> None:
        if (earlier := self._earlier) is None:
            usable = trials[np.isfinite(trials.cost)]
            if usable and abs(self._standing.best.key[1]) < self._again_below:
                self._earlier, self._rows = usable, [usable.first()[0]]
                self._patience = int(self._waits and not self._tests)
        else:
            self._patience -= 1
            for row in self._rows.copy():
                again = trials[(trials.position == earlier.position[row]).all(axis=1)]
                if again and row in self._rows:
                    self._rows.remove(row)
                    self._judge(earlier, row, again[:1])
        self._standing.is_tested = not self._has_work()

    def _judge(self, earlier: Trials, row: int, again: Trials) -> None:
        table, (fresh,) = np.array(earlier.rows()), np.array(again.rows())
        is_usable = np.isfinite(again.cost[0]) and len(fresh) == table.shape[1]
        apart, is_noise, is_jitter = _compared(table, row, fresh if is_usable else table[row])
        if is_noise:
            self._standing.noise = apart / math.sqrt(2) * (earlier.judge.count == 1)
            self._rows = []
        if self._rows:
            return
        self._tests += 1
        if self._tests == 1 and not is_noise and (not is_usable or _may_coincide(table, row)):
            self._rows, self._patience = self._spread_over(earlier), 0
            return
        self._earlier, self._again_below = None, 0.0
        if is_jitter and not is_noise and self._tests < _MOST_TESTS:
            self._again_below = 0.01 * apart / _JITTER  # it may be slight only beside this cost

    def _spread_over(self, earlier: Trials) -> list[int]:
        """Rows from the best to the worst: as many as a twenty-fifth of the budget."""
        count = min(max((self._task.budget or math.inf) / 25, 3), _MOST_POINTS)
        places = np.linspace(0, len(earlier) - 1, int(count)).round().astype(np.intp)
        keys = self._task.space.keys(earlier.position[rows := earlier.order[places]])
        return list(dict(zip(keys, rows.tolist(), strict=True)).values())

    def save(self) -> Saved:
        return super().save() | {
            "earlier": self._earlier and self._earlier.save(),
            "counts": (self._rows, self._patience, self._tests, self._again_below),
        }

    def load(self, saved: Saved) -> None:
        super().load(saved)
        self._rows, self._patience, self._tests, self._again_below = saved["counts"]
        self._earlier = saved["earlier"] and Trials.load(saved["earlier"], self._task.judge)
        self._standing.is_tested = not self._has_work()


@np.errstate(invalid="ignore", over="ignore")
def _compared(table: Floats, row: int, fresh: Floats) -> tuple[float, bool, bool]:
    """How far apart the costs are, whether any column is noisy, and whether the cost jitters."""
    apart, size = np.abs(fresh - table[row]), np.abs(table[row])
    spread = np.median(np.abs(table - table[row]), axis=0)
    is_real = apart > _ROUNDING * np.maximum(size, spread)
    is_large = (apart > _JITTER * size) | ((apart > _OF_SPREAD * spread) & (spread > 0))
    return apart.item(0), bool((is_real & is_large).any()), bool(is_real[0])


def _may_coincide(table: Floats, row: int) -> bool:
    """Whether noise might give one of this row's values twice, as it might a count or a rate."""
    for column in table.T:
        value, distinct = column.item(row), len(set(column))
        if distinct == 1 and len(column) >= _FEW:  # such a column hardly depends on anything
            continue
        is_ratio = abs(value) < 1e6 and math.isclose(
            Fraction(value).limit_denominator(1000), value, rel_tol=_ROUNDING
        )
        is_common = np.count_nonzero(column == value) > 1
        if is_common or (is_ratio and (distinct < len(column) or len(column) < _FEW)):
            return True
    return False
