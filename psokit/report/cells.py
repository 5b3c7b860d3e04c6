"""Values as a page's tables show them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from psokit.problem.table import Table, as_text
from psokit.problem.variables import Choice, Integer, Permutation, Real, Subset, Variable, count_of

_MOST_ELEMENTS = 12


def shown(value: Any, error: Any = None, digits: int = 10) -> str:
    """With its error, if it has one. The error keeps two digits, and the value as many places."""
    if isinstance(value, np.ndarray) and value.dtype == np.float64:
        errors = np.broadcast_to(np.nan if error is None else error, value.shape)
        pairs = zip(value.flat[:_MOST_ELEMENTS], errors.flat, strict=False)
        items = [shown(*pair, digits) for pair in pairs] + ["…"] * (value.size > _MOST_ELEMENTS)
        return f"[{', '.join(items)}]"
    if not isinstance(value, float):
        return as_text(value)[:400]
    if error is None or not error > 0 or not math.isfinite(value):
        return _written_out(f"{value:.{digits}g}")
    if error == math.inf:
        return f"{value:.4g} ± ∞"
    place = _power(error, 2) - 1
    power = _power(max(abs(value), error), 17)
    if power - place > 15:  # beyond the digits that a number has
        return f"{value:.16g} ± {error:.2g}"
    power *= not -4 < power < 6
    pair = " ± ".join(
        f"{round(float(each), -place) / 10.0**power:z.{max(power - place, 0)}f}"
        for each in (value, error)
    )
    return f"({pair})e{power}" if power else pair


def interval(low: float, high: float) -> list[str]:
    """Its ends, each down to the second digit of its half width."""
    reach = (high - low) / 2
    last = _power(reach, 2) - 1 if 0 < reach < math.inf else None

    def end(value: float) -> str:
        if not math.isfinite(value):
            return "unknown" if math.isnan(value) else "open"
        digits = 4 if last is None else _power(value, 17) - last + 1
        return _written_out(f"{value:#.{min(max(digits, 2), 17)}g}".rstrip("."))

    return [end(low), end(high)]


def _written_out(number: str) -> str:
    return f"{float(number):.0f}" if "e+" in number and abs(float(number)) < 1e6 else number


def _power(number: float, digits: int) -> int:
    """Of its first digit, once it is rounded."""
    return int(f"{number:.{digits - 1}e}".partition("e")[2])


def range_of(variable: Variable) -> str:
    if isinstance(variable, Choice):
        return ", ".join(map(as_text, variable.choices))[:80]
    if isinstance(variable, Permutation | Subset):
        return f"{getattr(variable, 'size', 'an order')} of {count_of(variable.items)} items"
    if not isinstance(variable, Real | Integer):
        return "0 or 1"
    note = ", log" * variable.log + ", unbounded" * (not getattr(variable, "bounded", True))
    return f"{np.min(variable.low):g} to {np.max(variable.high):g}{note}"


def index_rows(table: Table) -> list[list[str]]:
    """Headings, and the rows of a table of Sobol' indices, each objective's from the largest."""
    labels = [name for name in ("objective", "variable") if name in table]
    groups = [*dict.fromkeys(row.get("objective") for row in table.rows())]
    rows = sorted(table.rows(), key=lambda row: (groups.index(row.get("objective")), -row["total"]))
    return [[*labels, "first", "total"]] + [
        [*(row[name] for name in labels), _index(row, "first"), _index(row, "total")]
        for row in rows
    ]


def _index(row: dict[str, Any], name: str) -> str:
    """All to the same place, so that a column can be read at a glance. Errors are rounded up."""
    error = row[f"{name}_error"]
    return f"{row[name]:.3f} ± {math.ceil(1000 * error) / 1000:.3f}" if error else "0"
