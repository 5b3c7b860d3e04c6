"""The compiled loops. Each works on the rows from `first` up to `last`.

They repeat NumPy's operations in NumPy's order, without fastmath, and so give the same bits.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from psokit import Floats, Indices, Mask

_BLOCK = 10_000  # numbers
Words = NDArray[np.uint64]
F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    try:
        return numba.njit(nogil=True, cache=True)(function)  # type: ignore[no-any-return]
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(nogil=True)(function)  # type: ignore[no-any-return]


_specialised: dict[Any, Any] = {}


def specialised(kernel: F, *arguments: Any) -> F:
    """A kernel that always gets these types, without numba's look-up of them in each call."""
    key = kernel, *(getattr(argument, "ndim", 0) for argument in arguments)
    if key not in _specialised:
        _specialised[key] = kernel.compile(tuple(map(numba.typeof, arguments)))  # type: ignore[attr-defined]
    return _specialised[key]  # type: ignore[no-any-return]


@compiled
def _sfc64(a: Any, b: Any, c: Any, counter: Any) -> tuple[Any, Any, Any, Any, Any]:
    """A word and the next state of Doty-Humphrey's generator, NumPy's `SFC64`."""
    word = a + b + counter
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    return word, b ^ (b >> np.uint64(11)), c * np.uint64(9), rotated + word, counter + np.uint64(1)


@compiled
def _draw(generator: Words, words: Words) -> None:
    a, b, c, counter = generator[0], generator[1], generator[2], generator[3]
    for j in range(words.size):
        words[j], a, b, c, counter = _sfc64(a, b, c, counter)
    generator[0], generator[1], generator[2], generator[3] = a, b, c, counter


@compiled
def skip_rows(rows: int, generator: Words, width: int) -> None:
    """Advance the generator past the draws of so many rows, each with `width` pairs of them."""
    a, b, c, counter = generator[0], generator[1], generator[2], generator[3]
    for _ in range(rows * ((width + 1) // 2)):
        _, a, b, c, counter = _sfc64(a, b, c, counter)
    generator[0], generator[1], generator[2], generator[3] = a, b, c, counter


@compiled
def _walled(
    x: float, v: float, lower: float, upper: float, restitution: float, absorb: bool
) -> tuple[float, float]:
    # Selections and no branches, so that the loops around it are vectorised.
    turned = 0.0 if absorb else v * -restitution
    v = turned if (x < lower) | (x > upper) else v
    x = lower if x < lower else x
    return upper if x > upper else x, v


@compiled
def _moved(
    x: float, v: float, limits: Floats, j: int, restitution: float, absorb: bool
) -> tuple[float, float]:
    """`limits` has a column for each coordinate, unless they are all alike."""
    if limits.ndim == 1:
        lower, upper, top_speed = limits[0], limits[1], limits[2]
    else:
        lower, upper, top_speed = limits[0, j], limits[1, j], limits[2, j]
    v = top_speed if v > top_speed else v
    v = -top_speed if v < -top_speed else v
    return _walled(x + v, v, lower, upper, restitution, absorb)


@compiled
def rows_in_block(dimensions: int) -> int:
    """Few enough to stay in the cache, and enough to make the cost of each call small."""
    return max(_BLOCK // dimensions, 1)


@compiled
def fly(
    first: int,
    last: int,
    position: Floats,
    velocity: Floats,
    best: Floats,
    leaders: Floats,
    guides: Indices,
    generator: Words,
    limits: Floats,
    restitution: float,
    absorb: bool,
    per_particle: bool,
    w: float,
    c1: float,
    c2: float,
) -> bool:
    """The inertia move, the speed limit and the walls in one pass. True if all ends finite.

    `guides` has a row of `leaders` for each particle, or one for all. `limits` holds the lower
    bound, the upper bound and the top speed. `generator` stands at the draws for row `first`.
    """
    dimensions = position.shape[1]
    width, block = 1 if per_particle else dimensions, rows_in_block(dimensions)
    words = np.empty((min(block, last - first), (width + 1) // 2), dtype=np.uint64)
    draws, finite = words.view(np.uint16), True
    for start in range(first, last, block):
        rows = min(block, last - start)
        # Drawn first, since the generator is serial and the arithmetic can be vectorised.
        _draw(generator, words[:rows].reshape(-1))
        x, v, p = position[start:], velocity[start:], best[start:]
        for i in range(rows):
            g = np.uintp(guides[min(start + i, guides.size - 1)])
            # Two loops, as the compiler does not vectorise one that chooses its draws.
            if per_particle:
                c1_r1, c2_r2 = draws[i, 0] * c1, draws[i, 1] * c2
                for j in range(dimensions):
                    own, social = p[i, j] - x[i, j], leaders[g, j] - x[i, j]
                    step = v[i, j] * w + own * c1_r1 + social * c2_r2
                    x[i, j], v[i, j] = _moved(x[i, j], step, limits, j, restitution, absorb)
            else:
                for j in range(dimensions):
                    own, social = p[i, j] - x[i, j], leaders[g, j] - x[i, j]
                    r1, r2 = draws[i, j], draws[i, np.uintp(dimensions + j)]
                    step = v[i, j] * w + own * (r1 * c1) + social * (r2 * c2)
                    x[i, j], v[i, j] = _moved(x[i, j], step, limits, j, restitution, absorb)
        moved = x[:rows].reshape(-1)
        for j in range(moved.size):
            finite &= abs(moved[j]) < np.inf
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
    absorb: bool,
) -> None:
    for i in range(first, last):
        x, v = position[i], velocity[i]
        for j in range(x.size):
            x[j], v[j] = _walled(x[j], v[j], lower[j], upper[j], restitution, absorb)


@compiled
def all_inside(first: int, last: int, position: Floats, lower: Floats, upper: Floats) -> bool:
    inside = True
    for i in range(first, last):
        x = position[i]
        for j in range(x.size):
            inside &= (x[j] >= lower[j]) & (x[j] <= upper[j]) & (abs(x[j]) < np.inf)
    return inside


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
            for j in range(position.shape[1]):
                best[i, j] = position[i, j]
        if best_cost[i] < best_cost[least]:
            least = i
    return least


@compiled
def best_of_lists(
    starts: Indices, indices: Indices, cost: Floats, violation: Floats, leader: int
) -> Indices:
    """As `swarm.rank` orders them, without sorting: ties go to the leader, then the lower index."""
    guides = np.empty(starts.size - 1, dtype=np.intp)
    for i in range(guides.size):
        guide = indices[starts[i]]
        for k in indices[starts[i] + 1 : starts[i + 1]]:
            ahead = (violation[k], cost[k], k) < (violation[guide], cost[guide], guide)
            if guide != leader and (ahead or k == leader):
                guide = k
        guides[i] = guide
    return guides
