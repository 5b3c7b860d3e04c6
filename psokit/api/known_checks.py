"""Whether the values of `known` rows hold for this run's objective."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from psokit.arrays import Floats, Indices
from psokit.config.plan import Plan
from psokit.evaluation.evidence import Evidence
from psokit.options.base import normal_name
from psokit.problem import columns
from psokit.problem.trials import Trials
from psokit.storage.changes import Watch
from psokit.storage.fingerprint import Fingerprint
from psokit.storage.sheets import NOTES, Sheet

_MOST_SHARE = 0.6  # of the budget, which only noise or a disagreement ever needs
_ROWS_FOR_A_CHECK = 10  # known rows, and evaluations of the budget, for each beyond the first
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
    plan: Plan, sheet: Sheet, known: Trials, order: Indices, evidence: Evidence | None
) -> Verdict:
    """`order` has the usable rows, from best to worst. The best gains its further outputs."""
    if name := _dropped_variable(plan, sheet):
        return Verdict(f"their values depend on {name!r}, which is no variable of this run")
    if evidence is None:
        return Verdict()
    budget, fresh = plan.config.max_evaluations or math.inf, list[Trials]()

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
        look = replace(evidence, evaluate=evaluate)
        doubt = look.disagreement(known[order[:1]], ordinary)
        changes = watch.changes()
        if not doubt and further and (changes or sheet.origin is None or not sheet.origin.method):
            doubt = look.disagreement(known[order[[len(order) // 2, -1][:further]]], ordinary)
    except _Unaffordable:
        doubt, changes = "a fresh value differs, and the budget is too small to tell why", None
    if not doubt and changes and (changes.data or plan.config.objectives):
        doubt = str(changes)
    if known.info is None and fresh[0].info is not None:
        known.info = np.full(len(known), None)
        known.info[order[0]] = fresh[0].info[0]
    checks = Trials.join(fresh)
    checks.judge = max((each.judge for each in fresh), key=lambda judge: judge.widths is not None)
    checks.residuals = None
    other = None if doubt else _possible_variable(plan, sheet)
    reason = f"The column {other!r} may be a variable that this run lacks" if other else None
    return Verdict(doubt, _EDITED if changes and not doubt else reason, checks)


def _dropped_variable(plan: Plan, sheet: Sheet) -> str | None:
    """In one of our own tables the variables stand between the id and the values."""
    names = [name for name, _ in sheet.columns]
    first_value = columns.objective_columns(plan.space, list(plan.config.signs))[0]
    if not {"id", first_value, "feasible", "status"} <= set(names):
        return None
    own = {*columns.variable_columns(plan.space), *plan.config.signs}
    for name, cells in sheet.columns[names.index("id") + 1 : names.index(first_value)]:
        if name not in own and len({str(cell) for cell in cells}) > 1:
            return name
    return None


def _possible_variable(plan: Plan, sheet: Sheet) -> str | None:
    """In anyone's table, a column that varies and stands before the values may be one."""
    values = {*map(normal_name, columns.objective_columns(plan.space, list(plan.config.signs)))}
    own = [*columns.variable_columns(plan.space), *plan.space.labels]
    own += [*columns.FIXED, *columns.constraint_stems(plan.config.constraints)]
    for name, cells in sheet.columns:
        if normal_name(name) in values:
            break
        is_own = normal_name(name.partition("[")[0]) in map(normal_name, own) or name in own
        if name and not (is_own or NOTES.search(name)) and len(set(map(str, cells))) > 1:
            return name
    return None
