"""The objective and the constraints as one function of coordinates: what a worker is sent."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from time import perf_counter
from typing import Any

import numpy as np

from psokit.arrays import Floats
from psokit.config.resolve import Plan
from psokit.errors import ConfigError, ObjectiveError
from psokit.evaluation.failure import Failure
from psokit.evaluation.stopwatch import Stopwatch
from psokit.options.base import explained
from psokit.problem import returns
from psokit.problem.arguments import ArrayCall, Call, Calling
from psokit.problem.numbers import Unreadable, WrongShape, as_array, in_row_order
from psokit.problem.trials import Results

_FLOAT = np.dtype(np.float64)

Attempt = tuple[Results | None, Failure | None, float]
"""The results of the points before any failure, that failure, and the seconds taken."""


class ConstraintFailed(Exception):
    """Carries a constraint's label; the exception that it raised is the cause."""


class Scorer:
    """Turns positions into results."""

    def __init__(self, plan: Plan, objective: bool = True) -> None:
        config, space = plan.config, plan.space
        self.space = space
        self.sign = plan.sign
        self._constraints = config.constraints
        self._calls: list[Call] = []
        for index, constraint in enumerate(self._constraints):
            with explained(key=f"constraints.{index}"):
                self._calls.append(
                    ArrayCall(constraint.function, space, vectorized=False)
                    if constraint.takes_array
                    else Calling(space, config.vectorized).bind(constraint.function)
                )
        # A function of one point would take a square batch for one, and return as many values.
        self._doubtful_size = len(space) if space.names is None and len(space) > 1 else 0
        self.has_objective = objective
        if objective:
            if plan.objective is None:
                raise ConfigError("this option is required", "objective")
            self._objective = plan.objective.bind(
                Calling(space, config.vectorized, config.args, config.paths)
            )
            self.vectorized = self._objective.vectorized

    def __call__(self, coordinates: Floats) -> Attempt:
        """Evaluate the first points, and all if it can. It returns exceptions, never raises."""
        started = perf_counter()
        if len(coordinates) == self._doubtful_size and self.vectorized:
            coordinates = coordinates[:-1]
        try:
            if self.vectorized:
                whole = self.read(coordinates, self._objective.batch(coordinates))
                self._doubtful_size = 0
                whole.seconds = (perf_counter() - started) / len(coordinates)
                return whole, None, 0.0
            results, failure = self._point_by_point(coordinates, Stopwatch(started))
        except BaseException as error:
            results, failure = None, as_failure(error, located=False)
        return results, failure, perf_counter() - started

    def read(self, coordinates: Floats, returned: Any) -> Results:
        """Read the costs that were returned for a batch, and evaluate its constraints."""
        count = len(coordinates)
        is_plain = type(returned) is np.ndarray and returned.dtype is _FLOAT
        if is_plain and returned.shape == (count,) and not self._calls:
            return Results(returned[:, None].copy())
        if getattr(returned, "dtype", None) == np.object_ and returned.ndim == 1:  # of `Outcome`s
            returned = list(in_row_order(returned))
        values, from_outcomes = returns.costs(returned, count)
        info = returns.infos(returned, count)
        if from_outcomes is None and not self._calls:
            return Results(values[:, None], None, (), info)
        columns = [
            self._batch(index, coordinates)
            if call.vectorized
            else [*self._each(index, coordinates)]
            for index, call in enumerate(self._calls)
        ]
        return self._results(values, from_outcomes, columns, info)

    def read_or_raise(self, coordinates: Floats, returned: Any) -> Results:
        """`read` for costs that the user has given, with errors that are meant for them."""
        try:
            return self.read(coordinates, returned)
        except Unreadable as error:
            raise ConfigError(str(error), "costs") from None
        except ConstraintFailed as error:
            failure = as_failure(error, located=False)
            raise ObjectiveError(f"{failure.source} failed: {failure.cause}") from failure.error

    def _point_by_point(
        self, coordinates: Floats, watch: Stopwatch
    ) -> tuple[Results | None, Failure | None]:
        """It stops early after a slow point, so that this is stored before the next is begun."""
        costs: list[Any] = []
        columns: list[Any] = [[] for _ in self._calls]
        failure, all_floats, clock, due = None, not self._calls, perf_counter, watch.due
        try:
            returned = self._objective.each(coordinates)
            if self._calls:
                returned = self._with_constraints(coordinates, returned, columns)
            for cost in returned:
                # A float is safe as it is; an array may be a buffer that the next call reuses.
                if type(cost) is not float:
                    cost = returns.one_cost(cost)
                    all_floats &= isinstance(cost, float)
                costs.append(cost)
                if clock() > due:
                    if watch.lap(len(costs)):
                        break
                    due = watch.due
            else:
                if len(costs) < len(coordinates):
                    raise RuntimeError("it raised StopIteration")
        except BaseException as error:
            failure = as_failure(error, located=True)
        if not (count := len(costs)):
            return None, failure
        seconds = watch.seconds(count, has_failed=failure is not None)
        if all_floats:
            results = Results(np.fromiter(costs, np.float64, count)[:, None])
        else:
            done = [column[:count] for column in columns]
            results = self._results(*returns.costs(costs, count), done, returns.infos(costs, count))
        results.seconds = seconds
        return results, failure

    def _with_constraints(
        self, coordinates: Floats, returned: Iterator[Any], columns: list[Any]
    ) -> Iterator[Any]:
        """Take each point's constraints right after its cost, so that they can share a cache."""
        sources = [
            iter(self._batch(index, coordinates))
            if call.vectorized
            else self._each(index, coordinates)
            for index, call in enumerate(self._calls)
        ]
        for cost, *row in zip(map(returns.one_cost, returned), *sources, strict=False):
            for column, value in zip(columns, row, strict=True):
                column.append(value)
            yield cost

    def _batch(self, index: int, coordinates: Floats) -> Floats:
        try:
            if len(coordinates) == self._doubtful_size:
                parts = (self._batch(index, part) for part in np.split(coordinates, [-1]))
                return np.concatenate(list(parts))
            returned = self._calls[index].batch(coordinates)
            if isinstance(returned, list | tuple) and as_array(returned).ndim == 2:
                raise WrongShape("a list of arrays is ambiguous: use np.column_stack")
            return returns.constraint_table(returned, len(coordinates))
        except ConstraintFailed:
            raise
        except Exception as error:
            raise ConstraintFailed(self._constraints[index].label(index)) from error

    def _each(self, index: int, coordinates: Floats) -> Iterator[Any]:
        try:
            yield from map(returns.constraint_values, self._calls[index].each(coordinates))
        except Exception as error:
            raise ConstraintFailed(self._constraints[index].label(index)) from error

    def _results(
        self, values: Floats, from_outcomes: Floats | None, columns: Sequence[Any], info: Any
    ) -> Results:
        usable = values * self.sign < np.inf
        if (from_outcomes is None and not columns) or not usable.any():
            return Results(values[:, None], None, (), info)
        tables = []
        for index, (constraint, column) in enumerate(zip(self._constraints, columns, strict=True)):
            try:
                tables.append(returns.constraint_table(column, len(values)))
                constraint.limits(tables[-1].shape[1])  # checks their number
            except ValueError as error:
                raise ConstraintFailed(constraint.label(index)) from error
        tables.append(np.empty((len(values), 0)) if from_outcomes is None else from_outcomes)
        widths = tuple(table.shape[1] for table in tables)
        whole = np.hstack(tables)
        whole[~usable] = np.nan  # as above, so that the grouping of points changes nothing
        return Results(values[:, None], whole, widths, info)


def as_failure(error: BaseException, located: bool) -> Failure:
    if isinstance(error, ConstraintFailed) and error.__cause__ is not None:
        return Failure.of(error.__cause__, str(error), located)
    return Failure.of(error, located=located)
