"""Compare the classic strategies with published results and with pygmo. Prints Markdown tables.

python tests/benchmarks/literature.py [paper] [causes] [pygmo] [restarts] [large]
"""

import argparse

import numpy as np
from scipy.stats import mannwhitneyu

import psokit
from psokit_problems import Ackley, Griewank, Rastrigin, Rosenbrock, Schwefel, Sphere

# Liang, Qin, Suganthan and Baskar (2006), Table IV.
RUNS, DIMENSIONS, PARTICLES, EVALUATIONS = 30, 30, 40, 200_000
PROBLEMS = {  # each with the top of its starting range
    "sphere": (Sphere(dimensions=DIMENSIONS), 50.0),
    "rosenbrock": (Rosenbrock(dimensions=DIMENSIONS), 2.048),
    "rastrigin": (Rastrigin(dimensions=DIMENSIONS), 2.0),
}
PUBLISHED = {
    "decreasing-inertia": ("9.78e-30", "29.3 ± 25.1", "29.0 ± 7.70"),
    "constriction": ("5.88e-100", "11.1 ± 1.81", "56.2 ± 9.76"),
    "clpso": ("4.46e-14", "21.0 ± 2.98", "4.85e-10 ± 3.63e-10"),
}
PYGMO_SEEDS, PYGMO_ITERATIONS = 25, 500


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def head(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def summary(costs):
    return f"{np.mean(costs):.3g} ± {np.std(costs, ddof=1):.3g}", f"{np.median(costs):.3g}"


def paper_runs(preset, problem, start=None, **options):
    objective, top = PROBLEMS[problem]
    region = (0, (top + objective.bound) / (2 * objective.bound))
    return [
        psokit.minimize(
            objective,
            preset=preset,
            initializer={"region": region} | (start or {}),
            max_evaluations=EVALUATIONS,
            seed=seed,
            **options,
        ).fun
        for seed in range(RUNS)
    ]


def paper():
    head("preset", "function", "published", "psokit", "psokit's median")
    for preset, cells in PUBLISHED.items():
        for problem, published in zip(PROBLEMS, cells, strict=True):
            row(f"`{preset}`", problem, published, *summary(paper_runs(preset, problem)))


def plain_constriction(problem, one_by_one):
    """The rule written out without psokit, from rest, for all the runs side by side."""
    objective, top = PROBLEMS[problem]
    rng, runs, limit = np.random.default_rng(0), np.arange(RUNS), 0.4 * objective.bound
    x = rng.uniform(-objective.bound, top, (PARTICLES, RUNS, DIMENSIONS))
    v, p = np.zeros_like(x), x.copy()
    best = np.array([objective.cost(points) for points in x])
    for move in range(EVALUATIONS - PARTICLES):
        i = move % PARTICLES
        if one_by_one or i == 0:
            g = p[best.argmin(axis=0), runs]
        r1, r2 = rng.random((2, RUNS, DIMENSIONS))
        v[i] = 0.72984 * (v[i] + 2.05 * r1 * (p[i] - x[i]) + 2.05 * r2 * (g - x[i]))
        x[i] += v[i].clip(-limit, limit, out=v[i])
        cost = objective.cost(x[i])
        better = (cost < best[i]) & (np.abs(x[i]) <= objective.bound).all(axis=1)
        best[i, better], p[i, better] = cost[better], x[i, better]
    return best.min(axis=0)


def causes():
    """Change one thing at a time in the cells that are far from the paper's."""
    head("constriction, from rest", "function", "mean", "median")
    rest = {"velocity": "zero"}
    for change, options in {
        "psokit": {"start": rest},
        "psokit, `invisible` walls": {"start": rest, "boundary": "invisible"},
        "psokit, `speed_limit = 0.5`": {"start": rest, "velocity": {"speed_limit": 0.5}},
        "psokit, started in the whole range": {"start": rest | {"region": (0, 1)}},
    }.items():
        row(change, "rastrigin", *summary(paper_runs("constriction", "rastrigin", **options)))
    for problem in ("rastrigin", "sphere"):
        row("plain NumPy, all move at once", problem, *summary(plain_constriction(problem, False)))
        row("plain NumPy, one by one", problem, *summary(plain_constriction(problem, True)))

    head("CLPSO, each row adding a change", "function", "mean", "median")
    rule, horizon = {}, None
    for change, options in {
        "a redraw after 5 failures in all": {"refresh_gap": 5, "consecutive": False},
        "flatter learning chances": {"learning": (0, 0.5), "steepness": 5},
        "inertia down to 0.2": {"inertia": {"start": 0.9, "end": 0.2}},
        "inertia falling over 5,000 iterations": {},
    }.items():
        rule |= options
        horizon = None if options else {"iterations": EVALUATIONS // PARTICLES}
        costs = paper_runs("clpso", "rastrigin", velocity=rule, horizon=horizon)
        row(change, "rastrigin", *summary(costs))
    row(
        "all four",
        "sphere",
        *summary(paper_runs("clpso", "sphere", velocity=rule, horizon=horizon)),
    )


def pygmo():
    import pygmo as pg

    problems = {
        Rosenbrock(): pg.rosenbrock(10),
        Rastrigin(): pg.rastrigin(10),
        Ackley(): pg.ackley(10),
        Griewank(): pg.griewank(10),
    }
    rules = {
        "constriction": {"variant": 5, "neighb_type": 1},
        "fips": {"variant": 6, "neighb_type": 3},
    }
    head("preset", "function", "pygmo: median (quartiles)", "psokit: median (quartiles)", "p")
    for preset, variant in rules.items():
        for objective, problem in problems.items():
            theirs, ours = [], []
            for seed in range(PYGMO_SEEDS):
                swarm = pg.pso_gen(
                    PYGMO_ITERATIONS, 0.72984, 2.05, 2.05, max_vel=0.2, seed=seed, **variant
                )
                # Another seed, or the velocities would repeat the draws of the positions.
                start = pg.population(problem, PARTICLES, seed=1000 + seed)
                theirs.append(pg.algorithm(swarm).evolve(start).champion_f[0])
                result = psokit.minimize(
                    objective,
                    list(zip(*pg.problem(problem).get_bounds(), strict=True)),
                    preset=preset,
                    velocity={"speed_limit": 0.2},
                    boundary="absorb",
                    initializer={"velocity": "half"},
                    iterations=PYGMO_ITERATIONS,
                    seed=seed,
                )
                ours.append(result.fun)
            spreads = (
                "{:.3g} ({:.3g} to {:.3g})".format(*np.percentile(costs, [50, 25, 75]))
                for costs in (theirs, ours)
            )
            row(f"`{preset}`", objective.name, *spreads, f"{mannwhitneyu(theirs, ours).pvalue:.2g}")


def restarts():
    problems = [kind(dimensions=5, shift=True) for kind in (Rastrigin, Schwefel, Griewank)]
    problems.append(Ackley(dimensions=10, shift=True))
    head("preset", "function", "mean with no restarts", "with `stagnation`", "and `growth = 2`")
    for preset in ("canonical", "constriction"):
        for objective in problems:
            means = []
            for restart in (False, "stagnation", {"name": "stagnation", "growth": 2}):
                options = {"preset": preset, "restart": restart, "max_evaluations": EVALUATIONS}
                costs = [psokit.minimize(objective, seed=s, **options).fun for s in range(15)]
                means.append(f"{np.mean(costs):.2g}")
            row(f"`{preset}`", f"{objective.name}, {objective.dimensions} variables", *means)


def large():
    presets = ("cso", "constriction", "clpso")
    head("function", *(f"`{preset}`" for preset in presets))
    for kind in (Sphere, Rastrigin, Ackley):
        objective, medians = kind(dimensions=1000, shift=True), []
        for preset in presets:
            options = {"preset": preset, "max_evaluations": 1_000_000}
            costs = [psokit.minimize(objective, seed=s, **options).fun for s in range(3)]
            medians.append(f"{np.median(costs):.2g}")
        row(objective.name, *medians)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (paper, causes, pygmo, restarts, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables), help="by default, all")
    for name in parser.parse_args().tables:
        tables[name]()
