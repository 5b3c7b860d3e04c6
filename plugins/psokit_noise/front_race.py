"""A race for a front under noise.

In a few rounds it smooths the trials so far, and evaluates the points that then seem to make the
best front. Last it measures a well-spread set of them afresh, and reports only those draws.
"""

from __future__ import annotations

import math

import numpy as np

from psokit import BatchSearch, Floats, Indices, Task, Trials
from psokit_noise.estimate import Estimate
from psokit_noise.race import race_size
from psokit_noise.replicates import Pooled
from psokit_noise.smoothing import Smoother

# Tuned on ZDT1 to ZDT3, DTLZ2, UF1 and a pair of spheres.
_MEASURING = 0.45  # the share of the race that is kept for the fresh draws
_ROUNDS, _LEAST_ROUND = 4, 12
_GAP = 2.0  # standard errors between neighbours on the front
_WORST_ERROR = 0.045  # of the front's width; larger ones would swell its volume
_MOST_POINTS, _MOST_SMOOTHED, _TAKEN_OVER = 100, 400, 200
_DIRECTIONS, _NEIGHBOURS, _CHILDREN, _STEP = 300, 4, 6, 0.1
_OWN_DEVIATION = 10  # draws, from which a point's error needs no others'


class FrontRace(BatchSearch):
    confines = True
    keeps = ("_left", "_draws", "_rounds", "_raced")

    def __init__(self, task: Task, estimate: Estimate, recent: Trials) -> None:
        super().__init__(task, estimate.rng)
        self._estimate, self._left, self._raced = estimate, race_size(task), recent
        self._draws = max(int(_MEASURING * self._left), 2)
        self._rounds = min((self._left - self._draws) // _LEAST_ROUND, _ROUNDS)

    def propose(self) -> Floats | None:
        if self._left < 2 or self._rounds < 0 or not self._raced:
            return None
        pooled = Pooled(self._raced, self.task.space)
        size = (self._left - self._draws) // self._rounds if self._rounds else self._left
        if self._rounds and pooled.counts.max() == 1:  # the noise is yet to be measured
            size = min(size, 4 * _LEAST_ROUND)
            return pooled.means.position[pooled.means.order[: size // 2]].repeat(2, axis=0)
        points = self._contenders(pooled, size)
        return np.resize(points, (size, self.task.dimensions))

    def learn(self, trials: Trials) -> None:
        usable = trials[trials.outliers_as_failures().cost < np.inf]
        self._left, self._rounds = self._left - len(trials), self._rounds - 1
        if self._rounds >= 0:
            usable.info = None
            self._raced = Trials.join([self._raced, usable])
        elif 2 * len(usable) > self._estimate.draws * len(self._estimate.mean or ()):
            # A resume with a few more evaluations must not replace a far surer front.
            fresh = Pooled(usable, self.task.space)
            rows, draws = fresh.front, int(np.median(fresh.counts))
            self._estimate.conclude(fresh.means[rows], draws, fresh.errors(_OWN_DEVIATION)[rows])

    def _contenders(self, pooled: Pooled, most: int) -> Floats:
        """The points to evaluate next, of which the last round's have all been tried."""
        means, count = pooled.means[-_MOST_SMOOTHED:], self.task.judge.count
        table = _without_extremes(np.hstack((means.costs, means.excess)))
        counts, deviations = pooled.counts[-_MOST_SMOOTHED:], pooled.deviations
        smoother = Smoother(self._scaled(means.position), table, counts, deviations)
        points = means.position
        table = np.where(deviations > 0, smoother(self._scaled(points)), table)
        size = _front_size(table[:, :count], deviations[:count], self._draws)
        margins = 2 * deviations[count:] / math.sqrt(max(self._draws // size, 1))
        if self._rounds:
            children = self._children(points[self._best(table, margins, 2 * size)])
            points = np.vstack((points, children))
            table = np.vstack((table, smoother(self._scaled(children))))
        return points[self._best(table, margins, min(2 * size, most) if self._rounds else size)]

    def _scaled(self, points: Floats) -> Floats:
        space = self.task.space
        return (  # type: ignore[no-any-return]
            np.where(space.numeric, points, space.identities(points)) - space.range_low
        ) / space.span

    def _best(self, table: Floats, margins: Floats, size: int) -> Indices:
        """Rows of costs and excesses. A noisy inequality must be likely to be met again."""
        feasibility, count = self.task.judge.feasibility, self.task.judge.count
        violation = np.zeros(len(table))
        if feasibility is not None:
            excess = table[:, count:] + margins * ~feasibility.equality
            violation = feasibility.violation(excess, table[:, 0])
        if not len(rows := np.flatnonzero(violation == 0)):
            return violation.argsort(kind="stable")[:size]
        return rows[_spread(table[rows, :count], size)]

    def _children(self, parents: Floats) -> Floats:
        """The middle of each with its neighbours, steps along their differences, and jumps."""
        scaled, rng, (count, width) = self._scaled(parents), self.rng, parents.shape
        distances = (scaled**2).sum(axis=1) - 2 * scaled @ scaled.T
        near = parents[distances.argsort(axis=1, kind="stable")[:, :_NEIGHBOURS]]
        first, second = near[
            np.arange(count), rng.integers(near.shape[1], size=(2, _CHILDREN, count))
        ]
        steps = rng.uniform(-0.5, 1, (_CHILDREN, count, 1)) * (first - second)
        jumps = rng.normal(0, _STEP, steps.shape) * (rng.random(steps.shape) < 2 / width)
        moved = (parents + steps + jumps * self.task.span).reshape(-1, width)
        return self.task.confine(np.vstack((near.mean(axis=1), moved)), rng)


def taken_over(recent: Trials, task: Task) -> Trials:
    """The best of the trials but the earliest, and the latest. Their draws count as single ones."""
    later = recent[len(recent) // 4 :][-50 * _TAKEN_OVER :]
    latest = np.arange(len(later))[-_TAKEN_OVER // 2 :]
    chosen = later[np.union1d(later.order[: _TAKEN_OVER // 2], latest)]
    return chosen[task.space.first_rows(chosen.position)]


def _without_extremes(table: Floats) -> Floats:
    """So that a few very poor results do not bend the smoother."""
    table = np.nan_to_num(table, posinf=1e100, neginf=-1e100).clip(-1e100, 1e100)
    least, middle = table.min(axis=0), np.quantile(table, 0.6, axis=0)
    limit = np.where(middle > least, middle + 5 * (middle - least), np.inf)
    return np.minimum(table, np.maximum(limit, np.abs(middle)))


def _extent(costs: Floats) -> tuple[Floats, Floats]:
    """The best costs, and the widths of the front."""
    import moocore

    front = costs[moocore.is_nondominated(costs)] if len(costs) > 1 else costs
    widths = np.ptp(front, axis=0)
    return front.min(axis=0), np.where(widths > 0, widths, 1.0)


def _front_size(costs: Floats, deviations: Floats, draws: int) -> int:
    """As many as can be told apart: k points are k^(-1/sides) apart, with errors σ √(k/n)."""
    sides, noise = costs.shape[1] - 1, max((deviations / _extent(costs)[1]).mean(), 1e-9)
    size = (draws / (_GAP * noise) ** 2) ** (sides / (sides + 2))
    size = min(size, draws * (_WORST_ERROR / noise) ** 2 / sides)
    return int(min(max(size, sides + 2), max(draws // 2, 1), _MOST_POINTS))


def _spread(costs: Floats, size: int) -> Indices:
    """Rows that each add most to the hypervolume, and once none does, those of a second front.

    In polar coordinates, a volume is the mean over all directions of a power of its reach.
    """
    best, widths = _extent(costs)
    directions = np.abs(np.random.default_rng(0).standard_normal((_DIRECTIONS, len(best))))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    gains = (1.2 - (costs - best) / widths).clip(0)
    reach = np.minimum.reduce(
        [own[:, None] / way for own, way in zip(gains.T, directions.T, strict=True)]
    )
    volumes, covered, chosen = reach ** len(best), np.zeros(_DIRECTIONS), list[int]()
    while len(chosen) < min(size, len(costs)):
        added = np.maximum(volumes - covered, 0).sum(axis=1)
        added[chosen] = -1
        if added.max() <= 0 and covered.any():
            covered[:] = 0
        else:
            chosen.append(int(added.argmax()))
            covered = np.maximum(covered, volumes[chosen[-1]])
    return np.array(chosen, dtype=np.intp)
