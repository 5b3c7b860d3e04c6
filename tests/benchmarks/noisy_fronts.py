"""Fronts under noise, beside pymoo's NSGA-II.

    python tests/benchmarks/noisy_fronts.py

The noise is a share of the true front's extent. A score is the true hypervolume of the points that
a run returns, as a share of the true front's, with the reference point at 1.1.
"""

import moocore
import numpy as np
from fronts_problems import from_pymoo, shipped, wfg
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.problem import Problem
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import psokit
import psokit_problems as own

BUDGET, SEEDS, NOISES, SIZES = 3000, range(101, 104), (0.02, 0.1), (20, 40, 100)


def problems():
    known = {name: get_problem(name).pareto_front() for name in ("bnh", "zdt6")}
    others = [from_pymoo(name, front=front) for name, front in known.items()]
    return [shipped(own.Dtlz5(shift=True)), shipped(own.Dtlz7(shift=True)), wfg(5), wfg(7), *others]


def with_noise(problem, share, seed):
    rng, deviations = np.random.default_rng(seed), share * np.ptp(problem.front, axis=0)

    def evaluate(points):
        values, excess = problem.evaluate(points)
        return values + deviations * rng.standard_normal(values.shape), excess

    return evaluate


def ours(problem, evaluate, seed):
    def objective(points):
        values, excess = evaluate(points)
        return psokit.Outcome(values, list(excess.T))

    ranges = list(zip(problem.lower, problem.upper, strict=True))
    options = {"objectives": problem.objectives, "max_evaluations": BUDGET, "seed": seed}
    front = psokit.minimize(objective, ranges, vectorized=True, **options).front
    forms = ("x{}", len(ranges)), ("f{}", problem.objectives), ("f{}_error", problem.objectives)
    return [np.column_stack([front[form.format(k)] for k in range(n)]) for form, n in forms]


def nsga_ii(problem, evaluate, seed, size):
    class Wrapped(Problem):
        def _evaluate(self, points, out):
            values, excess = evaluate(points)
            out.update(F=values, **({"G": excess} if excess.size else {}))

    shape = len(problem.lower), problem.objectives, problem.constraints
    wrapped = Wrapped(*shape, xl=problem.lower, xu=problem.upper)
    return minimize(wrapped, NSGA2(size), ("n_eval", BUDGET), seed=seed).X


def score(problem, values):
    def volume(rows):
        shares = (rows - problem.front.min(axis=0)) / np.ptp(problem.front, axis=0)
        return moocore.hypervolume(np.minimum(shares, 1.1), [1.1] * problem.objectives)

    return volume(values) / volume(problem.front)


def main():
    print("| problem | noise | true | as reported | NSGA-II, true |\n" + "| --- " * 5 + "|")
    misses = []
    for problem in problems():
        for share in NOISES:
            scores = []
            for seed in SEEDS:
                points, values, errors = ours(problem, with_noise(problem, share, seed), seed)
                true = problem.evaluate(points)[0]
                misses += [*((values - true) / errors).ravel()]
                peers = [nsga_ii(problem, with_noise(problem, share, seed), seed, n) for n in SIZES]
                fronts = [true, values, *(problem.evaluate(each)[0] for each in peers)]
                scores.append([score(problem, front) for front in fronts])
            true, reported, *peers = np.mean(scores, axis=0)
            print(f"| {problem.name} | {share} | {true:.3f} | {reported:.3f} | {max(peers):.3f} |")
    within = np.mean(np.abs(misses) < 2)
    print(
        f"\nValues are off by {np.mean(misses):.2f} errors on average; {within:.0%} are within two."
    )


if __name__ == "__main__":
    main()
