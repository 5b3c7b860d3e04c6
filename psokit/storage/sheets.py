"""Reading CSV files as spreadsheets save them, and as people type them."""

from __future__ import annotations

import importlib.util
import io
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

from psokit.errors import ConfigError
from psokit.files import decode
from psokit.options.base import normal_name
from psokit.problem.table import as_values
from psokit.storage.fingerprint import Fingerprint

_HEADER_WITHIN = 20  # rows; there may be a title above it
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|[+-]?(inf|infinity|nan)")
_WHOLE = re.compile(r"[+−-]?\d+")
_DECIMALS = re.compile(r"\d+([eE][+-]?\d+)?|\d{3}\.\d+")  # what may follow a comma in a number
_MISSING = ("na", "n/a", "#n/a")  # as R, people and spreadsheets write it
NOTES = re.compile(r"note|comment|remark", re.IGNORECASE)


@dataclass
class Sheet:
    """Columns of cells: text from a file, or values from a table in memory."""

    source: str
    columns: Sequence[tuple[str, Sequence[Any]]]
    lines: Sequence[int] | None = None
    """The line of each row, for a file."""
    outputs: Sequence[str] = ()
    """The columns that are known to hold an objective's further outputs."""
    origin: Fingerprint | None = None
    """That of the objective which gave its values, if it comes straight from a run."""
    is_computed: bool = False
    """Whether an optimizer chose its points, so that they have no error of measurement."""
    variables: int = 0
    """How many of the first columns are known to be variables."""
    usual_mark: str | None = "."
    """The decimal mark, where the form of the file leaves no doubt about it."""
    _marks: dict[str, str] = field(default_factory=dict)  # where each decimal mark was first seen
    _doubtful: dict[str, str] = field(default_factory=dict)  # and where it may group thousands

    def __len__(self) -> int:
        return len(self.columns[0][1]) if self.columns else 0

    def find(self, name: str, others: Collection[str] = ()) -> Sequence[Any] | None:
        """The column of this name, in any letter case unless one of the `others` is so spelt."""
        exact = [cells for own, cells in self.columns if own == name]
        found = exact or [
            cells
            for own, cells in self.columns
            if normal_name(own) == normal_name(name) and own not in others
        ]
        if len(found) > 1:
            raise ConfigError(f"{self.source} has {len(found)} columns called {name!r}")
        return found[0] if found else None

    def require(self, name: str, others: Collection[str] = (), remedy: str = "") -> Sequence[Any]:
        if (cells := self.find(name, others)) is None:
            names = ", ".join(own for own, _ in self.columns[:30] if own)
            raise ConfigError(f"{self.source} has no column {name!r}. It has: {names}{remedy}")
        return cells

    def columns_besides(self, names: Collection[str]) -> list[str]:
        given = set(map(normal_name, names))
        return [own for own, _ in self.columns if normal_name(own) not in given]

    def place(self, row: int) -> str:
        return f"{self.source}, {self.line(row)}"

    def line(self, row: int) -> str:
        return f"line {self.lines[row]}" if self.lines else f"row {row}"

    def number(self, cell: Any, row: int, name: str) -> float | None:
        """None for an empty cell."""
        text = cell.lower().replace("−", "-") if isinstance(cell, str) else None
        if is_blank(cell) or text in _MISSING:
            return None
        where = f"{self.place(row)}: {name} is {cell!r}"
        try:
            if text is None:
                return float(cell)
            if not _NUMBER.fullmatch(text):
                raise ValueError
        except (TypeError, ValueError):
            raise ConfigError(f"{where}, which is not a plain number") from None
        for mark in {".", ","} & set(text):
            (self._doubtful if _THOUSANDS.fullmatch(text) else self._marks).setdefault(mark, where)
        return float(text.replace(",", "."))

    def check_numbers(self) -> None:
        """Refuse a number such as 1,234 unless the others show which mark is the decimal one."""
        for mark, where in self._doubtful.items():
            if (self._marks.keys() or {self.usual_mark}) != {mark}:
                raise ConfigError(
                    f"{where}, which may have a decimal mark or a thousands separator. Save "
                    "numbers with no separators, and with one decimal mark throughout. If it is a "
                    "decimal mark, add a zero to the decimals"
                )


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell
    return (
        cell is None
        or type(cell).__name__ == "NAType"
        or (isinstance(cell, float) and math.isnan(cell))
    )


def sheet_of(columns: Mapping[Any, Any], source: str) -> Sheet:
    return Sheet(source, [(str(name), as_values(cells)) for name, cells in columns.items()])


@cache
def _csv() -> Any:
    """Our own instance of the module, since its limit on a cell is the whole process's."""
    spec = importlib.util.find_spec("_csv")
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**31 - 1)  # a cell may hold a large array
    return module


def read_sheet(path: Path, expected: Collection[str]) -> Sheet:
    """The header and the delimiter are those that show the most of the `expected` names."""
    csv, wanted = _csv(), set(map(normal_name, expected))
    try:
        lines = io.StringIO(decode(path.read_bytes()), newline="").readlines()
        _, before, _, delimiter = max(
            (len(wanted & {normal_name(_tidy(cell)) for cell in row}), -index, len(row), delimiter)
            for delimiter in ";\t,"
            for index, line in enumerate(lines[:_HEADER_WITHIN] or [""])
            for row in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        )
        reader = csv.reader(
            lines[-before:], delimiter=delimiter, skipinitialspace=True, strict=True
        )
        rows = [(reader.line_num - before, [*map(_tidy, row)]) for row in reader]
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except csv.Error as error:
        raise ConfigError(f"cannot read {path}: {error}") from None
    if not rows or not any(rows[0][1]):
        raise ConfigError(f"{path} has no header")
    names = rows[0][1]
    body = [(line, row) for line, row in rows[1:] if any(row) and row != names]
    if len(body) > 1 and _is_subtitle(body[0][1], body[1][1]):
        del body[0]
    for line, row in body:
        if any(row[len(names) :]):
            raise ConfigError(
                f"{path}, line {line}: it has more cells than the header. Is there a decimal comma "
                "or a delimiter that needs quotes?"
            )
        row += [""] * (len(names) - len(row))
    if delimiter == ",":
        _refuse_split_numbers(path, names, body, wanted)
    columns = [(name, [row[index] for _, row in body]) for index, name in enumerate(names)]
    usual_mark = "." if delimiter == "," or len(names) == 1 else None
    return Sheet(str(path), columns, [line for line, _ in body], usual_mark=usual_mark)


def _is_subtitle(first: list[str], second: list[str]) -> bool:
    """Whether a row gives the columns' units or types: it has only words, two above numbers."""
    words = [cell.lower() not in ("", "failed", *_MISSING) for cell in first]
    numbers = [bool(_NUMBER.fullmatch(cell.lower())) for cell in second]
    has_digits = any(cell[:1].isdigit() or _NUMBER.fullmatch(cell.lower()) for cell in first)
    return not has_digits and sum(map(all, zip(words, numbers, strict=False))) > 1


def _refuse_split_numbers(
    path: Path, names: list[str], body: list[tuple[int, list[str]]], wanted: set[str]
) -> None:
    """A comma in a number moves the later cells on, which shows if one lands among the notes."""
    read = [index for index, name in enumerate(names) if normal_name(name) in wanted]
    numeric = [index for index in read if normal_name(names[index]) != "id"]
    if not numeric or (after := read[-1] + 1) == len(names):
        return
    filled = [(line, row) for line, row in body if row[read[-1]]]
    notes = [
        index
        for index in range(after, len(names))
        if NOTES.search(names[index])
        or any(row[index] and not _NUMBER.fullmatch(row[index].lower()) for _, row in filled)
    ]
    has_gaps = not all(row[after] for _, row in filled)
    for line, row in filled:
        numbers = len(list(takewhile(_NUMBER.fullmatch, map(str.lower, row[after:]))))
        is_shifted = len(row) > len(names) or (notes and notes[0] < after + numbers)
        # A gap in a column of numbers is a weak sign, which a decimal point in the row outweighs.
        if numbers and (is_shifted or (has_gaps and "." not in row[read[-1]])):
            for whole, decimals in pairwise(row[numeric[0] : after + 1]):
                if _WHOLE.fullmatch(whole) and _DECIMALS.fullmatch(decimals):
                    raise ConfigError(
                        f"{path}, line {line}: {whole},{decimals} may be one number or two cells. "
                        f"Write {whole}.{decimals} for one, or {whole}.0,{decimals} for two"
                    )


def _tidy(cell: str) -> str:
    """Without spaces around it, or the `'` that kept it from being a formula."""
    return re.sub(r"^'(?=\s*[-=+@])", "", cell.strip())
