"""Finding points in valleys that hold no known optimum.

Two points share a valley unless one between them is worse than both. So a good sample is a *seed*
if a hill parts it from each of its nearest better points.
"""

import math
from typing import ClassVar

import numpy as np
from numpy.random import Generator

import psokit
from psokit import Floats, Trials

_FIRST, _MOST = 16, 4096  # samples in a round: the first for each variable, and in all
# The best of them are tested. Later rounds also look into the valleys of lesser optima.
_SHARE, _LATER_SHARE, _EARLY_ROUNDS = 0.25, 0.6, 5
_LINKS, _POINTS = 6, 3  # the most better points to test a sample against, and points in a test
_SIZE = 0.3  # a search's deviation, as a share of the distance to a better point


def distances(task: psokit.Task, points: Floats, others: Floats) -> Floats:
    """A row for each point, in shares of the ranges."""
    points, others = (
        (task.space.identities(each) - task.range_low) / task.span for each in (points, others)
    )
    squares = (points**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * points @ others.T
    return np.sqrt(np.maximum(squares, 0.0))  # type: ignore[no-any-return]


class Lookout(psokit.BatchSearch):
    """A search for seeds."""

    keeps: ClassVar[tuple[str, ...]] = ("seeds", "sizes", "scale")

    def __init__(self, task: psokit.Task, rng: Generator) -> None:
        super().__init__(task, rng)
        self.seeds: Trials | None = None
        self.sizes = np.empty(0)
        """For each seed, the deviation that suits a search of its valley."""
        self.scale = 0.0
        """The extent of the good samples' costs."""
        self.known = np.empty((0, task.dimensions))
        """The optima that are as good as the best. Its owner sets them before each `ask`."""

    def offer(self, seeds: Trials, sizes: Floats) -> None:
        seeds.residuals = seeds.gradients = None
        self.seeds = Trials.join([self.seeds, seeds]) if self.seeds else seeds
        self.sizes = np.append(self.sizes, sizes)

    def take(self, most: int) -> tuple[Trials, Floats]:
        assert self.seeds is not None
        taken, self.seeds = self.seeds.split(most)
        sizes, self.sizes = np.split(self.sizes, [len(taken)])
        return taken, sizes


class Seeding(Lookout):
    """It samples in rounds of growing size, and tests the best samples first, a few at a time."""

    keeps = ("rounds", "_size", "_sample", "_next", "_tested", "_links", "_gaps", "_owners")

    def __init__(self, task: psokit.Task, rng: Generator) -> None:
        super().__init__(task, rng)
        self.rounds = self._size = self._next = 0
        self._sample: Trials | None = None  # its better part, from best to worst
        self._tested: Trials | None = None  # those that no test has yet joined to a better point
        self._links = np.empty((0, 0, task.dimensions))  # for each, the points that remain to try
        self._gaps = np.empty(0)  # and the distance of the nearest
        self._owners = np.empty(0, dtype=np.intp)  # of the points between

    @property
    def size(self) -> int:
        return self._size

    @property
    def is_spent(self) -> bool:
        """Whether its next batch is a new sample."""
        return not self._tested and self._next >= len(self._sample or ())

    @property
    def wants_residuals(self) -> bool:
        return self.rounds == 1 and self._sample is None  # only to count them

    def give_up(self) -> None:
        self._sample = self._tested = self.seeds = None
        self.sizes = self.sizes[:0]

    @property
    def _spacing(self) -> float:
        return float(self._size ** (-1 / self.task.dimensions))

    def propose(self) -> Floats:
        if self.is_spent:
            return self._new_sample()
        if not self._tested:
            self._choose()
        assert self._tested is not None
        here, there = self._tested.position, self._links[:, 0]
        lengths = np.linalg.norm((there - here) / self.task.span, axis=1)
        counts = np.minimum(1 + (lengths / self._spacing).astype(np.intp), _POINTS) * (lengths > 0)
        self._owners = owners = np.arange(len(here)).repeat(counts)
        places = np.arange(len(owners)) - (counts.cumsum() - counts)[owners] + 1
        return here[owners] + (places / (counts[owners] + 1))[:, None] * (there - here)[owners]  # type: ignore[no-any-return]

    def _new_sample(self) -> Floats:
        task, d = self.task, self.task.dimensions
        wanted = 2 * self._size or _FIRST * (d + 2)
        self._size = int(max(min(wanted, _MOST, task.now.left / 4), 4))
        self.rounds, self._sample, self._next = self.rounds + 1, None, 0
        strata = self.rng.permuted(np.tile(np.arange(self._size), (d, 1)), axis=1).T
        points = task.range_low + task.span * (strata + self.rng.random(strata.shape)) / self._size
        return points if task.x0 is None or self.rounds > 1 else np.vstack((task.x0, points))

    def _choose(self) -> None:
        assert self._sample is not None
        first = self._next
        self._next = min(first + min(8 + first // 2, 256), len(self._sample))
        self._tested = tested = self._sample[first : self._next]
        better = np.vstack((self.known, self._sample.position[: self._next]))
        apart = distances(self.task, tested.position, better)
        own = len(self.known) + np.arange(first, self._next)
        apart[np.arange(len(better)) >= own[:, None]] = np.inf
        nearest = apart.argsort(axis=1, kind="stable")[:, : min(_LINKS, self.task.dimensions + 1)]
        lengths = np.take_along_axis(apart, nearest, axis=1)
        # Where it has too few, it is linked to itself, which needs no test.
        self._links = better[np.where(lengths < np.inf, nearest, own[:, None])]
        self._gaps = lengths[:, 0]

    def learn(self, trials: Trials) -> None:
        if self._sample is None:
            self._select(trials)
            return
        tested, owners = self._tested, self._owners
        assert tested is not None
        violation, limit = trials.violation, tested.violation[owners]
        is_hill = np.where(violation == limit, trials.cost > tested.cost[owners], violation > limit)
        count = len(tested)
        is_apart = (np.bincount(owners, is_hill, count) > 0) | (
            np.bincount(owners, minlength=count) == 0
        )
        self._tested = tested = tested[is_apart]
        self._links, self._gaps = self._links[is_apart, 1:], self._gaps[is_apart]
        if tested and not self._links.shape[1]:
            self.offer(tested, self._sizes(self._gaps))
            self._tested = None

    def offer_farthest(self) -> None:
        """Offer the good sample that is farthest from every optimum, whatever the tests said.

        With many variables a sample lies so far above the floor that low hills do not show.
        """
        ends = [each.position for each in psokit.Optima(self.task).points]
        if ends and (sample := self._sample):
            apart = distances(self.task, sample.position, np.array(ends)).min(axis=1)
            row = apart.argmax(keepdims=True)
            self.offer(sample[row], self._sizes(apart[row]))
        self._sample, self._tested = None, None

    def _sizes(self, gaps: Floats) -> Floats:
        reach = np.minimum(gaps / math.sqrt(self.task.dimensions), self._spacing)
        return _SIZE * np.maximum(reach, 1e-6)

    def _select(self, trials: Trials) -> None:
        usable = trials[trials.order[: np.count_nonzero(np.isfinite(trials.cost))]]
        psokit.Optima(self.task).count_residuals(usable)
        usable.residuals = usable.gradients = None
        share = _SHARE if self.rounds <= _EARLY_ROUNDS else _LATER_SHARE
        self._sample = usable[: math.ceil(share * len(trials))]
        if usable:
            self.scale = float(np.ptp(usable.cost[: math.ceil(_SHARE * len(trials))])) or self.scale
