"""The velocity rule that does most of the work."""

import math
from functools import lru_cache

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit
from psokit_adaptive import axes

MOST_CORRELATED = 100
"""Above this many coordinates, few budgets suffice to learn a full matrix."""

_LEAST_SPREAD = 1e-3  # of each range, for particles that start at one point


class LearnedAxes(psokit.VelocityRule):
    """An inertia rule with turbulence, whose shape and size the swarm learns as it flies.

        v ← inertia · v + cognitive · r · (p − x) + social · (g − x) + turbulence

    r is one uniform draw for each particle. The guide g is a mean over the neighbours, weighted by
    rank, of their latest positions and their personal bests.

    The turbulence is Gaussian. Its axes lengthen in the directions where the better particles lie
    and where the guide keeps heading, and shorten where the worse ones lie, so a narrow, slanting
    valley comes to look like a bowl. It grows while more than `success` of the particles improve on
    their personal bests, and shrinks otherwise. In a discrete variable it always stays wide enough
    to reach the next value. Only ranks are used, never the size of a cost.

    Learning a shape from ranked samples is the idea of CMA-ES, which has no velocities or personal
    bests. The rule settles in one valley, so pair it with a restart plan.
    """

    name = "learned-axes"
    reference = "Hansen (2016), The CMA evolution strategy: a tutorial"

    inertia: float = Field(default=0.25, description="The share of its velocity a particle keeps.")
    cognitive: float = Field(default=0.35, ge=0, description="The pull to its own best.")
    social: float = Field(default=1.55, ge=0, description="The pull to its guide.")
    informants: float = Field(
        default=0.55, gt=0, le=1, description="The share of the swarm, best first, that guides."
    )
    memory: float = Field(
        default=0.25,
        ge=0,
        le=1,
        description="The weight in the guide of personal bests, against latest positions.",
    )
    turbulence: float = Field(
        default=0.25, gt=0, description="Its first size, as a share of the swarm's spread."
    )
    success: float = Field(
        default=0.46,
        gt=0,
        lt=1,
        description="The share of improving particles at which the turbulence keeps its size.",
    )
    response: float = Field(
        default=0.42, ge=0, le=5, description="How fast the size of the turbulence changes."
    )
    learning: float = Field(
        default=1.0, ge=0, le=100, description="How fast its shape changes; 0 keeps it fixed."
    )
    diagonal: bool | None = Field(
        default=None,
        description="Learn only a scale for each coordinate and three directions, in linear time "
        f"and memory. By default, above {MOST_CORRELATED} coordinates.",
    )

    def start(self, swarm: psokit.Swarm, rng: Generator) -> psokit.State:
        # One spread for all coordinates: a few particles say little about each.
        shares = (swarm.position - swarm.position[0]) / swarm.span
        spread = math.sqrt(shares.var(axis=0).mean())
        spread = min(spread, 1.0) if spread > 0 else _LEAST_SPREAD
        diagonal = swarm.dimensions > MOST_CORRELATED if self.diagonal is None else self.diagonal
        own = np.ptp(shares, axis=0)  # unless a coordinate was deliberately given far less
        spreads = np.where((own > 0) & (own < 0.02 * spread), own, spread)
        state = axes.begin(self.turbulence * spreads * swarm.span, diagonal)
        state["size"] = np.ones(())  # a factor on the axes, which joins them at each update
        state["guide"] = swarm.position[0].copy()
        if swarm.levels.any():
            state["least"] = _least_reach(swarm.levels)
        return state

    def inherit(
        self, swarm: psokit.Swarm, state: psokit.State, rows: psokit.Indices, rng: Generator
    ) -> psokit.State:
        return state  # the axes belong to no particle

    def learn(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        ranked = swarm.position.take(swarm.cost_order, axis=0)
        even, of_latest, of_bests = _weights(swarm.particles, self.informants, self.memory)
        guide = of_latest.dot(ranked) + of_bests.dot(swarm.best_position.take(swarm.order, axis=0))
        centre = even.dot(ranked)
        rate = axes.rates(*ranked.shape, state["axes"].ndim == 1, self.learning)
        if not axes.observe(state, ranked - centre, guide - centre, rate):
            state.update(self.start(swarm, rng))
        state["guide"] = guide

        successes = np.count_nonzero(swarm.improved) / swarm.particles
        size = state["size"].item() * math.exp(self.response * (successes - self.success))
        if swarm.iteration % rate.interval == 0:
            axes.update(state, size)
            size = 1.0
            if "least" in state:
                axes.widen(state, state["least"], swarm.span)
        state["size"][()] = size

    def velocity(
        self,
        swarm: psokit.Swarm,
        neighbours: psokit.Neighbours,
        state: psokit.State,
        rng: Generator,
    ) -> psokit.Floats:
        position = swarm.position
        guide = state["guide"] if neighbours.shared else self._local_guides(swarm, neighbours)
        velocity = axes.turbulence(state, position.shape, rng)
        velocity += self.inertia * swarm.velocity
        velocity += (
            self.cognitive * rng.random((swarm.particles, 1)) * (swarm.best_position - position)
        )
        velocity += self.social * (guide - position)
        return velocity

    def _local_guides(self, swarm: psokit.Swarm, neighbours: psokit.Neighbours) -> psokit.Floats:
        # No weight is quite zero, so that the worst neighbourhood has a guide too.
        by_rank = axes.rank_weights(swarm.particles, self.informants) + 1e-9
        heard, starts = neighbours.indices, neighbours.starts[:-1]

        def mean(points: psokit.Floats, rank: psokit.Indices) -> psokit.Floats:
            weights = by_rank[rank[heard], None]
            sums: psokit.Floats = np.add.reduceat(weights * points[heard], starts)
            return sums / np.add.reduceat(weights, starts)

        latest = mean(swarm.position, swarm.cost_order.argsort())
        return latest + self.memory * (mean(swarm.best_position, swarm.rank) - latest)


@lru_cache(maxsize=64)
def _weights(particles: int, informants: float, memory: float) -> tuple[psokit.Floats, ...]:
    """Weights by rank: for a plain mean, and for the guide's latest positions and bests."""
    by_rank = axes.rank_weights(particles, informants)
    return np.full(particles, 1 / particles), (1 - memory) * by_rank, memory * by_rank


def _least_reach(levels: psokit.Indices) -> psokit.Floats:
    """Shares of each range at which most particles still keep all their discrete values."""
    deviations = math.sqrt(2 * math.log(4 * np.count_nonzero(levels) + 4))  # in half a level
    return np.where(levels > 0, 0.5 / np.maximum(levels, 1) / deviations, 0.0)
