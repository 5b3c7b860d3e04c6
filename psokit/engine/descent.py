"""A *descent* is a local search that a restart plan orders in the middle of a run."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Saved, State
from psokit.config.plan import SwarmPlan
from psokit.engine.blame import blame
from psokit.engine.plugin_search import PluginSearch
from psokit.problem.trials import Trials
from psokit.search.task import Task
from psokit.swarm.state import Swarm
from psokit.swarm.strategies import Descent


class Descending:
    """It runs one descent at a time, and keeps its account for the plan to `watch`."""

    swarm: Swarm
    """The present one, and the plan's `state`: whoever replaces them sets them here."""
    state: State

    def __init__(self, plan: SwarmPlan, task: Task, rng: Generator) -> None:
        """With no local search in the plan, or under noise, each descent ends at once."""
        self._searcher, self._restart = plan.local_search, plan.restart
        self._task, self._rng = task, rng
        self._descent: Descent | None = None
        self.search: PluginSearch | None = None
        """The one that is running."""
        self.spent = self._asked_at = 0  # evaluations, which recalled points are not

    def begin(self, order: Descent) -> None:
        self.end()
        self._open(replace(order, start=np.array(order.start, dtype=np.float64)))

    def _open(self, descent: Descent) -> None:
        task, self._descent = self._task, descent
        if self._searcher is not None:
            x0 = descent.start.clip(task.lower, task.upper)[None]
            task = replace(task, x0=x0, reach=descent.reach)
            self.search = PluginSearch(self._searcher, task, self._rng, x0_first=False)

    def ask(self, room: float) -> Floats | None:
        """Its next points. It ends if it has none, or more than there is `room` for."""
        is_over = self.search is None or self._task.now.noise is not None
        points = None if self.search is None or is_over else self.search.ask()
        if points is not None and len(points) <= room:
            self._asked_at = self._task.now.evaluations
            return points
        self.end()
        return None

    def tell(self, trials: Trials) -> None:
        assert self.search is not None
        self.search.tell(trials)
        self._account_for(trials)

    def claim(self, trials: Trials) -> Trials:
        """Take the results that it is waiting for, and return the others."""
        if self.search is None or not (own := self.search.claim(trials)).any():
            return trials
        self._account_for(trials[own])
        return trials[~own]

    def _account_for(self, trials: Trials) -> None:
        descent = self._descent
        assert descent is not None
        assert self.search is not None
        descent.evaluations += trials.size
        self.spent += min(trials.size, self._task.now.evaluations - self._asked_at)
        if trials.size:
            descent.position = trials.position[-1].copy()
            row, key = trials.first()
            if key < descent.best:
                descent.best, descent.best_position = key, trials.position[row].copy()
        if not (self.search.is_waiting or self._watch(descent)):
            self.end()

    def end(self) -> None:
        self.close()
        descent, self._descent, self.search = self._descent, None, None
        if descent is not None:
            descent.has_ended = True
            self._watch(descent)

    def _watch(self, descent: Descent) -> bool:
        assert self._restart is not None
        try:
            return self._restart.watch(self.swarm, descent, self.state)
        except Exception as error:
            blame(self._restart, error)

    def close(self) -> None:
        if self.search is not None:
            self.search.close()

    def save(self) -> Saved:
        return {
            "descent": self._descent and vars(self._descent),
            "search": self.search and self.search.save(),
            "spent": (self.spent, self._asked_at),
        }

    def load(self, saved: Saved) -> None:
        self.spent, self._asked_at = saved["spent"]
        if descent := saved["descent"]:
            self._open(Descent(**descent | {"best": tuple(descent["best"])}))
        if self.search is not None:
            self.search.load(saved["search"])
