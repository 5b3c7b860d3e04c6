"""The compiled loops. Each works on the rows from `first` up to `last`.

They repeat NumPy's operations in NumPy's order, without fastmath, and so give the same bits.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psokit import Floats, Indices, Mask
from psokit_numba.compiling import allocating, compiled, prefetch

BEYOND_CACHE = 500_000  # numbers in each of a swarm's arrays
_PART, _AHEAD, _LINE = 64, 512, 8  # numbers; more prefetches at once would queue up
_BLOCK = 2000  # numbers whose draws are made at once

Words = NDArray[np.uint64]
Coefficients = tuple[float, float, float, float]
"""w, c₁ and c₂ for each unit of a draw, and the speed limit as a share of the span."""


class Flight(NamedTuple):
    """What a move needs, and stays the same for a swarm."""

    position: Floats
    velocity: Floats
    best: Floats
    limits: Floats
    """The lower bound, the upper bound and the span: a column for each coordinate, or just one."""
    restitution: float
    absorbs: bool
    draws_per_particle: bool


@compiled
def _sfc64(a: Any, b: Any, c: Any, counter: Any) -> tuple[Any, Any, Any, Any, Any]:
    """A word and the next state of Doty-Humphrey's generator, NumPy's `SFC64`."""
    word = a + b + counter
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    return word, b ^ (b >> np.uint64(11)), c * np.uint64(9), rotated + word, counter + np.uint64(1)


@compiled
def _draw(generator: Words, words: Words, rows: int) -> None:
    a, b, c, counter = generator[0], generator[1], generator[2], generator[3]
    for i in range(rows):
        for j in range(words.shape[1]):
            words[i, j], a, b, c, counter = _sfc64(a, b, c, counter)
    generator[0], generator[1], generator[2], generator[3] = a, b, c, counter


@compiled
def skip_rows(rows: int, generator: Words, width: int) -> None:
    """Advance the generator past the draws of so many rows, each with `width` pairs of them."""
    a, b, c, counter = generator[0], generator[1], generator[2], generator[3]
    for _ in range(rows * ((width + 1) // 2)):
        _, a, b, c, counter = _sfc64(a, b, c, counter)
    generator[0], generator[1], generator[2], generator[3] = a, b, c, counter


@allocating
def room_for_draws(flight: Flight, rows: int) -> tuple[Words, NDArray[np.uint16]]:
    """For so many rows: as the generator's words, and the same as their quarters."""
    width = 1 if flight.draws_per_particle else flight.position.shape[1]
    words = np.empty((rows, (width + 1) // 2), dtype=np.uint64)
    return words, words.view(np.uint16)


@compiled
def _walled(
    x: float, v: float, lower: float, upper: float, restitution: float, absorbs: bool
) -> tuple[float, float]:
    # Selections and no branches, so that the loops around it are vectorised.
    turned = 0.0 if absorbs else v * -restitution
    v = turned if (x < lower) | (x > upper) else v
    x = lower if x < lower else x
    return upper if x > upper else x, v


@compiled
def _limits_at(limits: Floats, j: int) -> tuple[float, float, float]:
    if limits.ndim == 1:
        return limits[0], limits[1], limits[2]
    return limits[0, j], limits[1, j], limits[2, j]


@compiled
def _moved(
    x: float, v: float, limits: Any, speed_limit: float, restitution: float, absorbs: bool
) -> tuple[float, float]:
    lower, upper, span = limits
    top_speed = speed_limit * span
    v = top_speed if v > top_speed else v
    v = -top_speed if v < -top_speed else v
    return _walled(x + v, v, lower, upper, restitution, absorbs)


@compiled
def move_rows(
    first: int,
    last: int,
    flight: Flight,
    coefficients: Coefficients,
    guides: Indices,
    generator: Words,
    room: tuple[Words, NDArray[np.uint16]],
    copy: Floats | None,
) -> None:
    """The inertia move, the speed limit, the walls and any `copy`, in one pass over each row.

    `guides` has a row of the bests for each particle, or one for all.
    """
    (words, draws), size, own = room, flight.position.shape[1], 0
    is_cached = flight.position.size <= BEYOND_CACHE
    for i in range(first, last):
        if not own:  # drawn first, since the generator is serial and the rest can be vectorised
            _draw(generator, words, min(len(words), last - i))
        rows = (
            np.uintp(i),
            np.uintp(guides[min(i, guides.size - 1)]),
            np.uintp(own),
            np.uintp(i - first),
        )
        if is_cached:
            _move_part(0, size, rows, flight, coefficients, draws, copy)
        else:
            for start in range(0, size, _PART):
                end = min(start + _PART, size)
                for at in range(i * size + start + _AHEAD, i * size + end + _AHEAD, _LINE):
                    prefetch(flight.position, at)
                    prefetch(flight.velocity, at)
                    prefetch(flight.best, at)
                _move_part(start, end, rows, flight, coefficients, draws, copy)
        own = own + 1 if own + 1 < len(words) else 0


@compiled
def _move_part(
    start: int,
    end: int,
    rows: tuple[Any, Any, Any, Any],
    flight: Flight,
    coefficients: Coefficients,
    draws: NDArray[np.uint16],
    copy: Floats | None,
) -> None:
    """Some coordinates of a particle. `rows` are those of it, its guide, its draws and its copy."""
    x, v, p, limits, restitution, absorbs, per_particle = flight
    (w, c1, c2, speed_limit), (i, g, own, row) = coefficients, rows
    shared, size = _limits_at(limits, 0), np.uintp(x.shape[1])  # read once, before any write
    # Two loops, as the compiler does not vectorise one that chooses its draws.
    if per_particle:
        c1_r1, c2_r2 = draws[own, 0] * c1, draws[own, 1] * c2
        for j in range(np.uintp(start), np.uintp(end)):
            here, ends = x[i, j], shared if limits.ndim == 1 else _limits_at(limits, j)
            step = v[i, j] * w + (p[i, j] - here) * c1_r1 + (p[g, j] - here) * c2_r2
            here, v[i, j] = _moved(here, step, ends, speed_limit, restitution, absorbs)
            x[i, j] = here
            if copy is not None:
                copy[row, j] = here
    else:
        for j in range(np.uintp(start), np.uintp(end)):
            here, ends = x[i, j], shared if limits.ndim == 1 else _limits_at(limits, j)
            c1_r1, c2_r2 = draws[own, j] * c1, draws[own, size + j] * c2
            step = v[i, j] * w + (p[i, j] - here) * c1_r1 + (p[g, j] - here) * c2_r2
            here, v[i, j] = _moved(here, step, ends, speed_limit, restitution, absorbs)
            x[i, j] = here
            if copy is not None:
                copy[row, j] = here


@compiled
def are_finite(first: int, last: int, position: Floats) -> bool:
    finite, rows = True, position[first:last]
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            finite &= abs(rows[i, j]) < np.inf
    return finite


@compiled
def rows_in_block(dimensions: int) -> int:
    return max(_BLOCK // dimensions, 1)


@allocating
def fly(
    first: int,
    last: int,
    flight: Flight,
    coefficients: Coefficients,
    guides: Indices,
    generator: Words,
    may_overflow: bool,
) -> bool:
    """Move the rows, and say if all end finite. `generator` stands at the draws for `first`."""
    block, finite = rows_in_block(flight.position.shape[1]), True
    room = room_for_draws(flight, block)
    for start in range(first, last, block):
        end = min(start + block, last)
        move_rows(start, end, flight, coefficients, guides, generator, room, None)
        finite &= not may_overflow or are_finite(start, end, flight.position)
    return finite


@compiled
def stop_at_walls(
    first: int,
    last: int,
    position: Floats,
    velocity: Floats,
    lower: Floats,
    upper: Floats,
    restitution: float,
    absorbs: bool,
) -> None:
    for i in range(first, last):
        x, v = position[i], velocity[i]
        for j in range(x.size):
            x[j], v[j] = _walled(x[j], v[j], lower[j], upper[j], restitution, absorbs)


@compiled
def all_inside(first: int, last: int, position: Floats, lower: Floats, upper: Floats) -> bool:
    inside = True
    for i in range(first, last):
        x = position[i]
        for j in range(x.size):
            inside &= (x[j] >= lower[j]) & (x[j] <= upper[j]) & (abs(x[j]) < np.inf)
    return inside


@compiled
def copy_row(source: Floats, row: int, target: Floats, place: int) -> None:
    for j in range(source.shape[1]):  # which is quicker than numba's assignment to a slice
        target[np.uintp(place), j] = source[np.uintp(row), j]


@compiled
def update_bests(
    first: int,
    last: int,
    cost: Floats,
    improved: Mask,
    best_cost: Floats,
    position: Floats,
    best: Floats,
) -> int:
    """Returns the first of these rows with the least best cost."""
    least = first
    for i in range(first, last):
        improved[i] = cost[i] < best_cost[i]
        if improved[i]:
            best_cost[i] = cost[i]
            copy_row(position, i, best, i)
        if best_cost[i] < best_cost[least]:
            least = i
    return least


@compiled
def find_guides(
    starts: Indices,
    indices: Indices,
    cost: Floats,
    violation: Floats | None,
    leader: int,
    guides: Indices,
) -> None:
    """As `swarm.rank` orders them, without sorting: ties go to the leader, then the lower index."""
    for i in range(guides.size):
        guide = np.uintp(indices[starts[i]])
        for place in range(starts[i] + 1, starts[i + 1]):
            k = np.uintp(indices[np.uintp(place)])
            ahead = (cost[k] < cost[guide]) | ((cost[k] == cost[guide]) & (k < guide))
            if violation is not None:
                own, other = violation[k], violation[guide]
                ahead = (own < other) | ((own == other) & ahead)
            guide = k if (guide != np.uintp(leader)) & (ahead | (k == np.uintp(leader))) else guide
        guides[i] = guide
