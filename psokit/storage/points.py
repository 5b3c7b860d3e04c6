"""Finding a space's points in the columns of a sheet."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from psokit.arrays import Floats, Mask
from psokit.errors import ConfigError
from psokit.problem import columns
from psokit.problem.encoding import Coding
from psokit.problem.given import ABSENT, encode_columns
from psokit.problem.space import Space
from psokit.problem.table import as_text
from psokit.problem.variables import Binary, Choice, Permutation, Subset, Variable
from psokit.storage.sheets import Sheet, is_blank

Reader = Callable[[Any, int], Any]
"""From a cell and its row to a value."""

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
    sheet: Sheet, space: Space, rows: Sequence[int], default: Sequence[Any] | None = None
) -> tuple[Floats, Mask]:
    """The positions in these rows, and which of them lie within the space.

    With a `default` value for each variable, cells and columns may be missing.
    """
    values, found = [], _variable_cells(sheet, space)
    for index, name in enumerate(columns.variable_columns(space)):
        cells, read = (
            found[index],
            _reader(sheet, name, space.variables[index], space.codings[index]),
        )
        if space.variables[index].when and default is None:  # it may be inactive, and so blank
            values.append([_or_absent(read, cells, row) for row in rows])
        elif default is None:
            cells = sheet.require(name) if cells is None else cells
            values.append([read(cells[row], row) for row in rows])
        else:
            given = {
                row: read(cells[row], row) for row in rows if cells and not is_blank(cells[row])
            }
            values.append([given.get(row, default[index]) for row in rows])
    return encode_columns(space, values)


def _or_absent(read: Reader, cells: Sequence[Any] | None, row: int) -> Any:
    try:
        return ABSENT if cells is None else read(cells[row], row)
    except ConfigError:
        if cells is not None and is_blank(cells[row]):
            return ABSENT
        raise


def _reader(sheet: Sheet, name: str, variable: Variable, coding: Coding) -> Reader:
    def number(cell: Any, row: int) -> float:
        if isinstance(variable, Binary) and str(cell).lower() in _FLAGS:
            return _FLAGS[str(cell).lower()]
        if (value := sheet.number(cell, row, name)) is None:
            raise ConfigError(f"{sheet.place(row)}: {name} is empty")
        return value

    def several(cell: Any, row: int) -> Any:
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
        if is_blank(cell):
            raise ConfigError(f"{sheet.place(row)}: {name} is empty")
        return ABSENT

    return choice


def _spelling(value: Any) -> str:
    return re.sub(r" at 0x[0-9a-fA-F]+", "", as_text(value)).strip()


def _as_float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan
