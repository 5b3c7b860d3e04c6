"""Constrained designs on small budgets: `adaptive` beside restarted COBYQA and SLSQP.

    python tests/benchmarks/designs.py --out DIR [--seeds N] [--netlist FILE]

The designs are CEC 2020's, from enoppy. With --netlist the problem is instead an amplifier, which
ngspice simulates. Each finished run is a file in the --out folder and is not repeated.
"""

import argparse
import contextlib
import json
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from scipy import optimize

import psokit

# Of the others, 4 and 5 are large, 11 and 13 have no feasible point as typed, and 22 raises.
TUNED_ON = (1, 3, 7, 9, 16, 17, 19, 21, 23)
KEPT_BACK = (2, 6, 8, 10, 12, 14, 15, 18, 20)
FIRST_SEED = 11  # lower ones are for tuning
TOLERANCE = 1e-4  # of an equality, as in the competition
TIE = 1e-6  # a relative difference
AMPLIFIER = {"ib": (1, 100), "w1": (1, 30), "w3": (1, 100), "w5": (1, 100), "w6": (1, 1500)}
AMPLIFIER |= {"w7": (1, 200), "cc": (0.2, 10), "rz": (1, 20000)}


@dataclass
class Design:
    """`simulate` gives the cost, the equalities and then the inequalities; NaN where it fails."""

    name: str
    simulate: Callable[[np.ndarray], np.ndarray]
    lower: np.ndarray
    upper: np.ndarray
    equalities: int
    budget: int


def cec2020(number: int) -> Design:
    """Whole numbers are relaxed, since the peers need that."""
    from enoppy.paper_based import rwco_2020

    problem = getattr(rwco_2020, f"p{number}")()
    parts = problem.get_objs, problem.get_eq_cons, problem.get_ineq_cons

    @np.errstate(all="ignore")
    def values(x):
        return [np.ravel([] if (value := part(x)) is None else value) for part in parts]

    ends = problem.lb.astype(float), problem.ub.astype(float)
    counts = len(values(sum(ends) / 2)[1]), 25 * problem.n_dims
    return Design(f"p{number}", lambda x: np.concatenate(values(x)), *ends, *counts)


def amplifier(netlist: Path) -> Design:
    """The netlist has a {placeholder} for each size, and writes its results to res.txt."""
    template = netlist.read_text()

    def simulate(logs):
        with tempfile.TemporaryDirectory() as folder:
            sizes = dict(zip(AMPLIFIER, np.exp(logs).tolist(), strict=True))
            Path(folder, "run.cir").write_text(template.format(**sizes))
            subprocess.run(["ngspice", "-b", "run.cir"], cwd=folder, capture_output=True)
            with contextlib.suppress(OSError, ValueError):
                if len(row := np.array(Path(folder, "res.txt").read_text().split(), float)) == 7:
                    return row[:4]
        return np.full(4, np.nan)

    return Design("amplifier", simulate, *np.log(list(AMPLIFIER.values())).T, 0, 200)


class Spent(Exception):
    pass


class Record:
    """A point's cost and constraints are one evaluation, and a point counts only once."""

    def __init__(self, design: Design) -> None:
        self.design, self.best, self.rows = design, (np.inf, np.inf), {}

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if (key := x.tobytes()) not in self.rows:
            if len(self.rows) == self.design.budget:
                raise Spent
            row = self.rows[key] = self.design.simulate(x.copy())
            cost, equal, unequal = np.split(row, [1, 1 + self.design.equalities])
            if np.isfinite(row).all():
                excess = np.append(np.abs(equal) - TOLERANCE, unequal)
                self.best = min(self.best, (float(excess.clip(0).sum()), cost.item()))
        return self.rows[key]


def adaptive(design: Design, record: Record, seed: int, **options) -> None:
    split = 1 + design.equalities
    limits = [psokit.Constraint(lambda x: record(x)[1:split], equals=0, tolerance=TOLERANCE)]
    psokit.minimize(
        lambda x: psokit.Outcome(record(x)[0], record(x)[split:]),
        list(zip(design.lower, design.upper, strict=True)),
        constraints=limits[: design.equalities],
        preset="adaptive",
        max_evaluations=design.budget,
        on_error="skip",
        seed=seed,
        **options,
    )


def restarted(method: str, design: Design, record: Record, seed: int) -> None:
    """In the unit cube, with each function in units of its typical size, which it gets for free."""
    span, split = design.upper - design.lower, 1 + design.equalities
    rng = np.random.default_rng(seed)
    sample = np.array(
        [design.simulate(design.lower + span * x) for x in rng.random((30, len(span)))]
    )
    typical = psokit.Feasibility.typical_sizes(sample)
    # The amplifier's results have six digits.
    step = 1e-3 if design.name == "amplifier" else 1e-8

    @lru_cache(maxsize=1000)
    def scaled(key: bytes) -> np.ndarray:
        row = record(design.lower + span * np.frombuffer(key).clip(0, 1)) / typical
        return np.where(np.isfinite(row), row, 1e3)

    def room(x):
        """They end within their own tolerance of a limit, on either side, so it has a margin."""
        _, equal, unequal = np.split(scaled(x.tobytes()), [1, split])
        band = 0.99 * TOLERANCE / typical[1:split]
        return np.concatenate((-unequal - 1e-9, band - equal, band + equal))

    options = {
        "cobyqa": {"initial_tr_radius": 0.2, "final_tr_radius": 1e-8, "feasibility_tol": 1e-10},
        "slsqp": {"maxiter": design.budget, "ftol": 1e-10, "eps": step},
    }
    while True:
        optimize.minimize(
            lambda x: scaled(x.tobytes())[0],
            rng.uniform(0.1, 0.9, len(span)),
            method=method,
            bounds=[(0, 1)] * len(span),
            constraints={"type": "ineq", "fun": room},
            options=options[method],
        )


SOLVERS = {"adaptive": adaptive} | {name: partial(restarted, name) for name in ("cobyqa", "slsqp")}


def measured(solver: Callable, design: Design, seeds: range, folder: Path) -> Iterator[list]:
    """The violation and the cost of each run's best point."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        if not (path := folder / f"{design.name}-{seed}.json").exists():
            record = Record(design)
            with contextlib.suppress(Spent), warnings.catch_warnings(action="ignore"):
                solver(design, record, seed)
            path.write_text(json.dumps(record.best))
        yield json.loads(path.read_text())


def wins(own: np.ndarray, theirs: np.ndarray, tie: float = TIE) -> float:
    """Over all pairs of runs. Ties count half, and all runs that end infeasible tie."""
    a, b = (np.where(runs[:, 0] > 0, 1e300, runs[:, 1]) for runs in (own, theirs))
    lead = b - a[:, None]
    return float(np.where(np.abs(lead) <= tie * np.abs(b).clip(1e-3), 0.5, lead > 0).mean())


def summary(runs: np.ndarray) -> str:
    costs = np.where(runs[:, 0] > 0, np.inf, runs[:, 1])
    return f"{np.isfinite(costs).sum():3} feasible, {np.median(costs):12.7g} {costs.max():10.4g}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=Path("runs"))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--netlist", type=Path)
    arguments = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.seeds)
    groups = {"tuned on": map(cec2020, TUNED_ON), "kept back": map(cec2020, KEPT_BACK)}
    if arguments.netlist:
        groups = {"amplifier": [amplifier(arguments.netlist)]}
    print("The median and the worst cost of", ", ".join(SOLVERS))
    for group, designs in groups.items():
        table = []
        for design in designs:
            runs = [[*measured(s, design, seeds, arguments.out / n)] for n, s in SOLVERS.items()]
            table.append(np.array(runs))
            print(f"{design.name:10}", *map(summary, table[-1]), sep=" |", flush=True)
        for index, name in enumerate(SOLVERS):
            share = np.mean([wins(runs[0], runs[index]) for runs in table])
            feasible = sum((runs[index, :, 0] == 0).sum() for runs in table)
            verdict = f"; `adaptive` wins {share:.0%}" if index else ""
            print(f"{group}: {name} is feasible in {feasible} runs{verdict}")


if __name__ == "__main__":
    main()
