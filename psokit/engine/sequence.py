"""Two searches in turn: the main one, and a polish of its best point.

The polish begins when only its reserve is left of the budget, or when the main search has ended.
Whatever it does not need goes back to the main search, and a better point that this then finds is
polished in its turn.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Saved
from psokit.engine.pending import Pending
from psokit.engine.plugin_search import PluginSearch
from psokit.errors import counted
from psokit.problem.comparing import WORST
from psokit.problem.trials import Trials
from psokit.search.searcher import Search, Searcher
from psokit.search.task import Task


@dataclass
class _Polishing:
    search: PluginSearch
    origin: Floats
    begun_at: int


class Sequence(Search):
    def __init__(self, main: Search, polish: Searcher, task: Task, rng: Generator) -> None:
        self._main, self._polish, self._task, self._rng = main, polish, task, rng
        self._standing = task.now
        self._cut = Pending(task.judge)  # a batch of the main search that a polish interrupts
        self._polishing: _Polishing | None = None
        self._polished = WORST  # the best when the last polish ended
        self._last_polish = (0, 0)  # the evaluations at which it began and ended
        self._spent = 0  # by all that have ended
        self._due: tuple[object, float] = (math.nan, math.inf)  # `_due_at` for one budget

    def ask(self) -> Floats | None:
        room = self._room()
        if self._polishing is not None or (room <= 0 and self._has_work()):
            points = self._ask_polish()
            return self.ask() if points is None else points
        cut = self._cut
        if cut.queued is None:
            points = self._main.ask()
            self.iterations = self._main.iterations
            if points is None:
                return self._ask_polish()
            if not 0 < room < len(points):
                return points
            cut.add(points)
        return cut.take(room if room > 0 else math.inf).position

    def ask_more(self) -> Floats | None:
        """The main search fills in while the polish waits for its points."""
        self._give_up_cut()
        polishing = self._polishing
        is_due = self._room() <= 0 and self._has_work()
        if (not polishing.search.is_waiting if polishing else is_due) and (
            points := self._ask_polish()
        ) is not None:
            return points
        room = self._room() if polishing is None else self._room_beside()
        if self._polishing is not None and room <= 0:
            return None
        points = self._main.ask_more()
        self.iterations = self._main.iterations
        if points is not None and 0 < room < len(points):
            points, rest = np.split(points, [int(room)])
            self._main.abandon(Trials(0, rest, self._task.judge).fail())
        return points

    def _room_beside(self) -> float:
        """The evaluations that the main search may make while a polish waits."""
        return math.inf

    def abandon(self, trials: Trials) -> None:
        self._main.abandon(self._unclaimed(trials))

    def hear(self, trials: Trials) -> None:
        self._main.hear(self._unclaimed(trials))

    def _unclaimed(self, trials: Trials) -> Trials:
        self._give_up_cut()
        return trials if self._polishing is None else trials[~self._polishing.search.claim(trials)]

    @property
    def wants_residuals(self) -> bool:
        is_own = self._polishing is not None and self._polish.uses_residuals
        return is_own or self._main.wants_residuals

    def _give_up_cut(self) -> None:
        cut, self._cut = self._cut, Pending(self._task.judge)
        if landed := cut.landed():
            self._main.hear(landed)
        if cut.queued:
            self._main.abandon(cut.queued.fail())

    def _room(self) -> float:
        """The evaluations that are left before a polish is due."""
        standing = self._standing
        if standing.noise is not None:  # differences would be those of the noise
            return math.inf
        if self._due[0] != standing.max_evaluations:
            self._due = standing.max_evaluations, self._due_at(standing.max_evaluations)
        return self._due[1] - standing.evaluations - standing.awaited

    def conclude(self) -> Floats | None:
        is_free = self._polishing is None and self._cut.queued is None
        points = self._main.conclude() if is_free else None
        return self._ask_polish() if points is None else points

    def _ask_polish(self) -> Floats | None:
        standing = self._standing
        if self._polishing is None:
            if standing.best.position is None or not self._has_work():
                return None
            self._polishing = self._open(self._origin(), standing.evaluations)
        polishing, room = self._polishing, math.inf
        if standing.max_evaluations is None:
            most = self._polish.reserve(self._task, None)
            room = polishing.begun_at + most - standing.evaluations
        points = polishing.search.ask() if room > 0 else None
        if points is not None and len(points) <= room:
            return points
        polishing.search.close()
        self._polishing, self._polished = None, standing.best.key
        self._last_polish = polishing.begun_at, standing.evaluations
        self._spent += standing.evaluations - polishing.begun_at
        self._due = math.nan, math.inf
        return None

    def tell(self, trials: Trials) -> None:
        cut = self._cut
        if self._polishing is not None:
            self._polishing.search.tell(trials)
        elif not cut.missing:
            self._main.tell(trials)
        elif (out := cut.out()) and cut.land(trials.renumbered(out.ids)):
            self._main.tell(cut.release())

    def _has_work(self) -> bool:
        key = self._standing.best.key
        return key < self._polished and key[1] < math.inf and self._standing.noise is None

    def _origin(self) -> Floats:
        """Where the next one starts: a position, or several."""
        assert self._standing.best.position is not None
        return self._standing.best.position

    def _due_at(self, budget: int | None) -> float:
        """The count of evaluations from which a new best point is polished."""
        if budget is None:
            return math.inf
        begun, ended = self._last_polish
        first = budget - self._polish.reserve(self._task, budget)
        # A later polish keeps what the last one took, but at most half of what that left.
        return first if ended <= first else budget - min(ended - begun, (budget - ended) // 2)

    def _open(self, origin: Floats, begun_at: int) -> _Polishing:
        task = replace(self._task, x0=np.array(origin, ndmin=2))
        return _Polishing(PluginSearch(self._polish, task, self._rng, False), origin, begun_at)

    def population(self, trials: Trials) -> Floats:
        return self._main.population(trials)

    def remark(self, evaluations: int) -> str:
        spent = self._spent + (evaluations - self._polishing.begun_at if self._polishing else 0)
        polish = f"The polish took {counted(spent, 'evaluation')}." * bool(spent)
        return f"{self._main.remark(evaluations)} {polish}".strip()

    def close(self) -> None:
        self._main.close()
        if self._polishing is not None:
            self._polishing.search.close()

    def save(self) -> Saved:
        polishing = self._polishing
        return {
            "main": self._main.save(),
            "cut": self._cut.save(),
            "polishing": polishing and vars(polishing) | {"search": polishing.search.save()},
            "polished": self._polished,
            "last_polish": self._last_polish,
            "spent": self._spent,
        }

    def load(self, saved: Saved) -> None:
        self._main.load(saved["main"])
        self.iterations = self._main.iterations
        self._cut.load(saved["cut"])
        if polishing := saved["polishing"]:
            self._polishing = self._open(polishing["origin"], polishing["begun_at"])
            self._polishing.search.load(polishing["search"])
        self._polished, self._last_polish = tuple(saved["polished"]), tuple(saved["last_polish"])
        self._spent = saved["spent"]
