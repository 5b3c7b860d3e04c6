"""Reading what users' functions return, as numbers or as a clear complaint."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psokit.arrays import Floats
from psokit.problem.constraints import Outcome
from psokit.problem.numbers import (
    Unreadable,
    WrongCount,
    WrongShape,
    as_array,
    in_row_order,
    numbers,
)


class _NotOne(Unreadable, WrongCount):
    pass


def one_cost(returned: Any) -> float | Outcome:
    """The cost of one point, in a form that its function can no longer change."""
    if isinstance(returned, float):
        return returned
    if isinstance(returned, Outcome):
        return Outcome(
            one_cost(returned.cost), numbers(returned.constraints).reshape(-1), returned.info
        )
    array = numbers(returned)
    if array.size != 1:
        raise _NotOne(f"expected one number for the point, but got shape {array.shape}")
    return array.item()


def costs(returned: Any, count: int) -> tuple[Floats, Floats | None]:
    """The costs of a batch, and the (count, m) constraint values of its `Outcome`s."""
    if isinstance(returned, Outcome):
        values, _ = costs(returned.cost, count)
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
    if isinstance(returned, list | tuple) and Outcome in set(map(type, returned)):
        returned, constraints = _split([one_cost(entry) for entry in returned])
    values = numbers(in_row_order(returned))
    if values.shape != (count,):
        if values.size != count or values.shape not in ((count, 1), ()):
            got = "one number" if values.ndim == 0 else f"shape {values.shape}"
            hint = ": reduce along axis=1" if values.ndim == 0 else ""
            raise WrongShape(f"expected a cost for each of {count} points, but got {got}{hint}")
        values = values.reshape(count)
    return values, constraints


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


def _split(entries: Sequence[Any]) -> tuple[list[float], Floats | None]:
    width = max(len(entry.constraints) for entry in entries if isinstance(entry, Outcome))
    values = [getattr(entry, "cost", entry) for entry in entries]
    table = np.full((len(entries), width), np.nan)
    for row, value, entry in zip(table, values, entries, strict=True):
        constraints = getattr(entry, "constraints", ())
        if len(constraints) == width:
            row[:] = constraints
        elif np.isfinite(value):  # a simulation that gives up need not invent constraint values
            raise Unreadable(
                f"the number of constraint values changed between {width} and {len(constraints)}"
            )
    return values, table if width else None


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


def constraint_numbers(returned: Any) -> Floats:
    if as_array(returned).dtype == bool:
        raise Unreadable("expected a number to compare with the limits, but got true or false")
    return numbers(returned)
