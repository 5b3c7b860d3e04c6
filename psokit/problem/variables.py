"""The kinds of variable. They are checked when a space is read, which knows their names."""

from __future__ import annotations

import math
import numbers
import reprlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np

from psokit.errors import ConfigError
from psokit.options.base import by_label

MAX_LEVELS = 2**51  # above this, a float cannot hold the halves between whole numbers
MAX_ELEMENTS = 200_000_000

Shape = tuple[int, ...]
_COLLECTIONS = (list, tuple, range, np.ndarray)


@dataclass(frozen=True)
class Variable:
    """With `when={"kernel": ["rbf", "poly"]}`, it exists only for those values of a choice."""

    when: Mapping[str, Any] | None = field(default=None, kw_only=True, hash=False)

    def checked(self) -> Self:
        if self.when is None:
            return self
        if not (isinstance(given := by_label(self.when), Mapping) and given):
            raise ConfigError(f'when must be like {{"kernel": ["rbf"]}} (got {self.when!r})')
        when = {
            str(parent): tuple(values) if isinstance(values, _COLLECTIONS) else (values,)
            for parent, values in given.items()
        }
        return replace(self, when=when)


@dataclass(frozen=True)
class Real(Variable):
    """A real number from `low` to `high`, or an array of them. Equal ends fix it.

    An end that is None or infinite is open, and `start` is then the range that a search begins in.
    `log` searches its logarithm, `step` allows only `low + k * step`, and `bounded=False` makes
    the whole range merely the start. The ends may be arrays, which imply a `shape`.
    """

    low: Any
    high: Any
    log: bool = False
    step: float | None = None
    bounded: bool = True
    start: tuple[Any, Any] | None = field(default=None, kw_only=True)
    shape: int | Shape | None = field(default=None, kw_only=True)

    def checked(self) -> Real:
        ends = _range(self)
        low, high, bounded = ends["low"], ends["high"], _flag(self.bounded, "bounded")
        step = None if self.step is None else _number(self.step, "step")
        if step is not None:
            if not 0 < step < math.inf:
                raise ConfigError(f"step must be positive (got {step})")
            if self.log or not bounded or ends["start"] or _any(high - low == math.inf):
                raise ConfigError(
                    "step cannot be combined with log=True, bounded=False, start or an open end"
                )
            if _any((low < high) & (np.round((high - low) / step, 9) < 1)):
                raise ConfigError(f"step ({step}) is larger than the range, {low} to {high}")
            if _any((high - low) / step > MAX_LEVELS):
                raise ConfigError(f"step ({step}) is too small for its range: leave it out")
        if not bounded and (ends["start"] or _any(high - low == math.inf)):
            raise ConfigError("bounded=False makes a finite range the start, and takes no other")
        return replace(super().checked(), **ends, step=step, bounded=bounded)


@dataclass(frozen=True)
class Integer(Variable):
    """A whole number from `low` to `high`, both included. Its other options are a `Real`'s."""

    low: Any
    high: Any
    log: bool = False
    start: tuple[Any, Any] | None = field(default=None, kw_only=True)
    shape: int | Shape | None = field(default=None, kw_only=True)

    def checked(self) -> Integer:
        ends = _range(self)
        ends["low"], ends["high"] = _whole(ends["low"], ends["high"])
        ends["start"] = ends["start"] and _whole(*ends["start"])
        return replace(super().checked(), **ends)


@dataclass(frozen=True)
class Choice(Variable):
    """One of several objects, in no order."""

    choices: Sequence[Any]

    def checked(self) -> Choice:
        return replace(super().checked(), choices=_listed(self.choices, "choices"))


@dataclass(frozen=True)
class Binary(Variable):
    """0 or 1, or an array of them."""

    shape: int | Shape | None = field(default=None, kw_only=True)

    def checked(self) -> Binary:
        return replace(super().checked(), shape=_shape(self.shape))


@dataclass(frozen=True)
class Permutation(Variable):
    """An order: of 0 to n − 1 as an integer array, given a count, or of some items as a list."""

    items: int | Sequence[Any]

    def checked(self) -> Permutation:
        return replace(super().checked(), items=_items(self.items))


@dataclass(frozen=True)
class Subset(Variable):
    """Exactly `size` of some items, in their given order, and in a `Permutation`'s form."""

    items: int | Sequence[Any]
    size: int

    def checked(self) -> Subset:
        items = _items(self.items)
        if not (_is_count(self.size) and 0 < self.size <= count_of(items)):
            raise ConfigError(f"size must be from 1 to {count_of(items)} (got {self.size!r})")
        return replace(super().checked(), items=items, size=int(self.size))


Variables = dict[str, Variable] | list[Variable] | Variable


def count_of(items: int | Sequence[Any]) -> int:
    return items if isinstance(items, int) else len(items)


def _is_count(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _items(items: Any) -> int | tuple[Any, ...]:
    if not _is_count(items):
        return _listed(items, "items")
    if not 0 < items <= MAX_ELEMENTS:
        raise ConfigError(f"the number of items must be from 1 to {MAX_ELEMENTS:,} (got {items})")
    return int(items)


def _listed(given: Any, name: str) -> tuple[Any, ...]:
    listed = given.tolist() if isinstance(given, np.ndarray) else given
    # A set is refused because its order, and so the run, differs between processes.
    if isinstance(listed, str | bytes) or not isinstance(listed, Sequence):
        raise ConfigError(f"{name} must be a list (got {reprlib.repr(listed)})")
    if not listed:
        raise ConfigError(f"the list of {name} is empty")
    return tuple(listed)


def _shape(given: Any) -> Shape | None:
    if given is None:
        return None
    shape = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(_is_count(length) and length > 0 for length in shape):
        raise ConfigError(f"shape must hold whole numbers above 0 (got {given!r})")
    if math.prod(map(int, shape)) > MAX_ELEMENTS:
        raise ConfigError(f"the shape {shape} has over {MAX_ELEMENTS:,} elements")
    return tuple(map(int, shape)) or None


def _range(variable: Real | Integer) -> dict[str, Any]:
    """The checked options that numbers share."""
    low = _number(_closed(variable.low, -math.inf), "low")
    high = _number(_closed(variable.high, math.inf), "high")
    start, log = variable.start, _flag(variable.log, "log")
    if start is not None:
        is_sized = isinstance(start, list | tuple) or getattr(start, "ndim", 0)
        if not (is_sized and len(start) == 2):
            raise ConfigError(f"start must be a range, (low, high) (got {reprlib.repr(start)})")
        start = _number(start[0], "start"), _number(start[1], "start")
    shapes = [getattr(end, "shape", ()) for end in (low, high, *(start or ()))]
    shape = _shape(variable.shape)
    try:
        whole = np.broadcast_shapes(*shapes, shape or ()) if any(shapes) else shape
    except ValueError:
        whole = ()
    if whole == () or shape not in (None, whole):
        given = " and ".join(str(each) for each in shapes if each)
        raise ConfigError(f"ends of shape {given} do not fit {shape or 'each other'}")

    if _any(low > high):
        raise ConfigError(f"low ({low}) is greater than high ({high})")
    if _any(low == math.inf) or _any(high == -math.inf):
        raise ConfigError(f"no number lies between {low} and {high}")
    first, last = start or (low, high)
    half = last / 2 - first / 2
    if _any((half > sys.float_info.max / 2) & ((half < math.inf) | (start is not None))):
        raise ConfigError(f"the range from {first} to {last} overflows a float")
    if start and _any((first < low) | (last > high) | ((first >= last) & (low < high))):
        raise ConfigError(f"start must be a range within {low} to {high} (got {first} to {last})")
    if log and _any(low <= 0):
        raise ConfigError(f"a log range must lie above zero (got {low} to {high})")
    return {"low": low, "high": high, "log": log, "start": start, "shape": whole}


def _closed(end: Any, infinity: float) -> Any:
    """With an infinity for each None."""
    if isinstance(end, list | tuple):
        return [_closed(each, infinity) for each in end]
    return infinity if end is None else end


def _whole(low: Any, high: Any) -> tuple[Any, Any]:
    first, last = np.ceil(low), np.floor(high)
    if _any(first > last):
        raise ConfigError(f"there is no integer from {low} to {high}")
    if any(_any(np.isfinite(end) & (np.abs(end) > MAX_LEVELS)) for end in (first, last)):
        raise ConfigError("integers must lie within ±2**51")
    first, last = (e if e.ndim else int(e) if np.isfinite(e) else float(e) for e in (first, last))
    return first, last


def _number(value: Any, name: str) -> Any:
    """A float, or a new array of them."""
    try:
        if isinstance(value, numbers.Real | Decimal | str) and not isinstance(value, bool):
            number: Any = float(value)
        elif (array := np.array(value)).dtype.kind in "fiuU" and array.size:
            number = array.astype(np.float64) if array.ndim else float(array)
        else:
            raise ValueError
    except (ValueError, OverflowError):
        raise ConfigError(f"{name} must be a number (got {reprlib.repr(value)})") from None
    if _any(number != number):
        raise ConfigError(f"{name} must be a number (got nan)")
    return number


def _any(condition: Any) -> bool:
    """`np.any` would take most of the time to read thousands of variables."""
    return bool(condition.any() if isinstance(condition, np.ndarray) else condition)


def _flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ConfigError(f"{name} must be true or false (got {value!r})")
    return bool(value)
