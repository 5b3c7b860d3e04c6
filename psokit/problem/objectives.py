"""Several objectives: their names and directions, and reading what a function returns for them."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from psokit.arrays import Floats
from psokit.errors import ConfigError
from psokit.options.base import by_label
from psokit.problem.numbers import FLOATS, Miscounted, WrongShape, in_row_order, numbers

MOST_OBJECTIVES = 20
SIGNS = {"minimize": 1.0, "maximize": -1.0}

Objectives = int | tuple[str, ...] | dict[str, str]
"""A count, names, or a direction for each name."""


def read_objectives(given: Any) -> Objectives:
    if isinstance(given, int | np.integer) and not isinstance(given, bool):
        count, checked = int(given), int(given)
        return checked if 2 <= count <= MOST_OBJECTIVES else _refuse(count)
    if not isinstance(given := by_label(given), Mapping | list | tuple):
        raise ConfigError(
            'expected a count, a list of names, or a table such as { mass = "minimize", '
            f'stiffness = "maximize" }} (got {reprlib.repr(given)})'
        )
    if not 2 <= len(given) <= MOST_OBJECTIVES:
        _refuse(len(given))
    if not all(isinstance(name, str) and name.strip() for name in given):
        raise ConfigError(f"each name must be text (got {reprlib.repr(list(given))})")
    if not isinstance(given, Mapping):
        if SIGNS.keys() >= set(given):
            raise ConfigError('these are directions, so name each: {"mass": "minimize", ...}')
        if len(set(given)) < len(given):
            raise ConfigError("a name is repeated")
        return tuple(given)
    for name, direction in given.items():
        if not isinstance(direction, str) or direction not in SIGNS:
            raise ConfigError(f"should be 'minimize' or 'maximize' (got {direction!r})", name)
    return dict(given)


def _refuse(count: int) -> Objectives:
    raise ConfigError(f"give 2 to {MOST_OBJECTIVES}, or leave it out for one (got {count:,})")


def signs_by_name(objectives: Objectives | None, direction: str) -> dict[str, float]:
    """1 for an objective that is minimised, and -1 for one that is maximised."""
    if isinstance(objectives, dict):
        return {name: SIGNS[own] for name, own in objectives.items()}
    names = [f"f{k}" for k in range(objectives)] if isinstance(objectives, int) else objectives
    return dict.fromkeys(names or ["fun"], SIGNS[direction])


def values_of_point(returned: Any, names: Sequence[str]) -> Floats | tuple[float, ...]:
    """One NaN or infinity may stand for all, where a simulation gives up."""
    is_listed = type(returned) in (tuple, list) and len(returned) == len(names)
    if is_listed and FLOATS.issuperset(map(type, returned)):
        return tuple(returned)
    values = numbers(_in_order(returned, names)).reshape(-1)
    if values.size == 1 and not math.isfinite(values.item()):
        return np.full(len(names), np.nan)
    if values.size != len(names):
        raise Miscounted(
            f"expected {len(names)} values, one for each objective, but got {values.size}"
        )
    return values


def values_of_batch(returned: Any, count: int, names: Sequence[str]) -> Floats:
    """From a row for each point, or else from a column for each objective."""
    width = len(names)
    if _is_by_name(returned, names):
        values = numbers([in_row_order(column) for column in _in_order(returned, names)]).T
    elif isinstance(returned, list | tuple) and len(returned) == count:
        values = np.array([values_of_point(row, names) for row in returned])
    else:
        values = numbers(in_row_order(returned))
        values = values.T if values.shape == (width, count) != (count, width) else values
    if values.shape != (count, width):
        raise WrongShape(
            f"expected {width} values for each of {count} points, but got shape {values.shape}"
        )
    return np.ascontiguousarray(values)


def refuse_columns(told: Any, count: int, names: Sequence[str]) -> None:
    """A caller's batches vary in size, so one day columns would be taken for rows."""
    is_flat = isinstance(told, list | tuple | np.ndarray) and len(told) == len(names) != count
    if is_flat and all(np.ndim(each) == 1 and len(each) == count for each in told):
        raise WrongShape("give a row for each point, as np.column_stack does, or columns by name")


def _is_by_name(returned: Any, names: Sequence[str]) -> bool:
    """Whether it is a dict, or a pandas object with labels for objectives that have names."""
    if isinstance(returned, Mapping):
        return True
    labels = set(returned.keys()) if hasattr(returned, "keys") else set()
    are_named = tuple(names) != tuple(signs_by_name(len(names), "minimize"))
    return not labels.isdisjoint(names) or (are_named and str in set(map(type, labels)))


def _in_order(returned: Any, names: Sequence[str]) -> Any:
    if not _is_by_name(returned, names):
        return returned
    if set(returned.keys()) != set(names):
        raise Miscounted(
            f"expected the keys {', '.join(names)}, but got {reprlib.repr(list(returned.keys()))}. "
            "Further outputs go in an Outcome's info"
        )
    return [returned[name] for name in names]
