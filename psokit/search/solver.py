"""Running an optimizer that owns its loop behind ask and tell.

The solver runs in a thread, which takes turns with the run's own: it waits inside `evaluate` until
its points are told. Its objects cannot be saved, so a checkpoint holds the results that it was
given, and a resume runs it again on those.
"""

from __future__ import annotations

import threading
import weakref
import zlib
from abc import abstractmethod
from array import array
from collections.abc import Callable
from dataclasses import replace
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from psokit.arrays import Floats, Saved
from psokit.problem.trials import Trials
from psokit.search.searcher import Search, Searcher
from psokit.search.task import Task

Evaluate = Callable[[ArrayLike], Trials]
"""Takes (n, d) points, or one point, and returns their trials."""


class Solver(Searcher):
    """A searcher that is written as one function, with a loop of its own."""

    @abstractmethod
    def solve(self, task: Task, evaluate: Evaluate, rng: Generator) -> None:
        """Search, by calling `evaluate`. It need never return: the run ends it at its budget.

        Given the same `rng` and results, it must ask for the same points.
        """

    def open(self, task: Task, rng: Generator) -> Search:
        return _SolverSearch(self, replace(task, standing=None), int(rng.integers(2**63)))


class _Ended(BaseException):
    """Unwinds a solver's loop, past any `except Exception` in it."""


class _Turns:
    """A solver in its thread. `send` gives it trials, and returns the points that it wants next."""

    def __init__(self, solver: Solver, task: Task, seed: int) -> None:
        self._told: SimpleQueue[Trials | None] = SimpleQueue()
        self._asked: SimpleQueue[Any] = SimpleQueue()
        self._solver, self._task, self._rng = solver, task, np.random.default_rng(seed)
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._run, name=f"psokit {solver.name}", daemon=True)

    def _run(self) -> None:
        try:
            self._solver.solve(self._task, self._evaluate, self._rng)
            self._asked.put(None)
        except BaseException as error:
            self._asked.put(error)

    def _evaluate(self, points: ArrayLike) -> Trials:
        with self._lock:  # a library may call from several threads
            self._asked.put(self._task.confine(points, self._rng))
            trials = self._told.get()
        if trials is None:
            self._told.put(None)  # for a solver that tries again
            raise _Ended
        return trials

    def send(self, trials: Trials | None) -> Floats | None:
        if trials is None:
            self._thread.start()
        else:
            self._told.put(trials)
        asked = self._asked.get()
        if isinstance(asked, BaseException):
            raise asked
        return asked  # type: ignore[no-any-return]

    def end(self) -> None:
        self._told.put(None)
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(timeout=1)


class _SolverSearch(Search):
    """A solver, and the journal of what it was told."""

    confines = True

    def __init__(self, solver: Solver, task: Task, seed: int) -> None:
        self._solver, self._task = solver, task
        self._begin(seed)

    def _begin(self, seed: int) -> None:
        self._seed = seed
        self._batches = array("q")  # for each batch told: its checksum, and its constraint columns
        self._numbers = array("d")  # their values and constraint values
        self._turns = _Turns(self._solver, self._task, seed)
        # An optimizer that is dropped half way must not leave its thread waiting.
        self._end = weakref.finalize(self, self._turns.end)
        self._asked: Floats | None = None
        self._told: Trials | None = None

    def ask(self) -> Floats | None:
        if self._asked is None and self._end.alive:
            self._asked = self._turns.send(self._told)
            if self._asked is None:
                self._end()
        return self._asked

    def tell(self, trials: Trials) -> None:
        if self._asked is None:  # they were asked for before a replay went astray
            return
        constraints = np.empty((0, 0)) if trials.constraints is None else trials.constraints
        self._batches.extend((zlib.crc32(self._asked.data), constraints.shape[1]))
        self._numbers.frombytes(trials.values.tobytes() + constraints.tobytes())
        self._asked, self._told = None, trials

    def close(self) -> None:
        self._end()

    def save(self) -> Saved:
        return {
            "seed": self._seed,
            "batches": np.array(self._batches).reshape(-1, 2),
            "numbers": np.array(self._numbers),
            "waiting_for": None if self._asked is None else zlib.crc32(self._asked.data),
        }

    def load(self, saved: Saved) -> None:
        self.close()
        self._begin(saved["seed"])
        if not self._replay(saved):
            # Another version or machine rounds otherwise. The run keeps all that it has found.
            self.close()
            self._begin(saved["seed"] + 1)

    def _replay(self, saved: Saved) -> bool:
        """Returns whether the solver asked for the same points as before."""
        numbers = saved["numbers"]
        for checksum, columns in saved["batches"].tolist():
            if (asked := self.ask()) is None or zlib.crc32(asked.data) != checksum:
                return False
            rows = len(asked)
            values, constraints, numbers = np.split(numbers, [rows, rows * (1 + columns)])
            trials = Trials(0, asked, self._task.judge)
            trials.values = values[:, None]
            trials.constraints = constraints.reshape(rows, columns) if columns else None
            self.tell(trials)
        if saved["waiting_for"] is None:
            return True
        asked = self.ask()
        return asked is not None and zlib.crc32(asked.data) == saved["waiting_for"]
