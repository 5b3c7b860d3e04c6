"""Steps taken from the gaps between personal bests."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit

_ARCHIVE = 2  # replaced bests that are kept, for each particle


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
        gap = _gap(best, one, apart)
        step = self.social * (neighbours.guides(swarm) - best) + (0.25 + 1.1 * scale[:, None]) * gap
        return best - swarm.position + step * _crossover(step.shape, self.crossover, rng)  # type: ignore[no-any-return]


class AdaptiveDifferential(psokit.VelocityRule):
    """Differential steps whose length and breadth are learned from those that succeed.

        x ← p + F · (p of a leading particle − p + p of one random particle − another best)

    The other best is a particle's, or one that has lately been replaced. Each coordinate takes its
    part of the step with a chance C, and for half of the particles these coordinates are adjacent.
    F and C are drawn for each particle, around means that follow the draws which gained most. So it
    changes a few variables at a time where they act separately, and all together where they do
    not. A step across a bound goes half way to it. It is best in a large swarm that shrinks.
    """

    name = "adaptive-differential"
    reference = "Zhang and Sanderson (2009), JADE: adaptive differential evolution"
    uses_topology = False

    leaders: float = Field(
        default=0.2, gt=0, le=1, description="The share of the swarm, best first, that leads."
    )
    learning: float = Field(
        default=0.06, ge=0, le=1, description="How far the means follow in each iteration."
    )

    def start(self, swarm: psokit.Swarm, rng: Generator) -> psokit.State:
        means = np.array([0.4, 0.8])  # of F and C
        return {"means": means, "draws": np.tile(means, (swarm.particles, 1))}

    def inherit(
        self, swarm: psokit.Swarm, state: psokit.State, rows: psokit.Indices, rng: Generator
    ) -> psokit.State:
        draws = np.tile(state["means"], (swarm.particles, 1))
        draws[: len(rows)] = state["draws"][rows]
        return {"means": state["means"], "draws": draws, "replaced": _replaced(swarm, state)}

    def learn(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        means, good = state["means"], state["draws"][swarm.improved]
        if len(good) and "old_cost" in state:
            with np.errstate(invalid="ignore"):
                gains = (state["old_cost"] - swarm.best_cost)[swarm.improved]
            weights = (gains.argsort().argsort() + 1.0) ** 3  # by rank, so that no scale matters
            # Lehmer's mean, which leans to the larger: small steps succeed too easily.
            means += self.learning * (weights.dot(good * good) / weights.dot(good) - means)
            pool = np.concatenate((_replaced(swarm, state), state["old_best"][swarm.improved]))
            state["replaced"] = pool[rng.permutation(len(pool))[: _ARCHIVE * swarm.particles]]
        state["old_best"], state["old_cost"] = swarm.best_position.copy(), swarm.best_cost.copy()
        scatter = rng.standard_cauchy(swarm.particles), rng.standard_normal(swarm.particles)
        state["draws"] = np.abs(means + 0.1 * np.column_stack(scatter)).clip(1e-3, 1.0)

    def velocity(
        self,
        swarm: psokit.Swarm,
        neighbours: psokit.Neighbours,
        state: psokit.State,
        rng: Generator,
    ) -> psokit.Floats:
        best, particles, draws = swarm.best_position, swarm.particles, state["draws"]
        ranked = best.take(swarm.order, axis=0)
        lead, first, apart = rng.random((3, particles))
        leaders = (lead * min(max(self.leaders * particles, 2), particles)).astype(np.intp)
        one = (first**2 * particles).astype(np.intp)  # the better ones more often
        gap = _gap(np.concatenate((ranked, _replaced(swarm, state))), one, apart)
        step = draws[:, :1] * (ranked.take(leaders, axis=0) - best + gap)
        moves = _crossover(step.shape, draws[:, 1:], rng)
        half = moves[::2]  # variables that stand side by side often act together
        places = np.arange(swarm.dimensions) - rng.integers(swarm.dimensions, size=(len(half), 1))
        half[:] = places % swarm.dimensions < half.sum(axis=1, keepdims=True)
        target = best + step * moves
        within = target.clip(swarm.lower, swarm.upper)
        return np.where(within == target, target, (best + within) / 2) - swarm.position  # type: ignore[no-any-return]


def _gap(points: psokit.Floats, one: psokit.Indices, draws: psokit.Floats) -> psokit.Floats:
    """Each `one` of the points, less another that a uniform draw picks."""
    another = one + 1 + (draws * (len(points) - 1)).astype(np.intp)
    return points.take(one, axis=0) - points.take(another, axis=0, mode="wrap")


def _crossover(
    shape: tuple[int, ...], chance: float | psokit.Floats, rng: Generator
) -> psokit.Mask:
    """The coordinates that move: each by this chance, and always one."""
    draws = rng.random(shape)
    return draws <= np.maximum(draws.min(axis=1, keepdims=True), chance)  # type: ignore[no-any-return]


def _replaced(swarm: psokit.Swarm, state: psokit.State) -> psokit.Floats:
    return state.get("replaced", swarm.position[:0])  # type: ignore[no-any-return]
