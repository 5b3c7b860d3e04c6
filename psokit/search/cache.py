"""A search that pays for no point twice. The search within it never learns the difference."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Saved
from psokit.problem.trials import Row, Trials
from psokit.search.protocol import Report, Search
from psokit.search.task import Task
from psokit.search.unseen import unseen_points

_PATIENCE = 10  # batches in a row with no new point, after which it adds points of its own
_MEMORY = 100 * 2**20  # bytes, after which the oldest half is forgotten


class Cache(Search):
    """Under noise, and unless it `remembers`, it spares only the points that were given.

    It begins with the `untried` points, and with the task's known results unless those are stale.
    """

    keeps = ("_untried", "_idle", "_finds_nothing_new", "_edits", "_own")

    def __init__(
        self,
        task: Task,
        rng: Generator,
        open_inner: Callable[[Task], Search],
        remembers: bool,
        untried: Floats | None = None,
    ) -> None:
        super().__init__(task, rng)
        self._remembers, self._now, self._keys = remembers, task.now, task.space.keys
        self._size = task.space.point_count
        self._most_kept = _MEMORY // (8 * task.dimensions + 200)
        self._results: dict[bytes, Row] = {}  # by the point's key
        if task.known and not task.now.edits:
            self._results.update(
                zip(self._keys(task.known.position), task.known.rows(), strict=True)
            )
        self._given = set(self._results)  # the points that came from before this search
        self._out: dict[bytes, list[Trials]] = {}  # the points that are out, and their repeats
        self._own: list[int] = []  # the ids of those that the search did not ask for
        self._latest: tuple[object, list[bytes]] = None, []  # a batch's positions, and their keys
        self._untried, self._idle, self._edits = untried, 0, task.now.edits
        self._finds_nothing_new = False  # no new point was found, although some may be left
        self.inner: Search = open_inner(replace(task, is_cached=task.is_cached or remembers))

    @property
    def _repeats(self) -> bool:
        return not self._remembers or self._now.noise is not None

    @property
    def reconsiders(self) -> bool:
        return self.inner.reconsiders and not self._own

    def ask(self, room: float) -> Trials | None:
        if self._edits != self._now.edits:
            self._results, self._given, self._finds_nothing_new = {}, set(), False
            self._edits = self._now.edits
        if self._untried is not None:
            untried, rest = np.split(self._untried, [int(min(room, len(self._untried)))])
            self._untried = rest if len(rest) else None
            self._given.update(self._keys(untried))
            return self._send_own(untried, "known")
        if self._finds_nothing_new or (self._size < math.inf and self._is_exhausted()):
            return None
        if not (asked := self.inner.ask(room)):
            return asked
        fresh = self._sift(asked)
        self._idle = 0 if fresh else self._idle + 1
        if self._idle <= _PATIENCE:
            return fresh
        points = unseen_points(self.task, asked.size, self._is_new, len(self._results), self.rng)
        self._finds_nothing_new = not len(points)
        return self._send_own(points, "untried")

    def _is_new(self, key: bytes) -> bool:
        return key not in self._results and key not in self._out

    def _is_exhausted(self) -> bool:
        """Whether every point has a result, or is out."""
        if self._repeats:  # only the given points are not repeated
            return len(self._given) >= self._size
        return len(self._results) + len(self._out) >= self._size

    def _send_own(self, points: Floats, name: str) -> Trials:
        trials = self.task.for_member(name).as_trials(points)
        self._own += trials.ids.tolist()
        self._out |= {key: [] for key in self._keys(points)}
        return trials

    def _sift(self, trials: Trials) -> Trials:
        """Those that are new. The others are answered now, or when the same point lands."""
        results, out, repeats = self._results, self._out, self._repeats
        if repeats and not self._given:
            return trials
        fresh, known, keys = [], [], self._keys(trials.position)
        for row, key in enumerate(keys):
            if key in results and (not repeats or key in self._given):
                known.append(row)
            elif key in out and not repeats:
                out[key].append(trials[row : row + 1].copy())
            else:
                fresh.append(row)
                if not repeats:
                    out[key] = []
        new = trials if len(fresh) == trials.size else trials[np.array(fresh, dtype=np.intp)]
        self._latest = new.position, [keys[row] for row in fresh]
        if known:
            self._answer(trials[np.array(known)], [results[keys[row]] for row in known], "cached")
        return new

    def _answer(self, trials: Trials, rows: list[Row], source: str) -> None:
        answered = Trials.from_rows(rows, trials.position, trials.judge).renumber(trials.ids)
        answered.source = source
        self.inner.tell(answered)

    def tell(self, trials: Trials) -> None:
        if self._repeats and not (self._out or trials.source == "given"):
            self.inner.tell(trials)
            return
        (position, keys), rows = self._latest, trials.rows()
        self._latest = None, []
        if position is not trials.position:
            keys = self._keys(trials.position)
        is_abandoned = trials.source == "abandoned"  # its points remain to be tried
        if is_abandoned:
            self._given.difference_update(key for key in keys if key not in self._results)
            self._finds_nothing_new = False
        else:
            self._remember(keys, rows)
        waiting = [self._out.pop(key, ()) for key in keys if trials.source != "given"]
        if self._own:
            is_own = np.isin(trials.ids, self._own)
            self._own = np.setdiff1d(self._own, trials.ids).tolist()
            trials = trials[~is_own]
        if trials:
            self.inner.tell(trials)
        for repeats, row in zip(waiting, rows, strict=False):
            for repeat in repeats:
                self._answer(repeat, [row], "abandoned" if is_abandoned else "cached")

    def _remember(self, keys: list[bytes], rows: list[Row]) -> None:
        results, given, pairs = self._results, self._given, zip(keys, rows, strict=True)
        results.update([pair for pair in pairs if pair[0] in given] if self._repeats else pairs)
        if len(results) > self._most_kept + len(given):
            for key in [k for k in islice(results, len(results) // 2) if k not in given]:
                del results[key]

    def report(self) -> Report:
        size, remark = self._size, ""
        if size > 1 and self._is_exhausted():
            remark = f"Every one of the {size:,} points has been tried." * (not self._now.awaited)
        elif self._finds_nothing_new:
            allowed = " that meets the constraints" * (self.task.repair is not None)
            remark = f"No further point was found{allowed}."
        return self.inner.report().adding(remark)

    def save(self) -> Saved:
        nowhere = np.empty((len(self._results), 0))
        results = Trials.from_rows([*self._results.values()], nowhere, self.task.judge)
        repeats = [trial for each in self._out.values() for trial in each]
        tables = {"results": self._results, "given": self._given, "out": self._out}
        return super().save() | {
            "results": results.save(),
            "keys": {name: np.frombuffer(b"".join(keys)) for name, keys in tables.items()},
            "repeats": Trials.join(repeats).save() if repeats else None,
        }

    def load(self, saved: Saved) -> None:
        super().load(saved)
        key = np.dtype((np.void, 8 * self.task.dimensions))
        keys = {name: table.view(key).tolist() for name, table in saved["keys"].items()}
        rows = Trials.load(saved["results"], self.task.judge).rows()
        self._results = dict(zip(keys["results"], rows, strict=True))
        self._given, self._out = set(keys["given"]), {key: [] for key in keys["out"]}
        if saved["repeats"] is not None:
            repeats = Trials.load(saved["repeats"], self.task.judge)
            for row, own in enumerate(self._keys(repeats.position)):
                self._out[own].append(repeats[row : row + 1])
