"""The sheet of a run by hand: its columns, and recording the results that are typed into it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from psokit.api.optimizer import Optimizer, Suggestion
from psokit.arrays import Floats
from psokit.cli.console import say
from psokit.engine.result import show_point
from psokit.errors import ConfigError
from psokit.problem.columns import objective_columns, variable_columns
from psokit.problem.given import encode, values_of
from psokit.problem.measured import MEASURING_ERROR, MOST_ROUNDING, Measured, place
from psokit.problem.notation import read_variables
from psokit.problem.outcome import Outcome
from psokit.problem.space import Space
from psokit.problem.table import as_cell, as_values
from psokit.storage.points import read_points
from psokit.storage.sheets import Sheet, is_blank, read_sheet


@dataclass
class Tally:
    recorded: int = 0
    corrected: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)
    """Why each row that was passed over holds nothing new."""


class ResultsSheet:
    """It compares sheets with the run as it stands when this is made."""

    def __init__(self, optimizer: Optimizer) -> None:
        self._optimizer, result = optimizer, optimizer.result()
        config, self._has_table = result.config, result.has_trials
        self._space = space = Space(read_variables(config.space))
        self._variables = variable_columns(space)
        self._objectives = objective_columns(space, list(config.signs))
        limited = dict.fromkeys(each.output for each in config.constraints)
        self._outputs = [name for name in limited if name and name not in config.signs]
        self._results = [*self._objectives, *self._outputs]
        self.columns = ["id", *self._variables, *self._results]
        self._pending = {each.id: each.x for each in optimizer.pending}
        self._recorded: dict[float, Floats] = {}  # by id
        self._ids, self._positions = np.empty(0, dtype=np.intp), np.empty((0, space.dimensions))
        if self._has_table and len(trials := result.trials):
            names = [f"info.{name}" if f"info.{name}" in trials else name for name in self._outputs]
            table = [
                trials[name] if name in trials else np.nan * trials["id"]
                for name in [*self._objectives, *names]
            ]
            self._ids = trials["id"]
            self._recorded = dict(zip(self._ids.tolist(), np.column_stack(table), strict=True))
            cells = [as_values(trials[name]) for name in self._variables]
            self._positions = place(space, cells).position
        self._identities = space.identities(self._positions)
        self._may_move = any(each.has_equality for each in config.constraints)

    def rows_for(self, suggestions: Sequence[Suggestion]) -> list[list[Any]]:
        blanks = [""] * len(self._results)
        return [
            [each.id, *map(as_cell, values_of(self._space, each.x, inactive="")), *blanks]
            for each in suggestions
        ]

    def record(self, path: Path, corrects: bool) -> Tally:
        """A sheet that is filled in bit by bit may repeat its earlier results."""
        sheet, tally = read_sheet(path, self.columns), Tally()
        ids = sheet.require("id", self._variables, ". For points of your own, leave it empty")
        columns = self._result_columns(sheet)
        rows = {row: self._results_in(sheet, columns, row) for row in range(len(sheet))}
        numbers = {row: sheet.number(ids[row], row, "id") for row in rows if rows[row] is not None}
        claimed, seen = {each for each in numbers.values() if each is not None}, set[float | None]()
        for row, number in numbers.items():
            with _blaming(sheet, row):
                if number is not None and number in seen:
                    raise ConfigError(f"the id {ids[row]} is repeated")
                seen.add(number)
                if number is None and (same := self._find(sheet, row, rows[row], claimed)):
                    claimed.add(same[0])
                    tally.repeated.append(f"{sheet.place(row)} has already been added")
                elif number not in self._recorded:
                    if number is None and corrects:
                        self._refuse_doubtful(sheet, row, claimed)
                    self._enter(sheet, row, number, rows[row])
                    tally.recorded += 1
                elif _agree(self._recorded[number], rows[row]):
                    tally.repeated.append(f"the point {ids[row]} has already been observed")
                else:
                    old = ", ".join(map(repr, self._recorded[number].tolist()))
                    if not corrects:
                        raise ConfigError(
                            f"the point {ids[row]} has already been observed, with {old}. To "
                            "replace that, give --correct"
                        )
                    self._enter(sheet, row, number, rows[row])
                    tally.corrected.append(f"Corrected the point {ids[row]}, which had {old}.")
        sheet.check_numbers()
        return tally

    def _refuse_doubtful(self, sheet: Sheet, row: int, claimed: set[float]) -> None:
        if same := self._find(sheet, row, None, claimed):
            raise ConfigError(
                f"its point already has a result. To correct that, give the row the id {same[0]}. "
                "To add a replicate, hand it in without --correct"
            )

    def _enter(self, sheet: Sheet, row: int, number: float | None, results: Any) -> None:
        optimizer, count = self._optimizer, len(self._objectives)
        cost = results[0] if count == 1 else results[:count]
        if self._outputs:
            cost = Outcome(cost, info=dict(zip(self._outputs, results[count:], strict=True)))
        if number is None:
            optimizer.add(self._space.point(self._point_in(sheet, row).position[0]), cost)
        elif number in self._recorded:
            self._check_point(
                sheet, row, self._space.point(self._positions[self._ids == number][0])
            )
            optimizer.correct(int(number), cost)
        else:
            if number in self._pending:
                self._check_point(sheet, row, self._pending[int(number)])
            optimizer.observe(int(number) if number.is_integer() else number, cost)  # type: ignore[arg-type]

    def holds_nothing_new(self, path: Path) -> bool:
        """Whether the run has all that a list of pending points holds."""
        sheet = read_sheet(path, self.columns)
        read = [sheet.find(name, self.columns) for name in self.columns]
        if any(any(cells) for _, cells in sheet.columns if not any(cells is each for each in read)):
            return False
        ids, columns = sheet.require("id", self.columns), self._result_columns(sheet)
        for row in range(len(sheet)):
            number, cells = sheet.number(ids[row], row, "id"), [c[row] for c in columns.values()]
            if number is not None and not any(cells):
                if number in self._pending:
                    self._check_point(sheet, row, self._pending[int(number)])
                continue
            if number in self._pending or not (all(cells) or "failed" in map(str.lower, cells)):
                return False
            results = self._results_in(sheet, columns, row)
            if results is None or (number is None and not self._find(sheet, row, results, set())):
                return False
            is_compared = number is not None and self._has_table
            if is_compared and not (
                number in self._recorded and _agree(self._recorded[number], results)
            ):
                return False
        return True

    def _result_columns(self, sheet: Sheet) -> dict[str, Sequence[Any]]:
        return {name: sheet.require(name, self._variables) for name in self._results}

    @staticmethod
    def _results_in(sheet: Sheet, columns: dict[str, Sequence[Any]], row: int) -> Any:
        """NaN if the row says "failed", and None until each result has a value."""
        cells = {name: column[row] for name, column in columns.items()}
        if "failed" in (str(cell).lower() for cell in cells.values()):
            return [math.nan] * len(cells)
        values = {name: sheet.number(cell, row, name) for name, cell in cells.items()}
        if missing := [name for name, value in values.items() if value is None]:
            if not all(map(is_blank, cells.values())):
                say(f"{sheet.place(row)} is left for later, since it has no {', '.join(missing)}.")
            return None
        return [*values.values()]

    def _find(self, sheet: Sheet, row: int, results: Any, besides: set[float]) -> list[int]:
        """The ids of the trials at a row's point, and with these results if any are given."""
        space, points = self._space, self._point_in(sheet, row)
        apart = np.abs(self._identities - space.identities(points.position))
        moved = 1.5 * points.rounding * self._may_move  # onto an equality
        is_there = (apart <= moved + 1e-12 * space.span).all(axis=1)
        ids = [each for each in self._ids[is_there].tolist() if each not in besides]
        return [each for each in ids if results is None or _agree(self._recorded[each], results)]

    def _point_in(self, sheet: Sheet, row: int, default: list[Any] | None = None) -> Measured:
        if (points := read_points(sheet, self._space, [row], default)).faults:
            raise ConfigError(f"its point is outside the space, since {points.faults[0]}")
        return points

    def _check_point(self, sheet: Sheet, row: int, suggested: Any) -> None:
        """Catch a sheet in which only some columns were sorted."""
        space = self._space
        given = self._point_in(sheet, row, values_of(space, suggested))
        apart = np.abs(encode(space, space.point(given.position[0])) - encode(space, suggested))[0]
        allowed = np.clip(given.rounding[0] / space.span, MEASURING_ERROR, MOST_ROUNDING)
        if (apart > np.where(space.levels == 0, allowed * space.span, 0)).any():
            raise ConfigError(
                f"its id was suggested for {show_point(suggested)}. If you tried another point, "
                "clear the id"
            )


@contextmanager
def _blaming(sheet: Sheet, row: int) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        where = "" if error.cause.startswith(sheet.source) else f"{sheet.place(row)}: "
        raise ConfigError(f"{where}{error.cause}. Nothing was recorded") from None


def _agree(recorded: Any, typed: Any) -> bool:
    return np.allclose(recorded, typed, rtol=1e-12, atol=0, equal_nan=True)
