"""The trials that a search has proposed, and has not yet been told.

Each is first *queued*, then *out* for evaluation, and then *landed*. They may be taken in any
pieces and land in any order, and the search is still told its batch once, in order.
Their ids count up from 0, as users see them. The search's own ids are kept, to go back with.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from psokit.arrays import Indices, Saved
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
        self._taken: list[Trials] = []  # those that are out, and any of `_back`
        self._back: set[int] = set()  # ids that have landed since `_taken` was last cleared of such
        self._places: dict[int, tuple[Trials, int]] = {}  # in the first `_placed` of `_taken`
        self._placed = 0
        self._landed: list[Trials] = []
        self.batch_ids: int | Indices = 0  # the search's, of the latest batch
        self._routes: dict[int, int] = {}  # and of each trial, where batches overlap

    def add(self, trials: Trials) -> None:
        first = self.proposed
        self.proposed = first + trials.size
        # Asked again, the search may change the array that it proposed.
        position = trials.position.copy() if self.overlaps else trials.position
        self.queued = Trials(first, position, self._judge)
        self.batch_ids, self.queued.gradients = trials.raw_ids, trials.gradients
        if self.overlaps:
            self._routes.update(zip(range(first, self.proposed), trials.ids.tolist(), strict=True))

    def routed(self, trials: Trials) -> Sequence[Trials]:
        """Where batches overlap, released trials under the search's ids. Any others are given."""
        ids = np.array([self._routes.pop(key, -1) for key in trials.ids.tolist()], dtype=np.int64)
        strangers = trials[ids < 0].as_given() if trials.source != "abandoned" else None
        return [*filter(None, (trials[ids >= 0].renumber(ids[ids >= 0]), strangers))]

    def take(self, most: float) -> Trials:
        """Hand out the first of the queued trials."""
        assert self.queued is not None
        trials, self.queued = self.queued, None
        if most < trials.size:
            trials, self.queued = trials.split(most)
        self._taken.append(trials)
        self.taken += trials.size
        self.missing += trials.size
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

    def disown(self) -> None:
        """Drop the queued trials, and let those that are out come back as given ones."""
        self.overlap()
        self.queued, self._routes = None, {}

    def land(self, trials: Trials) -> bool:
        """Take results. Returns whether there are now some to pass on."""
        self._landed.append(trials)
        self.missing -= trials.size
        if not self.missing:
            self._keep_only([])
        else:
            self._back.update(trials.ids.tolist())
            if self.overlaps and len(self._back) > self.missing:  # or they would pile up
                self.out()
        return self.overlaps or (not self.missing and self.queued is None)

    def landed(self) -> Trials | None:
        """The trials that have results, in order."""
        if len(self._landed) > 1:
            whole = Trials.join(self._landed)
            self._landed = [whole.in_order()]
        return self._landed[0] if self._landed else None

    def release(self) -> Trials:
        """Give up the trials that have landed."""
        landed = self._landed[0] if len(self._landed) == 1 else self.landed()
        assert landed is not None
        self._landed.clear()
        self.taken = self.missing
        return landed

    def overlap(self) -> None:
        if not self.overlaps:  # the search may now change the arrays that it proposed
            self.overlaps = True
            out = self.out()
            self._keep_only([] if out is None else [out.copy()])
            self.queued = self.queued and self.queued.copy()
            size = self.taken + len(self.queued or ())
            ids = self.batch_ids + np.arange(size) * isinstance(self.batch_ids, int) if size else ()
            self._routes = dict(enumerate(np.asarray(ids).tolist(), self.proposed - size))

    def number(self, trials: Trials) -> Trials:
        """Give ids to trials that no search proposed."""
        self.proposed += trials.size
        return trials.renumber(self.proposed - trials.size)

    def out(self) -> Trials | None:
        """The trials that still await their results."""
        if not self.missing:
            return None
        if len(self._taken) > 1 or self._back:
            taken = Trials.join([*map(_as_proposed, self._taken)])
            self._keep_only([taken[~np.isin(taken.ids, [*self._back])]])
        return self._taken[0]

    def find_out(self, id: int) -> Trials | None:
        """The trial with this id if it is out, in a time that does not grow with their number."""
        for trials in self._taken[self._placed :]:
            self._places.update((key, (trials, row)) for row, key in enumerate(trials.ids.tolist()))
        self._placed = len(self._taken)
        if id in self._back or id not in self._places:
            return None
        trials, row = self._places[id]
        return _as_proposed(trials[np.array([row])])

    def _keep_only(self, out: list[Trials]) -> None:
        self._taken = out
        if self._back or self._placed:
            self._back, self._places, self._placed = set(), {}, 0

    def take_back(self) -> None:
        """Queue again the trials that are out, since nobody is evaluating them any more."""
        if (out := self.out()) is not None:
            self.queued = out if self.queued is None else Trials.join([out, self.queued])
            self.taken, self.missing = self.taken - self.missing, 0
            self._keep_only([])

    def save(self) -> Saved:
        groups = {"queued": self.queued, "out": self.out(), "landed": self.landed()}
        saved = {name: None if group is None else group.save() for name, group in groups.items()}
        routes = np.array([*self._routes.items()], dtype=np.int64)
        own = {"batch_ids": self.batch_ids, "routes": routes}
        return {"proposed": self.proposed, "overlaps": self.overlaps, **own, **saved}

    def load(self, saved: Saved) -> None:
        queued, out, landed = (
            [] if saved[name] is None else [Trials.load(saved[name], self._judge)]
            for name in ("queued", "out", "landed")
        )
        self.proposed, self.queued = saved["proposed"], next(iter(queued), None)
        self._taken, self._landed, self.overlaps = out, landed, saved["overlaps"]
        self.batch_ids, self._routes = saved["batch_ids"], dict(saved["routes"].tolist())
        self.missing = sum(map(len, out))
        self.taken = self.missing + sum(map(len, landed))


def _as_proposed(trials: Trials) -> Trials:
    proposed = Trials(trials.ids, trials.position, trials.judge)
    return proposed if trials.gradients is None else proposed.want_gradients()
