"""Where particles start, and how fast."""

from abc import abstractmethod
from typing import Literal, Self

from numpy.random import Generator
from pydantic import Field, model_validator

import psokit


class Scatter(psokit.Initializer):
    """Spreads a sample of the unit cube over the ranges."""

    region: tuple[float, float] = Field(
        default=(0.0, 1.0),
        description="The part of each range to start in, as shares: [0, 0.75] leaves out the top "
        "quarter.",
    )
    velocity: Literal["zero", "uniform", "half"] = Field(
        default="zero",
        description="At rest; a step to a uniform point of the ranges; or half of such a step.",
    )
    tries: int | None = Field(
        default=None,
        ge=1,
        description="How many points to try, if more than the particles. The best are kept.",
    )

    @model_validator(mode="after")
    def _check_region(self) -> Self:
        if not 0 <= self.region[0] < self.region[1] <= 1:
            raise psokit.ConfigError("expected two rising shares from 0 to 1", "region")
        return self

    @abstractmethod
    def sample(self, particles: int, dimensions: int, rng: Generator) -> psokit.Floats:
        """Points in the unit cube."""

    def positions(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> psokit.Floats:
        first, last = self.region
        points = self.sample(max(swarm.particles, self.tries or 0), swarm.dimensions, rng)
        points *= (last - first) * swarm.span
        points += swarm.range_low + first * swarm.span
        return points.clip(None, swarm.range_high, out=points)

    def velocities(
        self, swarm: psokit.Swarm, state: psokit.State, rng: Generator
    ) -> psokit.Floats | None:
        if self.velocity == "zero":
            return None
        step = swarm.range_low + swarm.span * rng.random(swarm.position.shape) - swarm.position
        return step if self.velocity == "uniform" else step / 2


class Uniform(Scatter):
    """Start at independent, uniformly random points."""

    name = "uniform"
    reference = "Kennedy and Eberhart (1995), Particle swarm optimization"

    def sample(self, particles: int, dimensions: int, rng: Generator) -> psokit.Floats:
        return rng.random((particles, dimensions))
