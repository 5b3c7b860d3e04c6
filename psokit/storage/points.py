"""Finding a space's points in the columns of a sheet."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from unicodedata import normalize

import numpy as np

from psokit.arrays import Mask
from psokit.errors import ConfigError
from psokit.problem import columns
from psokit.problem.encoding import Coding
from psokit.problem.given import ABSENT
from psokit.problem.measured import Measured, place
from psokit.problem.space import Space
from psokit.problem.table import as_text
from psokit.problem.variables import Binary, Choice, Permutation, Subset, Variable
from psokit.storage.sheets import Sheet, is_blank

Reader = Callable[[Any, int], Any]
"""From a cell and its row to a value."""

RENAMING = ". If it has another name, give that in `columns`"
_FILLING = ". If it had a fixed value, give that in `defaults`"
_LISTS = (list, tuple, np.ndarray)
_FLAGS = {"true": 1, "false": 0}


def _variable_cells(sheet: Sheet, space: Space) -> list[Sequence[Any] | None]:
    """The column of each variable, if the sheet has it."""
    own = columns.variable_columns(space)
    taken = {*own, *columns.FIXED}
    found = [sheet.find(column, taken) for column in own]
    for index, name in enumerate(space.labels):
        if found[index] is None and name not in (own[index], "fun", "id"):  # as a person names it
            found[index] = sheet.find(name, taken)
    return found


def read_points(
    sheet: Sheet,
    space: Space,
    rows: Sequence[int],
    default: Sequence[Any] | None = None,
    are_needed: Mask | None = None,
) -> Measured:
    """The points in these rows.

    With a `default` value for each variable, cells and columns may be missing. So may cells in
    rows that are not needed, and those of a variable that may be inactive.
    """
    values, found = [], _variable_cells(sheet, space)
    remedy = f"{_FILLING}. To leave the row out, clear its result" * (are_needed is not None)
    for index, name in enumerate(columns.variable_columns(space)):
        variable, cells = space.variables[index], found[index]
        read = _reader(sheet, name, variable, space.codings[index])
        if cells is None and default is None and not variable.when:
            cells = sheet.require(name, remedy=(RENAMING + _FILLING) * (are_needed is not None))
        own = []
        for row in rows:
            value = ABSENT if cells is None else read(cells[row], row)
            if default is not None and (value is ABSENT or is_blank(cells and cells[row])):
                value = default[index]
            elif value is ABSENT and not variable.when and (are_needed is None or are_needed[row]):
                raise ConfigError(f"{sheet.place(row)}: {name} is empty{remedy}")
            own.append(value)
        values.append(own)
    points = place(space, values, were_measured=not sheet.is_computed)
    lacking = {
        f"{name} has no value": name for name, c in zip(space.labels, found, strict=True) if not c
    }
    for row, fault in points.faults.items():
        if fault in lacking:
            points.faults[row] = f"{lacking[fault]} is needed, but has no column"
    return points


def _reader(sheet: Sheet, name: str, variable: Variable, coding: Coding) -> Reader:
    def number(cell: Any, row: int) -> Any:
        if isinstance(variable, Binary) and str(cell).lower() in _FLAGS:
            return _FLAGS[str(cell).lower()]
        return ABSENT if (value := sheet.number(cell, row, name)) is None else value

    def several(cell: Any, row: int) -> Any:
        if is_blank(cell):
            return ABSENT
        with suppress(json.JSONDecodeError):
            if isinstance(read := json.loads(cell) if isinstance(cell, str) else cell, _LISTS):
                return read
        raise ConfigError(f"{sheet.place(row)}: {name} is {cell!r:.80}, and not a list as [1, 2]")

    if isinstance(variable, Choice):
        return _choice_reader(sheet, name, variable.choices)
    if isinstance(variable, Permutation | Subset) and not isinstance(variable.items, int):
        item = _choice_reader(sheet, name, variable.items)
        return lambda cell, row: [item(each, row) for each in several(cell, row)]
    return several if coding.shape else number


def _choice_reader(sheet: Sheet, name: str, choices: Sequence[Any]) -> Reader:
    texts = [_spelling(choice) for choice in choices]

    def number(text: str, row: int) -> float | None:
        with suppress(ConfigError):
            return sheet.number(text, row, name)
        return None

    def choice(cell: Any, row: int) -> Any:
        text = _spelling(None if is_blank(cell) and "" not in texts else cell)
        tests: list[Callable[[Any, str], bool]] = [
            lambda option, own: option is cell,
            lambda option, own: own == text and type(option) is type(cell),
            lambda option, own: own == text,
            lambda option, own: own.casefold() == text.casefold(),
            lambda option, own: _as_float(own) == number(text, row),
        ]
        for test in tests:
            matches = [
                option for option, own in zip(choices, texts, strict=True) if test(option, own)
            ]
            if len(set(map(id, matches))) > 1:
                raise ConfigError(
                    f"{sheet.place(row)}: {name} is {cell!r}, which fits several choices"
                )
            if matches:
                return matches[0]
        return ABSENT if is_blank(cell) else cell  # which is then named as no choice

    return choice


def _spelling(value: Any) -> str:
    return normalize("NFC", re.sub(r" at 0x[0-9a-fA-F]+", "", as_text(value)).strip())


def _as_float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan
