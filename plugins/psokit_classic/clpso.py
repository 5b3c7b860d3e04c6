"""The comprehensive learning rule."""

from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit
from psokit_classic.topologies import other_particles

_Chance = Annotated[float, Field(ge=0, le=1)]


class ComprehensiveLearning(psokit.VelocityRule):
    """Each coordinate follows the best of an exemplar of its own. It uses no topology.

    v ← w v + c r (the exemplar's p − x). With the particle's learning chance, a coordinate's
    exemplar is the better of two random other particles, and otherwise the particle itself; at
    least one coordinate follows another. Exemplars are drawn anew when a particle stops improving.
    The paper updates the bests after each particle's move; here all move at once, and an iteration
    spent outside invisible walls counts as a failure to improve.
    """

    name = "clpso"
    reference = (
        "Liang, Qin, Suganthan and Baskar (2006), Comprehensive learning particle swarm optimizer "
        "for global optimization of multimodal functions"
    )
    uses_topology = False

    inertia: psokit.Coefficient = Field(
        default=psokit.Schedule(start=0.9, end=0.4), description="w, the share of velocity kept."
    )
    acceleration: psokit.Coefficient = Field(
        default=1.49445, description="c, the pull of the exemplar."
    )
    learning: tuple[_Chance, _Chance] = Field(
        default=(0.05, 0.5), description="The learning chances of the first and the last particle."
    )
    steepness: float = Field(
        default=10.0,
        gt=0,
        le=100,
        description="The chances between those two rise as exp(steepness · i / (n − 1)).",
    )
    refresh_gap: int = Field(
        default=7, ge=1, description="The failures to improve after which exemplars are redrawn."
    )
    consecutive: bool = Field(
        default=True,
        description="Count only failures in a row, as in the paper. Its authors' code counts all.",
    )

    def start(self, swarm: psokit.Swarm, rng: Generator) -> psokit.State:
        # There are no ranks yet, so the exemplars are left for the first move to draw.
        return {
            "exemplars": np.zeros(swarm.position.shape, dtype=np.intp),
            "failures": np.zeros(swarm.particles, dtype=np.int64),
        }

    def velocity(
        self,
        swarm: psokit.Swarm,
        neighbours: psokit.Neighbours,
        state: psokit.State,
        rng: Generator,
    ) -> psokit.Floats:
        exemplars, failures = state["exemplars"], state["failures"]
        failures += ~swarm.improved
        if self.consecutive:
            failures[swarm.improved] = 0
        due = np.flatnonzero((failures >= self.refresh_gap) | (swarm.iteration == 0))
        if due.size:
            exemplars[due] = self._draw_exemplars(swarm, due, rng)
            failures[due] = 0
        pull = np.take_along_axis(swarm.best_position, exemplars, axis=0) - swarm.position
        pull *= swarm.now(self.acceleration) * rng.random(pull.shape)
        return swarm.now(self.inertia) * swarm.velocity + pull

    def _draw_exemplars(
        self, swarm: psokit.Swarm, learners: psokit.Indices, rng: Generator
    ) -> psokit.Indices:
        own, shape = learners[:, None], (len(learners), swarm.dimensions)
        first, last = self.learning
        rise = np.expm1(self.steepness * own / max(swarm.particles - 1, 1))
        foreign = rng.random(shape) < first + (last - first) * rise / np.expm1(self.steepness)
        unaided = np.flatnonzero(~foreign.any(axis=1))
        foreign[unaided, rng.integers(swarm.dimensions, size=len(unaided))] = True
        rivals = other_particles(own, swarm.particles, (2, *shape), rng)
        winners = swarm.order[swarm.rank[rivals].min(axis=0)]
        return np.where(foreign, winners, own)
