"""Reading the points that a user gives, in their own values, as positions."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from typing import Any

import numpy as np

from psokit.arrays import Floats
from psokit.errors import ConfigError, suggest
from psokit.options.base import by_label, explained
from psokit.problem.codings import is_unstarted, started_around
from psokit.problem.space import Space, listed_variables
from psokit.problem.table import as_values
from psokit.problem.variables import Variables

ABSENT = object()
"""In place of a value that is not given, or is none of its variable's."""


def as_containers(points: Any, has_names: bool) -> Any:
    """Points in new lists and dicts, from arrays or pandas objects too."""
    if has_names and hasattr(points, "to_dict"):  # by label, not by position
        return points.to_dict("records") if points.ndim == 2 else points.to_dict()
    if hasattr(points, "__array__"):
        points = np.asarray(points).tolist()
    if isinstance(points, Mapping):
        return {k: copy(v) if isinstance(v, np.ndarray) else v for k, v in points.items()}
    rows = points if isinstance(points, list | tuple) else [points]
    rows = [by_label(row) for row in rows] if has_names else rows
    return [as_containers(row, False) if type(row) is dict else row for row in rows]


def values_of(space: Space, point: Any, inactive: Any = ABSENT) -> list[Any]:
    """A value for each variable, from a point in the form that a result has."""
    if space.names is not None:
        return [point.get(name, inactive) for name in space.names]
    return [point] if space.is_bare else as_values(point)


def with_starts(variables: Variables, x0: Any) -> Variables:
    """The variables, with a start around `x0` for each open range that has none."""
    listed = listed_variables(variables)
    if x0 is None or not any(map(is_unstarted, listed)):
        return variables
    names = list(variables) if isinstance(variables, dict) else range(len(listed))
    points = as_containers(x0, isinstance(variables, dict))
    if not isinstance(variables, dict | list):
        points = [[points]] if getattr(variables, "shape", None) else [[each] for each in points]
    # Every open variable reads the first form in which it finds numbers of its shape.
    forms = [[points], points] if isinstance(points, list) else [[points]]
    started = list(listed)
    for index, name in enumerate(names):
        for rows in forms:
            if is_unstarted(started[index]):
                with suppress(LookupError, TypeError):
                    rows = [row for row in rows if not isinstance(row, dict) or name in row]
                    values = [row[name if isinstance(row, dict) else index] for row in rows]
                    started[index] = started_around(listed[index], values)
    if isinstance(variables, dict):
        return dict(zip(variables, started, strict=True))
    return started if isinstance(variables, list) else started[0]


def encode(space: Space, points: Any) -> Floats:
    """The positions of one point or several."""
    if not space.is_bare:
        points = as_containers(points, space.names is not None)
    try:
        return _encode_one(space, points)[None]
    except ConfigError:  # one point may look like several, since a value may itself be a list
        rows = points if isinstance(points, list | tuple | np.ndarray) and len(points) else [None]
        is_nested = all(isinstance(row, Mapping | list | tuple | np.ndarray) for row in rows)
        if rows[0] is None or not (is_nested or (space.is_bare and not space.codings[0].shape)):
            raise
    return np.array([_encode_one(space, row) for row in rows])


def values_in(space: Space, point: Any) -> Sequence[Any]:
    """A value for each variable, from one point in any form that a user may give."""
    if space.is_bare:
        return [point]
    point = as_containers(point, space.names is not None)
    is_wrapped = isinstance(point, list) and len(point) == 1 and isinstance(point[0], Mapping)
    return _in_order(space, point[0] if is_wrapped else point)


def _encode_one(space: Space, point: Any) -> Floats:
    values = [point] if space.is_bare else _in_order(space, point)
    names = space.names or [str(index) for index in range(len(space))]
    position = space.range_low + space.span / 2 * (not space.is_point)
    for name, coding, block, value in zip(names, space.codings, space.blocks, values, strict=True):
        if value is not ABSENT:
            with explained(key="" if space.is_bare else name):
                position[block] = coding.encode(value)
    for name, value, is_on in zip(names, values, space.active(position[None])[0], strict=True):
        if value is ABSENT and is_on:
            raise ConfigError("this variable has no value", name)
    return position  # type: ignore[no-any-return]


def _in_order(space: Space, point: Any) -> Sequence[Any]:
    if not isinstance(point, Mapping):
        if len(point) != len(space):
            raise ConfigError(f"expected {len(space)} values (got {reprlib.repr(point)})")
        return point  # type: ignore[no-any-return]
    if space.names is None:
        raise ConfigError("the variables have no names: give a list of values")
    for name in point.keys() - set(space.names):
        raise ConfigError(f"there is no such variable. {suggest(name, space.names)}", str(name))
    return [point.get(name, ABSENT) for name in space.names]
