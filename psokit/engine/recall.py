"""A search that pays for no point twice: results that are already known are recalled.

It wraps another search, which proposes what it likes and never learns the difference.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import islice

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Mask, Saved
from psokit.engine.stopping import FAILURE_LIMIT
from psokit.engine.unseen import unseen_points
from psokit.problem.trials import Row, Trials
from psokit.search.searcher import Search
from psokit.search.task import Task

_PATIENCE = 10  # batches in a row with no new point, after which it adds points of its own
_MEMORY = 100 * 2**20  # bytes, after which the oldest half is forgotten


class Recall(Search):
    """Under noise, and unless it `recalls`, it spares only the points that were given."""

    def __init__(self, search: Search, task: Task, rng: Generator, recalls: bool) -> None:
        self._search, self._task, self._rng, self._recalls = search, task, rng, recalls
        self._space, self._standing = task.space, task.now
        self._size = task.space.point_count
        self._most_kept = _MEMORY // (8 * task.dimensions + 200)
        self._results: dict[bytes, Row] = {}  # by the point's key
        self._given: set[bytes] = set()  # those of them that came from before the run
        self._out: set[bytes] = set()  # the points that are being evaluated
        self._own: set[bytes] = set()  # those of them that the search did not ask for
        self._untried: Floats | None = None
        self._keys: list[bytes] = []  # of the batch that is out
        self._batch: Floats | None = None  # the search's own, if that is not the one that is out
        self._held: list[Floats] = []  # points that the search still awaits, and that are not out
        self._idle = 0
        self._is_hemmed_in = False  # no new point was found, although some may be left
        self._edits = self._standing.edits  # that it has taken note of

    @property
    def _repeats(self) -> bool:
        return not self._recalls or self._standing.noise is not None

    def begin_with(self, known: Trials | None, untried: Floats | None) -> None:
        if known is not None:
            self.remember(known)
            self._given = set(self._results)
        self._untried = untried

    def ask(self) -> Floats | None:
        return self._propose(self._search.ask)

    def ask_more(self) -> Floats | None:
        self._batch = None
        points = self._propose(self._search.ask_more)
        self._batch = None
        self._answer_held()
        return points

    @property
    def reconsiders(self) -> bool:
        return self._search.reconsiders and not self._own

    @property
    def wants_residuals(self) -> bool:
        return self._search.wants_residuals

    def conclude(self) -> Floats | None:
        points = None if self._is_exhausted() else self._search.conclude()
        return None if points is None else self._sift(points)

    def _propose(self, ask: Callable[[], Floats | None]) -> Floats | None:
        if self._edits != self._standing.edits:
            self._answer_held()
            self._results, self._given, self._is_hemmed_in = {}, set(), False
            self._edits = self._standing.edits
        if self._untried is not None:
            untried, self._untried = self._untried, None
            self._given.update(self._space.keys(untried))
            return self._send_own(untried)
        if self._is_hemmed_in:
            return None
        if self._size < math.inf and self._is_exhausted():
            return None
        points = ask()
        self.iterations = self._search.iterations
        if points is None:
            return None
        points = self._sift(points)
        self._idle = 0 if len(points) or not self._held else self._idle + 1
        if self._idle > _PATIENCE:
            batch, points = self._batch, self._send_own(self._unseen(len(self._held)))
            self._batch = batch
            if not len(points) and (self._out or not self._is_exhausted()):
                # Whether it is the end depends on the points that are out, which may be given up.
                self._is_hemmed_in = True
                return None if self._out else points
        return points

    def has(self, points: Floats) -> Mask:
        return np.array([key in self._results for key in self._space.keys(points)])

    def remember(self, trials: Trials) -> None:
        """Take results that went to another search."""
        self._results.update(zip(self._space.keys(trials.position), trials.rows(), strict=True))

    def _is_exhausted(self) -> bool:
        """Whether every point has a result, or is out."""
        if self._repeats:  # only the given points are not repeated
            return len(self._given) >= self._size
        return len(self._results) + len(self._out) >= self._size

    def _send_own(self, points: Floats) -> Floats:
        self._keys, self._batch = self._space.keys(points), points[:0]
        self._own.update(self._keys)
        self._out.update(self._keys)
        return points

    def _sift(self, points: Floats) -> Floats:
        """The points that are new. The others are held, to be answered with them."""
        if self._repeats and not self._results:
            self._keys = []
            return points
        keys = self._keys = self._space.keys(points)
        distinct, out = set(keys), self._out
        if len(distinct) == len(keys) and self._results.keys().isdisjoint(distinct) and not out:
            self._out = distinct
            return points
        rows, repeats = [], self._repeats
        for row, key in enumerate(keys):
            is_given = key in self._given and key in self._results
            if is_given or (not repeats and (key in self._results or key in out)):
                self._held.append(points[row].copy())
            else:
                rows.append(row)
                out.add(key)
        self._keys, self._batch = [keys[row] for row in rows], points
        return points[rows]

    def _unseen(self, count: int) -> Floats:
        def is_new(key: bytes) -> bool:
            return key not in self._results and key not in self._out

        return unseen_points(self._task, count, is_new, len(self._results), self._rng)

    def tell(self, trials: Trials) -> None:
        batch, self._batch = self._batch, None
        if batch is None and not self._repeats and len(self._results) < self._most_kept:
            self._results.update(zip(self._keys, trials.rows(), strict=True))  # all were new
            self._out.clear()
            self._search.tell(trials)
            return
        fresh = self._remember(self._keys, trials) if self._keys else {}
        self._own.clear()
        if batch is None:
            self._search.tell(trials)
        elif len(batch):
            rows = [fresh.get(key) or self._results[key] for key in self._space.keys(batch)]
            self._held = []
            self._search.tell(Trials.from_rows(rows, batch, trials.judge))
        self._forget()

    def hear(self, trials: Trials) -> None:
        self._pass_on(trials, self._search.hear)

    def _pass_on(self, trials: Trials, method: Callable[[Trials], None]) -> None:
        self._batch, keys = None, self._space.keys(trials.position)
        self._remember(keys, trials)
        theirs = np.array([key not in self._own for key in keys], dtype=bool)
        self._own.difference_update(keys)
        if theirs.any():
            method(trials[theirs])
        self._answer_held()
        self._forget()

    def abandon(self, trials: Trials) -> None:
        """The search hears of no usable value, but the points remain to be tried."""
        self._is_hemmed_in = False
        before = {key: self._results.get(key) for key in self._space.keys(trials.position)}
        self._given.difference_update(key for key, row in before.items() if row is None)
        self._pass_on(trials, self._search.abandon)
        for key, row in before.items():
            self._results.pop(key, None)
            if row is not None:
                self._results[key] = row

    def _answer_held(self) -> None:
        if self._held:
            points = np.array(self._held)
            rows = [self._results.get(key) for key in self._space.keys(points)]
            ready = np.array([row is not None for row in rows])
            self._held = list(points[~ready])
            if ready.any():
                self._search.hear(
                    Trials.from_rows([*filter(None, rows)], points[ready], self._task.judge)
                )

    def _remember(self, keys: list[bytes], trials: Trials) -> dict[bytes, Row]:
        fresh = dict(zip(keys, trials.rows(), strict=True))
        self._out.difference_update(keys)
        if not self._repeats or self._held or not self._given.isdisjoint(keys):
            self._results.update(fresh)
        return fresh

    def _forget(self) -> None:
        results = self._results
        if self._held:
            return
        if self._repeats and len(results) > len(self._given):
            self._results = {key: row for key, row in results.items() if key in self._given}
        elif len(results) > self._most_kept + len(self._given):
            for key in [k for k in islice(results, len(results) // 2) if k not in self._given]:
                del results[key]

    def population(self, trials: Trials) -> Floats:
        return self._search.population(trials)

    def remark(self, evaluations: int) -> str:
        size, rest = self._size, self._search.remark(evaluations)
        if self._is_hemmed_in:
            allowed = " that meets the constraints" * (self._task.repair is not None)
            return f"{rest} No further point was found{allowed}.".strip()
        landed = evaluations - self._standing.evaluations
        is_done = size > 1 and self._is_exhausted() and len(self._results) + landed >= size
        return (
            f"{rest} Every one of the {size:,} points has been tried.".strip() if is_done else rest
        )

    def close(self) -> None:
        self._search.close()

    def save(self) -> Saved:
        def table(keys: object) -> Floats:
            return np.frombuffer(b"".join(keys))  # type: ignore[arg-type]

        nowhere = np.empty((len(self._results), 0))
        results = Trials.from_rows(list(self._results.values()), nowhere, self._task.judge)
        return {
            "search": self._search.save(),
            "results": results.save(),
            "keys": {
                **{"results": table(self._results), "batch": table(self._keys)},
                **{"given": table(self._given), "out": table(self._out), "own": table(self._own)},
            },
            "untried": self._untried,
            "batch": self._batch,
            "held": np.array(self._held),
            "idle": self._idle,
            "edits": self._edits,
            "is_hemmed_in": self._is_hemmed_in,
        }

    def load(self, saved: Saved) -> None:
        self._search.load(saved["search"])
        self.iterations = self._search.iterations
        key = np.dtype((np.void, len(self._space.keys(self._space.range_low[None])[0])))
        keys = {name: table.view(key).tolist() for name, table in saved["keys"].items()}
        rows = Trials.load(saved["results"], self._task.judge).rows()
        self._results, self._keys = dict(zip(keys["results"], rows, strict=True)), keys["batch"]
        self._given, self._out, self._own = set(keys["given"]), set(keys["out"]), set(keys["own"])
        self._idle, self._edits = saved["idle"], saved["edits"]
        self._untried, self._batch, self._held = saved["untried"], saved["batch"], [*saved["held"]]
        self._is_hemmed_in, standing = saved["is_hemmed_in"], self._standing
        has_only_failed = standing.failures == standing.evaluations and not self._held
        if has_only_failed and standing.failures >= min(FAILURE_LIMIT, self._size):
            # That ended the run, and the cause may have been mended.
            self._results = {key: row for key, row in self._results.items() if key in self._given}
