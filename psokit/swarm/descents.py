"""A swarm that takes turns with the local searches that its restart plan orders."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from psokit.arrays import Saved
from psokit.errors import counted
from psokit.problem.trials import Trials
from psokit.search.blame import blame
from psokit.search.findings import Optimum, is_sound
from psokit.search.optima import Confirmation, Optima, one_of
from psokit.search.protocol import Report, Search
from psokit.search.searcher import Searcher
from psokit.search.status import Best
from psokit.search.task import Task
from psokit.search.turns import Turns
from psokit.swarm.search import SwarmSearch
from psokit.swarm.strategies import Descent

SWARM, DESCENT, CONFIRMATION = "swarm", "descent", "confirmation"
_SHARE = 0.04  # of the evaluations, the most that confirmations may take


class WithDescents(Turns):
    """With no `local_search`, or under noise, each descent ends at once.

    Where the swarms and descents have ended at several equally good points, it confirms those.
    A plan that orders no descents gets none of that either.
    """

    keeps = ("_ends", "_look_at")
    usual = SWARM

    def __init__(
        self,
        task: Task,
        rng: Generator,
        open_swarm: Callable[[], SwarmSearch],
        local_search: Searcher | None,
    ) -> None:
        super().__init__(task, rng)
        self._open_swarm, self._local_search = open_swarm, local_search
        self._descent: Descent | None = None
        self._ends: list[Trials] = []  # its first trial, and its best
        self._optima, self._now = Optima(task), task.now
        self._look_at = math.inf  # the evaluations at which it next looks for ties
        # The evaluations without which a confirmation would hardly end.
        self._least = (task.dimensions + 1) * (5 if task.has_residuals else task.dimensions + 4)
        self.begin(SWARM)

    def open_member(self, name: str, **start: Any) -> Search:
        if name == SWARM:
            self._swarm = self._open_swarm()
            return self._swarm
        rng = self.task.shared.generators["descent"]
        if name == CONFIRMATION:
            return Confirmation(self.task.for_member(name), rng, self._local_search, **start)
        assert self._local_search is not None
        task = self.task.for_member(self._local_search.name, known=None, **start)
        return self._local_search.open_checked(task, rng)

    def ask(self, room: float) -> Trials | None:
        if self._now.is_ending:
            return None
        trials = self._confirm(room) if self._now.evaluations >= self._look_at else None
        if trials is not None and (trials or not self.awaits(CONFIRMATION)):
            return trials
        trials = self._descend(room) if self._descent else None
        if trials is not None and (trials or not self.awaits(DESCENT)):
            return trials
        trials, swarm = self._swarm.ask(room), self._swarm
        if (order := swarm.descent) is None:
            return trials
        self._end_descent()
        if self._look_at == math.inf:  # ties are common early on, and most are beaten later
            self._look_at = (self.task.budget or 0) // 2
        swarm.descent, self._descent = None, replace(order, start=np.array(order.start, float))
        if self._local_search is not None:
            x0 = self._descent.start.clip(self.task.lower, self.task.upper)[None]
            self.begin(DESCENT, x0=x0, reach=order.reach)
        if trials or (trials := self._descend(room)) is not None:
            return trials
        return swarm.ask(room, may_restart=False)

    def _confirm(self, room: float) -> Trials | None:
        now, optima = self._now, self._optima
        while self._descent is None or CONFIRMATION in self.members:
            total = now.evaluations if now.max_evaluations == math.inf else now.max_evaluations
            most = min(_SHARE * total - optima.effort, self._swarm.room_for_descent())
            if isinstance(confirmation := self.members.get(CONFIRMATION), Confirmation):
                most -= sum(confirmation.spent.values())
                if most >= 1 and now.noise is None:
                    trials = self.ask_member(CONFIRMATION, min(room, int(most)))
                    if trials is not None:
                        self._swarm.count_descent(trials.size)
                        return trials
                confirmation.finish()
                self.end(CONFIRMATION)
            elif most >= self._least and (rivals := self._rivals()):
                point = min(rivals, key=lambda each: each.checks)
                self.begin(
                    CONFIRMATION, **optima.plan(point, self.task.shared.generators["descent"])
                )
            else:
                self._look_at = now.evaluations + now.evaluations // 16 + 1
                break
        return None

    def _rivals(self) -> list[Optimum]:
        # An order has too many neighbours, and its ties are mostly one tour from other starts.
        can_decide = self._local_search is not None or self.task.levels.all()
        is_useful = can_decide and self._now.noise is None and not self.task.space.arranged.any()
        return self._optima.rivals() if is_useful else []

    def _descend(self, room: float) -> Trials | None:
        most = self._swarm.room_for_descent()
        is_over = DESCENT not in self.members or self.task.now.noise is not None or most < 1
        if (trials := None if is_over else self.ask_member(DESCENT, min(room, most))) is None:
            self._end_descent()
        else:
            self._swarm.count_descent(trials.size)
        return trials

    def learn(self, name: str, trials: Trials) -> None:
        if name == DESCENT and (descent := self._descent) is not None:
            self._swarm.count_descent(0)
            self._optima.count_residuals(trials)
            descent.evaluations += trials.size
            descent.position = trials.position[-1].copy()
            row, key = trials.first()
            if key < descent.best:
                first = self._ends[0] if self._ends else one_of(trials, 0)
                self._ends = [first, one_of(trials, row)]
                descent.best, descent.best_position = key, trials.position[row].copy()
            if not (self.awaits(DESCENT) or self._watch(descent)):
                self._end_descent()

    def _end_descent(self) -> None:
        self.end(DESCENT)
        descent, self._descent = self._descent, None
        ends, self._ends = [Best.of(each, 0) for each in self._ends], []
        if ends and is_sound(ends[1]):
            self._optima.add(ends[1], ends[0])
        if descent is not None:
            descent.has_ended = True
            self._watch(descent)

    def _watch(self, descent: Descent) -> bool:
        swarm = self._swarm
        assert swarm.restart is not None
        try:
            return swarm.restart.watch(swarm.swarm, descent, swarm.restart_state)
        except Exception as error:
            blame(swarm.restart, error)

    def report(self) -> Report:
        spent = sum(self.spent.values())
        return Report(f"Local searches took {counted(spent, 'evaluation')}." * bool(spent))

    def save(self) -> Saved:
        return super().save() | {"descent": self._descent and vars(self._descent)}

    def load(self, saved: Saved) -> None:
        super().load(saved)
        if descent := saved["descent"]:
            self._descent = Descent(**descent | {"best": tuple(descent["best"])})
