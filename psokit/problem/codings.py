"""Which coding each kind of variable gets."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from psokit.errors import ConfigError
from psokit.problem.arrangements import Order, Selection
from psokit.problem.encoding import Coding, Fixed, Logarithm, OneHot, Range, Shaped, Stepped, Whole
from psokit.problem.variables import (
    Binary,
    Choice,
    Integer,
    Permutation,
    Real,
    Subset,
    Variable,
    count_of,
)


def coding_of(variable: Variable) -> Coding:
    match variable:
        case Choice(choices):
            return OneHot(choices) if len(choices) > 1 else Fixed(choices[0], object)
        case Permutation(items):
            return Order(items, count_of(items))
        case Subset(items, size):
            return Selection(items, size)
        case Binary():
            return _of_numbers(Integer(0, 1, shape=variable.shape))
    assert isinstance(variable, Real | Integer)
    return _of_numbers(variable)


def is_unstarted(variable: Variable) -> bool:
    """Whether it has an open end, and no range to start in."""
    if not isinstance(variable, Real | Integer) or variable.start is not None:
        return False
    width = variable.high - variable.low
    return bool(width == math.inf if variable.shape is None else np.isinf(width).any())


def started_around(variable: Variable, values: list[Any]) -> Variable:
    """Where an end is open, it starts within max(1, |value|) of these values."""
    assert isinstance(variable, Real | Integer)
    try:
        given = np.array([np.broadcast_to(each, variable.shape or ()) for each in values], float)
    except (TypeError, ValueError):
        return variable
    if not (len(given) and np.isfinite(given).all()):
        return variable
    given = given.clip(variable.low, variable.high)
    reach = np.maximum(np.abs(given), 1.0)
    is_open = np.isinf(variable.high - variable.low)
    low = np.maximum(given / 10 if variable.log else given - reach, variable.low).min(axis=0)
    high = np.minimum(given * 10 if variable.log else given + reach, variable.high).max(axis=0)
    start = np.where(is_open, low, variable.low), np.where(is_open, high, variable.high)
    return replace(variable, start=start).checked()


def _of_numbers(variable: Real | Integer) -> Coding:
    if is_unstarted(variable):
        raise ConfigError(
            "its range is open, so say where to begin: give it start=(low, high), or give x0"
        )
    bounds = variable.low, variable.high
    start, dtype = variable.start or bounds, np.int64 if isinstance(variable, Integer) else float
    if variable.shape is None:
        is_fixed = variable.low == variable.high
        return (
            Fixed(variable.low, np.dtype(dtype).type) if is_fixed else _of(variable, bounds, start)
        )
    is_free = np.broadcast_to(np.less(*bounds), variable.shape)
    low, high, first, last = (
        np.broadcast_to(end, variable.shape)[is_free] if np.ndim(end) else end
        for end in (*bounds, *start)
    )
    return Shaped(_of(variable, (low, high), (first, last)), variable.low, is_free)


def _of(variable: Real | Integer, bounds: Range, start: Range) -> Coding:
    if isinstance(variable, Integer):
        return Whole(bounds, start, variable.log)
    if variable.step is not None:
        return Stepped(bounds, variable.step)
    if not variable.bounded:
        bounds = -math.inf, math.inf
    return Logarithm(bounds, start) if variable.log else Coding(bounds, start)


def coordinates_of(variable: Variable) -> int:
    """How many it has, without the memory that its coding would take."""
    match variable:
        case Choice(choices):
            return len(choices) * (len(choices) > 1)
        case Permutation(items) | Subset(items):
            return count_of(items)
        case Real() | Integer():
            varies = np.asarray(variable.low < variable.high)
            return int(varies.sum()) * (math.prod(variable.shape or ()) // varies.size)  # type: ignore[arg-type]
    return math.prod(getattr(variable, "shape", None) or ())
