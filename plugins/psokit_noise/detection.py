"""Finding out whether an objective is noisy, by evaluating points again."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np

from psokit import (
    Best,
    Floats,
    Interleaved,
    Once,
    Opener,
    Report,
    Search,
    Task,
    Trials,
    are_single_precision,
)
from psokit_noise.estimate import Estimate
from psokit_noise.race import LEAST_SIZE

# Two values at one point differ by rounding up to this share of their size or of the spread
# between points, in double and in single precision.
_DOUBLE, _SINGLE = 1e-13, 1e-6
_OF_SIZE, _OF_SPREAD = 1e-6, 3e-6  # a difference beyond rounding, and beyond either share, is noise
_MOST_POINTS = 12
_FEW = 12  # values, among which even common coincidences may not show
_AFFORDABLE, _MANY_ITERATIONS = 20, 24  # evaluations or iterations that can spare a confirmation
_FIRST_CONFIRMATION, _GROWTH = 200, 4  # evaluations, before the last confirmation


class Detection(Interleaved):
    """It repeats the best of the first points, and sets `noise` if the results differ.

    If it `waits` for a second batch, that may cost nothing: a swarm's leader often stands still in
    the first move. Where one repeat leaves a doubt, it then repeats several points.

    Noise may be too rare or too slight to show then, but it makes the best a lucky draw. So the
    best is *confirmed* by a repeat: while a race still fits, and last of all. A swarm that
    `waits` keeps to as many evaluations as its `particles` would make in its iterations.
    """

    keeps = (
        *("_earlier", "_rows", "_patience", "_tests", "_repeats", "_spread"),
        *("_confirmed", "_confirmed_at", "_given", "_own_iterations"),
    )

    def __init__(
        self, estimate: Estimate, open_main: Opener, waits: bool, particles: int, task: Task
    ) -> None:
        self._shown = shown = {"max_iterations": task.now.max_iterations}
        super().__init__(task, estimate.rng, lambda t: open_main(t.showing(shown)), "noise-test")
        self._estimate, self._waits, self._particles = estimate, waits, particles
        self._earlier: Trials | None = None  # usable results, while a test of them is to come
        self._rows: list[int] = []  # those of them that are still to be repeated
        self._patience = 0  # batches for which the search may yet repeat them itself
        self._tests = self._repeats = self._own_iterations = 0
        self._spread: Floats | None = None  # of each column, among the first points
        self._confirmed, self._confirmed_at = Best().key, 0
        self._given = self.now.best.key  # a best that the user reported, perhaps rounded

    def has_work(self) -> bool:
        now = self.now
        budget, left = now.max_evaluations, now.left
        if now.is_ending and (self._rows or self._spare() < 1):
            return False
        # A budget that is just enough for every point is spent on that.
        spare = budget - self.task.space.point_count
        if left < 1 or 0 <= spare < max(len(self._rows), 1) + self._repeats:
            return False
        if self._rows or not self._tests or now.noise is not None:
            return bool(self._rows)
        key = now.best.key
        is_wanted = key != self._confirmed or (left == 1 and budget >= _AFFORDABLE)
        return is_wanted and math.isfinite(key[1]) and key != self._given

    def until_due(self) -> float:
        now = self.now
        self._shown["max_iterations"] = now.max_iterations - self._own_iterations  # for descents
        if self._rows:
            is_due = self._patience <= 0 or now.best.key <= (0, self.now.target)
            return 0 if is_due and self.has_work() else math.inf
        if now.noise is not None:
            return math.inf
        budget, done = now.max_evaluations, now.evaluations + now.awaited
        due = math.inf if budget < _AFFORDABLE else budget - 1
        if (key := now.best.key) != self._confirmed:
            sooner = 0 if key <= (0, self.now.target) else self._next_confirmation(budget)
            if sooner > done or self.has_work():
                due = min(due, sooner)
        return due - done

    def _next_confirmation(self, budget: float) -> float:
        limit = self.now.max_iterations
        is_last = _MANY_ITERATIONS < limit < math.inf and self.iterations == limit - 1
        if is_last and self._spare() <= self._particles:
            return 0  # in place of the last iteration
        if budget == math.inf:
            later = max(_GROWTH * self._confirmed_at, _FIRST_CONFIRMATION)
            return later if limit == math.inf else math.inf
        before_race = budget - max(budget // 5, LEAST_SIZE) - 1
        is_wanted = budget >= _FIRST_CONFIRMATION and self._confirmed_at <= before_race
        return before_race if is_wanted else math.inf

    def _spare(self) -> float:
        """The evaluations that the limit on iterations still allows."""
        now = self.now
        most = (now.max_iterations + 1) * self._particles if self._waits else math.inf
        return most - now.evaluations

    def guest_start(self) -> dict[str, Any]:
        now, is_iteration = self.now, self._waits
        if not self._rows:
            self._earlier, self._rows = now.best.as_trials(self.task.judge), [0]
            self._confirmed = now.best.key
            self._confirmed_at = now.evaluations + now.awaited + 1
            is_iteration &= not now.is_ending and self._confirmed > (0, self.now.target)
        assert self._earlier is not None
        self._repeats += len(self._rows)
        self._own_iterations += is_iteration  # so that as many take no more evaluations
        return {"points": self._earlier.position[self._rows]}

    def open_guest(self, task: Task, **start: Any) -> Search:
        return Once(task, self.rng, start["points"])

    @property
    def iterations(self) -> int:
        return self.main.iterations + self._own_iterations

    def tell(self, trials: Trials) -> None:
        if trials.source == "given":
            if trials and trials.first()[1] == self.now.best.key:
                self._given = self.now.best.key
        # An abandoned repeat counts too, or it would be asked for again and again.
        elif trials.source == "evaluated" or self.guest in self.members:
            self._note(trials)
        super().tell(trials)

    def report(self) -> Report:
        is_tested = self.now.best.key[1] > self.now.target or not self.has_work()
        return super().report().adding(is_settled=is_tested)

    def _note(self, trials: Trials) -> None:
        if (earlier := self._earlier) is not None:
            self._patience -= 1
            for row in self._rows.copy():
                again = trials[(trials.position == earlier.position[row]).all(axis=1)]
                if again and row in self._rows:
                    self._rows.remove(row)
                    self._judge(earlier, row, again[:1])
        elif not self._tests and (
            usable := trials[np.isfinite(trials.outliers_as_failures().cost)]
        ):
            self._earlier, self._rows = usable, [usable.first()[0]]
            self._patience = int(self._waits)

    def _judge(self, earlier: Trials, row: int, again: Trials) -> None:
        estimate, table, (fresh,) = self._estimate, np.array(earlier.rows()), np.array(again.rows())
        if self._spread is None:
            self._spread = _spread(table, row)
        pair = Trials.join([earlier[row : row + 1], again]).outliers_as_failures()
        is_usable = np.isfinite(pair.cost).all() and len(fresh) == table.shape[1]
        if is_usable and _is_noise(table[row], fresh, self._spread):
            estimate.noise, self._rows = 0.0, []
            if earlier.judge.count == 1:
                estimate.noise = abs(fresh.item(0) - table.item(row, 0)) / math.sqrt(2)
                if self._confirmed_at:  # it is the one value there that luck did not choose
                    estimate.conclude(again, 1)
        if self._rows:
            return
        self._tests += 1
        is_first = self._tests == 1 and estimate.noise is None
        if is_first and (not is_usable or _may_coincide(table, row)):
            self._rows, self._patience = self._spread_over(earlier), 0
        else:
            self._earlier = None

    def _spread_over(self, earlier: Trials) -> list[int]:
        """Rows from the best to the worst: as many as a twenty-fifth of the budget."""
        count = min(max((self.task.budget or math.inf) / 25, 3), _MOST_POINTS)
        places = np.linspace(0, len(earlier) - 1, int(count)).round().astype(np.intp)
        keys = self.task.space.keys(earlier.position[rows := earlier.order[places]])
        return list(dict(zip(keys, rows.tolist(), strict=True)).values())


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
