"""Whole iterations that a backend makes in one call, with the objective inside its loop."""

from dataclasses import dataclass

from psokit.arrays import Floats, Mask
from psokit.problem.arguments import BareCall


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
    best_position: Floats
    """(1, d): the leader's best, as of the last whole iteration."""
    done: int = 0
    """How many are whole."""
    stall: int = 0
    evaluated: int | None = None
    """If it broke off after a further move, how many of the first particles have their values."""
    error: Exception | None = None
    """What the objective then raised, if that was the cause."""

    @property
    def is_broken_off(self) -> bool:
        return self.evaluated is not None
