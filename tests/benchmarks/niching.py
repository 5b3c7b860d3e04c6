"""The `niching` preset on CEC 2013's niching suite, counting only the rows of `result.optima`.

    python tests/benchmarks/niching.py [--part 20] [--seeds 5] [--functions 1 3 5] [--no-crossing]

A row finds the global optimum that is nearest to it, if it is within the suite's radius of that
and its value is within the accuracy. A row is *faulty* if it finds one that an earlier row has
found, or if a point that is tried close around it is better.
"""

import argparse

import ioh
import numpy as np

import psokit

SIZES = [1, 1, 1, 2, 2, 2, 2, 3, 3, 2, 2, 2, 2, 3, 3, 5, 5, 10, 10, 20]
BUDGETS = [50_000] * 5 + [200_000] * 2 + [400_000] * 2 + [200_000] * 4 + [400_000] * 7
ACCURACIES = 10.0 ** -np.arange(1, 6)


def score(function: int, part: int, seed: int, **options) -> tuple[np.ndarray, int, int]:
    """The peak ratio at each accuracy, the number of rows, and how many of those are faulty."""
    d = SIZES[function - 1]
    problem = ioh.get_problem(1100 + function, 1, d, ioh.ProblemClass.CEC2013)
    low, high = problem.bounds.lb, problem.bounds.ub
    result = psokit.maximize(
        lambda x: np.array(problem(x)),
        list(zip(low, high, strict=True)),
        vectorized=True,
        max_evaluations=BUDGETS[function - 1] // part,
        seed=seed,
        keep_trials=False,
        **{"preset": "niching"} | options,
    )
    rows = np.column_stack([result.optima[f"x{k}"] for k in range(d)])
    values = np.array(problem(rows))
    apart = np.linalg.norm(rows[:, None] - [each.x for each in problem.optima], axis=2)
    nearest, is_near = apart.argmin(axis=1), apart.min(axis=1) <= problem.rho
    errors = problem.optimum.y - values
    found = [len(set(nearest[is_near & (errors <= accuracy)])) for accuracy in ACCURACIES]

    rng, faults, seen = np.random.default_rng(0), 0, set()
    are_peaks = is_near & (errors <= 0.1)
    for row, value, peak, is_peak in zip(rows, values, nearest, are_peaks, strict=True):
        steps = (high - low) * rng.standard_normal((40, d)) * np.repeat([[1e-6], [1e-5]], 20, 0)
        gain = max(problem((row + steps).clip(low, high))) - value
        faults += bool(gain > 1e-6 or (is_peak and peak in seen))
        seen |= {peak} if is_peak else set()
    return np.array(found) / problem.n_optima, len(rows), faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", type=int, default=1, help="divide the budgets by this")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=101)
    parser.add_argument("--functions", type=int, nargs="+", default=range(1, 21))
    parser.add_argument("--no-crossing", action="store_true")
    given = parser.parse_args()
    options = {"searcher": {"crossing": False}} if given.no_crossing else {}
    seeds, table = range(given.first_seed, given.first_seed + given.seeds), {}
    print("function  all accuracies  at 1e-4    rows  faulty")
    for function in given.functions:
        scores = [score(function, given.part, seed, **options) for seed in seeds]
        ratios, rows, faults = zip(*scores, strict=True)
        table[function] = np.mean(ratios), np.mean(ratios, axis=0)[3], sum(rows), sum(faults)
        show(str(function), [table[function]])
    for name, rests in (("odd", [1]), ("even", [0]), ("all", [0, 1])):
        if lines := [line for function, line in table.items() if function % 2 in rests]:
            show(name, lines)


def show(name: str, lines: list[tuple[float, ...]]) -> None:
    (mean, strict), (rows, faults) = np.mean(lines, axis=0)[:2], np.sum(lines, axis=0)[2:]
    print(f"{name:>8}  {mean:14.3f}  {strict:7.3f}  {rows:6.0f}  {faults:6.0f}", flush=True)


if __name__ == "__main__":
    main()
