"""A main search, which another interrupts now and then. Each such turn is an *interlude*.

A polish is one, and so are a test for noise, a review and a fit's measurement. They differ in when
one is due, and in where it starts.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Saved
from psokit.engine.pending import Pending
from psokit.engine.plugin_search import PluginSearch
from psokit.problem.trials import Trials
from psokit.search.searcher import Search, Searcher
from psokit.search.task import Task


@dataclass
class _Interlude:
    search: PluginSearch
    origin: Floats
    begun_at: int


class Interludes(Search):
    def __init__(self, main: Search, guest: Searcher, task: Task, rng: Generator) -> None:
        self._main, self._guest, self._task, self._rng = main, guest, task, rng
        self._standing = task.now
        self._cut = Pending(task.judge)  # a batch of the main search that one interrupts
        self._interlude: _Interlude | None = None
        self._last = (0, 0)  # the evaluations at which the last one began and ended
        self._own_iterations = 0  # any that its interludes count as

    @abstractmethod
    def _room(self) -> float:
        """The evaluations that are left before one is due."""

    @abstractmethod
    def _has_work(self) -> bool:
        """Whether one would be of any use now."""

    def _has_ended(self) -> None:
        """Take note of the end of one."""

    def _left(self) -> float:
        standing = self._standing
        return (standing.max_evaluations or math.inf) - standing.evaluations - standing.awaited

    def ask(self) -> Floats | None:
        room = self._room()
        if self._interlude is not None or (room <= 0 and self._has_work()):
            points = self._ask_guest()
            return self.ask() if points is None else points
        cut = self._cut
        if cut.queued is None:
            points = self._main.ask()
            self.iterations = self._main.iterations + self._own_iterations
            if points is None:
                return self._ask_guest()
            if not 0 < room < len(points):
                return points
            cut.add(points)
        return cut.take(room if room > 0 else math.inf).position

    def ask_more(self) -> Floats | None:
        """The main search fills in while an interlude waits for its points."""
        self._give_up_cut()
        interlude = self._interlude
        is_due = self._room() <= 0 and self._has_work()
        if (not interlude.search.is_waiting if interlude else is_due) and (
            points := self._ask_guest()
        ) is not None:
            return points
        room = self._room() if interlude is None else self._room_beside()
        if self._interlude is not None and room <= 0:
            return None
        points = self._main.ask_more()
        self.iterations = self._main.iterations + self._own_iterations
        if points is not None and 0 < room < len(points):
            points, rest = np.split(points, [int(room)])
            self._main.abandon(Trials(0, rest, self._task.judge).fail())
        return points

    def _room_beside(self) -> float:
        """The evaluations that the main search may make while an interlude waits."""
        return math.inf

    def abandon(self, trials: Trials) -> None:
        self._main.abandon(self._unclaimed(trials))

    def hear(self, trials: Trials) -> None:
        self._main.hear(self._unclaimed(trials))

    def _unclaimed(self, trials: Trials) -> Trials:
        self._give_up_cut()
        return trials if self._interlude is None else trials[~self._interlude.search.claim(trials)]

    @property
    def reconsiders(self) -> bool:
        return self._interlude is None and self._main.reconsiders

    @property
    def wants_residuals(self) -> bool:
        is_own = self._interlude is not None and self._guest.uses_residuals
        return is_own or self._main.wants_residuals

    def _give_up_cut(self) -> None:
        cut, self._cut = self._cut, Pending(self._task.judge)
        if landed := cut.landed():
            self._main.hear(landed)
        if cut.queued:
            self._main.abandon(cut.queued.fail())

    def conclude(self) -> Floats | None:
        is_free = self._interlude is None and self._cut.queued is None
        points = self._main.conclude() if is_free else None
        return self._ask_guest() if points is None else points

    def _ask_guest(self) -> Floats | None:
        standing = self._standing
        if self._interlude is None:
            if standing.best.position is None or not self._has_work():
                return None
            self._interlude = self._open(self._origin(), standing.evaluations)
        interlude, room = self._interlude, math.inf
        if standing.max_evaluations is None:
            most = self._guest.reserve(self._task, None)
            room = interlude.begun_at + most - standing.evaluations
        points = interlude.search.ask() if room > 0 else None
        if points is not None and len(points) <= room:
            return points
        interlude.search.close()
        self._interlude, self._last = None, (interlude.begun_at, standing.evaluations)
        self._has_ended()
        return None

    def tell(self, trials: Trials) -> None:
        cut = self._cut
        if self._interlude is not None:
            self._interlude.search.tell(trials)
        elif not cut.missing:
            self._main.tell(trials)
        elif (out := cut.out()) and cut.land(trials.renumbered(out.ids)):
            self._main.tell(cut.release())

    def _origin(self) -> Floats:
        """Where the next one starts: a position, or several."""
        assert self._standing.best.position is not None
        return self._standing.best.position

    def _open(self, origin: Floats, begun_at: int) -> _Interlude:
        task = replace(self._task, x0=np.array(origin, ndmin=2))
        return _Interlude(PluginSearch(self._guest, task, self._rng, False), origin, begun_at)

    def population(self, trials: Trials) -> Floats:
        return self._main.population(trials)

    def remark(self, evaluations: int) -> str:
        return self._main.remark(evaluations)

    def close(self) -> None:
        self._main.close()
        if self._interlude is not None:
            self._interlude.search.close()

    def save(self) -> Saved:
        interlude = self._interlude
        return {
            "main": self._main.save(),
            "cut": self._cut.save(),
            "interlude": interlude and vars(interlude) | {"search": interlude.search.save()},
            "last": self._last,
            "own_iterations": self._own_iterations,
        }

    def load(self, saved: Saved) -> None:
        self._main.load(saved["main"])
        self._own_iterations = saved["own_iterations"]
        self.iterations = self._main.iterations + self._own_iterations
        self._cut.load(saved["cut"])
        if interlude := saved["interlude"]:
            self._interlude = self._open(interlude["origin"], interlude["begun_at"])
            self._interlude.search.load(interlude["search"])
        self._last = tuple(saved["last"])
