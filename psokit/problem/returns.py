"""Reading what users' functions return, as numbers or as a clear complaint."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psokit.arrays import Floats
from psokit.problem.numbers import (
    Miscounted,
    Unreadable,
    WrongShape,
    constraint_numbers,
    in_row_order,
    numbers,
)
from psokit.problem.objectives import values_of_batch, values_of_point
from psokit.problem.outcome import Outcome, is_of_floats, unpacked, with_cost

_SEVERAL = ". Give `objectives` to trade several values off, or `residuals=True` to fit a model"
Names = Sequence[str] | None
"""Those of the objectives, if there are several."""


def one_cost(returned: Any, names: Names = None) -> Any:
    """The cost or the `Outcome` of one point, in a form that its function can no longer change."""
    if isinstance(returned, float) and not names:
        return returned
    if isinstance(returned, Outcome):
        if type(returned) is Outcome and is_of_floats(returned) and not names:
            return returned
        constraints = numbers(returned.constraints).reshape(-1)
        return with_cost(returned, one_cost(returned.cost, names), constraints)
    if names:
        return values_of_point(returned, names)
    if isinstance(returned, Mapping):
        raise Miscounted(f"expected one number for the point, but got a dict{_SEVERAL}")
    array = numbers(returned)
    if array.size != 1:
        raise Miscounted(
            f"expected one number for the point, but got shape {array.shape}{_SEVERAL}"
        )
    return array.item()


def costs(returned: Any, count: int, names: Names = None) -> tuple[Floats, Floats | None]:
    """The (count, m) values of a batch, and the (count, k) constraint values of its `Outcome`s."""
    if isinstance(returned, Outcome):
        values, _ = costs(returned.cost, count, names)
        if not returned.constraints.size:
            return values, None
        columns = numbers(returned.constraints)
        if columns.shape[-1] != count or columns.ndim > 2:
            raise WrongShape(
                f"a batch's Outcome needs a list of constraints with {count} values each, but got "
                f"shape {columns.shape}"
            )
        return values, columns.reshape(-1, count).T
    constraints = None
    if isinstance(returned, list | tuple) and not {Outcome, dict}.isdisjoint(map(type, returned)):
        returned, constraints = of_points([one_cost(entry, names) for entry in returned])
    if names:
        return values_of_batch(returned, count, names), constraints
    if isinstance(returned, Mapping):
        raise WrongShape(f"expected a cost for each of {count} points, but got a dict{_SEVERAL}")
    values = numbers(in_row_order(returned))
    if values.shape not in ((count,), (count, 1)) and not (count == 1 and values.ndim == 0):
        got = "one number" if values.ndim == 0 else f"shape {values.shape}"
        hint = ": reduce along axis=1" if values.ndim == 0 else _SEVERAL * (values.ndim == 2)
        raise WrongShape(f"expected a cost for each of {count} points, but got {got}{hint}")
    return values.reshape(count, 1), constraints


def constraint_names(returned: Any) -> tuple[str, ...]:
    """Those that the `Outcome`s of a batch give their constraint values, if any."""
    entries = returned if isinstance(returned, list | tuple) else [returned]
    names = {each.names for each in entries if isinstance(each, Outcome) and each.names}
    if len(names) > 1:
        raise Unreadable(f"the names of its constraints changed: {' and '.join(map(str, names))}")
    return names.pop() if names else ()


def infos(returned: Any, count: int) -> NDArray[np.object_] | None:
    """The `info` of each point of a batch, if any has one."""
    each: list[Any] = []
    if isinstance(returned, Outcome) and returned.info:
        for key, values in returned.info.items():
            if not (isinstance(values, list) and len(values) == count):
                raise WrongShape(
                    f"a batch's info needs {count} values for {key!r}, one for each point"
                )
        each = [
            dict(zip(returned.info, row, strict=True))
            for row in zip(*returned.info.values(), strict=True)
        ]
    elif isinstance(returned, list | tuple):
        each = [entry.info if isinstance(entry, Outcome) else None for entry in returned]
    return np.fromiter(each, dtype=object) if any(each) else None


def of_points(entries: list[Any]) -> tuple[Floats, Floats | None]:
    """As `costs`, for what `one_cost` has given."""
    own, rows = unpacked(entries)
    values, widths = np.array(own, dtype=np.float64).reshape(len(own), -1), set(map(len, rows))
    if not (width := max(widths)):
        return values, None
    if len(widths) > 1:  # a simulation that gives up need not invent constraint values
        for row, own_values in zip(rows, values, strict=True):
            if len(row) != width and np.isfinite(own_values).all():
                raise Unreadable(
                    f"the number of constraint values changed between {width} and {len(row)}"
                )
        rows = [row if len(row) == width else [np.nan] * width for row in rows]
    return values, np.fromiter(chain.from_iterable(rows), np.float64).reshape(-1, width)


def constraint_table(returned: Any, count: int) -> Floats:
    """The (count, m) values of one constraint, from a row for each point."""
    table = constraint_numbers(in_row_order(returned))
    if table.ndim == 0 and count == 1:
        table = table.reshape(1)
    if not table.ndim or len(table) != count:
        raise WrongShape(f"expected a value or a row for each of {count} points, not {table.shape}")
    return table.reshape(count, -1)


def constraint_values(returned: Any) -> Any:
    """The values of one constraint at one point."""
    if isinstance(returned, float):
        return returned
    values = constraint_numbers(returned)
    return values.item() if values.size == 1 else values.reshape(-1)
