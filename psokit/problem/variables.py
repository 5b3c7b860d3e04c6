"""The kinds of variable. They are checked when a space is read, which knows their names."""

from __future__ import annotations

import dataclasses
import math
import numbers
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from psokit.errors import ConfigError, suggest
from psokit.options.base import explained, normal_name

MAX_LEVELS = 2**51  # above this, a float cannot hold the halves between whole numbers


@dataclass(frozen=True)
class Real:
    """A real number from `low` to `high`. Equal ends fix it.

    `log` searches its logarithm, `step` allows only `low + k * step`, and `bounded=False` makes
    the range merely the place where particles start.
    """

    low: float
    high: float
    log: bool = False
    step: float | None = None
    bounded: bool = True

    def checked(self) -> Real:
        low, high = _range(self.low, self.high, self.log)
        bounded = _flag(self.bounded, "bounded")
        step = None if self.step is None else _number(self.step, "step")
        if step is not None:
            if step <= 0:
                raise ConfigError(f"step must be positive (got {step})")
            if self.log or not bounded:
                raise ConfigError("step cannot be combined with log=True or bounded=False")
            if Decimal(repr(step)) > Decimal(repr(high)) - Decimal(repr(low)) > 0:
                raise ConfigError(f"step ({step}) is larger than the range, {low} to {high}")
            if (high - low) / step > MAX_LEVELS:
                raise ConfigError(f"step ({step}) is too small for its range: leave it out")
        return Real(low, high, bool(self.log), step, bounded)


@dataclass(frozen=True)
class Integer:
    """A whole number from `low` to `high`, both included. `log` searches its logarithm."""

    low: float
    high: float
    log: bool = False

    def checked(self) -> Integer:
        low, high = _range(self.low, self.high, self.log)
        if math.ceil(low) > math.floor(high):
            raise ConfigError(f"there is no integer from {low} to {high}")
        if max(-low, high) > MAX_LEVELS:
            raise ConfigError("integers must lie within ±2**51")
        return Integer(math.ceil(low), math.floor(high), bool(self.log))


@dataclass(frozen=True)
class Choice:
    """One of several objects, in no order."""

    choices: Sequence[Any]

    def checked(self) -> Choice:
        choices: Any = self.choices
        if isinstance(choices, np.ndarray):
            choices = choices.tolist()
        # A set is refused because its order, and so the run, differs between processes.
        if isinstance(choices, str | bytes) or not isinstance(choices, Sequence):
            raise ConfigError(f"choices must be a list (got {reprlib.repr(choices)})")
        if not choices:
            raise ConfigError("the list of choices is empty")
        return Choice(tuple(choices))


@dataclass(frozen=True)
class Binary:
    """0 or 1."""

    def checked(self) -> Binary:
        return self


Variable = Real | Integer | Choice | Binary
Variables = dict[str, Variable] | list[Variable]

TYPES: dict[str, type[Variable]] = {
    "real": Real,
    "integer": Integer,
    "choice": Choice,
    "binary": Binary,
}


def read_variables(space: Any) -> Variables:
    """Check a space, in any of the forms that users write it."""
    if hasattr(space, "lb") and hasattr(space, "ub"):  # SciPy's Bounds
        space = np.column_stack(np.broadcast_arrays(space.lb, space.ub))
    if isinstance(space, np.ndarray):
        space = space.tolist()
    if _may_be_lows_and_highs(space):
        raise ConfigError(
            "a pair of lists or arrays may mean (lows, highs), as in pyswarms. For that, "
            "write list(zip(lows, highs)); for two ranges, write a list of two tuples"
        )
    if isinstance(space, str) or not isinstance(space, Mapping | Sequence):
        raise ConfigError(f"expected a dict or a list of ranges (got {reprlib.repr(space)})")
    if not space:
        raise ConfigError("there are no variables")
    if isinstance(space, Mapping):
        if not all(isinstance(name, str) and name for name in space):
            raise ConfigError("the names of variables must be text")
        return {name: _read_variable(entry, name) for name, entry in space.items()}
    read: dict[int, Variable] = {}  # [(-5, 5)] * d holds one object
    for index, entry in enumerate(space):
        if id(entry) not in read:
            read[id(entry)] = _read_variable(entry, str(index))
    return [read[id(entry)] for entry in space]


def _may_be_lows_and_highs(space: Any) -> bool:
    if not (type(space) in (tuple, list) and len(space) == 2):
        return False
    forms = (list, np.ndarray) if type(space) is tuple else np.ndarray
    if not all(isinstance(ends, forms) for ends in space):
        return False
    try:
        lows, highs = np.array(space, dtype=np.float64)
    except (TypeError, ValueError):
        return False
    if type(space) is list and lows.shape == (2,) and (np.ptp(lows) or np.ptp(highs)):
        return False  # the rows of a table of ranges
    return bool(np.all(lows <= highs) and np.any(lows < highs))


def _read_variable(entry: Any, name: str) -> Variable:
    with explained(key=name):
        if isinstance(entry, Mapping):
            entry = _from_table(dict(entry))
        elif isinstance(entry, list | tuple | np.ndarray) and len(entry) == 2:
            if any(isinstance(end, str) and end.isidentifier() for end in entry):
                raise ConfigError(f"{entry} is no range: for choices, use Choice or `choices`")
            entry = Real(entry[0], entry[1])
        if not isinstance(entry, Variable):
            raise ConfigError(
                "each variable is a range (low, high), a Real, an Integer, a Choice or a Binary "
                f"(got {reprlib.repr(entry)})"
            )
        return entry.checked()


def _from_table(table: dict[str, Any]) -> Variable:
    name = normal_name(str(table.pop("type", "choice" if "choices" in table else "real")))
    if name not in TYPES:
        raise ConfigError(f"unknown type {name!r}. {suggest(name, TYPES)}", "type")
    fields = {field.name: field for field in dataclasses.fields(TYPES[name])}
    for key in table:
        if key not in fields:
            raise ConfigError(f"unknown option. {suggest(key, [*fields, 'type'])}", str(key))
    for key, field in fields.items():
        if key not in table and field.default is dataclasses.MISSING:
            raise ConfigError("this option is required", key)
    return TYPES[name](**table)


def as_table(variable: Variable) -> Any:
    """A variable as a config file writes it."""
    if isinstance(variable, Real) and variable == Real(variable.low, variable.high):
        return [variable.low, variable.high]
    return {"type": type(variable).__name__.lower(), **vars(variable)}


def _range(low: Any, high: Any, log: Any) -> tuple[float, float]:
    low, high = _number(low, "low"), _number(high, "high")
    if low > high:
        raise ConfigError(f"low ({low}) is greater than high ({high})")
    if math.isinf(high - low):
        raise ConfigError(f"the range from {low} to {high} overflows a float")
    if _flag(log, "log") and low <= 0:
        raise ConfigError(f"a log range must lie above zero (got {low} to {high})")
    return low, high


def _number(value: Any, name: str) -> float:
    try:
        if isinstance(value, bool) or not isinstance(value, numbers.Real | Decimal | str):
            raise ValueError
        number = float(value)
    except (ValueError, OverflowError):
        raise ConfigError(f"{name} must be a number (got {reprlib.repr(value)})") from None
    if not math.isfinite(number):
        hint = "; for no bounds, give a starting range and bounded=False" * math.isinf(number)
        raise ConfigError(f"{name} must be finite (got {number}){hint}")
    return number


def _flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ConfigError(f"{name} must be true or false (got {value!r})")
    return bool(value)
