"""Holding a plugin's search to the promises that every run makes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Saved
from psokit.problem.trials import Trials
from psokit.search.blame import blame, blaming
from psokit.search.protocol import BatchSearch, Report, Search
from psokit.search.task import Task
from psokit.search.turns import Turns


class Checked(Search):
    """It names the plugin in any error, and lets no point through that is out of bounds."""

    def __init__(self, task: Task, rng: Generator, searcher: Any) -> None:
        super().__init__(task, rng)
        self._searcher = searcher
        with blaming(searcher):
            own = replace(task, x0=None if task.x0 is None else task.x0.copy())
            self.inner: Search = searcher.open(own, rng)
        self._is_confined = isinstance(self.inner, BatchSearch) and not (
            self.inner.confines and self.inner.inner
        )

    def ask(self, room: float) -> Trials | None:
        try:
            trials = self.inner.ask(room)
            if not (self._is_confined or trials is None):
                self._check(trials, room)
        except Exception as error:
            blame(self._searcher, error)
        return trials

    def _check(self, trials: Trials, room: float) -> None:
        if not isinstance(trials, Trials) or trials.size > room:
            raise TypeError("`ask` must return up to `room` trials, as `task.as_trials` makes them")
        position, space = trials.position, self.task.space
        if not (
            (position >= space.lower) & (position <= space.upper) & np.isfinite(position)
        ).all():
            raise ValueError("its points are outside the bounds: put them through `task.confine`")

    def tell(self, trials: Trials) -> None:
        try:
            self.inner.tell(trials)
        except Exception as error:
            blame(self._searcher, error)

    def report(self) -> Report:
        with blaming(self._searcher):
            return self.inner.report()

    @property
    def answer(self) -> Trials | None:
        answer = self.inner.answer
        if answer is not None and not (isinstance(answer, Trials) and len(answer.values) == 1):
            blame(self._searcher, TypeError("`answer` must be a property that gives one trial"))
        return answer

    @property
    def wants_residuals(self) -> bool:
        return self._searcher.uses_residuals or self.inner.wants_residuals

    def save(self) -> Saved:
        with blaming(self._searcher):
            return self.inner.save()

    def load(self, saved: Saved) -> None:
        with blaming(self._searcher):
            self.inner.load(saved)


class Once(BatchSearch):
    """A search that asks for one batch of confined points, and gives `then` their results."""

    confines = True

    def __init__(
        self, task: Task, rng: Generator, points: Floats, then: Callable[[Trials], object] = len
    ) -> None:
        super().__init__(task, rng)
        self._points, self._then = points, then

    def propose(self) -> Floats | None:
        return None if self._batch_count else self._points

    def learn(self, trials: Trials) -> None:
        self._then(trials)


class Copies(Turns):
    """A search as the main one. Any `x0` is evaluated first, and each batch is an iteration.

    Where more points are wanted while it waits for its batch, further copies run beside it.
    """

    keeps = ("_iterations",)

    def __init__(self, task: Task, rng: Generator, open_one: Callable[[Task], Search]) -> None:
        super().__init__(task, rng)
        self._open_one, self._iterations = open_one, -1
        if task.x0 is not None:
            self.begin("x0")
        self.begin("0")

    def open_member(self, name: str, **start: Any) -> Search:
        if name == "x0" and self.task.x0 is not None:
            return Once(self.task, self.rng, self.task.x0)
        return self._open_one(self.task if name == "0" else replace(self.task, x0=None))

    @property
    def iterations(self) -> int:
        return self._iterations

    def ask(self, room: float) -> Trials | None:
        if self.task.now.is_ending:
            return None
        if "x0" in self.members:
            if trials := self.ask_member("x0", room):
                self._iterations = 0
                return trials
            self.end("x0")
        for name in map(str, count()):
            was_waiting = self.awaits(name)
            before = self.members[name].iterations if name in self.members else -1
            trials = self.ask_member(name, room)
            if trials or not was_waiting:
                is_new = before < 0 or self.members[name].iterations != before
                self._iterations += trials is not None and is_new
                return trials
        raise AssertionError

    def learn(self, name: str, trials: Trials) -> None:
        if name == "x0" and trials.source != "abandoned":
            self.members["0"].tell(trials.as_given())
