"""An honest answer under noise.

The best value seen is then only the luckiest, so the run's answer comes from *reviews* instead.
They are made ever further apart, and last of all.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Saved
from psokit.engine.candidates import candidates
from psokit.engine.interludes import Interludes
from psokit.engine.review import LEAST_SIZE, Review
from psokit.problem.trials import Trials
from psokit.search.searcher import Search
from psokit.search.task import Task

_MOST_NUMBERS = 2**20  # of the recent trials that are kept


class Reviewing(Interludes):
    """It does nothing until `standing.noise` is set. `target` is the cost that ends the run."""

    def __init__(self, main: Search, task: Task, rng: Generator, target: float) -> None:
        super().__init__(main, Review(), task, rng)
        self._target = target
        self._recent: list[Trials] = []  # the main search's, oldest first
        self._count = 0  # of those

    def _has_work(self) -> bool:
        standing = self._standing
        if standing.noise is None or standing.best.key[1] == math.inf or self._left() < 2:
            return False
        return standing.evaluations > self._last[1]

    def _room(self) -> float:
        standing = self._standing
        if standing.noise is None:
            return math.inf
        before_last = self._left() - self._guest.reserve(self._task, standing.max_evaluations)
        ended, done = self._last[1], standing.evaluations
        if standing.best.key <= (0, self._target):
            is_due = done - ended >= max(2 * LEAST_SIZE, ended // 5)
        elif standing.max_evaluations is None:  # it may end at any time
            is_due = done >= 2 * ended + 4 * LEAST_SIZE * bool(ended)
        else:
            is_due = done >= max(2 * ended, 10 * LEAST_SIZE) and before_last > done // 2
        return 0 if is_due and before_last > done // 5 + LEAST_SIZE else before_last

    def _room_beside(self) -> float:
        # Enough is kept for this review, and for the last.
        kept = self._guest.reserve(self._task, self._standing.max_evaluations)
        return self._left() - 2 * kept

    def _origin(self) -> Floats:
        recent = Trials.join(self._recent) if self._recent else None
        return candidates(self._task, recent, self._rng)

    def tell(self, trials: Trials) -> None:
        if self._standing.noise is not None and self._interlude is None:
            self._keep(trials)
        super().tell(trials)

    def _unclaimed(self, trials: Trials) -> Trials:
        trials = super()._unclaimed(trials)
        if self._standing.noise is not None:
            self._keep(trials)
        return trials

    def _keep(self, trials: Trials) -> None:
        if usable := trials[np.isfinite(trials.cost)]:
            usable.info = usable.residuals = None
            self._recent.append(usable)
            self._count += len(usable)
        most = _MOST_NUMBERS // (self._task.dimensions + 4)
        while self._count > most and len(self._recent) > 1:
            self._count -= len(self._recent.pop(0))

    def save(self) -> Saved:
        recent = Trials.join(self._recent).save() if self._recent else None
        return super().save() | {"recent": recent, "sizes": np.array([*map(len, self._recent)])}

    def load(self, saved: Saved) -> None:
        super().load(saved)
        if saved["recent"] is not None:
            whole, ends = Trials.load(saved["recent"], self._task.judge), saved["sizes"].cumsum()
            self._recent = [
                whole[start:end] for start, end in zip(ends - saved["sizes"], ends, strict=True)
            ]
            self._count = len(whole)
