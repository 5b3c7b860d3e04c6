"""Reading what a fit's objective returns: vectors of residuals, whose squares sum to its costs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from psokit.arrays import Floats
from psokit.problem.numbers import Unreadable, WrongShape, in_row_order, numbers
from psokit.problem.outcome import Outcome, with_cost

_MOST_AT_ONCE = 2**19  # residuals


class SumsOfSquares:
    def __init__(self) -> None:
        self.most_points = 1
        """How many points to evaluate before their residuals are handed on."""

    def of_point(self, returned: Any, vectors: list[Floats | None]) -> float | Outcome:
        """The point's cost. Its residuals are appended to `vectors`."""
        if isinstance(returned, Outcome):
            return with_cost(returned, self.of_point(returned.cost, vectors))
        vector = numbers(returned, may_be_complex=True)
        if vector.ndim == 0 and not np.isfinite(vector):  # a simulation that gives up
            vectors.append(None)
            return np.nan
        if vector.ndim == 0 or not vector.size:
            got = "one number" if vector.size else "none"
            raise Unreadable(f"with residuals=True it must return a vector of them, but gave {got}")
        vector = _real(vector.reshape(1, -1))
        before = next((len(each) for each in vectors if each is not None), vector.size)
        if before != vector.size:
            raise Unreadable(f"the number of residuals changed from {before:,} to {vector.size:,}")
        self.most_points = _MOST_AT_ONCE // vector.size + 1
        vectors.append(vector.ravel())
        return _sums(vector).item()

    def of_batch(self, returned: Any, count: int) -> tuple[Any, Floats | None]:
        """The costs of a batch, and its residuals as rows."""
        if isinstance(returned, Outcome):
            costs, table = self.of_batch(returned.cost, count)
            return with_cost(returned, costs), table
        if isinstance(returned, list | tuple) or getattr(returned, "dtype", None) == np.object_:
            vectors: list[Floats | None] = []
            costs = [self.of_point(each, vectors) for each in in_row_order(returned)]
            return costs, as_rows(vectors)
        table = numbers(in_row_order(returned), may_be_complex=True)
        if table.ndim < 2 or len(table) != count or not table.size:
            raise WrongShape(
                f"expected a row of residuals for each of {count} points, but got shape "
                f"{table.shape}"
            )
        table = np.ascontiguousarray(_real(table.reshape(count, -1)))
        return _sums(table), table


def _real(table: Any) -> Floats:
    """A complex residual counts as its two parts."""
    if table.dtype.kind != "c":
        return table  # type: ignore[no-any-return]
    return np.where(np.tile(np.isnan(table), 2), np.nan, np.hstack((table.real, table.imag)))


@np.errstate(over="ignore")
def _sums(table: Floats) -> Floats:
    """NaN is left out, unless a row has nothing else. `Gaps` decides whether such a sum stands."""
    sums: Floats = np.square(table).sum(axis=1)
    if math.isnan(sums.sum()):
        sums = np.where(np.isnan(table).all(axis=1), np.nan, np.nansum(np.square(table), axis=1))
    return sums


def as_rows(vectors: Sequence[Floats | None]) -> Floats | None:
    """With NaN where a point has none."""
    if (some := next((each for each in vectors if each is not None), None)) is None:
        return None
    return np.array([np.full(len(some), np.nan) if each is None else each for each in vectors])
