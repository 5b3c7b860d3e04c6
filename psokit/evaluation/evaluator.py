"""Getting a batch evaluated: dividing it into tasks, retrying, and placing blame."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from psokit.arrays import Floats
from psokit.config.resolve import Plan
from psokit.engine.ledger import Scores
from psokit.engine.result import show_point
from psokit.errors import ObjectiveError
from psokit.evaluation.choose_pool import open_pool
from psokit.evaluation.failure import Failure
from psokit.evaluation.interrupts import Terminated
from psokit.evaluation.pool import Pool
from psokit.evaluation.scoring import Attempt, Problem

Deliver = Callable[[int, Scores, str | None], bool]
"""Takes the index of a first point, scores, and the cause if it failed. False stops the batch."""

# Points are grouped into tasks of about this long. Here, that is how soon the clock and the
# checkpoint are seen to; in a pool, it hides the cost of a message without idling a worker.
_SERIAL_TASK_SECONDS = 0.05
_POOL_TASK_SECONDS = 0.025


class Task(NamedTuple):
    start: int
    stop: int
    retries: int


class Evaluator:
    def __init__(self, plan: Plan, problem: Problem, while_waiting: Callable[[], None]) -> None:
        self._while_waiting = while_waiting
        config = self._config = plan.config
        self._space, self._problem = plan.space, problem
        self._pool: Pool | None = None
        self._task_size = math.inf if problem.vectorized and config.timeout is None else 1.0
        self._points_timed, self._seconds_timed = 0, 0.0

    def open(self, executor: object) -> None:
        self._pool = open_pool(self._problem, self._config.workers, executor, self._config.timeout)

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()

    def evaluate(self, coordinates: Floats, deliver: Deliver) -> None:
        """Deliver every point's score exactly once, in any order."""
        pool, count = self._pool, len(coordinates)
        attempt = None
        if pool is None and self._task_size >= count:
            scores, failure, seconds = attempt = self._problem(coordinates)
            if failure is None and scores is not None and seconds < _SERIAL_TASK_SECONDS:
                deliver(0, scores, None)
                return
        waiting = deque([Task(0, count, self._config.retries)])
        wanted = attempt is None or self._settle(
            waiting.pop(), attempt, coordinates, waiting, deliver
        )
        if pool is None:
            while waiting and wanted:
                task = self._take(waiting, self._task_size)
                attempt = self._problem(coordinates[task.start : task.stop])
                wanted = self._settle(task, attempt, coordinates, waiting, deliver)
            return
        workers = pool.size()
        while (waiting and wanted) or pool.busy:
            while waiting and wanted and pool.has_room:
                # Tasks shrink to single points as the batch drains, so that workers end together.
                left = (waiting[0].stop - waiting[0].start) / 4
                share = math.ceil((count if self._problem.vectorized else left) / workers)
                task = self._take(waiting, min(self._task_size, share))
                pool.submit(task, coordinates[task.start : task.stop].copy())
            if not (finished := pool.collect()):
                self._while_waiting()
            for task, outcome in finished:
                attempt = (None, outcome, 0.0) if isinstance(outcome, Failure) else outcome
                if not self._settle(task, attempt, coordinates, waiting, deliver):
                    wanted = False
                    pool.withdraw()

    @staticmethod
    def _take(waiting: deque[Task], size: float) -> Task:
        task = waiting.popleft()
        if task.stop - task.start <= size:
            return task
        split = task.start + int(size)
        waiting.appendleft(task._replace(start=split))
        return task._replace(stop=split)

    def _settle(
        self,
        task: Task,
        attempt: Attempt,
        coordinates: Floats,
        waiting: deque[Task],
        deliver: Deliver,
    ) -> bool:
        scores, failure, seconds = attempt
        start, stop, retries = task
        wanted = True
        if scores is not None:
            self._pace(len(scores.values), seconds)
            wanted = deliver(start, scores, None)
            start += len(scores.values)
        if failure is None:
            return wanted
        if isinstance(failure.error, KeyboardInterrupt | Terminated):
            raise failure.error
        if failure.fatal:
            raise self._error(failure, coordinates[start:stop])
        skip = self._config.on_error == "skip"
        if failure.located and start + 1 < stop:
            waiting.appendleft(Task(start + 1, stop, retries))
            stop = start + 1
        if stop - start > 1 and (skip or retries or not self._problem.vectorized):
            # Any of these points may be at fault: halve them until one stands alone.
            middle = (start + stop) // 2
            waiting.extendleft((Task(middle, stop, retries), Task(start, middle, retries)))
        elif retries:
            waiting.appendleft(Task(start, stop, retries - 1))
        elif skip:
            return deliver(start, Scores(np.array([np.nan])), failure.cause) and wanted
        else:
            raise self._error(failure, coordinates[start:stop]) from failure.error
        return wanted

    def _pace(self, points: int, seconds: float) -> None:
        if not self._problem.vectorized and self._config.timeout is None:
            aim = _SERIAL_TASK_SECONDS if self._pool is None else _POOL_TASK_SECONDS
            self._points_timed += points
            self._seconds_timed += seconds
            # The mean too, so that a few quick points do not get slow ones grouped.
            each = max(seconds / points, self._seconds_timed / self._points_timed, 1e-9)
            self._task_size = max(min(aim / each, 4 * self._task_size), 1)

    def _error(self, failure: Failure, coordinates: Floats) -> ObjectiveError:
        points = self._space.points(coordinates)
        where = f"at {show_point(points[0])}"
        if len(points) > 1:
            where = f"on a batch of {len(points)} points, the first {where}"
        error = ObjectiveError(f"{failure.source} failed {where}: {failure.cause}")
        error.point = points[0] if len(points) == 1 else points
        return error
