"""The last stage: a local search by SciPy, from the swarm's best point."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from psokit.arrays import Floats, State
from psokit.engine.engine import Search
from psokit.engine.ledger import Scores
from psokit.engine.result import Result
from psokit.engine.stopping import Stop
from psokit.evaluation.evaluator import Evaluator
from psokit.problem.feasibility import typical_sizes
from psokit.swarm import ranking

_UNIT = 1e-3  # SciPy's unit of length, as a share of each range: the swarm has come close
_STEP = 1e-4  # of a central difference, in those units
_MARGIN = 1e-9  # kept from each inequality, in those units, so that SLSQP ends inside
_AWFUL = 1e100  # stands in for values that SciPy cannot compute with
_DENSE_LIMIT = 500  # SLSQP and Nelder-Mead hold d × d matrices


class _Finished(Exception):
    """Leaves SciPy's loop."""


class Polisher:
    """It keeps its own counts, so the checkpoint's swarm can go on under a larger budget.

    What it has evaluated is kept as `journal`, and a resumed run replays that.
    """

    def __init__(
        self, search: Search, evaluator: Evaluator, journal: State, on_progress: Callable[[], None]
    ) -> None:
        self._search, self._evaluator, self._on_progress = search, evaluator, on_progress
        plan = self._plan = search.plan
        self._swarm_result = search.result()
        self._record = copy(search.record)
        self._best = search.best()
        self._record.log = copy(search.record.log)
        if search.partial is not None:
            self._record.add_row(self._best)
        self._first_evaluations = search.record.evaluations
        self._free = np.flatnonzero(plan.space.levels == 0)
        self._unit = _UNIT * plan.space.span[self._free]
        own_limit = self._first_evaluations + 500 * (len(self._free) + 1)
        self._limit = plan.config.max_evaluations or own_limit
        self._stop: Stop | None = None
        feasibility = self._record.feasibility = copy(search.record.feasibility)
        partial = search.partial
        if feasibility and feasibility.scale is None and partial and partial.miss is not None:
            feasibility.calibrate(typical_sizes(partial.miss))  # the budget cut the first batch
        self._equality = feasibility.equality if feasibility else np.empty(0, dtype=bool)
        # For each point, the value and then the residuals; and the cause, where it failed.
        self._known: dict[bytes, Floats] = {}
        self._causes: dict[bytes, str] = {}
        self._counted: set[bytes] = set()
        if "polish_points" in journal:
            keys = [key.tobytes() for key in journal["polish_points"]]
            self._known = dict(zip(keys, journal["polish_scores"], strict=True))
            failed = (key.tobytes() for key in journal["polish_failed"])
            self._causes = dict(zip(failed, journal["polish_causes"].tolist(), strict=True))

    def journal(self) -> State:
        def table(keys: Any) -> Any:
            return np.frombuffer(b"".join(keys), dtype=np.uint8).reshape(-1, 16)

        return {
            "polish_points": table(self._known),
            "polish_scores": np.array(list(self._known.values())),
            "polish_failed": table(self._causes),
            "polish_causes": np.array(list(self._causes.values()), dtype=str),
        }

    @property
    def evaluations(self) -> int:
        return self._record.evaluations

    def result(self, stop: Stop | None = None) -> Result:
        swarm = self._swarm_result
        if stop is None and self._search.stop is not None:
            spent = self.evaluations - self._first_evaluations
            message = f"{self._search.stop.message} The polish took {spent:,} more."
            stop = self._stop or replace(self._search.stop, message=message)
        assert stop is not None
        unlogged = self.evaluations > self._record.log[-3]
        return self._record.result(self._best, swarm.nit, stop, unlogged)

    def run(self, method: str) -> None:
        methods = [method]
        if method == "auto":
            dense = len(self._free) <= _DENSE_LIMIT
            methods = ["slsqp" if self._equality.size and dense else "l-bfgs-b"]
            methods += ["nelder-mead"] * dense
        with suppress(_Finished):
            for name in methods:
                self._descend(name)

    def _descend(self, method: str) -> None:
        from scipy import optimize

        origin, space = self._best.position, self._plan.space
        assert origin is not None
        lower, upper = space.lower[self._free], space.upper[self._free]
        start, unit = origin[self._free], self._unit
        bounds = optimize.Bounds((lower - start) / unit, (upper - start) / unit)
        size = len(start)

        def scores(steps: Floats) -> Floats:
            """(cost, residuals...) at each row of `steps` from the origin."""
            if not np.isfinite(steps).all():
                raise _Finished
            points = np.tile(origin, (len(steps), 1))
            points[:, self._free] = (start + steps * unit).clip(lower, upper)
            table = self._evaluate(points)
            table[:, 0] = ranking.comparable(table[:, 0], self._record.sign)
            return table

        def slopes(at: Floats) -> Floats:
            """A row for each column of `scores`. Its points are one batch, so workers share it."""
            step = np.maximum(_STEP, 64 * np.spacing(np.abs(start + at * unit)) / unit)
            ahead, behind = np.minimum(at + step, bounds.ub), np.maximum(at - step, bounds.lb)
            blocks = []
            for chosen in np.array_split(np.arange(size), math.ceil(size / _DENSE_LIMIT)):
                points = np.tile(at, (2, len(chosen), 1))
                points[:, np.arange(len(chosen)), chosen] = ahead[chosen], behind[chosen]
                both = scores(points.reshape(-1, size)).reshape(2, len(chosen), -1)
                with np.errstate(all="ignore"):
                    blocks.append((both[0] - both[1]).T / (ahead - behind)[chosen])
            table = np.hstack(blocks)
            return np.where(np.isfinite(table), table, 0.0)

        here = np.zeros(size)
        most = self._limit - self.evaluations
        if method == "nelder-mead":
            sides = np.diag(np.where(bounds.ub >= -bounds.lb, 1.0, -1.0))
            options = {"initial_simplex": np.vstack((here, sides)), "adaptive": size > 2}
            options |= {"xatol": 1e-11, "fatol": math.inf, "maxfev": 2 * most + size}
            optimize.minimize(
                lambda at: self._barrier(scores(at[None])),
                here,
                method=method,
                bounds=bounds,
                options=options,
            )
            return

        # Every function is scaled to a slope of one, so that no unit of the user's matters.
        scale = np.abs(slopes(here)).max(axis=1)
        scale[scale == 0] = 1.0
        offset = np.zeros(len(scale))
        offset[0] = self._best.key[1]

        def scaled(at: Floats) -> Floats:
            row = scores(at[None])[0]
            with np.errstate(all="ignore"):
                row = (row - offset) / scale
            return np.where(np.isnan(row), _AWFUL, row.clip(-_AWFUL, _AWFUL))

        def condition(kind: str, chosen: Any, margin: float) -> dict[str, Any]:
            rows = 1 + np.flatnonzero(chosen)
            return {
                "type": kind,
                "fun": lambda at: -scaled(at)[rows] - margin,
                "jac": lambda at: -(slopes(at) / scale[:, None])[rows],
            }

        kinds = (("eq", self._equality, 0.0), ("ineq", ~self._equality, _MARGIN))
        slsqp = method == "slsqp"
        optimize.minimize(
            lambda at: scaled(at)[0],
            here,
            jac=lambda at: slopes(at)[0] / scale[0],
            method=method,
            bounds=bounds,
            constraints=[condition(*kind) for kind in kinds if slsqp and kind[1].any()],
            options={"maxiter": most, "ftol": 1e-13}
            if slsqp
            else {"maxfun": most, "ftol": 0, "gtol": 0},
        )

    def _barrier(self, table: Floats) -> float:
        """One number that orders points as the swarm does: feasible ones first."""
        cost, feasibility = table[:, 0], self._record.feasibility
        if feasibility is not None:
            violation = feasibility.violation(feasibility.miss(table[:, 1:]), cost).item()
            if violation > 0:
                return 1e200 * (1 + min(violation, _AWFUL))
        return min(float(cost[0]), 1e301)

    def _evaluate(self, points: Floats) -> Floats:
        """(value, residuals...) for each point. None is evaluated or counted twice."""
        keys = [hashlib.blake2b(point.tobytes(), digest_size=16).digest() for point in points]
        fresh = {key: row for row, key in enumerate(keys) if key not in self._counted}
        allowed = list(fresh)[: max(self._limit - self.evaluations, 0)]
        unknown = [key for key in allowed if key not in self._known]

        def deliver(start: int, scores: Scores, cause: str | None) -> bool:
            self._record.miss(scores)  # checks the number of constraint values
            table = np.full((len(scores.values), 1 + self._equality.size), np.nan)
            table[:, 0] = scores.values
            if scores.residuals is not None:
                table[:, 1:] = scores.residuals
            self._known.update(zip(unknown[start:], table, strict=False))
            if cause is not None:
                self._causes[unknown[start]] = cause
            self._on_progress()
            self._stop = self._search.rules.by_clock(perf_counter() - self._search.started)
            return self._stop is None

        try:
            if unknown:
                self._evaluator.evaluate(points[[fresh[key] for key in unknown]], deliver)
        finally:
            done = [key for key in allowed if key in self._known]
            self._count(done, points[[fresh[key] for key in done]])
        self._stop = self._search.rules.by_result(self._best.key) or self._stop
        if self._stop is not None or len(done) < len(fresh):
            raise _Finished
        return np.array([self._known[key] for key in keys])

    def _count(self, keys: list[bytes], points: Floats) -> None:
        if not keys:
            return
        record, table = self._record, np.array([self._known[key] for key in keys])
        for key, point in zip(keys, points, strict=True):
            if key in self._causes:
                record.add_failure(2**62 + record.failure_count, point, self._causes[key])
        self._counted.update(keys)
        record.evaluations += len(keys)
        miss = record.feasibility.miss(table[:, 1:]) if record.feasibility else None
        before, self._best = self._best, record.better_of(self._best, points, table[:, 0], miss)
        if self._best is not before:
            record.add_row(self._best)
