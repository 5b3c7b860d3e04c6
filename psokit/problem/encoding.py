"""How each kind of variable is laid out as real coordinates, and read back from them."""

from __future__ import annotations

import math
import numbers
import sys
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psokit.arrays import Floats
from psokit.errors import ConfigError
from psokit.problem.variables import Binary, Choice, Integer, Real, Variable


class Coding:
    """One variable as `width` coordinates. This base keeps a plain real in its own units."""

    width = 1
    levels = 0
    dtype: Any = np.float64

    def __init__(self, low: float, high: float, bounded: bool = True) -> None:
        self.low, self.high = low, high
        self.lower, self.upper = (low, high) if bounded else (-math.inf, math.inf)

    def decode(self, coordinates: Floats) -> NDArray[Any]:
        """A new column of values from an (n, width) block."""
        return coordinates[:, 0].copy()

    def encode(self, value: Any) -> list[float]:
        return [_within(value, self.lower, self.upper)]

    @property
    def count(self) -> float:
        """How many values it has."""
        return self.levels or math.inf

    def coordinates_of_each(self) -> Iterable[list[float]]:
        """The coordinates of every value, if there are finitely many."""
        raise NotImplementedError


class Fixed(Coding):
    width = 0

    def __init__(self, value: Any, dtype: Any) -> None:
        super().__init__(0.0, 0.0)
        self.value, self.dtype = value, dtype

    def decode(self, coordinates: Floats) -> NDArray[Any]:
        column = np.empty(len(coordinates), self.dtype)
        column.fill(self.value)
        return column

    def encode(self, value: Any) -> list[float]:
        _index_of(value, [self.value])
        return []

    @property
    def count(self) -> float:
        return 1

    def coordinates_of_each(self) -> Iterable[list[float]]:
        return [[]]


class Logarithm(Coding):
    def __init__(self, variable: Real) -> None:
        super().__init__(math.log(variable.low), math.log(variable.high))
        self.least, self.most = variable.low, variable.high
        if not variable.bounded:  # still bounded by what exp can return
            self.least = min(self.least, sys.float_info.min)
            self.most = max(self.most, sys.float_info.max / 2)
            self.lower, self.upper = math.log(self.least), math.log(self.most)

    def decode(self, coordinates: Floats) -> NDArray[Any]:
        # On a contiguous copy, so that a value does not depend on the shape of its batch.
        logarithm = super().decode(coordinates)
        values: Floats = np.exp(logarithm).clip(self.least, self.most)
        values[logarithm <= self.lower] = self.least  # exp(log(b)) may miss b
        values[logarithm >= self.upper] = self.most
        return values

    def encode(self, value: Any) -> list[float]:
        return [math.log(_within(value, self.least, self.most))]


class Whole(Coding):
    """Each integer owns the half unit on either side, so the ends are as likely as the rest."""

    dtype: Any = np.int64

    def __init__(self, first: int, last: int, log: bool = False) -> None:
        self.scale = math.log if log else float
        super().__init__(self.scale(first - 0.5), self.scale(last + 0.5))
        self.first, self.last, self.log = first, last, log
        self.levels = last - first + 1

    def decode(self, coordinates: Floats) -> NDArray[Any]:
        column = super().decode(coordinates)
        nearest: Floats = np.floor((np.exp(column) if self.log else column) + 0.5)
        return nearest.clip(self.first, self.last).astype(np.int64)

    def encode(self, value: Any) -> list[float]:
        number = _within(value, self.first, self.last)
        if not number.is_integer():
            raise ConfigError(f"{value} is not an integer")
        return [self.scale(number)]

    def coordinates_of_each(self) -> Iterable[list[float]]:
        return ([self.scale(number)] for number in range(self.first, self.last + 1))


class Stepped(Whole):
    dtype = np.float64

    def __init__(self, low: float, high: float, step: float) -> None:
        # In decimal, as the user wrote them: three steps of 0.1 are 0.3, and reach it.
        written = [Decimal(repr(number)) for number in (low, high, step)]
        super().__init__(0, int((written[1] - written[0]) / written[2] + Decimal("1e-9")))
        self.least, self.most, self.step = low, high, step
        self.decimals = max(-int(number.as_tuple().exponent) for number in written[::2])

    def decode(self, coordinates: Floats) -> NDArray[Any]:
        values: Floats = self.least + super().decode(coordinates) * self.step
        if 0 < self.decimals < 15 - math.log10(max(-self.least, self.most)):
            values = values.round(min(self.decimals, 300))
        return values.clip(self.least, self.most)

    def encode(self, value: Any) -> list[float]:
        steps = (_within(value, self.least, self.most) - self.least) / self.step
        if abs(steps - round(steps)) > 1e-6:
            raise ConfigError(f"{value} is not {self.least} plus a multiple of {self.step}")
        return [round(steps)]


class OneHot(Coding):
    """A coordinate for each choice; the largest wins."""

    levels = 2
    dtype = object

    def __init__(self, variable: Choice) -> None:
        super().__init__(0.0, 1.0)
        self.width = len(variable.choices)
        self.choices = np.fromiter(variable.choices, dtype=object, count=self.width)

    def decode(self, coordinates: Floats) -> NDArray[Any]:
        return self.choices[coordinates.argmax(axis=1)]  # type: ignore[no-any-return]

    def encode(self, value: Any) -> list[float]:
        return self._coordinates_of(_index_of(value, list(self.choices)))

    def _coordinates_of(self, chosen: int) -> list[float]:
        return [0.75 if index == chosen else 0.25 for index in range(self.width)]

    @property
    def count(self) -> float:
        return self.width

    def coordinates_of_each(self) -> Iterable[list[float]]:
        return map(self._coordinates_of, range(self.width))

    def break_ties(self, coordinates: Floats, rng: np.random.Generator) -> None:
        """Lift a random one of the leaders above the others: walls make ties common."""
        leading = coordinates == coordinates.max(axis=1, keepdims=True)
        tied = np.flatnonzero(leading.sum(axis=1) > 1)
        if tied.size:
            winners = ((1 + rng.random((tied.size, self.width))) * leading[tied]).argmax(axis=1)
            top = coordinates[tied, winners]
            coordinates[tied] = np.where(
                leading[tied], np.nextafter(top, 0)[:, None], coordinates[tied]
            )
            coordinates[tied, winners] = np.maximum(top, sys.float_info.min)


def coding_of(variable: Variable) -> Coding:
    match variable:
        case Binary():
            return Whole(0, 1)
        case Choice(choices):
            return OneHot(variable) if len(choices) > 1 else Fixed(choices[0], object)
        case Integer(low, high, log):
            return Whole(int(low), int(high), log) if low < high else Fixed(low, np.int64)
        case Real(low, high) if low == high:
            return Fixed(low, np.float64)
        case Real(low, high, log, step, bounded):
            if step is not None:
                return Stepped(low, high, step)
            return Logarithm(variable) if log else Coding(low, high, bounded)


def _within(value: Any, low: float, high: float) -> float:
    if not isinstance(value, numbers.Real | np.bool_) or not math.isfinite(value):
        raise ConfigError(f"expected a finite number (got {value!r})")
    if not low <= float(value) <= high:
        raise ConfigError(f"{value} is outside the bounds, {low} to {high}")
    return float(value)


def _index_of(value: Any, choices: list[Any]) -> int:
    for index, choice in enumerate(choices):
        if choice is value:
            return index
    for index, choice in enumerate(choices):
        if np.all(choice == value):
            return index
    raise ConfigError(f"{value!r} is not among {choices!r}")
