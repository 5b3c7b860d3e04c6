"""Reading the rows of `known`: their points, their values and their constraints."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from psokit.arrays import Floats, Indices, Mask
from psokit.config.model import Known
from psokit.config.plan import Plan
from psokit.errors import ConfigError, suggest
from psokit.evaluation.scoring import Scorer
from psokit.problem import columns
from psokit.problem.judge import Judge
from psokit.problem.measured import Measured, half_units
from psokit.problem.table import Table
from psokit.problem.trials import Results, Trials
from psokit.storage.other_tables import other_names, with_defaults, with_our_names
from psokit.storage.points import RENAMING, read_points
from psokit.storage.sheets import Sheet, is_blank, read_sheet, sheet_of
from psokit.storage.stored_run import read_run

_NO_RESULT = ("failed", "unusable")


@dataclass(frozen=True)
class KnownRows:
    plan: Plan
    sheet: Sheet
    points: Measured
    values: Floats
    is_untried: Mask
    """Which rows have no values since they are still to be tried."""

    @classmethod
    def read(cls, plan: Plan) -> KnownRows:
        sheet = _as_sheet(plan)
        values, is_untried = _read_values(sheet, plan)
        statuses = [str(cell).lower() for cell in _own_column(sheet, plan, "status")]
        is_pruned = np.equal(statuses, "pruned") if statuses else is_untried
        has_result = np.isfinite(values).any(axis=1) & ~is_pruned
        points = read_points(sheet, plan.space, range(len(sheet)), are_needed=has_result)
        for row in np.flatnonzero(is_pruned).tolist():
            points.faults[row], points.written[row] = "it was pruned, so has no last value", np.nan
        return cls(plan, sheet, points, values, is_untried)

    def trials(self, rows: Indices, scorer: Scorer, names: Sequence[str] = ()) -> Trials:
        """Rows within the space. `names` are those of an `Outcome`'s constraints, if known."""
        sheet, config = self.sheet, self.plan.config
        results = self._results(rows, scorer, names or self._outcome_names())
        if sheet.outputs:
            own = {name.removeprefix("info."): sheet.require(name) for name in sheet.outputs}
            infos = [{k: v[row] for k, v in own.items() if not is_blank(v[row])} for row in rows]
            results.info = np.fromiter(infos, dtype=object)
        judge = Judge(config.signs, config.constraints, self.plan.space.has_decimal_steps)
        trials = Trials(np.arange(-len(rows), 0), self.points.position[rows], judge).fill(results)
        statuses, causes = (_own_column(sheet, self.plan, name) for name in ("status", "cause"))
        trials.causes = {
            key: "it failed" if is_blank(causes[row]) else str(causes[row])
            for key, row in zip(trials.ids.tolist(), rows, strict=True)
            if str(statuses[row]).lower() == "failed" and np.isnan(self.values[row]).any()
        }
        return trials

    def outside(self, rows: Indices, judge: Judge) -> Trials:
        """Rows as they were written. No constraint's function is called beyond the space."""
        trials = Trials(np.arange(len(rows)) - 2**40, self.points.written[rows], judge)
        trials.values = self.values[rows]
        if names := judge.names:
            trials.constraints = np.full((len(rows), len(names)), np.nan)
            tables = self._stored_tables(rows, judge.outcome_names)
            places = np.split(trials.constraints, np.cumsum(judge.widths or ())[:-1], axis=1)
            for table, own in zip(tables, places, strict=True):
                own[:] = table if table.shape == own.shape else np.nan
        return trials

    def _results(self, rows: Indices, scorer: Scorer, names: Sequence[str]) -> Results:
        """A function is called if it has no columns, or if there is no objective to check by."""
        values, points = self.values[rows], self.points
        usable: Any = np.isfinite(values).all(axis=1)
        tables = self._stored_tables(rows, names)
        if not usable.any() or not (tables[1:] or tables[-1].size):
            return Results(values)
        is_trusted = scorer.has_objective and np.array_equal(
            points.position[rows], points.written[rows]
        )
        for index, constraint in enumerate(self.plan.config.constraints):
            if constraint.output is not None and not tables[index].size:
                self.sheet.require(constraint.output)
            elif constraint.output is None and not (is_trusted and tables[index].size):
                fresh = scorer.constraints_at(points.position[rows[usable]], index)
                assert fresh is not None
                tables[index] = np.full((len(rows), fresh.shape[1]), np.nan)
                tables[index][usable] = fresh
        whole = np.where(usable[:, None], np.hstack(tables), np.nan)
        widths = tuple(table.shape[1] for table in tables)
        return Results(values, whole, widths, names=tuple(names) if widths[-1] else ())

    def _stored_tables(self, rows: Indices, names: Sequence[str]) -> list[Floats]:
        """The columns of each `Constraint`, and last those of an `Outcome`'s constraints."""
        config, tables = self.plan.config, []
        *stems, outcome = columns.constraint_stems(config.constraints)
        for constraint, stem in zip(config.constraints, stems, strict=True):
            if (output := constraint.output) in config.signs:
                tables.append(self.values[rows][:, [[*config.signs].index(output)]])
                continue
            table = self._table(rows, stem, self._cells_of(stem) or self._cells_of(output))
            if output is not None and constraint.equals is not None and table.size:
                is_met = np.abs(table - constraint.equals) <= half_units(table)
                table = np.where(is_met, constraint.equals, table)
            tables.append(table)
        named = [cells for name in names for cells in self._cells_of(name)]
        found = named if names and len(named) == len(names) else self._cells_of(outcome)
        return [*tables, self._table(rows, outcome, found)]

    def _table(self, rows: Indices, name: str, found: list[Sequence[Any]]) -> Floats:
        table = [[self.sheet.number(cells[row], row, name) for row in rows] for cells in found]
        return np.array(table, dtype=np.float64).reshape(len(table), len(rows)).T

    def _cells_of(self, stem: str | None) -> list[Sequence[Any]]:
        plan, sheet = self.plan, self.sheet
        taken = {*columns.variable_columns(plan.space), *columns.FIXED, *value_columns(plan)}

        def find(name: str) -> Sequence[Any] | None:
            prefixed = sheet.find(f"constraint.{name}") or sheet.find(f"info.{name}")
            return prefixed or (None if name in taken else sheet.find(name, taken))

        if stem is None:
            return []
        found = list(takewhile(bool, (find(f"{stem}[{index}]") for index in count())))
        return list(filter(None, found or [find(stem)] * (stem != columns.OUTCOME)))

    def _outcome_names(self) -> list[str]:
        """In a run's own table, whatever else stands between the values and `feasible`."""
        names, last = [name for name, _ in self.sheet.columns], value_columns(self.plan)[-1]
        if not {last, "feasible", "status"} <= set(names):
            return []
        stems = columns.constraint_stems(self.plan.config.constraints)
        between = names[names.index(last) + 1 : names.index("feasible")]
        own = [n for n in between if n.removeprefix("constraint.").partition("[")[0] not in stems]
        return own if self.sheet.origin is not None and own == sorted(own) else []


def value_columns(plan: Plan) -> list[str]:
    return columns.objective_columns(plan.space, list(plan.config.signs))


def source_of(known: Any) -> Any:
    return known.table if isinstance(known, Known) else known


def _as_sheet(plan: Plan) -> Sheet:
    config, source = plan.config, source_of(plan.config.known)
    known = config.known if isinstance(config.known, Known) else Known(table=source)
    variables, values = columns.variable_columns(plan.space), value_columns(plan)
    spelt = dict(zip(plan.space.labels, variables, strict=True))
    for name in known.defaults.keys() - spelt.keys():
        raise ConfigError(f"there is no such variable. {suggest(name, spelt)}", f"defaults.{name}")
    if isinstance(source, Path) and not (source.is_dir() or source.suffix == ".npz"):
        expected = [*values, *variables, *known.columns.values(), *other_names(variables)]
        sheet = read_sheet(source, expected)
    elif isinstance(source, Path):
        sheet = _from_run(source)
    elif isinstance(source, Table):
        sheet = _from_table(source, "the table")
    else:
        sheet = sheet_of(source, "the DataFrame")
    spelt = dict(zip(config.signs, values, strict=True)) | (spelt | {"fun": "fun"})
    _refuse_misspelt(known.columns, [*spelt, *variables, *values], plan)
    names = {spelt.get(ours, ours): theirs for ours, theirs in known.columns.items()}
    sheet = with_our_names(sheet, names, variables, values)
    sheet.is_computed |= {"id", "feasible", "status"} <= {name for name, _ in sheet.columns}
    return with_defaults(sheet, {spelt[name]: value for name, value in known.defaults.items()})


def _refuse_misspelt(names: Iterable[str], usual: list[str], plan: Plan) -> None:
    """Any other name may be an output's, so only one that is near a usual one is refused."""
    constraints = plan.config.constraints
    own = {*usual, *columns.FIXED, *columns.constraint_stems(constraints)}
    own |= {each.output for each in constraints if each.output}
    for name in set(names) - own:
        if get_close_matches(name, usual, cutoff=0.7):
            raise ConfigError(f"there is no such column. {suggest(name, usual)}", f"columns.{name}")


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
        if few.constraints is not None:
            limited = zip(few.judge.names, few.constraints.T, strict=True)
            found |= {name: cells for name, cells in limited if name in few.judge.outputs}
    return replace(sheet_of(found, str(place)), origin=run.origin, is_computed=True)


def _own_column(sheet: Sheet, plan: Plan, name: str) -> Sequence[Any]:
    return sheet.find(name, columns.variable_columns(plan.space)) or [""] * len(sheet)


def _read_values(sheet: Sheet, plan: Plan) -> tuple[Floats, Mask]:
    """Each row's values, and whether it has none because it is still to be tried."""
    own, table = columns.variable_columns(plan.space), []
    for column in value_columns(plan):
        cells = sheet.find(column, own)
        if cells is None and any(sheet.columns_besides([*own, *plan.space.labels])):
            cells = sheet.require(column, own, RENAMING)  # another may be meant as the cost
        table.append(
            [sheet.number(c, row, column) for row, c in enumerate(cells or [None] * len(sheet))]
        )
    read = list(zip(*table, strict=True))
    for row, values in enumerate(read):
        if None in values and any(value is not None for value in values):
            raise ConfigError(f"{sheet.place(row)} has values for only some of the objectives")
    is_untried = [
        values[0] is None and str(status).lower() not in _NO_RESULT
        for values, status in zip(read, _own_column(sheet, plan, "status"), strict=True)
    ]
    return np.array(table, dtype=np.float64).T, np.array(is_untried, dtype=bool)
