"""Getting the values of a run's constraints: from their functions, or from named outputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from psokit.arrays import Floats
from psokit.errors import ConfigError, suggest
from psokit.options.base import explained
from psokit.problem import returns
from psokit.problem.arguments import ArrayCall, Calling
from psokit.problem.constraints import Constraint, Linear
from psokit.problem.numbers import Miscounted, Unreadable, WrongShape, as_array
from psokit.problem.outcome import Info, Outcome
from psokit.problem.space import Space


class ConstraintFailed(Exception):
    """Carries a constraint's label; the exception that it raised is the cause."""


def doubtful_size(space: Space) -> int:
    """A function of one point would take a batch of this size for one, and give as many values."""
    size = (space.codings[0].shape or (0,))[0] if space.is_bare else len(space)
    return size if space.names is None and size > 1 else 0


class _Limited:
    def __init__(self, constraint: Constraint, index: int) -> None:
        self.constraint, self.label, self._width = constraint, constraint.label(index), -1

    def as_table(self, values: Any, count: int) -> Floats:
        try:
            table = returns.constraint_table(values, count)
            if table.shape[1] != self._width:
                self.constraint.limits(table.shape[1])  # checks their number
                self._width = table.shape[1]
        except ValueError as error:
            raise ConstraintFailed(self.label) from error
        return table


class OutputCheck(_Limited):
    """A constraint on a value that the objective gives."""

    def __init__(self, constraint: Constraint, index: int, objectives: Sequence[str]) -> None:
        super().__init__(constraint, index)
        self._name, self._objectives = str(constraint.output), objectives

    def each(self, returned: Iterable[Any]) -> Iterator[Any]:
        """Its values, from what `one_cost` has given for each point."""
        for each in returned:
            own = (each.cost, each.info) if isinstance(each, Outcome) else (each, None)
            yield self.of_point(*own)

    def of_point(self, values: Any, info: Info | None) -> Any:
        """NaN where the simulation gave up, or gave None."""
        name, values, info = self._name, np.ravel(values), info or {}
        if name in self._objectives:
            return values.item(self._objectives.index(name))
        if name not in info and np.isfinite(values).all():
            names = [*(key for key in info if key[:1] != "_"), *self._objectives]
            raise Miscounted(
                f"a constraint limits the output {name!r}, which is not in the `info` of an "
                f"Outcome. {suggest(name, names)}"
            )
        try:
            return np.nan if info.get(name) is None else returns.constraint_values(info[name])
        except Unreadable as error:
            raise Miscounted(f"its output {name!r} has a limit, and so {error}") from None

    def as_table(self, values: Any, count: int) -> Floats:
        return super().as_table(np.array(np.broadcast_arrays(*values)), count)


class Check(_Limited):
    """One constraint, as a function of positions."""

    def __init__(self, constraint: Constraint, index: int, space: Space, vectorized: bool) -> None:
        super().__init__(constraint, index)
        assert constraint.function is not None
        self._doubtful_size = doubtful_size(space)
        with explained(key=f"constraints.{index}"):
            if constraint.takes_array and space.conditions is not None:
                raise ConfigError("an array cannot leave out inactive variables: take them by name")
            self._call = (
                ArrayCall(constraint.function, space, isinstance(constraint.function, Linear))
                if constraint.takes_array
                else Calling(space, vectorized).bind(constraint.function)
            )

    def each(self, coordinates: Floats) -> Iterator[Any]:
        """Its values at each point. Unless it is vectorized, it is called as they are taken."""
        if not self._call.vectorized:
            return self._each(coordinates)
        table = self._batch(coordinates)
        rows: list[Any] = (table[:, 0] if table.shape[1] == 1 else table).tolist()
        return iter(rows)

    def table(self, coordinates: Floats) -> Floats:
        """Its values at all the points, as rows."""
        values = self._batch(coordinates) if self._call.vectorized else [*self._each(coordinates)]
        return self.as_table(values, len(coordinates))

    def misses(self, coordinates: Floats) -> Floats:
        """How far its equalities are off: 0 within a tolerance that the user gave, or rounding."""
        table = self.table(coordinates)
        lower, upper = self.constraint.limits(table.shape[1])
        misses, allowed = (table - upper)[:, lower == upper], self.constraint.tolerance or 0.0
        return misses * (np.abs(misses) > allowed + 8 * np.spacing(np.abs(upper[lower == upper])))  # type: ignore[no-any-return]

    def _batch(self, coordinates: Floats) -> Floats:
        if self._call.space.conditions is None:
            return self._group(coordinates)
        groups = self._call.space.groups(coordinates)
        rows = [row for group in groups for row in self._group(coordinates[group])]
        return self.as_table([rows[at] for at in np.concatenate(groups).argsort()], len(rows))

    def _group(self, coordinates: Floats) -> Floats:
        if len(coordinates) == self._doubtful_size:
            return np.concatenate([self._group(part) for part in np.split(coordinates, [-1])])
        try:
            returned = self._call.batch(coordinates)
            if isinstance(returned, list | tuple) and as_array(returned).ndim == 2:
                raise WrongShape("a list of arrays is ambiguous: use np.column_stack")
            table = returns.constraint_table(returned, len(coordinates))
        except Exception as error:
            raise ConstraintFailed(self.label) from error
        self._doubtful_size = 0
        return table

    def _each(self, coordinates: Floats) -> Iterator[Any]:
        try:
            yield from map(returns.constraint_values, self._call.each(coordinates))
        except Exception as error:
            raise ConstraintFailed(self.label) from error


def checks_of(constraints: Sequence[Constraint], space: Space, vectorized: bool) -> list[Check]:
    """For those that have functions."""
    own = (pair for pair in enumerate(constraints) if pair[1].function is not None)
    return [Check(each, index, space, vectorized) for index, each in own]
