"""Whole iterations, with the objective inside the loop.

A *sweep* moves a few rows, evaluates them and updates their bests while they are in the cache.
Its `progress` says where it stands, so that an iteration can be finished after an exception.
"""

from typing import Any, NamedTuple

import numpy as np

from psokit import Floats, Indices, Mask
from psokit_numba.compiling import allocating, compiled
from psokit_numba.kernels import (
    Coefficients,
    Flight,
    Words,
    are_finite,
    copy_row,
    find_guides,
    move_rows,
    room_for_draws,
    rows_in_block,
)

MOVED, EVALUATED, DONE, LEADER = range(4)  # the places in `progress`
OF_POINT, OF_BATCH, CALLBACK = 1, 2, 3
"""The kinds of function. Each is passed as an array with so many axes, which its type tells."""


class Sweep(NamedTuple):
    flight: Flight
    generator: Words
    may_overflow: bool
    points: Floats
    """The objective's copy of the rows that have just moved."""
    sign: float
    best_cost: Floats
    improved: Mask
    lists: tuple[Indices, Indices]
    """The `starts` and `indices` of the neighbours. They are empty where all are neighbours."""
    guides: Indices
    last_follower: Indices
    """The last row that each particle guides. Its best must not change before that has moved."""
    ready: Any
    """Room for the rows whose bests are to be replaced now: twice as many as the `points`."""
    progress: Indices


@compiled
def _evaluate(
    function: Any, args: Any, kind: Floats, points: Floats, values: Floats, progress: Indices
) -> bool:
    """A callback fills in the values itself, and says whether it could."""
    if kind.ndim == CALLBACK:
        return function() == 1  # type: ignore[no-any-return]
    if kind.ndim == OF_BATCH:
        return _evaluate_batch(function, args, points[: len(values)], values, progress)
    before = progress[EVALUATED]
    for i in range(len(values)):
        values[i] = function(points[i], *args)
        progress[EVALUATED] = before + i + 1
    return True


@allocating
def _evaluate_batch(
    function: Any, args: Any, points: Floats, values: Floats, progress: Indices
) -> bool:
    returned = function(points, *args)
    if len(returned) != len(values):
        return False
    for i in range(len(values)):
        values[i] = returned[i]
    progress[EVALUATED] += len(values)
    return True


@compiled
def _choose_guides(sweep: Sweep) -> None:
    guides, last_follower, leader = sweep.guides, sweep.last_follower, sweep.progress[LEADER]
    if len(sweep.lists[0]):
        find_guides(sweep.lists[0], sweep.lists[1], sweep.best_cost, None, leader, guides)
        for i in range(len(guides)):
            last_follower[i] = 0
        for i in range(len(guides)):
            last_follower[np.uintp(guides[i])] = i
    else:
        last_follower[guides[0]], guides[0] = 0, leader
    last_follower[leader] = len(last_follower)  # so that a broken iteration leaves it as it was


@compiled
def _update_bests(first: int, last: int, sweep: Sweep, values: Floats) -> None:
    """Of these rows, unless a later one follows them; and of those that waited for these."""
    position, best, best_cost = sweep.flight.position, sweep.flight.best, sweep.best_cost
    guides, last_follower, improved = sweep.guides, sweep.last_follower, sweep.improved
    ready, count = sweep.ready, 0
    # Listed with no branches, since the processor cannot guess which rows have improved.
    for i in range(np.uintp(first), np.uintp(last)):
        improved[i] = sweep.sign * values[i] < best_cost[i]  # which NaN is not
        ready[np.uintp(count)] = i
        count += improved[i] & (last_follower[i] <= np.intp(i))
    if len(guides) > 1:
        for i in range(np.uintp(first), np.uintp(last)):
            g = ready[np.uintp(count)] = np.uintp(guides[i])
            count += (last_follower[g] == np.intp(i)) & (g < i) & improved[g]
    for i in ready[:count]:
        best_cost[i] = sweep.sign * values[i]
        copy_row(position, i, best, i)


@compiled
def _sweep(
    sweep: Sweep,
    function: Any,
    args: Any,
    kind: Floats,
    coefficients: Coefficients,
    room: Any,
    values: Floats,
) -> bool:
    """One iteration. It breaks off at a position that is not finite, or an unusual result."""
    flight, points, progress = sweep.flight, sweep.points, sweep.progress
    _choose_guides(sweep)
    progress[EVALUATED] = 0
    for start in range(0, len(values), len(points)):
        end = progress[MOVED] = min(start + len(points), len(values))
        move_rows(start, end, flight, coefficients, sweep.guides, sweep.generator, room, points)
        if sweep.may_overflow and not are_finite(start, end, flight.position):
            return False
        if not _evaluate(function, args, kind, points, values[start:end], progress):
            return False
        _update_bests(start, end, sweep, values)
    leader = progress[LEADER]
    if sweep.improved[leader]:
        sweep.best_cost[leader] = sweep.sign * values[leader]
        copy_row(flight.position, leader, flight.best, leader)
    return True


@allocating
def sweeps(
    sweep: Sweep,
    function: Any,
    args: Any,
    kind: Floats,
    coefficients: Floats,
    outputs: tuple[Floats, Floats, Floats],
    limits: tuple[float, int, int, Mask],
) -> bool:
    """Iterations, with the outputs and the limits of an order. False if one breaks off.

    `coefficients` has a row for each iteration, or one for all.
    """
    (values, positions, records), (target, patience, stall, is_due) = outputs, limits
    position, best_cost, progress = sweep.flight.position, sweep.best_cost, sweep.progress
    room = room_for_draws(sweep.flight, min(len(sweep.points), rows_in_block(position.shape[1])))
    record = best_cost[progress[LEADER]]
    for done in range(len(records)):
        row = coefficients[min(done, len(coefficients) - 1)]
        now, own = (row[0], row[1], row[2], row[3]), values[min(done, len(values) - 1)]
        if not _sweep(sweep, function, args, kind, now, room, own):
            return False
        if done < len(positions):
            for i in range(len(position)):
                copy_row(position, i, positions[done], i)
        stall += 1
        for i in range(len(best_cost)):
            if best_cost[i] < record:
                progress[LEADER], record, stall = i, best_cost[i], 0
        records[done], progress[DONE] = record, done + 1
        if record <= target or stall >= patience or is_due[0]:
            break
    return True
