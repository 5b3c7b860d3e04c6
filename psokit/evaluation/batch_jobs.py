"""A pool on an executor such as submitit's, whose jobs can only be asked whether they are done."""

from __future__ import annotations

from time import monotonic, sleep
from typing import Any

from psokit.errors import summarise
from psokit.evaluation.executors import ExecutorPool
from psokit.evaluation.failure import Failure
from psokit.evaluation.pool import PATIENCE, Finished

_POLL = 0.1  # seconds; each look may be a call to a shared file system
_SHOWN = 500  # characters from either end of an error, which may quote a job's whole log


class BatchJobPool(ExecutorPool):
    abandons = True

    @property
    def has_room(self) -> bool:
        # Nothing else limits how many jobs run at once.
        return len(self._keys) < (self._size or self.MOST_SUBMITTED)

    def _watch(self, future: Any) -> None:
        """There is no callback to add."""

    def _next_ended(self) -> Any:
        deadline = monotonic() + PATIENCE
        while (job := next((each for each in self._keys if each.done()), None)) is None:
            if monotonic() >= deadline:
                break
            sleep(_POLL)
        return job

    def _lost(self, key: Any, error: Exception) -> Finished:
        """A job that ran out of time or memory fails alone."""
        why = summarise(error).strip()
        if len(why) > 2 * _SHOWN:
            why = f"{why[:_SHOWN]}\n...\n{why[-_SHOWN:]}"
        return [(key, Failure(f"its job gave no result: {why}"))]

    def withdraw(self) -> None:
        while self._keys:
            job, _ = self._keys.popitem()
            if not job.done():
                job.cancel()
