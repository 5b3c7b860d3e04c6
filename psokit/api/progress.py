"""Progress on standard error: a bar in a terminal or a notebook, and plain lines in a log."""

from __future__ import annotations

import sys
from contextlib import suppress
from datetime import timedelta
from time import perf_counter
from typing import Self

FIRST_LINE = 5.0
LONGEST_SILENCE = 300.0
"""Seconds. Between these, each line comes when the time so far has doubled."""


def open_progress(is_asked_for: bool = True) -> Progress:
    """Unless it is asked for, a quick run leaves nothing in a log."""
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return ProgressBar() if is_watched else Progress(is_asked_for)


class Progress:
    """A line now and then, with the time so far, the share that is done and a note."""

    def __init__(self, always_ends: bool) -> None:
        self._started = perf_counter()
        self._due = self._started + FIRST_LINE
        self._wants_last_line = always_ends

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def is_due(self) -> bool:
        return perf_counter() >= self._due

    def show(self, share: float, note: str) -> None:
        if not (self.is_due() or self._wants_last_line) or sys.stderr is None:
            return
        elapsed = perf_counter() - self._started
        self._due = self._started + elapsed + min(elapsed, LONGEST_SILENCE)
        self._wants_last_line = True
        line = f"{timedelta(seconds=round(elapsed))} {min(share, 1.0):4.0%} {note}"
        with suppress(OSError):  # a full disk or a closed pipe must not end the run
            print(line, file=sys.stderr, flush=True)


class ProgressBar(Progress):
    """A bar from 0 to 1, with a note and the time left."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.TimeRemainingColumn(elapsed_when_finished=True),
            console=Console(stderr=True),
            redirect_stdout=False,
            speed_estimate_period=3600,
        )
        self._task = self._bar.add_task("", total=1.0)
        self._due = 0.0

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def show(self, share: float, note: str) -> None:
        self._bar.update(self._task, completed=min(share, 1.0), description=note)
        self._due = perf_counter() + 0.1
