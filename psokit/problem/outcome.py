"""What a simulation returns when it has more to say than a cost."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from psokit.options.base import by_label
from psokit.problem.numbers import FLOATS, Unreadable, constraint_numbers, in_row_order, numbers

Info = dict[str, Any]

_PLAIN = frozenset((float, int, bool, str, type(None)))


class Outcome:
    """A cost, with constraint values and further outputs from the same simulation.

    Each constraint value must be `<= 0`; a dict gives them names. `info` holds numbers, text, and
    lists or arrays of those, by name. With several objectives, `cost` is a sequence or a dict. A
    vectorized objective may return one for the whole batch, in which each of these holds n values.
    """

    __slots__ = ("_cost", "_info", "_values", "gradient", "names")

    def __init__(
        self,
        cost: Any,
        constraints: Any = (),
        info: Mapping[str, Any] | None = None,
        gradient: Any = None,
    ) -> None:
        # All is copied, because a simulation may reuse its buffers. Plain numbers need no array.
        self._cost = cost if isinstance(cost, (float, int)) else _copied(cost)
        is_plain = type(constraints) in (list, tuple) and FLOATS.issuperset(map(type, constraints))
        self.names: tuple[str, ...] = ()
        """Those of its constraints, in alphabetical order, if they were given in a dict."""
        if not is_plain and isinstance(constraints := by_label(constraints), Mapping):
            named = {str(name): value for name, value in constraints.items()}
            self.names = tuple(sorted(named))  # the order of a dict may differ between points
            constraints = [named[name] for name in self.names]
        self._values = tuple(constraints) if is_plain else _as_columns(constraints)
        self.gradient = gradient
        """The cost's, in the form of the variables, for a run with `gradient=True`."""
        self._info = None if info is None else _as_info(info)

    @property
    def cost(self) -> Any:
        return self._cost

    @property
    def constraints(self) -> Any:
        """An array, with a row for each constraint."""
        return np.asarray(self._values)

    @property
    def info(self) -> Info | None:
        return self._info

    def __repr__(self) -> str:
        return f"Outcome(cost={self.cost!r}, constraints={self.constraints!r}, info={self.info!r})"


def with_cost(outcome: Outcome, cost: Any, constraints: Any = None) -> Outcome:
    """A copy with another cost, and perhaps with its constraints in another form."""
    twin = Outcome(cost, outcome.constraints if constraints is None else constraints, outcome.info)
    twin.names = outcome.names
    return twin


def is_of_floats(outcome: Outcome) -> bool:
    """Whether it is plainly that of one point with one objective, and so needs no checks."""
    return type(outcome._values) is tuple and isinstance(outcome._cost, float)  # noqa: SLF001


def unpacked(entries: list[Any]) -> tuple[list[Any], list[Any]]:
    """The cost and the constraint values of each, whether it is an `Outcome` or only a cost."""
    costs = [each._cost if type(each) is Outcome else each for each in entries]  # noqa: SLF001
    return costs, [each._values if type(each) is Outcome else () for each in entries]  # noqa: SLF001


def _as_columns(constraints: Any) -> Any:
    is_list = isinstance(constraints, list | tuple)
    try:
        rows = [
            constraint_numbers(in_row_order(row))
            for row in (constraints if is_list else [constraints])
        ]
    except Unreadable as error:
        raise ValueError(
            f"an Outcome's constraints must be numbers that are <= 0: {error}"
        ) from None
    if len({row.shape for row in rows}) > 1:
        raise ValueError("an Outcome's constraints differ in shape: give one flat list of them")
    return np.array(rows if is_list else rows[0], ndmin=1)


def _as_info(info: Any) -> Info | None:
    if type(info) is not dict and not isinstance(info := by_label(info), Mapping):
        raise TypeError(f"info must be a dict (got {type(info).__name__})")
    return {str(key): _storable(value) for key, value in info.items()} or None


def _storable(value: Any) -> Any:
    """A copy that JSON can hold, so that it is the same after a resume and from any worker."""
    if type(value) in _PLAIN:
        return value
    if hasattr(value := by_label(value), "tolist"):
        value = in_row_order(value).tolist()
    if isinstance(value, Mapping):
        return {str(key): _storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(item) for item in value]
    if isinstance(value, str | int | float | None):
        return value
    return float(value) if hasattr(value, "__float__") else str(value)


def _copied(cost: Any) -> Any:
    labels = list(cost.keys()) if hasattr(cost, "keys") else []
    if labels and all(isinstance(label, str) for label in labels):  # objectives, by name
        return {label: _copied(cost[label]) for label in labels}
    return numbers(in_row_order(cost), may_be_complex=True)[()]
