"""Whole iterations that a backend makes in one call, with the objective inside its loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from psokit.arrays import Floats, Indices, Mask
from psokit.problem.arguments import BareCall
from psokit.problem.trials import Trials


@dataclass(frozen=True)
class CompiledOrder:
    """Their limits."""

    call: BareCall
    iterations: float
    evaluations: float
    keeps_trials: bool
    target: float
    stall: int
    patience: int
    is_due: Mask
    """They end at a cost of `target`, when `stall` has grown to `patience`, or once this is set."""


@dataclass
class CompiledIterations:
    """The places that a backend fills in."""

    order: CompiledOrder
    """The limits: `target`, `stall`, `patience` and `is_due`."""
    records: Floats
    """A place for the leader's cost after each iteration that it may make."""
    values: Floats
    """A row of the objective's values for each iteration, or one row for the latest."""
    positions: Floats
    """The swarm's positions in each iteration, if there are any places for them."""
    leader: int
    """The particle that has the best position."""
    neighbours: tuple[Indices, Indices]
    """Their `starts` and `indices`, which are empty where all particles are neighbours."""
    progress: Callable[[int], float | None]
    """What `swarm.progress` is after so many of these iterations."""
    bests: Floats
    """The particles' best positions. The leader's may change only in a whole iteration."""
    done: int = 0
    """How many are whole."""
    stall: int = 0
    evaluated: int | None = None
    """If it broke off after a further move, how many of the first particles have their values."""
    error: BaseException | None = None
    """What the objective then raised, if that was the cause."""
    returned: tuple[Any, ...] = ()
    """Or else what it returned for the batch, if that was no plain array of costs."""
    latest: Trials | None = None
    """The last iteration's trials, if it is whole. The swarm fills this in."""

    @property
    def is_broken_off(self) -> bool:
        return self.evaluated is not None
