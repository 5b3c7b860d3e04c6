"""What a searcher is told about its run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from psokit.arrays import Floats, Indices, Saved
from psokit.errors import ConfigError
from psokit.options.schedule import NO_HORIZON
from psokit.problem.judge import Judge
from psokit.problem.repair import Repair
from psokit.problem.space import Space
from psokit.problem.trials import Trials
from psokit.search.findings import Findings
from psokit.search.generators import Generators
from psokit.search.status import Status

MEMBER_SHIFT = 44
"""The bits of a proposed trial's id above these are the number of the member that proposed it."""


class Shared:
    """What all the searches of one run share."""

    def __init__(self, seed: int, open_algorithm: Callable[..., Any], kernels: Any = None) -> None:
        self.generators, self.open_algorithm = Generators(seed), open_algorithm
        self.kernels = kernels
        self.proposed = self.swarms = 0
        self.members = [""]  # by their numbers; the first stands for an old file's
        self.notes: list[str] = []
        self.findings = Findings()

    def save(self) -> Saved:
        own = {key: getattr(self, key) for key in ("proposed", "swarms", "members", "notes")}
        return own | {"generators": self.generators.save(), "findings": self.findings.save()}

    def load(self, saved: Saved) -> None:
        self.proposed, self.swarms = saved["proposed"], saved["swarms"]
        self.members, self.notes = (
            [*saved["members"]],
            [*dict.fromkeys(saved["notes"] + self.notes)],
        )
        self.generators.load(saved["generators"])
        self.findings = Findings.load(saved.get("findings"))

    def note(self, sentence: str) -> None:
        self.notes += [sentence] * (sentence not in self.notes)


def _no_algorithms(*_: object) -> None:
    raise RuntimeError("this task belongs to no run")


@dataclass(frozen=True)
class Task:
    """A problem in real coordinates, and the run that it is part of."""

    space: Space
    """The variables, and their coordinates."""
    judge: Judge
    """The run's objectives and constraints."""
    x0: Floats | None
    """Rows to start from. For a polish, the best point so far."""
    budget: int | None
    """The evaluations to plan for: `max_evaluations` as first given, or a share of that."""
    iterations: int | None
    """The iterations to plan for, if the run has such a limit."""
    status: Status | None = None
    has_residuals: bool = False
    """Whether the cost is a sum of squares."""
    has_gradient: bool = False
    """Whether the user can give the cost's gradient, for trials that `want_gradients`."""
    is_asynchronous: bool = False
    """Whether the run's workers take a point as soon as they are free."""
    repair: Repair | None = None
    """What keeps points to the constraints that have `keep_feasible`."""
    reach: float | None = None
    """In a descent, how far from `x0` it may have to go, as a share of each range."""
    known: Trials | None = None
    """Results from before this search began."""
    outside: Trials | None = None
    """Earlier results at points that lie beyond the bounds, or between the steps, of numeric
    variables. None can be the answer, but a model may learn from them. Their constraint values
    are NaN unless the user gave them."""
    member: str = ""
    """What the table of trials calls the points of this search."""
    is_cached: bool = False
    """Whether a cache above this search spares every repeat."""
    shared: Shared = field(default_factory=lambda: Shared(0, _no_algorithms), repr=False)

    @property
    def dimensions(self) -> int:
        """The number of coordinates."""
        return self.space.dimensions

    @property
    def lower(self) -> Floats:
        """The hard lower bounds; infinite where there are none."""
        return self.space.lower

    @property
    def upper(self) -> Floats:
        """The hard upper bounds."""
        return self.space.upper

    @property
    def range_low(self) -> Floats:
        """The low ends of the given ranges, always finite."""
        return self.space.range_low

    @property
    def range_high(self) -> Floats:
        """Their high ends."""
        return self.space.range_high

    @property
    def span(self) -> Floats:
        """Their widths."""
        return self.space.span  # type: ignore[no-any-return]

    @property
    def levels(self) -> Indices:
        """How many values each coordinate stands for; 0 if it is continuous."""
        return self.space.levels

    @property
    def now(self) -> Status:
        """Where the run stands."""
        if self.status is None:
            raise RuntimeError(
                "a solver is replayed on a resume, so it must keep its own account of the run "
                "from what `evaluate` returns"
            )
        return self.status

    @property
    def progress(self) -> float:
        """The share of `budget` that is used, from 0 to 1."""
        if self.budget is None:
            raise ConfigError(f"a searcher {NO_HORIZON.replace('iterations or ', '')}")
        return min(self.now.evaluations / self.budget, 1.0)

    def for_member(self, name: str, **changes: Any) -> Task:
        """The task of a search within this one, with other fields such as `x0` or `budget`.

        With no name, its points count as this search's own.
        """
        path = [*filter(None, self.member.split("/"))]
        path += [name] * bool(name and (not path or path[-1].split()[0] != name))
        return replace(self, member="/".join(path), **changes)

    def showing(self, values: dict[str, Any]) -> Task:
        """The same, but its `now` shows these values, as they are whenever it is read."""
        return replace(self, status=Status(values, self.now))

    def confine(self, points: ArrayLike, rng: Generator) -> Floats:
        """Proposed points as the run will evaluate them: new rows, within bounds, repaired."""
        rows, space = np.array(points, dtype=np.float64, ndmin=2, order="C"), self.space
        if rows.shape[1:] != (space.dimensions,):
            raise ValueError(
                f"its points have shape {rows.shape}, not (n, {space.dimensions}): give a row for "
                "each point"
            )
        if not np.isfinite(rows).all():
            raise ValueError("its points are not finite: look for a division by zero")
        np.minimum(np.maximum(rows, space.lower, out=rows), space.upper, out=rows)
        space.break_ties(rows, rng)
        if self.repair is not None:
            self.repair(rows)
        return rows

    def as_trials(self, positions: Floats) -> Trials:
        """Trials with new ids, for `ask` to return. The positions must be confined already."""
        shared = self.shared
        first, shared.proposed = shared.proposed, shared.proposed + len(positions)
        return Trials(self._first_id + first, positions, self.judge)

    @cached_property
    def _first_id(self) -> int:
        members = self.shared.members
        members += [self.member] * (self.member not in members)
        return members.index(self.member) << MEMBER_SHIFT
