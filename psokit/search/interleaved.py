"""A main search, which a short one interrupts now and then, as a polish does."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar

from numpy.random import Generator

from psokit.problem.trials import Trials
from psokit.search.protocol import Search
from psokit.search.task import Task
from psokit.search.turns import Turns

MAIN = "main"


class Interleaved(Turns):
    """The members are "main" and, at times, a *guest*. That also comes when the main one ends."""

    keeps: ClassVar[tuple[str, ...]] = ("last",)
    usual = MAIN

    def __init__(
        self, task: Task, rng: Generator, open_main: Callable[[Task], Search], guest: str
    ) -> None:
        """`guest` is its name in the table of trials."""
        super().__init__(task, rng)
        self.guest, self.now, self._open_main = guest, task.now, open_main
        self.last = (0, 0)
        """The evaluations at which the latest guest began and ended; equal while it runs."""
        self.main = self.begin(MAIN)
        """The search that is interrupted."""

    def until_due(self) -> float:
        """The evaluations that are left before a guest is due."""
        raise NotImplementedError

    def has_work(self) -> bool:
        """Whether one would be of any use now."""
        raise NotImplementedError

    def guest_start(self) -> dict[str, Any]:
        """The keywords for `open_guest`, as one begins."""
        raise NotImplementedError

    def open_guest(self, task: Task, **start: Any) -> Search:
        """A resume calls it again with the same keywords."""
        raise NotImplementedError

    def guest_room(self) -> float:
        """The evaluations that the guest may still make."""
        return math.inf

    def main_room(self) -> float:
        """The evaluations that the main search may make while the guest waits."""
        return math.inf

    def guest_ended(self) -> None:
        """Take note of the end of one."""

    def open_member(self, name: str, **start: Any) -> Search:
        if name == MAIN:
            self.main = self._open_main(self.task)
            return self.main
        task = self.task.showing({"is_ending": False}).for_member(name, known=None)
        return self.open_guest(task, **start)

    def ask(self, room: float) -> Trials | None:
        may_begin = True  # only once, in case a guest asks for nothing
        while True:
            until = self.until_due()
            if until <= 0 and self.guest not in self.members and may_begin and self.has_work():
                self._begin_guest()
                may_begin = False
            if self.guest in self.members:
                if (trials := self._ask_guest(room)) is None:
                    continue
                if trials or not self.awaits(self.guest) or (until := self.main_room()) <= 0:
                    return trials
            trials = self.main.ask(until if 0 < until < room else room)
            if trials is not None or self.guest in self.members:
                return trials
            if not (may_begin and self.has_work()):
                return None
            self._begin_guest()
            may_begin = False

    def _begin_guest(self) -> None:
        start = self.guest_start()
        self.last = self.now.evaluations, self.now.evaluations
        self.begin(self.guest, **start)

    def _ask_guest(self, room: float) -> Trials | None:
        most = self.guest_room()
        trials = self.ask_member(self.guest, min(room, most)) if most > 0 else None
        if trials is None:
            self.end(self.guest)
            self.last = self.last[0], self.now.evaluations
            self.guest_ended()
        return trials

    @property
    def reconsiders(self) -> bool:
        return self.guest not in self.members and self.main.reconsiders
