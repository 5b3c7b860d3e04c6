"""`known=`: starting a run from earlier evaluations."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from psokit.arrays import Floats
from psokit.config.resolve import Plan, SwarmPlan
from psokit.engine.opening import Start
from psokit.errors import ConfigError, counted
from psokit.evaluation.evidence import Evidence
from psokit.evaluation.scoring import Scorer
from psokit.options.base import explained
from psokit.problem import columns
from psokit.problem.judge import Judge
from psokit.problem.table import Table
from psokit.problem.trials import Results, Trials
from psokit.storage.points import read_points
from psokit.storage.sheets import Sheet, read_sheet, sheet_of
from psokit.storage.stored_run import read_run

_NO_RESULT = ("failed", "unusable")


def start_from_known(plan: Plan, scorer: Scorer, evidence: Evidence | None) -> Start:
    with explained(key="known"):
        sheet = _as_sheet(plan.config.known, plan)
        position, inside = read_points(sheet, plan.space, range(len(sheet)))
        values, is_untried = _read_values(sheet, plan)
        rows = np.flatnonzero(inside & ~is_untried)
        results = _with_constraints(sheet, plan, scorer, position, values, rows)
        sheet.check_numbers()
    untried = _distinct(position[inside & is_untried], position[rows], plan)
    remark = f"It began with {counted(len(rows), 'known point')}"
    remark += (
        f", and left out {len(sheet) - inside.sum():,} outside the space."
        if not inside.all()
        else "."
    )

    known, best = (position[rows], results) if len(rows) else None, position[:0]
    if known is not None:
        trials = Trials(0, known[0], Judge(plan.sign, plan.config.constraints)).fill(results)
        trials.judge.calibrate(trials.excess, trials.cost)
        ranked = trials[trials.order]
        ranked = ranked[ranked.cost < np.inf]
        best = ranked.position
        if (
            evidence
            and len(ranked)
            and (doubt := evidence.disagreement(ranked[:1], len(rows), True))
        ):
            known, remark = None, f"Only the known positions were used, since {doubt}."
    return Start(
        _starting_points(plan, untried, best), remark, known, untried if len(untried) else None
    )


def _as_sheet(source: Any, plan: Plan) -> Sheet:
    if isinstance(source, Path) and not (source.is_dir() or source.suffix == ".npz"):
        return read_sheet(source, ["fun", *columns.variable_columns(plan.space)])
    if isinstance(source, Path):
        return _from_run(source)
    if isinstance(source, Table):
        return sheet_of({name: source[name] for name in source.columns}, "the table")
    return sheet_of(source, "the DataFrame")


def _from_run(place: Path) -> Sheet:
    run = read_run(place)
    if run.result.has_trials:
        table = run.result.trials
        return sheet_of({name: table[name] for name in table.columns}, str(place))
    if (few := run.witnesses) is None:
        raise ConfigError(f"{place} holds no usable point")
    names = columns.variable_columns(run.space)  # only its best and a couple of others were kept
    found = dict(zip(names, run.space.columns(few.position), strict=True))
    return sheet_of(found | {"fun": few.values[:, 0]}, str(place))


def _read_values(sheet: Sheet, plan: Plan) -> tuple[Floats, Any]:
    """Each row's value, and whether it has none because it is still to be tried."""
    own = columns.variable_columns(plan.space)
    cells = sheet.find("fun", own)
    if cells is None and len([name for name, _ in sheet.columns if name]) > len(own):
        cells = sheet.require("fun", own)  # another column may be meant as the cost
    read = [sheet.number(cell, row, "fun") for row, cell in enumerate(cells or [None] * len(sheet))]
    statuses = sheet.find("status", own) or [""] * len(sheet)
    is_untried = [
        value is None and str(status).lower() not in _NO_RESULT
        for value, status in zip(read, statuses, strict=True)
    ]
    return np.array(read, dtype=np.float64), np.array(is_untried, dtype=bool)


def _with_constraints(
    sheet: Sheet, plan: Plan, scorer: Scorer, position: Floats, values: Floats, rows: Any
) -> Results:
    """The results in these rows. A `Constraint` that has no columns is evaluated."""
    usable = np.isfinite(values[rows])
    *own, outcome = (
        _stored_values(sheet, stem, rows)
        for stem in columns.constraint_stems(plan.config.constraints)
    )
    if not usable.any() or not (own or outcome.size):
        return Results(values[rows, None])
    if not all(table.size for table in own):
        fresh = scorer.read_or_raise(position[rows[usable]], values[rows[usable]])
        assert fresh.constraints is not None
        whole = np.full((len(rows), fresh.constraints.shape[1]), np.nan)
        whole[usable] = fresh.constraints
        own = np.split(whole, np.cumsum(fresh.widths[:-2]), axis=1)
    tables = [*own, outcome]
    return Results(values[rows, None], np.hstack(tables), tuple(table.shape[1] for table in tables))


def _stored_values(sheet: Sheet, stem: str, rows: Sequence[int]) -> Floats:
    def find(name: str) -> Sequence[Any] | None:
        return sheet.find(f"constraint.{name}") or sheet.find(name)

    found = list(takewhile(bool, (find(f"{stem}[{index}]") for index in count())))
    if not found and stem != columns.OUTCOME:
        found = list(filter(None, [find(stem)]))
    table = [[sheet.number(cells[row], row, stem) for row in rows] for cells in found if cells]
    return np.array(table, dtype=np.float64).reshape(len(table), len(rows)).T


def _distinct(points: Floats, known: Floats, plan: Plan) -> Floats:
    """Each of the points once, in order, unless it is among the `known`."""
    seen, rows = set(plan.space.keys(known)), []
    for row, key in enumerate(plan.space.keys(points)):
        if key not in seen:
            seen.add(key)
            rows.append(row)
    return points[rows]


def _starting_points(plan: Plan, untried: Floats, best: Floats) -> Floats | None:
    """Half a swarm at most starts at earlier points, which may all lie in one old valley."""
    size = plan.searcher.particles if isinstance(plan.searcher, SwarmPlan) else 1
    given = best[:0] if plan.x0 is None else plan.x0
    earlier = _distinct(
        np.vstack((best[:1], untried[: size // 4], best[1 : 4 * size], untried)), given, plan
    )
    points = np.vstack((given, earlier[: min(-(-size // 2), max(size - len(given), 0))]))
    return points if len(points) else None
