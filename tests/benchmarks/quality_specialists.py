"""The peers that suit one suite each. They get its constraints or residuals as such."""

from contextlib import suppress
from functools import lru_cache, partial

import numpy as np
from quality_tasks import Counter, Finished, Task
from scipy import optimize


def slsqp(task: Task, counter: Counter) -> None:
    """From one random point after another. A point's cost and constraints are one evaluation."""
    rng = np.random.default_rng(task.seed)
    counted = lru_cache(maxsize=1000)(lambda key: counter(np.frombuffer(key))[0])

    def cost(point):
        return counted(point.tobytes())

    def condition(function, point):
        cost(point)
        return -function(point[None])[0]

    kinds = {"ineq": task.constraints, "eq": task.equalities}
    conditions = [{"type": k, "fun": partial(condition, f)} for k, f in kinds.items() if f]
    while True:
        optimize.minimize(
            cost,
            rng.uniform(task.lower, task.upper),
            method="slsqp",
            bounds=optimize.Bounds(task.lower, task.upper),
            constraints=conditions,
            options={"ftol": 1e-12, "maxiter": 300},  # its default ends just outside a constraint
        )


def least_squares(task: Task, counter: Counter) -> None:
    """From one random point after another."""
    rng = np.random.default_rng(task.seed)

    def residuals(point):
        counter(point)
        return np.nan_to_num(task.residuals(point[None])[0], nan=1e50).clip(-1e50, 1e50)

    while True:
        start = rng.uniform(task.lower, task.upper)
        with np.errstate(all="ignore"):
            optimize.least_squares(residuals, start, bounds=(task.lower, task.upper))


def minion(algorithm: str, task: Task, counter: Counter) -> None:
    """With its defaults, but no tolerance that would stop it before its budget."""
    import minionpy

    def costs(points):
        with suppress(Finished):  # which cannot pass through its C++
            counter(points)
        return task.cost(np.array(points)).tolist()

    minionpy.Minimizer(
        costs,
        list(zip(task.lower, task.upper, strict=True)),
        algo=algorithm,
        maxevals=task.budget,
        seed=task.seed,
        options={"x_tol": -1.0, "f_tol": -1.0},
    ).optimize()


SPECIALISTS = {
    "cec2006": {"slsqp": slsqp},
    "fits": {"least-squares": least_squares},
    "cec2022": {name.lower(): partial(minion, name) for name in ("ARRDE", "jSO", "LSRTDE")},
}
