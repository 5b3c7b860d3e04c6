"""Whether the values of `known` rows hold for this run's objective."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from psokit.api.known_rows import KnownRows
from psokit.arrays import Floats, Indices
from psokit.config.plan import Plan
from psokit.evaluation.evidence import Evidence
from psokit.evaluation.scoring import Scorer
from psokit.options.base import normal_name
from psokit.problem import columns
from psokit.problem.measured import half_units
from psokit.problem.trials import Trials
from psokit.storage.changes import Watch
from psokit.storage.fingerprint import Fingerprint
from psokit.storage.sheets import NOTES, Sheet

_MOST_SHARE = 0.6  # of the budget, which only noise or a disagreement ever needs
_ROWS_FOR_A_CHECK = 10  # known rows, and evaluations of the budget, for each beyond the first
_MOST_ROUNDING = 0.005  # of a range: a rounder number is a setting, and so is exact
_EDITED = "The code has been edited since"


@dataclass(frozen=True)
class Verdict:
    doubt: str | None = None
    """Why the values are of no use."""
    caution: str | None = None
    """Why they may guide the search, but stand in for no evaluation."""
    checks: Trials | None = None
    """The evaluations that it took."""


class _Unaffordable(Exception):
    pass


def check_known(
    table: KnownRows, rows: Indices, known: Trials, scorer: Scorer, evidence: Evidence | None
) -> tuple[Trials, Indices, Verdict]:
    """The trials in these rows, the usable ones from best to worst, and the verdict on them."""
    order = _usable_in_order(known)
    if not len(order) or not table.plan.config.verify:
        return known, order, Verdict()
    fresh = list[Trials]()
    verdict = _check(table, rows, known, order, evidence, fresh)
    if verdict.doubt and fresh and (names := fresh[0].judge.outcome_names):
        named = table.trials(rows, scorer, names)  # only now is it known which columns to read
        if named.judge.widths != known.judge.widths:
            known, order = named, _usable_in_order(named)
            verdict = _check(table, rows, known, order, evidence, fresh)
    return known, order, verdict


def _usable_in_order(known: Trials) -> Indices:
    if (feasibility := known.judge.feasibility) is not None:
        feasibility.calibrate(feasibility.sizes_of_given(known.excess))
    return known.order[: np.count_nonzero(known.cost < np.inf)]


def _check(
    table: KnownRows,
    rows: Indices,
    known: Trials,
    order: Indices,
    evidence: Evidence | None,
    fresh: list[Trials],
) -> Verdict:
    """It appends its evaluations to `fresh`. The rows that it checks take on their results."""
    plan, sheet = table.plan, table.sheet
    if name := _dropped_variable(plan, sheet):
        return Verdict(f"their values depend on {name!r}, which is no variable of this run")
    if evidence is None:
        return Verdict()
    budget = plan.config.max_evaluations or math.inf

    def evaluate(position: Floats) -> Trials:
        if sum(map(len, fresh)) + len(position) > max(_MOST_SHARE * budget, 1):
            raise _Unaffordable
        first = sum(map(len, fresh))
        fresh.append(evidence.evaluate(position).renumber(first))
        return fresh[-1]

    watch = Watch(sheet.origin or Fingerprint(), plan.config)
    is_same = sheet.origin is not None and sheet.origin.method and not watch.suspected
    further = 0 if is_same else int(min(len(order), budget)) // _ROWS_FOR_A_CHECK
    ordinary = known[order[[len(order) // 2]]] if len(order) > 2 else None
    try:
        look = replace(evidence, evaluate=evaluate, rounding=_rounding(table, rows, known))
        doubt = look.disagreement(known[order[:1]], ordinary)
        changes = watch.changes()
        if not doubt and further and (changes or sheet.origin is None or not sheet.origin.method):
            doubt = look.disagreement(known[order[[len(order) // 2, -1][:further]]], ordinary)
    except _Unaffordable:
        doubt, changes = "a fresh value differs, and the budget is too small to tell why", None
    if not doubt and changes and (changes.data or plan.config.objectives):
        doubt = str(changes)
    checks = Trials.join(fresh)
    checks.judge = max((each.judge for each in fresh), key=lambda judge: judge.widths is not None)
    checks.residuals = None
    if not doubt:
        _take_fresh_results(known, order[[0, len(order) // 2, -1]], checks)
    other = None if doubt else _possible_variable(plan, sheet)
    reason = f"The column {other!r} may be a variable that this run lacks" if other else None
    return Verdict(doubt, _EDITED if changes and not doubt else reason, checks)


def _rounding(
    table: KnownRows, rows: Indices, known: Trials
) -> Callable[[Trials], tuple[Floats, Floats]]:
    points, results = table.points, np.array(known.rows())
    slack = np.column_stack([half_units(column) for column in results.T])
    steps = np.minimum(points.rounding, _MOST_ROUNDING * table.plan.space.span)
    steps = (steps + np.abs(points.position - points.written))[rows]
    if table.sheet.origin is not None:  # it has never been written down
        slack, steps = 0 * slack, 0 * steps
    return lambda trial: (steps[trial.ids.item()], slack[trial.ids.item()])


def _take_fresh_results(known: Trials, checked: Indices, checks: Trials) -> None:
    """They are exact, and have any further outputs. A point that had to be repeated is noisy."""
    for row in checked.tolist():
        if (same := checks[(checks.position == known.position[row]).all(axis=1)]).size == 1:
            known.put(slice(row, row + 1), same, slice(1))
        if same and same.info is not None:
            known.info = np.full(len(known), None) if known.info is None else known.info
            known.info[row] = known.info[row] or same.info[0]


def _dropped_variable(plan: Plan, sheet: Sheet) -> str | None:
    """In one of our own tables the variables stand between the id and the values."""
    names = [name for name, _ in sheet.columns]
    first_value = columns.objective_columns(plan.space, list(plan.config.signs))[0]
    variables = sheet.columns[: sheet.variables]
    if {"id", first_value, "feasible", "status"} <= set(names):
        variables = sheet.columns[names.index("id") + 1 : names.index(first_value)]
    own = {*columns.variable_columns(plan.space), *plan.config.signs}
    for name, cells in variables:
        if name not in own and len({str(cell) for cell in cells}) > 1:
            return name
    return None


def _possible_variable(plan: Plan, sheet: Sheet) -> str | None:
    """In anyone's table, a column that varies and stands before the values may be one."""
    values = {*map(normal_name, columns.objective_columns(plan.space, list(plan.config.signs)))}
    own = [*columns.variable_columns(plan.space), *plan.space.labels]
    own += [*columns.FIXED, *columns.constraint_stems(plan.config.constraints)]
    own += [each.output for each in plan.config.constraints if each.output]
    for name, cells in sheet.columns:
        if normal_name(name) in values:
            break
        is_own = normal_name(name.partition("[")[0]) in map(normal_name, own) or name in own
        if name and not (is_own or NOTES.search(name)) and len(set(map(str, cells))) > 1:
            return name
    return None
