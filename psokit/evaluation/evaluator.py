"""The *evaluator* turns trials into results: it divides them into jobs, retries, and places blame.

It calls nothing back. Trials are submitted, and collected with their results in any order.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from psokit.arrays import Floats
from psokit.config.model import Config
from psokit.engine.result import show_point
from psokit.errors import ObjectiveError
from psokit.evaluation.choose_pool import open_pool
from psokit.evaluation.failure import Failure
from psokit.evaluation.interrupts import Terminated
from psokit.evaluation.pool import Pool
from psokit.evaluation.scoring import Attempt, Scorer
from psokit.problem.judge import Judge
from psokit.problem.trials import Trials

# Points are grouped into jobs of about this long. Here, that is how soon the clock and the
# checkpoint are seen to; in a pool, it hides the cost of a message without idling a worker.
_SERIAL_JOB_SECONDS = 0.05
_POOL_JOB_SECONDS = 0.025
_MOST_MISCOUNTS = 5


@dataclass(slots=True, eq=False)
class _Job:
    trials: Trials
    retries: int


class Evaluator:
    def __init__(self, config: Config, scorer: Scorer) -> None:
        self._config, self._scorer = config, scorer
        self._score = scorer.__call__
        self.room = math.inf
        """How many more trials it wants now. It takes one batch at a time."""
        self.is_hopeless = False
        """Whether the objective has only ever given the wrong number of values."""
        self._miscounts = 0.0
        self._pool: Pool | None = None
        self._fresh: Trials | None = None  # submitted, and not yet made into jobs
        self._waiting: deque[_Job] = deque()
        self._job_size = math.inf if scorer.vectorized and config.timeout is None else 1.0
        self._batch_size, self._workers = 0, 1
        self._points_timed, self._seconds_timed = 0, 0.0

    def open(self) -> None:
        config = self._config
        self._pool = open_pool(self._scorer, config.workers, config.executor, config.timeout)

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()

    def submit(self, trials: Trials | None) -> None:
        if trials is not None:
            self._fresh, self.room = trials, 0

    def collect(self) -> Iterable[Trials]:
        """The trials that are ready. It waits for some, but only briefly if others do the work."""
        fresh, self._fresh = self._fresh, None
        if fresh is None or self._pool is not None or fresh.size > self._job_size:
            return self._making_room(self._work(fresh))
        # A whole batch in one call, with no copy.
        results, _, seconds = attempt = self._score(fresh.position)
        if (
            results is not None
            and len(results.values) == fresh.size
            and seconds < _SERIAL_JOB_SECONDS
        ):
            self._miscounts = -math.inf
            self.room = math.inf
            return (fresh.fill(results),)
        return self._making_room(self._settle(_Job(fresh, self._config.retries), attempt))

    def _making_room(self, ready: Iterator[Trials]) -> Iterator[Trials]:
        yield from ready
        if not (self._waiting or (self._pool is not None and self._pool.busy)):
            self.room = math.inf

    def evaluate(self, position: Floats) -> Trials:
        """The results at these positions, apart from any run."""
        self.submit(Trials(0, position, Judge(self._scorer.sign, self._config.constraints)))
        parts: list[Trials] = []
        while not self.room:
            parts += self.collect()
        whole = Trials.join(parts)
        return whole[whole.ids.argsort()]

    def drain(self) -> Iterator[Trials]:
        """Start nothing more, and collect the evaluations that are running."""
        while self._pool is not None and self._pool.busy:
            self._waiting.clear()
            self._pool.withdraw()
            if self._pool.busy:
                yield from self._work(None)

    def _work(self, fresh: Trials | None) -> Iterator[Trials]:
        pool, waiting = self._pool, self._waiting
        if fresh is not None:
            waiting.append(_Job(fresh, self._config.retries))
            self._batch_size, self._workers = len(fresh), 1 if pool is None else pool.size()
        if pool is None:
            if waiting:
                job = self._take(self._job_size)
                yield from self._settle(job, self._scorer(job.trials.position))
            return
        while waiting and pool.has_room:
            # Jobs shrink to single points as the batch drains, so that workers end together.
            left = self._batch_size if self._scorer.vectorized else len(waiting[0].trials) / 4
            job = self._take(min(self._job_size, math.ceil(left / self._workers)))
            pool.submit(job, job.trials.position.copy())
        if waiting or pool.busy:
            for job, outcome in pool.collect():
                attempt = (None, outcome, 0.0) if isinstance(outcome, Failure) else outcome
                yield from self._settle(job, attempt)

    def _take(self, size: float) -> _Job:
        job = self._waiting.popleft()
        if len(job.trials) <= size:
            return job
        self._waiting.appendleft(_Job(job.trials[int(size) :], job.retries))
        return _Job(job.trials[: int(size)], job.retries)

    def _settle(self, job: _Job, attempt: Attempt) -> Iterator[Trials]:
        results, failure, seconds = attempt
        trials, retries, waiting = job.trials, job.retries, self._waiting
        if results is not None:
            done = len(results.values)
            self._pace(done, seconds)
            self._miscounts = -math.inf
            yield trials[:done].fill(results)
            trials = trials[done:]
        if failure is None:
            if len(trials):
                waiting.appendleft(_Job(trials, retries))
            return
        if isinstance(failure.error, KeyboardInterrupt | Terminated):
            raise failure.error
        if failure.fatal:
            raise self._error(failure, trials)
        skip = self._config.on_error == "skip"
        if failure.located and len(trials) > 1:
            waiting.appendleft(_Job(trials[1:], retries))
            trials = trials[:1]
        if len(trials) > 1 and (skip or retries or not self._scorer.vectorized):
            # Any of these points may be at fault: halve them until one stands alone.
            middle = len(trials) // 2
            waiting.extendleft((_Job(trials[middle:], retries), _Job(trials[:middle], retries)))
            return
        self._miscounts += failure.miscounted
        self.is_hopeless = self._miscounts >= _MOST_MISCOUNTS
        if retries and not self.is_hopeless:
            waiting.appendleft(_Job(trials, retries - 1))
        elif skip:
            yield trials.fail(failure.cause)
        else:
            raise self._error(failure, trials) from failure.error

    def _pace(self, points: int, seconds: float) -> None:
        if not self._scorer.vectorized and self._config.timeout is None:
            aim = _SERIAL_JOB_SECONDS if self._pool is None else _POOL_JOB_SECONDS
            self._points_timed += points
            self._seconds_timed += seconds
            # The mean too, so that a few quick points do not get slow ones grouped.
            each = max(seconds / points, self._seconds_timed / self._points_timed, 1e-9)
            self._job_size = max(min(aim / each, 4 * self._job_size), 1)

    def _error(self, failure: Failure, trials: Trials) -> ObjectiveError:
        points = self._scorer.space.points(trials.position)
        where = f"at {show_point(points[0])}"
        if len(points) > 1:
            where = f"on a batch of {len(points)} points, the first {where}"
        error = ObjectiveError(f"{failure.source} failed {where}: {failure.cause}")
        error.point = points[0] if len(points) == 1 else points
        return error
