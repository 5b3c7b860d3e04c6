"""The translation between the user's variables and the swarm's coordinates."""

from __future__ import annotations

import itertools
import math
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psokit.arrays import Floats, Indices, Mask
from psokit.errors import ConfigError, suggest
from psokit.options.base import explained
from psokit.problem.encoding import Coding, Logarithm, OneHot, Whole, coding_of
from psokit.problem.variables import Variables

_ON_BOUND = 1e-8  # of a range


class Space:
    """Checked variables, laid out as real coordinates. Whatever it decodes is a fresh copy."""

    def __init__(self, variables: Variables) -> None:
        self.names = tuple(variables) if isinstance(variables, dict) else None
        listed = list(variables.values()) if isinstance(variables, dict) else variables
        self.variables = listed
        distinct = {id(variable): variable for variable in listed}
        shared = {key: coding_of(variable) for key, variable in distinct.items()}
        self._codings = [shared[id(variable)] for variable in listed]
        self._plain = all(type(coding) is Coding for coding in shared.values())
        dtypes = {coding.dtype for coding in shared.values()}
        self._dtype = dtypes.pop() if len(dtypes) == 1 else object

        widths = [coding.width for coding in self._codings]
        self._starts = np.cumsum([0, *widths]).tolist()
        self.is_point = not any(widths)
        # A swarm needs a coordinate to fly in, even where every variable is fixed.
        owners = [c for c in self._codings for _ in range(c.width)] or [Coding(0.0, 1.0)]
        self.dimensions = len(owners)
        self.lower = _constant([owner.lower for owner in owners])
        self.upper = _constant([owner.upper for owner in owners])
        self.range_low = _constant([owner.low for owner in owners])
        self.range_high = _constant([owner.high for owner in owners])
        self.span = _constant(self.range_high - self.range_low)
        self.levels = _constant([owner.levels for owner in owners], np.int64)
        self._choices = [
            (coding, start)
            for coding, start in zip(self._codings, self._starts, strict=False)
            if isinstance(coding, OneHot)
        ]
        self.has_choices = bool(self._choices)

    def __len__(self) -> int:
        return len(self._codings)

    def columns(self, coordinates: Floats) -> list[NDArray[Any]]:
        """The values of each variable."""
        if self._plain:
            return list(coordinates.T.copy())
        return [
            coding.decode(coordinates[:, start : start + coding.width])
            for coding, start in zip(self._codings, self._starts, strict=False)
        ]

    def lists(self, coordinates: Floats) -> list[list[Any]]:
        """The values of each variable, as Python objects."""
        if self._plain:
            return coordinates.T.tolist()  # type: ignore[no-any-return]
        return [column.tolist() for column in self.columns(coordinates)]

    def matrix(self, coordinates: Floats) -> NDArray[Any]:
        """A row for each point: floats, integers, or objects where the kinds are mixed."""
        if self._plain:
            return coordinates.copy()
        return np.stack(self.columns(coordinates), axis=1, dtype=self._dtype)

    def points(self, coordinates: Floats) -> Any:
        """A list of dicts if the variables have names, else a matrix."""
        if self.names is None:
            return self.matrix(coordinates)
        rows = zip(*self.lists(coordinates), strict=True)
        return [dict(zip(self.names, row, strict=True)) for row in rows]

    def point(self, coordinates: Floats) -> Any:
        return self.points(coordinates[None])[0]

    @cached_property
    def point_count(self) -> float:
        """How many points it has; infinite if a variable is continuous, or there are over 1e18."""
        count = 1.0
        for coding in self._codings:
            if (count := count * coding.count) > 1e18:
                return math.inf
        return int(count)

    @cached_property
    def owners(self) -> Indices:
        """The variable that each coordinate belongs to."""
        owners = np.repeat(np.arange(len(self)), np.diff(self._starts))
        return owners if len(owners) else np.zeros(1, dtype=np.intp)

    @cached_property
    def logarithmic(self) -> Mask:
        """Which coordinates are the logarithms of real variables."""
        return np.isin(np.arange(self.dimensions), self._logarithms)

    @cached_property
    def whole(self) -> Mask:
        """Which coordinates are rounded to the nearest whole number."""
        columns, logarithmic, _, _ = self._whole_numbers
        return np.isin(np.arange(self.dimensions), columns[~logarithmic])

    def sizes(self, position: Floats) -> Floats:
        """For each coordinate, a length against which a step from here counts as small.

        It is the coordinate's own size, unless its range is narrower, or it is near zero.
        """
        size = np.where(self.logarithmic, 1.0, np.abs(position))
        # A bound such as 1e21 stands for none, and says nothing about the size.
        extent = np.minimum(self.span, 1e3 * np.maximum(size, 1.0))
        rounding = 1e8 * np.spacing(np.abs(position))
        return np.maximum(size.clip(1e-4 * extent, self.span), rounding)  # type: ignore[no-any-return]

    def every_point(self) -> Iterator[list[float]]:
        """The coordinates of each point of a finite space."""
        for parts in itertools.product(*(coding.coordinates_of_each() for coding in self._codings)):
            yield [coordinate for part in parts for coordinate in part]

    def keys(self, coordinates: Floats) -> list[bytes]:
        """For each position, bytes that are equal where the user's values are."""
        same = coordinates + 0.0  # which makes -0.0 the same as 0.0
        if not self._plain:
            columns, logarithmic, first, last = self._whole_numbers
            numbers = same[:, columns]
            numbers[:, logarithmic] = np.exp(numbers[:, logarithmic])
            same[:, columns] = np.floor(numbers + 0.5).clip(first, last) + 0.0
            for start in self._logarithms:
                same[:, start] = np.exp(same[:, start].copy())
            for coding, start in self._choices:
                block = same[:, start : start + coding.width]
                block[:] = block.argmax(axis=1)[:, None]
        return same.view(self._row).ravel().tolist()  # type: ignore[return-value]

    @cached_property
    def _row(self) -> np.dtype[np.void]:
        return np.dtype((np.void, 8 * self.dimensions))

    @cached_property
    def _logarithms(self) -> list[int]:
        placed = zip(self._starts, self._codings, strict=False)
        return [start for start, coding in placed if isinstance(coding, Logarithm)]

    @cached_property
    def _whole_numbers(self) -> tuple[Indices, Mask, Floats, Floats]:
        placed = zip(self._starts, self._codings, strict=False)
        whole = [(start, c.log, c.first, c.last) for start, c in placed if isinstance(c, Whole)]
        columns, logarithmic, first, last = np.array(whole, dtype=np.float64).reshape(-1, 4).T
        return columns.astype(np.intp), logarithmic > 0, first, last

    def on_bounds(self, position: Floats) -> list[tuple[int, str]]:
        """The variables that are at an end of their range, each with "lower" or "upper"."""
        low, high, levels = self.lower, self.upper, self.levels
        columns = self._whole_numbers[0]
        keys = np.frombuffer(
            b"".join(self.keys(np.vstack((position, self.range_low, self.range_high))))
        )
        here, lowest, highest = keys.reshape(3, -1)
        ends = []
        for side, bound, end in (("lower", low, lowest), ("upper", high, highest)):
            reach = _ON_BOUND * np.minimum(self.span, np.maximum(np.abs(bound), 1.0))
            is_there = (np.abs(position - bound) <= reach) & (levels == 0) & (not self.is_point)
            is_there[columns] = (here == end)[columns] & (levels[columns] > 2)
            ends += [(owner, side) for owner in self.owners[is_there].tolist()]
        return sorted(ends)

    def break_ties(self, coordinates: Floats, rng: np.random.Generator) -> None:
        """Leave one clear winner among the coordinates of each choice."""
        for coding, start in self._choices:
            coding.break_ties(coordinates[:, start : start + coding.width], rng)

    def as_containers(self, points: Any) -> Any:
        """Points in new lists and dicts, from arrays or pandas objects too."""
        if self.names and hasattr(points, "to_dict"):  # by label, not by position
            return points.to_dict("records") if points.ndim == 2 else points.to_dict()
        if hasattr(points, "__array__"):
            points = np.asarray(points).tolist()
        if isinstance(points, Mapping):
            return dict(points)
        rows = points if isinstance(points, list | tuple) else [points]
        return [row.copy() if type(row) is dict else row for row in rows]

    def encode(self, points: Any) -> Floats:
        """The coordinates of one point or several, given in the user's values."""
        points = self.as_containers(points)
        rows = points if self._are_several(points) else [points]
        encoded = [self._encode_one(row) or [0.0] for row in rows]
        return np.array(encoded, dtype=np.float64)

    def encode_columns(self, columns: Sequence[Sequence[Any]]) -> tuple[Floats, Mask]:
        """Positions from each variable's values, and which of them lie within the space."""
        position = np.tile(self.range_low, (len(columns[0]), 1))
        inside = np.ones(len(position), dtype=bool)
        for coding, start, values in zip(self._codings, self._starts, columns, strict=False):
            for row, value in enumerate(values):
                try:
                    position[row, start : start + coding.width] = coding.encode(value)
                except ConfigError:
                    inside[row] = False
        return position, inside

    def _are_several(self, points: Any) -> bool:
        if isinstance(points, Mapping) or not points:
            return False
        if self._dtype is object:  # a choice may itself be a list
            try:
                self._encode_one(points)
            except ConfigError:
                pass
            else:
                return False
        return all(isinstance(row, Mapping | list | tuple | np.ndarray) for row in points)

    def _encode_one(self, point: Any) -> list[float]:
        if isinstance(point, Mapping):
            point = self._in_order(point)
        if len(point) != len(self):
            raise ConfigError(f"expected {len(self)} values (got {reprlib.repr(point)})")
        encoded: list[float] = []
        for index, (coding, value) in enumerate(zip(self._codings, point, strict=True)):
            with explained(key=self.names[index] if self.names else str(index)):
                encoded += coding.encode(value)
        return encoded

    def _in_order(self, point: Mapping[str, Any]) -> list[Any]:
        if self.names is None:
            raise ConfigError("the variables have no names: give a list of values")
        for name in point.keys() - set(self.names):
            raise ConfigError(f"there is no such variable. {suggest(name, self.names)}", str(name))
        for name in set(self.names) - point.keys():
            raise ConfigError("this variable has no value", name)
        return [point[name] for name in self.names]


def _constant(values: Any, dtype: Any = np.float64) -> NDArray[Any]:
    array = np.array(values, dtype=dtype)
    array.flags.writeable = False
    return array
