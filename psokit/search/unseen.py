"""Finding points that have not been tried, for a search that proposes only old ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats
from psokit.search.task import Task

_MOST_LOOKS = 2**14  # at points that are not known, but may all break a constraint


def unseen_points(
    task: Task, count: int, is_new: Callable[[bytes], bool], known: int, rng: Generator
) -> Floats:
    """Up to `count` of them, as near the best as they can be found. `known` counts the others."""
    found: dict[bytes, Floats] = {}

    def collect(points: Floats) -> None:
        if task.repair is not None:
            points = points[task.repair.allows(points)]
        for key, point in zip(task.space.keys(points), points, strict=True):
            if is_new(key) and len(found) < count:
                found[key] = point

    for points in _redrawn(task, count, rng):
        collect(points)
        if len(found) == count:
            break
    further = _further(task, count, known, rng)
    while not found and (block := next(further, None)) is not None:
        collect(block)
    return np.array(list(found.values())).reshape(-1, task.dimensions)


def _redrawn(task: Task, count: int, rng: Generator) -> Iterator[Floats]:
    """The best point, with ever more of its variables drawn anew."""
    space, best = task.space, task.now.best.position
    for doublings in range(10):
        shares = rng.random((count << doublings // 2, space.dimensions))
        points = space.range_low + space.span * shares
        if best is not None:
            changed = rng.random((len(points), len(space))) < 2**doublings / len(space)
            points = np.where(changed[:, space.owners], points, best)
        if task.repair is not None:
            task.repair(points)
        yield points


def _further(task: Task, count: int, known: int, rng: Generator) -> Iterator[Floats]:
    space, best = task.space, task.now.best.position
    if best is not None and task.repair is not None:  # one change may mend what another breaks
        for _ in range(_MOST_LOOKS // 256):
            kinds = rng.choice([*space.moves], 257).tolist()
            yield space.varied(space.varied(best, kinds[:1], rng)[0], kinds[1:], rng)
    if space.point_count < math.inf:
        every = islice(space.every_point(), known + _MOST_LOOKS)
        while block := list(islice(every, 4096)):
            yield np.array(block)
    elif best is not None:  # an open range goes on beyond its start
        for doublings in range(40):
            steps = space.span * 2.0**doublings * rng.uniform(-1, 1, (count, space.dimensions))
            yield (best + steps).clip(space.lower, space.upper)
