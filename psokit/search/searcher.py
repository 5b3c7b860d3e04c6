"""A *searcher* is a strategy that proposes points and learns from their results.

A *search* is a searcher at work in one run, with its state. The swarm is a search, and so is a
sequence of two others. The engine drives them all alike, and owns everything else: ids, the
budget, the best point and the stopping rules.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Saved, State
from psokit.options.strategy import Strategy
from psokit.problem.trials import Trials
from psokit.search.task import Task


class Search(ABC):
    """Each `ask` is followed by one `tell`, with all of its trials in their order.

    Where batches overlap, `ask_more`, `hear` and `abandon` take their place. A plugin needs none.
    """

    iterations = -1
    """How many iterations it has begun, not counting its start."""

    confines = False
    """Whether its points have already been through `task.confine`."""

    @property
    def wants_residuals(self) -> bool:
        """Whether it waits for any trial's `residuals`. They are otherwise dropped, being large."""
        return False

    @property
    def reconsiders(self) -> bool:
        """Whether a result that nobody asked for makes its queued points obsolete."""
        return False

    @abstractmethod
    def ask(self) -> Floats | None:
        """The next (n, d) points, which stay unchanged until they are told; None if finished."""

    @abstractmethod
    def tell(self, trials: Trials) -> None: ...

    def ask_more(self) -> Floats | None:
        """Further points, though earlier ones are still out; None if it has none now."""
        return None

    def hear(self, trials: Trials) -> None:  # noqa: B027
        """Take results in any order, of points that it may or may not have asked for."""

    def abandon(self, trials: Trials) -> None:
        """Take note of trials that will never be evaluated. They come with no usable value."""
        self.hear(trials)

    def conclude(self) -> Floats | None:
        """Stands in for `ask` once `iterations` or `stall` has ended the run: any last points."""
        return None

    def finds(self) -> Floats | None:
        """As an opening, the points for the next search to start from; by default, the best."""
        return None

    def population(self, trials: Trials) -> Floats:
        """The positions that `record_positions` keeps for the iteration of these trials."""
        return trials.position

    def remark(self, evaluations: int) -> str:
        """A sentence for the message of the result after so many evaluations."""
        return ""

    @abstractmethod
    def save(self) -> Saved: ...

    @abstractmethod
    def load(self, saved: Saved) -> None:
        """Take up a saved state, in a search that has just been opened."""

    def close(self) -> None:  # noqa: B027
        """Free whatever it holds. The run is over."""


class Searcher(Strategy):
    """Any optimizer, in place of the swarm or as its polish.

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
        """As a polish: the evaluations to keep for it, or with no budget the most it may make."""
        return 500 * (task.dimensions + 1) if max_evaluations is None else max_evaluations // 10

    def open(self, task: Task, rng: Generator) -> Search:
        return _Stepwise(self, task, rng)


class _Stepwise(Search):
    """Holds the state of a searcher that is written as `ask` and `tell`."""

    def __init__(self, searcher: Searcher, task: Task, rng: Generator) -> None:
        self._searcher, self._task, self._rng = searcher, task, rng
        self._state = as_state(searcher.start(task, rng))

    def ask(self) -> Floats | None:
        return self._searcher.ask(self._task, self._state, self._rng)

    def tell(self, trials: Trials) -> None:
        self._searcher.tell(self._task, trials, self._state, self._rng)

    def save(self) -> Saved:
        return savable(self._state)

    def load(self, saved: Saved) -> None:
        self._state = saved


def as_state(returned: object) -> State:
    if not isinstance(returned, dict | None):
        raise TypeError("`start` must return a dict of arrays, or None")
    return returned or {}


def savable(state: State) -> State:
    """A strategy's state, checked to come back from a checkpoint as it is."""
    for key, value in state.items():
        is_array = isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject
        if not (isinstance(key, str) and (is_array or isinstance(value, int | float))):
            raise ValueError(
                f"it keeps a {type(value).__name__} in state[{key!r}], which cannot be "
                "checkpointed: keep numbers and numeric arrays, under text keys"
            )
    return state
