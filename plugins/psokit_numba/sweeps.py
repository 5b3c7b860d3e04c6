"""Whole iterations, with a compiled objective inside the loop.

A *sweep* moves a few rows, evaluates them and updates their bests while they are in the cache.
"""

from typing import Any

import numpy as np

from psokit import Floats, Mask
from psokit_numba.kernels import Words, compiled, fly, update_bests


@compiled
def _evaluate(function: Any, args: Any, points: Floats, spare: Floats, values: Floats) -> bool:
    """The function gets a copy in `spare`: a row of it, or a block. False if it miscounts."""
    if spare.ndim == 1:
        for i in range(len(points)):
            for j in range(spare.size):
                spare[j] = points[i, j]
            values[i] = function(spare, *args)
        return True
    source, target = points.reshape(-1), spare.reshape(-1)
    for j in range(source.size):
        target[j] = source[j]
    returned = function(spare[: len(points)], *args)
    for i in range(min(len(returned), len(values))):
        values[i] = returned[i]
    return len(returned) == len(values)


@compiled
def sweep(
    first: int,
    last: int,
    function: Any,
    args: Any,
    spare: Floats,
    block: int,
    swarm: tuple[Floats, Floats, Floats, Floats, Floats, Mask],
    guide: Floats,
    generator: Words,
    settings: Any,
    sign: float,
    values: Floats,
) -> int:
    """One iteration for these rows. Returns the first with the least best cost.

    If a position is not finite or the function fails, it only moves the rest, and returns -1.
    """
    position, velocity, best, cost, best_cost, improved = swarm
    least, leader = first, np.zeros(1, dtype=np.intp)
    for start in range(first, last, block):
        end = min(start + block, last)
        is_sound = fly(start, end, position, velocity, best, guide, leader, generator, *settings)
        if is_sound and least >= 0:
            is_sound = _survives(function, args, position[start:end], spare, values[start:end])
        if not is_sound or least < 0:
            least = -1
            continue
        for i in range(start, end):
            cost[i] = np.inf if np.isnan(values[i]) else sign * values[i]
        own = update_bests(start, end, cost, improved, best_cost, position, best)
        least = own if best_cost[own] < best_cost[least] else least
    return least


@compiled
def _survives(function: Any, args: Any, points: Floats, spare: Floats, values: Floats) -> bool:
    try:
        return _evaluate(function, args, points, spare, values)
    except Exception:  # the ordinary path meets it again, and reports it
        return False


@compiled
def sweeps(
    function: Any,
    args: Any,
    spare: Floats,
    block: int,
    swarm: tuple[Floats, Floats, Floats, Floats, Floats, Mask],
    guide: Floats,
    generator: Words,
    settings: Any,
    sign: float,
    values: Floats,
    positions: Floats,
    records: Floats,
    leader: int,
    target: float,
    patience: int,
    stall: int,
) -> tuple[int, int, bool]:
    """As many iterations as there are `records`, which get the leader's cost after each.

    `values` and `positions` get a row for each iteration, as far as they go. Returns the count of
    whole iterations, the leader, and whether a further one was moved but not evaluated.
    """
    position, _, best, _, best_cost, _ = swarm
    record = best_cost[leader]
    for done in range(len(records)):
        own = values[min(done, len(values) - 1)]
        least = sweep(
            0, len(best), function, args, spare, block, swarm, guide, generator, settings, sign, own
        )
        if least < 0:
            return done, leader, True
        if done < len(positions):
            source, copy = position.reshape(-1), positions[done].reshape(-1)
            for j in range(source.size):
                copy[j] = source[j]
        stall += 1
        if best_cost[least] < record:
            leader, record, stall = least, best_cost[least], 0
            for j in range(best.shape[1]):
                guide[0, j] = best[leader, j]
        records[done] = record
        if record <= target or stall >= patience:
            return done + 1, leader, False
    return len(records), leader, False
