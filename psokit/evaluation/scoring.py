"""The objective and the constraints as one function of coordinates: what a worker is sent."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, repeat, tee
from time import perf_counter
from typing import Any

import numpy as np

from psokit.arrays import Floats
from psokit.config.plan import Plan
from psokit.errors import ConfigError, ObjectiveError
from psokit.evaluation.failure import Failure
from psokit.evaluation.stopwatch import Stopwatch
from psokit.options.base import explained
from psokit.problem import returns
from psokit.problem.arguments import BareCall, Calling
from psokit.problem.checks import Check, ConstraintFailed, OutputCheck, doubtful_size
from psokit.problem.gaps import with_residuals
from psokit.problem.gradients import Gradients, PairCall, WithGradients
from psokit.problem.judge import Judge
from psokit.problem.measured import Measured, meet_equalities
from psokit.problem.numbers import Unreadable, WrongShape, in_row_order
from psokit.problem.objectives import refuse_columns
from psokit.problem.residuals import SumsOfSquares, as_rows
from psokit.problem.trials import Results, Trials

_FLOAT = np.dtype(np.float64)

Attempt = tuple[Results | None, Failure | None, float]
"""The results of the points before any failure, that failure, and the seconds taken."""


class Scorer:
    """Turns positions into results."""

    def __init__(self, plan: Plan, objective: bool = True) -> None:
        config, space = plan.config, plan.space
        self.space = space
        self.signs, self._judge = config.signs, Judge(config.signs)
        self._names = self._judge.objectives if self._judge.count > 1 else None
        self._checks = [
            Check(each, index, space, config.vectorized)
            if each.output is None
            else OutputCheck(each, index, self._judge.objectives)
            for index, each in enumerate(config.constraints)
        ]
        self._doubtful_size = doubtful_size(space)
        self._square = len(self._names or ())  # a size at which rows could be taken for columns
        self._squares = SumsOfSquares() if config.residuals else None
        self.has_objective = objective
        fit = config.residuals, self._judge.count, self._judge.objectives
        calling = Calling(space, config.vectorized, config.args, config.paths, *fit)
        with explained(key="gradient"):
            call = (
                replace(calling, by_position=True).bind(config.gradient)
                if callable(config.gradient)
                else None
            )
        self._gradients = Gradients(space, call, self._checks) if config.gradient else None
        if objective:
            if plan.objective is None:
                raise ConfigError("this option is required", "objective")
            is_paired = config.gradient is True
            self._objective = own = plan.objective.bind(replace(calling, by_position=is_paired))
            if is_paired:
                self._objective = PairCall(own.function, space, own.vectorized, own)
            self.vectorized = self._objective.vectorized

    def __call__(self, coordinates: Floats | WithGradients) -> Attempt:
        """Evaluate the first points, and all if it can. It returns exceptions, never raises."""
        started = perf_counter()
        if isinstance(coordinates, WithGradients):
            return self._with_gradient(coordinates.position[:1], started)
        if self.vectorized and len(coordinates) in (self._doubtful_size, self._square):
            coordinates = coordinates[:-1]
        try:
            if self.vectorized:
                whole = (
                    self.read(coordinates, self._objective.batch(coordinates))
                    if self.space.conditions is None
                    else self._group_by_group(coordinates)
                )
                self._doubtful_size = 0
                whole.seconds = (perf_counter() - started) / len(coordinates)
                return whole, None, 0.0
            if self._squares is not None:
                coordinates = coordinates[: self._squares.most_points]
            results, failure = self._point_by_point(coordinates, Stopwatch(started))
        except BaseException as error:
            results, failure = None, as_failure(error, located=False)
        return results, failure, perf_counter() - started

    def of_returned(self, coordinates: Floats, returned: Any) -> Attempt:
        """For a batch that a backend has had evaluated."""
        try:
            return self.read(coordinates, returned), None, 0.0
        except BaseException as error:
            return None, as_failure(error, located=False), 0.0

    def _with_gradient(self, point: Floats, started: float) -> Attempt:
        try:
            objective = self._objective
            returned = objective.batch(point) if self.vectorized else [*objective.each(point)]
            results = self._add_gradient(self.read(point, returned), point, returned)
        except BaseException as error:
            return None, as_failure(error, located=True), perf_counter() - started
        results.seconds = perf_counter() - started
        return results, None, results.seconds

    def _add_gradient(self, results: Results, point: Floats, returned: Any) -> Results:
        if self._gradients is not None and self._judge.usable(results.values).all():
            results.gradients = self._gradients.at(point[0], returned, results.widths)[None]
        return results

    def bare_call(self) -> BareCall | None:
        return self._objective.bare()

    def _group_by_group(self, coordinates: Floats) -> Results:
        """One call for each set of active variables."""
        judge, parts = Judge(self.signs, [check.constraint for check in self._checks]), []
        groups = self.space.groups(coordinates)
        for rows in chain(*(np.split(g, [1]) if len(g) == self._square else [g] for g in groups)):
            points = coordinates[rows]
            results = self.read(points, self._objective.batch(points))
            parts.append(Trials(rows, points, judge).fill(results))
        whole = Trials.join(parts)
        whole = whole.in_order()
        widths = () if whole.constraints is None else judge.widths or ()
        rest = whole.info, 0.0, whole.residuals, judge.outcome_names if widths else ()
        return Results(whole.values, whole.constraints, widths, *rest)

    def read(self, coordinates: Floats, returned: Any) -> Results:
        """Read what was returned for a batch, and evaluate its constraints."""
        if self._squares is None:
            return self._read_costs(coordinates, returned)
        costs, residuals = self._squares.of_batch(returned, len(coordinates))
        return with_residuals(self._read_costs(coordinates, costs), residuals)

    def _read_costs(self, coordinates: Floats, returned: Any) -> Results:
        count = len(coordinates)
        is_plain = type(returned) is np.ndarray and returned.dtype is _FLOAT
        if is_plain and returned.shape == (count,) and not (self._checks or self._names):
            return Results(returned[:, None].copy())
        if getattr(returned, "dtype", None) == np.object_ and returned.ndim == 1:  # of `Outcome`s
            returned = list(in_row_order(returned))
        values, from_outcomes = returns.costs(returned, count, self._names)
        info = returns.infos(returned, count)
        if from_outcomes is None and not self._checks:
            return Results(values, None, (), info)
        columns = [
            check.table(coordinates)
            if isinstance(check, Check)
            else [*map(check.of_point, values, repeat(None) if info is None else info)]
            for check in self._checks
        ]
        return self._results(values, from_outcomes, columns, info, returned)

    def constraints_at(self, coordinates: Floats, index: int) -> Floats | None:
        """The values of one constraint, if it has a function. Its errors are meant for the user."""
        check = self._checks[index]
        with _for_the_user():
            return check.table(coordinates) if isinstance(check, Check) else None

    def meet_equalities(self, points: Measured) -> None:
        """Move rounded points onto the equalities that they may have been meant to meet."""
        own = [
            each
            for each in self._checks
            if isinstance(each, Check) and each.constraint.has_equality
        ]
        if own:
            with _for_the_user():
                meet_equalities(points, self.space, lambda x: np.hstack([c.misses(x) for c in own]))

    def read_or_raise(self, coordinates: Floats, returned: Any, gradients: bool) -> Results:
        """`read`, with errors that are meant for the user. Only one point can have `gradients`."""
        with _for_the_user():
            if self._names:
                refuse_columns(getattr(returned, "cost", returned), len(coordinates), self._names)
            results = self.read(coordinates, returned)
            is_wanted = gradients and len(coordinates) == 1
            return self._add_gradient(results, coordinates, returned) if is_wanted else results

    def _point_by_point(
        self, coordinates: Floats, watch: Stopwatch
    ) -> tuple[Results | None, Failure | None]:
        """It stops early after a slow point, so that this is stored before the next is begun."""
        rows: list[Any] = []  # each point's cost, or that and its constraint values
        vectors: list[Floats | None] = []
        failure, clock, due = None, perf_counter, watch.due
        try:
            returned = self._objective.each(coordinates)
            if self._squares is not None:
                returned = map(partial(self._squares.of_point, vectors=vectors), returned)
            # A float is safe as it is; an array may be a buffer that the next call reuses.
            is_read = bool(self._checks or self._names)
            if is_read:
                returned = map(returns.one_cost, returned, repeat(self._names))
            if self._checks:  # each point's are taken right after its cost, to share any cache
                sources = []
                for check in self._checks:
                    if isinstance(check, Check):
                        sources.append(check.each(coordinates))
                    else:
                        returned, outputs = tee(returned)
                        sources.append(check.each(outputs))
                returned = zip(returned, *sources, strict=False)
            for row in returned:
                rows.append(row if is_read or type(row) is float else returns.one_cost(row))
                if clock() > due:
                    if watch.lap(len(rows)):
                        break
                    due = watch.due
            else:
                if len(rows) < len(coordinates):
                    raise RuntimeError("it raised StopIteration")
        except BaseException as error:
            failure = as_failure(error, located=True)
        if not (count := len(rows)):
            return None, failure
        seconds = watch.seconds(count, has_failed=failure is not None)
        costs, *columns = map(list, zip(*rows, strict=True)) if self._checks else [rows]
        try:
            values, from_outcomes, info = np.fromiter(costs, np.float64, count)[:, None], None, None
        except (TypeError, ValueError):  # there are `Outcome`s, or several values
            (values, from_outcomes), info = returns.of_points(costs), returns.infos(costs, count)
        results = self._results(values, from_outcomes, columns, info, costs)
        results.seconds = seconds
        if vectors:
            with_residuals(results, as_rows(vectors[:count]))
        return results, failure

    def _results(
        self,
        values: Floats,
        from_outcomes: Floats | None,
        columns: Sequence[Any],
        info: Any,
        returned: Any,
    ) -> Results:
        if (from_outcomes is None and not columns) or not (
            usable := self._judge.usable(values)
        ).any():
            return Results(values, None, (), info)
        pairs = zip(self._checks, columns, strict=True)
        tables = [check.as_table(column, len(values)) for check, column in pairs]
        tables.append(np.empty((len(values), 0)) if from_outcomes is None else from_outcomes)
        widths = tuple(table.shape[1] for table in tables)
        whole = np.concatenate(tables, axis=1)
        whole[~usable] = np.nan  # as above, so that the grouping of points changes nothing
        names = returns.constraint_names(returned) if widths[-1] else ()
        if names and len(names) != widths[-1]:
            raise WrongShape("each of an Outcome's named constraints must be one number")
        return Results(values, whole, widths, info, names=names)


@contextmanager
def _for_the_user() -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise ConfigError(str(error), "costs") from None
    except ConstraintFailed as error:
        failure = as_failure(error, located=False)
        raise ObjectiveError(f"{failure.source} failed: {failure.cause}") from failure.error


def as_failure(error: BaseException, located: bool) -> Failure:
    if isinstance(error, ConstraintFailed) and error.__cause__ is not None:
        return Failure.of(error.__cause__, str(error), located)
    return Failure.of(error, located=located)
