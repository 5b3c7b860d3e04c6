"""Timing each point of a job, at almost no cost where they are quick."""

from __future__ import annotations

from time import perf_counter

import numpy as np

from psokit.arrays import Floats

_LAP = 1e-3  # seconds; points that are quicker share the time of their lap
_LONGEST_JOB = 0.1


class Stopwatch:
    """After each point, the caller calls `lap` if the clock has passed `due`."""

    __slots__ = ("_count", "_last", "_seconds", "_started", "due")

    def __init__(self, started: float) -> None:
        self._started = self._last = started
        self.due = started + _LAP
        self._count = 0
        self._seconds: list[float] = []

    def lap(self, count: int) -> bool:
        """Note that `count` points are done. Returns whether the job has run long enough."""
        now, points = perf_counter(), count - self._count
        took = now - self._last
        share = min(took, 2 * _LAP) / points  # only the last of them can have been slow
        self._seconds += [*[share] * (points - 1), took - share * (points - 1)]
        self._count, self._last, self.due = count, now, now + _LAP
        return now - self._started > _LONGEST_JOB

    def seconds(self, count: int, has_failed: bool) -> Floats | float:
        rest = count - self._count
        took = perf_counter() - self._last
        share = min(took, _LAP) / (rest + has_failed) if rest else 0.0
        return np.array(self._seconds + [share] * rest) if self._count else share
