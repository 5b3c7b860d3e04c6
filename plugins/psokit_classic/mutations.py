"""Random changes to single coordinates, which work with any velocity rule."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit


class CoordinateMutation(psokit.Mutation):
    """Chooses the coordinates to change."""

    share: float = Field(default=0.15, ge=0, le=1, description="The share of particles it acts on.")
    chance: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="The chance for each of their coordinates; by default, one in their number.",
    )

    def chosen(self, swarm: psokit.Swarm, rng: Generator) -> tuple[psokit.Indices, psokit.Indices]:
        """The rows and the columns."""
        rows = np.flatnonzero(rng.random(swarm.particles) < self.share)
        chance = 1 / swarm.dimensions if self.chance is None else self.chance
        within, columns = (rng.random((len(rows), swarm.dimensions)) < chance).nonzero()
        return rows[within], columns


class Gaussian(CoordinateMutation):
    """Add normal noise to a few coordinates."""

    name = "gaussian"
    reference = "Higashi and Iba (2003), Particle swarm optimization with Gaussian mutation"

    deviation: psokit.Coefficient = Field(
        default=0.1, description="The standard deviation, as a share of each range."
    )

    def mutate(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        rows, columns = self.chosen(swarm, rng)
        noise = swarm.now(self.deviation) * rng.standard_normal(len(rows))
        swarm.position[rows, columns] += noise * swarm.span[columns]


class Polynomial(CoordinateMutation):
    """Move a few coordinates by a step that is mostly short, and at most the whole range.

    The step is δ × the range, where δ has the density (η + 1) (1 − |δ|)^η / 2 from −1 to 1. This
    is the paper's form, which leaves the bounds to the boundary.
    """

    name = "polynomial"
    reference = (
        "Deb and Goyal (1996), A combined genetic adaptive search (GeneAS) for engineering design"
    )

    index: float = Field(default=20.0, ge=0, description="η. The larger, the shorter the steps.")

    def mutate(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        rows, columns = self.chosen(swarm, rng)
        draws = rng.uniform(-1, 1, len(rows))
        steps = np.copysign(1 - np.abs(draws) ** (1 / (self.index + 1)), draws)
        swarm.position[rows, columns] += steps * swarm.span[columns]
