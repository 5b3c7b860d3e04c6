"""Restarting a swarm that has stopped getting anywhere."""

import math

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit


class Stagnation(psokit.Restart):
    """Start a new swarm when this one stagnates or collapses. The run keeps its best result.

    A swarm has stagnated when its best point has stayed put for `patience` iterations, and for a
    quarter of its life. It has collapsed when the better half of its personal bests are at one
    point. Distances are shares of each range, and costs are only compared, so the scale of neither
    matters. A swarm that is ahead of all earlier ones is judged by the fine `precision`, so that
    it refines its answer; one that is behind is judged by the coarse `tolerance`, and ends sooner.

    New swarms take the `alternatives` in turn, and then the run's own strategies again. A schedule
    follows the whole run, and does not begin anew. The paper restarts CMA-ES, with other tests, and
    always doubles the population.
    """

    name = "stagnation"
    reference = (
        "Auger and Hansen (2005), A restart CMA evolution strategy with increasing population size"
    )

    patience: int | None = Field(
        default=None,
        ge=1,
        description="Iterations for which the best may stay put; by default 30, and 2 more for "
        "each coordinate.",
    )
    tolerance: float = Field(
        default=1e-3, ge=0, lt=1, description="The distance that counts as none, when behind."
    )
    precision: float = Field(
        default=1e-9, ge=0, lt=1, description="The distance that counts as none, when ahead."
    )
    growth: float = Field(
        default=1.0, ge=1, description="Each new swarm has this many times the particles."
    )
    max_growth: float = Field(
        default=16.0,
        ge=1,
        le=1e6,
        description="No swarm has more than this many times the particles of the first.",
    )

    def start(self, swarm: psokit.Swarm, rng: Generator) -> psokit.State:
        return {
            "largest": np.array(int(swarm.particles * self.max_growth)),
            "restarts": np.array(0),
            "record": np.full(2, np.inf),  # the violation and cost of the best earlier swarm
            "anchor": np.zeros(swarm.dimensions),  # where the best last moved to, and when
            "anchored_at": np.array(0),
        }

    def restart(
        self, swarm: psokit.Swarm, state: psokit.State, rng: Generator
    ) -> psokit.NewSwarm | None:
        if swarm.relaxed:  # its best is not yet comparable with other swarms'
            return None
        best = swarm.best_violation.item(swarm.leader), swarm.best_cost.item(swarm.leader)
        ahead = best < tuple(state["record"])
        reach = (self.precision if ahead else self.tolerance) * swarm.span
        if not (self._has_stagnated(swarm, state, reach) or _has_collapsed(swarm, reach)):
            return None
        if ahead:
            state["record"][:] = best
        state["restarts"] += 1
        turn = int(state["restarts"]) % (len(self.alternatives) + 1)
        particles = math.ceil(min(swarm.particles * self.growth, int(state["largest"])))
        return psokit.NewSwarm(particles, alternative=turn - 1 if turn else None)

    def _has_stagnated(
        self, swarm: psokit.Swarm, state: psokit.State, reach: psokit.Floats
    ) -> bool:
        best = swarm.best_position[swarm.leader]
        if swarm.iteration == 0 or not _within(best, state["anchor"], reach):
            state["anchor"][:] = best
            state["anchored_at"][...] = swarm.iteration
        waited = swarm.iteration - int(state["anchored_at"])
        return waited >= max(self.patience or 30 + 2 * swarm.dimensions, swarm.iteration // 4)


def _has_collapsed(swarm: psokit.Swarm, reach: psokit.Floats) -> bool:
    if swarm.particles == 1:
        return False
    better_half = swarm.best_position[swarm.order[: swarm.particles // 2 + 1]]
    return _within(better_half, better_half[0], reach)


@np.errstate(over="ignore")  # the bests of a diverging swarm may be far apart
def _within(points: psokit.Floats, centre: psokit.Floats, reach: psokit.Floats) -> bool:
    return bool((np.abs(points - centre) <= reach).all())
