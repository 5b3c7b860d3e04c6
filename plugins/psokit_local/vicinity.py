"""The problem as SciPy sees it: functions of a step from an origin, in the continuous variables."""

import hashlib
import math

import numpy as np

import psokit

DENSE_LIMIT = 500
"""SLSQP and Nelder-Mead hold d × d matrices, so they take no more variables than this."""

_UNIT = 1e-3  # of length, as a share of each range: a swarm has come close
_STEP = 1e-4  # of a central difference, in those units
_MOST_REPEATS = 200  # calls in a row with no new point, beyond those for each variable


class Exhausted(Exception):
    """Leaves SciPy's loop, once that has nothing more to try."""


class Vicinity:
    """SciPy asks for a point's cost and its constraints separately, so results are remembered."""

    def __init__(self, task: psokit.Task, evaluate: psokit.Evaluate, origin: psokit.Floats) -> None:
        self._task, self._evaluate = task, evaluate
        self._free = np.flatnonzero(task.levels == 0)
        size = np.maximum(
            np.abs(origin), 1.0
        )  # the unit where a bound such as 1e21 stands for none
        self._unit = np.where(size < 1e-6 * task.span, size, _UNIT * task.span)[self._free]
        self._lower, self._upper = task.lower[self._free], task.upper[self._free]
        self.size = len(self._free)
        self.equality: psokit.Mask = np.empty(0, dtype=bool)
        """Which of the constraints are equalities."""
        self._best_key, self._best = (math.inf, math.inf), origin
        self._known: dict[bytes, psokit.Floats] = {}  # a point's merit, cost and excesses
        self.recentre()

    def recentre(self) -> None:
        """Make the best point so far the origin."""
        self._repeats = 0
        self._origin, self._start = self._best, self._best[self._free]
        self.bounds = tuple((end - self._start) / self._unit for end in (self._lower, self._upper))

    @property
    def best_cost(self) -> float:
        return self._best_key[1]

    def merit(self, step: psokit.Floats) -> float:
        return float(self._rows(step[None])[0][0])

    def functions(self, steps: psokit.Floats) -> psokit.Floats:
        """The cost and then each constraint's excess, in a row for each step."""
        rows = self._rows(steps)
        table = np.full((len(rows), 1 + self.equality.size), np.nan)
        for place, row in zip(table, rows, strict=True):
            place[: len(row) - 1] = row[1:]  # a point that failed early has no excesses
        return table

    def slopes(self, at: psokit.Floats) -> psokit.Floats:
        """The gradient of each of `functions`, by central differences within the bounds."""
        unit, (lower, upper) = self._unit, self.bounds
        step = np.maximum(_STEP, 64 * np.spacing(np.abs(self._start + at * unit)) / unit)
        ahead, behind = np.minimum(at + step, upper), np.maximum(at - step, lower)
        blocks = []
        for chosen in np.array_split(np.arange(self.size), math.ceil(self.size / DENSE_LIMIT)):
            points = np.tile(at, (2, len(chosen), 1))
            points[:, np.arange(len(chosen)), chosen] = ahead[chosen], behind[chosen]
            # The point itself goes along, since SciPy will want it next.
            both = self.functions(np.vstack((at, *points)))[1:].reshape(2, len(chosen), -1)
            with np.errstate(all="ignore"):
                blocks.append((both[0] - both[1]).T / (ahead - behind)[chosen])
        table = np.hstack(blocks)
        return np.where(np.isfinite(table), table, 0.0)

    def _rows(self, steps: psokit.Floats) -> list[psokit.Floats]:
        if not np.isfinite(steps).all() or self._repeats > _MOST_REPEATS + 2 * self.size:
            raise Exhausted
        points = np.empty((len(steps), len(self._origin)))
        points[:] = self._origin
        points[:, self._free] = (self._start + steps * self._unit).clip(self._lower, self._upper)
        keys = [hashlib.blake2b(point.data, digest_size=16).digest() for point in points]
        fresh = {key: row for row, key in enumerate(keys) if key not in self._known}
        self._repeats = 0 if fresh else self._repeats + 1
        if fresh:
            rows = slice(None) if len(fresh) == len(keys) else list(fresh.values())
            trials = self._evaluate(points[rows])
            table = np.concatenate((trials.merit[:, None], trials.cost[:, None], trials.excess), 1)
            self._known.update(zip(fresh, table, strict=True))
            self._note(trials)
        return [self._known[key] for key in keys]

    def _note(self, trials: psokit.Trials) -> None:
        self.equality = trials.equality
        first, key = trials.first()
        if key < self._best_key:
            self._best_key, self._best = key, trials.position[first].copy()
