"""Ranking by dominance, and then by how much room a point has around it."""

from typing import Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit


class FrontAndCrowding(psokit.Ranking):
    """Feasible beats infeasible, an earlier front beats a later one, and then more room wins.

    It is what a swarm with several objectives has unless its preset names another. The ends of the
    first front tie, so the lead passes among them at random.
    """

    name = "front-and-crowding"
    reference = (
        "Deb and others (2002), A fast and elitist multiobjective genetic algorithm: NSGA-II"
    )
    objectives_taken = "several"

    keep: Literal["better", "undominated"] = Field(
        default="better",
        description="A position becomes the particle's best if it ranks better than the old one, "
        "or else whenever the old one does not dominate it.",
    )

    def update(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        pool, count = swarm.pool(), swarm.particles
        costs, violation = pool.costs, pool.violation
        scores = _scores(costs, violation, rng)
        if self.keep == "better":
            is_new = scores[count:] < scores[:count]
        else:
            old, new = costs[:count], costs[count:]
            is_dominated = (old <= new).all(axis=1) & (old < new).any(axis=1)
            gaps = np.sign(violation[count:].clip(0, 1e300) - violation[:count].clip(0, 1e300))
            is_new = (scores[count:] < np.inf) & np.where(gaps, gaps < 0, ~is_dominated)
        rows = np.arange(count) + count * is_new
        swarm.cost = scores[count:]
        swarm.choose_bests(pool, rows, scores[rows])


def _scores(costs: psokit.Floats, violation: psokit.Floats, rng: Generator) -> psokit.Floats:
    """A point's front, plus a fraction that is smaller where it has more room."""
    import moocore

    scores = len(costs) + 1 + np.log1p(violation)
    feasible = np.flatnonzero(violation == 0)
    fronts = moocore.pareto_rank(costs[feasible]) if len(feasible) > 1 else 0 * feasible
    room = crowding(costs[feasible], fronts)
    scores[feasible] = fronts + 0.9 / (1 + room) + 1e-6 * rng.random(len(feasible))
    return scores


def crowding(costs: psokit.Floats, fronts: psokit.Indices) -> psokit.Floats:
    """The sides of the box between each point's neighbours on its own front; infinite at an end."""
    room = np.zeros(len(costs))
    for column in costs.T if len(costs) else ():
        order = np.lexsort((column, fronts))
        gaps = np.full(len(costs), np.inf)
        values, own = column[order], fronts[order]
        gaps[1:-1] = np.where(own[2:] == own[:-2], values[2:] - values[:-2], np.inf)
        room[order] += gaps / (np.ptp(column) or 1.0)
    return room
