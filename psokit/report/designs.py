"""Tables of several points: a short list from a front, and a run's other optima."""

from __future__ import annotations

from string import ascii_uppercase
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from psokit import plot
from psokit.arrays import Floats
from psokit.engine.result import Result
from psokit.plot.style import drawable
from psokit.problem.columns import objective_columns, variable_columns
from psokit.problem.dominance import balanced
from psokit.problem.space import Space
from psokit.problem.table import Table
from psokit.report.cells import shown
from psokit.report.page import address

_DESIGNS, _MOST_OPTIMA, _MOST_VARIABLES = 7, 20, 30


def front_section(result: Result, space: Space) -> dict[str, Any] | None:
    table, names = result.front, list(result.config.signs)
    if not len(table):
        return None
    columns, signs = objective_columns(space, names), np.array([*result.config.signs.values()])
    values = np.column_stack([table[name] for name in columns])
    costs = drawable(values * signs)
    middle = balanced(costs, np.ones(len(names)))
    bests = [balanced(costs, weights) for weights in np.eye(len(names))]
    letters = dict(zip(_spread(costs, [middle, *bests]), ascii_uppercase, strict=False))
    designs, is_noisy = [], result.fun_error is not None
    for row, letter in letters.items():
        roles = [f"best {name}" for name, best in zip(names, bests, strict=True) if best == row]
        objectives = [
            {
                "value": shown(values[row, k], errors[row] if is_noisy else None, 4),
                "change": _change(values[:, k], row, middle),
                "is_better": costs[row, k] < costs[middle, k],
            }
            for k, errors in enumerate(_added(table, f"{name}_error", "run") for name in names)
        ]
        role = ", ".join(["balanced"] * (row == middle) + roles)
        designs.append({"letter": letter, "role": role, "objectives": objectives})
    figure = Figure(figsize=(10, 5), layout="constrained")
    plot.front(result, figure.add_subplot(projection="3d" if len(names) == 3 else None), letters)
    own = {"picture": address(figure), "names": names, "designs": designs, "size": len(table)}
    return own | _variables(table, space, [*letters])


def _spread(costs: Floats, first: list[int]) -> list[int]:
    """These rows, and then each time the one that is farthest from all so far."""
    extent = np.ptp(costs, axis=0)
    shares, rows = costs / np.where(extent > 0, extent, 1.0), {*first}
    while len(rows) < _DESIGNS:
        gaps = np.min([np.linalg.norm(shares - shares[row], axis=1) for row in rows], axis=0)
        if not gaps.any():
            break
        rows.add(int(gaps.argmax()))
    return sorted(rows)


def _added(table: Table, name: str, prefix: str) -> Any:
    """A column of psokit's own, which has a prefix if the user has taken its name."""
    return next((table[each] for each in (f"{prefix}.{name}", name) if each in table), None)


def _change(values: Floats, row: int, middle: int) -> str:
    """In per cent, unless the values reach zero, which leaves a ratio no meaning."""
    change = values.item(row) - values.item(middle)
    if not change:
        return ""
    if values.min() <= 0 <= values.max():
        return f"{change:+.3g}"
    percent = 100 * change / abs(values.item(middle))
    return f"{percent:+,.0f}%" if 100 <= abs(percent) < 1e6 else f"{percent:+.3g}%"


def optima_section(result: Result, space: Space) -> dict[str, Any] | None:
    """None if there is no more to say than the answer does."""
    table = getattr(result, "optima", None)
    if table is None:
        return None
    as_good, flat = (_added(table, name, "optimum") for name in ("as_good", "flat"))
    if len(table) < 2 and not flat.any():
        return None
    rows = range(min(len(table), _MOST_OPTIMA))
    return _variables(table, space, [*rows]) | {
        "size": len(table),
        "rivals": int(as_good[1:].sum()),
        "rows": [
            {"fun": shown(table["fun"][row], digits=7), "as_good": as_good[row], "flat": flat[row]}
            for row in rows
        ],
    }


def _variables(table: Table, space: Space, rows: list[int]) -> dict[str, Any]:
    columns = variable_columns(space)[:_MOST_VARIABLES]

    def cell(value: Any) -> str:
        is_inactive = isinstance(value, float) and np.isnan(value)
        return "" if is_inactive or value is None else shown(value, digits=5)

    return {
        "labels": space.labels[:_MOST_VARIABLES],
        "points": [[cell(table[name][row]) for name in columns] for row in rows],
        "unlisted": len(space) - len(columns),
    }
