"""`known=`: starting a run from earlier evaluations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from psokit.api.known_checks import Verdict, check_known
from psokit.arrays import Floats, Indices
from psokit.config.assembly import Start
from psokit.config.plan import Plan
from psokit.errors import ConfigError, counted
from psokit.evaluation.evidence import Evidence
from psokit.evaluation.scoring import Scorer
from psokit.options.base import explained
from psokit.problem import columns
from psokit.problem.judge import Judge
from psokit.problem.table import Table
from psokit.problem.trials import Results, Trials
from psokit.storage.digests import data_digest
from psokit.storage.points import read_points
from psokit.storage.sheets import Sheet, is_blank, read_sheet, sheet_of
from psokit.storage.stored_run import read_run

_NO_RESULT = ("failed", "unusable")


def start_from_known(plan: Plan, scorer: Scorer, evidence: Evidence | None) -> Start:
    with explained(key="known"):
        sheet = _as_sheet(plan.config.known, plan)
        position, inside = read_points(sheet, plan.space, range(len(sheet)))
        values, is_untried = _read_values(sheet, plan)
        rows = np.flatnonzero(inside & ~is_untried)
        known = _read_trials(sheet, plan, scorer, position, values, rows) if len(rows) else None
        sheet.check_numbers()
    untried = _distinct(position[inside & is_untried], position[rows], plan)
    left_out = f", and left out {len(sheet) - inside.sum():,} outside the space" * (not all(inside))
    remark = f"It began with {counted(len(rows), 'known point')}{left_out}."

    order = rows[:0] if known is None else _usable_in_order(known)
    verdict = Verdict()
    if known and len(order) and plan.config.verify:
        verdict = check_known(plan, sheet, known, order, evidence)
    if verdict.doubt:
        known, remark = None, f"Only the known positions were used, since {verdict.doubt}."
    elif verdict.caution:
        remark += f" {verdict.caution}, so their values only guided the search."
    if verdict.checks:
        remark += f" Checking them took {counted(len(verdict.checks), 'evaluation')}."
    return Start(
        _starting_points(plan, untried, position[rows[order]]),
        remark,
        _digest(position, values),
        known,
        untried if len(untried) else None,
        verdict.checks,
        bool(verdict.caution),
    )


def is_other_known(plan: Plan, digest: str | None) -> bool:
    """Whether a resume is given rows that its run did not begin with. It needs none."""
    source = plan.config.known
    if source is None or (digest and isinstance(source, Path) and not source.exists()):
        return False
    with explained(key="known"):
        sheet = _as_sheet(source, plan)
        position, _ = read_points(sheet, plan.space, range(len(sheet)))
        return _digest(position, _read_values(sheet, plan)[0]) != digest


def _digest(position: Floats, values: Floats) -> str:
    table = np.nan_to_num(np.column_stack((position, values)))
    return data_digest(sorted([f"{number:.9g}" for number in row] for row in table.tolist()))


def _usable_in_order(known: Trials) -> Indices:
    """The rows, from best to worst."""
    if (feasibility := known.judge.feasibility) is not None:
        feasibility.calibrate(feasibility.sizes_of_given(known.excess))
    return known.order[: np.count_nonzero(known.cost < np.inf)]


def _as_sheet(source: Any, plan: Plan) -> Sheet:
    if isinstance(source, Path) and not (source.is_dir() or source.suffix == ".npz"):
        return read_sheet(source, [*_value_columns(plan), *columns.variable_columns(plan.space)])
    if isinstance(source, Path):
        return _from_run(source)
    if isinstance(source, Table):
        return _from_table(source, "the table")
    return sheet_of(source, "the DataFrame")


def _from_table(table: Table, source: str) -> Sheet:
    sheet = sheet_of({name: table[name] for name in table.columns}, source)
    if "seconds" in table:
        sheet.outputs = table.columns[table.columns.index("seconds") + 1 :]
    sheet.origin = table.origin
    return sheet


def _from_run(place: Path) -> Sheet:
    run = read_run(place)
    if run.result.has_trials:
        return _from_table(run.result.trials, str(place))
    if run.result.config.objectives and len(run.result.front):
        return _from_table(run.result.front, str(place))
    if (few := run.witnesses) is None:
        raise ConfigError(f"{place} holds no usable point")
    found, _ = columns.variable_table(run.space, few.position)  # its best, and a couple of others
    if not (few.judge.widths or [0])[-1]:  # an `Outcome`'s constraints need a new evaluation
        names = columns.objective_columns(run.space, few.judge.objectives)
        found |= zip(names, few.values.T, strict=True)
    return replace(sheet_of(found, str(place)), origin=run.origin)


def _value_columns(plan: Plan) -> list[str]:
    return columns.objective_columns(plan.space, list(plan.config.signs))


def _read_values(sheet: Sheet, plan: Plan) -> tuple[Floats, Any]:
    """Each row's values, and whether it has none because it is still to be tried."""
    own, table = columns.variable_columns(plan.space), []
    for column in _value_columns(plan):
        cells = sheet.find(column, own)
        if cells is None and len([name for name, _ in sheet.columns if name]) > len(own):
            cells = sheet.require(column, own)  # another column may be meant as the cost
        table.append(
            [sheet.number(c, row, column) for row, c in enumerate(cells or [None] * len(sheet))]
        )
    read = list(zip(*table, strict=True))
    for row, values in enumerate(read):
        if None in values and any(value is not None for value in values):
            raise ConfigError(f"{sheet.place(row)} has values for only some of the objectives")
    statuses = sheet.find("status", own) or [""] * len(sheet)
    is_untried = [
        values[0] is None and str(status).lower() not in _NO_RESULT
        for values, status in zip(read, statuses, strict=True)
    ]
    return np.array(table, dtype=np.float64).T, np.array(is_untried, dtype=bool)


def _read_trials(
    sheet: Sheet, plan: Plan, scorer: Scorer, position: Floats, values: Floats, rows: Indices
) -> Trials:
    results = _with_constraints(sheet, plan, scorer, position, values, rows)
    if sheet.outputs:
        outputs = {name.removeprefix("info."): sheet.require(name) for name in sheet.outputs}
        infos = [{k: v[row] for k, v in outputs.items() if not is_blank(v[row])} for row in rows]
        results.info = np.fromiter(infos, dtype=object)
    judge = Judge(plan.config.signs, plan.config.constraints)
    trials = Trials(np.arange(-len(rows), 0), position[rows], judge).fill(results)
    own = columns.variable_columns(plan.space)
    statuses, causes = (sheet.find(name, own) or [""] * len(sheet) for name in ("status", "cause"))
    trials.causes = {
        key: "it failed" if is_blank(causes[row]) else str(causes[row])
        for key, row in zip(trials.ids.tolist(), rows, strict=True)
        if str(statuses[row]).lower() == "failed" and np.isnan(values[row]).any()
    }
    return trials


def _with_constraints(
    sheet: Sheet, plan: Plan, scorer: Scorer, position: Floats, values: Floats, rows: Any
) -> Results:
    """The results in these rows. A `Constraint` is evaluated if it has no columns, or if there is
    no objective to check the rows with.
    """
    taken = {*columns.variable_columns(plan.space), *columns.FIXED, *_value_columns(plan)}
    usable = np.isfinite(values[rows]).all(axis=1)
    *own, outcome = (
        _stored_values(sheet, stem, rows, taken)
        for stem in columns.constraint_stems(plan.config.constraints)
    )
    if not usable.any() or not (own or outcome.size):
        return Results(values[rows])
    if own and not (scorer.has_objective and all(table.size for table in own)):
        fresh = scorer.read_or_raise(position[rows[usable]], values[rows[usable]], are_costs=True)
        assert fresh.constraints is not None
        whole = np.full((len(rows), fresh.constraints.shape[1]), np.nan)
        whole[usable] = fresh.constraints
        own = np.split(whole, np.cumsum(fresh.widths[:-2]), axis=1)
    tables = [*own, outcome]
    whole = np.where(usable[:, None], np.hstack(tables), np.nan)
    return Results(values[rows], whole, tuple(table.shape[1] for table in tables))


def _stored_values(sheet: Sheet, stem: str, rows: Sequence[int], taken: set[str]) -> Floats:
    def find(name: str) -> Sequence[Any] | None:
        return sheet.find(f"constraint.{name}") or (
            None if name in taken else sheet.find(name, taken)
        )

    found = list(takewhile(bool, (find(f"{stem}[{index}]") for index in count())))
    if not found and stem != columns.OUTCOME:
        found = list(filter(None, [find(stem)]))
    table = [[sheet.number(cells[row], row, stem) for row in rows] for cells in found if cells]
    return np.array(table, dtype=np.float64).reshape(len(table), len(rows)).T


def _distinct(points: Floats, known: Floats, plan: Plan) -> Floats:
    """Each of the points once, in order, unless it is among the `known`."""
    rows = plan.space.first_rows(np.vstack((known, points))) - len(known)
    return points[rows[rows >= 0]]


def _starting_points(plan: Plan, untried: Floats, best: Floats) -> Floats | None:
    """Half a swarm at most starts at earlier points, which may all lie in one old valley."""
    size = plan.config.particles or 1
    given = best[:0] if plan.task.x0 is None else plan.task.x0
    earlier = _distinct(
        np.vstack((best[:1], untried[: size // 4], best[1 : 4 * size], untried)), given, plan
    )
    points = np.vstack((given, earlier[: min(-(-size // 2), max(size - len(given), 0))]))
    return points if len(points) else None
