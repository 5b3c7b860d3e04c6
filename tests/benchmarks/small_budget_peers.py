"""The optimizers that suit a few hundred evaluations. Each restarts until the counter ends it."""

import itertools
import warnings
from functools import lru_cache

import numpy as np
from quality_tasks import Counter, Task
from scipy import optimize


def _starts(task: Task):
    """Points of the unit cube: first the middle, as for psokit, unless seeds would all be alike."""
    rng = np.random.default_rng(task.seed)
    if task.constraints is None:
        yield np.full(len(task.lower), 0.5)
    while True:
        yield rng.uniform(0.1, 0.9, len(task.lower))


def slsqp(task: Task, counter: Counter) -> None:
    for start in _starts(task):
        optimize.minimize(
            lambda point: counter(point)[0],
            task.lower + (task.upper - task.lower) * start,
            method="slsqp",
            bounds=optimize.Bounds(task.lower, task.upper),
            options={"maxiter": task.budget, "ftol": 1e-12},
        )


def cobyqa(task: Task, counter: Counter) -> None:
    """In the unit cube. A point's cost and constraints are one evaluation."""

    def placed(shares):
        point = task.lower + (task.upper - task.lower) * shares
        for index, step in task.steps.items():
            point[index] = np.round(point[index] / step) * step
        return point

    counted = lru_cache(maxsize=1000)(lambda key: counter(placed(np.frombuffer(key)))[0])
    conditions = []
    if task.constraints:
        sample = np.random.default_rng(0).uniform(task.lower, task.upper, (100, len(task.lower)))
        typical = np.median(np.abs(task.constraints(sample)), axis=0)

        def excess(shares):
            return task.constraints(placed(shares)[None])[0] / typical

        # It ends within its tolerance of a limit, on either side.
        conditions = optimize.NonlinearConstraint(excess, -np.inf, -1e-8)
    for start in _starts(task):
        optimize.minimize(
            lambda shares: counted(shares.tobytes()),
            start,
            method="cobyqa",
            bounds=[(0, 1)] * len(start),
            constraints=conditions,
            options={"initial_tr_radius": 0.2, "final_tr_radius": 1e-9, "feasibility_tol": 1e-9},
        )


def lq_cma(task: Task, counter: Counter) -> None:
    import cma

    span = task.upper - task.lower
    for restart, start in enumerate(_starts(task)):
        options = {"bounds": [task.lower, task.upper], "seed": task.seed + restart, "verbose": -9}
        cma.fmin_lq_surr2(
            lambda point: counter(point)[0], task.lower + span * start, 0.2 * span.mean(), options
        )


def pybads(task: Task, counter: Counter) -> None:
    """Told that the function is exact, and that its optimum is likely in the central 80%."""
    from pybads import BADS

    span = task.upper - task.lower
    bounds = task.lower, task.upper, task.lower + 0.1 * span, task.upper - 0.1 * span
    for restart, start in enumerate(_starts(task)):
        options = {"display": "off", "random_seed": task.seed + restart, "tol_mesh": 1e-9}
        options |= {"uncertainty_handling": False, "tol_fun": 1e-9}
        with warnings.catch_warnings(action="ignore"):
            search = BADS(
                lambda x: counter(x)[0], task.lower + span * start, *bounds, options=options
            )
            search.optimize()


def tpe(task: Task, counter: Counter) -> None:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        sampler = optuna.samplers.TPESampler(seed=task.seed, multivariate=True)
    study = optuna.create_study(sampler=sampler)
    ranges = map(optuna.distributions.FloatDistribution, task.lower, task.upper)
    space = {f"x{index:02}": each for index, each in enumerate(ranges)}
    study.enqueue_trial(dict(zip(space, (task.lower + task.upper) / 2, strict=True)))
    for _ in itertools.count():
        trial = study.ask(space)
        study.tell(trial, counter([trial.params[name] for name in space])[0])


PEERS = {"slsqp": slsqp, "cobyqa": cobyqa, "lq-cma": lq_cma, "pybads": pybads, "tpe": tpe}
