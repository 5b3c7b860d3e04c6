"""Orders and subsets: `adaptive` beside pymoo's genetic algorithm, at equal evaluations.

    python tests/benchmarks/structures.py

Each seed is another random problem. docs/benchmarks/quality.md has the method and the results.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse

import psokit

BUDGET = 20_000
SEEDS = range(11, 21)  # lower ones are for tuning
POPULATIONS = (10, 30, 100)


@dataclass(frozen=True)
class Puzzle:
    cost: Callable[[np.ndarray], np.ndarray]  # of rows of item numbers
    items: int
    size: int | None  # of a subset
    optimum: float  # NaN if it is not known


def distances(count: int, seed: int) -> np.ndarray:
    places = np.random.default_rng(seed).uniform(0, 1, (count, 2)) @ [1, 1j]
    return np.abs(places[:, None] - places)


def tour(count: int, seed: int) -> Puzzle:
    """Its optimum is from an integer programme, to which cuts are added until it has one loop."""
    apart, (i, j) = distances(count, seed), np.triu_indices(count, 1)
    rules = [optimize.LinearConstraint([(i == k) | (j == k) for k in range(count)], 2, 2)]
    while True:
        exact = optimize.milp(apart[i, j], constraints=rules, integrality=1, bounds=(0, 1))
        links = sparse.coo_array((exact.x.round(), (i, j)), (count, count)).toarray()
        loops, loop = sparse.csgraph.connected_components(links, directed=False)
        if loops == 1:
            return Puzzle(lambda x: apart[x, np.roll(x, 1, 1)].sum(axis=1), count, None, exact.fun)
        rules += [
            optimize.LinearConstraint([(loop[i] == k) != (loop[j] == k)], 2) for k in range(loops)
        ]


def sites(seed: int, count: int = 200, size: int = 5) -> Puzzle:
    """The sum of each place's distance from the nearest chosen one."""
    apart, eye, ones = distances(count, seed), sparse.eye(count), np.ones((1, count))
    table = sparse.block_array(
        [
            [sparse.kron(eye, ones), None],  # each place is served once
            [sparse.eye(count**2), -sparse.kron(ones.T, eye)],  # by a chosen site
            [None, ones],
        ]
    )
    lower = np.r_[ones[0], np.full(count**2, -1), size]
    upper = np.r_[ones[0], np.zeros(count**2), size]
    exact = optimize.milp(
        np.r_[apart.ravel(), np.zeros(count)],
        constraints=optimize.LinearConstraint(table, lower, upper),
        integrality=np.r_[np.zeros(count**2), ones[0]],
        bounds=(0, 1),
    )
    return Puzzle(lambda x: apart[x].min(axis=1).sum(axis=1), count, size, exact.fun)


def assignment(seed: int) -> Puzzle:
    prices = np.random.default_rng(seed).uniform(0, 1, (12, 12))
    optimum = prices[optimize.linear_sum_assignment(prices)].sum()
    return Puzzle(lambda x: prices[np.arange(12), x].sum(axis=1), 12, None, optimum)


def flow_shop(seed: int) -> Puzzle:
    """When the last of 20 jobs leaves the last of 5 machines."""
    times = np.random.default_rng(seed).integers(1, 100, (5, 20))

    def makespan(x):
        ends = np.zeros(x.shape)
        for own in times[:, x]:
            sums = own.cumsum(axis=1)
            ends = sums + np.maximum.accumulate(ends - sums + own, axis=1)
        return ends[:, -1]

    return Puzzle(makespan, 20, None, np.nan)


PUZZLES = {
    "30 cities": lambda seed: tour(30, seed),
    "50 cities": lambda seed: tour(50, seed),
    "5 sites of 200": sites,
    "12 × 12 assignment": assignment,
    "20 × 5 flow shop": flow_shop,
}


def adaptive(puzzle: Puzzle, seed: int) -> float:
    items, size = puzzle.items, puzzle.size
    space = psokit.Permutation(items) if size is None else psokit.Subset(items, size)
    options = {"preset": "adaptive", "vectorized": True, "max_evaluations": BUDGET, "seed": seed}
    return psokit.minimize(puzzle.cost, space, **options).fun


def genetic(puzzle: Puzzle, seed: int, population: int) -> float:
    """Order crossover and inversion, with no duplicates. A subset is the start of an order."""
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.core.problem import Problem
    from pymoo.operators.crossover.ox import OrderCrossover
    from pymoo.operators.mutation.inversion import InversionMutation
    from pymoo.operators.sampling.rnd import PermutationRandomSampling
    from pymoo.optimize import minimize

    costs = {}  # so that it pays for no value twice either

    class Orders(Problem):
        def _evaluate(self, x, out):
            x = x if puzzle.size is None else np.sort(x[:, : puzzle.size])
            out["F"] = puzzle.cost(x)
            costs.update(zip(map(np.ndarray.tobytes, x), out["F"], strict=True))
            search.termination.force_termination = len(costs) >= BUDGET

    operators = PermutationRandomSampling(), OrderCrossover(), InversionMutation()
    search = GA(
        population, **dict(zip(("sampling", "crossover", "mutation"), operators, strict=True))
    )
    problem = Orders(n_var=puzzle.items, xl=0, xu=puzzle.items - 1, vtype=int)
    minimize(problem, search, ("n_eval", 2 * BUDGET), seed=seed, copy_algorithm=False)
    return min(list(costs.values())[:BUDGET])


def main() -> None:
    print("| | `adaptive` | within 2% | pymoo | within 2% | its population | wins : losses |")
    print("| --- " * 7 + "|")
    for name, make in PUZZLES.items():
        puzzles = {seed: make(seed) for seed in SEEDS}
        ours = np.array([adaptive(puzzle, seed) for seed, puzzle in puzzles.items()])
        theirs = np.array(
            [[genetic(p, seed, n) for seed, p in puzzles.items()] for n in POPULATIONS]
        )
        least = np.fmin(
            [puzzle.optimum for puzzle in puzzles.values()], theirs.min(axis=0).clip(None, ours)
        )
        best = (theirs / least).mean(axis=1).argmin()
        gaps = ours / least - 1, theirs[best] / least - 1
        cells = [f"{gap.mean():.2%} | {(gap <= 0.02).sum()}" for gap in gaps]
        duel = (gaps[0] < gaps[1] - 1e-9).sum(), (gaps[0] > gaps[1] + 1e-9).sum()
        print(
            "|",
            name,
            "|",
            " | ".join(cells),
            f"| {POPULATIONS[best]} | {duel[0]} : {duel[1]} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
