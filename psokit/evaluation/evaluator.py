"""The *evaluator* turns trials into results: it divides them into jobs, retries, and places blame.

It calls nothing back. Trials are submitted, and collected with their results in any order.
"""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from time import sleep

import numpy as np

from psokit.arrays import Floats
from psokit.config.model import Config
from psokit.engine.result import show_point
from psokit.errors import ObjectiveError
from psokit.evaluation.choose_pool import open_pool
from psokit.evaluation.failure import Failure, gist_of
from psokit.evaluation.interrupts import SIGNAL_DELAY, Terminated
from psokit.evaluation.pool import Pool
from psokit.evaluation.scoring import Attempt, Scorer
from psokit.evaluation.usage import Usage
from psokit.problem.gradients import WithGradients
from psokit.problem.judge import Judge
from psokit.problem.repair import Repair
from psokit.problem.trials import Results, Trials
from psokit.search.compiled import CompiledIterations

# Points are grouped into jobs of about this long. Here, that is how soon the clock and the
# checkpoint are seen to; in a pool, it hides the cost of a message without idling a worker.
_SERIAL_JOB_SECONDS = 0.05
_POOL_JOB_SECONDS = 0.025
_MOST_MISTAKES = 5  # that are alike, before any result
_STOPPED = (-1, -2, -15, 129, 130, 143)  # by SIGHUP, SIGINT or SIGTERM, directly or in a shell


@dataclass(slots=True, eq=False)
class _Job:
    trials: Trials
    retries: int


class Evaluator:
    def __init__(self, config: Config, scorer: Scorer) -> None:
        self._config, self._scorer = config, scorer
        self._score = scorer.__call__
        self.room = math.inf
        """How many more trials it wants. Unless the run is asynchronous, one batch at a time."""
        self.mistake: str | None = None
        """The cause, while there is no result and several failures point to the set-up."""
        self._mistakes: Counter[str] | None = Counter()
        self._has_result = False
        self._is_asynchronous = False
        self._usage = Usage()
        self._pool: Pool | None = None
        self._fresh: Trials | None = None  # submitted, and not yet made into jobs
        self._waiting: deque[_Job] = deque()
        self._job_size = math.inf if scorer.vectorized and config.timeout is None else 1.0
        self._batch_size, self._workers = 0, 1
        self._points_timed, self._seconds_timed = 0, 0.0

    def open(self) -> None:
        config = self._config
        self._pool = open_pool(self._scorer, config.workers, config.executor, config.timeout)
        if self._pool is not None and config.asynchronous:
            self._is_asynchronous, self._job_size = True, 1.0

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()

    @property
    def abandons(self) -> bool:
        """Whether the end of a run gives up the evaluations that are running."""
        return self._pool is not None and self._pool.abandons

    def expect_mistakes(self, are_likely: bool) -> None:
        """Count them from now on, or no more."""
        self.mistake, self._mistakes = None, Counter() if are_likely else None

    def submit(self, trials: Trials | None) -> None:
        if trials is not None:
            # Where batches overlap, the search moves on before these positions are done with.
            self._fresh, self.room = trials.copy() if self._is_asynchronous else trials, 0

    def take_over(self, trials: Trials, made: CompiledIterations) -> Iterator[Trials]:
        """Go on with a batch in which compiled iterations broke off."""
        values = made.values[min(made.done, len(made.values) - 1), : made.evaluated]
        results = Results(values[:, None].copy(), seconds=0.0) if len(values) else None
        located = not self._scorer.vectorized
        failure = None if made.error is None else Failure.of(made.error, located=located)
        attempt = results, failure, 0.0
        if made.returned:
            attempt = self._scorer.of_returned(trials.position, *made.returned)
        self.room = 0
        return self._making_room(self._settle(_Job(trials, self._config.retries), attempt))

    def collect(self) -> Iterable[Trials]:
        """The trials that are ready. It waits for some, but only briefly if others do the work."""
        fresh, self._fresh = self._fresh, None
        if fresh is None or self._pool is not None or fresh.size > self._job_size:
            return self._making_room(self._work(fresh))
        # A whole batch in one call, with no copy.
        results, _, seconds = attempt = self._score(
            fresh.position if fresh.gradients is None else _request(fresh)
        )
        if (
            results is not None
            and len(results.values) == fresh.size
            and seconds < _SERIAL_JOB_SECONDS
        ):
            self._has_result, self.mistake = True, None
            self.room = math.inf
            return (fresh.fill(results),)
        return self._making_room(self._settle(_Job(fresh, self._config.retries), attempt))

    def _making_room(self, ready: Iterator[Trials]) -> Iterator[Trials]:
        yield from ready
        pool = self._pool
        if pool is not None and self._is_asynchronous:
            self.room = max(pool.idle_workers() - len(self._waiting), 0)
        elif not (self._waiting or (pool is not None and pool.busy)):
            self.room = math.inf

    def make_room(self) -> None:
        """Set `room` for the first ask of a run."""
        deque(self._making_room(iter(())))

    def remark(self) -> str:
        """A sentence for the result's message, if the workers were mostly idle."""
        is_known = self._pool is not None and self._pool.knows_size and not self._is_asynchronous
        return self._usage.remark() if is_known else ""

    def evaluate(self, position: Floats, repair: Repair | None, gradients: bool = False) -> Trials:
        """The results at these positions, apart from any run. Those that need repair fail."""
        trials = Trials(0, position, Judge(self._scorer.signs, self._config.constraints))
        trials = trials.want_gradients() if gradients else trials
        is_allowed = np.full(len(trials), repair is None or repair.allows(position))
        parts = [trials[~is_allowed].fail("a broken constraint that has keep_feasible")]
        self.submit(trials[is_allowed] or None)
        while sum(map(len, parts)) < len(position):
            parts += self.collect()
        whole = Trials.join(parts)
        return whole.in_order()

    def drain(self) -> Iterator[Trials]:
        """Start nothing more, and collect the evaluations that are running."""
        while self._pool is not None and self._pool.busy:
            self._waiting.clear()
            self._pool.withdraw()
            if self._pool.busy:
                yield from self._work(None)
        self._waiting.clear()

    def _work(self, fresh: Trials | None) -> Iterator[Trials]:
        pool, waiting = self._pool, self._waiting
        if fresh is not None:
            waiting.append(_Job(fresh, self._config.retries))
            self._batch_size, self._workers = len(fresh), 1 if pool is None else pool.size()
            self._usage.add_batch(len(fresh), self._workers)
        if pool is None:
            if waiting:
                job = self._take(self._job_size)
                yield from self._settle(job, self._scorer(_request(job.trials)))
            return
        while waiting and pool.has_room:
            # Jobs shrink to single points as the batch drains, so that workers end together.
            left = self._batch_size if self._scorer.vectorized else len(waiting[0].trials) / 4
            job = self._take(min(self._job_size, math.ceil(left / self._workers)))
            pool.submit(job, _request(job.trials.copy()))
        if self._is_asynchronous and fresh is not None and pool.idle_workers():
            return  # there may be more to give them
        if waiting or pool.busy or self._is_asynchronous:
            for job, outcome in pool.collect():
                attempt = (None, outcome, math.nan) if isinstance(outcome, Failure) else outcome
                self._clock(attempt)
                yield from self._settle(job, attempt)

    def _clock(self, attempt: Attempt) -> None:
        results, _, seconds = attempt
        if results is not None:
            seconds = max(seconds, float(np.mean(results.seconds)) * len(results.values))
        self._usage.add_job(seconds)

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
            self._has_result, self.mistake = True, None
            yield trials[:done].fill(results)
            trials = trials[done:]
            seconds -= float(np.mean(results.seconds)) * done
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
        if failure.is_mistake and self._mistakes is not None and not self._has_result:
            self._mistakes[gist := gist_of(failure.cause)] += 1
            if self._mistakes[gist] >= _MOST_MISTAKES:
                self.mistake = self._config.redact(failure.cause)
        if retries and self.mistake is None:
            waiting.appendleft(_Job(trials, retries - 1))
        elif skip:
            trials.seconds = seconds
            if getattr(failure.error, "returncode", None) in _STOPPED:  # as `subprocess` reports it
                sleep(SIGNAL_DELAY)
            yield trials.fail(self._config.redact(failure.cause))
        else:
            raise self._error(failure, trials) from failure.error

    def _pace(self, points: int, seconds: float) -> None:
        if not (self._scorer.vectorized or self._config.timeout or self._is_asynchronous):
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
        is_untested = self._config.vectorized and not self._has_result
        hint = ". With vectorized=True, it gets many points at once" * is_untested
        error = ObjectiveError(f"{failure.source} failed {where}: {failure.cause}{hint}")
        error.point = points[0] if len(points) == 1 else points
        return error


def _request(trials: Trials) -> Floats | WithGradients:
    return trials.position if trials.gradients is None else WithGradients(trials.position)
