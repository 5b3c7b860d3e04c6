"""The time that each feature takes through each interface, at a usual size and at ten times it.

    python tests/benchmarks/interfaces.py [points] [loops] [growth] [default] [minion]

Every time is a median of five runs, on one thread.
"""

import contextlib
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from speed import race, sphere

import psokit
from psokit import Choice, Constraint, Integer, Outcome, Real

BOX = [(-5, 4)] * 10
canonical = partial(psokit.minimize, preset="canonical", seed=1)


def points():
    """The µs for a point, beyond the calls of the user's own functions."""
    from scipy.optimize import LinearConstraint

    def cost(x):
        return x.item(0)

    rows = np.random.default_rng(1).uniform(-5, 4, (30_100, 10))
    (call,) = race(lambda: [*map(cost, rows)]) / len(rows)
    cases = {  # the objective, further options, and how many calls a point makes
        "plain": (cost, {}, 1),
        "a Constraint": (cost, {"constraints": Constraint(cost, lower=-4)}, 2),
        "a LinearConstraint": (cost, {"constraints": LinearConstraint(np.ones(10), ub=1)}, 1),
        "an Outcome": (lambda x: Outcome(x.item(0), [x.item(1)]), {}, 2),
        "an Outcome with info": (lambda x: Outcome(x.item(0), info={"a": x.item(1)}), {}, 2),
        "two objectives": (lambda x: (x.item(0), x.item(1)), {"objectives": 2}, 2),
        "residuals": (lambda x: x, {"residuals": True}, 1),
    }
    runs = [partial(canonical, f, BOX, iterations=300, **own) for f, own, _ in cases.values()]
    times = race(*runs) / len(rows) - call * np.array([case[2] for case in cases.values()])
    for name, time in zip(cases, times, strict=True):
        print(f"{name:22} {time * 1e6:5.2f} µs, {time / times[0]:.1f}× plain")


def told(iterations, **options):
    optimizer = psokit.Optimizer(BOX, preset="canonical", iterations=iterations, seed=1, **options)
    while not optimizer.done:
        optimizer.tell(sphere(optimizer.ask()))


def suggested(iterations, at_once):
    optimizer = psokit.Optimizer(BOX, preset="canonical", iterations=iterations, seed=1)
    while batch := optimizer.suggest(at_once):
        for each in batch:
            optimizer.observe(each.id, each.x.item(0))


def by_scipy(iterations):
    from scipy import optimize

    from psokit.integrations.scipy import pso as pso

    options = {"maxiter": iterations, "preset": "canonical", "seed": 1}
    optimize.minimize(lambda x: x.item(0), np.zeros(10), method=pso, bounds=BOX, options=options)


def loops():
    """The µs for an iteration of 100 particles, in a short run and in a long one."""

    def run(iterations, **options):
        canonical(sphere, BOX, vectorized=True, iterations=iterations, **options)

    cases = {
        "minimize": (run, 1000),
        "an empty callback": (partial(run, callback=lambda result: None), 1000),
        "a callback on history": (partial(run, callback=lambda r: r.history.fun[-1] < 0), 1000),
        "a callback on fun": (partial(run, callback=lambda result: result.fun < 0), 1000),
        "ask and tell": (told, 1000),
        "suggest(1)": (partial(suggested, at_once=1), 10),
        "suggest(100)": (partial(suggested, at_once=100), 10),
        "SciPy, by point": (by_scipy, 100),
    }
    for name, (case, count) in cases.items():
        short, long = race(partial(case, count), partial(case, 10 * count)) / count * 1e6
        print(f"{name:22} {short:8.1f} µs, and {long / 10:8.1f} in ten times as many")


def growth():
    """How many times as long ten times the size takes."""

    def named(size, variable=(-5, 4), vectorized=False):
        space = {f"v{k}": variable for k in range(size)}
        canonical(lambda **x: x["v0"] * 1.0, space, iterations=10, vectorized=vectorized)

    def spelt_out(size):
        names = [f"v{k}" for k in range(size)]
        function = eval(f"lambda {', '.join(names)}: v0")
        canonical(function, dict.fromkeys(names, (-5, 4)), iterations=10)

    def conditional(size):
        space = {f"v{k}": Real(0, 1, when={"on": True}) for k in range(size)}
        canonical(lambda **x: len(x), space | {"on": Choice([False, True])}, iterations=10)

    def known(size):
        table = canonical(sphere, BOX, vectorized=True, max_evaluations=size).trials
        canonical(sphere, BOX, vectorized=True, iterations=2, known=table)

    def pending(size):
        optimizer = psokit.Optimizer(BOX, preset="canonical", max_evaluations=size, seed=1)
        for each in optimizer.suggest(size):
            optimizer.observe(each.id, 1.0)

    def noisy(size):
        rng, options = np.random.default_rng(1), {"vectorized": True, "seed": 1}
        psokit.minimize(
            lambda x: sphere(x) + rng.random(len(x)), BOX, max_evaluations=size, **options
        )

    def command(size):
        config = {"objective": "sphere", "max_evaluations": size, "seed": 1}
        Path("run.json").write_text(json.dumps(config))
        with tempfile.TemporaryDirectory() as out:
            arguments = [sys.executable, "-m", "psokit", "run", "run.json", "--out", out]
            subprocess.run(arguments, check=True, capture_output=True)

    def study(size):
        problems = [{"objective": "sphere"}, {"objective": "rastrigin"}]
        table = {"seeds": size, "max_evaluations": 500, "problems": problems}
        with tempfile.TemporaryDirectory() as out:
            psokit.compare(table | {"algorithms": {"canonical": {}, "fips": {}}}, out)

    def search(size):
        from sklearn.dummy import DummyRegressor

        model, space = DummyRegressor(strategy="constant"), {"constant": Real(0, 1)}
        tuner = psokit.integrations.sklearn.SwarmSearchCV(
            model, space, n_iter=size, cv=2, random_state=1
        )
        tuner.fit(np.zeros((8, 1)), np.arange(8))

    cases = {
        "named variables": (named, 100),
        "named, vectorized": (partial(named, vectorized=True), 100),
        "named parameters": (spelt_out, 100),
        "named integers": (partial(named, variable=Integer(0, 9)), 100),
        "named choices": (partial(named, variable=Choice([1, 2, 3])), 30),
        "conditional variables": (conditional, 30),
        "an order": (lambda n: canonical(np.argmax, psokit.Permutation(n), iterations=10), 100),
        "known points": (known, 3000),
        "pending points": (pending, 500),
        "noise": (noisy, 50_000),
        "a front": (lambda n: psokit.minimize("zdt1", max_evaluations=n, seed=1), 10_000),
        "psokit run --out": (command, 10_000),
        "a study's seeds": (study, 10),
        "SwarmSearchCV": (search, 40),
    }
    for name, (case, size) in cases.items():
        small, large = race(partial(case, size), partial(case, 10 * size))
        print(f"{name:22} {small:7.3f} s at {size:,}, and {large / small:4.1f}× at ten times that")


def default():
    """With no options: how many times as long as `canonical` it takes."""
    functions = {
        "sphere": sphere,
        "Rastrigin": lambda x: (x * x - 10 * np.cos(2 * np.pi * x)).sum(axis=-1),
        "Rosenbrock": lambda x: (
            100 * sphere(x[..., 1:] - x[..., :-1] ** 2) + sphere(x[..., :-1] - 1)
        ),
    }
    for vectorized in (False, True):
        for name, function in functions.items():
            ratios = []
            for size in (2, 10, 30):
                run = partial(psokit.minimize, function, [(-5, 4)] * size, seed=1)
                plus, bare = race(
                    *(partial(run, vectorized=vectorized, preset=p) for p in (None, "canonical")),
                    repeats=5 if vectorized else 3,
                )
                ratios.append(f"{plus / bare:.2f}× in {size}")
            print(f"{name + ', vectorized' * vectorized:22}", *ratios)


def minion():
    """`adaptive`'s own µs for an evaluation, beside minionpy's BIPOP-aCMA-ES."""
    from quality_overhead import microseconds
    from quality_variants import solve

    def theirs(task, counter):
        import minionpy

        bounds, options = list(zip(task.lower, task.upper, strict=True)), {"f_tol": -1.0}
        counter.budget *= 2  # an exception cannot pass through its C++
        minionpy.Minimizer(
            lambda rows: counter(rows).tolist(),
            bounds,
            algo="BIPOP_aCMAES",
            maxevals=task.budget,
            seed=1,
            options=options,
        ).optimize()

    for size in (10, 40):
        turns = [[microseconds(s, size, 2000 * size) for s in (solve, theirs)] for _ in range(5)]
        print("{} variables: {:.1f} µs, against {:.1f}".format(size, *np.median(turns, axis=0)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (points, loops, growth, default, minion)}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in sys.argv[1:] or parts:
            parts[name]()
