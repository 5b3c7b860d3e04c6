"""Variables that exist only for some values of others. Those that do are *active*."""

from __future__ import annotations

import graphlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from psokit.arrays import Floats, Mask
from psokit.errors import ConfigError, suggest
from psokit.options.base import explained
from psokit.problem.encoding import Coding, OneHot, Whole
from psokit.problem.variables import Binary, Choice, Integer, Variable


class Conditions:
    def __init__(
        self,
        names: Sequence[str] | None,
        variables: Sequence[Variable],
        codings: Sequence[Coding],
        blocks: Sequence[slice],
    ) -> None:
        self._codings, self._blocks = codings, blocks
        self._rules: dict[int, dict[int, Any]] = {}  # for each parent, its allowed identities
        if names is None:
            raise ConfigError("`when` needs named variables: give the space as a dict")
        for index, variable in enumerate(variables):
            for name, values in (variable.when or {}).items():
                with explained(key=f"{names[index]}.when"):
                    if name not in names:
                        raise ConfigError(f"there is no variable {name!r}. {suggest(name, names)}")
                    parent = names.index(name)
                    allowed = self._identities(variables[parent], codings[parent], name, values)
                self._rules.setdefault(index, {})[parent] = allowed
        graph = {index: self._rules.get(index, {}) for index in range(len(codings))}
        try:
            self._order = list(graphlib.TopologicalSorter(graph).static_order())
        except graphlib.CycleError as error:
            cycle = " → ".join(names[index] for index in error.args[1])
            raise ConfigError(f"the conditions form a cycle: {cycle}") from None

    @staticmethod
    def _identities(parent: Variable, coding: Coding, name: str, values: Sequence[Any]) -> Any:
        if not isinstance(parent, Choice | Binary | Integer) or coding.shape:
            raise ConfigError(f"{name!r} is not a choice, a bit or an integer")
        if isinstance(parent, Integer):  # a range of values may reach beyond its own
            values = [v for v in values if not _is_beyond(v, parent)]
        if not values:
            raise ConfigError(f"there is no value of {name!r} for which it exists")
        with explained(key=name):
            if isinstance(coding, Whole) and (numbers := np.array(values)).dtype.kind in "ib":
                return coding.identify(coding.places(numbers.astype(np.float64))[:, None])
            positions = np.array([np.ravel(coding.encode(value)) for value in values])
        if isinstance(coding, OneHot):  # a choice may be listed twice
            chosen = coding.decode(positions).tolist()
            alike = [
                any(
                    each is c or (type(each) is type(c) and np.array_equal(each, c)) for c in chosen
                )
                for each in coding.choices
            ]
            positions = np.eye(coding.width)[alike]
        return coding.identify(positions)

    def is_conditional(self, index: int) -> bool:
        return index in self._rules

    def active(self, coordinates: Floats) -> Mask:
        """A column for each variable."""
        active = np.ones((len(coordinates), len(self._codings)), dtype=bool)
        for index in filter(self.is_conditional, self._order):
            for parent, allowed in self._rules[index].items():
                identity = self._codings[parent].identify(coordinates[:, self._blocks[parent]])
                fits = (
                    np.isin(identity[:, 0], allowed)
                    if allowed.shape[1] == 1
                    else (identity[:, None] == allowed).all(axis=2).any(axis=1)
                )
                active[:, index] &= active[:, parent] & fits
        return active

    def cases(self, position: Floats, varied: Sequence[int]) -> Iterator[Floats]:
        """The position with each combination of values of the active `varied` variables."""
        if not varied:
            yield position.copy()
            return
        first, *rest = sorted(varied, key=self._order.index)
        if not self.active(position[None])[0, first]:
            yield from self.cases(position, rest)
            return
        for coordinates in self._codings[first].coordinates_of_each():
            position[self._blocks[first]] = coordinates
            yield from self.cases(position, rest)

    def point_count(self, position: Floats) -> float:
        """Infinite if there are too many combinations of the parents to count."""
        parents = {parent for rule in self._rules.values() for parent in rule}
        counts = [1.0 if i in parents else c.count for i, c in enumerate(self._codings)]
        if math.inf in counts or math.prod(self._codings[i].count for i in parents) > 10_000:
            return math.inf
        active = self.active(np.array([*self.cases(position.copy(), [*parents])]))
        return float(np.where(active, np.array(counts, dtype=float), 1.0).prod(axis=1).sum())


def _is_beyond(value: Any, parent: Integer) -> bool:
    return isinstance(value, int | np.integer) and not parent.low <= value <= parent.high
