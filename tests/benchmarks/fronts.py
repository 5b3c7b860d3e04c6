"""The quality of fronts, beside pymoo's, pygmo's and Optuna's.

    python tests/benchmarks/fronts.py run --out DIR [--suites ...] [--solvers ...]
    python tests/benchmarks/fronts.py report --out DIR
    python tests/benchmarks/fronts.py time

A score is the hypervolume of all feasible points evaluated, as a share of the reference front's.
Objectives are scaled by that front's extent, and the reference point is at 1.1.
"""

import argparse
import contextlib
import math
import time
import warnings
from functools import partial
from pathlib import Path

import moocore
import numpy as np
from fronts_problems import Problem, designs, groups, unseen

import psokit


class Finished(Exception):
    pass


class Recorder:
    """A problem's function, which keeps the feasible values and ends the run at its budget."""

    def __init__(self, problem: Problem, budget: int):
        self.problem, self.budget, self.left = problem, budget, budget
        self.values = [np.empty((0, problem.objectives))]

    def __call__(self, points):
        if self.left <= 0:
            raise Finished
        values, excess = self.problem.evaluate(np.atleast_2d(points))
        is_good = (excess <= 0).all(axis=1) & np.isfinite(values).all(axis=1)
        self.values.append(values[: self.left][is_good[: self.left]])
        self.left -= len(values)
        return values, excess

    def front(self) -> np.ndarray:
        values = np.vstack(self.values)
        return moocore.filter_dominated(values) if len(values) > 1 else values


def own(recorder: Recorder, seed: int, **options) -> None:
    def objective(points):
        values, excess = recorder(points)
        return psokit.Outcome(values, list(excess.T)) if excess.size else values

    problem = recorder.problem
    options |= {"objectives": problem.objectives, "max_evaluations": recorder.budget, "seed": seed}
    ranges = list(zip(problem.lower, problem.upper, strict=True))
    psokit.minimize(objective, ranges, vectorized=True, **options)


def by_pymoo(name: str, size: int, recorder: Recorder, seed: int) -> None:
    from pymoo.algorithms.moo import nsga2, nsga3, sms
    from pymoo.core.problem import Problem as TheirProblem
    from pymoo.optimize import minimize
    from pymoo.util.ref_dirs import get_reference_directions

    problem = recorder.problem

    class Wrapped(TheirProblem):
        def _evaluate(self, points, out):
            values, excess = (np.nan_to_num(t, nan=1e30, posinf=1e30) for t in recorder(points))
            out.update(F=values, **({"G": excess} if excess.size else {}))

    if name == "nsga-iii":
        lattice = partial(get_reference_directions, "das-dennis", problem.objectives)
        steps = next(k for k in range(1, 200) if len(lattice(n_partitions=k)) >= 0.85 * size)
        algorithm = nsga3.NSGA3(lattice(n_partitions=steps))
    else:
        algorithm = {"nsga-ii": nsga2.NSGA2, "sms-emoa": sms.SMSEMOA}[name](pop_size=size)
    shape = len(problem.lower), problem.objectives, problem.constraints
    wrapped = Wrapped(*shape, xl=problem.lower, xu=problem.upper)
    minimize(wrapped, algorithm, ("n_eval", recorder.budget), seed=seed, copy_algorithm=False)


def moead(size: int, recorder: Recorder, seed: int) -> None:
    """pygmo's takes no constraints, so any feasible point is made to beat any other."""
    import pygmo

    problem = recorder.problem

    class Wrapped:
        def fitness(self, point):
            values, excess = recorder(point)
            violation = np.nan_to_num(excess, nan=1e30).clip(0, 1e30).sum()
            return np.full(problem.objectives, 1e9 * (1 + violation)) if violation else values[0]

        def get_bounds(self):
            return problem.lower, problem.upper

        def get_nobj(self):
            return problem.objectives

    options = {"weight_generation": "low discrepancy", "neighbours": size // 4, "seed": seed}
    algorithm = pygmo.algorithm(pygmo.moead(recorder.budget // size, **options))
    algorithm.evolve(pygmo.population(Wrapped(), size, seed=seed))


def by_optuna(name: str, recorder: Recorder, seed: int) -> None:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    options = {"seed": seed, "constraints_func": lambda trial: trial.user_attrs["excess"]}
    if name == "tpe":
        sampler = optuna.samplers.TPESampler(multivariate=True, **options)
    else:
        sampler = optuna.samplers.NSGAIISampler(population_size=int(name), **options)
    problem = recorder.problem
    study = optuna.create_study(directions=["minimize"] * problem.objectives, sampler=sampler)
    while True:
        trial, ranges = study.ask(), zip(problem.lower, problem.upper, strict=True)
        values, excess = recorder([trial.suggest_float(f"x{k}", *r) for k, r in enumerate(ranges)])
        trial.set_user_attr("excess", excess[0].tolist())
        study.tell(trial, values[0].tolist())


def _peers(sizes):
    pymoo = ("nsga-ii", "nsga-iii", "sms-emoa")
    peers = {f"{name}-{n}": partial(by_pymoo, name, n) for name in pymoo for n in sizes}
    return peers | {f"moead-{n}": partial(moead, n) for n in sizes}


PRESETS = {"pareto": own, "smpso": partial(own, preset="smpso")}
PARTS = {
    "no-sharing": {"ranking": {"alone": 1.0}},
    "no-early-phase": {"ranking": {"alone": 0.0}},
    "no-graft-or-cross": {"velocity": {"graft": 0, "cross": 0}},
    "no-jump-or-nudge": {"velocity": {"jump": 0, "nudge": 0}},
    "no-flight": {"velocity": {"flight": 0}},
    "by-crowding": {"ranking": "front-and-crowding"},
}
PARTS = {name: partial(own, preset="pareto", **options) for name, options in PARTS.items()}
OPTUNA = {f"optuna-{name}": partial(by_optuna, name) for name in ("tpe", "10", "20", "50")}
SUITES = {  # problems, budget, seeds, solvers
    "long": (groups, 10_000, 3, PRESETS | PARTS | _peers((40, 100))),
    "short": (groups, 1000, 3, PRESETS | _peers((12, 20, 40))),
    "unseen": (unseen, 10_000, 3, PRESETS | _peers((40, 100))),
    "designs": (designs, 200, 10, PRESETS | OPTUNA),
}
FIRST_SEED = 101  # lower ones are for tuning


def front_of(solver, problem: Problem, budget: int, seed: int) -> np.ndarray:
    recorder = Recorder(problem, budget)
    with contextlib.suppress(Finished), warnings.catch_warnings(action="ignore"):
        solver(recorder, seed)
    return recorder.front()


def reference_front(problem: Problem, out: Path) -> np.ndarray:
    if problem.front is not None:
        return problem.front
    pooled = np.vstack([np.load(path) for path in out.glob(f"*/*/{problem.name}@*.npy")])
    front = moocore.filter_dominated(pooled)
    for _ in range(2):  # a stray point that gains next to nothing must not set the scale
        shares = front / np.ptp(front, axis=0)
        front = front[moocore.is_nondominated(shares + 1e-4 * shares.sum(axis=1, keepdims=True))]
    return front


def scorer(problem: Problem, reference: np.ndarray):
    low, extent = reference.min(axis=0), np.ptp(reference, axis=0)

    def volume(front):
        shares = (front - low) / extent
        shares, corner = shares[(shares < 1.1).all(axis=1)], np.full(len(low), 1.1)
        measure = (
            moocore.hypervolume if len(low) < 5 else partial(moocore.hv_approx, nsamples=2**14)
        )
        return measure(shares, corner) if len(shares) else 0.0

    count = len(low)
    orthant = math.pi ** (count / 2) / math.gamma(count / 2 + 1) / 2**count
    whole = 1.1**count - orthant if problem.is_sphere else volume(reference)
    return lambda front: volume(front) / whole


def report(out: Path) -> None:
    for suite, (problems, _, _, solvers) in SUITES.items():
        if not (out / suite).exists():
            continue
        grouped = problems()
        scorers = {p.name: scorer(p, reference_front(p, out)) for g in grouped.values() for p in g}
        print(f"\n{suite:18}", *(f"{name:>12}" for name in [*grouped, "mean"]))
        for solver in filter(lambda name: (out / suite / name).exists(), solvers):

            def score(problem, folder=out / suite / solver, scorers=scorers):
                fronts = map(np.load, folder.glob(f"{problem.name}@*.npy"))
                return np.mean([*map(scorers[problem.name], fronts)])

            means = [np.mean([*map(score, group)]) for group in grouped.values()]
            print(f"{solver:18}", *(f"{mean:12.3f}" for mean in [*means, np.mean(means)]))


def own_times() -> None:
    """The seconds for 10,000 evaluations, less the function's: the median of five runs."""
    named = {problem.name: problem for group in groups().values() for problem in group}
    for problem in (named[name] for name in ("zdt1", "dtlz2", "dtlz2-in-5", "osy")):
        evaluate, spent, medians = problem.evaluate, [], []

        def timed(points, evaluate=evaluate, spent=spent):
            started = time.perf_counter()
            results = evaluate(points)
            spent.append(time.perf_counter() - started)
            return results

        problem.evaluate = timed
        for solver in (own, *(partial(by_pymoo, "nsga-ii", size) for size in (40, 100))):
            seconds = []
            for seed in range(5):
                spent.clear()
                started = time.perf_counter()
                with contextlib.suppress(Finished):
                    solver(Recorder(problem, 10_000), seed)
                seconds.append(time.perf_counter() - started - sum(spent))
            medians.append(np.median(seconds))
        print(
            "{}: {:.3f} s; NSGA-II {:.3f} with 40, {:.3f} with 100".format(problem.name, *medians)
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=("run", "report", "time"))
    parser.add_argument("--out", type=Path, default=Path("runs"))
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--solvers", nargs="+", help="Names, or their beginnings.", default=[""])
    arguments = parser.parse_args()
    if arguments.command != "run":
        return own_times() if arguments.command == "time" else report(arguments.out)
    for suite in arguments.suites:
        problems, budget, seeds, solvers = SUITES[suite]
        for name in (name for name in solvers if name.startswith(tuple(arguments.solvers))):
            (folder := arguments.out / suite / name).mkdir(parents=True, exist_ok=True)
            for problem in (problem for group in problems().values() for problem in group):
                for seed in range(FIRST_SEED, FIRST_SEED + seeds):
                    if not (path := folder / f"{problem.name}@{seed}.npy").exists():
                        np.save(path, front_of(solvers[name], problem, budget, seed))


if __name__ == "__main__":
    main()
