"""Algorithms side by side."""

import math
from typing import Any

from numpy.random import Generator
from pydantic import Field

import psokit
from psokit_compose.members import Combination, naming


class Islands(Combination):
    """Run algorithms side by side, with equal numbers of evaluations.

    Now and then each passes its best new point to the next, in a ring. A swarm takes it in place
    of a worse particle, and a model learns from it. A solver only sends.
    """

    name = "islands"

    interval: int = Field(default=10, ge=1, description="The iterations between two migrations.")

    def member_budget(self, task: psokit.Task, index: int) -> int | None:
        return task.budget and max(task.budget // len(self.members), 1)

    def open(self, task: psokit.Task, rng: Generator) -> psokit.Search:
        return _Islands(task, rng, self)


class _Islands(psokit.Turns):
    """It has made an iteration when every member has that is still at work."""

    keeps = ("_iterations", "_migrated_at", "_proposed", "_emigrants")

    def __init__(self, task: psokit.Task, rng: Generator, options: Islands) -> None:
        super().__init__(task, rng, options.named())
        self._options, self._iterations, self._migrated_at = options, -1, 0
        self._proposed = dict.fromkeys(self.algorithms, 0)
        self._emigrants: dict[str, psokit.Trials] = {}
        for name in self.algorithms:
            self.begin(name, budget=options.member_budget(task, 0))

    def open_member(self, name: str, **start: Any) -> psokit.Search:
        task = self.task.showing({"max_iterations": math.inf}).for_member(name, **start)
        algorithm, portion = self.algorithms[name], 1 / len(self.algorithms)
        return psokit.Share(
            task, self.rng, lambda own: algorithm.open(own, self.rng), portion=portion
        )

    @property
    def iterations(self) -> int:
        return self._iterations

    @property
    def reconsiders(self) -> bool:
        return False

    def ask(self, room: float) -> psokit.Trials | None:
        """One batch, from those members that are behind."""
        if self._iterations >= self._migrated_at + self._options.interval:
            self._migrate()
        proposed, parts, active, level = self._proposed, [], [*self.members], math.inf
        before = {name: member.iterations for name, member in self.members.items()}
        for name in sorted(proposed, key=proposed.__getitem__):
            if room < 1 or proposed[name] >= level:
                break
            if (trials := self.ask_member(name, room)) is None:
                active.remove(name)
            elif trials or not self.awaits(name):
                proposed[name] += max(trials.size, 1)
                room, level = room - trials.size, min(level, proposed[name])
                parts += [trials] * bool(trials)
        if not active:
            return None
        slowest = min(self.members[name].iterations for name in active)
        self._iterations += slowest - min(before[name] for name in active)
        if not parts:
            return psokit.Trials.none(self.task.space.dimensions, self.task.judge)
        return psokit.Trials.join(parts)

    def report(self) -> psokit.Report:
        return naming(super().report(), [name for name, count in self._proposed.items() if count])

    def population(self, trials: psokit.Trials) -> psokit.Floats:
        return trials.position

    def learn(self, name: str, trials: psokit.Trials) -> None:
        if name and trials.source != "abandoned":
            row, key = trials.first()
            if name not in self._emigrants or key < self._emigrants[name].first()[1]:
                self._emigrants[name] = trials[row : row + 1].copy()

    def _migrate(self) -> None:
        names, self._migrated_at = [*self.algorithms], self._iterations
        for source, target in zip(names, names[1:] + names[:1], strict=True):
            if (best := self._emigrants.pop(source, None)) and source != target:
                self.members[target].tell(best.as_given())
