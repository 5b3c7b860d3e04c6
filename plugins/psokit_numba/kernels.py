"""The compiled loops. Each works on the rows from `first` up to `last`.

They repeat NumPy's operations in NumPy's order, without fastmath, and so give the same bits.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from psokit import Floats, Indices, Mask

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
    if kernel not in _specialised:
        _specialised[kernel] = kernel.compile(tuple(map(numba.typeof, arguments)))  # type: ignore[attr-defined]
    return _specialised[kernel]  # type: ignore[no-any-return]


@compiled
def _sfc64(a: Any, b: Any, c: Any, counter: Any) -> tuple[Any, Any, Any, Any, Any]:
    """A word and the next state of Doty-Humphrey's generator, NumPy's `SFC64`."""
    word = a + b + counter
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    return word, b ^ (b >> np.uint64(11)), c * np.uint64(9), rotated + word, counter + np.uint64(1)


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
def _limited(v: float, top_speed: float) -> float:
    v = top_speed if v > top_speed else v
    return -top_speed if v < -top_speed else v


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

    `guides` has a row of `leaders` for each particle, or one for all. `limits` has rows for the
    lower bound, the upper bound and the top speed. `generator` stands at the draws for `first`.
    """
    dimensions = position.shape[1]
    lower, upper, top_speed = limits[0], limits[1], limits[2]
    width = 1 if per_particle else dimensions
    words = np.empty((width + 1) // 2, dtype=np.uint64)
    r1, r2 = words.view(np.uint16), words.view(np.uint16)[width:]
    a, b, c, counter = generator[0], generator[1], generator[2], generator[3]
    finite = True
    for i in range(first, last):
        # Drawn first, since the generator is serial and the arithmetic can be vectorised.
        for j in range(words.size):
            words[j], a, b, c, counter = _sfc64(a, b, c, counter)
        x, v, p, g = position[i], velocity[i], best[i], leaders[guides[min(i, guides.size - 1)]]
        # Two loops, as the compiler does not vectorise one that chooses its draws.
        if per_particle:
            c1_r1, c2_r2 = r1[0] * c1, r2[0] * c2
            for j in range(dimensions):
                step = v[j] * w + (p[j] - x[j]) * c1_r1 + (g[j] - x[j]) * c2_r2
                step = _limited(step, top_speed[j])
                new, v[j] = _walled(x[j] + step, step, lower[j], upper[j], restitution, absorb)
                x[j] = new
                finite &= abs(new) < np.inf
        else:
            for j in range(dimensions):
                step = v[j] * w + (p[j] - x[j]) * (r1[j] * c1) + (g[j] - x[j]) * (r2[j] * c2)
                step = _limited(step, top_speed[j])
                new, v[j] = _walled(x[j] + step, step, lower[j], upper[j], restitution, absorb)
                x[j] = new
                finite &= abs(new) < np.inf
    generator[0], generator[1], generator[2], generator[3] = a, b, c, counter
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
