"""A trial is a point with an id and, once it is evaluated, its results.

Trials always travel in batches of arrays, never as an object for each point. A trial's *value* is
what the objective returned. Its *cost* is that value as a number to minimise, and +inf where it is
unusable.
"""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psokit.arrays import Floats, Indices, Mask, Saved
from psokit.problem import comparing, dominance
from psokit.problem.judge import Judge
from psokit.problem.outliers import outliers

_NO_VALUES = np.empty((0, 1))
_NO_CAUSES: Mapping[int, str] = {}
Row = list[float]
"""One trial's values, and then any constraint values."""
Packed = tuple[Any, ...]
"""A batch in the form that is quickest to make, and that no search can change."""
Rows = slice | Indices | Mask

_LARGE = ("residuals", "gradients")
_HUGE = 1e100
_UNUSABLE = 10 * _HUGE * 1e40  # its square is still finite


@dataclass(slots=True)
class Results:
    """What evaluating some points gave."""

    values: Floats
    """(n, m), in the user's sign."""
    constraints: Floats | None = None
    """(n, k) constraint values."""
    widths: tuple[int, ...] = ()
    """How many columns of `constraints` each `Constraint` has, and last the `Outcome`."""
    info: NDArray[np.object_] | None = None
    """For each point, its `Outcome`'s `info` or None."""
    seconds: Floats | float = math.nan
    """What each point took, or one number for all."""
    residuals: Floats | None = None
    """In a fit, a row of them for each point."""
    names: tuple[str, ...] = ()
    """Those of the `Outcome`'s constraints, if it has given them any."""
    gradients: Floats | None = None


class Trials:
    """A batch of trials. Its arrays are for reading."""

    __slots__ = (
        *("_cheapest", "_cost", "_excess", "raw_ids", "_violation"),
        *("causes", "constraints", "info", "judge", "position", "seconds", "size", "values"),
        *("least", "residuals", "source", "gradients"),
    )

    def __init__(self, ids: int | Indices, position: Floats, judge: Judge) -> None:
        """`ids` may be just the first, if the others follow it."""
        self.raw_ids, self.position, self.judge = ids, position, judge
        self.size = len(position)
        self.values: Floats = _NO_VALUES
        self.constraints: Floats | None = None
        self.causes: Mapping[int, str] = _NO_CAUSES
        """Why a trial failed, by its id."""
        self.info: NDArray[np.object_] | None = None
        self.seconds: Floats | float = math.nan
        self.residuals: Floats | None = None
        """A row for each trial, only in a fit and for a searcher that `uses_residuals`."""
        self.gradients: Floats | None = None
        """(n, 1 + k, d): the slopes of the value and of each constraint value, with NaN for any
        that is unknown. A search gets them after `want_gradients`, but not with cached results."""
        self.source = "evaluated"
        """Or "cached" for results that cost nothing, "given" for those that the search did not ask
        for, and "abandoned" for trials that have no result and used no budget."""
        self._cost: Floats | None = None
        self._excess: Floats | None = None
        self._violation: tuple[object, Floats] | None = None  # with the scale that it is in

    @staticmethod
    def none(dimensions: int, judge: Judge) -> Trials:
        """An empty batch."""
        return Trials(0, np.empty((0, dimensions)), judge).fail()

    def __len__(self) -> int:
        return self.size

    @property
    def ids(self) -> Indices:
        """A number for each, which no other trial of the run has."""
        ids = self.raw_ids
        return np.arange(ids, ids + self.size) if isinstance(ids, int) else ids

    def want_gradients(self) -> Trials:
        """Ask for `gradients` at these proposed trials, in a task that `has_gradient`."""
        self.gradients = np.empty((self.size, 0, 0))
        return self

    def fill(self, results: Results) -> Trials:
        """Give these trials their results."""
        if results.widths != self.judge.widths or results.names:
            self.judge.expect(results.values, results.widths, results.names)
        self.values, self.constraints = results.values, results.constraints
        self.info, self.seconds, self.gradients = results.info, results.seconds, results.gradients
        if results.residuals is not None:
            self.residuals = self.judge.counted(results.residuals)
        return self

    def fail(self, cause: str | None = None) -> Trials:
        """Give these trials no usable result."""
        self.values, self.gradients = np.full((len(self), self.judge.count), np.nan), None
        if cause is not None:
            self.causes = dict.fromkeys(self.ids.tolist(), cause)
        return self

    @property
    def cost(self) -> Floats:
        """The values as numbers to minimise; +inf where unusable. Of several, the first."""
        if self._cost is None:
            self.cheapest()
        return self._cost  # type: ignore[return-value]

    @property
    def costs(self) -> Floats:
        """(n, m): a column like `cost` for each objective. An unusable row is all +inf."""
        costs = self.values * self.judge.signs
        if not np.isfinite(costs).all():
            costs[~self.judge.usable(self.values)] = np.inf
        return costs

    def value_in(self, row: int) -> Any:
        """A number, or an array of one for each objective."""
        return self.values.item(row) if self.judge.count == 1 else self.values[row].copy()

    def cheapest(self) -> int:
        """The first row with the least cost, feasible or not. That cost is then in `least`."""
        if self._cost is None:
            if self.judge.count > 1:
                cost = self.costs[:, 0]
            else:
                cost = self.values.ravel() if self.judge.sign > 0 else -self.values.ravel()
            row = int(cost.argmin()) if self.size else 0
            least = cost.item(row) if self.size else math.inf
            if least != least:  # argmin finds any NaN
                cost = np.fmin(cost, np.inf)
                least = cost.item(row := int(cost.argmin()))
            self._cost, self._cheapest, self.least = cost, row, least
        return self._cheapest

    @property
    def excess(self) -> Floats:
        """(n, k): how far each constraint value is beyond its limit; signed for an equality."""
        if self._excess is None:
            if (feasibility := self.judge.feasibility) is None:
                return np.empty((len(self), 0))
            if self.constraints is None:
                return np.full((len(self), len(feasibility.labels)), np.inf)
            self._excess = feasibility.excess(self.constraints)
        return self._excess

    @property
    def equality(self) -> Mask:
        """Which columns of `excess` are equalities."""
        feasibility = self.judge.feasibility
        return np.empty(0, dtype=bool) if feasibility is None else feasibility.equality

    @property
    def violation(self) -> Floats:
        """0 where a trial is feasible, and +inf where it is unusable."""
        feasibility = self.judge.feasibility
        if feasibility is None or self.constraints is None:
            return np.where(self.cost < np.inf, 0.0, np.inf)
        if self._violation is None or self._violation[0] is not feasibility.scale:
            self._violation = feasibility.scale, feasibility.violation(self.excess, self.cost)
        return self._violation[1]

    def first(self) -> tuple[int, comparing.Key]:
        """The best row, and its violation and cost."""
        if self.constraints is not None:
            return comparing.first(self.cost, self.violation)
        row = self.cheapest()
        return row, (0.0, self.least) if self.least < math.inf else comparing.WORST

    @property
    def order(self) -> Indices:
        """The rows from best to worst: feasible ones by cost, and then the rest by violation.

        With several objectives, feasible ones come front by front.
        """
        cost, violation = self.cost, self.violation
        if self.judge.count > 1:
            cost = np.zeros(self.size)
            cost[violation == 0] = dominance.layers(self.costs[violation == 0])
        return comparing.best_first(cost, violation)

    @property
    def merit(self) -> Floats:
        """One finite number to minimise, for solvers that know no constraints and no NaN.

        It is the cost where a trial is feasible, and above every such cost where it is not.
        """
        if self.constraints is None:
            return np.where(self.cost < np.inf, self.cost.clip(-_HUGE, _HUGE), _UNUSABLE)
        violation = self.violation
        barrier = 10 * _HUGE * (1 + np.minimum(violation, 1e40))
        return np.where(violation > 0, barrier, self.cost.clip(-_HUGE, _HUGE))

    def __getitem__(self, rows: Rows) -> Trials:
        part = Trials(self.ids[rows], self.position[rows], self.judge)
        part.source = self.source
        if len(self.values) == self.size:
            part.values = self.values[rows]
        if self.constraints is not None:
            part.constraints = self.constraints[rows]
        if self.info is not None:
            part.info = self.info[rows]
        if self.residuals is not None:
            part.residuals = self.residuals[rows]
        if self.gradients is not None:
            part.gradients = self.gradients[rows]
        part.seconds = self.seconds if isinstance(self.seconds, float) else self.seconds[rows]
        if self.causes:
            part.causes = {key: self.causes[key] for key in part.ids.tolist() if key in self.causes}
        return part

    def copy(self) -> Trials:
        """One that no search can change."""
        twin = Trials(self.raw_ids, self.position.copy(), self.judge)
        twin.values, twin.constraints, twin.info = self.values.copy(), self.constraints, self.info
        twin.seconds, twin.causes, twin.residuals = self.seconds, self.causes, self.residuals
        twin.source, twin.gradients = self.source, self.gradients
        return twin

    def as_given(self) -> Trials:
        """A copy to tell to a search that did not ask for them."""
        twin = self.copy()
        twin.source = "given"
        return twin

    def outliers_as_failures(self) -> Trials:
        """The same, with no value where a cost or a broken constraint is among the `outliers`."""
        excess, twin = self.excess, self.copy()
        misses = np.where(self.equality, np.abs(excess), excess)
        twin.values[outliers(self.costs) | outliers(misses)] = np.nan
        return twin

    def with_results(self, results: Trials) -> Trials:
        """A copy of these trials that has the results of as many others."""
        twin = results.copy().renumber(self.raw_ids)
        twin.position = self.position.copy()
        return twin

    @np.errstate(invalid="ignore", over="ignore")
    def averaged(self, count: int) -> Trials:
        """One trial for every `count` in a row, with their mean results."""

        def mean(table: Floats) -> Floats:  # a column that does not vary keeps its last bit
            groups = table.reshape(self.size // count, count, table.shape[1])
            return np.where(
                (groups == groups[:, :1]).all(axis=1), groups[:, 0], groups.mean(axis=1)
            )

        means = self[count - 1 :: count]
        means.values = mean(self.values)
        means.residuals = None if self.residuals is None else mean(self.residuals)
        means.constraints = None if self.constraints is None else mean(self.constraints)
        return means

    def split(self, most: float) -> tuple[Trials, Trials | None]:
        """Up to so many, and any others."""
        return (self, None) if self.size <= most else (self[: int(most)], self[int(most) :])

    def in_order(self) -> Trials:
        """Sorted by their ids."""
        return self if isinstance(self.raw_ids, int) else self[self.raw_ids.argsort(kind="stable")]

    def packed(self) -> Packed:
        arrays = self.position.tobytes(), self.values.tobytes()
        return (
            self.raw_ids,
            self.size,
            arrays,
            self.constraints,
            self.info,
            self.seconds,
            self.causes,
        )

    @staticmethod
    def unpacked(batches: Sequence[Packed], judge: Judge) -> Trials:
        parts = []
        for ids, size, arrays, *rest in batches:
            position, values = (np.frombuffer(array).reshape(size, -1) for array in arrays)
            part = Trials(ids, position, judge)
            part.values = values
            part.constraints, part.info, part.seconds, part.causes = rest
            parts.append(part)
        return Trials.join(parts)

    def renumber(self, ids: int | Indices) -> Trials:
        """Give these trials other ids, in place."""
        if self.causes:
            new = Trials(ids, self.position, self.judge).ids.tolist()
            pairs = zip(self.ids.tolist(), new, strict=True)
            self.causes = {new: self.causes[old] for old, new in pairs if old in self.causes}
        self.raw_ids = ids
        return self

    def put(self, rows: Rows, source: Trials, source_rows: Rows) -> None:
        """Overwrite the results in these rows. The arrays must be this batch's own."""
        self.values[rows] = source.values[source_rows]
        given = source.constraints
        if given is not None and self.constraints is None:
            self.constraints = np.full((self.size, given.shape[1]), np.nan)
        if self.constraints is not None:
            self.constraints[rows] = np.nan if given is None else given[source_rows]
        self._cost = self._excess = self._violation = None

    def void(self, rows: Rows) -> None:
        """Make the results in these rows unusable. It leaves the old arrays as they are."""
        self.values = self.values.copy()
        self.constraints = None if self.constraints is None else self.constraints.copy()
        self.put(rows, Trials(0, self.position[:1], self.judge).fail(), slice(1))

    def rows(self) -> list[Row]:
        table = (
            self.values if self.constraints is None else np.hstack((self.values, self.constraints))
        )
        return table.tolist()  # type: ignore[no-any-return]

    @staticmethod
    def from_rows(rows: Sequence[Row], position: Floats, judge: Judge) -> Trials:
        width = max(judge.count, *map(len, rows), 0)
        table = np.array([row + [math.nan] * (width - len(row)) for row in rows]).reshape(-1, width)
        trials = Trials(0, position, judge)
        trials.values = table[:, : judge.count].copy()
        trials.constraints = table[:, judge.count :].copy() if width > judge.count else None
        return trials

    @staticmethod
    def join(parts: Sequence[Trials]) -> Trials:
        """One batch of new arrays."""

        def joined(name: str, filler: object) -> Any:
            arrays = [getattr(part, name) for part in parts]
            if (some := next((array for array in arrays if array is not None), None)) is None:
                return None
            return np.concatenate(
                [
                    np.full((part.size, *some.shape[1:]), filler) if array is None else array
                    for part, array in zip(parts, arrays, strict=True)
                ]
            )

        whole = Trials(joined("ids", None), joined("position", None), parts[0].judge)
        whole.values, whole.constraints = joined("values", None), joined("constraints", math.nan)
        whole.info, whole.residuals = joined("info", None), joined("residuals", math.nan)
        whole.gradients = joined("gradients", math.nan)
        seconds: list[Any] = [part.seconds for part in parts]
        whole.seconds = (
            np.repeat(seconds, [part.size for part in parts])
            if all(isinstance(each, float) for each in seconds)
            else np.concatenate([np.full(part.size, part.seconds) for part in parts])
        )
        whole.causes = {key: cause for part in parts for key, cause in part.causes.items()}
        return whole

    def save(self, position: bool = True) -> Saved:
        return {
            "ids": self.ids,
            "position": self.position if position else None,
            "values": self.values,
            "constraints": self.constraints,
            "seconds": self.seconds,
            "info": None if self.info is None else json.dumps(self.info.tolist()),
            "causes": list(self.causes.items()),
        } | {key: own for key in _LARGE if (own := getattr(self, key)) is not None}

    @staticmethod
    def load(saved: Saved, judge: Judge, position: Floats | None = None) -> Trials:
        trials = Trials(saved["ids"], saved["position"] if position is None else position, judge)
        trials.values, trials.constraints = saved["values"], saved["constraints"]
        trials.seconds, trials.causes = saved["seconds"], dict(saved["causes"])
        trials.residuals, trials.gradients = map(saved.get, _LARGE)
        if saved["info"] is not None:
            trials.info = np.fromiter(json.loads(saved["info"]), dtype=object)
        return trials
