"""Orders and subsets, as a *key* for each item: a coordinate by which the items are sorted."""

from __future__ import annotations

import itertools
import math
import reprlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from psokit.arrays import Floats, Indices
from psokit.errors import ConfigError
from psokit.problem.encoding import Coding, index_of
from psokit.problem.variables import count_of


def _likeness(item: Any) -> Any:
    """Equal for items that no objective could tell apart."""
    return (type(item), item) if isinstance(item, str | int | float | None) else id(item)


class Arrangement(Coding):
    """Its value is `size` of the items."""

    def __init__(self, items: int | Sequence[Any], size: int) -> None:
        super().__init__((0.0, 1.0), (0.0, 1.0))
        self.width, self.size = count_of(items), size
        self.levels = max(self.width, 3)  # two would make it a bit
        self.items = None if isinstance(items, int) else np.fromiter(items, object, self.width)
        self.dtype, self.shape = (np.int64, (size,)) if self.items is None else (object, ())
        # For each item, the first that is equal to it: their order makes no other value.
        self._firsts: dict[Any, int] = {}
        listed = () if self.items is None else enumerate(self.items)
        kinds = [self._firsts.setdefault(_likeness(item), index) for index, item in listed]
        self._kinds = np.array(kinds) if kinds else np.arange(self.width)

    def indices(self, keys: Floats) -> Indices:
        return keys.argsort(axis=1, kind="stable")[:, : self.size]

    def decode(self, coordinates: Floats) -> NDArray[Any]:
        indices = self.indices(coordinates)
        if self.items is None:
            return np.ascontiguousarray(indices)
        return np.fromiter(self.items[indices].tolist(), object, len(indices))

    def identify(self, coordinates: Floats) -> NDArray[Any]:
        identity = np.zeros(coordinates.shape)
        identity[:, : self.size] = self._kinds[self.indices(coordinates)]
        return identity

    def encode(self, value: Any) -> Any:
        listed = value.tolist() if isinstance(value, np.ndarray) else value
        if not isinstance(listed, list | tuple | range) or len(listed) != self.size:
            raise ConfigError(f"expected a list of {self.size} items (got {reprlib.repr(listed)})")
        left: dict[int, list[int]] = {}
        for index, kind in enumerate(self._kinds.tolist()):
            left.setdefault(kind, []).append(index)
        indices = [-1]
        for item in listed:
            if not (places := left.get(self._kind_of(item))):
                raise ConfigError(f"{item!r} is repeated, or is not one of the items")
            # Among equal items, the next in their given order, in which a subset is listed.
            indices.append(next((index for index in places if index > indices[-1]), places[0]))
            places.remove(indices[-1])
        return self._keys(indices[1:])

    def _kind_of(self, item: Any) -> Any:
        if self.items is None:
            return item if isinstance(item, int | float | np.number) else None
        kind = self._firsts.get(_likeness(item))
        return self._kinds[index_of(item, list(self.items))] if kind is None else kind

    def _keys(self, indices: Sequence[int]) -> Floats:
        rest = np.setdiff1d(np.arange(self.width), indices)
        return (np.r_[indices, rest].argsort() + 0.5) / self.width  # type: ignore[no-any-return]

    def break_ties(self, coordinates: Floats, rng: Generator) -> None:
        at_wall = (coordinates == 0) | (coordinates == 1)
        if count := np.count_nonzero(at_wall):
            coordinates[at_wall] = np.abs(coordinates[at_wall] - 1e-9 * rng.random(count))


class Order(Arrangement):
    moves = ("reverse", "shift", "swap")

    @property
    def count(self) -> float:
        if self.width > 100:
            return math.inf
        alike = math.prod(map(math.factorial, np.bincount(self._kinds).tolist()))
        return math.factorial(self.width) // alike

    def coordinates_of_each(self) -> Iterable[Sequence[float]]:
        return (self._keys(each).tolist() for each in itertools.permutations(range(self.width)))

    def _stretch(self, own: Floats, index: int, rng: Generator) -> Indices:
        """The items from one place to another, in either direction."""
        order = own.argsort(kind="stable")
        other = (index + rng.integers(1, max(self.width, 2))) % self.width
        return order[index : other + 1] if index < other else order[other : index + 1][::-1]

    def reverse(self, own: Floats, index: int, rng: Generator) -> None:
        items = self._stretch(own, index, rng)
        own[items] = own[items[::-1]]

    def shift(self, own: Floats, index: int, rng: Generator) -> None:
        """Move one item, or sometimes a few in a row, to the other end of a stretch."""
        items = self._stretch(own, index, rng)
        count = min(max(rng.integers(-1, 4), 1), len(items) - 1)
        own[np.concatenate((items[count:], items[:count]))] = own[items]

    def swap(self, own: Floats, index: int, rng: Generator) -> None:
        items = self._stretch(own, index, rng)[[0, -1]]
        own[items] = own[items[::-1]]


class Selection(Arrangement):
    moves = ("exchange",)

    def encode(self, value: Any) -> Any:
        return super().encode(list(value) if isinstance(value, set | frozenset) else value)

    def indices(self, keys: Floats) -> Indices:
        return np.sort(super().indices(keys), axis=1)

    @property
    def count(self) -> float:
        fewer = min(self.size, self.width - self.size)
        return min(math.comb(self.width, fewer), 10**19) if fewer < 70 else math.inf

    def coordinates_of_each(self) -> Iterable[Sequence[float]]:
        every = itertools.combinations(range(self.width), self.size)
        return (self._keys(each).tolist() for each in every)

    def exchange(self, own: Floats, index: int, rng: Generator) -> None:
        if self.size < self.width:
            places = rng.integers(self.size), rng.integers(self.size, self.width)
            items = own.argsort(kind="stable")[[*places]]
            own[items] = own[items[::-1]]
