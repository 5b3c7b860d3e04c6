"""Reading a gradient, which has the variables' shapes and units, as slopes by coordinate."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from psokit.arrays import Floats
from psokit.errors import suggest
from psokit.options.base import by_label
from psokit.problem.arguments import Call
from psokit.problem.checks import Check, ConstraintFailed, OutputCheck
from psokit.problem.differences import Stencil
from psokit.problem.numbers import WrongShape, numbers
from psokit.problem.outcome import Outcome
from psokit.problem.space import Space

_STEP = 1e-6  # of a coordinate's size, for the differences of a constraint's function
_MOST_DIFFERENCED = 2000  # coordinates


class WithGradients(NamedTuple):
    """Positions at which a search wants gradients too."""

    position: Floats


@dataclass(frozen=True)
class PairCall(Call):
    """An objective that may return the pair of its cost and its gradient, for an `Outcome`."""

    inner: Call

    def batch(self, coordinates: Floats) -> Any:
        return _as_outcome(self.inner.batch(coordinates))

    def each(self, coordinates: Floats) -> Iterator[Any]:
        return map(_as_outcome, self.inner.each(coordinates))


def _as_outcome(returned: Any) -> Any:
    is_pair = type(returned) is tuple and len(returned) == 2
    return Outcome(returned[0], gradient=returned[1]) if is_pair else returned


class Gradients:
    def __init__(
        self, space: Space, call: Call | None, checks: Sequence[Check | OutputCheck]
    ) -> None:
        """With no `call`, the objective's `Outcome` holds the gradient."""
        self._space, self._call, self._checks = space, call, checks

    def at(self, position: Floats, returned: Any, widths: Sequence[int]) -> Floats:
        """For one point, a row for the value and then for each constraint value.

        A constraint's function is differenced on its own. The row of an output is NaN.
        """
        table = np.full((1 + sum(widths), len(position)), np.nan)
        try:
            table[0] = self._as_slopes(position, self._given(position, returned))
        except Exception as error:
            raise ConstraintFailed("the gradient") from error
        rows = np.split(table[1:], np.cumsum(widths)[:-1])
        for check, own in zip(self._checks, rows, strict=False):
            if isinstance(check, Check) and len(position) <= _MOST_DIFFERENCED:
                own[:] = self._differences(check, position)
        return table

    def _given(self, position: Floats, returned: Any) -> Any:
        if (call := self._call) is None:
            outcome = returned[0] if isinstance(returned, list | tuple) else returned
            if not isinstance(outcome, Outcome) or outcome.gradient is None:
                raise WrongShape("with gradient=True the objective must return (cost, gradient)")
            return outcome.gradient
        return call.batch(position[None]) if call.vectorized else next(call.each(position[None]))

    def _as_slopes(self, position: Floats, given: Any) -> Floats:
        """It is the chain rule for a log scale, and 0 for whatever is not continuous here."""
        space, slopes = self._space, np.zeros(len(position))
        free = space.free(position)
        if space.is_array:
            return _flat(given, len(position), "the gradient")
        parts = self._by_variable(given)
        for index in np.unique(space.owners[free]).tolist():
            name, coding = space.labels[index], space.codings[index]
            if index not in parts:
                raise WrongShape(f"the gradient has no value for {name!r}")
            own = _flat(parts[index], int(np.prod(coding.shape)), f"the gradient of {name!r}")
            slopes[space.blocks[index]] = own[np.ravel(getattr(coding, "is_free", True))]
        slopes[space.logarithmic] *= np.exp(position[space.logarithmic])
        return slopes

    def _by_variable(self, given: Any) -> dict[int, Any]:
        space = self._space
        if space.is_bare:
            return {0: given}
        if isinstance(given := by_label(given), Mapping):
            places = {name: index for index, name in enumerate(space.labels)}
            for name in given.keys() - places.keys():
                raise WrongShape(
                    f"the gradient names no variable {name!r}. {suggest(name, places)}"
                )
            return {places[name]: part for name, part in given.items()}
        if len(space) == 1 and not isinstance(given, tuple):
            return {0: given}
        if not isinstance(given, list | tuple):
            given = list(numbers(given).ravel())
        if len(given) != len(space):
            raise WrongShape(
                f"the gradient needs a value for each of {len(space)} variables, in their order or "
                f"by name (got {reprlib.repr(given)})"
            )
        return dict(enumerate(given))

    def _differences(self, check: Check, position: Floats) -> Floats:
        space, free = self._space, self._space.free(position)
        steps = _STEP * space.sizes(position)
        ends = np.minimum(position + steps, space.upper), np.maximum(position - steps, space.lower)
        stencil = Stencil(position, *ends, free)
        slopes = stencil.slopes(check.table(stencil.points))
        table = np.zeros((len(slopes), len(position)))
        table[:, free] = slopes
        return table


def _flat(given: Any, size: int, what: str) -> Floats:
    if (array := numbers(given)).size != size:
        raise WrongShape(f"{what} needs {size:,} numbers, but has shape {array.shape}")
    return array.reshape(-1)
