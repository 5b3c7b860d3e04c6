"""Checking stored results by evidence: some of their points are evaluated again.

Fresh results agree with stored ones if they are equal but for rounding or, where the objective
turns out to be noisy, within its noise.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from psokit.arrays import Floats, Mask
from psokit.engine.result import show_point
from psokit.problem.space import Space
from psokit.problem.trials import Trials

_DOUBLE, _SINGLE = 1e-10, 1e-5  # relative differences that rounding makes, in either precision
_NUDGE = 32  # units in the last place
_NUDGED_SPREADS = 10
_REPEATS = (2, 9)  # further evaluations: to find noise, and then to measure it
_DEVIATIONS = 3.0
_UNDERESTIMATE = 1.6  # 12 draws show under 1/1.6 of the true deviation once in 25 times


@dataclass(frozen=True)
class Evidence:
    """A fresh look at an objective."""

    evaluate: Callable[[Floats], Trials]
    space: Space

    def disagreement(self, stored: Trials, chosen_from: int, same_data: bool) -> str | None:
        """How the objective has changed since it gave these trials; None if it has not.

        The first was the best of `chosen_from` evaluations, so under noise it was a lucky one.
        """
        for part in (stored[:1], stored[1:]):
            if not len(part):
                continue
            fresh = self.evaluate(part.position)
            for row in np.flatnonzero(~_agree(part, fresh).all(axis=1)):
                old, new = part[row : row + 1], fresh[row : row + 1]
                is_noisy, doubt = self._look_closer(old, new, chosen_from)
                if doubt is not None:
                    return doubt
                if is_noisy:
                    noisy = "it is noisy, so it is known by its args and files, which have changed"
                    return None if same_data else noisy
        return None

    def _look_closer(self, old: Trials, new: Trials, chosen_from: int) -> tuple[bool, str | None]:
        """Whether the objective is noisy, and how it differs if that is not rounding or noise."""
        if _has_other_columns(old, new):
            return False, self._describe(old, new, None)
        samples = Trials.join([new, self.evaluate(old.position.repeat(_REPEATS[0], axis=0))])
        expected = _columns(old, old)[0]
        table = _columns(samples, old)
        is_noisy = not _close(table, table[:1]).all()
        if is_noisy:
            luck = _DEVIATIONS + math.sqrt(2 * math.log(max(chosen_from, 1)))
            if not _within(expected, table, luck).all():
                more = self.evaluate(old.position.repeat(_REPEATS[1], axis=0))
                table = _columns(Trials.join([samples, more]), old)
            agreed = _within(expected, table, _UNDERESTIMATE * luck)
        else:
            # Near an optimum a cost may be all rounding, which differs with the size of a batch.
            nudged = _columns(self.evaluate(self._nudged(old.position)), old)
            with np.errstate(invalid="ignore"):
                spread = np.abs(nudged - table[0]).max(axis=0)
                agreed = np.abs(expected - table[0]) <= _NUDGED_SPREADS * spread
            agreed &= np.isfinite(spread)
        agreed |= _agree(old, new)[0]
        return is_noisy, None if agreed.all() else self._describe(old, new, int(agreed.argmin()))

    def _nudged(self, position: Floats) -> Floats:
        space = self.space
        steps = _NUDGE * np.spacing(position) * (space.levels == 0)
        alternating = steps * (-1) ** np.arange(space.dimensions)
        nudged: Floats = position + np.vstack((steps, -alternating))
        return nudged.clip(space.lower, space.upper)

    def _describe(self, old: Trials, new: Trials, column: int | None) -> str:
        where = f"at {show_point(self.space.point(old.position[0]))}"
        if new.causes:
            (cause,) = new.causes.values()
            return f"{where} it gave {old.values.item()!r}, and now fails with {cause}"
        if column is None:
            return f"{where} it gives another number of constraint values"
        feasibility = old.judge.feasibility
        what = feasibility.labels[column - 1] if column and feasibility else "it"
        before, now = _columns(old, old).item(column), _columns(new, old).item(column)
        return f"{where} {what} gave {before!r}, and now gives {now!r}"


def _has_other_columns(old: Trials, new: Trials) -> bool:
    usable = (new.cost < np.inf).any()
    return bool(usable and _columns(old, old).shape[1] != _columns(new, new).shape[1])


def _columns(trials: Trials, like: Trials) -> Floats:
    """The value and the constraint values, in as many columns as `like` has."""
    if like.constraints is None:
        return trials.values
    constraints = trials.constraints
    if constraints is None or constraints.shape[1] != like.constraints.shape[1]:
        constraints = np.full((len(trials), like.constraints.shape[1]), np.nan)
    return np.hstack((trials.values, constraints))


def _agree(old: Trials, new: Trials) -> Mask:
    """For each row and column."""
    before, now = _columns(old, old), _columns(new, old)
    agreed = _close(before, now) & (not _has_other_columns(old, new))
    if (feasibility := old.judge.feasibility) is not None and old.constraints is not None:
        # Format 1 kept only how far a constraint's value was from its limits.
        distances = (
            feasibility.beyond_tolerance(feasibility.excess(t[:, 1:])) for t in (before, now)
        )
        with np.errstate(invalid="ignore"):
            agreed[:, 1:] |= np.abs(np.subtract(*distances)) <= _DOUBLE * np.abs(before[:, 1:])
    return agreed


@np.errstate(all="ignore")
def _close(first: Floats, second: Floats) -> Mask:
    # Whole numbers fit a single-precision float too, but are seldom rounded.
    is_single = (first.astype(np.float32) == first) & (second.astype(np.float32) == second)
    share = np.where(is_single & (np.round(4 * first) != 4 * first), _SINGLE, _DOUBLE)
    close: Mask = np.isclose(first, second, rtol=share, atol=0, equal_nan=True)
    return close


@np.errstate(all="ignore")
def _within(expected: Floats, samples: Floats, deviations: float) -> Mask:
    finite = np.ma.masked_invalid(samples)  # a noisy simulation may also fail now and then
    within = np.abs(expected - finite.mean(axis=0)) <= deviations * finite.std(axis=0, ddof=1)
    return np.ma.filled(within, False)
