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
_RIGHT = 3e-4  # of the root of the sum of the squares of the slope's terms
_WRONG = 0.03  # of one variable's slope
_CONSISTENT = 0.1  # of a miss: two differences that are so near have measured it
_JITTER = 0.02  # of each coordinate's size, so that the point lies on no kink or axis of symmetry
_POINTS = 3  # that are tried, where the objective fails
_LEAST_BUDGET = 20
_UNSURE = "It could not be confirmed, since the objective's values were rough or missing."


def with_gradient_check(plan: Plan, evidence: Evidence, start: Start | None) -> Start | None:
    """The start, with the evaluations of the check. A gradient that is wrong ends the run."""
    if (plan.config.max_evaluations or _LEAST_BUDGET) < _LEAST_BUDGET:
        return start
    start = start or Start(plan.task.x0, "", None)
    check = _Check(plan, evidence, len(start.checks or ()))
    doubt = check.run(start.x0)
    own = Trials.join([*filter(None, [start.checks]), *check.trials])
    own.judge = max((each.judge for each in check.trials), key=lambda j: j.widths is not None)
    own.gradients = None
    count = counted(sum(map(len, check.trials)), "evaluation")
    remark = f"{start.remark} The check of the gradient took {count}. {doubt}".strip()
    return replace(start, checks=own, remark=remark)


class _Check:
    def __init__(self, plan: Plan, evidence: Evidence, first_id: int) -> None:
        self._first_id = first_id
        self._plan, self._space, self._evidence = plan, plan.space, evidence
        self._rng, self.trials = np.random.default_rng(plan.seed), list[Trials]()

    def run(self, x0: Floats | None) -> str:
        """Returns a sentence, if any doubt is left."""
        space = self._space
        for tries in range(_POINTS):
            anywhere = self._rng.uniform(space.range_low, space.range_high)
            if self._settle_near(anywhere if x0 is None or tries else x0[0].copy()):
                return self._compare()
        return _UNSURE

    def _evaluate(self, points: Floats, gradients: bool = False) -> Trials:
        if (repair := self._plan.repair) is not None:
            repair(points)
        first = self._first_id + sum(map(len, self.trials))
        self.trials.append(self._evidence.evaluate(points, gradients=gradients).renumber(first))
        return self.trials[-1]

    def _settle_near(self, point: Floats) -> bool:
        """Take the gradient there, and choose a direction. False if the objective fails."""
        space, rng = self._space, self._rng
        self._free = free = space.free(point)
        least = 0.1 * np.minimum(space.span, 10)
        sizes = np.maximum(space.sizes(point), least).clip(None, space.span)
        near, room = point + _JITTER * sizes * rng.uniform(-1, 1, len(point)), max(_STEPS) * sizes
        point[free] = near.clip(space.lower + room, space.upper - room)[free]
        centre = self._evaluate(point[None], gradients=True)
        self._point = centre.position[0]
        if centre.gradients is None:
            # Skipped failures must not hide a gradient that never works.
            if centre.causes and not self._evaluate(centre.position).causes:
                (cause,) = centre.causes.values()
                raise ObjectiveError(f"the gradient failed {self._where}: {cause}")
            return False
        self._slopes = centre.gradients[0, 0]
        if not np.isfinite(self._slopes).all():
            raise ObjectiveError(f"the gradient is not finite {self._where}")
        # Each variable gets a like part in the slope, so that no steep one hides the others.
        terms = np.abs(self._slopes * sizes)
        weak = np.quantile(terms[terms > 0], 0.02, method="lower") if terms.any() else 1.0
        shares = (weak / np.maximum(terms, weak)).clip(1e-4) * rng.uniform(0.7, 1, len(point))
        self._sizes = sizes
        self._direction = sizes * shares * rng.choice([-1, 1], len(point))
        return True

    def _compare(self) -> str:
        scale, misses = np.linalg.norm(self._slopes * self._direction), list[float]()
        for step in _STEPS:
            if abs(miss := self._miss(self._free, step)) <= _RIGHT * scale:
                return ""
            if any(abs(miss - other) < _CONSISTENT * abs(miss) for other in misses):
                return self._judge_worst(step, miss)
            misses.append(miss)
        return _UNSURE * bool(
            np.fmin.reduce(np.abs(misses)) > 10 * _RIGHT * scale or np.isnan(misses).all()
        )

    @property
    def _where(self) -> str:
        return f"at {show_point(self._space.point(self._point))}"

    def _miss(self, columns: Indices, step: float) -> float:
        """The measured slope along these coordinates of the direction, less the given one."""
        space, move = self._space, np.zeros(len(self._point))
        move[columns] = step * self._direction[columns]
        ends = self._evaluate(
            (self._point + np.array([move, -move])).clip(space.lower, space.upper)
        )
        expected = self._slopes @ np.subtract(*ends.position)  # a repair may have moved them
        return float(ends.values.item(0) - ends.values.item(1) - expected) / (2 * step)

    def _judge_worst(self, step: float, miss: float) -> str:
        """It halves the variables until one is left that has the larger part of the miss."""
        space, columns = self._space, self._free
        while len(columns) > 1:
            first, second = np.array_split(columns, 2)
            part = self._miss(first, step)
            is_first = abs(part) >= abs(miss - part)
            columns, miss = (first, part) if is_first else (second, miss - part)
        # Its part of the direction may have been lost in rounding, so it gets steps of its own.
        (column,), (places, labels) = columns, space.elements()
        self._direction, given = self._sizes, self._slopes[column]
        misses = np.array([self._miss(columns, own) for own in _STEPS[:3]]) / self._sizes[column]
        least, second, _ = misses[np.abs(misses).argsort()]
        if abs(least) <= _WRONG * abs(given):
            share = abs(least) / (abs(given) or 1)
            return f"A slope is off by {share:.1%}." * bool(share > 10 * _RIGHT)
        if not abs(least - second) < _CONSISTENT * abs(least) or least == -given:
            return _UNSURE
        unit = np.exp(self._point[column]) if space.logarithmic[column] else 1.0
        given, measured = given / unit, (given + least) / unit
        raise ObjectiveError(
            f"the gradient is wrong: for {labels[places[column]]} it gives {given:.6g}, but the "
            f"objective changes at a rate of {measured:.6g}, {self._where}. A solver's loose "
            "tolerance can cause that too. To use it all the same, give verify=False"
        )
