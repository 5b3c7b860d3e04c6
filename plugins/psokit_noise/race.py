"""A *race* resamples a few candidates under noise, and then measures the winner afresh.

The draws that made it the winner were lucky ones, so they are left out of its estimate.
"""

from __future__ import annotations

import math

import numpy as np

from psokit import BatchSearch, Floats, Task, Trials
from psokit_noise.estimate import Estimate

_LEAST_DRAWS = 10  # Student's t then lies within two standard errors 92% of the time
LEAST_SIZE = 2 * _LEAST_DRAWS
_LAST_SHARE, _EARLIER_SHARE = 0.08, 0.04  # of the evaluations so far
_FRONT_SHARE = 0.3  # a front has many points to measure, and its race goes on with the search


def kept_for_last(task: Task) -> float:
    """The evaluations that the last race of a run needs."""
    if (budget := task.now.max_evaluations) == math.inf:
        return LEAST_SIZE + task.now.evaluations
    share = _LAST_SHARE if task.judge.count == 1 else _FRONT_SHARE
    return min(max(LEAST_SIZE, int(share * budget)), max(budget // 3, 2))


def race_size(task: Task) -> int:
    """The evaluations of one that begins now. The last takes all that are left."""
    left, share = task.now.left, _EARLIER_SHARE
    if task.judge.count > 1 and left == math.inf:  # any may be the last
        share = _FRONT_SHARE / 2
    size = max(LEAST_SIZE, int(share * task.now.evaluations))
    return int(left) if left <= size + kept_for_last(task) else size


class Race(BatchSearch):
    """The candidates come with the most likely first."""

    confines = True
    keeps = ("_left", "_draws", "_points", "_raced")

    def __init__(self, task: Task, estimate: Estimate, candidates: Floats) -> None:
        super().__init__(task, estimate.rng)
        size = race_size(task)
        self._estimate, self._left = estimate, size
        self._draws = min(max(_LEAST_DRAWS, size // 4), size)  # kept for the winner
        self._points = candidates[: max((size - self._draws) // 3, 1)]
        self._raced = Trials.none(task.space.dimensions, task.judge)

    def propose(self) -> Floats | None:
        if (count := len(self._points)) == 1:
            return self._points.repeat(self._left, axis=0) if self._left > 0 else None
        rounds, least = math.ceil(math.log2(count)), 1 if self._raced else 2  # to see the noise
        return self._points.repeat(
            max((self._left - self._draws) // (rounds * count), least), axis=0
        )

    def learn(self, trials: Trials) -> None:
        self._left -= len(trials)
        trials = Trials.join([self._raced, trials]).outliers_as_failures()[len(self._raced) :]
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
        mean, estimate = draws.averaged(len(draws)), self._estimate
        # Draws such as counts may all be equal by chance, and are no surer for that.
        deviation = _deviations(draws.cost).item() or self._deviations_so_far()[0]
        estimate.noise = float(deviation or estimate.noise or 0.0)
        estimate.conclude(mean, len(draws))


@np.errstate(invalid="ignore", over="ignore")
def _deviations(draws: Floats) -> Floats:
    """Exactly 0 for a column that does not vary."""
    return np.nan_to_num(np.std(draws - draws[0], axis=0, ddof=1)).clip(0, 1e150)  # type: ignore[no-any-return]


@np.errstate(invalid="ignore", over="ignore")
def _cautious_key(draws: Trials, deviations: Floats) -> tuple[float, float]:
    """A noisy inequality counts as met only if it is likely to be so again."""
    if not draws:
        return math.inf, math.inf
    mean, feasibility = draws.averaged(len(draws)), draws.judge.feasibility
    if feasibility is None or draws.constraints is None:
        return mean.first()[1]
    margin = 2 * deviations / math.sqrt(min(len(draws), _LEAST_DRAWS))
    excess = mean.excess + margin * ~feasibility.equality
    return feasibility.violation(excess, mean.cost).item(), mean.cost.item()
