"""How numbers and choices are laid out as real coordinates, and read back from them."""

from __future__ import annotations

import math
import numbers
import reprlib
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from psokit.arrays import Floats
from psokit.errors import ConfigError
from psokit.problem.variables import MAX_LEVELS, Shape

Range = tuple[Any, Any]
"""Two numbers, or two arrays with an entry for each coordinate."""


class Coding:
    """One variable as `width` coordinates. This base keeps plain reals in their own units.

    Its limits and `levels` are numbers, or arrays with an entry for each coordinate.
    """

    width = 1
    levels: Any = 0
    dtype: Any = np.float64
    shape: Shape = ()
    """Of one value."""
    log = False
    moves: tuple[str, ...] = ("drift",)
    """Its methods that make a small random change to a value. Each takes one coordinate's index."""

    def __init__(self, bounds: Range, start: Range) -> None:
        (self.lower, self.upper), (self.low, self.high) = bounds, start

    def values(self, coordinates: Floats) -> NDArray[Any]:
        """New numbers, in the shape of an (n, width) block."""
        return coordinates.copy()

    def scaled(self, numbers: Any) -> Any:
        """The coordinates of any numbers, even beyond its bounds."""
        return _logarithm(numbers) if self.log else numbers

    def places(self, numbers: Any) -> Any:
        """The coordinates of finite numbers, if they are its values."""
        return _within(numbers, self.lower, self.upper)

    def decode(self, coordinates: Floats) -> NDArray[Any]:
        """A new column of values from an (n, width) block."""
        return self.values(coordinates)[:, 0]

    def encode(self, value: Any) -> Any:
        """The coordinates of one value."""
        if not isinstance(value, numbers.Real | np.bool_) or not math.isfinite(value):
            raise ConfigError(f"expected a finite number (got {value!r})")
        return self.places(value.item() if isinstance(value, np.generic) else value)

    def identify(self, coordinates: Floats) -> NDArray[Any]:
        """Numbers for an (n, width) block, which are equal where its values are."""
        return self.values(coordinates)

    @property
    def count(self) -> float:
        """How many values it has."""
        return math.inf

    def coordinates_of_each(self) -> Iterable[Sequence[float]]:
        """The coordinates of every value, if there are finitely many."""
        raise NotImplementedError

    def break_ties(self, coordinates: Floats, rng: Generator) -> None:
        """Where values come from comparing coordinates, which walls often make equal."""

    def drift(self, own: Floats, index: int, rng: Generator) -> None:
        lower, upper, low, high = self._limits_at(index)
        step = (high - low) * 0.3 * 0.01 ** rng.random() * rng.standard_normal()
        own[index] = min(max(own[index] + step, lower), upper)

    def _limits_at(self, index: int) -> list[float]:
        limits = self.lower, self.upper, self.low, self.high
        return [limit[index] if np.ndim(limit) else limit for limit in limits]


class Fixed(Coding):
    width = 0

    def __init__(self, value: Any, dtype: Any) -> None:
        super().__init__((0.0, 0.0), (0.0, 0.0))
        self.value, self.dtype = value, dtype

    def decode(self, coordinates: Floats) -> NDArray[Any]:
        column = np.empty(len(coordinates), self.dtype)
        column.fill(self.value)
        return column

    def encode(self, value: Any) -> Any:
        index_of(value, [self.value])
        return []

    def identify(self, coordinates: Floats) -> NDArray[Any]:
        return coordinates

    @property
    def count(self) -> float:
        return 1

    def coordinates_of_each(self) -> Iterable[Sequence[float]]:
        return [[]]


def _logarithm(numbers: Any) -> Any:
    return np.log(numbers) if np.ndim(numbers) else math.log(numbers)


class Logarithm(Coding):
    log = True

    def __init__(self, bounds: Range, start: Range) -> None:
        # With an open end, it is still bounded by what exp can return.
        self.least = np.maximum(bounds[0], np.minimum(start[0], sys.float_info.min))
        self.most = np.minimum(bounds[1], np.maximum(start[1], sys.float_info.max / 2))
        lower, upper, low, high = map(_logarithm, (self.least, self.most, *start))
        super().__init__((lower, upper), (low, high))

    def values(self, coordinates: Floats) -> NDArray[Any]:
        # On a contiguous copy, so that a value does not depend on the shape of its batch.
        logarithm = coordinates.copy()
        values: Floats = np.exp(logarithm).clip(self.least, self.most)
        np.copyto(values, self.least, where=logarithm <= self.lower)  # exp(log(b)) may miss b
        np.copyto(values, self.most, where=logarithm >= self.upper)
        return values

    def places(self, numbers: Any) -> Any:
        return _logarithm(_within(numbers, self.least, self.most))


class Whole(Coding):
    """Each integer owns the half unit on either side, so the ends are as likely as the rest."""

    dtype: Any = np.int64
    moves = ("hop",)

    def __init__(self, bounds: Range, start: Range, log: bool = False) -> None:
        self.log = log
        self.first, self.last = (np.clip(end, -MAX_LEVELS, MAX_LEVELS) for end in bounds)
        edges = self.first - 0.5, self.last + 0.5, start[0] - 0.5, start[1] + 0.5
        lower, upper, low, high = (_logarithm(edge) if log else edge for edge in edges)
        super().__init__((lower, upper), (low, high))
        self._counts = np.asarray(self.last - self.first + 1)
        # Of the starting range, in which searches measure their steps; two only for a real bit.
        self.levels = np.maximum(start[1] - start[0] + 1, np.minimum(self._counts, 3))

    def identify(self, coordinates: Floats) -> NDArray[Any]:
        nearest: Floats = np.floor((np.exp(coordinates.copy()) if self.log else coordinates) + 0.5)
        return nearest.clip(self.first, self.last).astype(np.int64)

    def values(self, coordinates: Floats) -> NDArray[Any]:
        return self.identify(coordinates)

    def places(self, numbers: Any) -> Any:
        if np.any(_within(numbers, self.first, self.last) % 1):
            raise ConfigError(f"{_shown(numbers)} is not an integer")
        return self.scaled(numbers)

    @property
    def count(self) -> float:
        counts = np.broadcast_to(self._counts, self.width)
        return math.prod(map(int, counts)) if np.log2(counts).sum() < 50 else math.inf

    def coordinates_of_each(self) -> Iterable[Sequence[float]]:
        firsts, lasts = (np.broadcast_to(end, self.width) for end in (self.first, self.last))
        ranges = [range(int(a), int(b) + 1) for a, b in zip(firsts, lasts, strict=True)]
        scaled = _logarithm if self.log else float
        return ([*map(scaled, numbers)] for numbers in lazy_product(ranges))

    def hop(self, own: Floats, index: int, rng: Generator) -> None:
        lower, upper, low, high = self._limits_at(index)
        least = 1.01 * math.exp(-own[index]) if self.log else 1.0
        step = least * max((high - low) / 2 / least, 1.0) ** rng.random()
        landings = [each for each in (own[index] + step, own[index] - step) if lower < each < upper]
        own[index] = landings[rng.integers(len(landings))] if landings else rng.uniform(low, high)


class Stepped(Whole):
    dtype = np.float64

    def __init__(self, bounds: Range, step: float) -> None:
        # In decimal, as the user wrote them: three steps of 0.1 are 0.3, and reach it.
        table = np.column_stack(np.broadcast_arrays(*bounds))
        ends, inverse = np.unique(table, axis=0, return_inverse=True)
        unit = Decimal(repr(step))
        pairs = [[Decimal(repr(end)) for end in pair] for pair in ends.tolist()]
        counts = np.array([int((high - low) / unit + Decimal("1e-9")) for low, high in pairs])
        last = counts[inverse].reshape(np.shape(bounds[0] + bounds[1]))
        super().__init__((0, last), (0, last))
        (self.least, self.most), self.step = bounds, step
        written = [unit, *(low for low, _ in pairs)]
        decimals = max(-int(number.as_tuple().exponent) for number in written)
        is_exact = 0 < decimals < 15 - math.log10(np.abs(ends).max(initial=step))
        self.decimals = min(decimals, 300) if is_exact else None

    def values(self, coordinates: Floats) -> NDArray[Any]:
        values: Floats = self.least + self.identify(coordinates) * self.step
        if self.decimals is not None:
            values = values.round(self.decimals)
        return values.clip(self.least, self.most)

    def scaled(self, numbers: Any) -> Any:
        return (numbers - self.least) / self.step

    def places(self, numbers: Any) -> Any:
        steps = self.scaled(_within(numbers, self.least, self.most))
        if np.any(np.abs(steps - np.round(steps)) > 1e-6):
            least = _shown(self.least)
            raise ConfigError(f"{_shown(numbers)} is not {least} plus a multiple of {self.step}")
        return np.round(steps)


class Shaped(Coding):
    """An array, whose elements that are not fixed are the coordinates of an `inner` coding."""

    def __init__(self, inner: Coding, fixed: NDArray[Any], is_free: NDArray[np.bool_]) -> None:
        super().__init__((inner.lower, inner.upper), (inner.low, inner.high))
        self.inner, self._fixed, self.is_free = inner, fixed, is_free
        self.width = inner.width = int(is_free.sum())
        self.levels, self.dtype, self.log, self.moves = (
            inner.levels,
            inner.dtype,
            inner.log,
            inner.moves,
        )
        self.shape = is_free.shape

    def decode(self, coordinates: Floats) -> NDArray[Any]:
        if self.width == self.is_free.size:
            return self.inner.values(coordinates).reshape(-1, *self.shape)
        column = np.empty((len(coordinates), *self.shape), self.dtype)
        column[:] = np.where(self.is_free, 0, self._fixed)
        column[:, self.is_free] = self.inner.values(coordinates)
        return column

    def encode(self, value: Any) -> Any:
        try:
            array = np.broadcast_to(np.asarray(value, dtype=np.float64), self.shape)
        except (TypeError, ValueError):
            array = np.array(np.nan)
        if not np.isfinite(array).all() or np.ndim(value) not in (0, array.ndim):
            raise ConfigError(
                f"expected finite numbers of shape {self.shape} (got {_shown(value)})"
            )
        if np.any((array != self._fixed) & ~self.is_free):
            raise ConfigError("it changes an element that its bounds fix")
        return self.inner.places(array[self.is_free])

    def identify(self, coordinates: Floats) -> NDArray[Any]:
        return self.inner.identify(coordinates)

    @property
    def count(self) -> float:
        return self.inner.count if self.width else 1

    def coordinates_of_each(self) -> Iterable[Sequence[float]]:
        return self.inner.coordinates_of_each() if self.width else [[]]


class OneHot(Coding):
    """A coordinate for each choice; the largest wins."""

    levels = 2
    dtype = object
    moves = ("switch",)

    def __init__(self, choices: Sequence[Any]) -> None:
        super().__init__((0.0, 1.0), (0.0, 1.0))
        self.width = len(choices)
        self.choices = np.fromiter(choices, dtype=object, count=self.width)

    def decode(self, coordinates: Floats) -> NDArray[Any]:
        return self.choices[coordinates.argmax(axis=1)]  # type: ignore[no-any-return]

    def encode(self, value: Any) -> Any:
        return self._coordinates_of(index_of(value, list(self.choices)))

    def identify(self, coordinates: Floats) -> NDArray[Any]:
        return np.arange(self.width) == coordinates.argmax(axis=1)[:, None]  # type: ignore[no-any-return]

    def _coordinates_of(self, chosen: int) -> list[float]:
        return [0.75 if index == chosen else 0.25 for index in range(self.width)]

    @property
    def count(self) -> float:
        return self.width

    def coordinates_of_each(self) -> Iterable[Sequence[float]]:
        return map(self._coordinates_of, range(self.width))

    def break_ties(self, coordinates: Floats, rng: Generator) -> None:
        """Lift a random one of the leaders above the others."""
        leading = coordinates == coordinates.max(axis=1, keepdims=True)
        tied = np.flatnonzero(leading.sum(axis=1) > 1)
        if tied.size:
            winners = ((1 + rng.random((tied.size, self.width))) * leading[tied]).argmax(axis=1)
            top = coordinates[tied, winners]
            coordinates[tied] = np.where(
                leading[tied], np.nextafter(top, 0)[:, None], coordinates[tied]
            )
            coordinates[tied, winners] = np.maximum(top, sys.float_info.min)

    def switch(self, own: Floats, index: int, rng: Generator) -> None:
        pair = [chosen := own.argmax(), (chosen + rng.integers(1, self.width)) % self.width]
        own[pair] = own[pair[::-1]]


def lazy_product(factors: Sequence[Iterable[Any]]) -> Iterable[tuple[Any, ...]]:
    """`itertools.product` would first make a list of each factor, which may be vast."""
    if not factors:
        return [()]
    return ((first, *rest) for first in factors[0] for rest in lazy_product(factors[1:]))


def _shown(value: Any) -> str:
    return reprlib.repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)


def _within(numbers: Any, low: Any, high: Any) -> Any:
    is_outside = (numbers < low) | (numbers > high)
    if is_outside is not False and np.any(is_outside):  # NumPy is slow on one number
        raise ConfigError(
            f"{_shown(numbers)} is outside the bounds, {_shown(low)} to {_shown(high)}"
        )
    return numbers


def index_of(value: Any, choices: Sequence[Any]) -> int:
    for index, choice in enumerate(choices):
        if choice is value:
            return index
    for index, choice in enumerate(choices):
        if np.all(choice == value):
            return index
    raise ConfigError(f"{value!r} is not among {reprlib.repr(list(choices))}")
