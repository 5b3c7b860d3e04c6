"""The trials that a search has proposed, and has not yet been told.

Each is first *queued*, then *out* for evaluation, and then *landed*. They may be taken in any
pieces and land in any order, and the search still hears of its batch once, in order.
"""

from __future__ import annotations

import numpy as np

from psokit.arrays import Floats, Saved
from psokit.problem.judge import Judge
from psokit.problem.trials import Trials


class Pending:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self.proposed = 0
        """How many points there have been, which is also the next id."""
        self.queued: Trials | None = None
        self.taken = 0
        """How many are out or landed."""
        self.missing = 0
        """How many are out."""
        self.overlaps = False
        """Whether results are passed on as they land, and not as a whole batch."""
        self._taken: list[Trials] = []
        self._landed: list[Trials] = []

    def add(self, points: Floats) -> None:
        first = self.proposed
        self.proposed = first + len(points)
        self.queued = Trials(first, points, self._judge)

    def take(self, most: float) -> Trials:
        """Hand out the first of the queued trials."""
        trials = self.queued
        assert trials is not None
        count = trials.size
        if count <= most:
            self.queued = None
        else:
            count = int(most)
            trials, self.queued = trials[:count], trials[count:]
        self._taken.append(trials)
        self.taken += count
        self.missing += count
        return trials

    def take_row(self, row: int) -> Trials:
        """Hand out one of the queued trials, before its turn."""
        queued = self.queued
        assert queued is not None
        self.queued = queued[np.r_[row, :row, row + 1 : queued.size]]
        return self.take(1)

    def withdraw(self) -> Trials | None:
        """Give up the trials that are queued."""
        queued, self.queued = self.queued, None
        return queued

    def land(self, trials: Trials) -> bool:
        """Take results. Returns whether there are now some to pass on."""
        self._landed.append(trials)
        self.missing -= trials.size
        return self.overlaps or (not self.missing and self.queued is None)

    def landed(self) -> Trials | None:
        """The trials that have results, in order."""
        if len(self._landed) > 1:
            whole = Trials.join(self._landed)
            self._landed = [whole[whole.ids.argsort()]]
        return self._landed[0] if self._landed else None

    def release(self) -> Trials:
        """Give up the trials that have landed."""
        landed = self._landed[0] if len(self._landed) == 1 else self.landed()
        assert landed is not None
        out = self.out() if self.missing else None
        self._taken.clear()
        self._landed.clear()
        self.taken = self.missing
        if out is not None:
            self._taken.append(out)
        return landed

    def overlap(self) -> None:
        if not self.overlaps:  # the search may now change the arrays that it proposed
            self.overlaps = True
            self._taken = [trials.copy() for trials in self._taken]
            self.queued = self.queued and self.queued.copy()

    def number(self, trials: Trials) -> Trials:
        """Give ids to trials that no search proposed."""
        self.proposed += trials.size
        return trials.renumbered(np.arange(self.proposed - trials.size, self.proposed))

    def out(self) -> Trials | None:
        """The trials that still await their results."""
        if not self.missing:
            return None
        if len(self._taken) == 1 and not self._landed:
            return self._taken[0]
        taken = Trials.join([Trials(t.ids, t.position, self._judge) for t in self._taken])
        landed = self.landed()
        return taken if landed is None else taken[~np.isin(taken.ids, landed.ids)]

    def take_back(self) -> None:
        """Queue again the trials that are out, since nobody is evaluating them any more."""
        if (out := self.out()) is not None:
            self.queued = out if self.queued is None else Trials.join([out, self.queued])
            self._taken, self.taken, self.missing = [], self.taken - self.missing, 0

    def save(self) -> Saved:
        groups = {"queued": self.queued, "out": self.out(), "landed": self.landed()}
        saved = {name: None if group is None else group.save() for name, group in groups.items()}
        return {"proposed": self.proposed, "overlaps": self.overlaps, **saved}

    def load(self, saved: Saved) -> None:
        queued, out, landed = (
            [] if saved[name] is None else [Trials.load(saved[name], self._judge)]
            for name in ("queued", "out", "landed")
        )
        self.proposed, self.queued = saved["proposed"], next(iter(queued), None)
        self._taken, self._landed, self.overlaps = out, landed, saved["overlaps"]
        self.missing = sum(map(len, out))
        self.taken = self.missing + sum(map(len, landed))
