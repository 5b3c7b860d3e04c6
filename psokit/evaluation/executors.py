"""A pool on the user's own `concurrent.futures.Executor`, which is left open."""

from __future__ import annotations

import multiprocessing
import os
from concurrent.futures import Executor, Future
from queue import Empty, SimpleQueue
from typing import Any

from psokit.config.resolve import workers_of
from psokit.errors import ConfigError, ObjectiveError, summarise
from psokit.evaluation.abandoning import abandoned_when
from psokit.evaluation.parcel import Parcel
from psokit.evaluation.pool import PATIENCE, Finished, Pool


class _Owner:
    """The run that submits, as a thread or a child process sees it."""

    def __init__(self) -> None:
        self.has_left = False

    def is_gone(self) -> bool:
        parent = multiprocessing.parent_process()
        return self.has_left or (parent is not None and not _is_running(parent.pid))


def _is_running(pid: int | None) -> bool:
    # `is_alive` watches a pipe, which a forked sibling keeps open.
    import psutil

    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _evaluate(parcel: Parcel, owner: _Owner, argument: Any) -> Any:
    with abandoned_when(owner.is_gone):
        return parcel(argument)


class ExecutorPool(Pool):
    MOST_SUBMITTED = 4096

    def __init__(self, parcel: Parcel, executor: Any, workers: int) -> None:
        self._size = workers_of(executor, workers)
        self.knows_size = self._size is not None
        self._parcel = parcel
        self._executor: Executor = executor
        self._owner = _Owner()
        self._keys: dict[Future[Any], Any] = {}
        self._ended: SimpleQueue[Future[Any]] = SimpleQueue()

    def size(self) -> int:
        return self._size or os.cpu_count() or 1

    def idle_workers(self) -> int:
        return max(self.size() - len(self._keys), 0) if self.has_room else 0

    @property
    def has_room(self) -> bool:
        return len(self._keys) < self.MOST_SUBMITTED

    @property
    def busy(self) -> bool:
        return bool(self._keys)

    def submit(self, key: Any, argument: Any) -> None:
        try:
            future = self._send(argument)
        except RuntimeError as error:
            raise _broken(error) from error
        self._keys[future] = key
        self._watch(future)

    def _watch(self, future: Any) -> None:
        future.add_done_callback(self._ended.put)

    def _next_ended(self) -> Any:
        try:
            return self._ended.get(timeout=PATIENCE)
        except Empty:
            return None

    def _send(self, argument: Any) -> Any:
        return self._executor.submit(_evaluate, self._parcel, self._owner, argument)

    def collect(self) -> Finished:
        if (future := self._next_ended()) not in self._keys:  # none, or one that was withdrawn
            return []
        key = self._keys.pop(future)
        try:
            return [(key, future.result())]
        except ConfigError:
            raise
        except Exception as error:  # the function returns its own errors, so this is the pool's
            return self._lost(key, error)

    def _lost(self, key: Any, error: Exception) -> Finished:
        raise _broken(error) from error

    def withdraw(self) -> None:
        for future in list(self._keys):
            future.cancel()
            if future.cancelled():
                del self._keys[future]

    def close(self) -> None:
        self.withdraw()
        self._owner.has_left = True


def _broken(error: Exception) -> ObjectiveError:
    return ObjectiveError(f"the executor failed, and psokit cannot restart it: {summarise(error)}")
