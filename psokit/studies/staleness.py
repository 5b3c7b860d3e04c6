"""Finding the stored runs that still hold for a cell.

They must have been made with the cell's options, strategies, code and data. Its objective must also
still give their results, which is checked by evaluating some of their points again.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from psokit.comparison import Goal
from psokit.config.algorithm import Role
from psokit.config.model import Config, options_for
from psokit.config.resolve import make_plan
from psokit.errors import ConfigError, ObjectiveError
from psokit.evaluation.evaluator import Evaluator
from psokit.evaluation.evidence import Evidence
from psokit.evaluation.scoring import Scorer
from psokit.problem.given import encode
from psokit.problem.judge import Judge
from psokit.problem.space import Space
from psokit.problem.trials import Results, Trials
from psokit.storage.changes import Watch
from psokit.storage.fingerprint import changed_options
from psokit.storage.migrations import as_format_1_had
from psokit.studies.store import Store, StoredCell
from psokit.studies.study import Cell

_SHARE = 0.005  # of the stored evaluations, to spend on checking them

# The objective's arguments are in its fingerprint, and a backend changes no result.
_COMPARED = {*options_for(Role.PROBLEM), *options_for(Role.ALGORITHM), "max_evaluations"} - {
    *("args", "paths", "backend")
}


@dataclass(frozen=True)
class Check:
    """Stored runs to be checked against a cell's objective, wherever that can be evaluated."""

    key: str
    runs: Sequence[Mapping[str, Any]]
    is_suspect: bool
    """Whether the code or the data seem to differ from those that made the runs."""
    as_stored: Mapping[str, Any]
    """Options in which the stored preset differs from today's, and is kept."""

    def adopted_by(self, cell: Cell) -> Cell:
        config = cell.config.model_copy(update=self.as_stored)
        return replace(cell, key=self.key, config=config, as_stored=self.as_stored)

    def holds(self, config: Config) -> bool:
        if not self.runs:
            return not self.is_suspect  # they all failed, and an edit may have mended that
        plan = make_plan(config)
        with closing(Evaluator(config, Scorer(plan))) as evaluator:
            evaluator.open()
            is_bare = self.runs[0]["witnesses"] is None
            evaluate = partial(evaluator.evaluate, repair=plan.repair)
            evidence = Evidence(
                (lambda x: _values_alone(evaluate(x))) if is_bare else evaluate,
                plan.space,
                config.noisy is True,
            )
            try:
                judge = Judge(plan.config.signs, config.constraints)
                ordinary = None if is_bare else _as_trials(self.runs[0], plan.space, judge)[-1:]
                stored = self._witnesses(plan.space, judge)
                return not evidence.disagreement(stored, ordinary)
            except (ObjectiveError, ConfigError):
                return False

    def _witnesses(self, space: Space, judge: Judge) -> Trials:
        """The best of as many runs as it can afford."""
        affordable = max(int(_SHARE * sum(run["nfev"] for run in self.runs)), 1)
        step = -(-len(self.runs) // affordable)
        parts = [_as_trials(run, space, judge) for run in self.runs[::step]]
        if self.runs[0]["witnesses"] is None:
            parts = list(map(_values_alone, parts))
        return Trials.join([part[:1] for part in parts])


def as_table(witnesses: Trials | None) -> dict[str, Any] | None:
    """A run's witnesses, as JSON can hold them."""
    if witnesses is None:
        return None
    arrays = {name: getattr(witnesses, name) for name in ("position", "values", "constraints")}
    table = {name: array.tolist() for name, array in arrays.items() if array is not None}
    return table | {"widths": witnesses.judge.widths}


def _as_trials(run: Mapping[str, Any], space: Space, judge: Judge) -> Trials:
    if (table := run["witnesses"]) is None:  # release 0.1.0 kept only the answer
        trials = Trials(0, encode(space, run["x"]), judge)
        trials.values = np.array([[run["fun"]]], dtype=np.float64)
        return trials
    constraints = np.array(table["constraints"]) if "constraints" in table else None
    results = Results(np.array(table["values"]), constraints, tuple(table["widths"]))
    return Trials(0, np.array(table["position"]), judge).fill(results)


def _values_alone(trials: Trials) -> Trials:
    trials.constraints = None
    return trials


def checks_for(cell: Cell, store: Store) -> list[tuple[Check, Watch]]:
    """One for each set of stored runs that has the cell's options and strategies."""
    checks = []
    for stored in store.earlier(cell):
        earlier = as_format_1_had(
            stored.config, cell.config.model_dump(include={"restart", "initializer", "opening"})
        )
        as_stored = {key: value for key, value in earlier.items() if key not in cell.given}
        if _is_same_cell(stored, replace(cell, config=cell.config.model_copy(update=as_stored))):
            watch, runs = Watch(stored.fingerprint, cell.config), store.testimony(stored.key)
            checks.append((Check(stored.key, runs, bool(watch.suspected), as_stored), watch))
    return sorted(checks, key=lambda pair: pair[0].is_suspect)


def _is_same_cell(stored: StoredCell, cell: Cell) -> bool:
    return (
        Goal(**stored.goal, front=cell.goal.front) == cell.goal
        and not changed_options(stored.config, cell.config, _COMPARED)
        and not stored.fingerprint.changed_strategies(cell.fingerprint)
    )
