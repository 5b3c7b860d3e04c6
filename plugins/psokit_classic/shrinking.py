"""A swarm that loses its worst particles as the budget is used."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit


class Shrinking(psokit.Restart):
    """Drop the worst particles at a steady rate, down to a few at the end of the budget.

    The survivors keep their positions, velocities and bests. The paper does this for differential
    evolution.
    """

    name = "shrinking"
    objectives_taken = "any"
    reference = (
        "Tanabe and Fukunaga (2014), Improving the search performance of SHADE using linear "
        "population size reduction"
    )

    final: int = Field(default=4, ge=1, description="The particles that are left at the end.")

    @property
    def uses_progress(self) -> bool:
        return True

    def check(self, parts: psokit.Parts) -> None:
        if self.alternatives:
            raise ValueError("'shrinking' keeps one swarm, so it has no use for alternatives")

    def start(self, swarm: psokit.Swarm, rng: Generator) -> psokit.State:
        return {"first": np.array(swarm.particles)}

    def restart(
        self, swarm: psokit.Swarm, state: psokit.State, rng: Generator
    ) -> psokit.NewSwarm | None:
        first = state["first"].item()
        size = round(first + (self.final - first) * swarm.progress)
        # In their old order, so that those on a ring keep their neighbours.
        return psokit.NewSwarm(keep=swarm.rank < size) if size < swarm.particles else None
