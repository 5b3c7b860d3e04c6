"""A searcher plugin's search, held to the promises that every run makes."""

from __future__ import annotations

from numpy.random import Generator

from psokit.arrays import Floats, Saved
from psokit.engine.blame import blame, blaming
from psokit.problem.trials import Trials
from psokit.search.searcher import Search, Searcher
from psokit.search.task import Task


class PluginSearch(Search):
    """It clips points to the bounds, counts iterations, and names the plugin in any error.

    With `x0_first`, the starting points are evaluated before the plugin is asked.
    """

    def __init__(self, searcher: Searcher, task: Task, rng: Generator, x0_first: bool) -> None:
        self._searcher, self._task, self._rng = searcher, task, rng
        self._x0_waits = x0_first and task.x0 is not None
        with blaming(searcher):
            self._search = searcher.open(task, rng)

    def ask(self) -> Floats | None:
        try:
            points = self._task.x0 if self._x0_waits else self._checked(self._search.ask())
        except Exception as error:
            blame(self._searcher, error)
        self.iterations += points is not None
        return points

    def conclude(self) -> Floats | None:
        with blaming(self._searcher):
            return self._checked(self._search.conclude())

    def _checked(self, given: Floats | None) -> Floats | None:
        if given is None or self._search.confines:
            return given
        return self._task.confine(given, self._rng)

    def tell(self, trials: Trials) -> None:
        if self._x0_waits:
            self._x0_waits = False
            return
        try:
            self._search.tell(trials)
        except Exception as error:
            blame(self._searcher, error)

    def remark(self, evaluations: int) -> str:
        return self._search.remark(evaluations)

    def close(self) -> None:
        self._search.close()

    def save(self) -> Saved:
        with blaming(self._searcher):
            search = self._search.save()
        return {"iterations": self.iterations, "x0_waits": self._x0_waits, "search": search}

    def load(self, saved: Saved) -> None:
        self.iterations, self._x0_waits = saved["iterations"], saved["x0_waits"]
        search = saved["search"]
        with blaming(self._searcher):
            self._search.load(search)
