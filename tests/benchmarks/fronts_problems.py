"""Six groups of problems with several objectives, and others that nothing was tuned on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

import psokit_problems as own


@dataclass
class Problem:
    name: str
    lower: np.ndarray
    upper: np.ndarray
    evaluate: Callable  # points to (values, constraint values)
    front: np.ndarray | None = None  # if None, the best that any run has found
    is_sphere: bool = False  # then its hypervolume is known exactly

    def __post_init__(self):
        values, excess = self.evaluate((self.lower + self.upper)[None] / 2)
        self.objectives, self.constraints = values.shape[1], excess.shape[1]


def _free(function):
    return lambda points: (function(points), np.empty((len(points), 0)))


def shipped(objective, name=None) -> Problem:
    lower, upper = np.array([(each.low, each.high) for each in objective.space()], dtype=float).T
    front, is_sphere = objective.front(), isinstance(objective, own.Dtlz2)
    return Problem(name or objective.name, lower, upper, _free(objective.cost), front, is_sphere)


def from_pymoo(name, *arguments, front=None) -> Problem:
    from pymoo.problems import get_problem

    problem = get_problem(name, *arguments)

    def evaluate(points):
        with np.errstate(all="ignore"):
            values, excess = problem.evaluate(points, return_values_of=["F", "G"])
        return values, np.empty((len(points), 0)) if excess is None else excess

    return Problem(name, problem.xl.astype(float), problem.xu.astype(float), evaluate, front)


def wfg(number) -> Problem:
    problem = from_pymoo(f"wfg{number}", 12, 3, front=own.Dtlz2().front() * [2, 4, 6])
    return replace(problem, is_sphere=True)


def uf(number, like) -> Problem:
    import pygmo

    problem = pygmo.problem(pygmo.cec2009(number, dim=30))
    fitness = _free(lambda points: np.array([*map(problem.fitness, points)]))
    return Problem(f"uf{number}", *problem.get_bounds(), fitness, like.front(), number == 8)


def bbob_pair(*numbers) -> Problem:
    import ioh

    functions = [ioh.get_problem(number, 2 + k, 10) for k, number in enumerate(numbers)]
    both = _free(lambda points: np.column_stack([function(points) for function in functions]))
    return Problem("bbob-{}-{}".format(*numbers), np.full(10, -5.0), np.full(10, 5.0), both)


def groups() -> dict[str, list[Problem]]:
    zdt = own.Zdt1, own.Zdt2, own.Zdt3, own.Zdt4, own.Zdt6
    dtlz = [shipped(each(shift=True)) for each in (own.Dtlz1, own.Dtlz2, own.Dtlz7)]
    return {
        "ZDT": [shipped(each(shift=True)) for each in zdt],
        "DTLZ, WFG": [*dtlz, wfg(4), wfg(9)],
        "UF": [uf(1, own.Zdt1()), uf(2, own.Zdt1()), uf(4, own.Zdt2()), uf(8, own.Dtlz2())],
        "BBOB": [bbob_pair(*pair) for pair in ((1, 2), (1, 8), (6, 14), (13, 15))],
        "constrained": [*map(from_pymoo, ("osy", "tnk", "welded_beam", "carside", "mw2", "mw3"))],
        "5 objectives": [shipped(own.Dtlz2(shift=True, count=5), "dtlz2-in-5")],
    }


def unseen() -> dict[str, list[Problem]]:
    dtlz = [shipped(each(shift=True, seed=1)) for each in (own.Dtlz4, own.Dtlz5)]
    others = map(from_pymoo, ("kursawe", "bnh", "ctp2", "mw5"))
    return {"unseen": [*dtlz, wfg(5), wfg(7), uf(3, own.Zdt1()), bbob_pair(10, 17), *others]}


def designs() -> dict[str, list[Problem]]:
    return {name: [from_pymoo(name)] for name in ("truss2d", "welded_beam")}
