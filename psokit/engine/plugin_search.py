"""A searcher plugin's search, held to the promises that every run makes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Mask, Saved
from psokit.engine.blame import blame, blaming
from psokit.problem.trials import Trials
from psokit.search.searcher import Search, Searcher
from psokit.search.task import Task


@dataclass
class _Copy:
    search: Search
    asked: Floats | None = None
    results: dict[int, Trials] = field(default_factory=dict)  # those heard so far, by row


class PluginSearch(Search):
    """It clips points to the bounds, counts iterations, and names the plugin in any error.

    A plugin hears of each batch whole. Where more points are wanted meanwhile, further copies of
    it run beside the first, unless it has its own `ask_more`. Such a one hears of every result,
    the `known` ones too. With `x0_first`, the starting points are evaluated before any is asked.
    """

    def __init__(
        self,
        searcher: Searcher,
        task: Task,
        rng: Generator,
        x0_first: bool,
        known: Trials | None = None,
    ) -> None:
        self._searcher, self._task, self._rng = searcher, task, rng
        self._x0_waits = x0_first and task.x0 is not None
        self._copies: list[_Copy] = []
        first = self._open().search
        self._overlaps = type(first).ask_more is not Search.ask_more
        if known is not None:
            self._pass_on(first.hear, known)

    def _pass_on(self, method: Callable[[Trials], None], trials: Trials) -> None:
        if self._overlaps and len(trials):
            with blaming(self._searcher):
                method(trials)

    def _open(self) -> _Copy:
        x0 = self._task.x0
        task = replace(self._task, x0=None if self._copies or x0 is None else x0.copy())
        with blaming(self._searcher):
            self._copies.append(_Copy(self._searcher.open(task, self._rng)))
        return self._copies[-1]

    @property
    def is_waiting(self) -> bool:
        return self._copies[0].asked is not None

    @property
    def reconsiders(self) -> bool:
        return self._overlaps and self._copies[0].search.reconsiders

    @property
    def wants_residuals(self) -> bool:
        return self._searcher.uses_residuals

    def ask(self) -> Floats | None:
        return self._ask(self._copies[0])

    def ask_more(self) -> Floats | None:
        if self._overlaps:
            return self._ask(self._copies[0], more=True)
        for copy in self._copies:
            if copy.asked is None and (
                (points := self._ask(copy)) is not None or copy is self._copies[0]
            ):
                return points
        return self._ask(self._open())

    def _ask(self, copy: _Copy, more: bool = False) -> Floats | None:
        if self._x0_waits:
            self._x0_waits, points = False, self._task.x0
        else:
            try:
                asked = copy.search.ask_more() if more else copy.search.ask()
                points = copy.asked = self._confined(asked, copy)
            except Exception as error:
                blame(self._searcher, error)
        self.iterations += points is not None
        return points

    def conclude(self) -> Floats | None:
        first = self._copies[0]
        with blaming(self._searcher):
            first.asked = self._confined(first.search.conclude(), first)
        return first.asked

    def _confined(self, points: Floats | None, copy: _Copy) -> Floats | None:
        if points is None or copy.search.confines:
            return points
        return self._task.confine(points, self._rng)

    def tell(self, trials: Trials) -> None:
        if self.is_waiting:
            self._tell(self._copies[0], trials)
        else:  # they are the starting points
            self._pass_on(self._copies[0].search.hear, trials)

    def _tell(self, copy: _Copy, trials: Trials) -> None:
        copy.asked, copy.results = None, {}
        try:
            copy.search.tell(trials)
        except Exception as error:
            blame(self._searcher, error)

    def hear(self, trials: Trials) -> None:
        self._take(self._copies[0].search.hear, trials)

    def abandon(self, trials: Trials) -> None:
        self._take(self._copies[0].search.abandon, trials)

    def _take(self, method: Callable[[Trials], None], trials: Trials) -> None:
        if self._overlaps:
            self._copies[0].asked = None
            self._pass_on(method, trials)
        else:
            self.claim(trials)

    def claim(self, trials: Trials) -> Mask:
        """Take the results that it is waiting for, and say which those were."""
        claimed = np.zeros(len(trials), dtype=bool)
        for copy in self._copies:
            if (asked := copy.asked) is None:
                continue
            for index in np.flatnonzero(~claimed):
                matches = np.flatnonzero((asked == trials.position[index]).all(axis=1)).tolist()
                if (row := next((r for r in matches if r not in copy.results), None)) is not None:
                    copy.results[row], claimed[index] = trials[index : index + 1].copy(), True
            if len(copy.results) == len(asked):
                whole = [trials[:0], *(copy.results[row] for row in range(len(asked)))]
                self._tell(copy, Trials.join(whole))
        return claimed

    def finds(self) -> Floats | None:
        with blaming(self._searcher):
            return self._confined(self._copies[0].search.finds(), self._copies[0])

    def remark(self, evaluations: int) -> str:
        return self._copies[0].search.remark(evaluations)

    def close(self) -> None:
        for copy in self._copies:
            copy.search.close()

    def save(self) -> Saved:
        with blaming(self._searcher):
            copies = [
                (c.search.save(), c.asked, [(row, t.save()) for row, t in c.results.items()])
                for c in self._copies
            ]
        return {"iterations": self.iterations, "x0_waits": self._x0_waits, "copies": copies}

    def load(self, saved: Saved) -> None:
        self.iterations, self._x0_waits = saved["iterations"], saved["x0_waits"]
        for index, (search, asked, results) in enumerate(saved["copies"]):
            copy = self._open() if index else self._copies[0]
            copy.asked = asked
            copy.results = {row: Trials.load(each, self._task.judge) for row, each in results}
            with blaming(self._searcher):
                copy.search.load(search)
