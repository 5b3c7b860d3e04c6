"""A *direction* is a mix of the objectives, which points at a part of the front."""

from functools import lru_cache

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit

# Tuned on ZDT, DTLZ, WFG, UF, pairs of BBOB functions and constrained problems.
_TRADE = 0.01  # each objective counts this much in the others, so that no tiny gain is worth all
_LOOSE_UNTIL = 0.7  # the share of the budget after which an equality has no slack
_UNHURRIED = 10_000  # evaluations that stand for half of a run with no budget


@lru_cache(maxsize=16)
def directions(count: int, objectives: int) -> psokit.Floats:
    """Rows that sum to 1: the corners, and then each as far as can be from all before it."""
    samples = np.random.default_rng(0).dirichlet(np.ones(objectives), 2000 + 10 * count)
    if objectives > 2:  # some must lie on the faces, where the front has its edges
        samples = np.maximum(samples - 0.1 / objectives, 0)
        samples /= samples.sum(axis=1, keepdims=True)
    chosen, gaps = [], np.full(len(samples), np.inf)
    for index in range(count):
        chosen.append(np.eye(objectives)[index] if index < objectives else samples[gaps.argmax()])
        gaps = np.minimum(gaps, ((samples - chosen[-1]) ** 2).sum(axis=1))
    return np.array(chosen)


class NearDirections(psokit.Topology):
    """Neighbours are the particles whose directions, under `by-direction`, are nearest."""

    name = "near-directions"
    reference = "Zhang and Li (2007), MOEA/D"
    objectives_taken = "several"
    never_changes = True

    count: int = Field(default=6, ge=1, description="How many, itself included.")

    def neighbours(
        self, swarm: psokit.Swarm, state: psokit.State, rng: Generator
    ) -> psokit.Neighbours:
        own = directions(swarm.particles, swarm.objectives)
        gaps = (own**2).sum(axis=1) - 2 * own @ own.T
        return psokit.Neighbours.from_table(gaps.argsort(axis=1, kind="stable")[:, : self.count])


class ByDirection(psokit.Ranking):
    """Each particle looks after one part of the front, and may take any good point as its best.

    A point's cost for a particle is its worst objective, weighted by the particle's direction and
    measured from the best values so far. Objectives are scaled by the extent of the front, so their
    units do not matter. No two particles take the same point, and infeasible points come last.
    """

    name = "by-direction"
    reference = "Zhang and Li (2007), MOEA/D"
    objectives_taken = "several"

    alone: float = Field(
        default=0.08,
        ge=0,
        le=1,
        description="The share of the budget during which a particle keeps to its own points.",
    )

    def update(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        pool, count = swarm.pool(), swarm.particles
        progress = swarm.progress_if_known
        if progress is None:
            progress = swarm.evaluations / (swarm.evaluations + _UNHURRIED)
        violation = np.where(psokit.outliers(pool.costs), np.inf, _violation(pool, state, progress))
        feasible = violation == 0
        scores = np.empty((count, 2 * count))
        scores[:] = 1e100 * (1 + np.minimum(violation, 1e100))
        if feasible.any():
            shares = _shares(pool.costs[feasible], state, progress)
            scores[:, feasible] = (shares.T[:, None] * _weights(count, swarm.objectives)).max(
                axis=0
            )
        scores[:, violation == np.inf] = np.inf
        own = np.arange(count)
        if progress < self.alone:
            rows = own + count * (scores[own, own + count] < scores[own, own])
        else:
            rows = _shared_out(scores, rng)
        swarm.cost = scores[own, own + count]
        swarm.choose_bests(pool, rows, scores[own, rows])


@lru_cache(maxsize=16)
def _weights(count: int, objectives: int) -> psokit.Floats:
    """(objectives, particles, 1): what each share is multiplied by."""
    floored = np.maximum(directions(count, objectives), 0.003 * (objectives - 1) ** 2)
    return (np.linalg.norm(floored, axis=1, keepdims=True) / floored).T[:, :, None].copy()  # type: ignore[no-any-return]


def _violation(pool: psokit.Trials, state: psokit.State, progress: float) -> psokit.Floats:
    """An equality has no volume, so it is first met within a band, which narrows."""
    feasibility = pool.judge.feasibility
    if feasibility is None or not feasibility.loose.any():
        return pool.violation
    if "slack" not in state:
        state["slack"] = feasibility.typical_sizes(pool.excess) * feasibility.loose
    first, used = state["slack"], progress / _LOOSE_UNTIL
    slack = first ** (1 - used) * (feasibility.tolerance / 10) ** used if used < 1 else 0.0
    return feasibility.violation(pool.excess, pool.cost, slack)


def _shares(costs: psokit.Floats, state: psokit.State, progress: float) -> psokit.Floats:
    """Costs from the best so far, in units of the front's extent."""
    import moocore

    best = costs.min(axis=0)
    if "first" not in state or not state["first"].all():
        state["first"] = np.median(costs, axis=0) - best
    first = np.where(state["first"] > 0, state["first"], np.where(best, np.abs(best), 1.0))
    rises = costs - best
    shares = rises / state.get("extent", first)
    shares += _TRADE * shares.sum(axis=1, keepdims=True)
    front = rises[moocore.is_nondominated(shares)] if len(rises) > 1 else rises
    extent = front.max(axis=0)
    # Early on, a front that is narrow in one objective has only not yet been found in full.
    least = max(0.5 * (1 - progress) ** 2, 1e-6) * ((extent / first).max() or 1.0) * first
    extent = state["extent"] = np.maximum(extent, least)
    shares = rises / extent + 1.2 * (1 - progress) / len(extent) ** 2
    return shares + _TRADE * shares.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


def _shared_out(scores: psokit.Floats, rng: Generator) -> psokit.Indices:
    """In random order, each particle takes its cheapest point that is still free."""
    scores = np.minimum(scores, 1e300)  # so that any free point beats one that is taken
    rows, taken = scores.argmin(axis=1).tolist(), np.zeros(scores.shape[1])
    for particle in rng.permutation(len(rows)).tolist():
        if taken[rows[particle]]:
            rows[particle] = (scores[particle] + taken).argmin()
        taken[rows[particle]] = np.inf
    return np.array(rows)
