"""An *opening* is a search that goes first. The main one then starts from its best point."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from psokit.arrays import Floats, Saved
from psokit.engine.plugin_search import PluginSearch
from psokit.errors import counted
from psokit.problem.trials import Trials
from psokit.search.searcher import Search
from psokit.search.task import Standing


class Opening(Search):
    """It ends after `most` evaluations. As many as the swarm has `particles` are an iteration."""

    def __init__(
        self,
        first: PluginSearch,
        open_main: Callable[[Floats | None], Search],
        standing: Standing,
        most: int,
        particles: int,
    ) -> None:
        self._search: Search = first
        self._first, self._open_main, self._standing = first, open_main, standing
        self._most, self._particles = most, particles
        self._asked = 0  # points of the opening, recalled ones too
        self._spent: int | None = None  # its evaluations, once it has ended
        self._x0: Floats | None = None

    def ask(self) -> Floats | None:
        return self._propose(lambda search: search.ask())

    def ask_more(self) -> Floats | None:
        return self._propose(lambda search: search.ask_more())

    def _propose(self, ask: Callable[[Search], Floats | None]) -> Floats | None:
        standing, points = self._standing, None
        if self._search is self._first:
            spent = standing.evaluations + standing.awaited
            if spent < self._most and (points := ask(self._first)) is not None:
                self._asked += len(points)
            else:
                self._hand_over(spent, self._finds())
        if points is None:
            points = ask(self._search)
        self._count()
        return points

    def _finds(self) -> Floats | None:
        best = self._standing.best
        if best.position is None or best.key[1] == math.inf:
            return None
        finds = self._first.finds()
        return np.array([best.position]) if finds is None else finds[: self._particles]

    def _hand_over(self, spent: int, x0: Floats | None) -> None:
        self._first.close()
        self._spent, self._x0, self._search = spent, x0, self._open_main(x0)

    def _count(self) -> None:
        later = 0 if self._search is self._first else self._search.iterations + 1
        self.iterations = (self._asked - 1) // self._particles + later

    def tell(self, trials: Trials) -> None:
        self._search.tell(trials)

    def hear(self, trials: Trials) -> None:
        self._search.hear(trials)

    def abandon(self, trials: Trials) -> None:
        self._search.abandon(trials)

    def conclude(self) -> Floats | None:
        return self._search.conclude()

    @property
    def reconsiders(self) -> bool:
        return self._search.reconsiders

    @property
    def wants_residuals(self) -> bool:
        return self._search.wants_residuals

    def population(self, trials: Trials) -> Floats:
        return self._search.population(trials)

    def remark(self, evaluations: int) -> str:
        own = f"The opening took {counted(self._spent, 'evaluation')}." if self._spent else ""
        return f"{own} {self._search.remark(evaluations)}".strip()

    def close(self) -> None:
        self._search.close()

    def save(self) -> Saved:
        own = {"asked": self._asked, "spent": self._spent, "x0": self._x0}
        return own | {"search": self._search.save()}

    def load(self, saved: Saved) -> None:
        self._asked = saved["asked"]
        if saved["spent"] is not None:
            self._hand_over(saved["spent"], saved["x0"])
        self._search.load(saved["search"])
        self._count()
