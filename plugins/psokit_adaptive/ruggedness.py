"""Telling early whether a problem is rugged, from how the first swarm fares.

A swarm gains slowly where there is no trend to follow, but also in a narrow valley. The midpoints
of its better points tell which: in one valley none is worse than both of its ends.
"""

import numpy as np
from numpy.random import Generator

import psokit
from psokit_adaptive.endings import Key, key_of

# Tuned on BBOB and four spacecraft trajectories.
ITERATIONS = range(9, 15)
_ON_A_TREND = 0.7  # the share of the particles that then beat the swarm's early best
_IN_A_VALLEY = 0.2  # the share of the midpoints that are worse than all their ends


def is_slow(swarm: psokit.Swarm, state: psokit.State) -> bool:
    """It is true in one iteration at most. Points that the swarm was given set no standard."""
    if swarm.iteration <= 1 and not state.get("is_tested"):
        own = slice(swarm.given * (swarm.iteration == 0), None)
        keys = [*zip(swarm.violation[own].tolist(), swarm.cost[own].tolist(), strict=True)]
        best = min([*keys, tuple(state.get("early_best", (np.inf, np.inf)))])
        state["early_best"], state["gains"] = np.array(best), 0.0
    if swarm.iteration not in ITERATIONS or "gains" not in state:
        return False
    state["gains"] += 1 - _share_worse(swarm, state["early_best"], or_equal=True)
    if swarm.iteration < ITERATIONS[-1]:
        return False
    state["is_tested"] = True
    return bool(state.pop("gains") < _ON_A_TREND * len(ITERATIONS))


def midpoints(swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> psokit.NewSwarm:
    """The same swarm anew, between pairs of its better points."""
    better = swarm.order[: max(swarm.particles // 2, 2)]
    state["worst_end"] = np.array(key_of(swarm, better.item(-1)))
    first = rng.integers(len(better), size=swarm.particles)
    second = (first + rng.integers(1, len(better), size=swarm.particles)) % len(better)
    ends = swarm.best_position[better]
    return psokit.NewSwarm(swarm.particles, position=(ends[first] + ends[second]) / 2)


def are_hills_between(swarm: psokit.Swarm, state: psokit.State) -> bool:
    """For the swarm at the `midpoints`, once."""
    return "worst_end" in state and _share_worse(swarm, state.pop("worst_end")) > _IN_A_VALLEY


def _share_worse(swarm: psokit.Swarm, key: Key, or_equal: bool = False) -> float:
    violation, cost = key
    is_worse = (swarm.cost >= cost if or_equal else swarm.cost > cost) & (
        swarm.violation >= violation
    )
    return float((is_worse | (swarm.violation > violation)).mean())
