"""Small changes that fit each variable's kind, such as reversing a stretch of an order."""

import math
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit

_Share = Annotated[float, Field(gt=0, lt=1)]

# Tuned on random tours, assignments and flow shops.
_MEMORY = 0.01  # the weight of one change in the record of its kind
_RESPONSE = 0.002  # of the temperature's logarithm, to each change that passes too many or too few
_LEAST_SHARE = 0.15  # of the changes, shared evenly among all kinds


class Annealing(psokit.VelocityRule):
    """All particles try one small change each to the same point, which then moves to one of them.

    The changes are those that the space offers: it reverses, shifts or swaps items of an order,
    exchanges an item of a subset, switches a choice, or steps a number. Kinds that more often lead
    somewhere are tried more often.

    The point takes the best change that passes Metropolis's test, so it sometimes goes uphill. The
    temperature is set from the rises that it sees, so their unit does not matter, and falls over
    `cooling` evaluations. It then starts again from the best point. This is simulated
    annealing, and the particles have no velocity.
    """

    name = "annealing"
    reference = "Kirkpatrick, Gelatt and Vecchi (1983), Optimization by simulated annealing"
    uses_topology = False

    cooling: int | None = Field(
        default=None,
        ge=1,
        description="By default all of the budget, or else 500 for each coordinate.",
    )
    warmth: tuple[_Share, _Share] = Field(
        default=(0.02, 0.001),
        description="The share of uphill changes that pass, at first and at last.",
    )

    def start(self, swarm: psokit.Swarm, rng: Generator) -> psokit.State:
        left = (swarm.budget or 0) - swarm.evaluations
        kinds = max(len(swarm.space.moves), 1)
        return {
            "point": swarm.position[0].copy(),
            "key": np.full(2, np.inf),  # its violation and its cost
            "cooling": self.cooling or (left if left > 0 else 500 * swarm.dimensions),
            "begun_at": swarm.evaluations,
            "temperature": 0.0,
            "kinds": np.zeros(swarm.particles, dtype=np.intp),  # of each particle's change
            "promise": np.ones(kinds),  # how often each kind has lately passed
        }

    def inherit(
        self, swarm: psokit.Swarm, state: psokit.State, rows: psokit.Indices, rng: Generator
    ) -> psokit.State:
        return state | {"kinds": np.resize(state["kinds"][rows], swarm.particles)}

    def learn(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        violation, cost = state["key"].tolist()
        cycles = (swarm.evaluations - state["begun_at"]) / state["cooling"]
        # The point is judged once, so never by the tolerance of an equality that will narrow.
        if cost == math.inf or cycles >= 1:
            violations = swarm.bests.violation if swarm.relaxed else swarm.best_violation
            state["point"] = swarm.best_position[swarm.leader].copy()
            state["key"][:] = violations[swarm.leader], swarm.best_cost[swarm.leader]
            state["begun_at"] += int(cycles) * state["cooling"]
            return

        violations = swarm.latest.violation if swarm.relaxed else swarm.violation
        rises = np.where(violations == violation, swarm.cost - cost, np.inf)
        rises[violations < violation] = -np.inf
        chances = self._chances(rises, swarm, state, cycles)
        counts = np.bincount(state["kinds"], minlength=len(state["promise"]))
        passes = np.bincount(state["kinds"], chances * (rises != 0), len(counts))
        state["promise"] += (
            _MEMORY * (passes - counts * state["promise"]) / np.maximum(1, _MEMORY * counts)
        )

        order = psokit.best_first(swarm.cost, violations)
        passed = order[(rng.random(swarm.particles) < chances)[order]]
        if len(passed):
            state["point"] = swarm.position[passed[0]].copy()
            state["key"][:] = violations[passed[0]], swarm.cost[passed[0]]

    def _chances(
        self, rises: psokit.Floats, swarm: psokit.Swarm, state: psokit.State, progress: float
    ) -> psokit.Floats:
        """Of passing the test. The temperature follows the share that is to pass."""
        # A step in a continuous variable can be ever so small, and says nothing about the others.
        is_discrete = (swarm.position != state["point"])[:, swarm.levels > 0].any(axis=1)
        uphill = rises[(rises > 0) & (rises < np.inf) & (is_discrete | (not swarm.levels.any()))]
        first, last = self.warmth
        if len(uphill):
            temperature = state["temperature"] or float(np.median(uphill)) / 5
            surplus = np.exp(-uphill / temperature).sum() / (first * (last / first) ** progress)
            state["temperature"] = max(
                temperature * math.exp(-_RESPONSE * min(surplus - len(uphill), 30)), 1e-300
            )
        return np.exp(-np.maximum(rises, 0) / (state["temperature"] or 1e-300))

    def move(
        self,
        swarm: psokit.Swarm,
        neighbours: psokit.Neighbours,
        state: psokit.State,
        rng: Generator,
    ) -> None:
        moves = swarm.space.moves
        if moves:
            weights = state["promise"] + 1e-300
            shares = (weights / weights.sum() + _LEAST_SHARE / len(moves)).cumsum()
            state["kinds"] = shares.searchsorted(shares[-1] * rng.random(swarm.particles))
            names = list(moves)
            kinds = [names[kind] for kind in state["kinds"].tolist()]
            swarm.position = swarm.space.varied(state["point"], kinds, rng)
