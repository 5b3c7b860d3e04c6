"""A *review* races a few candidates under noise, and then measures the winner afresh.

The draws that made it the winner were lucky ones, so they are left out of its estimate.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Saved
from psokit.problem.trials import Trials
from psokit.search.searcher import Search, Searcher
from psokit.search.task import Best, Task

_LEAST_DRAWS = 10  # Student's t then lies within two standard errors 92% of the time
LEAST_SIZE = 2 * _LEAST_DRAWS
_LAST_SHARE, _EARLIER_SHARE = 0.08, 0.04  # of the evaluations so far


class Review(Searcher):
    """Its candidates are the rows of `x0`, the most likely first."""

    name = "review"

    def reserve(self, task: Task, max_evaluations: int | None) -> int:
        if max_evaluations is None:
            return LEAST_SIZE + task.now.evaluations
        wanted = max(LEAST_SIZE, int(_LAST_SHARE * max_evaluations))
        return min(wanted, max(max_evaluations // 3, 2))

    def open(self, task: Task, rng: Generator) -> Search:
        now = task.now
        size = max(LEAST_SIZE, int(_EARLIER_SHARE * now.evaluations))
        if now.max_evaluations is not None:  # the last one takes all that is left
            left = now.max_evaluations - now.evaluations - now.awaited
            size = left if left <= size + self.reserve(task, now.max_evaluations) else size
        return _Race(task, size)


class _Race(Search):
    confines = True

    def __init__(self, task: Task, size: int) -> None:
        assert task.x0 is not None
        self._task, self._left = task, size
        self._draws = min(max(_LEAST_DRAWS, size // 4), size)  # kept for the winner
        self._points = task.x0[: max((size - self._draws) // 3, 1)]
        self._raced = Trials(0, self._points[:0], task.judge).fail()

    def ask(self) -> Floats | None:
        if (count := len(self._points)) == 1:
            return self._points.repeat(self._left, axis=0) if self._left else None
        rounds, least = math.ceil(math.log2(count)), 1 if self._raced else 2  # to see the noise
        return self._points.repeat(
            max((self._left - self._draws) // (rounds * count), least), axis=0
        )

    def tell(self, trials: Trials) -> None:
        self._left -= len(trials)
        if len(self._points) == 1:
            self._conclude(trials[trials.cost < np.inf])
            return
        self._raced = raced = Trials.join([self._raced, trials[trials.cost < np.inf]])
        draws = [raced[(raced.position == point).all(axis=1)] for point in self._points]
        deviations = self._deviations_so_far()[1:]
        keys = [_cautious_key(each, deviations) for each in draws]
        order = sorted(range(len(keys)), key=keys.__getitem__)
        survivors = -(-len(order) // 2)
        can_go_on = self._left - self._draws >= survivors
        self._points = self._points[order[: survivors if can_go_on else 1]]

    def _deviations_so_far(self) -> Floats:
        """Of the cost and of each excess, pooled over the points of the race."""
        raced = self._raced
        table = np.column_stack((raced.cost, raced.excess))
        _, point, counts = np.unique(
            raced.position, axis=0, return_inverse=True, return_counts=True
        )
        own = [_deviations(table[point.ravel() == k]) for k in np.flatnonzero(counts > 1)]
        return np.sqrt(np.mean(np.square(own), axis=0)) if own else np.zeros(table.shape[1])

    def _conclude(self, draws: Trials) -> None:
        if len(draws) < 2:
            return
        mean, standing = _mean(draws), self._task.now
        # Draws such as counts may all be equal by chance, and are no surer for that.
        deviation = _deviations(draws.cost).item() or self._deviations_so_far()[0]
        standing.noise = float(deviation or standing.noise or 0.0)
        best = Best.of(mean, 0)
        best.error, best.draws = standing.noise / math.sqrt(len(draws)), len(draws)
        best.info = None if draws.info is None else draws.info[-1]
        standing.estimate = best

    def save(self) -> Saved:
        own = {"left": self._left, "draws": self._draws, "points": self._points}
        return own | {"raced": self._raced.save()}

    def load(self, saved: Saved) -> None:
        self._left, self._draws, self._points = saved["left"], saved["draws"], saved["points"]
        self._raced = Trials.load(saved["raced"], self._task.judge)


@np.errstate(invalid="ignore", over="ignore")
def _deviations(draws: Floats) -> Floats:
    """Exactly 0 for a column that does not vary."""
    return np.nan_to_num(np.std(draws - draws[0], axis=0, ddof=1)).clip(0, 1e150)  # type: ignore[no-any-return]


@np.errstate(invalid="ignore", over="ignore")
def _mean(draws: Trials) -> Trials:
    """One trial. A column that does not vary keeps its value to the last bit."""
    table = np.array(draws.rows())
    row = np.where((table == table[0]).all(axis=0), table[0], table.mean(axis=0))
    return Trials.from_rows([row.tolist()], draws.position[:1], draws.judge)


@np.errstate(invalid="ignore", over="ignore")
def _cautious_key(draws: Trials, deviations: Floats) -> tuple[float, float]:
    """A noisy inequality counts as met only if it is likely to be so again."""
    if not draws:
        return math.inf, math.inf
    mean, feasibility = _mean(draws), draws.judge.feasibility
    if feasibility is None or draws.constraints is None:
        return mean.first()[1]
    margin = 2 * deviations / math.sqrt(min(len(draws), _LEAST_DRAWS))
    excess = mean.excess + margin * ~feasibility.equality
    return feasibility.violation(excess, mean.cost).item(), mean.cost.item()
