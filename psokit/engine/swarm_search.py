"""One swarm's life, from launch to restart: its strategies are called, and checked, here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Indices, State
from psokit.config.registry import label
from psokit.config.resolve import Plan
from psokit.errors import ConfigError, PluginError, summarise
from psokit.problem.feasibility import Feasibility, Relaxation
from psokit.swarm import ranking
from psokit.swarm.neighbours import Neighbours
from psokit.swarm.state import Swarm
from psokit.swarm.strategies import DIVERGED, Strategy


def blame(strategy: Strategy, error: Exception) -> NoReturn:
    """Raise a strategy's error as its plugin's fault, unless it is refusing the user's input."""
    if isinstance(error, ConfigError):
        raise error.under(strategy.kind) from None
    cause = summarise(error)
    if "frozen_instance" in cause:
        cause = "a strategy is frozen: return what it must remember from `start`, and use `state`"
    elif isinstance(error, TypeError) and "Schedule" in cause:
        cause += ": read a Coefficient with `swarm.now(self.option)`"
    raise PluginError(f"{label(strategy)} failed: {cause}") from error


def start_state(strategy: Strategy, swarm: Swarm, rng: Generator) -> State:
    try:
        state = strategy.start(swarm, rng)
        if not isinstance(state, dict | None):
            raise TypeError("`start` must return a dict of arrays, or None")
    except Exception as error:
        blame(strategy, error)
    return state or {}


class Flight:
    """A swarm, the strategies that fly it, and their state."""

    def __init__(
        self, plan: Plan, rngs: dict[str, Generator], particles: int, alternative: int | None
    ) -> None:
        self.alternative = alternative
        self.parts = parts = plan.parts if alternative is None else plan.alternatives[alternative]
        # The initializer acts before there is a previous position.
        users = (parts.topology, parts.velocity, parts.boundary, plan.restart)
        self._lean = all(strategy.lean for strategy in users if strategy is not None)
        self.swarm = Swarm(plan.space, particles, plan.kernels.steps, not self._lean)
        self.swarm.budget = plan.swarm_share(plan.horizon.max_evaluations)
        self.states: dict[str, State] = {strategy.kind: {} for strategy in parts}
        self.best: ranking.Key = ranking.WORST
        self.best_miss: Floats | None = None
        self.relaxation: Relaxation | None = None
        self.rows: Indices | None = None
        """The particles to evaluate; None for all."""

        self._space, self._rngs = plan.space, rngs
        self._everyone = Neighbours.everyone(particles)
        self._all_active = self.swarm.active.tobytes()
        self._move = self._step(plan, parts.velocity, parts.velocity.move)
        self._confine = self._step(plan, parts.boundary, parts.boundary.confine)
        bind = plan.kernels.pairs.get((type(parts.velocity), type(parts.boundary)))
        self._one_pass = bind and bind(parts.velocity, parts.boundary, self.swarm, rngs["velocity"])

    def _step(self, plan: Plan, strategy: Strategy, method: Any) -> Callable[..., object]:
        bind = plan.kernels.methods.get(type(strategy))  # never a parent class's kernel
        return method if bind is None else bind(strategy, self.swarm, self._rngs[strategy.kind])

    def launch(self, given: Floats | None) -> None:
        """Place the swarm, its first particles at the `given` positions."""
        swarm, initializer, rng = self.swarm, self.parts.initializer, self._rngs["initializer"]
        state = self.states["initializer"] = start_state(initializer, swarm, rng)
        try:
            swarm.position = initializer.positions(swarm, state, rng)
            if not swarm.is_inside():
                raise ValueError("positions must be finite, and within swarm.lower and swarm.upper")
            if given is not None:
                swarm.position[: len(given)] = given.clip(swarm.lower, swarm.upper)
            if (velocity := initializer.velocities(swarm, state, rng)) is not None:
                swarm.velocity = velocity
                if not np.isfinite(swarm.velocity).all():
                    raise ValueError("the starting velocities are not finite")
        except Exception as error:
            blame(initializer, error)
        self._space.break_ties(swarm.position, self._rngs["space"])
        swarm.best_position[:] = swarm.position
        swarm.best_violation[:] = np.inf
        if not self._lean:
            swarm.previous_position[:] = swarm.position
        for strategy in self.parts:
            if strategy is not initializer:
                self.states[strategy.kind] = start_state(strategy, swarm, self._rngs[strategy.kind])

    def advance(self) -> None:
        """Move the swarm, and leave every active particle finite and within bounds."""
        swarm, topology, rngs = self.swarm, self.parts.topology, self._rngs
        if self.rows is not None:
            swarm.active[:] = True
        if not self._lean:
            swarm.previous_position[:] = swarm.position
        neighbours = self._everyone
        if topology is not None:
            try:
                neighbours = topology.neighbours(swarm, self.states["topology"], rngs["topology"])
                if neighbours is not self._everyone:
                    self._check_neighbours(neighbours)
            except Exception as error:
                blame(topology, error)
        inside = (self._one_pass or self._move_then_confine)(swarm, neighbours)
        everyone_active = swarm.active.tobytes() == self._all_active
        self.rows = None if everyone_active else np.flatnonzero(swarm.active)
        if not inside:
            try:
                self._rescue()
            except ValueError as error:
                blame(self.parts.boundary, error)
        self._space.break_ties(swarm.position, rngs["space"])
        swarm.iteration += 1

    # A diverging swarm overflows; `_rescue` deals with that.
    @np.errstate(over="ignore", invalid="ignore")
    def _move_then_confine(self, swarm: Swarm, neighbours: Neighbours) -> bool:
        """Returns whether all particles end inside."""
        try:
            self._move(swarm, neighbours, self.states["velocity"], self._rngs["velocity"])
            if not self._lean:
                self._check_move()
        except Exception as error:
            blame(self.parts.velocity, error)
        if self.parts.boundary.only_repairs and swarm.is_inside():
            return True
        try:
            self._confine(swarm, self.states["boundary"], self._rngs["boundary"])
        except Exception as error:
            blame(self.parts.boundary, error)
        return swarm.is_inside()

    def _check_neighbours(self, neighbours: Any) -> None:
        if not isinstance(neighbours, Neighbours):
            raise TypeError("`neighbours` must return psokit.Neighbours.from_table(indices)")
        if neighbours.particles != self.swarm.particles:
            raise ValueError(
                f"it lists neighbours for {neighbours.particles} particles, not "
                f"{self.swarm.particles}: give a row for each particle"
            )

    def _check_move(self) -> None:
        swarm = self.swarm
        if np.isnan(swarm.position).any() and not (
            (np.abs(swarm.previous_position) > DIVERGED).any()
            or (np.abs(swarm.velocity) > DIVERGED).any()
        ):
            raise ValueError("the new positions are not finite: look for a division by zero")

    def _rescue(self) -> None:
        """Send particles that overflowed back to their bests. Any other escape is a fault."""
        swarm = self.swarm
        position = swarm.position
        lost = ~np.isfinite(position).all(axis=1)
        calm = (np.abs(swarm.velocity) < DIVERGED).all(axis=1)
        if (np.isnan(position).any(axis=1) & calm).any():
            raise ValueError("it made positions that are not finite: look for a division by zero")
        position[lost] = swarm.best_position[lost]
        swarm.velocity[lost] = 0.0
        outside = ((position < swarm.lower) | (position > swarm.upper)).any(axis=1)
        if (outside & swarm.active).any():
            raise ValueError(
                "it left particles outside the bounds: bring them within swarm.lower and "
                "swarm.upper, or clear swarm.active for them"
            )

    def learn(self, values: Floats) -> None:
        """Update the bests from every particle's value to minimise, NaN if it has none."""
        swarm = self.swarm
        index = swarm._steps.update_bests(swarm, values)
        if swarm.iteration == 0:  # with no constraints, the costs alone say what is unusable
            swarm.best_violation[:] = 0.0
        self._elect(index, ranking.unconstrained(swarm.best_cost.item(index)))

    def learn_constrained(self, cost: Floats, miss: Floats, feasibility: Feasibility) -> None:
        swarm, progress = self.swarm, self.swarm._progress
        if self.best_miss is None:
            self.best_miss = np.full_like(miss, np.inf)
            swarm.best_violation[:] = np.inf
            if feasibility.equality.any():
                self.relaxation = Relaxation.around(miss, feasibility, progress)
        slack: Floats | float = 0.0
        if self.relaxation is not None and self.relaxation.slack.any():
            self.relaxation.narrow(self.best_miss, feasibility, progress, swarm.stall)
            slack = self.relaxation.slack
            swarm.relaxed = bool(slack.any())
            swarm.best_violation = feasibility.violation(self.best_miss, swarm.best_cost, slack)
            self.best = swarm.best_violation.item(swarm.leader), swarm.best_cost.item(swarm.leader)
        swarm.cost, swarm.violation = cost, feasibility.violation(miss, cost, slack)
        swarm.improved[:] = improved = ranking.better(
            cost, swarm.violation, swarm.best_cost, swarm.best_violation
        )
        swarm._keep_improved()
        swarm.best_violation[improved] = swarm.violation[improved]
        self.best_miss[improved] = miss[improved]
        self._elect(*ranking.first(swarm.best_cost, swarm.best_violation))

    def _elect(self, index: int, key: ranking.Key) -> None:
        swarm = self.swarm
        swarm._order = swarm._rank = None
        if key < self.best:
            self.best, swarm.leader, swarm.stall = key, index, 0
        else:
            swarm.stall += 1
