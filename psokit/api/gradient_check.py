"""A cheap check of a gradient: its slope in one direction, against a central difference."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from psokit.arrays import Floats, Indices
from psokit.config.assembly import Start
from psokit.config.plan import Plan
from psokit.engine.result import show_point
from psokit.errors import ObjectiveError, counted
from psokit.evaluation.evidence import Evidence
from psokit.problem.trials import Trials

_STEPS = (1e-4, 1e-2, 1e-3, 1e-6)  # of each coordinate's size; single precision needs long ones
_RIGHT, _WRONG = 2e-3, 1e-2  # of the root of the sum of the squares of the slope's terms
_CONSISTENT = 0.1  # of a miss: two differences that are so near have measured it
_JITTER = 0.02  # of each coordinate's size, so that the point lies on no kink or axis of symmetry
_LEAST_BUDGET = 20


def with_gradient_check(plan: Plan, evidence: Evidence, start: Start | None) -> Start | None:
    """The start, with the evaluations of the check. A gradient that is wrong ends the run."""
    if (plan.config.max_evaluations or _LEAST_BUDGET) < _LEAST_BUDGET:
        return start
    start = start or Start(plan.task.x0, "", None)
    check = _Check(plan, evidence, start.x0)
    is_right = check.run()
    own = Trials.join([*filter(None, [start.checks]), *check.trials])
    own.judge = max((each.judge for each in check.trials), key=lambda j: j.widths is not None)
    own.gradients = None
    count = counted(sum(map(len, check.trials)), "evaluation")
    doubt = "could not confirm it, since values were rough or missing. It " * (not is_right)
    remark = f"{start.remark} The check of the gradient {doubt}took {count}.".strip()
    return replace(start, checks=own.renumber(0), remark=remark)


class _Check:
    def __init__(self, plan: Plan, evidence: Evidence, x0: Floats | None) -> None:
        space, rng = plan.space, np.random.default_rng(plan.seed)
        self._space, self._evidence, self.trials = space, evidence, list[Trials]()
        point = rng.uniform(space.range_low, space.range_high) if x0 is None else x0[0].copy()
        self._free = free = space.free(point)
        self._sizes = np.minimum(
            np.maximum(space.sizes(point), 0.1 * np.minimum(space.span, 10)), space.span
        )
        room = max(_STEPS) * self._sizes
        near = point + _JITTER * self._sizes * rng.uniform(-1, 1, len(point))
        point[free] = near.clip(space.lower + room, space.upper - room)[free]
        self._point, self._shares = (
            point,
            rng.choice([-1, 1], len(point)) * rng.uniform(0.7, 1, len(point)),
        )

    def run(self) -> bool:
        self.trials.append(centre := self._evidence.evaluate(self._point[None], gradients=True))
        if centre.gradients is None:
            self._blame_gradient(centre)
            return False
        if not np.isfinite(slopes := centre.gradients[0, 0]).all():
            raise ObjectiveError(f"the gradient is not finite {self._where}")
        # Each variable gets a like part in the slope, so that no steep one hides the others.
        terms = np.abs(slopes * self._sizes)
        usual = np.median(terms[self._free]) if len(self._free) else 0.0
        evenness = np.where(terms > usual, usual / np.where(terms, terms, 1), 1.0).clip(0.01)
        self._slopes, self._direction = slopes, self._sizes * self._shares * evenness
        self._scale = float(np.linalg.norm(slopes * self._direction))
        misses: list[float] = []
        for step in _STEPS:
            if abs(miss := self._miss(self._free, step)) <= _RIGHT * self._scale:
                return True
            is_measured = any(abs(miss - other) < _CONSISTENT * abs(miss) for other in misses)
            if is_measured and abs(miss) > _WRONG * self._scale:
                raise self._error(step, miss)
            misses.append(miss)
        return False

    @property
    def _where(self) -> str:
        return f"at {show_point(self._space.point(self._point))}"

    def _blame_gradient(self, centre: Trials) -> None:
        """Skipped failures must not hide a gradient that never works."""
        for cause in centre.causes.values():
            self.trials.append(alone := self._evidence.evaluate(centre.position))
            if not alone.causes:
                raise ObjectiveError(f"the gradient failed {self._where}: {cause}")

    def _miss(self, columns: Indices, step: float) -> float:
        """The measured slope along these coordinates of the direction, less the given one."""
        move = np.zeros(len(self._point))
        move[columns] = self._direction[columns]
        self.trials.append(
            ends := self._evidence.evaluate(self._point + step * np.array([move, -move]))
        )
        rise = ends.values.item(0) - ends.values.item(1)
        return rise / (2 * step) - float(self._slopes @ move)

    def _error(self, step: float, miss: float) -> ObjectiveError:
        """It halves the variables until one is left that has the larger part of the miss."""
        space, columns = self._space, self._free
        while len(columns) > 1:
            first, second = np.array_split(columns, 2)
            part = self._miss(first, step)
            columns, miss = (
                (first, part) if abs(part) >= abs(miss - part) else (second, miss - part)
            )
        (column,), (places, labels) = columns, space.elements()
        unit = np.exp(self._point[column]) if space.logarithmic[column] else 1.0
        given = self._slopes[column] / unit
        measured = given + miss / self._direction[column] / unit
        return ObjectiveError(
            f"the gradient is wrong: for {labels[places[column]]} it gives {given:.6g}, but the "
            f"objective changes at a rate of {measured:.6g}, {self._where}. To use it all the "
            "same, give verify=False"
        )
