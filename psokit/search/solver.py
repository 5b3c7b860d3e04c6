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
from psokit.problem.comparing import WORST
from psokit.problem.trials import Trials
from psokit.search.protocol import BatchSearch, Search
from psokit.search.searcher import Searcher
from psokit.search.task import Task

Evaluate = Callable[..., Trials]
"""Takes (n, d) points, or one point, and returns their trials. With `gradients=True`, those too."""

# The residuals that are kept for a replay: this many numbers, or enough for as many gradients.
_MOST_RESIDUALS, _LEAST_GRADIENTS = 2**20, 10
_LEAST_GIVEN_GRADIENTS = 1000


class Solver(Searcher):
    """A searcher that is written as one function, with a loop of its own."""

    @abstractmethod
    def solve(self, task: Task, evaluate: Evaluate, rng: Generator) -> None:
        """Search, by calling `evaluate`. It need never return: the run ends it at its budget.

        Given the same `rng` and results, it must ask for the same points. Residuals are too large
        to keep without end, so a solver that uses many is now and then begun anew from its best.
        """

    def open(self, task: Task, rng: Generator) -> Search:
        return _SolverSearch(task, rng, self)


class _Ended(BaseException):
    """Unwinds a solver's loop, past any `except Exception` in it."""


class _Thread:
    """A solver in its thread. `send` gives it trials, and returns the points that it wants next.

    The user's constraints need not be safe on another thread, so the run's own calls them.
    """

    def __init__(self, solver: Solver, task: Task, seed: int) -> None:
        self._told: SimpleQueue[Any] = SimpleQueue()
        self._asked: SimpleQueue[Any] = SimpleQueue()
        self._solver, self._task, self._rng = solver, task, np.random.default_rng(seed)
        self._lock = threading.Lock()
        self.wants_gradients = False  # at its latest points
        self._thread = threading.Thread(target=self._run, name=f"psokit {solver.name}", daemon=True)

    def _run(self) -> None:
        repair = self._task.repair and self._task.repair.through(self._wait_for)
        try:
            self._solver.solve(replace(self._task, repair=repair), self._evaluate, self._rng)
            self._asked.put(None)
        except _Ended:  # if it were kept, so would the solver's arrays be, in a cycle
            pass
        except BaseException as error:
            self._asked.put(error)

    def _evaluate(self, points: ArrayLike, gradients: bool = False) -> Trials:
        self.wants_gradients = gradients
        return self._wait_for([points])  # type: ignore[no-any-return]

    def _wait_for(self, request: list[ArrayLike] | Callable[[], Floats]) -> Any:
        with self._lock:  # a library may call from several threads
            self._asked.put(request)
            answer = self._told.get()
        if answer is None:
            self._told.put(None)  # for a solver that tries again
            raise _Ended
        return answer

    def send(self, trials: Trials | None) -> Floats | None:
        if trials is None:
            self._thread.start()
        else:
            self._told.put(trials)
        while callable(request := self._asked.get()):
            with np.errstate(all="ignore"):
                self._told.put(request())
        if isinstance(request, BaseException):
            raise request
        return None if request is None else self._task.confine(request[0], self._rng)

    def end(self) -> None:
        self._told.put(None)
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(timeout=1)


class _SolverSearch(BatchSearch):
    """A solver, and the journal of what it was told."""

    confines = True

    def __init__(self, task: Task, rng: Generator, solver: Solver) -> None:
        super().__init__(task, rng)
        self._solver, self._task = solver, replace(task, status=None)
        self._begin(int(rng.integers(2**63)), task.x0)

    def _begin(self, seed: int, x0: Floats | None) -> None:
        self._seed, self._x0 = seed, x0
        self._shapes = array("q")  # for each batch told: its checksum, and its further columns
        self._numbers = array("d")  # their values, constraint values and residuals
        self._best_key, self._best, self._rows = WORST, x0, 0  # of the trials that had residuals
        self._thread = _Thread(self._solver, replace(self._task, x0=x0), seed)
        # An optimizer that is dropped half way must not leave its thread waiting.
        self._end = weakref.finalize(self, self._thread.end)
        self._asked: Floats | None = None
        self._told: Trials | None = None

    def ask(self, room: float) -> Trials | None:
        trials = super().ask(room)
        return trials.want_gradients() if trials and self._thread.wants_gradients else trials

    def propose(self) -> Floats | None:
        if self._asked is None and self._end.alive:
            self._asked = self._thread.send(self._told)
            if self._asked is None:
                self._end()
        return self._asked

    def learn(self, trials: Trials) -> None:
        if self._asked is None:  # they were asked for before a replay went astray
            return
        large = trials.residuals if self._solver.uses_residuals else None
        if trials.gradients is not None:  # a run never has both
            large = trials.gradients.reshape(trials.size, -1)
        tables = [np.empty((0, 0)) if t is None else t for t in (trials.constraints, large)]
        self._shapes.extend((zlib.crc32(self._asked.data), *(table.shape[1] for table in tables)))
        for table in (trials.values, *tables):
            self._numbers.frombytes(table.tobytes())
        self._asked, self._told = None, trials
        if large is not None:
            self._limit_memory(trials)

    def _limit_memory(self, trials: Trials) -> None:
        row, key = trials.first()
        if key < self._best_key:
            self._best_key, self._best = key, trials.position[row : row + 1].copy()
        self._rows += trials.size
        least = _LEAST_GRADIENTS * (self._task.dimensions + 2)
        is_long = self._rows > (_LEAST_GIVEN_GRADIENTS if self._task.has_gradient else least)
        if is_long and len(self._numbers) > _MOST_RESIDUALS:
            self.close()
            self._begin(self._seed + 1, self._best)

    def close(self) -> None:
        self._end()

    def save(self) -> Saved:
        return super().save() | {
            "seed": self._seed,
            "x0": self._x0,
            "batches": np.array(self._shapes).reshape(-1, 3),
            "numbers": np.array(self._numbers),
            "waiting_for": None if self._asked is None else zlib.crc32(self._asked.data),
        }

    def load(self, saved: Saved) -> None:
        super().load(saved)
        self.close()
        self._begin(saved["seed"], saved["x0"])
        if not self._replay(saved):
            # Another version or machine rounds otherwise. The run keeps all that it has found.
            self.close()
            self._begin(saved["seed"] + 1, saved["x0"])
            self.task.shared.note(
                f"On a resume {self._solver.name!r} did not retrace its steps, as happens on "
                "another processor or version. It started anew, and the run kept its results."
            )

    def _replay(self, saved: Saved) -> bool:
        """Returns whether the solver asked for the same points as before."""
        numbers = saved["numbers"]
        for checksum, *widths in saved["batches"].tolist():
            if (asked := self.propose()) is None or zlib.crc32(asked.data) != checksum:
                return False
            rows = len(asked)
            *tables, numbers = np.split(
                numbers, rows * np.cumsum([self._task.judge.count, *widths])
            )
            trials = Trials(0, asked, self._task.judge)
            trials.values = tables[0].reshape(rows, -1)
            trials.constraints, trials.residuals = (
                table.reshape(rows, -1) if table.size else None for table in tables[1:]
            )
            if self._task.has_gradient and trials.residuals is not None:
                trials.gradients = trials.residuals.reshape(rows, -1, self._task.dimensions)
                trials.residuals = None
            self.learn(trials)
        if saved["waiting_for"] is None:
            return True
        asked = self.propose()
        return asked is not None and zlib.crc32(asked.data) == saved["waiting_for"]
