"""The `local-search` searcher: which of SciPy's methods run, and how they are set up."""

import math
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit
from psokit_local.least_squares import fit
from psokit_local.local_problem import CLOSE, DENSE_LIMIT, Exhausted, LocalProblem

_MARGIN = 1e-9  # kept from each inequality, in scaled units, so that SLSQP ends inside
_OF_BAND = 0.99  # the share of a stated tolerance that it uses, for the same reason
# From afar, the first step is this many units, without and with constraints. BFGS soon mends steps
# that are too long, but short ones only slowly. Tuned on BBOB and CEC 2006.
_BOLDNESS = (3000.0, 3.0)
_BOLD_REACH, _FAR = 0.02, 0.1
_AWFUL = 1e100  # stands in for values that SciPy cannot compute with
_FEW = 100  # variables, up to which SLSQP's matrices take little time
_FEW_FOR_SIMPLEX = 5  # variables, up to which it is worth a try beside exact slopes
_ENDLESS = 2**31 - 1  # the run has the budget, and SciPy's counts are C ints


class LocalSearch(psokit.Solver):
    """Descend from one point with SciPy, over the continuous variables.

    As a polish it starts from the best point so far. As the run's `searcher` it starts from the
    first `x0`, or at random, and ends when it has converged. It uses the run's `gradient`, or
    else one batch of differences, which workers share.
    """

    name = "local-search"
    reference = "Virtanen and others (2020), SciPy 1.0"
    uses_residuals = True

    method: Literal["auto", "l-bfgs-b", "slsqp", "nelder-mead"] = Field(
        default="auto",
        description="auto is `least_squares` for a fit with no constraints. Otherwise it is "
        f"L-BFGS-B, or SLSQP under constraints and in a descent in up to {_FEW} variables. A "
        f"polish then ends with Nelder-Mead. Above {DENSE_LIMIT} variables it is L-BFGS-B alone.",
    )
    share: float = Field(
        default=0.1,
        gt=0,
        lt=1,
        description="As a polish, the share of max_evaluations kept for it if all is continuous.",
    )

    def check(self, task: psokit.Task) -> None:
        if task.space.is_point or task.levels.all():
            raise ValueError("there is no continuous variable to polish")

    def reserve(self, task: psokit.Task, max_evaluations: int | None) -> int:
        continuous = task.levels == 0
        if max_evaluations is None:
            return 500 * (int(continuous.sum()) + 1)
        return int(self.share * float(continuous.mean()) * max_evaluations)

    def solve(self, task: psokit.Task, evaluate: psokit.Evaluate, rng: Generator) -> None:
        # Where the arithmetic fails it ends, as it does where it has converged.
        with suppress(np.linalg.LinAlgError, ArithmeticError), np.errstate(all="ignore"):
            self._solve(task, evaluate, rng)

    def _solve(self, task: psokit.Task, evaluate: psokit.Evaluate, rng: Generator) -> None:
        origin = rng.uniform(task.range_low, task.range_high) if task.x0 is None else task.x0[0]
        if not len(task.space.free(origin)):  # every continuous variable is inactive here
            evaluate(origin)
            return
        if self.method == "auto" and task.has_residuals and not task.judge.has_constraints:
            fit(task, evaluate, origin)
            return
        # With a gradient, a step that is too long costs only an evaluation or two.
        problem = LocalProblem(
            task, evaluate, origin, task.reach or (_FAR if task.has_gradient else CLOSE)
        )
        if self.method != "nelder-mead":
            self._descend(problem, task.reach)
            while task.reach is not None:  # a fresh start often gets past where SLSQP has stuck
                problem.recentre(CLOSE)
                self._descend(problem, CLOSE)
                if not problem.has_moved():
                    return
        if problem.has_gradient and problem.best_key[1] == math.inf:
            return  # its start has failed, and a simplex would only shrink around that
        is_small = problem.size <= (_FEW_FOR_SIMPLEX if problem.has_gradient else DENSE_LIMIT)
        if self.method == "nelder-mead" or (self.method == "auto" and is_small):
            problem.recentre(task.reach or CLOSE)
            with suppress(Exhausted):
                _nelder_mead(problem)

    def _descend(self, problem: LocalProblem, reach: float | None) -> None:
        while True:
            with suppress(Exhausted):
                before, slopes = problem.best_key, problem.slopes(np.zeros(problem.size))
                most = DENSE_LIMIT if len(slopes) > 1 else 0 if reach is None else _FEW
                slsqp = self.method == "slsqp" or (self.method == "auto" and problem.size <= most)
                _follow_slopes(problem, slopes, slsqp, is_far=problem.reach > CLOSE)
                # SciPy ends at a step whose gain is lost in the rounding, so try bolder ones.
                if problem.rounding.any() and problem.best_key < before:
                    problem.recentre(reach := _BOLD_REACH)
                    continue
            return


def _follow_slopes(
    problem: LocalProblem, first_slopes: psokit.Floats, slsqp: bool, is_far: bool
) -> None:
    from scipy import optimize

    # Every function is scaled to a slope of one, so that no unit of the user's matters.
    scale = np.abs(first_slopes).max(axis=1)
    scale[scale == 0] = 1.0
    if is_far:
        scale[0] /= _BOLDNESS[len(scale) > 1]
    offset = np.zeros(len(scale))
    offset[0] = problem.best_key[1]

    @lru_cache(maxsize=1)  # SciPy asks for the cost and for each kind of constraint in turn
    def scaled(at: bytes) -> psokit.Floats:
        row = problem.functions(np.frombuffer(at))[: len(scale)]
        return np.maximum(np.fmin((row - offset) / scale, _AWFUL), -_AWFUL)  # type: ignore[no-any-return]

    def condition(kind: str, chosen: psokit.Mask, sign: float, room: Any) -> dict[str, Any]:
        rows = 1 + np.flatnonzero(chosen)
        return {
            "type": kind,
            "fun": lambda at: room - sign * scaled(at.tobytes())[rows],
            "jac": lambda at: -sign * (problem.slopes(at) / scale[:, None])[rows],
        }

    conditions = []
    if slsqp and len(scale) > 1 and (limits := problem.feasibility) is not None:
        # A tolerance that the user has stated is part of the problem, and the optimum uses it.
        is_band = limits.equality & (limits.stated_tolerance > 0)
        band = (_OF_BAND * limits.tolerance / scale[1:])[is_band]
        rounding = np.resize(problem.rounding, len(scale)) / scale
        margin = np.maximum(_MARGIN * (10 if is_far else 1), rounding[1:] / 2)
        kinds = [
            ("eq", limits.equality & ~is_band, 1.0, 0.0),
            ("ineq", ~limits.equality, 1.0, -margin[~limits.equality]),
            *(("ineq", is_band, side, band) for side in (1.0, -1.0)),
        ]
        conditions = [condition(*kind) for kind in kinds if kind[1].any()]
    optimize.minimize(
        lambda at: scaled(at.tobytes())[0],
        np.zeros(problem.size),
        jac=lambda at: problem.slopes(at)[0] / scale[0],
        method="slsqp" if slsqp else "l-bfgs-b",
        bounds=optimize.Bounds(*problem.bounds),
        constraints=conditions,
        options={"maxiter": _ENDLESS, "ftol": 1e-13}
        if slsqp
        else {"maxfun": _ENDLESS, "ftol": 0, "gtol": 0},
    )


def _nelder_mead(problem: LocalProblem) -> None:
    from scipy import optimize

    here, (lower, upper) = np.zeros(problem.size), problem.bounds
    sides = np.diag(np.where(upper >= -lower, 1.0, -1.0))
    options = {"initial_simplex": np.vstack((here, sides)), "adaptive": problem.size > 2}
    optimize.minimize(
        problem.merit,
        here,
        method="nelder-mead",
        bounds=optimize.Bounds(lower, upper),
        options=options | {"xatol": 1e-11, "fatol": math.inf, "maxfev": _ENDLESS},
    )
