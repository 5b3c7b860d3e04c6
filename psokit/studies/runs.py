"""One run of a study, reduced to the row that is stored."""

from __future__ import annotations

import platform
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from time import perf_counter
from typing import Any

import numpy as np

from psokit.api.loop import Loop
from psokit.arrays import Floats, Indices
from psokit.comparison import Goal
from psokit.config.model import Config
from psokit.engine.front import FrontSoFar
from psokit.engine.history import History
from psokit.engine.result import Result
from psokit.errors import PsokitError, summarise
from psokit.options.base import plain
from psokit.options.strategy import strategies_in
from psokit.studies.fronts import as_history
from psokit.studies.staleness import Check, as_table
from psokit.studies.store import COLUMNS
from psokit.studies.study import Cell

TARGETS = np.logspace(10, 0, 51)
"""The targets above an optimum, in units of the study's precision."""


def marks(budget: int) -> Indices:
    """The evaluation counts at which histories are kept and compared."""
    spaced = np.concatenate((np.geomspace(1, budget, 40), np.linspace(1, budget, 41)))
    return np.unique(spaced.round().astype(np.intp))


Job = tuple[int, Mapping[str, Any] | Sequence[Check]]
"""A cell's index, and either the options of one run, such as its seed, or stored runs to check."""


class Jobs:
    """The function that a pool runs. A run gives its row, and checks give the keys that hold."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        # The strategies are instances by now, so a worker needs no plugin's file.
        self._cells = [(c.goal, c.config.model_copy(update={"plugins": ()})) for c in cells]

    def __call__(self, job: Job) -> dict[str, Any] | list[str]:
        index, work = job
        goal, config = self._cells[index]
        if isinstance(work, Mapping):
            return self._run(goal, config, work)
        return [check.key for check in work if check.holds(config)]

    @staticmethod
    def _run(goal: Goal, config: Config, options: Mapping[str, Any]) -> dict[str, Any]:
        started, seed = perf_counter(), options["seed"]
        try:
            loop = Loop(config.model_copy(update={**options, "keep_trials": False}))
            result = loop.run()
            row = _row(result, goal, loop.engine.snapshot().front)
            row["witnesses"] = as_table(loop.engine.whole_ledger().witnesses())
        except Exception as error:
            cause = str(error) if isinstance(error, PsokitError) else summarise(error)
            row = failed_row(seed, config.redact(cause))
            row["nfev"] = getattr(getattr(error, "result", None), "nfev", None)
        return row | {"seconds": perf_counter() - started}


def failed_row(seed: int, message: str) -> dict[str, Any]:
    known = {"seed": seed, "failed": True, "success": False, "feasible": False}
    return dict.fromkeys(COLUMNS) | known | {"message": message, "versions": _versions()}


def _row(result: Result, goal: Goal, front: FrontSoFar | None) -> dict[str, Any]:
    history, budget = result.history, result.config.max_evaluations or result.nfev
    hits = error = None
    noise = {} if result.fun_error is None else {"is_mean": True}
    if goal.optimum is not None:
        errors = np.where(history.violation == 0, goal.sign * (history.fun - goal.optimum), np.inf)
        hits = _first_at_or_below(np.fmin(errors, np.inf), TARGETS * goal.precision, history)
        error = goal.sign * (result.fun - goal.optimum) if result.feasible else None
    packages = (name for part in strategies_in(result.config) for name in part.recorded_packages)
    shared = ("seed", "success", "feasible", "violation", "nfev", "nit", "message")
    return {name: getattr(result, name) for name in shared} | {
        "fun": result.fun if front is None else None,
        "failed": not np.isfinite(result.fun).all(),
        "error": error,
        "evaluations_to_target": hits and hits[-1],
        "failures": result.failures.count,
        "x": plain(result.x),
        "history": (_thinned(history, budget) if front is None else as_history(front)) | noise,
        "hits": hits,
        "versions": _versions(*packages),
    }


def _first_at_or_below(errors: Floats, levels: Floats, history: History) -> list[int | None]:
    evaluations = [*history.evaluations.tolist(), None]
    return [evaluations[row] for row in np.searchsorted(-errors, -levels).tolist()]


def _thinned(history: History, budget: int) -> dict[str, list[Any]]:
    """The last row at or before each mark, from the first feasible one on."""
    evaluations = history.evaluations
    rows = np.unique(np.searchsorted(evaluations, marks(budget), side="right") - 1)
    rows = rows[rows >= 0]
    rows = rows[(history.violation[rows] == 0) & np.isfinite(history.fun[rows])]
    return {"evaluations": evaluations[rows].tolist(), "fun": history.fun[rows].tolist()}


@cache
def _versions(*others: str) -> dict[str, str]:
    packages = {name: version(name) for name in ("psokit", "numpy", "scipy", *others)}
    return packages | {"python": platform.python_version(), "machine": platform.machine()}
