"""An *opening* is a search that goes first. The main one then starts from its best point."""

import math
from dataclasses import replace
from typing import Any

from numpy.random import Generator

import psokit
from psokit_compose.members import starts_after

_OPENING, _MAIN = "opening", "main"


def with_opening(
    open_main: psokit.Opener, algorithm: psokit.Algorithm, task: psokit.Task, rng: Generator
) -> psokit.Search:
    return _Opening(task, rng, open_main, algorithm) if algorithm.opening else open_main(task)


class _Opening(psokit.Turns):
    """As many of its points as the swarm has particles are an iteration."""

    keeps = ("_proposed", "_taken")
    usual = _MAIN

    def __init__(
        self, task: psokit.Task, rng: Generator, open_main: psokit.Opener, algorithm: Any
    ) -> None:
        super().__init__(task, rng)
        self._open_main, self._searcher = open_main, algorithm.opening
        self._particles: int = algorithm.particles or 1
        self._proposed = self._taken = 0
        self.begin(_OPENING, most=self._searcher.reserve(task, task.budget) - task.now.evaluations)

    def open_member(self, name: str, **start: Any) -> psokit.Search:
        if name == _MAIN:
            return self._open_main(self.task.for_member("", **start))
        searcher, task = self._searcher, self.task.showing({"max_iterations": math.inf})
        task = searcher.within(task)
        return psokit.Share(
            task, self.rng, lambda own: searcher.open_as_main(own, self.rng), start["most"]
        )

    @property
    def iterations(self) -> int:
        later = self.members[_MAIN].iterations + 1 if _MAIN in self.members else 0
        return (self._proposed - 1) // self._particles + later

    def ask(self, room: float) -> psokit.Trials | None:
        if _OPENING in self.members:
            if (trials := self._ask_opening(room)) is not None or self.task.now.is_ending:
                return trials
            x0 = starts_after(self.members[_OPENING])
            self.end(_OPENING)
            self._taken = (self.task.now.evaluations + self.task.now.awaited) * bool(self._proposed)
            self.begin(_MAIN, x0=None if x0 is None else x0[: self._particles])
        return self.members[_MAIN].ask(room)

    def _ask_opening(self, room: float) -> psokit.Trials | None:
        now = self.task.now
        if now.noise is not None and getattr(self._searcher, "until_noise", False):
            return None
        if now.is_ending:  # its last points, such as a polish's, are no iteration
            return self.ask_member(_OPENING, room)
        most = (now.max_iterations + 1) * self._particles - self._proposed
        trials = self.ask_member(_OPENING, min(room, max(most, 1)))
        self._proposed += len(trials or ())
        return trials

    def report(self) -> psokit.Report:
        report, spent = super().report(), self._taken
        own = f"It began with {psokit.counted(spent, 'evaluation')} by {self._searcher.name}."
        own *= bool(spent)
        return replace(report, remark=own).adding(report.remark)
