"""The swarm as strategies see it: plain arrays and a few counters."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from psokit.arrays import Floats, Indices, Mask
from psokit.errors import ConfigError
from psokit.options.schedule import Coefficient, Schedule
from psokit.problem.space import Space
from psokit.swarm import ranking

NO_HORIZON = (
    "follows the run's progress, which needs iterations or max_evaluations beside max_seconds"
)


class Swarm:
    """n particles in d real coordinates. Costs are always minimised, and +inf where unusable.

    Velocity rules and boundaries may change `position` and `velocity`, and boundaries `active`.
    Everything else is for reading.
    """

    def __init__(self, space: Space, particles: int, steps: Steps, keep_previous: bool) -> None:
        shape = (particles, space.dimensions)
        self.particles, self.dimensions = shape
        self.lower: Floats = space.lower  # hard bounds, infinite where there are none
        self.upper: Floats = space.upper
        self.range_low: Floats = space.range_low  # the given ranges, always finite
        self.range_high: Floats = space.range_high
        self.span: Floats = space.span
        self.levels: Indices = space.levels  # values that a coordinate stands for; 0 if continuous

        self._position = _aligned_zeros(shape)
        self._velocity = _aligned_zeros(shape)
        self._previous = _aligned_zeros(shape) if keep_previous else None
        self.best_position: Floats = _aligned_zeros(shape)
        self.cost: Floats = np.full(particles, np.inf)
        self.violation: Floats = np.zeros(particles)
        self.best_cost: Floats = np.full(particles, np.inf)
        self.best_violation: Floats = np.zeros(particles)
        self.improved: Mask = np.zeros(particles, dtype=bool)
        self.active: Mask = np.ones(particles, dtype=bool)  # to be evaluated in this iteration

        self.leader = 0  # the particle with the best `best_position`
        self.iteration = 0  # moves that this swarm has made
        self.stall = 0  # iterations since its best improved
        self.relaxed = False  # whether equalities are still judged with a loose tolerance
        self.evaluations = 0  # by all of the run's swarms
        self.budget: int | None = None  # the limit on those, as first given

        self._progress: float | None = None
        self._order: Indices | None = None
        self._rank: Indices | None = None
        self._steps = steps
        self._floor = np.maximum(space.lower, -sys.float_info.max)
        self._ceiling = np.minimum(space.upper, sys.float_info.max)
        self._safe_low, self._safe_high = float(self._floor.max()), float(self._ceiling.min())
        self._is_cube = (
            self._floor.min() == self._safe_low and self._ceiling.max() == self._safe_high
        )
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
        if self._previous is None:
            raise RuntimeError("previous_position was read by a strategy that declares `lean`")
        return self._previous

    @property
    def progress(self) -> float:
        """The share of the budget that is used, from 0 to 1."""
        if self._progress is None:
            raise ConfigError(f"a strategy {NO_HORIZON}")
        return self._progress

    def now(self, coefficient: Coefficient) -> float:
        """The present value of a number or a schedule."""
        if type(coefficient) is float:
            return coefficient
        return coefficient.at(self.progress) if isinstance(coefficient, Schedule) else coefficient

    @property
    def order(self) -> Indices:
        """The particles from best to worst, by their personal bests."""
        if self._order is None:
            self._order = ranking.order(self.best_cost, self.best_violation, self.leader)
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
        return ranking.order(self.cost, self.violation)

    def is_inside(self) -> bool:
        """Whether every position is finite and within the hard bounds."""
        return self._steps.is_inside(self)

    def _keep_improved(self) -> None:
        np.putmask(self.best_cost, self.improved, self.cost)
        np.putmask(self._best_rows, self.improved, self._rows)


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


def _is_inside(swarm: Swarm) -> bool:
    flat = swarm._flat
    # argmin and argmax find NaN too, and cost less to call than min and max.
    if swarm._safe_low <= flat[flat.argmin()] and flat[flat.argmax()] <= swarm._safe_high:
        return True
    if swarm._is_cube:
        return False
    position = swarm.position
    return bool((position >= swarm._floor).all() and (position <= swarm._ceiling).all())


def _update_bests(swarm: Swarm, values: Floats) -> int:
    swarm.cost = ranking.comparable(values, 1.0)
    np.less(swarm.cost, swarm.best_cost, out=swarm.improved)
    swarm._keep_improved()
    return int(swarm.best_cost.argmin())


def _best_of_lists(swarm: Swarm, starts: Indices, indices: Indices) -> Indices:
    return swarm.order[np.minimum.reduceat(swarm.rank[indices], starts[:-1])]


@dataclass(frozen=True)
class Steps:
    """The framework's own passes over the swarm. A backend may replace any of them."""

    is_inside: Callable[[Swarm], bool] = _is_inside
    update_bests: Callable[[Swarm, Floats], int] = _update_bests
    """With no constraints: set `cost` to these values with +inf for NaN, mark the `improved`,
    keep their bests, and return the first particle with the least."""
    best_of_lists: Callable[[Swarm, Indices, Indices], Indices] = _best_of_lists
    """The best-ranked particle in each list `indices[starts[i]:starts[i + 1]]`."""
