"""How good and how honest the answer is under noise, beside the mean of pycma's distribution.

    python tests/benchmarks/noise.py

The 24 BBOB functions in 5-D get 5,000 evaluations. Each gives its height above the optimum, times
exp(0.1 z), plus unit normal noise. The error is the true height at the point that is returned.
"""

import argparse
import math
from collections.abc import Callable
from functools import partial

import numpy as np
from quality_tasks import Task, bbob

import psokit

SPREAD = 0.1
POPULATION = 40  # pycma's


def height(task: Task, points) -> np.ndarray:
    return task.cost(np.atleast_2d(points)) - (task.targets[0] - 100)


def with_noise(task: Task) -> Callable:
    rng = np.random.default_rng([task.seed, int(task.problem[1:])])

    def noisy(points):
        factor, term = rng.standard_normal((2, len(points)))
        return height(task, points) * np.exp(SPREAD * factor) + term

    return noisy


def own(task: Task, **options) -> tuple[float, bool]:
    """The error, and whether `fun` lies within two standard errors of the true mean."""
    ranges = list(zip(task.lower, task.upper, strict=True))
    options |= {"vectorized": True, "max_evaluations": task.budget, "seed": task.seed}
    result = psokit.minimize(with_noise(task), ranges, **options)
    error = height(task, result.x).item()
    miss = abs(result.fun - error * math.exp(SPREAD**2 / 2))
    return error, result.fun_error is not None and miss <= 2 * result.fun_error


def pycma(task: Task) -> float:
    import cma

    options = {"popsize": POPULATION, "seed": task.seed, "verbose": -9}
    start = np.random.default_rng(task.seed).uniform(0.8 * task.lower, 0.8 * task.upper)
    search = cma.CMAEvolutionStrategy(start, 2.0, options | {"bounds": [task.lower, task.upper]})
    noisy = with_noise(task)
    for _ in range(task.budget // POPULATION):
        points = search.ask()
        search.tell(points, noisy(np.array(points)).tolist())
    return height(task, search.result.xfavorite).item()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--dimensions", type=int, default=5)
    parser.add_argument("--budget", type=int, default=5000)
    arguments = parser.parse_args()
    tasks = list(bbob(arguments.dimensions, arguments.budget, range(11, 21)))
    theirs = np.array([pycma(task) for task in tasks])
    print(f"{len(tasks)} runs; pycma's median error is {np.median(theirs):.3f}")
    for preset in ("adaptive", "canonical-plus"):
        errors, covered = np.array([*map(partial(own, preset=preset), tasks)]).T
        print(
            f"{preset}: median error {np.median(errors):.3f}, lower than pycma's in "
            f"{np.mean(errors < theirs):.0%}; `fun` within two errors in {covered.mean():.0%}"
        )


if __name__ == "__main__":
    main()
