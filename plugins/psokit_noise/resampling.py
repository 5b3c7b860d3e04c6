"""An honest answer under noise.

The best value seen is then only the luckiest, so the run's answer comes from races instead. They
are made ever further apart, and last of all.
"""

import math
from typing import Any

import numpy as np

from psokit import Interleaved, Opener, Saved, Search, Task, Trials
from psokit_noise.candidates import candidates
from psokit_noise.estimate import Estimate
from psokit_noise.race import LEAST_SIZE, Race, kept_for_last

_MOST_NUMBERS = 2**20  # of the recent trials that are kept


class Resampling(Interleaved):
    """It does nothing until there is noise."""

    keeps = ("_recent", "_count")

    def __init__(self, estimate: Estimate, open_main: Opener, task: Task) -> None:
        super().__init__(task, estimate.rng, open_main, "resampling")
        self._estimate, self._most = estimate, _MOST_NUMBERS // (task.dimensions + 4)
        self._recent: list[Trials] = []  # the main search's, oldest first
        self._count = 0  # of those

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
        return {"points": candidates(self.task, self._joined(), self._estimate.mean, self.rng)}

    def open_guest(self, task: Task, **start: Any) -> Search:
        return Race(task, self._estimate, start["points"])

    def learn(self, name: str, trials: Trials) -> None:
        if self._estimate.noise is None or name == self.guest:
            return
        if usable := trials[np.isfinite(trials.cost)]:
            usable.info = usable.residuals = None
            self._recent.append(usable)
            self._count += len(usable)
        if self._count > 1.2 * self._most:
            self._joined()

    def _joined(self) -> Trials | None:
        if not self._recent:
            return None
        whole = Trials.join(self._recent)[-self._most :]
        self._recent, self._count = [whole], len(whole)
        return whole

    def save(self) -> Saved:
        self._joined()
        return super().save()
