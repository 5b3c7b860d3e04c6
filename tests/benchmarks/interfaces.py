"""The time that each feature takes through each interface, at a usual size and at ten times it.

    python tests/benchmarks/interfaces.py [points] [loops] [growth] [features] [default] [minion]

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
    report_growth(cases, 5)


def report_growth(cases, repeats):
    for name, (case, size) in cases.items():
        case(size)
        small, large = race(partial(case, size), partial(case, 10 * size), repeats=repeats)
        ratio = f"{large / small:4.1f}× at ten times that"
        print(f"{name:30} {small:7.3f} s at {size:,}, and {ratio}", flush=True)


def ripples(x):
    return ((x - 0.3) ** 2 - 3 * np.cos(3 * x)).sum(axis=-1)


def features():
    """As `growth`, for whole features on a trivial objective."""
    rng, adaptive = np.random.default_rng(1), partial(psokit.minimize, preset="adaptive", seed=1)

    def kept(rows):
        matrix = np.random.default_rng(1).normal(size=(rows, 10))
        inside = Constraint(matrix.dot, upper=5, keep_feasible=True)
        psokit.minimize(ripples, BOX, constraints=inside, max_evaluations=100, seed=1)

    def bits(count):
        worth, limit = rng.random(count), Constraint(np.sum, upper=count // 5)
        adaptive(
            lambda x: -worth @ x,
            psokit.Binary(shape=count),
            constraints=limit,
            max_evaluations=1500,
        )

    def combined(name, budget):
        searcher = {"name": name, "members": ["constriction", {"particles": 20}]}
        psokit.minimize(ripples, BOX, searcher=searcher, vectorized=True, max_evaluations=budget)

    def outputs(count):
        limits = [Constraint(output=f"o{k}", upper=3) for k in range(count)]
        info = lambda x: {f"o{k}": x.item(k % 10) for k in range(count)}  # noqa: E731
        canonical(lambda x: Outcome(x @ x, info=info(x)), BOX, constraints=limits, iterations=30)

    def sloped(size):
        slopes = lambda x: 2 * (x - 0.3) + 9 * np.sin(3 * x)  # noqa: E731
        adaptive(ripples, BOX[:1] * size, gradient=slopes, max_evaluations=500)

    def profiled(count):
        t = np.linspace(0, 5, count)
        data = 2 * np.exp(-0.7 * t) + 0.3 + 0.02 * np.random.default_rng(1).normal(size=count)
        model = lambda x: x[0] * np.exp(-x[1] * t) + x[2] - data  # noqa: E731
        psokit.profile(adaptive(model, [(0, 4)] * 3, residuals=True, max_evaluations=300))

    def indices(size, budget):
        psokit.sensitivity(ripples, BOX[:1] * size, vectorized=True, max_evaluations=budget, seed=1)

    def niches(budget):
        psokit.minimize(ripples, BOX[:3], preset="niching", max_evaluations=budget, seed=1)

    def noisy_front(budget):
        costs = lambda x: np.column_stack((sphere(x), sphere(x - 1))) + rng.normal(size=(len(x), 2))  # noqa: E731
        psokit.minimize(
            costs, BOX[:4], objectives=2, vectorized=True, max_evaluations=budget, seed=1
        )

    def logged(rows):
        table = np.random.default_rng(1).uniform(-5, 4, (rows, 3)).round(2)
        lines = (f"{a};{b};{c};{a * a + b:.3f}".replace(".", ",") for a, b, c in table)
        Path("log.csv").write_text("\n".join(["a;b;c;Yield", *lines]))
        known = {"table": "log.csv", "columns": {"fun": "Yield"}}
        space = dict.fromkeys("abc", (-5, 4))
        psokit.Optimizer(space, known=known, preset="adaptive", max_evaluations=100).suggest(4)

    def by_hand(rows):
        with tempfile.TemporaryDirectory() as out:
            options = {"preset": "canonical", "checkpoint": Path(out, "run.npz"), "seed": 1}
            optimizer = psokit.Optimizer(BOX, iterations=10**4, **options)
            with optimizer.together():
                for _ in range(rows // 100):
                    optimizer.tell(sphere(optimizer.ask()))
            for _ in range(200):
                (point,) = optimizer.suggest()
                optimizer.observe(point.id, point.x.item(0))

    def study(problems=2, seeds=5, report=False, **options):
        grid = {"objective.seed": range(problems)}
        problem = {"objective": {"name": "levy", "rotate": True}, "grid": grid}
        table = {"seeds": seeds, "max_evaluations": 300, "problems": [problem], **options}
        with tempfile.TemporaryDirectory() as out:
            work = psokit.tune if "tune" in options else partial(psokit.compare, report=report)
            work(table | {"algorithms": {"canonical": {}, "constriction": {}}}, out)

    def tuned(runs):
        study(
            tune={"algorithm": "canonical", "runs": runs, "space": {"velocity.inertia": [0.3, 1]}}
        )

    def in_optuna(trials):
        import optuna

        from psokit.integrations.optuna import SwarmSampler

        optuna.logging.disable_default_handler()
        draw = lambda trial: np.array([trial.suggest_float(k, -5, 4) for k in "abcde"])  # noqa: E731
        optuna.create_study(sampler=SwarmSampler(seed=1)).optimize(
            lambda t: ripples(draw(t)), trials
        )

    cases = {
        "rows of keep_feasible": (kept, 100),
        "bits under a limit": (bits, 30),
        "a chain's evaluations": (partial(combined, "chain"), 20_000),
        "islands' evaluations": (partial(combined, "islands"), 20_000),
        "limited outputs": (outputs, 3),
        "variables with a gradient": (sloped, 100),
        "residuals of a profile": (profiled, 1000),
        "sensitivity's variables": (lambda size: indices(size, 256 * (size + 2)), 8),
        "sensitivity's evaluations": (partial(indices, 8), 2500),
        "niching's evaluations": (niches, 5000),
        "a noisy front's evaluations": (noisy_front, 5000),
        "rows of a lab's log": (logged, 1000),
        "rows before 200 suggestions": (by_hand, 10_000),
        "problems with twins": (partial(study, shifted_twins=True), 3),
        "problems with figures": (partial(study, report=True), 2),
        "runs of a tuning": (tuned, 200),
        "trials in Optuna": (in_optuna, 100),
    }
    report_growth(cases, 1)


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
    parts = {part.__name__: part for part in (points, loops, growth, features, default, minion)}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in sys.argv[1:] or parts:
            parts[name]()
