"""Finding out whether an objective is noisy, by evaluating points again."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Saved, State
from psokit.engine.interludes import Interludes
from psokit.engine.review import LEAST_SIZE
from psokit.problem.comparing import WORST, are_single_precision
from psokit.problem.trials import Trials
from psokit.search.searcher import Search, Searcher
from psokit.search.task import Best, Task

# Two values at one point differ by rounding up to this share of their size or of the spread
# between points, in double and in single precision.
_DOUBLE, _SINGLE = 1e-13, 1e-6
_OF_SIZE, _OF_SPREAD = 1e-6, 3e-6  # a difference beyond rounding, and beyond either share, is noise
_MOST_POINTS = 12
_FEW = 12  # values, among which even common coincidences may not show
_AFFORDABLE, _MANY_ITERATIONS = 100, 24  # evaluations or iterations that can spare a confirmation
_FIRST_CONFIRMATION, _GROWTH = 200, 4  # evaluations, where only the clock ends a run


class _Repeat(Searcher):
    name = "repeat"

    def reserve(self, task: Task, max_evaluations: int | None) -> int:
        return _MOST_POINTS

    def open(self, task: Task, rng: Generator) -> Search:
        search = super().open(task, rng)
        search.confines = True  # a second repair might move the points
        return search

    def ask(self, task: Task, state: State, rng: Generator) -> Floats | None:
        return None if state else task.x0

    def tell(self, task: Task, trials: Trials, state: State, rng: Generator) -> None:
        state["is_told"] = True


class Testing(Interludes):
    """It repeats the best of the first points, and sets `standing.noise` if the results differ.

    If it `waits` for a second batch, that may cost nothing: a swarm's leader often stands still in
    the first move. Where one repeat leaves a doubt, it then repeats several points.

    Noise may be too rare or too slight to show then, but it makes the best a lucky draw. So the
    best is *confirmed* by a repeat: while a review still fits, and last of all. A swarm that
    `waits` keeps to as many evaluations as its `particles` would make in its iterations.
    """

    def __init__(
        self, main: Search, task: Task, rng: Generator, target: float, waits: bool, particles: int
    ) -> None:
        super().__init__(main, _Repeat(), task, rng)
        self._target, self._waits, self._particles = target, waits, particles
        self._earlier: Trials | None = None  # usable results, while a test of them is to come
        self._rows: list[int] = []  # those of them that are still to be repeated
        self._patience = 0  # batches for which the search may yet repeat them itself
        self._tests = self._repeats = 0
        self._concludes = False
        self._spread: Floats | None = None  # of each column, among the first points
        self._confirmed, self._confirmed_at = WORST, 0
        self._given = self._standing.best.key  # a best that the user reported, perhaps rounded

    def _has_work(self) -> bool:
        standing, left = self._standing, self._left()
        budget = standing.max_evaluations or math.inf
        # A budget that is just enough for every point is spent on that.
        spare = budget - self._task.space.point_count
        if left < 1 or 0 <= spare < max(len(self._rows), 1) + self._repeats:
            return False
        if self._rows or not self._tests or standing.noise is not None:
            return bool(self._rows)
        key = standing.best.key
        is_wanted = key != self._confirmed or (left == 1 and budget >= _AFFORDABLE)
        return is_wanted and math.isfinite(key[1]) and key != self._given

    def _room(self) -> float:
        standing = self._standing
        if self._rows:
            is_due = self._patience <= 0 or standing.best.key <= (0, self._target)
            return 0 if is_due and self._has_work() else math.inf
        if standing.noise is not None:
            return math.inf
        budget, done = standing.max_evaluations, standing.evaluations + standing.awaited
        due = math.inf if budget is None or budget < _AFFORDABLE else budget - 1
        if (key := standing.best.key) != self._confirmed:
            sooner = 0 if key <= (0, self._target) else self._next_confirmation(budget)
            if sooner > done or self._has_work():
                due = min(due, sooner)
        return due - done

    def _next_confirmation(self, budget: int | None) -> float:
        limit = self._standing.max_iterations
        if self.iterations == limit - 1 >= _MANY_ITERATIONS and self._spare() <= self._particles:
            return 0  # in place of the last iteration
        if budget is None:
            later = max(_GROWTH * self._confirmed_at, _FIRST_CONFIRMATION)
            return later if limit == math.inf else math.inf
        before_review = budget - max(budget // 5, LEAST_SIZE) - 1
        is_wanted = budget >= 2 * _AFFORDABLE and self._confirmed_at <= before_review
        return before_review if is_wanted else math.inf

    def _spare(self) -> float:
        """The evaluations that the limit on iterations still allows."""
        standing = self._standing
        most = (standing.max_iterations + 1) * self._particles if self._waits else math.inf
        return most - standing.evaluations

    def _origin(self) -> Floats:
        standing, is_iteration = self._standing, self._waits
        if not self._rows:
            self._earlier, self._rows = standing.best.as_trials(self._task.judge), [0]
            self._confirmed = standing.best.key
            self._confirmed_at = standing.evaluations + standing.awaited + 1
            is_iteration &= not self._concludes and self._confirmed > (0, self._target)
        assert self._earlier is not None
        self._repeats += len(self._rows)
        self._own_iterations += is_iteration  # so that as many take no more evaluations
        self.iterations += is_iteration
        return self._earlier.position[self._rows]

    def conclude(self) -> Floats | None:
        if self._interlude is None and (self._rows or self._spare() < 1):
            return self._main.conclude()
        self._concludes, was_testing = True, self._interlude is not None
        points, self._concludes = super().conclude(), False
        return self.conclude() if points is None and was_testing else points

    def tell(self, trials: Trials) -> None:
        self._note(trials)
        super().tell(trials)

    def hear(self, trials: Trials) -> None:
        standing = self._standing
        if not standing.was_given:
            self._note(trials)
        elif trials and trials.first()[1] == standing.best.key:
            self._given = standing.best.key
        super().hear(trials)

    def abandon(self, trials: Trials) -> None:
        if self._interlude is not None:  # or it would ask for them again and again
            self._note(trials)
        super().abandon(trials)

    def _note(self, trials: Trials) -> None:
        standing = self._standing
        if (earlier := self._earlier) is not None:
            self._patience -= 1
            for row in self._rows.copy():
                again = trials[(trials.position == earlier.position[row]).all(axis=1)]
                if again and row in self._rows:
                    self._rows.remove(row)
                    self._judge(earlier, row, again[:1])
        elif not self._tests and (usable := trials[np.isfinite(trials.cost)]):
            self._earlier, self._rows = usable, [usable.first()[0]]
            self._patience = int(self._waits)
        standing.is_tested = standing.best.key[1] > self._target or not self._has_work()

    def _judge(self, earlier: Trials, row: int, again: Trials) -> None:
        standing, table, (fresh,) = self._standing, np.array(earlier.rows()), np.array(again.rows())
        if self._spread is None:
            self._spread = _spread(table, row)
        is_usable = np.isfinite(again.cost[0]) and len(fresh) == table.shape[1]
        if is_usable and _is_noise(table[row], fresh, self._spread):
            standing.noise, self._rows = 0.0, []
            if earlier.judge.count == 1:
                standing.noise = abs(fresh.item(0) - table.item(row, 0)) / math.sqrt(2)
                if self._confirmed_at:  # it is the one value there that luck did not choose
                    standing.estimate = Best.of(again, 0)
        if self._rows:
            return
        self._tests += 1
        is_first = self._tests == 1 and standing.noise is None
        if is_first and (not is_usable or _may_coincide(table, row)):
            self._rows, self._patience = self._spread_over(earlier), 0
        else:
            self._earlier = None

    def _spread_over(self, earlier: Trials) -> list[int]:
        """Rows from the best to the worst: as many as a twenty-fifth of the budget."""
        count = min(max((self._task.budget or math.inf) / 25, 3), _MOST_POINTS)
        places = np.linspace(0, len(earlier) - 1, int(count)).round().astype(np.intp)
        keys = self._task.space.keys(earlier.position[rows := earlier.order[places]])
        return list(dict(zip(keys, rows.tolist(), strict=True)).values())

    def save(self) -> Saved:
        return super().save() | {
            "earlier": self._earlier and self._earlier.save(),
            "counts": (self._rows, self._patience, self._tests, self._repeats, self._confirmed_at),
            "spread": self._spread,
            "keys": (self._confirmed, self._given),
            "is_tested": self._standing.is_tested,
        }

    def load(self, saved: Saved) -> None:
        super().load(saved)
        self._rows, self._patience, self._tests, self._repeats, self._confirmed_at = saved["counts"]
        self._earlier = saved["earlier"] and Trials.load(saved["earlier"], self._task.judge)
        self._spread, (self._confirmed, self._given) = saved["spread"], map(tuple, saved["keys"])
        self._standing.is_tested = saved["is_tested"]


@np.errstate(invalid="ignore", over="ignore")
def _spread(table: Floats, row: int) -> Floats:
    apart = np.abs(table - table[row])
    near, usual = np.quantile(apart, [0.1, 0.5], axis=0)  # steep walls inflate the median
    return np.nan_to_num(np.where(near > 0, np.minimum(usual, 4 * near), usual), posinf=0.0)  # type: ignore[no-any-return]


@np.errstate(invalid="ignore", over="ignore")
def _is_noise(first: Floats, second: Floats, spread: Floats) -> bool:
    """Whether any column of these two rows differs by noise."""
    apart, size = np.abs(second - first), np.abs(first)
    rounding = np.where(are_single_precision(first, second), _SINGLE, _DOUBLE)
    is_real = apart > rounding * np.maximum(size, spread)
    is_large = (apart > _OF_SIZE * size) | ((apart > _OF_SPREAD * spread) & (spread > 0))
    return bool((is_real & is_large).any())


def _may_coincide(table: Floats, row: int) -> bool:
    """Whether noise might give one of this row's values twice, as it might a count or a rate."""
    for column in table.T:
        value, distinct = column.item(row), len(set(column))
        if distinct == 1 and len(column) >= _FEW:  # such a column hardly depends on anything
            continue
        is_ratio = abs(value) < 1e6 and math.isclose(
            Fraction(value).limit_denominator(1000), value, rel_tol=_DOUBLE
        )
        is_common = np.count_nonzero(column == value) > 1
        if is_common or (is_ratio and (distinct < len(column) or len(column) < _FEW)):
            return True
    return False
