"""The `local-search` searcher: which of SciPy's methods run, and how they are set up."""

import math
from contextlib import suppress
from typing import Any, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit
from psokit_local.vicinity import DENSE_LIMIT, Exhausted, Vicinity

_MARGIN = 1e-9  # kept from each inequality, in the vicinity's units, so that SLSQP ends inside
_AWFUL = 1e100  # stands in for values that SciPy cannot compute with
_ENDLESS = 2**31 - 1  # the run has the budget, and SciPy's counts are C ints


class LocalSearch(psokit.Solver):
    """Descend from one point with SciPy, over the continuous variables.

    As a polish it starts from the best point so far. As the run's `searcher` it starts from the
    first `x0`, or at random, and ends when it has converged. A gradient is one batch of central
    differences, so workers share it.
    """

    name = "local-search"
    reference = "Virtanen and others (2020), SciPy 1.0"

    method: Literal["auto", "l-bfgs-b", "slsqp", "nelder-mead"] = Field(
        default="auto",
        description="auto is L-BFGS-B, or SLSQP under constraints, and then Nelder-Mead. Above "
        f"{DENSE_LIMIT} variables it is L-BFGS-B alone.",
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
        origin = rng.uniform(task.range_low, task.range_high) if task.x0 is None else task.x0[0]
        vicinity = Vicinity(task, evaluate, origin)
        dense = vicinity.size <= DENSE_LIMIT
        if self.method != "nelder-mead":
            with suppress(Exhausted):
                slopes = vicinity.slopes(np.zeros(vicinity.size))
                constrained = len(slopes) > 1 and dense
                slsqp = self.method == "slsqp" or (self.method == "auto" and constrained)
                _follow_slopes(vicinity, slopes, slsqp)
        if self.method == "nelder-mead" or (self.method == "auto" and dense):
            vicinity.recentre()
            with suppress(Exhausted):
                _roll_simplex(vicinity)


def _follow_slopes(vicinity: Vicinity, first_slopes: psokit.Floats, slsqp: bool) -> None:
    from scipy import optimize

    # Every function is scaled to a slope of one, so that no unit of the user's matters.
    scale = np.abs(first_slopes).max(axis=1)
    scale[scale == 0] = 1.0
    offset = np.zeros(len(scale))
    offset[0] = vicinity.best_cost

    def scaled(at: psokit.Floats) -> psokit.Floats:
        row = vicinity.functions(at[None])[0, : len(scale)]
        with np.errstate(all="ignore"):
            row = (row - offset) / scale
        return np.where(np.isnan(row), _AWFUL, row.clip(-_AWFUL, _AWFUL))

    def condition(kind: str, chosen: psokit.Mask, margin: float) -> dict[str, Any]:
        rows = 1 + np.flatnonzero(chosen)
        return {
            "type": kind,
            "fun": lambda at: -scaled(at)[rows] - margin,
            "jac": lambda at: -(vicinity.slopes(at) / scale[:, None])[rows],
        }

    kinds = (("eq", vicinity.equality, 0.0), ("ineq", ~vicinity.equality, _MARGIN))
    optimize.minimize(
        lambda at: scaled(at)[0],
        np.zeros(vicinity.size),
        jac=lambda at: vicinity.slopes(at)[0] / scale[0],
        method="slsqp" if slsqp else "l-bfgs-b",
        bounds=optimize.Bounds(*vicinity.bounds),
        constraints=[condition(*kind) for kind in kinds if slsqp and kind[1].any()],
        options={"maxiter": _ENDLESS, "ftol": 1e-13}
        if slsqp
        else {"maxfun": _ENDLESS, "ftol": 0, "gtol": 0},
    )


def _roll_simplex(vicinity: Vicinity) -> None:
    from scipy import optimize

    here, (lower, upper) = np.zeros(vicinity.size), vicinity.bounds
    sides = np.diag(np.where(upper >= -lower, 1.0, -1.0))
    options = {"initial_simplex": np.vstack((here, sides)), "adaptive": vicinity.size > 2}
    optimize.minimize(
        vicinity.merit,
        here,
        method="nelder-mead",
        bounds=optimize.Bounds(lower, upper),
        options=options | {"xatol": 1e-11, "fatol": math.inf, "maxfev": _ENDLESS},
    )
