"""The competitive swarm optimizer's rule."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit


class Competitive(psokit.VelocityRule):
    """Particles meet in random pairs, and only each loser moves, towards its winner.

    v ← r₁ v + r₂ (the winner's x − x) + φ r₃ (the swarm's mean − x). It compares latest positions,
    and uses no bests and no topology. Winners are not evaluated again, so an iteration costs half
    as many evaluations as there are particles.
    """

    name = "cso"
    reference = "Cheng and Jin (2015), A competitive swarm optimizer for large scale optimization"
    uses_topology = False

    social: psokit.Coefficient = Field(default=0.0, description="φ, the pull of the swarm's mean.")

    def start(self, swarm: psokit.Swarm, rng: Generator) -> None:
        if swarm.particles < 2:
            raise psokit.ConfigError("'cso' needs at least 2 particles, to make a pair")

    def move(
        self,
        swarm: psokit.Swarm,
        neighbours: psokit.Neighbours,
        state: psokit.State,
        rng: Generator,
    ) -> None:
        places = rng.permutation(swarm.particles)[: swarm.particles // 2 * 2].reshape(2, -1)
        winners, losers = swarm.cost_order[np.sort(places, axis=0)]
        x, (r1, r2, r3) = swarm.position, rng.random((3, len(losers), swarm.dimensions))
        step = r1 * swarm.velocity[losers] + r2 * (x[winners] - x[losers])
        step += swarm.now(self.social) * r3 * (x.mean(axis=0) - x[losers])
        if (limit := self.top_speed(swarm)) is not None:
            step = step.clip(-limit, limit)
        swarm.velocity[losers] = step
        swarm.position[losers] += step
        swarm.active[:] = False
        swarm.active[losers] = True
