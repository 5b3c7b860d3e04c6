"""Rugged and large problems, beside the optimizers that are made for them.

    python tests/benchmarks/real.py [rugged] [large] [gradients] [--seeds 12]

*Wins* is the chance that one of our runs ends lower than one of a peer's, with a tie as half.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from real_problems import GRADIENTS, LARGE, RUGGED
from scipy import optimize

import psokit

FIRST_SEED = 101  # lower ones are for tuning


class Finished(Exception):
    pass


class Counter:
    """One point's cost, for as long as the budget lasts."""

    def __init__(self, problem):
        self.problem, self.left, self.best = problem, problem.budget, np.inf

    def __call__(self, x):
        if self.left <= 0:
            return 1e99  # an exception cannot pass through a peer's C++
        cost = float(self.problem.cost(np.array(x, dtype=float)))
        self.left, self.best = self.left - 1, np.fmin(self.best, cost)
        return cost if cost == cost else 1e99


def adaptive(counter, seed, **options):
    options |= {"preset": "adaptive", "max_evaluations": counter.left, "seed": seed}
    psokit.minimize(counter, counter.problem.ranges, keep_trials=False, **options)


def arrde(counter, seed):
    import minionpy

    options = {"maxevals": counter.left, "seed": seed, "options": {"x_tol": -1.0, "f_tol": -1.0}}
    each = lambda points: [*map(counter, points)]  # noqa: E731
    minionpy.Minimizer(each, counter.problem.ranges, algo="ARRDE", **options).optimize()


def from_fcmaes(name, counter, seed, **options):
    import fcmaes.bitecpp
    import fcmaes.crfmnescpp

    rng, bounds = (
        np.random.default_rng(seed),
        optimize.Bounds(*np.transpose(counter.problem.ranges)),
    )
    while counter.left > 0:
        getattr(fcmaes, name).minimize(
            counter, bounds, max_evaluations=counter.left, rg=rng, **options
        )


def l_bfgs_b(counter, seed):
    def cost(x):
        if counter.left <= 0:
            raise Finished
        return counter(x)

    rng, ranges = np.random.default_rng(seed), counter.problem.ranges
    with suppress(Finished):
        while True:
            start = rng.uniform(*np.transpose(ranges))
            optimize.minimize(cost, start, bounds=ranges, options={"maxfun": counter.left})


BITEOPT = partial(from_fcmaes, "bitecpp")
CR_FM_NES = [partial(from_fcmaes, "crfmnescpp", normalize=True, popsize=n) for n in (18, 32)]
SUITES = {  # a peer with several settings has its best one for each problem
    "rugged": (RUGGED, {"ARRDE": [arrde], "BiteOpt": [BITEOPT]}),
    "large": (LARGE, {"CR-FM-NES": CR_FM_NES, "BiteOpt": [BITEOPT], "L-BFGS-B": [l_bfgs_b]}),
}


def one_run(solver, make, seed):
    solver(counter := Counter(make()), seed)
    return counter.best


def wins(ours, theirs):
    ours = np.array(ours)[:, None]
    return np.where(np.isclose(ours, theirs, rtol=1e-8, atol=1e-8), 0.5, ours < theirs).mean()


def compare(problems, peers, seeds):
    print(f"| problem | `adaptive` | {' | '.join(peers)} |\n" + "| --- " * (2 + len(peers)) + "|")
    shares = []
    with ProcessPoolExecutor() as pool:
        for name, make in problems.items():
            runs = lambda solver: [*pool.map(partial(one_run, solver, make), seeds)]  # noqa: B023, E731
            ours = runs(adaptive)
            theirs = [min(map(runs, each), key=partial(wins, ours)) for each in peers.values()]
            shares.append([wins(ours, each) for each in theirs])
            cells = (
                f"{np.median(r):.4g} ({w:.0%})" for r, w in zip(theirs, shares[-1], strict=True)
            )
            print(f"| {name} | {np.median(ours):.4g} | {' | '.join(cells)} |", flush=True)
    print(f"| wins | | {' | '.join(f'{share:.0%}' for share in np.mean(shares, axis=0))} |\n")


def gradients(seeds):
    print("| problem | its calls | ratio: median, worst | its value | ours at the end |")
    print("| --- " * 5 + "|")
    for name, make in GRADIENTS.items():
        problem, rows = make(), []
        for seed in seeds:
            x0 = np.random.default_rng(seed).uniform(*np.transpose(problem.ranges))
            peer = optimize.minimize(problem.cost, x0, jac=problem.gradient, bounds=problem.ranges)
            options = {"preset": "adaptive", "max_evaluations": max(problem.budget, 2 * peer.nfev)}
            options |= {"gradient": problem.gradient, "x0": x0, "seed": seed}
            costs = psokit.minimize(problem.cost, problem.ranges, **options).trials["fun"]
            reached = np.flatnonzero(costs <= peer.fun + 1e-9 * abs(peer.fun))
            ratio = (reached[0] + 1) / peer.nfev if reached.size else np.inf
            rows.append((peer.nfev, ratio, peer.fun, np.nanmin(costs)))
        calls, ratio, theirs, ours = np.median(rows, axis=0)
        worst = max(row[1] for row in rows)
        print(
            f"| {name} | {calls:.0f} | {ratio:.2f}, {worst:.2f} | {theirs:.4g} | {ours:.4g} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=[*SUITES, "gradients"])
    parser.add_argument("--seeds", type=int, default=12)
    arguments = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.seeds)
    for suite in arguments.suites:
        gradients(seeds) if suite == "gradients" else compare(*SUITES[suite], seeds)
