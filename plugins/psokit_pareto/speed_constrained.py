"""SMPSO's velocity rule, with its archive of leaders."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit
from psokit_pareto.crowding import crowding


class SpeedConstrained(psokit.VelocityRule):
    """SMPSO's rule: a constricted pull towards a leader from an archive of the front.

        v ← χ (inertia · v + c₁ r₁ (p − x) + c₂ r₂ (g − x))

    Each particle draws c₁ and c₂ from 1.5 to 2.5. With φ their sum, χ is 1 up to φ = 4, and beyond
    that 2 / (2 − φ − √(φ² − 4φ)), which is negative. g is the less crowded of two random leaders.
    Its long steps often end on a wall, so it does best where the optimum lies there.
    """

    name = "speed-constrained"
    reference = (
        "Nebro and others (2009), SMPSO: a new PSO-based metaheuristic for multi-objective "
        "optimization"
    )
    objectives_taken = "several"
    uses_topology = False

    speed_limit: psokit.Coefficient | None = Field(
        default=0.5, description="The longest step in a coordinate, as a share of its range."
    )
    inertia: float = Field(default=0.1, description="The share of its velocity a particle keeps.")
    leaders: int = Field(default=100, ge=1, description="The most points in the archive.")

    def start(self, swarm: psokit.Swarm, rng: Generator) -> psokit.State:
        return {"position": swarm.position[:0].copy(), "costs": np.empty((0, swarm.objectives))}

    def inherit(
        self, swarm: psokit.Swarm, state: psokit.State, rows: psokit.Indices, rng: Generator
    ) -> psokit.State:
        return state  # the archive belongs to no particle

    def learn(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        import moocore

        feasible = swarm.latest.violation == 0
        position = np.vstack((state["position"], swarm.position[feasible]))
        costs = np.vstack((state["costs"], swarm.latest.costs[feasible]))
        rows = (
            np.flatnonzero(moocore.is_nondominated(costs))
            if len(costs) > 1
            else np.arange(len(costs))
        )
        while len(rows) > self.leaders:
            rows = np.delete(rows, crowding(costs[rows], 0 * rows).argmin())
        state.update(position=position[rows], costs=costs[rows])

    def velocity(
        self,
        swarm: psokit.Swarm,
        neighbours: psokit.Neighbours,
        state: psokit.State,
        rng: Generator,
    ) -> psokit.Floats:
        x, count = swarm.position, len(state["costs"])
        guides = swarm.best_position[swarm.leader]  # while nothing is feasible
        if count:
            room = crowding(state["costs"], np.zeros(count, dtype=np.intp))
            one, other = rng.integers(count, size=(2, swarm.particles))
            guides = state["position"][np.where(room[one] >= room[other], one, other)]
        c1, c2 = rng.uniform(1.5, 2.5, (2, swarm.particles, 1))
        r1, r2 = rng.random((2, swarm.particles, 1))
        phi = np.maximum(c1 + c2, 4.0)
        chi = np.where(phi > 4, 2 / (2 - phi - np.sqrt(phi * phi - 4 * phi)), 1.0)
        pulls = c1 * r1 * (swarm.best_position - x) + c2 * r2 * (guides - x)
        return chi * (self.inertia * swarm.velocity + pulls)  # type: ignore[no-any-return]
