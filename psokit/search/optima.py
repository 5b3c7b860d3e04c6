"""How a search tells its run of the optima that it finds, and how those are confirmed.

One end of a search proves nothing: it may have stuck, or lie anywhere in a flat valley. A point is
*confirmed* once a second descent, from elsewhere, has come to the same place. If one from nearby
ends somewhere else at the same cost, the valley is flat.
"""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Mask, Saved
from psokit.problem.space import Space
from psokit.problem.trials import Trials
from psokit.search.checked import Once
from psokit.search.findings import NEAR, SAME, Findings, Optimum, gaps, is_sound, units
from psokit.search.protocol import Search
from psokit.search.searcher import Searcher
from psokit.search.status import Best
from psokit.search.task import Task
from psokit.search.turns import Turns

_STEP = 2e-3  # of each range, from a point to the start of its confirmation
_BACK, _AWAY = 0.005, 0.05  # of that step: it has then come back, or stayed away
_WIDE_STEP, _WIDE_BACK = 0.02, 0.03  # in their place, for a wide optimum
# The rise along a flat valley, as a share of that across it, without and with constraints.
_FLAT = (1e-9, 1e-6)
_TRIES = 3
_MOST_CONFIRMED, _MOST_OTHERS, _MOST_CURVATURES, _MOST_NEIGHBOURS = 2000, 50, 40, 2000


class Optima:
    """What all the searches of a run have found, for its `result.optima`."""

    def __init__(self, task: Task) -> None:
        self._task, self._space = task, task.space

    @property
    def _found(self) -> Findings:
        return self._task.shared.findings

    def _update(self, **changes: Any) -> None:
        self._task.shared.findings = replace(self._found, **changes)

    @property
    def points(self) -> tuple[Optimum, ...]:
        """From best to worst, confirmed or not."""
        return self._found.points

    @property
    def effort(self) -> int:
        """The evaluations of all confirmations. Those that decided nothing count threefold."""
        return self._found.effort

    def tolerance(self, cost: float) -> float:
        """The difference from this cost that counts as none."""
        return self._found.tolerance(cost)

    def limit(self) -> float:
        """The highest cost that is as good as the run's best."""
        best = self._task.now.best
        return self._found.limit(best.key[1]) if is_sound(best) else math.inf

    def count_residuals(self, trials: Trials) -> None:
        """Show it any trials of a fit that have residuals, which `limit` depends on."""
        if trials.residuals is not None and not self._found.freedom:
            count = np.isfinite(trials.residuals).sum(axis=1).max(initial=0)
            self._update(freedom=max(int(count - (self._space.levels == 0).sum()), 0))

    def add(
        self, end: Best, start: Best | None = None, is_isolated: bool = False
    ) -> Optimum | None:
        """Note where a search has ended, and where it began if it only went downhill.

        `is_isolated` is the caller's own evidence that every point around it is worse. It returns
        the entry, or None if that adds nothing, as in a known flat valley or under noise.
        """
        task, space = self._task, self._space
        if task.now.noise is not None or task.judge.count > 1 or not math.isfinite(end.key[1]):
            return None
        new = Optimum(end, is_isolated and is_sound(end))
        if start is not None and start.position is not None:
            new = self._with_start(new, start)
        found, others = self._found, [*self.points]
        flat = (each for each in others if each.loose is not None)
        if not is_isolated and any(found.share_a_valley(space, new, each) for each in flat):
            return None
        apart = gaps(space, new.position, [each.position for each in others]).max(axis=1)
        if apart.min(initial=math.inf) <= SAME:
            new = self._merged(others.pop(int(apart.argmin())), new, apart.min())
        self._keep([*others, new])
        return new

    def _with_start(self, new: Optimum, start: Best) -> Optimum:
        assert start.position is not None
        length = gaps(self._space, new.position, [start.position]).max()
        rise = abs(start.key[1] - new.cost)
        if not 5 * SAME < length < math.inf:
            return new
        if 0 < rise < math.inf:
            # A constraint is met only to a tolerance, and the cost has a slope there.
            factor = 1e4 / length if self._task.judge.has_constraints else 1 / length**2
            latest = self._found.curvatures[-_MOST_CURVATURES:]
            self._update(curvatures=(*latest, float(rise * factor)))
        return replace(new, start=start.position)

    def _merged(self, old: Optimum, new: Optimum, gap: float) -> Optimum:
        space, is_met = self._space, False
        # A discrete step may still gain, and a bound gathers descents that have found nothing.
        if old.start is not None and new.start is not None and not space.levels.any():
            is_met = gap <= min(SAME / 10, 1e-3 * gaps(space, old.start, [new.start]).max())
            is_met = bool(
                is_met and is_sound(new.best) and not np.any(space.at_bounds(new.position))
            )
        kept = new if self._beats(new.best, old.best) else old
        return replace(
            kept,
            best=new.best if kept is new else _preferred(old.best, new.best),
            is_confirmed=kept.is_confirmed
            or is_met
            or (new.is_confirmed and self._ties(new, kept)),
            start=new.start if kept.start is None else kept.start,
            checks=old.checks,
        )

    def _beats(self, one: Best, other: Best) -> bool:
        return (one.key[0], one.key[1] + self._found.tolerance(one.key[1])) < other.key

    def _ties(self, one: Optimum, other: Optimum) -> bool:
        return not (self._beats(one.best, other.best) or self._beats(other.best, one.best))

    def _keep(self, points: list[Optimum]) -> None:
        points.sort(key=lambda each: each.best.key)
        confirmed = [each for each in points if each.is_confirmed][:_MOST_CONFIRMED]
        others = [each for each in points if not each.is_confirmed][:_MOST_OTHERS]
        kept = sorted(confirmed + others, key=lambda each: each.best.key)
        self._update(points=(*kept,))

    def doubtful(self, limit: float = math.inf) -> list[Optimum]:
        """The points up to this cost that a `Confirmation` may yet decide on."""
        return [
            each
            for each in self.points
            if each.cost <= limit and not each.is_confirmed and each.checks < _TRIES
        ]

    def rivals(self) -> list[Optimum]:
        """The doubtful points that are as good as the best, if any such point is far from it."""
        best = self._task.now.best
        if len(self.points) < 2 or best.position is None or not is_sound(best):
            return []
        limit = self.limit()
        good = [each.position for each in self.points if each.best.key <= (0, limit)]
        if len(good) < 2 or gaps(self._space, best.position, good).max() <= NEAR:
            return []
        return [each for each in self.doubtful(limit) if is_sound(each.best)]

    def plan(self, point: Optimum, rng: Generator) -> Saved:
        """The keywords of a `Confirmation` of this point, in a form that a checkpoint can hold."""
        space, position = self._space, point.position
        free, unit = space.free(position), units(space, position)
        others = [each for each in self.points if each is not point]
        apart = gaps(space, position, [each.position for each in others]).max(axis=1)
        way = rng.standard_normal(len(free))
        step = _WIDE_STEP if point.is_wide else _STEP / 4**point.checks
        way /= np.abs(way).max(initial=1e-300)
        order = apart.argsort()[np.count_nonzero(apart <= NEAR * point.is_wide) :].tolist()
        if ties := [k for k in order if self._ties(point, others[k])]:
            # If one valley holds both, it most likely leads this way.
            towards = ((others[ties[0]].position - position) / unit)[free]
            way += 1.5 * towards / np.abs(towards).max(initial=1e-300)
            step = step if point.is_wide else min(step, max(apart[ties[0]] / 10, SAME))
        offset = np.zeros(len(position))
        offset[free] = step * unit[free] * way / np.abs(way).max(initial=1e-300)
        is_outside = (position + offset < space.lower) | (position + offset > space.upper)
        self._replace(point, replace(point, checks=point.checks + 1))
        return {"position": position, "start": position + np.where(is_outside, -offset, offset)}

    def _replace(self, old: Optimum, *new: Optimum) -> None:
        self._keep([*(each for each in self.points if each is not old), *new])

    def at(self, position: Floats) -> Optimum | None:
        apart = gaps(self._space, position, [each.position for each in self.points]).max(axis=1)
        return self.points[int(apart.argmin())] if apart.min(initial=math.inf) <= SAME else None

    def has_returned(self, point: Optimum, start: Best, end: Best) -> bool:
        assert start.position is not None and end.position is not None
        step, gap = gaps(self._space, point.position, [start.position, end.position]).max(axis=1)
        is_back = gap <= (_WIDE_BACK if point.is_wide else _BACK) * step < math.inf and step > 0
        return bool(is_back and is_sound(end) and not self._beats(point.best, end))

    def decide(self, point: Optimum, start: Best, end: Best, loose: Mask, spent: int) -> None:
        """Judge a point by a descent from nearby. `loose` holds the discrete coordinates that tie.

        With no continuous variable, `start` and `end` are the point itself.
        """
        assert start.position is not None and end.position is not None
        space = self._space
        offset, drift = gaps(space, point.position, [start.position, end.position])
        step, gap, is_decided = offset.max(), drift.max(), True
        self._with_start(Optimum(end), start)
        if end is point.best or self.has_returned(point, start, end):
            self._confirm(point, _preferred(point.best, end), loose if loose.any() else None)
        elif _AWAY * step <= gap < math.inf and self._is_level(point, start, end, gap / step):
            moves = drift > np.minimum(1e-3 * min(step, gap), offset / 2)
            self._confirm(point, point.best, loose | moves)
        else:
            is_decided = False
            self._replace(point)
            new: Optimum | None = self.add(end) if end.key < point.best.key else point
            if new and not new.is_confirmed and gap < math.inf:
                is_wide = gap < step / 2 and self._ties(point, Optimum(end))
                checks = point.checks - bool(new is not point and gap > 5 * _STEP)
                self._replace(new, replace(new, checks=checks, is_wide=bool(is_wide)))
            elif new is point:
                self._replace(point, point)
        self._update(effort=self._found.effort + spent * (1 if is_decided else 3))

    def _is_level(self, point: Optimum, start: Best, end: Best, share: float) -> bool:
        rise = abs(start.key[1] - point.cost) * min(share, 1) ** 2
        slack = _FLAT[self._task.judge.has_constraints] * rise + 1e-13 * abs(point.cost)
        is_level = abs(end.key[1] - point.cost) <= slack < math.inf
        return bool(is_level and is_sound(end) and is_sound(point.best))

    def _confirm(self, point: Optimum, best: Best, loose: Mask | None) -> None:
        new = replace(point, best=best, is_confirmed=is_sound(best), loose=loose)
        others = (each for each in self.points if each is not point)
        if loose is not None:
            others = (o for o in others if not self._found.share_a_valley(self._space, new, o))
        self._keep([*others, new])

    def compare(self, point: Optimum, neighbours: Trials) -> tuple[Best | None, Mask]:
        """The best of these if it is better, and the coordinates of any variable that ties."""
        space, best = self._space, Best.of(neighbours, neighbours.first()[0])
        is_level = np.abs(neighbours.cost - point.cost) <= self._found.tolerance(point.cost)
        level = neighbours.position[is_level & (neighbours.violation == 0)]
        changed = np.isinf(gaps(space, point.position, [*level])).any(axis=0)
        loose = np.isin(space.owners, space.owners[changed])
        return best if self._beats(best, point.best) else None, loose


def one_of(trials: Trials, row: int) -> Trials:
    """A copy that is small enough to keep."""
    own = trials[row : row + 1].copy()
    own.residuals = own.gradients = None
    return own


def _preferred(old: Best, new: Best) -> Best:
    """Of two trials that tie. A swarm does not keep the `info` of its bests."""
    return min(old, new, key=lambda best: (best.key[0], not best.info, best.key[1]))


def _neighbours(space: Space, position: Floats) -> Floats | None:
    """Every point that is one discrete step away; None if they are too many."""
    is_on = space.active(position[None])[0, space.owners] & (space.levels > 0)
    rows = [position]
    for column in np.flatnonzero(is_on & space.numeric):
        for sign in (-1, 1):  # the shortest step that gives another value, on any scale
            ladder = np.tile(position, (42, 1))
            ladder[1:, column] += sign * space.span[column] * 2.0 ** np.arange(-40, 1)
            ladder = ladder.clip(space.lower, space.upper)
            rows += [*ladder[space.first_rows(ladder)[1:2]]]
    for owner in np.unique(space.owners[is_on & ~space.numeric]):
        for pair in combinations(np.flatnonzero(space.owners == owner), 2):
            rows.append(swapped := position.copy())
            swapped[[*pair]] = position[[*pair[::-1]]]
            if len(rows) > _MOST_NEIGHBOURS:
                return None
    return np.array(rows)[space.first_rows(np.array(rows))[1:]]


class Confirmation(Turns):
    """A search that decides on one doubtful point, with the keywords of `Optima.plan`.

    It tries each discrete neighbour, and then descends from nearby, or from a better neighbour.
    """

    keeps = ("_loose", "_first", "_best", "_is_over")

    def __init__(
        self,
        task: Task,
        rng: Generator,
        local_search: Searcher | None,
        position: Floats,
        start: Floats,
    ) -> None:
        super().__init__(task, rng)
        self._optima, self._local_search = Optima(task), local_search
        self._position, self._start = position, start
        self._loose = np.zeros(task.dimensions, dtype=bool)
        self._first: Trials | None = None  # of the descent
        self._best: Trials | None = None
        neighbours = _neighbours(task.space, position)
        self._is_over = neighbours is None
        if neighbours is not None and len(neighbours):
            self.begin("neighbours", points=task.confine(neighbours, rng))
        elif neighbours is not None:
            self._descend(start)

    def open_member(self, name: str, **start: Any) -> Search:
        if name == "neighbours":
            return Once(self.task, self.rng, start["points"], self._compare)
        assert self._local_search is not None
        return self._local_search.open_checked(self.task.for_member("", **start), self.rng)

    def _compare(self, neighbours: Trials) -> None:
        if (point := self._optima.at(self._position)) is None:
            return
        better, self._loose = self._optima.compare(point, neighbours)
        if better is not None:
            self._first = self._best = better.as_trials(self.task.judge)
        self._descend(self._start if better is None else np.array(better.position))

    def _descend(self, start: Floats) -> None:
        if self._local_search is not None and len(self.task.space.free(start)):
            self.begin("descent", x0=start[None], reach=1e-3, known=None)

    def ask(self, room: float) -> Trials | None:
        for name in ("neighbours", "descent"):
            if name in self.members and not self._is_over:
                if (trials := self.ask_member(name, room)) is not None:
                    return trials
                self.end(name)
        self.finish()
        return None

    def learn(self, name: str, trials: Trials) -> None:
        if name != "descent" or self._is_over:
            return
        row, key = trials.first()
        self._first = self._first or one_of(trials, 0)
        if self._best is None or key < self._best.first()[1]:
            self._best = one_of(trials, row)
            start, end = Best.of(self._first, 0), Best.of(self._best, 0)
            point = self._optima.at(self._position)
            is_near = point is not None and self._optima.has_returned(point, start, end)
            if point is None or (is_near and key[1] >= point.cost):
                self.finish()

    def finish(self) -> None:
        """Decide by what is known so far."""
        was_over, self._is_over = self._is_over, True
        if was_over or (point := self._optima.at(self._position)) is None:
            return
        spent = sum(self.spent.values())
        if self._first and self._best:
            start, end = Best.of(self._first, 0), Best.of(self._best, 0)
            self._optima.decide(point, start, end, self._loose, spent)
        elif not self.members and not len(self.task.space.free(point.position)):
            self._optima.decide(point, point.best, point.best, self._loose, spent)
