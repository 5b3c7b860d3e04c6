"""Mixing the coordinates of known optima.

Where groups of variables do not interact, each group has optima of its own, and every combination
of those is one of the whole. Elsewhere the mixtures are poor, and few are tried.
"""

import numpy as np
from numpy.random import Generator

import psokit
from psokit import Floats, Trials
from psokit_niching.seeds import Lookout, distances

_NEW = 1e-3  # the least distance from a point that is known or has been tried
_GOOD = 1e-3  # of the samples' extent, by which a mixture may be behind the best
_SIZE = 1e-4  # the deviation of a search from such a mixture
_SHARE, _REWARD = 0.01, 20  # it may take this share of the run, and so many more for a success
_BATCH, _DRAWS, _MOST_KEPT = 12, 200, 2000


class Crossing(Lookout):
    keeps = ("_tried", "_credit", "_exhausted_at")

    def __init__(self, task: psokit.Task, rng: Generator) -> None:
        super().__init__(task, rng)
        self._tried = np.empty((0, task.dimensions))
        self._credit = 0
        self._exhausted_at = 1  # the count of optima that had no new mixture

    @property
    def is_due(self) -> bool:
        may_spend = self._credit + _SHARE * self.task.now.evaluations > 0
        return may_spend and len(self.known) not in (0, 1, self._exhausted_at)

    def propose(self) -> Floats:
        task, known, rng = self.task, self.known, self.rng
        one, other = known[rng.integers(len(known), size=(2, _DRAWS))]
        is_taken = rng.random(one.shape) < 0.5
        # A choice or an order is taken whole.
        is_taken = np.where(task.space.numeric, is_taken, is_taken[:, _firsts(task)])
        points = np.where(is_taken, other, one)
        points = points[distances(task, points, np.vstack((known, self._tried))).min(axis=1) > _NEW]
        is_repeat = np.tril(distances(task, points, points) <= _NEW, -1).any(axis=1)
        points = points[~is_repeat][:_BATCH]
        self._tried = np.vstack((self._tried, points))[-_MOST_KEPT:]
        self._exhausted_at = 0 if len(points) else len(known)
        return points  # type: ignore[no-any-return]

    def learn(self, trials: Trials) -> None:
        limit = psokit.Optima(self.task).limit() + _GOOD * self.scale
        good = trials[(trials.cost <= limit) & (trials.violation == 0)]
        self._credit += _REWARD * len(good) - len(trials)
        self.offer(good, np.full(len(good), _SIZE))


def _firsts(task: psokit.Task) -> psokit.Indices:
    """For each coordinate, the first one of its variable."""
    return np.searchsorted(task.space.owners, task.space.owners)
