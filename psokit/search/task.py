"""What a searcher is told about its run."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from psokit.arrays import Floats, Indices, Saved
from psokit.errors import ConfigError
from psokit.options.schedule import NO_HORIZON
from psokit.problem.comparing import WORST, Key
from psokit.problem.judge import Judge
from psokit.problem.outcome import Info
from psokit.problem.repair import Repair
from psokit.problem.space import Space
from psokit.problem.trials import Trials
from psokit.problem.uncertainty import Uncertainty


@dataclass(slots=True)
class Best:
    """The best trial of a run."""

    key: Key = WORST
    """Its violation and its cost."""
    value: Any = math.nan
    """A number, or an array of one for each objective."""
    position: Floats | None = None
    constraints: Floats | None = None
    """Its constraint values."""
    excess: float = 0.0
    """The most by which it breaks a constraint, in that constraint's units."""
    info: Info | None = None
    is_inferred: bool = False
    """Whether `constraints` only stand in for values that an old file did not keep."""
    error: float = math.nan
    """In an estimate, the standard error of `value`, which is the mean of so many `draws`."""
    draws: int = 1

    @classmethod
    def of(cls, trials: Trials, row: int) -> Best:
        cost, feasibility = trials.cost.item(row), trials.judge.feasibility
        key = (0.0, cost) if cost < math.inf else WORST
        best = cls(key, trials.value_in(row), trials.position[row].copy())
        if trials.constraints is not None and feasibility is not None:
            best.key, best.constraints = (
                (trials.violation.item(row), cost),
                trials.constraints[row].copy(),
            )
            best.excess = float(feasibility.beyond_tolerance(trials.excess[row]).max(initial=0.0))
        if trials.info is not None:
            best.info = trials.info[row]
        return best

    def as_trials(self, judge: Judge) -> Trials:
        assert self.position is not None
        trial = Trials(0, self.position[None], judge)
        trial.values = np.array(self.value, ndmin=2)
        trial.constraints = None if self.constraints is None else self.constraints[None]
        return trial

    def save(self) -> Saved:
        return {name: getattr(self, name) for name in self.__slots__}

    @classmethod
    def load(cls, saved: Saved) -> Best:
        best = cls(**saved)
        best.key = best.key[0], best.key[1]  # it was saved as a list
        return best


@dataclass
class Standing:
    """Where a run stands. The engine keeps it up to date."""

    evaluations: int = 0
    awaited: int = 0
    """Trials that are out while a search is asked for more."""
    failures: int = 0
    best: Best = field(default_factory=Best)
    max_evaluations: int | None = None
    """The present limit, which a resume may have raised."""
    max_iterations: float = math.inf
    is_settled: bool = True
    """False while the result needs further evaluations, so that `target` may not end the run."""
    uncertainty: Uncertainty | None = None
    """Of a fit, where it was last measured."""
    was_given: bool = False
    """Whether the latest results are of points that the user chose."""
    is_tested: bool = True
    """False while it is still to be seen whether the objective is noisy."""
    noise: float | None = None
    """If it is noisy, the standard deviation of one value near the best; 0 until that is known."""
    estimate: Best | None = None
    """Under noise `best` is only the luckiest trial. This is the point believed best."""
    edits: int = 0
    """How often the objective's code has changed. Values from before may not stand in for fresh."""
    notes: tuple[str, ...] = ()
    """Sentences for the result's message."""

    def note(self, sentence: str) -> None:
        self.notes = tuple(dict.fromkeys((*self.notes, sentence)))

    def copy(self) -> Standing:
        return Standing(**vars(self))

    @property
    def answer(self) -> Best:
        return self.estimate or self.best


@dataclass(frozen=True)
class Task:
    """A problem in real coordinates, as a swarm also sees it."""

    space: Space
    judge: Judge
    x0: Floats | None
    """Rows to start from. For a polish, the best point so far."""
    budget: int | None
    """`max_evaluations`, as it was first given."""
    iterations: int | None
    """The limit on iterations, as it was first given."""
    standing: Standing | None
    has_residuals: bool = False
    """Whether the cost is a sum of squares."""
    repair: Repair | None = None
    """What keeps points to the constraints that have `keep_feasible`."""
    reach: float | None = None
    """In a descent, how far from `x0` it may have to go, as a share of each range."""

    @property
    def dimensions(self) -> int:
        return self.space.dimensions

    @property
    def lower(self) -> Floats:
        """The hard lower bounds; infinite where there are none."""
        return self.space.lower

    @property
    def upper(self) -> Floats:
        return self.space.upper

    @property
    def range_low(self) -> Floats:
        """The low ends of the given ranges, always finite."""
        return self.space.range_low

    @property
    def range_high(self) -> Floats:
        return self.space.range_high

    @property
    def span(self) -> Floats:
        return self.space.span  # type: ignore[no-any-return]

    @property
    def levels(self) -> Indices:
        """How many values each coordinate stands for; 0 if it is continuous."""
        return self.space.levels

    @property
    def now(self) -> Standing:
        """The run's `evaluations` and `best` so far."""
        if self.standing is None:
            raise RuntimeError(
                "a solver is replayed on a resume, so it must keep its own account of the run "
                "from what `evaluate` returns"
            )
        return self.standing

    @property
    def progress(self) -> float:
        """The share of `budget` that is used, from 0 to 1."""
        if self.budget is None:
            raise ConfigError(f"a searcher {NO_HORIZON.replace('iterations or ', '')}")
        return min(self.now.evaluations / self.budget, 1.0)

    def confine(self, points: ArrayLike, rng: Generator) -> Floats:
        """Proposed points as the run will evaluate them: new rows, within bounds, repaired."""
        rows = np.array(points, dtype=np.float64, ndmin=2, order="C")
        if rows.shape[1:] != (self.dimensions,):
            raise ValueError(
                f"its points have shape {rows.shape}, not (n, {self.dimensions}): give a row for "
                "each point"
            )
        if not np.isfinite(rows).all():
            raise ValueError("its points are not finite: look for a division by zero")
        np.minimum(np.maximum(rows, self.lower, out=rows), self.upper, out=rows)
        self.space.break_ties(rows, rng)
        if self.repair is not None:
            self.repair(rows)
        return rows
