"""Steps taken from the gaps between personal bests."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit


class Differential(psokit.VelocityRule):
    """Each particle flies from its best towards its guide, offset by the gap between two bests.

        x ← p + social · (g − p) + F · (p of one random particle − p of another)

    F is drawn for each particle from 0.25 to 1.35. While the personal bests lie in different
    valleys their gaps lead from one to another, so the swarm keeps several in play. That pays on a
    few variables, and is slow on many. The offset is that of differential evolution.
    """

    name = "differential"
    reference = "Storn and Price (1997), Differential evolution"

    social: float = Field(default=0.9, ge=0, description="The pull to the guide.")
    crossover: float = Field(
        default=0.75,
        ge=0,
        le=1,
        description="The chance that a coordinate leaves the particle's best. One always does.",
    )

    def velocity(
        self,
        swarm: psokit.Swarm,
        neighbours: psokit.Neighbours,
        state: psokit.State,
        rng: Generator,
    ) -> psokit.Floats:
        best, particles = swarm.best_position, swarm.particles
        first, apart, scale = rng.random((3, particles))
        one = (first * particles).astype(np.intp)
        another = one + 1 + (apart * (particles - 1)).astype(np.intp)
        gap = best.take(one, axis=0) - best.take(another, axis=0, mode="wrap")
        step = self.social * (neighbours.guides(swarm) - best) + (0.25 + 1.1 * scale[:, None]) * gap

        draws = rng.random(best.shape)
        step *= draws <= np.maximum(draws.min(axis=1, keepdims=True), self.crossover)
        velocity: psokit.Floats = best - swarm.position + step
        return velocity
