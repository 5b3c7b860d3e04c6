"""The translation between the user's variables and the swarm's coordinates."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from psokit.arrays import Floats, Indices, Mask
from psokit.options.base import explained
from psokit.problem.arrangements import Arrangement
from psokit.problem.codings import coding_of
from psokit.problem.conditions import Conditions
from psokit.problem.encoding import Coding, OneHot, Shaped, Whole
from psokit.problem.table import as_values
from psokit.problem.variables import Variable, Variables

_ON_BOUND = 1e-8  # of a range
_TRADE, _MANY_BITS = "trade", 8


class Space:
    """Checked variables, laid out as real coordinates. Whatever it decodes is a fresh copy."""

    def __init__(self, variables: Variables) -> None:
        self.names = tuple(variables) if isinstance(variables, dict) else None
        self.is_bare = isinstance(variables, Variable)
        """Whether it is one variable, whose value is then the whole point."""
        self.variables = listed = listed_variables(variables)
        shared: dict[int, Coding] = {}
        for index, variable in enumerate(listed):
            if id(variable) not in shared:
                with explained(key=self.names[index] if self.names else str(index)):
                    shared[id(variable)] = coding_of(variable)
        self.codings = [shared[id(variable)] for variable in listed]
        self._plain = all(type(coding) is Coding for coding in shared.values())
        self.is_array = self._plain and self.names is None and not self.is_bare
        """Whether a function gets the coordinates as they are."""
        dtypes = {object if coding.shape else coding.dtype for coding in shared.values()}
        self._dtype = dtypes.pop() if len(dtypes) == 1 else object

        self._widths = [coding.width for coding in self.codings]
        starts = np.cumsum([0, *self._widths]).tolist()
        self.blocks = list(map(slice, starts, starts[1:]))
        """The coordinates of each variable."""
        self.is_point = not starts[-1]
        self.dimensions = starts[-1] or 1  # a swarm needs one to fly in, even if all are fixed
        self.lower, self.upper, self.range_low, self.range_high = (
            self._each([getattr(coding, name) for coding in self.codings], otherwise)
            for name, otherwise in (("lower", 0.0), ("upper", 1.0), ("low", 0.0), ("high", 1.0))
        )
        self.span = self.range_high - self.range_low
        self.span.flags.writeable = False
        self.levels = self._each([coding.levels for coding in self.codings], 0)

        has_conditions = any(variable.when for variable in listed)
        self.conditions = (
            Conditions(self.names, listed, self.codings, self.blocks) if has_conditions else None
        )
        placed = [] if self._plain else list(zip(self.codings, self.blocks, strict=True))
        self._ranked = [(c, block) for c, block in placed if isinstance(c, OneHot | Arrangement)]
        self.has_ties = bool(self._ranked)

    def _each(self, values: Sequence[Any], otherwise: Any) -> NDArray[Any]:
        """A number for each coordinate, from a number or an array for each variable."""
        dtype = type(otherwise)
        if np.ndarray in set(map(type, values)):
            array = np.empty(sum(self._widths), dtype)
            for value, block in zip(values, self.blocks, strict=True):
                array[block] = value
        else:
            array = np.array(values, dtype=dtype).repeat(self._widths)
        array = array if len(array) else np.array([otherwise])
        array.flags.writeable = False
        return array

    def _of_kind(self, kind: type[Coding], log: bool | None = None) -> Mask:
        inner = [getattr(coding, "inner", coding) for coding in self.codings]
        return self._each([isinstance(c, kind) and log in (None, c.log) for c in inner], False)

    def __len__(self) -> int:
        return len(self.codings)

    @cached_property
    def labels(self) -> list[str]:
        """What messages and tables call each variable."""
        return ["x"] if self.is_bare else list(self.names or (f"x{k}" for k in range(len(self))))

    @cached_property
    def owners(self) -> Indices:
        """The variable that each coordinate belongs to."""
        return self._each(range(len(self)), 0)

    @cached_property
    def logarithmic(self) -> Mask:
        """Which coordinates are the logarithms of real variables."""
        return self._of_kind(Coding, log=True) & (self.levels == 0)  # type: ignore[no-any-return]

    @cached_property
    def whole(self) -> Mask:
        """Which coordinates are rounded to the nearest whole number."""
        return self._of_kind(Whole, log=False)

    @cached_property
    def bits(self) -> Mask:
        """Which coordinates are whole numbers with only two values."""
        return self.whole & (self.levels == 2)  # type: ignore[no-any-return]

    @cached_property
    def has_decimal_steps(self) -> bool:
        """Whether a variable has a step such as 0.1, whose sums are off in their last digits."""
        steps = (getattr(variable, "step", None) for variable in self.variables)
        return any(step * 2**20 % 1 for step in steps if step)

    @cached_property
    def numeric(self) -> Mask:
        """Which coordinates stand for numbers, so that near values have near coordinates."""
        return (self.levels == 0) | self._of_kind(Whole)  # type: ignore[no-any-return]

    @cached_property
    def arranged(self) -> Mask:
        """Which coordinates belong to orders and subsets."""
        return self._of_kind(Arrangement)

    # From coordinates to values.

    def columns(self, coordinates: Floats) -> list[NDArray[Any]]:
        """The values of each variable, active or not."""
        if self._plain:
            return list(coordinates.T.copy())
        placed = zip(self.codings, self.blocks, strict=True)
        return [coding.decode(coordinates[:, block]) for coding, block in placed]

    def lists(self, coordinates: Floats) -> list[list[Any]]:
        """The values of each variable, as Python objects and arrays."""
        if self._plain:
            return coordinates.T.tolist()  # type: ignore[no-any-return]
        return list(map(as_values, self.columns(coordinates)))

    def matrix(self, coordinates: Floats) -> NDArray[Any]:
        """A row for each point: floats, integers, or objects where the kinds are mixed."""
        if self.is_bare:
            return self.columns(coordinates)[0]
        if self._plain:
            return coordinates.copy()
        columns = [c if c.ndim == 1 else np.fromiter(c, object) for c in self.columns(coordinates)]
        return np.stack(columns, axis=1, dtype=self._dtype)

    def flat(self, coordinates: Floats) -> NDArray[Any]:
        """A row for each point, in which an array's elements stand side by side."""
        if self._dtype is not object and not self.is_bare:
            return self.matrix(coordinates)
        return np.hstack([c.reshape(len(c), -1) for c in self.columns(coordinates)])

    def points(self, coordinates: Floats) -> Any:
        """A list of dicts of the active variables if they have names, else a matrix."""
        if self.names is None:
            return self.matrix(coordinates)
        rows = zip(*self.lists(coordinates), strict=True)
        if self.conditions is None:
            return [dict(zip(self.names, row, strict=True)) for row in rows]
        return [
            {name: value for name, value, is_on in zip(self.names, row, own, strict=True) if is_on}
            for row, own in zip(rows, self.conditions.active(coordinates).tolist(), strict=True)
        ]

    def point(self, coordinates: Floats) -> Any:
        return self.points(coordinates[None])[0]

    def active(self, coordinates: Floats) -> Mask:
        """For each point, which of the variables exist."""
        if self.conditions is None:
            return np.broadcast_to(True, (len(coordinates), len(self)))
        return self.conditions.active(coordinates)

    def groups(self, coordinates: Floats) -> list[Indices]:
        """The rows, in sets that have the same active variables."""
        _, group = np.unique(self.active(coordinates), axis=0, return_inverse=True)
        return [np.flatnonzero(group == each) for each in dict.fromkeys(group.ravel().tolist())]

    def free(self, position: Floats) -> Indices:
        """The coordinates that can change smoothly at this position."""
        is_free = (self.levels == 0) & self.active(position[None])[0, self.owners]
        return np.flatnonzero(is_free & (not self.is_point))

    # Telling points apart.

    def identities(self, coordinates: Floats) -> Floats:
        """In the shape of the positions: numbers that are equal where the user's values are."""
        same = coordinates + 0.0  # which makes -0.0 the same as 0.0
        if not self._plain:
            whole, others = self._identified
            same[:, whole] = np.floor(same[:, whole] + 0.5).clip(*self._whole_ends) + 0.0
            for coding, block in others:
                same[:, block] = coding.identify(coordinates[:, block])
        if self.conditions is not None:
            same[~self.conditions.active(coordinates)[:, self.owners]] = 0.0
        return same

    def keys(self, coordinates: Floats) -> list[bytes]:
        """For each position, its `identities` as bytes."""
        row = np.dtype((np.void, 8 * self.dimensions))
        return self.identities(coordinates).view(row).ravel().tolist()  # type: ignore[return-value]

    def first_rows(self, coordinates: Floats) -> Indices:
        """The row in which each distinct point first stands, in order."""
        first: dict[bytes, int] = {}
        for row, key in enumerate(self.keys(coordinates)):
            first.setdefault(key, row)
        return np.array([*first.values()], dtype=np.intp)

    @cached_property
    def _identified(self) -> tuple[Indices, list[tuple[Coding, slice]]]:
        """The whole numbers, which are rounded all at once, and the variables that need more."""
        placed = zip(self.codings, self.blocks, strict=True)
        return np.flatnonzero(self.whole), [
            *self._ranked,
            *(each for each in placed if each[0].log),
        ]

    @cached_property
    def _whole_ends(self) -> tuple[Floats, Floats]:
        return self.lower[self.whole] + 0.5, self.upper[self.whole] - 0.5

    @cached_property
    def point_count(self) -> float:
        """How many points it has; infinite if a variable is continuous, or there are over 1e18."""
        if self.conditions is not None:
            count = self.conditions.point_count(self.range_low)
        else:
            count = math.prod(float(coding.count) for coding in self.codings)
        return math.inf if count > 1e18 else int(count)

    def every_point(self) -> Iterator[Floats]:
        """The position of each point of a finite space."""
        varied = [index for index, width in enumerate(self._widths) if width]
        conditions = self.conditions or Conditions((), (), self.codings, self.blocks)
        return conditions.cases(self.range_low.copy(), varied)

    def at_bounds(self, position: Floats) -> tuple[Mask, Mask]:
        """Which coordinates are at their lower bound, and which at their upper. No bit is."""
        is_on = self.active(position[None])[0, self.owners] & (not self.is_point)
        masks = []
        for bound in (self.lower, self.upper):
            reach = _ON_BOUND * np.minimum(self.span, np.maximum(np.abs(bound), 1.0))
            is_near = (np.abs(position - bound) <= reach) & (self.levels == 0)
            is_whole = self.numeric & (self.levels > 2)
            if is_whole.any():
                ends = self.identities(np.array([np.where(is_whole, bound, position), position]))
                is_near |= is_whole & (ends[0] == ends[1])
            masks.append(is_on & is_near)
        return masks[0], masks[1]

    def on_bounds(self, position: Floats, among: Mask | None = None) -> list[tuple[int, str]]:
        """The variables that are at an end of their range, each with "lower" or "upper"."""
        masks = [mask if among is None else mask & among for mask in self.at_bounds(position)]
        sides = zip(("lower", "upper"), masks, strict=True)
        return sorted(
            (owner, side) for side, mask in sides for owner in np.unique(self.owners[mask]).tolist()
        )

    def elements(self) -> tuple[Indices, list[str]]:
        """Each coordinate's place among the elements of all variables, and the elements' names."""
        places, labels = np.zeros(self.dimensions, dtype=np.intp), list[str]()
        for name, coding, block in zip(self.labels, self.codings, self.blocks, strict=True):
            own = np.flatnonzero(coding.is_free) if isinstance(coding, Shaped) else 0
            places[block] = len(labels) + own
            labels += [f"{name}{list(index) or ''}" for index in np.ndindex(coding.shape)]
        return places, labels

    def shaped(self, numbers: Floats, position: Floats) -> Any:
        """A number for each of the `elements`, in the form of the point at this position."""
        shapes = [coding.shape for coding in self.codings]
        parts = np.split(numbers.copy(), np.cumsum([*map(math.prod, shapes)])[:-1])
        values = [p.reshape(s) if s else p.item() for p, s in zip(parts, shapes, strict=True)]
        if self.names is not None:
            named = zip(self.names, values, strict=True)
            return dict(compress(named, self.active(position[None])[0]))
        return values[0] if self.is_bare else np.fromiter(values, object if any(shapes) else float)

    # For searches.

    def sizes(self, position: Floats) -> Floats:
        """For each coordinate, a length against which a step from here counts as small.

        It is the coordinate's own size, unless its range is narrower, or it is near zero.
        """
        size = np.where(self.logarithmic, 1.0, np.abs(position))
        # A bound such as 1e21 stands for none, and says nothing about the size.
        extent = np.minimum(self.span, 1e3 * np.maximum(size, 1.0))
        rounding = 1e8 * np.spacing(np.abs(position))
        return np.maximum(size.clip(1e-4 * extent, self.span), rounding)  # type: ignore[no-any-return]

    def break_ties(self, coordinates: Floats, rng: Generator) -> None:
        """Leave no doubt about the value of a choice, an order or a subset."""
        for coding, block in self._ranked:
            coding.break_ties(coordinates[:, block], rng)

    @cached_property
    def moves(self) -> dict[str, Indices]:
        """The kinds of small change that fit its variables, and the coordinates that each fits."""
        kinds = dict.fromkeys(kind for c in self.codings if c.width for kind in c.moves)
        fits = ([kind in coding.moves for coding in self.codings] for kind in kinds)
        own = {k: np.flatnonzero(self._each(f, False)) for k, f in zip(kinds, fits, strict=True)}
        bits = np.flatnonzero(self.bits)
        return own | ({_TRADE: bits} if len(bits) >= _MANY_BITS else {})

    def varied(self, position: Floats, kinds: Sequence[str], rng: Generator) -> Floats:
        """For each of these `moves`, the position with one such change to one active variable."""
        rows, moves = np.tile(position, (len(kinds), 1)), self.moves
        if self.conditions is not None:
            is_on = self.conditions.active(position[None])[0, self.owners]
            moves = {kind: columns[is_on[columns]] for kind, columns in moves.items()}
        for row, kind, draw in zip(rows, kinds, rng.random(len(kinds)).tolist(), strict=True):
            if kind == _TRADE:
                self._trade(row, moves[kind], rng)
            elif len(columns := moves[kind]):
                column = columns.item(int(draw * len(columns)))
                coding, block = self.codings[owner := self.owners.item(column)], self.blocks[owner]
                getattr(getattr(coding, "inner", coding), kind)(
                    row[block], column - block.start, rng
                )
        return rows

    def _trade(self, row: Floats, bits: Indices, rng: Generator) -> None:
        """Clear one bit and set another, which keeps any limit on their count."""
        lower = self.lower[bits]
        is_set = row[bits] >= lower + 1
        for group, landing in ((is_set, 0.5), (~is_set, 1.5)):
            if len(places := np.flatnonzero(group)):
                place = places[rng.integers(len(places))]
                row[bits[place]] = lower[place] + landing


def listed_variables(variables: Variables) -> list[Variable]:
    if isinstance(variables, dict):
        return list(variables.values())
    return variables if isinstance(variables, list) else [variables]
