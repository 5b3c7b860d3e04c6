"""How good an answer `adaptive` finds in a few hundred evaluations, beside its peers.

    python tests/benchmarks/small_budgets.py run --out DIR [--solvers ...] [--suites ...]
    python tests/benchmarks/small_budgets.py report --out DIR
    python tests/benchmarks/small_budgets.py time

Each finished run is a file in the --out folder and is not repeated. `--instances` makes fewer runs,
for the slow peers: a comparison uses the runs that both sides have made.
"""

import argparse
import contextlib
import json
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from quality_tasks import BBOB_TARGETS, Counter, Finished, Task, bbob, designs
from quality_variants import in_other_units, solve
from small_budget_peers import PEERS

import psokit

SUITES = {f"{d}-{n}": (d, n) for d, n in ((5, 100), (10, 200), (10, 500), (20, 1000))}
SUITES |= {"walls": (5, 100), "designs": (None, 300)}
FIRST_INSTANCE = 11  # lower ones are for tuning


def in_batches(task: Task, counter: Counter) -> None:
    ranges = list(zip(task.lower, task.upper, strict=True))
    optimizer = psokit.Optimizer(
        ranges, preset="adaptive", max_evaluations=task.budget, seed=task.seed
    )
    while batch := optimizer.suggest(8):
        for each, cost in zip(batch, counter([each.x for each in batch]), strict=True):
            optimizer.observe(each.id, cost)


SOLVERS = {"adaptive": solve, "batches-of-8": in_batches, "other-units": in_other_units} | PEERS

SOLVERS["canonical-plus"] = partial(solve, preset="canonical-plus")


def near_walls(task: Task) -> Task:
    """The same problem, in a box that leaves the optimum within 5% of a wall in each variable."""
    import ioh

    size, rng = len(task.lower), np.random.default_rng(task.seed)
    optimum = np.array(ioh.get_problem(int(task.problem[1:]), task.seed, size).optimum.x)
    shares = rng.uniform(0, 0.05, size)
    lower = optimum - 10 * np.where(optimum > 0, 1 - shares, shares)
    return replace(task, lower=lower, upper=lower + 10)


def tasks_of(suite: str, instances: range) -> Iterator[Task]:
    dimensions, budget = SUITES[suite]
    if suite == "designs":
        seeds = range(instances.start, instances.start + 4 * len(instances))
        for task in designs(seeds):
            yield replace(task, budget=budget, targets=task.targets / (1 + 1e-3))
    else:
        tasks = bbob(dimensions, budget, instances)
        yield from map(near_walls, tasks) if suite == "walls" else tasks


def measure(solver: str, task: Task) -> dict:
    counter = Counter(task)
    with contextlib.suppress(Finished):
        SOLVERS[solver](task, counter)
    return {"score": len(counter.hits) / len(BBOB_TARGETS), "gap": counter.best - task.targets[-1]}


def runs_in(folder: Path) -> dict[str, dict]:
    return {path.stem: json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))}


def report(out: Path) -> None:
    for suite in SUITES:
        own = runs_in(out / suite / "adaptive")
        for solver in SOLVERS:
            theirs = runs_in(out / suite / solver)
            if names := sorted(own.keys() & theirs.keys()):
                describe = _designs if suite == "designs" else _paired
                print(f"{suite:8}{solver:13}{describe(names, own, theirs)}")


def _paired(names: list[str], own: dict, theirs: dict) -> str:
    scores = [np.mean([runs[name]["score"] for name in names]) for runs in (theirs, own)]
    lead = np.array([max(theirs[name]["gap"], 0) - max(own[name]["gap"], 0) for name in names])
    return (
        f"{len(names):4} runs, score {scores[0]:.3f} against {scores[1]:.3f}; "
        f"`adaptive` is lower in {(lead > 0).mean():.0%}, and higher in {(lead < 0).mean():.0%}"
    )


def _designs(names: list[str], own: dict, theirs: dict) -> str:
    optima = {task.problem: task.targets[0] for task in tasks_of("designs", range(1))}
    cells = []
    for problem, optimum in optima.items():
        gaps = np.array([theirs[n]["gap"] for n in names if n.startswith(problem)]) / optimum
        feasible = f"{np.isfinite(gaps).sum()}/{len(gaps)}"
        cells.append(f"{problem} {feasible} feasible, median gap {np.median(gaps):.1e}")
    return "; ".join(cells)


def own_times() -> None:
    """On Rosenbrock's function, with as many evaluations as the model is ever given."""
    for size in (2, 5, 10, 20, 50):
        budget, started = min(100 * size, 1500), time.perf_counter()
        objective = {"name": "rosenbrock", "dimensions": size, "shift": True}
        psokit.minimize(objective, preset="adaptive", max_evaluations=budget, seed=1)
        print(f"{size} variables: {1e3 * (time.perf_counter() - started) / budget:.1f} ms each")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=("run", "report", "time"))
    parser.add_argument("--out", type=Path, default=Path("runs"))
    parser.add_argument("--solvers", nargs="+", choices=SOLVERS, default=list(SOLVERS))
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--instances", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.command == "time":
        return own_times()
    instances = range(FIRST_INSTANCE, FIRST_INSTANCE + arguments.instances)
    for suite in arguments.suites if arguments.command == "run" else ():
        for solver in arguments.solvers:
            if suite == "designs" and solver not in ("adaptive", "other-units", "cobyqa"):
                continue
            (folder := arguments.out / suite / solver).mkdir(parents=True, exist_ok=True)
            for task in tasks_of(suite, instances):
                if not (path := folder / f"{task.problem}-{task.seed}.json").exists():
                    path.write_text(json.dumps(measure(solver, task)))
    report(arguments.out)


if __name__ == "__main__":
    main()
