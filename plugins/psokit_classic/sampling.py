"""Rules that draw each new position afresh, and carry no velocity over."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit
from psokit_default import Bounce, Scatter


class SamplingRule(psokit.VelocityRule):
    """Its `velocity` is the step to the drawn point, so a speed limit and the walls still apply."""

    def check(self, parts: psokit.Parts) -> None:
        if isinstance(parts.initializer, Scatter) and parts.initializer.velocity != "zero":
            raise ValueError(
                f"{self.name!r} keeps no velocity, so it cannot use a starting one: set the "
                "initializer's velocity to 'zero'"
            )
        if isinstance(parts.boundary, Bounce) and parts.boundary != Bounce():
            raise ValueError(
                f"{self.name!r} keeps no velocity, so it cannot use the boundary's restitution: "
                "leave that out"
            )


class BareBones(SamplingRule):
    """Draw each coordinate from a normal distribution between the two bests. Nothing to tune.

    x ← Normal(mean (p + g)/2, deviation |p − g|). A particle that is its own guide goes back to
    its best, and stays until another does better.
    """

    name = "bare-bones"
    reference = "Kennedy (2003), Bare bones particle swarms"

    def velocity(
        self,
        swarm: psokit.Swarm,
        neighbours: psokit.Neighbours,
        state: psokit.State,
        rng: Generator,
    ) -> psokit.Floats:
        gap = neighbours.guides(swarm) - swarm.best_position
        drawn = swarm.best_position + gap / 2 + np.abs(gap) * rng.standard_normal(gap.shape)
        return drawn - swarm.position


class Quantum(SamplingRule):
    """Draw each coordinate around a point between the two bests, with long tails.

    x ← r₁ p + (1 − r₁) g ± β |m − x| ln(1/r₂), where m is the mean of all personal bests. The
    paper's g is the best of the swarm; here it comes from the topology.
    """

    name = "quantum"
    reference = (
        "Sun, Xu and Feng (2004), A global search strategy of quantum-behaved particle swarm "
        "optimization"
    )

    contraction: psokit.Coefficient = Field(
        default=psokit.Schedule(start=1.0, end=0.5), description="β, the width of the draw."
    )

    def velocity(
        self,
        swarm: psokit.Swarm,
        neighbours: psokit.Neighbours,
        state: psokit.State,
        rng: Generator,
    ) -> psokit.Floats:
        x, p, g = swarm.position, swarm.best_position, neighbours.guides(swarm)
        attractor = g + rng.random(x.shape) * (p - g)
        width: psokit.Floats = swarm.now(self.contraction) * np.abs(p.mean(axis=0) - x)
        return attractor + width * rng.laplace(size=x.shape) - x  # ± ln(1/r) is Laplace's law
