"""The `hill-valley` searcher: who is asked next, of seeding, refining and confirming.

The package's constants were tuned on the odd-numbered functions of CEC 2013's niching suite.
"""

import math
from itertools import count
from typing import Any

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit
from psokit_local import LocalSearch
from psokit_niching import evolution
from psokit_niching.crossing import Crossing
from psokit_niching.refining import LESSER_SHARE, Refining
from psokit_niching.seeds import Seeding, distances

_MOST_VARIABLES = 500
_MOST_AT_ONCE = 24
_GROWTH, _GROWING_ROUNDS = 1.15, 12  # of the populations
_PATIENCE = 4  # times its sample, for which a round goes on with no success
_GENERATIONS = 90  # for each variable: about three searches
_SEEDING, _CROSSING, _REFINING, _CONFIRMATION = "seeding", "crossing", "refining", "confirmation"


class HillValley(psokit.Searcher):
    """Search each valley that holds no known optimum.

    It samples in rounds of growing size, and takes a good sample for a new valley if a hill parts
    it from the better points near it. A small evolution strategy then descends there, unless it
    turns out that it cannot reach the best. It also tries mixtures of the coordinates of optima.
    """

    name = "hill-valley"
    reference = "After HillVallEA, by Maree and others"

    batch: int = Field(
        default=1, ge=1, description="It works on enough valleys at once for so many workers."
    )
    crossing: bool = Field(
        default=True, description="Whether to try mixtures of the coordinates of known optima."
    )

    def check(self, task: psokit.Task) -> None:
        if task.dimensions > _MOST_VARIABLES:
            raise ValueError(
                f"it takes up to {_MOST_VARIABLES} coordinates, not {task.dimensions:,}"
            )

    def open(self, task: psokit.Task, rng: Generator) -> psokit.Search:
        return _Niching(task, rng, self)


class _Niching(psokit.Turns):
    """Each batch joins those of all its members that have work."""

    keeps = ("_batches", "_round_began", "_confirming", "_queued")

    def __init__(self, task: psokit.Task, rng: Generator, options: HillValley) -> None:
        super().__init__(task, rng)
        self._options, self._optima = options, psokit.Optima(task)
        self._batches = self._round_began = 0
        self._confirming: dict[str, psokit.Floats] = {}  # the point of each such member
        self._queued: psokit.Trials | None = None
        self._known: tuple[object, object, psokit.Floats] = None, None, np.empty(0)
        self._longest_confirmation = (30 + 4 * task.dimensions) * (task.dimensions + 2)
        for name in (_SEEDING, _CROSSING, _REFINING):
            self.begin(name)

    def open_member(self, name: str, **start: Any) -> psokit.Search:
        task = self.task.for_member(name.split()[0])
        if name == _SEEDING:
            self._seeding = Seeding(task, self.rng)
            return self._seeding
        if name == _CROSSING:
            self._crossing = Crossing(task, self.rng)
            return self._crossing
        if name == _REFINING:
            self._refining = Refining(task, self.rng)
            return self._refining
        return psokit.Confirmation(task, self.rng, LocalSearch(), **start)

    @property
    def iterations(self) -> int:
        return self._batches - 1

    def ask(self, room: float) -> psokit.Trials | None:
        if self._queued is None:
            if any(map(self.awaits, self.members)):
                return psokit.Trials.none(self.task.dimensions, self.task.judge)
            self._batches, self._queued = self._batches + 1, self._next_batch()
        trials, self._queued = self._queued.split(room)
        return trials

    def _next_batch(self) -> psokit.Trials:
        task, seeding, crossing, refining = self.task, self._seeding, self._crossing, self._refining
        seeding.known = crossing.known = refining.known = self._as_good()
        crossing.scale = refining.scale = seeding.scale
        growth = _GROWTH ** min(max(seeding.rounds - 1, 0), _GROWING_ROUNDS)
        refining.offspring = evolution.population(task.dimensions, growth)
        at_once = self._at_once(refining.offspring)
        quiet = task.now.evaluations - max(self._round_began, refining.gained_at)
        if quiet > _PATIENCE * seeding.size:
            seeding.give_up()

        is_late = task.now.left < min(self._longest_confirmation, task.now.evaluations / 4)
        if is_late and not len(refining.known):  # a search is ahead, and would not end in time
            self._optima.add(task.now.best)
        parts = self._confirm(at_once)
        if is_late and any(parts):
            return psokit.Trials.join([*filter(None, parts)])  # no other search could still count
        for source, most in ((crossing, _MOST_AT_ONCE), (seeding, at_once)):
            if source.seeds and (free := most - refining.running) > 0:
                refining.start(*source.take(free))
        if self._options.crossing and crossing.is_due and not crossing.seeds:
            parts.append(self.ask_member(_CROSSING, math.inf))
        if refining.running:
            parts.append(self.ask_member(_REFINING, math.inf))
        while not seeding.seeds and (refining.running < at_once or not any(parts)):
            if seeding.is_spent:
                seeding.offer_farthest()
                if seeding.seeds:
                    break
                self._round_began = task.now.evaluations
            if trials := self.ask_member(_SEEDING, math.inf):
                parts.append(trials)
                break
        batches = [*filter(None, parts)]
        return psokit.Trials.join(batches) if batches else self._next_batch()

    def _at_once(self, population: int) -> int:
        """Few where the budget is short, so that each search ends, and later ones know of it."""
        task = self.task
        each = _GENERATIONS * (task.dimensions + 1) * population
        affordable = min(task.now.left, 3 * task.now.evaluations + 10 * each) / each
        return max(int(min(affordable, _MOST_AT_ONCE)), -(-self._options.batch // population))

    def _as_good(self) -> psokit.Floats:
        points, best = self._optima.points, self.task.now.best.key
        if self._known[0] is not points or self._known[1] != best:
            limit = (0, self._optima.limit())
            rows = [each.position for each in points if each.best.key <= limit]
            self._known = points, best, np.reshape(rows, (-1, self.task.dimensions))
        return self._known[2]

    def _confirm(self, at_once: int) -> list[psokit.Trials | None]:
        """Begin confirmations where they are due, and return the batches of all."""
        task, optima, d = self.task, self._optima, self.task.dimensions
        # Under constraints or with discrete variables, it is these that finish a descent.
        is_all = task.judge.has_constraints or bool(task.levels.any())
        is_all |= optima.effort < LESSER_SHARE / 2 * task.now.evaluations
        limit = math.inf if is_all else optima.limit() + 1e-4 * self._seeding.scale
        free = max(at_once, -(-self._options.batch // (2 * d))) - len(self._confirming)
        if free > 0 and task.now.noise is None and (doubtful := optima.doubtful(limit)):
            busy = np.vstack((self._refining.repeated(), *self._confirming.values()))
            apart = distances(task, np.array([each.position for each in doubtful]), busy)
            for row in np.flatnonzero(apart.min(axis=1, initial=1.0) > 1e-4)[:free].tolist():
                names = (f"{_CONFIRMATION} {k}" for k in count())
                name = next(each for each in names if each not in self._confirming)
                self._confirming[name] = doubtful[row].position
                self.spent.pop(name, None)
                self.begin(name, **optima.plan(doubtful[row], self.rng))
        parts = []
        for name in [*self._confirming]:
            confirmation = self.members[name]
            assert isinstance(confirmation, psokit.Confirmation)
            if self.spent.get(name, 0) > self._longest_confirmation:
                confirmation.finish()
            parts.append(self.ask_member(name, math.inf))
            if parts[-1] is None:
                self.end(name)
                del self._confirming[name]
        return parts

    def report(self) -> psokit.Report:
        is_noisy = self.task.now.noise is not None
        return psokit.Report("Under noise no other optimum can be confirmed." * is_noisy)
