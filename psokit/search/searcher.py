"""A *searcher* is a strategy that proposes points and learns from their results."""

from __future__ import annotations

from typing import Any, ClassVar

from numpy.random import Generator

from psokit.arrays import Floats, State
from psokit.options.strategy import Strategy
from psokit.problem.trials import Trials
from psokit.search.checked import Checked, Copies
from psokit.search.protocol import BatchSearch, Search
from psokit.search.task import Task


class Searcher(Strategy):
    """Any optimizer: a run's own, its opening or its polish, or a member of another.

    Write `ask` and `tell`, or `open` for full control. For an optimizer that keeps its own objects
    or runs its own loop, write a `Solver`.
    """

    kind = "searcher"
    objectives_taken = "one"
    uses_residuals: ClassVar[bool] = False
    """True for a searcher that reads `trials.residuals` in a fit."""

    def start(self, task: Task, rng: Generator) -> State | None:
        """Return the arrays to remember, if any. They come back as `state`, and are saved."""
        return None

    def ask(self, task: Task, state: State, rng: Generator) -> Floats | None:
        """The next (n, d) points to evaluate, or None to finish. They are clipped to the bounds."""
        raise NotImplementedError("a searcher must define `ask` or `open`")

    def tell(self, task: Task, trials: Trials, state: State, rng: Generator) -> None:
        """Learn from the results of the last `ask`."""

    def check(self, task: Task) -> None:
        """Raise `ValueError` with the reason if it cannot search this space."""

    def reserve(self, task: Task, max_evaluations: int | None) -> int:
        """The evaluations that it gets as an opening or a polish."""
        return 500 * (task.dimensions + 1) if max_evaluations is None else max_evaluations // 10

    def within(self, task: Task) -> Task:
        """Its task as an opening or a polish. Any members then share only its reserve."""
        if not self.member_fields():
            return task
        return task.for_member("", budget=max(self.reserve(task, task.budget), 1))

    def member_budget(self, task: Task, index: int) -> int | None:
        """The evaluations to plan for in one of its `Algorithm`s, counted through its fields."""
        return task.budget

    def open(self, task: Task, rng: Generator) -> Search:
        """Start it on one run. The search holds all of that run's state."""
        return _Stepwise(task, rng, self)

    def open_checked(self, task: Task, rng: Generator) -> Search:
        """`open`, with its points held to the bounds, and its name in any error."""
        return Checked(task, rng, self)

    def open_as_main(self, task: Task, rng: Generator) -> Search:
        """`open_checked`, under its own name. Any `x0` is evaluated first."""
        task = task.for_member(self.name)
        if self.member_fields():  # its members see to `x0`
            return self.open_checked(task, rng)
        return Copies(task, rng, lambda own: self.open_checked(own, rng))

    @classmethod
    def member_fields(cls) -> list[str]:
        return [
            name for name, field in cls.model_fields.items() if _names_algorithm(field.annotation)
        ]


def _names_algorithm(annotation: Any) -> bool:
    inner = getattr(annotation, "__args__", ())
    return hasattr(annotation, "is_algorithm") or any(map(_names_algorithm, inner))


class _Stepwise(BatchSearch):
    """Holds the state of a searcher that is written as `ask` and `tell`."""

    keeps = ("state",)

    def __init__(self, task: Task, rng: Generator, searcher: Searcher) -> None:
        super().__init__(task, rng)
        self._searcher, self.state = searcher, as_state(searcher.start(task, rng))

    def propose(self) -> Floats | None:
        return self._searcher.ask(self.task, self.state, self.rng)

    def learn(self, trials: Trials) -> None:
        self._searcher.tell(self.task, trials, self.state, self.rng)


def as_state(returned: object) -> State:
    if not isinstance(returned, dict | None):
        raise TypeError("`start` must return a dict of arrays, or None")
    return returned or {}
