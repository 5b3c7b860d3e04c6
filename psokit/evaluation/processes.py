"""A pool of worker processes on loky.

Each worker has an executor to itself. A death or a timeout then costs exactly one task, and is
blamed on it alone.
"""

from __future__ import annotations

import math
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import Future, wait
from queue import Empty, SimpleQueue
from time import monotonic, sleep
from typing import Any

import loky.process_executor
from loky.process_executor import TerminatedWorkerError

from psokit.errors import ObjectiveError, summarise
from psokit.evaluation.failure import Failure
from psokit.evaluation.interrupts import SIGNAL_DELAY, Terminated
from psokit.evaluation.parcel import Parcel
from psokit.evaluation.pool import PATIENCE, Finished, Pool
from psokit.windows_job import WindowsJob, join_job

GRACE = 0.5
"""Seconds that an evaluation gets to clean up, between SIGTERM and SIGKILL."""

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)

# Ends a worker's process group when the parent's end of a pipe closes, as it does on kill -9.
# It is a process, since a thread could not run beside an objective that holds the GIL.
_TETHER = f"""
import os, signal, sys, time
for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
    signal.signal(number, signal.SIG_IGN)
sys.stdin.read()
os.killpg(0, signal.SIGTERM)
time.sleep({GRACE})
os.killpg(0, signal.SIGKILL)
"""

_MOST_RESENDS = 2  # of a task whose worker was signalled, in case the objective does that itself

_parcel: Parcel
_tether: subprocess.Popen[bytes]
_is_evaluating = _was_signalled = False


class _Signalled(Exception):
    """A signal broke off a task, through no fault of its own."""


def _set_up_worker(parcel: Parcel, lifeline: Any) -> None:
    global _parcel, _tether
    _parcel = parcel
    # loky takes a worker that grows by 300 MB for a leak, and a large model is none.
    vars(loky.process_executor)["_MAX_MEMORY_LEAK_SIZE"] = math.inf
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the console's Ctrl-C is for the parent
        join_job(lifeline)
        return
    os.setsid()  # also keeps the terminal's Ctrl-C for the parent
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, _break_off)
    _tether = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _TETHER],
        stdin=lifeline.fileno(),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def _break_off(*_: object) -> None:
    """A scheduler signals each process of a job, in any order. Only the parent ends a worker."""
    global _was_signalled
    if _is_evaluating:
        _was_signalled = True
        raise Terminated


def _open_parcel() -> None:
    _parcel.open()


def _evaluate(argument: Any) -> Any:
    global _is_evaluating, _was_signalled
    try:
        _is_evaluating, _was_signalled = True, False
        return _parcel(argument)
    finally:
        _is_evaluating = False
        if _was_signalled:  # whatever the objective has made of that
            raise _Signalled("its worker was stopped by a signal")


class _Worker:
    def __init__(self, parcel: Parcel, env: dict[str, str], ended: SimpleQueue[_Worker]) -> None:
        self._lifeline: Any
        self._far_end: Any
        if sys.platform == "win32":
            self._lifeline = WindowsJob(may_break_away=True)
            self._far_end = self._lifeline.name
        else:
            self._far_end, self._lifeline = multiprocessing.Pipe(duplex=False)
        self._executor = loky.ProcessPoolExecutor(
            1, initializer=_set_up_worker, initargs=(parcel, self._far_end), env=env
        )
        self._ended = ended
        self.key: Any = None
        self.argument: Any = None
        self.resends = 0
        self.deadline = math.inf
        self.free = False
        self.is_starting = True
        self.start(_open_parcel)  # so that no timeout runs while it imports

    def start(self, function: Any, *arguments: Any) -> None:
        self.future: Future[Any] = self._executor.submit(function, *arguments)
        self.free = False
        self.future.add_done_callback(lambda _: self._ended.put(self))

    def cut_loose(self) -> None:
        self._lifeline.close()

    def end(self) -> None:
        if self.key is not None:
            self.cut_loose()
            wait([self.future], timeout=GRACE)
        # An idle worker leaves in its own time, and so flushes what the objective wrote.
        self._executor.shutdown(kill_workers=not self.free)
        self.cut_loose()
        if sys.platform != "win32":
            self._far_end.close()


class ProcessPool(Pool):
    def __init__(self, parcel: Parcel, workers: int, timeout: float | None) -> None:
        parcel.pack()
        cores = loky.cpu_count()
        size = cores if workers == -1 else workers
        threads = str(max(cores // size, 1))
        self._env = {name: os.environ.get(name, threads) for name in _THREAD_LIMITS}
        self._parcel, self._timeout = parcel, timeout or math.inf
        self._ended: SimpleQueue[_Worker] = SimpleQueue()
        self._workers = [self._hire() for _ in range(size)]

    def size(self) -> int:
        return len(self._workers)

    def idle_workers(self) -> int:
        return sum(worker.free for worker in self._workers)

    def _hire(self) -> _Worker:
        return _Worker(self._parcel, self._env, self._ended)

    def _replace(self, worker: _Worker) -> _Worker:
        worker.end()
        successor = self._workers[self._workers.index(worker)] = self._hire()
        return successor

    @property
    def has_room(self) -> bool:
        return any(worker.free for worker in self._workers)

    @property
    def busy(self) -> bool:
        return any(worker.key is not None for worker in self._workers)

    def submit(self, key: Any, argument: Any) -> None:
        self._send(next(worker for worker in self._workers if worker.free), key, argument, 0)

    def _send(self, worker: _Worker, key: Any, argument: Any, resends: int) -> None:
        try:
            worker.start(_evaluate, argument)
            worker.deadline = monotonic() + self._timeout
        except TerminatedWorkerError:  # it died while idle, through no point's fault
            worker = self._replace(worker)
        worker.key, worker.argument, worker.resends = key, argument, resends

    def collect(self) -> Finished:
        first = min(self._workers, key=lambda worker: worker.deadline)
        patience = min(max(first.deadline - monotonic(), 0), PATIENCE)
        try:
            worker = self._ended.get(timeout=patience)
        except Empty:
            if monotonic() < first.deadline:
                return []
            self._replace(first)
            return [(first.key, Failure(f"it timed out after {self._timeout:g} s"))]
        if worker not in self._workers:
            return []
        key, error = worker.key, worker.future.exception()
        if error is not None and worker.is_starting:
            raise ObjectiveError(f"a worker could not start: {summarise(error)}") from error
        was_starting, worker.is_starting = worker.is_starting, False
        is_signalled = isinstance(error, _Signalled)
        if (was_starting and key is not None) or (is_signalled and worker.resends < _MOST_RESENDS):
            sleep(SIGNAL_DELAY * is_signalled)
            self._send(worker, key, worker.argument, worker.resends + is_signalled)
            return []
        if error is None:
            worker.key, worker.deadline, worker.free = None, math.inf, True
            return [] if key is None else [(key, worker.future.result())]
        self._replace(worker)
        if isinstance(error, TerminatedWorkerError):
            sleep(SIGNAL_DELAY)
            return [(key, Failure("its worker process died", error))]
        return [(key, Failure(str(error) if is_signalled else summarise(error), error))]

    def withdraw(self) -> None:
        """Nothing waits here: a task is only taken when a worker is free."""

    def close(self) -> None:
        for worker in self._workers:
            if worker.key is not None:
                worker.cut_loose()
        for worker in self._workers:
            worker.end()
