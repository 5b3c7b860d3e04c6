"""The swarm as strategies see it: plain arrays and a few counters."""

from __future__ import annotations

import math
import sys

import numpy as np

from psokit.arrays import Floats, Indices, Mask, Saved
from psokit.errors import ConfigError
from psokit.options.schedule import NO_HORIZON, Coefficient, Schedule
from psokit.problem import comparing
from psokit.problem.judge import Judge
from psokit.problem.space import Space
from psokit.problem.trials import Trials
from psokit.swarm.kernels import Kernels

MAX_SWARM_SIZE = 200_000_000
"""The most particles × coordinates. A run holds several arrays of this size, 1.6 GB each."""

PARTICLE_ARRAYS = (
    *("position", "velocity", "best_position", "cost", "violation"),
    *("best_cost", "best_violation", "improved", "active"),
)
COUNTERS = ("leader", "iteration", "stall", "relaxed")
_FADING = 1.5  # deviations of the noise in an iteration; tuned on BBOB's instances 1 to 5


class Swarm:
    """n particles in d real coordinates. Costs are always minimised, and +inf where unusable.

    Velocity rules and boundaries may change `position`, `velocity` and `active`, and mutations
    `position`. The ranking keeps the costs and the bests. Everything else is for reading.
    """

    def __init__(self, space: Space, particles: int, judge: Judge, kernels: Kernels) -> None:
        shape = (particles, space.dimensions)
        self.particles, self.dimensions = shape
        self.space, self.objectives = space, judge.count
        self.lower: Floats = space.lower  # hard bounds, infinite where there are none
        self.upper: Floats = space.upper
        self.range_low: Floats = space.range_low  # the given ranges, always finite
        self.range_high: Floats = space.range_high
        self.span: Floats = space.span
        self.levels: Indices = space.levels  # values that a coordinate stands for; 0 if continuous

        self._position = _aligned_zeros(shape)
        self._velocity = _aligned_zeros(shape)
        self._previous: Floats | None = None
        self.best_position: Floats = _aligned_zeros(shape)
        self.cost: Floats = np.full(particles, np.inf)
        self.violation: Floats = np.zeros(particles)
        self.best_cost: Floats = np.full(particles, np.inf)
        self.best_violation: Floats = np.zeros(particles)
        self.improved: Mask = np.zeros(particles, dtype=bool)
        self.active: Mask = np.ones(particles, dtype=bool)  # to be evaluated in this iteration
        self.latest = Trials(0, self._position, judge).fail()
        """The results at the latest positions, a row for each particle."""

        self.given = 0  # in a strategy's `start`: how many of the first particles it was given
        self.leader = 0  # the particle with the best `best_position`
        self.iteration = 0  # moves that this swarm has made
        self.stall = 0  # iterations since its best improved
        self.relaxed = False  # whether equalities are still judged with a loose tolerance
        self.evaluations = 0  # of the whole run
        self.budget: int | None = None  # the limit on those, as first given
        self.gradient_cost = self.dimensions + 2  # evaluations for one step of a local search
        self.progress_if_known: float | None = None
        self.noise: float | None = None  # if there is any, the deviation of one cost

        self._bests = Trials(0, self.best_position, judge).fail() if judge.count > 1 else None
        self._order: Indices | None = None
        self._rank: Indices | None = None
        self._kernels = kernels
        self._floor = np.maximum(space.lower, -sys.float_info.max)
        self._ceiling = np.minimum(space.upper, sys.float_info.max)
        self._safe_low, self._safe_high = float(self._floor.max()), float(self._ceiling.min())
        self._is_cube = (
            self._floor.min() == self._safe_low and self._ceiling.max() == self._safe_high
        )
        # One pair of numbers compares much sooner than a row of them.
        self._bounds = (self.lower[0], self.upper[0]) if self._is_cube else (self.lower, self.upper)
        self._flat = self._position.reshape(-1)
        # Each row as one item, so that rows are copied without an n × d mask.
        row = np.dtype((np.void, 8 * space.dimensions))
        self._rows = self._position.view(row)[:, 0]
        self._best_rows = self.best_position.view(row)[:, 0]

    # Assignment copies into the arrays, which therefore keep their shape, type and address.

    @property
    def position(self) -> Floats:
        return self._position

    @position.setter
    def position(self, values: Floats) -> None:
        _fill(self._position, values, "position")

    @property
    def velocity(self) -> Floats:
        return self._velocity

    @velocity.setter
    def velocity(self, values: Floats) -> None:
        _fill(self._velocity, values, "velocity")

    @property
    def previous_position(self) -> Floats:
        """The positions before the latest move."""
        return self._position if self._previous is None else self._previous

    def remember_position(self) -> None:
        """Make the present positions the previous ones."""
        if self._previous is None:
            self._previous = _aligned_zeros((self.particles, self.dimensions))
        self._previous[...] = self._position

    @property
    def progress(self) -> float:
        """The share of the budget that is used, from 0 to 1."""
        if self.progress_if_known is None:
            raise ConfigError(f"a strategy {NO_HORIZON}")
        return self.progress_if_known

    def now(self, coefficient: Coefficient) -> float:
        """The present value of a number or a schedule."""
        if type(coefficient) is float:
            return coefficient
        return coefficient.at(self.progress) if isinstance(coefficient, Schedule) else coefficient

    @property
    def order(self) -> Indices:
        """The particles from best to worst, by their personal bests."""
        if self._order is None:
            self._order = comparing.best_first(self.best_cost, self.best_violation, self.leader)
        return self._order

    @property
    def rank(self) -> Indices:
        """Each particle's place in `order`: 0 is best."""
        if self._rank is None:
            self._rank = np.empty(self.particles, dtype=np.intp)
            self._rank[self.order] = np.arange(self.particles)
        return self._rank

    @property
    def cost_order(self) -> Indices:
        """The particles from best to worst, by their latest positions."""
        return comparing.best_first(self.cost, self.violation)

    def best_of_lists(self, starts: Indices, indices: Indices) -> Indices:
        """The best-ranked particle in each list `indices[starts[i]:starts[i + 1]]`."""
        if self._kernels.best_of_lists is not None:
            return self._kernels.best_of_lists(self, starts, indices)
        return self.order[np.minimum.reduceat(self.rank[indices], starts[:-1])]

    def outside(self) -> Mask:
        """Which coordinates of which particles are beyond a hard bound."""
        position, (lower, upper) = self._position, self._bounds
        return (position < lower) | (position > upper)

    def has_nan(self) -> bool:
        return math.isnan(self._flat.item(self._flat.argmin()))

    def is_inside(self) -> bool:
        """Whether every position is finite and within the hard bounds."""
        if self._kernels.is_inside is not None:
            return self._kernels.is_inside(self)
        flat = self._flat
        # argmin and argmax find NaN too, and cost less to call than min and max.
        least, most = flat.item(flat.argmin()), flat.item(flat.argmax())
        if self._safe_low <= least and most <= self._safe_high:
            return True
        if self._is_cube:
            return False
        position = self._position
        return bool((position >= self._floor).all() and (position <= self._ceiling).all())

    # The rest is for rankings.

    @property
    def bests(self) -> Trials:
        """The results at the personal bests, a row for each particle."""
        if self._bests is not None:
            return self._bests
        bests = Trials(0, self.best_position, self.latest.judge)
        bests.values = bests.judge.sign * self.best_cost[:, None]
        return bests

    def keep_better(self) -> None:
        """Make each position the particle's best where its violation, and then cost, is lower."""
        bests = self._bests = self.bests
        before = self.best_violation.item(self.leader), self.best_cost.item(self.leader)
        improved = self.improved
        improved[:] = comparing.are_better(
            self.cost, self.violation, self.best_cost, self.best_violation
        )
        bests.put(improved, self.latest, improved)
        np.putmask(self.best_violation, improved, self.violation)
        np.putmask(self.best_cost, improved, self.cost)
        np.putmask(self._best_rows, improved, self._rows)
        index, key = comparing.first(self.best_cost, self.best_violation)
        self.elect(index, key < before)

    def choose_bests(self, pool: Trials, rows: Indices, scores: Floats) -> None:
        """Make these `rows` of `pool()` the particles' bests, whoever found them."""
        self.improved[:] = rows >= self.particles
        self.best_position[:] = pool.position[rows]
        self._bests = pool[rows]
        self._bests.position, self.best_cost[:] = self.best_position, scores
        self.elect(int(scores.argmin()), True)

    def pool(self) -> Trials:
        """The personal bests, and then the latest positions."""
        return Trials.join([self.bests, self.latest])

    def keep_cheaper(self) -> None:
        """Take the latest costs as they are, and keep the lower. It ignores constraints."""
        cost = self.cost = self.latest.cost
        best_cost, improved = self.best_cost, self.improved
        before = best_cost.item(self.leader)
        np.less(cost, best_cost, out=improved)
        np.putmask(best_cost, improved, cost)
        np.putmask(self._best_rows, improved, self._rows)
        index = self.latest.cheapest()
        self.elect(index, best_cost.item(index) < before)

    @np.errstate(invalid="ignore")
    def fade(self, noise: float) -> None:
        """Make each best a little worse, since it was lucky, but no worse than its latest draw."""
        bests = self.bests
        gaps = np.nan_to_num(self.latest.cost - bests.cost, posinf=0.0, neginf=0.0)
        rises = gaps.clip(0.0, _FADING * noise)
        self.best_cost += rises
        if self._bests is not None:
            self._bests = bests.copy()
            self._bests.position = self.best_position
            self._bests.values += bests.judge.sign * rises[:, None]
        self.leader, _ = comparing.first(self.best_cost, self.best_violation)
        self._order = self._rank = None

    def elect(self, first: int, has_gained: bool) -> None:
        """Note that the bests have changed, and whether the `first` beats the old leader's."""
        self._order = self._rank = None
        if has_gained:
            self.leader, self.stall = first, 0
        else:
            self.stall += 1

    def adopt(self, old: Swarm, rows: Indices) -> None:
        """Make these particles of an `old` swarm the first of this one."""
        places = np.arange(len(rows))
        for name in PARTICLE_ARRAYS:
            getattr(self, name)[places] = getattr(old, name)[rows]
        self.latest.put(places, old.latest, rows)
        if old._bests is not None:
            self._bests = self.bests
            self._bests.put(places, old._bests, rows)
        self.relaxed = old.relaxed
        self.elect(int(old.rank[rows].argmin()), True)

    def save(self) -> Saved:
        return {name: getattr(self, name) for name in (*PARTICLE_ARRAYS, *COUNTERS)} | {
            "previous_position": self._previous,
            "latest": self.latest.save(position=False),
            "bests": None if self._bests is None else self._bests.save(position=False),
        }

    def load(self, saved: Saved) -> None:
        self.cost, self._order, self._rank = self.cost.copy(), None, None  # it was a trial's own
        for name in PARTICLE_ARRAYS:
            getattr(self, name)[:] = saved[name]
        for name in COUNTERS:
            setattr(self, name, saved[name])
        if saved["previous_position"] is not None:
            self.remember_position()
            self.previous_position[:] = saved["previous_position"]
        judge = self.latest.judge
        self.latest = Trials.load(saved["latest"], judge, self._position)
        if saved["bests"] is not None:
            self._bests = Trials.load(saved["bests"], judge, self.best_position)


def _fill(array: Floats, values: Floats, name: str) -> None:
    if values is not array:
        if np.shape(values) != array.shape:
            raise ValueError(
                f"the {name} has shape {np.shape(values)}, not (particles, dimensions) = "
                f"{array.shape}: give a row for each particle"
            )
        np.copyto(array, values)


def _aligned_zeros(shape: tuple[int, int]) -> Floats:
    """Zeros that start on a cache line, where wide vector loads are fastest."""
    size = shape[0] * shape[1]
    padded = np.zeros(size + 8)
    start = -padded.ctypes.data % 64 // 8
    return padded[start : start + size].reshape(shape)
