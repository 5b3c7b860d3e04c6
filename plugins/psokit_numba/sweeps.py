"""Whole iterations, with a compiled objective inside the loop.

A *sweep* moves a few rows, evaluates them and updates their bests while they are in the cache.
Its `progress` says where it stands, so that an iteration can be finished after an exception.
"""

from typing import Any

import numpy as np

from psokit import Floats, Indices, Mask
from psokit_numba.kernels import Words, compiled, fly, rows_in_block, update_bests

MOVED, EVALUATED, DONE, LEADER = range(4)  # the places in `progress`
Arrays = tuple[Floats, Floats, Floats, Floats, Floats, Mask]
"""The positions, velocities, best positions, costs and best costs, and `improved`."""


@compiled
def _copy(source: Floats, target: Floats) -> None:
    for j in range(source.size):  # which is quicker than numba's assignment to a slice
        target[j] = source[j]


@compiled
def _evaluate(
    function: Any, args: Any, points: Floats, spare: Floats, values: Floats, progress: Indices
) -> bool:
    """The function gets a copy in `spare`: a row of it, or a block. False if it miscounts."""
    if spare.ndim == 1:
        for i in range(len(points)):
            for j in range(spare.size):
                spare[j] = points[i, j]
            values[i] = function(spare, *args)
            progress[EVALUATED] += 1
        return True
    _copy(points.reshape(-1), spare.reshape(-1))
    returned = function(spare[: len(points)], *args)
    if len(returned) != len(values):
        return False
    _copy(returned, values)
    progress[EVALUATED] += len(values)
    return True


@compiled
def sweep(
    shared: tuple[Any, Floats, Arrays, Floats, Words, Any, float, Indices],
    function: Any,
    values: Floats,
) -> int:
    """One iteration. Returns the first row with the least best cost.

    It breaks off with -1 at a position that is not finite, or if the function miscounts.
    """
    args, spare, arrays, guide, generator, settings, sign, progress = shared
    position, velocity, best, cost, best_cost, improved = arrays
    least, leader, block = 0, np.zeros(1, dtype=np.intp), rows_in_block(best.shape[1])
    progress[EVALUATED], last = 0, len(best)
    for start in range(0, last, block):
        end = progress[MOVED] = min(start + block, last)
        if not fly(start, end, position, velocity, best, guide, leader, generator, *settings):
            return -1
        if not _evaluate(function, args, position[start:end], spare, values[start:end], progress):
            return -1
        for i in range(start, end):
            cost[i] = np.inf if np.isnan(values[i]) else sign * values[i]
        own = update_bests(start, end, cost, improved, best_cost, position, best)
        least = own if best_cost[own] < best_cost[least] else least
    return least


@compiled
def sweeps(
    shared: tuple[Any, Floats, Arrays, Floats, Words, Any, float, Indices],
    function: Any,
    outputs: tuple[Floats, Floats, Floats],
    limits: tuple[float, int, int, Mask],
) -> int:
    """Iterations, with the outputs and the limits of an order. Returns -1 if one breaks off."""
    _, _, (position, _, best, _, best_cost, _), guide, _, _, _, progress = shared
    (values, positions, records), (target, patience, stall, is_due) = outputs, limits
    record = best_cost[progress[LEADER]]
    for done in range(len(records)):
        least = sweep(shared, function, values[min(done, len(values) - 1)])
        if least < 0:
            return -1
        if done < len(positions):
            _copy(position.reshape(-1), positions[done].reshape(-1))
        stall += 1
        if best_cost[least] < record:
            progress[LEADER], record, stall = least, best_cost[least], 0
            _copy(best[least], guide[0])
        records[done], progress[DONE] = record, done + 1
        if record <= target or stall >= patience or is_due[0]:
            break
    return 0
