"""Progress bars, on standard error."""

from __future__ import annotations

from time import perf_counter
from typing import Self


class ProgressBar:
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

    def is_due(self) -> bool:
        return perf_counter() >= self._due

    def show(self, share: float, note: str) -> None:
        self._bar.update(self._task, completed=min(share, 1.0), description=note)
        self._due = perf_counter() + 0.1
