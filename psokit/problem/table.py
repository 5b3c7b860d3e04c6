"""Named columns of equal length, and how they are written for spreadsheets."""

from __future__ import annotations

import csv
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from psokit.arrays import Mask
from psokit.errors import ConfigError, counted, suggest
from psokit.files import replacing
from psokit.markup import html_table, one_line
from psokit.options.base import plain

FORMULA_SIGNS = ("=", "+", "-", "@")
_ENDS, _SIDES = 5, 15  # rows and columns at each end, where a table is shown


class Table:
    """`table["fun"]` is a column, as an array. `len(table)` counts the rows.

    The column of an array, an order or a subset has further axes. In a CSV file each of its cells
    is a JSON list.
    """

    def __init__(
        self, columns: Mapping[str, NDArray[Any]], blanks: Mapping[str, Mask] | None = None
    ) -> None:
        self._columns, self._blanks = dict(columns), blanks or {}
        self.origin: Any = None
        """In a run's table, the fingerprint of its objective, by which `known` tells a change."""

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    def __len__(self) -> int:
        return len(next(iter(self._columns.values()), ()))

    def __contains__(self, name: object) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._columns:
            raise KeyError(f"there is no column {name!r}. {suggest(name, self._columns)}")
        return self._columns[name]

    def __iter__(self) -> Any:
        raise TypeError("iterate over a column, over table.columns, or over table.rows()")

    def changed(self, added: Mapping[str, NDArray[Any]], without: Iterable[str]) -> Table:
        kept = {name: column for name, column in self._columns.items() if name not in without}
        return Table(kept | dict(added), self._blanks)

    def rows(self) -> list[dict[str, Any]]:
        """A dict of Python values for each row."""
        lists = map(as_values, self._columns.values())
        return [dict(zip(self._columns, row, strict=True)) for row in zip(*lists, strict=True)]

    def to_pandas(self) -> Any:
        try:
            import pandas
        except ModuleNotFoundError:
            raise ConfigError("pandas is not installed: pip install pandas") from None
        return pandas.DataFrame(
            {k: c if c.ndim == 1 else list(c) for k, c in self._columns.items()}
        )

    def to_csv(self, path: str | Path) -> None:
        """Write it at full precision. Text that a spreadsheet would run gets a leading `'`."""
        save_csv(Path(path), self._columns, self.cells())

    def cells(self) -> Iterable[tuple[Any, ...]]:
        """The rows as a spreadsheet gets them."""
        columns = {name: _cells(column) for name, column in self._columns.items()}
        for name, is_blank in self._blanks.items():
            columns[name] = ["" if b else c for c, b in zip(columns[name], is_blank, strict=True)]
        return zip(*columns.values(), strict=True)

    def _preview(self) -> tuple[list[str], list[list[str]], str]:
        """The first and the last rows and columns, and a caption."""
        size, names = len(self), self.columns
        caption = f"{counted(size, 'row')}, {counted(len(names), 'column')}"
        if len(names) > 2 * _SIDES:  # the results come last
            names = names[:_SIDES] + names[-_SIDES:]
        shown = (
            range(size) if size <= 2 * _ENDS else [*range(_ENDS), None, *range(size - _ENDS, size)]
        )
        rows = [
            ["…" if row is None else _brief(self[name][row]) for name in names] for row in shown
        ]
        return names, rows, caption

    def _repr_html_(self) -> str:
        return html_table(*self._preview())

    def __repr__(self) -> str:
        names, rows, caption = self._preview()
        # Not every console can print an ellipsis.
        cells = [[one_line(cell).replace("…", "...") for cell in row] for row in (names, *rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "\n".join((*("  ".join(map(str.rjust, row, widths)) for row in cells), caption))


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return np.array2string(value, precision=4, threshold=6, edgeitems=2, separator=", ")
    text = f"{value:.6g}" if isinstance(value, float) else as_text(value)
    return text if len(text) <= 60 else f"{text[:59]}…"


def as_values(column: NDArray[Any]) -> list[Any]:
    """Python objects, or an array for each row."""
    return column.tolist() if column.ndim == 1 else list(column)


def _cells(column: NDArray[Any]) -> list[Any]:
    values = as_values(column)
    return values if column.dtype != object and column.ndim == 1 else [*map(as_cell, values)]


def as_text(value: Any) -> str:
    """A value as a cell shows it."""
    value = plain(value)
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)


def as_cell(value: Any) -> Any:
    if isinstance(value, int | float | np.number):
        return value
    text = as_text(value)
    return f"'{text}" if text.lstrip().startswith(FORMULA_SIGNS) else text


def write_csv(
    file: IO[str], names: Iterable[str], rows: Iterable[Iterable[Any]], line_ending: str = "\r\n"
) -> None:
    """The rows' cells must have been through `as_cell`."""
    writer = csv.writer(file, lineterminator=line_ending)
    writer.writerow(map(as_cell, names))
    writer.writerows(rows)


def save_csv(path: Path, names: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    # With a byte-order mark, by which spreadsheets recognise UTF-8.
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8-sig") as file:
        write_csv(file, names, rows)
