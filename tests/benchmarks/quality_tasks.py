"""The problems of the quality benchmark, and the counter that every solver is measured by."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import ioh
import numpy as np

from psokit_problems.designs import PressureVessel, TensionSpring, WeldedBeam

BBOB_FUNCTIONS = range(1, 25)
BBOB_TARGETS = np.logspace(2, -8, 51)
REAL_PROBLEM_BUDGET = 20_000

BBOB_SUITES = {  # (variables, evaluations)
    **{f"bbob-{d}": (d, 2000 * d) for d in (2, 5, 10, 20, 40)},
    "bbob-10-short": (10, 2000),
}
# The runs in each suite: those that every optimizer makes, and those that have peers of their own.
GENERAL_SUITES = dict.fromkeys(BBOB_SUITES, 120) | {"nist": 40, "designs": 30, "wells": 60}
SUITES = GENERAL_SUITES | {"cec2006": 66, "fits": 40, "cec2022": 120}
EQUALITY_TOLERANCE = 1e-4  # CEC 2006's

NIST_MODELS = {
    "Bennett5": lambda x, a, b, c: a * (b + x) ** (-1 / c),
    "BoxBOD": lambda x, a, b: a * (1 - np.exp(-b * x)),
    "Eckerle4": lambda x, a, b, c: a / b * np.exp(-0.5 * ((x - c) / b) ** 2),
    "MGH09": lambda x, a, b, c, d: a * (x**2 + x * b) / (x**2 + x * c + d),
    "MGH10": lambda x, a, b, c: a * np.exp(b / (x + c)),
    "Misra1a": lambda x, a, b: a * (1 - np.exp(-b * x)),
    "Rat43": lambda x, a, b, c, d: a / (1 + np.exp(b - c * x)) ** (1 / d),
    "Thurber": lambda x, a, b, c, d, e, f, g: (
        (a + b * x + c * x**2 + d * x**3) / (1 + e * x + f * x**2 + g * x**3)
    ),
}


@dataclass(frozen=True)
class Task:
    """One run's problem. `cost` and `constraints` take a batch; a constraint holds at <= 0."""

    problem: str
    seed: int
    lower: np.ndarray
    upper: np.ndarray
    budget: int
    targets: np.ndarray  # costs to reach, easiest first
    cost: Callable[[np.ndarray], np.ndarray]
    constraints: Callable[[np.ndarray], np.ndarray] | None = None
    steps: dict[int, float] = field(default_factory=dict)  # variables that lie on a grid
    equalities: Callable[[np.ndarray], np.ndarray] | None = None
    residuals: Callable[[np.ndarray], np.ndarray] | None = None  # whose squares sum to the cost
    stderr: np.ndarray | None = None  # the certified standard errors of the variables


class Finished(Exception):
    """The budget is spent or the last target reached, so nothing more can change the score."""


class Counter:
    """A task's cost function, which notes the evaluation at which each target is first reached."""

    def __init__(self, task: Task):
        self.task = task
        self.evaluations = 0
        self.best = np.inf
        self.hits: list[int] = []
        self.stderr_miss: float | None = None  # the worst, as a share of the certified value

    def __call__(self, points) -> np.ndarray:
        task = self.task
        if self.evaluations >= task.budget or len(self.hits) == len(task.targets):
            raise Finished
        points = np.atleast_2d(np.asarray(points, dtype=float))
        costs = task.cost(points)
        counted = costs[: task.budget - self.evaluations]
        if np.fmin.reduce(counted) < self.best:
            self._note(points[: len(counted)], counted)
        self.evaluations += len(counted)
        return costs

    def _note(self, points: np.ndarray, costs: np.ndarray) -> None:
        task = self.task
        allowed = ((task.lower <= points) & (points <= task.upper)).all(axis=1)
        if task.constraints:
            allowed &= (task.constraints(points) <= 0).all(axis=1)
        if task.equalities:
            allowed &= (np.abs(task.equalities(points)) <= EQUALITY_TOLERANCE).all(axis=1)
        costs = np.where(allowed & ~np.isnan(costs), costs, np.inf)
        self.best = min(self.best, float(costs.min()))
        for target in task.targets[len(self.hits) :]:
            if target < self.best:
                break
            self.hits.append(self.evaluations + 1 + int(np.argmax(costs <= target)))


def bbob(dimensions: int, budget: int, instances: range) -> Iterator[Task]:
    for instance in instances:
        for function in BBOB_FUNCTIONS:
            problem = ioh.get_problem(function, instance, dimensions)
            yield Task(
                problem=f"f{function}",
                seed=instance,
                lower=np.array(problem.bounds.lb),
                upper=np.array(problem.bounds.ub),
                budget=budget,
                targets=problem.optimum.y + BBOB_TARGETS,
                cost=lambda points, problem=problem: np.array(problem(points)),
            )


def nist(folder: Path, seeds: range, with_residuals: bool = False) -> Iterator[Task]:
    """Least-squares fits, searched over the logarithm of each parameter's magnitude."""
    for name, model in NIST_MODELS.items():
        text = (folder / f"{name}.dat").read_text()
        lines = re.findall(r"^ +b\d+ = +(\S+) +(\S+) +(\S+) +(\S+)", text, re.MULTILINE)
        starts, values, deviations = np.split(np.array(lines, dtype=float), [2, 3], axis=1)
        certified = float(re.findall(r"Residual Sum of Squares: +(\S+)", text)[0])
        y, x = np.loadtxt(text.rsplit("Data:", 1)[1].splitlines()[1:], unpack=True)

        signs = np.sign(starts[:, 0])

        @np.errstate(all="ignore")
        def residuals(points, model=model, signs=signs, x=x, y=y):
            return model(x, *(signs * 10**points).T[:, :, None]) - y

        @np.errstate(all="ignore")
        def squares(points, residuals=residuals):
            # Some peers cannot rank NaN or infinity, so every solver gets a large number.
            return np.fmin((residuals(points) ** 2).sum(axis=1), 1e100)

        magnitudes = np.log10(np.abs(starts))
        for seed in seeds:
            yield Task(
                problem=name,
                seed=seed,
                lower=magnitudes.min(axis=1) - 1,
                upper=magnitudes.max(axis=1) + 1,
                budget=REAL_PROBLEM_BUDGET,
                targets=np.array([certified * (1 + 1e-4)]),
                cost=squares,
                residuals=residuals if with_residuals else None,
                stderr=(deviations / np.abs(values) / np.log(10)).ravel(),
            )


def designs(seeds: range) -> Iterator[Task]:
    for design in (PressureVessel(), WeldedBeam(), TensionSpring()):
        variables = list(design.space().values())
        for seed in seeds:
            yield Task(
                problem=design.name,
                seed=seed,
                lower=np.array([variable.low for variable in variables], dtype=float),
                upper=np.array([variable.high for variable in variables], dtype=float),
                budget=REAL_PROBLEM_BUDGET,
                targets=np.array([design.optimum() * (1 + 1e-3)]),
                cost=lambda points, design=design: design.cost(points).cost,
                constraints=lambda points, design=design: np.column_stack(
                    design.cost(points).constraints
                ),
                steps={index: each.step for index, each in enumerate(variables) if each.step},
            )


def wells(seeds: range) -> Iterator[Task]:
    """Twenty wells in random places in four variables. Only the deepest goes below -9.9."""
    for seed in seeds:
        rng = np.random.default_rng(seed)
        centres, depths = rng.uniform(0.5, 9.5, (20, 4)), np.r_[10, rng.uniform(1, 3, 19)]

        def cost(points, centres=centres, depths=depths):
            return -(1 / (((points[:, None] - centres) ** 2).sum(axis=2) + 1 / depths)).sum(axis=1)

        lower, upper = np.zeros(4), np.full(4, 10.0)
        yield Task("wells", seed, lower, upper, REAL_PROBLEM_BUDGET, np.array([-9.9]), cost)


def cec2006(seeds: range) -> Iterator[Task]:
    """Constrained problems, but for g20, which has no known feasible point, and g22."""
    import pygmo

    for number in sorted(set(range(1, 25)) - {20, 22}):
        problem = pygmo.problem(pygmo.cec2006(number))
        best = problem.fitness(problem.extract(pygmo.cec2006).best_known())[0]
        split = 1 + problem.get_nec()

        def columns(chosen, points, problem=problem):
            return np.array([problem.fitness(point) for point in points])[:, chosen]

        for seed in seeds:
            yield Task(
                f"g{number:02}",
                seed,
                *problem.get_bounds(),
                budget=REAL_PROBLEM_BUDGET,
                targets=np.array([best + 1e-4 * max(1, abs(best))]),
                cost=partial(columns, 0),
                constraints=partial(columns, slice(split, None)) if problem.get_nic() else None,
                equalities=partial(columns, slice(1, split)) if problem.get_nec() else None,
            )


def cec2022(seeds: range) -> Iterator[Task]:
    import minionpy

    for number in range(1, 13):
        function = minionpy.CEC2022Functions(number, 10)
        for seed in seeds:
            yield Task(
                f"f{number}",
                seed,
                *np.array(function.bounds).T,
                budget=50_000,
                targets=np.array([1e-8]),
                cost=lambda points, f=function: np.array(f(points.tolist())) - f.f_opt,
            )


def tasks_of(suite: str, nist_folder: Path | None) -> Iterator[Task]:
    if suite in ("nist", "fits"):
        return nist(nist_folder, range(1, 6), with_residuals=suite == "fits")
    if suite == "cec2006":
        return cec2006(range(1, 4))
    if suite == "cec2022":
        return cec2022(range(1, 11))
    if suite == "designs":
        return designs(range(1, 11))
    if suite == "wells":
        return wells(range(101, 161))
    return bbob(*BBOB_SUITES[suite], range(11, 16))  # lower instances are for tuning
