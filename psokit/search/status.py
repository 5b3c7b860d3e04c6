"""Where a run stands, as its searches may read it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from psokit.arrays import Floats, Saved
from psokit.problem.comparing import WORST, Key
from psokit.problem.judge import Judge
from psokit.problem.outcome import Info
from psokit.problem.trials import Trials


@dataclass(frozen=True)
class Best:
    """The best trial of a run."""

    key: Key = WORST
    """Its violation and its cost. The smaller pair is the better."""
    value: Any = math.nan
    """A number, or an array of one for each objective."""
    position: Floats | None = None
    """None before the first result."""
    constraints: Floats | None = None
    excess: float = 0.0  # the most by which it breaks a constraint, in that constraint's units
    info: Info | None = None
    is_inferred: bool = False  # whether `constraints` stand in for values that an old file lacks

    @classmethod
    def of(cls, trials: Trials, row: int) -> Best:
        """One row of a batch."""
        cost, feasibility = trials.cost.item(row), trials.judge.feasibility
        key, constraints, excess = (0.0, cost) if cost < math.inf else WORST, None, 0.0
        if trials.constraints is not None and feasibility is not None:
            key, constraints = (trials.violation.item(row), cost), trials.constraints[row].copy()
            excess = float(feasibility.beyond_tolerance(trials.excess[row]).max(initial=0.0))
        position = np.frombuffer(trials.position[row].tobytes())  # which nobody can write to
        best = object.__new__(cls)  # a frozen class's own constructor takes several times as long
        vars(best).update(key=key, value=trials.value_in(row), position=position, excess=excess)
        vars(best).update(constraints=constraints, is_inferred=False)
        vars(best).update(info=None if trials.info is None else trials.info[row])
        return best

    def as_trials(self, judge: Judge) -> Trials:
        """A batch that holds only this trial."""
        assert self.position is not None
        trial = Trials(0, self.position[None], judge)
        trial.values = np.array(self.value, ndmin=2)
        trial.constraints = None if self.constraints is None else self.constraints[None]
        return trial

    def save(self) -> Saved:
        return dict(vars(self))

    @classmethod
    def load(cls, saved: Saved) -> Best:
        return replace(cls(**saved), key=tuple(saved["key"]))


class Status:
    """Where a run stands. It can only be read, and is always up to date."""

    evaluations: int
    """The results that have come in."""
    awaited: int
    """Trials that are out while a search is asked for more."""
    best: Best
    """The best trial so far."""
    max_evaluations: float
    """The present limit, which a resume may have raised; infinite if there is none."""
    max_iterations: float
    """The present limit on iterations; infinite if there is none."""
    target: float
    """The cost that ends the run; -inf if there is none."""
    is_ending: bool
    """Whether `iterations` or `stall` has ended the run, so that only last points may follow."""
    noise: float | None
    """If noise has been found, the standard deviation of one cost; 0 until that is known."""
    edits: int  # how often stored results have gone stale

    def __init__(self, values: dict[str, Any], parent: Status | None = None) -> None:
        """It shows whatever is in `values` at the time, and otherwise the parent's."""
        for name in values.keys() - Status.__annotations__.keys():
            raise TypeError(f"a status has no {name!r}")
        source = _Source()
        source.__dict__ = values
        vars(self).update(vars(parent) if parent else {})
        vars(self).update({f"_{name}": source for name in values})

    @property
    def left(self) -> float:
        """The evaluations that may still be asked for."""
        return self.max_evaluations - self.evaluations - self.awaited


class _Source:
    """A dict's values as attributes, which are read with no call into Python."""


if not TYPE_CHECKING:
    for _name in Status.__annotations__:
        setattr(Status, _name, property(attrgetter(f"_{_name}.{_name}")))


def first_values() -> dict[str, Any]:
    """Those of a run that has no limits, and has not begun."""
    limits = {"max_evaluations": math.inf, "max_iterations": math.inf, "target": -math.inf}
    counts = {"evaluations": 0, "awaited": 0, "edits": 0}
    return limits | counts | {"best": Best(), "is_ending": False, "noise": None}
