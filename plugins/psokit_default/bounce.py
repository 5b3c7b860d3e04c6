"""The default wall."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit


class Bounce(psokit.Boundary):
    """Stop at the wall and turn back at reduced speed. It lands exactly on an optimum there."""

    name = "bounce"
    reference = "Clerc (2012), Standard Particle Swarm Optimisation"
    only_repairs = True

    restitution: float = Field(
        default=0.5, ge=0, le=1, description="The share of its speed that a particle keeps."
    )

    def confine(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        position, velocity = swarm.position.reshape(-1), swarm.velocity.reshape(-1)
        outside = np.flatnonzero(swarm.outside())
        for first in range(0, len(outside), 2**14):  # in blocks, to bound the temporaries
            crossed = outside[first : first + 2**14]
            column = crossed % swarm.dimensions
            raised = np.maximum(position[crossed], swarm.lower[column])
            position[crossed] = np.minimum(raised, swarm.upper[column])
            velocity[crossed] *= -self.restitution
