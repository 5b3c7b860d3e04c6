"""The time of a whole CEC 2022 study, beside the same runs in pygmo and pymoo.

    python tests/benchmarks/cec_study.py [seeds]

Each has 100 particles and 200,000 evaluations on the 12 functions in 10 variables, and evaluates a
whole swarm in one call of minionpy. pymoo is so slow that it gets one seed, which is scaled up.
"""

import sys
import tempfile
from functools import partial

import minionpy
import numpy as np
from speed import C, W, seconds

import psokit

SIZE, PARTICLES, BUDGET = 10, 100, 200_000
FUNCTIONS = [minionpy.CEC2022Functions(number, SIZE) for number in range(1, 13)]


def ours(seeds):
    """The seconds for the runs and tables, and then for the figures and the report."""
    problem = {"objective": {"name": "cec", "year": 2022, "dimensions": SIZE}}
    study = {"seeds": seeds, "max_evaluations": BUDGET, "problems": [problem]}
    with tempfile.TemporaryDirectory() as out:
        compare = partial(psokit.compare, study | {"algorithms": {"canonical": {}}}, out)
        return seconds(partial(compare, report=False)), seconds(compare)


def bare(seeds):
    """On a real run's points, since the time of some functions depends on them."""
    total = 0.0
    for function in FUNCTIONS:
        batches = []

        def objective(x, function=function, batches=batches):
            batches.append(x)
            return np.array(function(x.tolist()))

        options = {"preset": "canonical", "vectorized": True, "max_evaluations": BUDGET}
        psokit.minimize(objective, [(-100, 100)] * SIZE, seed=1, **options)
        total += seconds(lambda: [function(x.tolist()) and None for x in batches])  # noqa: B023
    return total * seeds


class ForPygmo:
    def __init__(self, number):
        self.number = number

    def get_bounds(self):
        return [-100] * SIZE, [100] * SIZE

    def fitness(self, x):
        return FUNCTIONS[self.number]([x.tolist()])

    def batch_fitness(self, points):
        return np.fromiter(FUNCTIONS[self.number](points.reshape(-1, SIZE).tolist()), float)


def pygmo(seeds):
    import pygmo

    for number in range(len(FUNCTIONS)):
        for seed in range(seeds):
            swarm = pygmo.pso_gen(BUDGET // PARTICLES - 1, W, C, C, 1.0, 1, 1, seed=seed)
            swarm.set_bfe(batches := pygmo.bfe(pygmo.member_bfe()))
            start = pygmo.population(ForPygmo(number), PARTICLES, b=batches, seed=seed)
            pygmo.algorithm(swarm).evolve(start)


def pymoo(seeds):
    from pymoo.algorithms.soo.nonconvex.pso import PSO
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize

    class Function(Problem):
        def _evaluate(self, x, out, *_, **__):
            out["F"] = np.array(FUNCTIONS[self.data["number"]](x.tolist()))

    for number in range(len(FUNCTIONS)):
        for seed in range(seeds):
            swarm = PSO(PARTICLES, w=W, c1=C, c2=C, adaptive=False, pertube_best=False)
            problem = Function(n_var=SIZE, xl=-100, xu=100, number=number)
            minimize(problem, swarm, ("n_evals", BUDGET), seed=seed)


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 30
    own, figures = ours(seeds)
    print(
        f"psokit: {own:.1f} s for {seeds} seeds, and {figures:.1f} s more for figures", flush=True
    )
    others = {
        "the bare evaluations": lambda: bare(seeds),
        "pygmo": lambda: seconds(lambda: pygmo(seeds)),
        "pymoo": lambda: seconds(lambda: pymoo(1)) * seeds,
    }
    for name, timed in others.items():
        print(f"{name}: {(time := timed()):.1f} s, {time / own:.2f}× psokit's", flush=True)
