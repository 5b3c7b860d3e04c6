"""An honest answer under noise.

The best value seen is then only the luckiest, so the run's answer comes from races instead. They
are made ever further apart, and last of all. Until the first, replicates that the user has given
supply the answer.
"""

import math
from typing import Any

import numpy as np

from psokit import Best, Interleaved, Opener, Saved, Search, Task, Trials
from psokit_noise.candidates import candidates
from psokit_noise.estimate import Estimate
from psokit_noise.front_race import FrontRace, taken_over
from psokit_noise.race import LEAST_SIZE, Race, kept_for_last
from psokit_noise.replicates import Pooled

_MOST_NUMBERS = 2**20  # of the recent trials that are kept
_OWN_DEVIATION = 5  # replicates, from which their error needs no others'


class Resampling(Interleaved):
    """It does nothing until there is noise."""

    keeps = ("_recent", "_count", "_has_replicates")

    def __init__(self, estimate: Estimate, open_main: Opener, task: Task) -> None:
        super().__init__(task, estimate.rng, open_main, "resampling")
        self._estimate, self._most = estimate, _MOST_NUMBERS // (task.dimensions + 4)
        self._recent: list[Trials] = []  # oldest first; before noise is found, only given ones
        self._count = 0  # of those
        self._has_replicates = False
        self._best = Best()  # before the latest results
        if task.known:
            self.learn("", task.known)
        self._best = self.now.best

    def has_work(self) -> bool:
        now = self.now
        if now.noise is None or now.best.key[1] == math.inf or now.left < 2:
            return False
        return now.evaluations > self.last[1]

    def until_due(self) -> float:
        now = self.now
        if now.noise is None:
            return math.inf
        before_last = now.left - kept_for_last(self.task)
        ended, done = self.last[1], now.evaluations
        if now.best.key <= (0, now.target):
            is_due = done - ended >= max(2 * LEAST_SIZE, ended // 5)
        elif before_last == math.inf:  # it may end at any time
            is_due = done >= 2 * ended + 4 * LEAST_SIZE * bool(ended)
        else:
            is_due = done >= max(2 * ended, 10 * LEAST_SIZE) and before_last > done // 2
        return 0 if is_due and before_last > done // 5 + LEAST_SIZE else before_last

    def main_room(self) -> float:
        return self.now.left - 2 * kept_for_last(self.task)  # for this race, and for the last

    def guest_start(self) -> dict[str, Any]:
        task, recent, earlier = self.task, self._joined(), self._estimate.mean
        if task.judge.count == 1:
            return {"points": candidates(task, recent, earlier, self.rng)}
        return {"recent": taken_over(recent or self.now.best.as_trials(task.judge), task)}

    def open_guest(self, task: Task, **start: Any) -> Search:
        if task.judge.count == 1:
            return Race(task, self._estimate, start["points"])
        return FrontRace(task, self._estimate, start["recent"])

    def learn(self, name: str, trials: Trials) -> None:
        estimate, best, self._best = self._estimate, self._best, self.now.best
        if (name and estimate.noise is None) or name == self.guest:
            return
        usable = trials[np.isfinite(trials.outliers_as_failures().cost)]
        if not name and estimate.noise is None and best.key[1] < math.inf:
            self._keep_if_repeated(best.as_trials(trials.judge), usable)
        if usable:
            usable.info = usable.residuals = None
            self._recent.append(usable)
            self._count += len(usable)
        if self._count > 1.2 * self._most:
            self._joined()
        if (
            usable
            and (estimate.pooled_best or not estimate.mean)
            and (self._has_replicates or not name)
        ):
            self._pool_replicates()

    def _keep_if_repeated(self, best: Trials, given: Trials) -> None:
        """The user may repeat the best experiment, although a search had proposed it."""
        keys = self.task.space.keys
        (key,), kept = keys(best.position), [keys(each.position) for each in self._recent]
        if key in keys(given.position) and not any(key in own for own in kept):
            self._recent.append(best)

    def _pool_replicates(self) -> None:
        estimate, recent = self._estimate, self._joined()
        assert recent is not None
        pooled = Pooled(recent, self.task.space)
        self._has_replicates = self._has_replicates or pooled.shows_noise
        if not self._has_replicates:
            return
        errors = pooled.errors(_OWN_DEVIATION)
        if recent.judge.count > 1:
            estimate.noise, rows = 0.0, pooled.front
            estimate.conclude(pooled.means[rows], 0, errors[rows])
        else:
            estimate.noise, row = pooled.deviations.item(0), pooled.surest_best
            estimate.conclude(
                pooled.means[row : row + 1], pooled.counts.item(row), errors.item(row)
            )
        estimate.pooled_best = self.now.best.key

    def _joined(self) -> Trials | None:
        if not self._recent:
            return None
        whole = Trials.join(self._recent)[-self._most :]
        self._recent, self._count = [whole], len(whole)
        return whole

    def save(self) -> Saved:
        self._joined()
        return super().save()

    def load(self, saved: Saved) -> None:
        super().load(saved)
        self._best = self.now.best
