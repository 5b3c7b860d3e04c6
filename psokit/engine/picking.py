"""Choosing one point of a front."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psokit.arrays import Floats, Mask
from psokit.engine.front import FrontSoFar
from psokit.errors import ConfigError, listed, suggest
from psokit.options.base import by_label
from psokit.problem.dominance import balanced
from psokit.problem.judge import Judge
from psokit.problem.numbers import Unreadable, numbers
from psokit.problem.table import as_text


def picked_row(front: FrontSoFar, weights: Any, limits: Any) -> int:
    """The best by these weights, of the rows that keep to the limits."""
    judge = front.judge
    if not isinstance(limits := {} if limits is None else by_label(limits), Mapping):
        raise ConfigError('give them by name, as in {"mass": 30}', "limits")
    if weights is None:  # an objective that meets its limit is good enough
        given = np.array([name not in limits for name in judge.objectives], dtype=np.float64)
        given += not given.any()
    else:
        given = for_each_objective(weights, judge, "weights")
    if given.min() < 0 or not given.any():
        raise ConfigError("none may be negative, and one must be positive", "weights")
    return balanced(front.trials.costs, given, _allowed(front, limits) if limits else None)


def _allowed(front: FrontSoFar, limits: Mapping[str, Any]) -> Mask:
    table, judge = front.table(), front.judge
    columns = {name: table[name] for name in table.columns}
    columns |= zip(judge.objectives, front.trials.values.T, strict=True)
    signs = dict(zip(judge.objectives, judge.signs.tolist(), strict=True))
    allowed, met = np.ones(len(table), dtype=bool), list[str]()
    for name, limit in limits.items():
        if name not in columns:
            hint = suggest(str(name), columns)
            raise ConfigError(f"the front has no column {name!r}. {hint}", "limits")
        column = columns[name]
        meets = _meets(column, limit, signs.get(name), f"limits.{name}")
        if not (allowed & meets).any():
            where = f"Within the limits on {listed(met)}" if met else "On the front"
            why = f"no point meets it. {where}, {name} {_extent(column[allowed])}"
            raise ConfigError(why, f"limits.{name}")
        allowed, met = allowed & meets, [*met, name]
    return allowed


def _meets(column: NDArray[Any], limit: Any, sign: float | None, key: str) -> Mask:
    """A variable that is inactive has no value, and so meets no limit."""
    if column.ndim > 1:
        raise ConfigError("it is an array: return what is to be limited in an `info`", key)
    if isinstance(limit, str | bool | np.bool_) and column.dtype.kind in "Ob":
        return np.array([as_text(value) == as_text(limit) for value in column])
    if sign is not None and isinstance(limit, Real):
        limit = (None, limit) if sign > 0 else (limit, None)
    ends = list(limit) if isinstance(limit, list | tuple | np.ndarray) else []
    if len(ends) != 2 or not all(end is None or _is_number(end) for end in ends):
        other = "a number" if sign else "the name of a choice"
        why = f"give (low, high), with None for an open end, or {other} (got {limit!r})"
        raise ConfigError(why, key)
    low, high = (-math.inf if ends[0] is None else ends[0]), ends[1]
    high = math.inf if high is None else high
    return np.array([_is_number(value) and low <= value <= high for value in column.tolist()])


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not math.isnan(value)


def _extent(column: NDArray[Any]) -> str:
    if own := [*filter(_is_number, column.tolist())]:
        return f"runs from {min(own):.6g} to {max(own):.6g}"
    return f"is {listed([*dict.fromkeys(map(as_text, column))])}"


def for_each_objective(given: Any, judge: Judge, key: str) -> Floats:
    """Numbers that were given in a list or by name."""
    names = judge.objectives
    if isinstance(given := by_label(given), Mapping):
        for name in given.keys() - names:
            raise ConfigError(f"there is no objective {name!r}. {suggest(name, names)}", key)
        if missing := [name for name in names if name not in given]:
            raise ConfigError(f"give a number for {', '.join(missing)} too", key)
        given = [given[name] for name in names]
    try:
        values = numbers(given)
    except Unreadable:
        values = np.empty(0)
    if values.shape != (len(names),) or not np.isfinite(values).all():
        raise ConfigError(
            f"give a number for each of {', '.join(names)}, in a list or by name", key
        )
    return values
