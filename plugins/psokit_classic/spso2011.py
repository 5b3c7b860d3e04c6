"""The velocity rule of Standard PSO 2011."""

import math

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit


class Standard2011(psokit.VelocityRule):
    """Aim at a random point of a ball between the bests, whichever way the axes lie.

    The ball's centre is G = x + c (p + g − 2x)/3, or x + c (p − x)/2 for a particle that is its
    own guide, and v ← w v + (G − x) + r ‖G − x‖ u, with one r and a random unit vector u. The
    standard moves particles one by one; here all move at once, and the ball is round in units of
    each range.
    """

    name = "spso2011"
    reference = "Clerc (2012), Standard Particle Swarm Optimisation"

    inertia: psokit.Coefficient = Field(
        default=1 / (2 * math.log(2)), description="w, the share of velocity kept."
    )
    acceleration: psokit.Coefficient = Field(
        default=0.5 + math.log(2), description="c, the pull of each best."
    )

    def velocity(
        self,
        swarm: psokit.Swarm,
        neighbours: psokit.Neighbours,
        state: psokit.State,
        rng: Generator,
    ) -> psokit.Floats:
        guides = neighbours.best(swarm)
        to_own = swarm.best_position - swarm.position
        to_guide = swarm.best_position[guides] - swarm.position
        leads = (guides == np.arange(swarm.particles))[:, None]
        to_centre = np.where(leads, to_own / 2, (to_own + to_guide) / 3)
        to_centre *= swarm.now(self.acceleration)
        radius = np.linalg.norm(to_centre / swarm.span, axis=1, keepdims=True)
        direction = rng.standard_normal(to_centre.shape)
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        scatter: psokit.Floats = rng.random(radius.shape) * radius * direction * swarm.span
        return swarm.now(self.inertia) * swarm.velocity + to_centre + scatter
