"""How busy the workers of a synchronous run were, and what kept them from being busier."""

from __future__ import annotations

import math
from time import perf_counter

_WORTH_A_REMARK = 1.0  # seconds


class Usage:
    def __init__(self) -> None:
        self._workers = 1
        self._batches = self._points = 0
        self._places = 0  # for points, had every round of every batch been full
        self._first_start = math.inf
        self._busy = 0.0
        self._needed = 0.0  # by earlier batches, had nothing but their evaluations taken time
        self._longest = self._even = 0.0  # this batch's slowest job, and its work shared evenly

    def add_batch(self, points: int, workers: int) -> None:
        self._workers = workers
        self._batches += 1
        self._points += points
        self._places += workers * math.ceil(points / workers)
        self._needed += max(self._longest, self._even)
        self._longest = self._even = 0.0

    def add_job(self, seconds: float) -> None:
        if seconds > 0:  # from the first evaluation on, so that starting the workers is left out
            self._first_start = min(self._first_start, perf_counter() - seconds)
            self._busy += seconds
            self._longest = max(self._longest, seconds)
            self._even += seconds / self._workers

    def remark(self) -> str:
        """A sentence for the result's message, if the workers were mostly idle."""
        elapsed = perf_counter() - self._first_start
        if self._workers < 2 or elapsed < _WORTH_A_REMARK:
            return ""
        share = self._busy / (self._workers * elapsed)
        if share >= 0.5 or self._busy < 0.5 * elapsed:  # the points were not what was slow
            return ""
        # The share is the product of three, and the smallest of them is the cause.
        filled = self._points / self._places
        evaluating = (self._needed + max(self._longest, self._even)) / elapsed
        even = share / (filled * evaluating)
        if filled <= min(even, evaluating):
            why = (
                f"a batch had {self._points / self._batches:.3g} points on average. Give fewer "
                "workers, or asynchronous=True"
            )
        elif even <= evaluating:
            why = "with asynchronous=True, none waits for a slow point"
        else:
            why = "most of it went into proposing points, or sending them and waiting for a start"
        return f"The {self._workers} workers were busy for only {share:.0%} of the time: {why}."
