"""Mixed variables: whether a category is settled by luck, and COCO's bbob-mixint beside pycma.

    python tests/benchmarks/mixed.py [kernels] [mixint]

docs/benchmarks/quality.md has the method and the results.
"""

import contextlib
import sys
import warnings

import numpy as np

import psokit

KERNELS = ["rbf", "poly", "sigmoid", "linear"]
SVR_SPACE = {
    "kernel": psokit.Choice(KERNELS),
    "C": psokit.Real(1e-3, 1e3, log=True),
    "gamma": psokit.Real(1e-4, 10, log=True),
    "epsilon": psokit.Real(1e-3, 10, log=True),
    "degree": psokit.Integer(2, 5),
    "coef0": (-1, 1),
}
MIXINT_BUDGET = 10_000


def tuned_svr(seed: int, **options) -> tuple[str, float]:
    """The kernel after 80 fits on noisy splits, and its error on other data."""
    from sklearn.datasets import make_friedman1
    from sklearn.svm import SVR

    x, y = make_friedman1(1200, 6, noise=0.5, random_state=0)
    rng = np.random.default_rng(seed)

    def error(taught, tested, parameters):
        with warnings.catch_warnings(action="ignore"):
            model = SVR(max_iter=4000, **parameters).fit(x[taught], y[taught])
        return float(np.sqrt(np.mean((model.predict(x[tested]) - y[tested]) ** 2)))

    def objective(**parameters):
        return error(*np.split(rng.permutation(200), [130]), parameters)

    options |= {"max_evaluations": 80, "seed": seed, "on_error": "skip"}
    found = psokit.minimize(objective, SVR_SPACE, **options).x
    return found["kernel"], error(slice(130), slice(200, None), found)


def kernels() -> None:
    for preset in ("adaptive", "random-search"):
        names, errors = zip(*(tuned_svr(seed, preset=preset) for seed in range(30)), strict=True)
        counts = ", ".join(f"{name} {names.count(name)}" for name in KERNELS)
        print(f"{preset}: {counts}; median error {np.median(errors):.2f}, worst {max(errors):.2f}")


def mixint_problem(function: int, instance: int):
    import cocoex

    suite = cocoex.Suite("bbob-mixint", f"instances: {instance}", "dimensions: 10")
    return suite.get_problem_by_function_dimension_instance(function, 10, instance)


def adaptive(function: int, instance: int) -> float:
    problem = mixint_problem(function, instance)
    ranges = list(zip(problem.lower_bounds, problem.upper_bounds, strict=True))
    whole = problem.number_of_integer_variables
    space = [psokit.Integer(*each) for each in ranges[:whole]] + ranges[whole:]
    return psokit.minimize(
        lambda points: [problem(point) for point in points.astype(float)],
        space,
        preset="adaptive",
        vectorized=True,
        max_evaluations=MIXINT_BUDGET,
        seed=instance,
    ).fun


def pycma(function: int, instance: int) -> float:
    """With its handling of integers, restarted with a doubled population."""
    import cma

    problem, rng = mixint_problem(function, instance), np.random.default_rng(instance)
    whole = problem.number_of_integer_variables
    low, high = problem.lower_bounds, problem.upper_bounds
    is_whole, costs, population = np.arange(10) < whole, [], 10
    while len(costs) < MIXINT_BUDGET:
        options = {
            "integer_variables": list(range(whole)),
            "bounds": [low.copy(), high.copy()],
            "CMA_stds": high - low + is_whole,
            "popsize": population,
            "seed": int(rng.integers(1, 2**31)),
            "verbose": -9,
        }
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(None):
            search = cma.CMAEvolutionStrategy(rng.uniform(low, high), 0.2, options)
            while not search.stop() and len(costs) < MIXINT_BUDGET:
                points = search.ask()
                costs += [problem(np.where(is_whole, np.round(each), each)) for each in points]
                search.tell(points, costs[-len(points) :])
        population *= 2
    return min(costs[:MIXINT_BUDGET])


def mixint() -> None:
    runs = [(function, instance) for function in range(1, 25) for instance in range(11, 16)]
    lead = np.array([pycma(*run) - adaptive(*run) for run in runs])
    wins, losses = (lead > 1e-8).sum(), (lead < -1e-8).sum()
    print(f"bbob-mixint, {len(runs)} pairs: `adaptive` wins {wins}, pycma {losses}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("kernels", "mixint"):
        {"kernels": kernels, "mixint": mixint}[part]()
