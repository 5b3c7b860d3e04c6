"""psokit's side of the quality benchmark: the preset, and the preset less one part."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from quality_tasks import EQUALITY_TOLERANCE, Counter, Finished, Task

import psokit
from psokit_adaptive import adaptive


def solve(task: Task, counter: Counter, preset="adaptive", **options) -> None:
    def objective(points):
        if task.constraints is None:
            return counter(points)
        return psokit.Outcome(counter(points), constraints=list(task.constraints(points).T))

    def residuals(points):
        with suppress(Finished):  # the standard errors are measured after the target is reached
            counter(points)
        return task.residuals(points)

    space = [
        psokit.Real(low, high, step=task.steps.get(index))
        for index, (low, high) in enumerate(zip(task.lower, task.upper, strict=True))
    ]
    options |= {"preset": preset, "vectorized": True, "max_evaluations": task.budget}
    if task.equalities:
        equal = psokit.Constraint(task.equalities, equals=0, tolerance=EQUALITY_TOLERANCE)
        options["constraints"] = equal
    if task.residuals is None:
        try:
            psokit.minimize(objective, space, target=task.targets[-1], seed=task.seed, **options)
        except psokit.ObjectiveError as error:  # the answer is confirmed after the last target
            if not isinstance(error.__cause__, Finished):
                raise
    else:
        result = psokit.minimize(residuals, space, residuals=True, seed=task.seed, **options)
        stderr = np.nan if result.stderr is None else result.stderr_independent
        counter.stderr_miss = float(np.abs(stderr / task.stderr - 1).max())


def in_other_units(task: Task, counter: Counter) -> None:
    """Each range is moved by up to ten widths and rescaled by up to 1e±12; the cost by 1e±9."""
    rng = np.random.default_rng(task.seed)
    unit = 10 ** rng.uniform(-12, 12, len(task.lower))
    origin = (task.upper - task.lower) * rng.uniform(-10, 10, len(unit))
    factor = 1e9 if task.seed % 2 else 1e-9
    lower, upper = (task.lower - origin) * unit, (task.upper - origin) * unit

    def back(points):
        return (points / unit + origin).clip(task.lower, task.upper)

    moved = replace(
        task,
        lower=lower,
        upper=upper,
        targets=factor * task.targets,
        constraints=task.constraints and (lambda points: task.constraints(back(points))),
        steps={index: step * unit.item(index) for index, step in task.steps.items()},
    )
    solve(moved, lambda points: factor * counter(back(points)))


def without_role(task: Task, counter: Counter, **marks) -> None:
    roles = adaptive(len(task.lower), task.budget)["restart"]["roles"]
    kept = [role for role in roles if not marks.items() <= role.items()]
    solve(task, counter, restart={"roles": kept or [{}]})


PRESETS = {
    name: partial(solve, preset=name) for name in ("adaptive", "canonical-plus", "canonical")
}
VARIANTS = {
    "no-learning": partial(solve, velocity={"learning": 0}),
    "no-pull-to-bests": partial(solve, velocity={"cognitive": 0, "memory": 0}),
    "no-restarts": partial(solve, restart=False),
    "no-wide": partial(without_role, alternative=0),
    "no-probe": partial(without_role, start="at-best"),
    "no-differential": partial(without_role, alternative=2),
    "no-shrinking": partial(without_role, alternative=3),
    "no-descents": partial(solve, restart={"descents": None}),
    "other-units": in_other_units,
}
