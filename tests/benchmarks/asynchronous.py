"""How much sooner asynchronous workers reach a score, on a simulated clock and on a real one.

python tests/benchmarks/asynchronous.py [simulated] [peers] [real] [--instances 11 12 13]

Evaluations take log-normal times with σ = 1, in units of their mean. The score is the share of
BBOB's 51 targets that are reached in 10 variables.
"""

import argparse
import heapq
import os
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import ioh
import numpy as np
from quality_tasks import BBOB_FUNCTIONS, BBOB_TARGETS

import psokit
import psokit_adaptive

DIMENSIONS, HORIZON = 10, 400
SPACE = [(-5, 5)] * DIMENSIONS
TIMES = np.arange(1, HORIZON + 1)
SHOWN = (25, 50, 100, 200, 400)


class Cluster:
    """Workers on a simulated clock, and the best error by the time at which it was known."""

    def __init__(self, function, instance, workers):
        self.problem, self.workers = ioh.get_problem(function, instance, DIMENSIONS), workers
        self.rng = np.random.default_rng([function, instance])
        self.now, self.busy, self.running = 0.0, 0.0, []
        self.errors = np.full(HORIZON, np.inf)

    def start(self, key, x):
        took = self.rng.lognormal(-0.5, 1.0)
        self.busy += took
        heapq.heappush(self.running, (self.now + took, key, self.problem(list(x))))

    def finish(self):
        self.now, key, cost = heapq.heappop(self.running)
        later = self.errors[int(self.now) :]
        np.minimum(later, cost - self.problem.optimum.y, out=later)
        return key, cost

    def batch(self, points):
        costs = {}
        for index, x in enumerate(points):
            if len(self.running) == self.workers:
                costs.update([self.finish()])
            self.start(index, x)
        while self.running:
            costs.update([self.finish()])
        return [costs[index] for index in range(len(points))]

    def outcome(self, until):
        busy = self.busy - sum(end - self.now for end, _, _ in self.running)
        scores = (self.errors[:, None] <= BBOB_TARGETS).mean(axis=1)
        return np.where(until >= TIMES, scores, np.nan), busy / (self.now * self.workers)


def adaptive(cluster, seed, particles=None, **facts):
    """With no size, it suits itself to the workers, as it does under `minimize`."""
    budget = cluster.workers * HORIZON
    options = {"preset": "adaptive", "particles": particles}
    if particles is None:
        options = psokit_adaptive.adaptive(DIMENSIONS, budget, workers=cluster.workers, **facts)
    return psokit.Optimizer(SPACE, max_evaluations=budget, seed=seed, **options)


def synchronous(cluster, seed, particles):
    optimizer = adaptive(cluster, seed, particles)
    while cluster.now < HORIZON and not optimizer.done:
        optimizer.tell(cluster.batch(optimizer.ask()))
    return cluster.outcome(HORIZON)


def asynchronous(cluster, seed, until=HORIZON // 2):
    optimizer = adaptive(cluster, seed, asynchronous=True)
    while cluster.now < until:
        for suggestion in optimizer.suggest(cluster.workers - len(cluster.running)):
            cluster.start(suggestion.id, suggestion.x)
        optimizer.observe(*cluster.finish())
    return cluster.outcome(until)


def pycma(cluster, seed, size):
    import cma

    options = {"bounds": [-5, 5], "popsize": size, "verbose": -9}
    while cluster.now < HORIZON:
        start = cluster.rng.uniform(-4, 4, DIMENSIONS)
        strategy = cma.CMAEvolutionStrategy(start, 2.0, options | {"seed": seed})
        while cluster.now < HORIZON and not strategy.stop():
            points = strategy.ask()
            strategy.tell(points, cluster.batch(points))
    return cluster.outcome(HORIZON)


def tpe(cluster, seed, evaluations=1600):
    """Its own time grows with the square of the evaluations, so it is stopped early."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)
    study, until = optuna.create_study(sampler=sampler), evaluations // cluster.workers
    ranges = {str(k): optuna.distributions.FloatDistribution(-5, 5) for k in range(DIMENSIONS)}
    while cluster.now < until:
        while len(cluster.running) < cluster.workers:
            trial = study.ask(ranges)
            cluster.start(trial.number, [trial.params[name] for name in ranges])
        study.tell(*cluster.finish())
    return cluster.outcome(until)


def one_run(solver, workers, task):
    return solver(Cluster(*task, workers), seed=task[1])


def measure(name, solver, workers, instances):
    tasks = [(function, instance) for instance in instances for function in BBOB_FUNCTIONS]
    with ProcessPoolExecutor() as pool:
        scores, busy = zip(*pool.map(partial(one_run, solver, workers), tasks), strict=True)
    score = np.mean(scores, axis=0)
    cells = " | ".join("" if np.isnan(score[t - 1]) else f"{score[t - 1]:.3f}" for t in SHOWN)
    print(f"| {workers} | {name} | {np.mean(busy):.0%} | {cells} |", flush=True)
    return score


def simulated(instances):
    for workers in (16, 64):
        sizes = (None, *(workers * k // 2 for k in (1, 2, 3, 4, 6)))
        each = [
            measure(
                f"synchronous, {size or 'usual'}",
                partial(synchronous, particles=size),
                workers,
                instances,
            )
            for size in sizes
        ]
        best, own = np.max(each, axis=0), measure("asynchronous", asynchronous, workers, instances)
        for t in SHOWN[2:]:
            reached = TIMES[own >= best[t - 1]]
            sooner = f"{t / reached[0]:.1f} times sooner" if reached.size else "not reached"
            print(f"the best synchronous score at {t}, {best[t - 1]:.3f}: {sooner}")


def peers(instances):
    for workers in (16, 64):
        for size in (workers, 2 * workers):
            measure(f"pycma, {size}", partial(pycma, size=size), workers, instances)
        measure("TPE", tpe, workers, instances[:1])


def sleeping(x, unit):
    """BBOB's rotated ellipsoid. Its time is drawn from the point, so every process agrees on it."""
    time.sleep(unit * np.random.default_rng(zlib.crc32(x.tobytes())).lognormal(-0.5, 1.0))
    return psokit.Outcome(
        ioh.get_problem(10, 11, DIMENSIONS)(x.tolist()), info={"end": time.time()}
    )


def real(instances, workers=16, unit=0.2, seconds=60):
    least = ioh.get_problem(10, 11, DIMENSIONS).optimum.y
    for options in ({"particles": workers}, {"asynchronous": True}):
        options |= {"workers": workers, "max_seconds": seconds, "args": (unit,), "seed": 1}
        result = psokit.minimize(sleeping, SPACE, preset="adaptive", **options)
        ends, took = result.trials["end"], result.trials["seconds"]
        # From when all workers have started, until no more points are given out.
        first, last = (ends - took).min() + seconds / 4, (ends - took).max()
        busy = (ends.clip(first, last) - (ends - took).clip(first, last)).sum()
        print(f"{options}: {busy / (workers * (last - first)):.1%} busy", end=", ")
        print(f"{result.nfev} evaluations, error {result.fun - least:.2g}. {result.message}")


PARTS = {"simulated": simulated, "peers": peers, "real": real}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--instances", nargs="+", type=int, default=[11, 12, 13])
    arguments = parser.parse_args()
    print("| workers | optimizer | busy |", " | ".join(f"t = {t}" for t in SHOWN), "|")
    for part in arguments.parts:
        PARTS[part](arguments.instances)
