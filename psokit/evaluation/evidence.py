"""Checking stored results by evidence: some of their points are evaluated again.

Fresh results agree with stored ones if they are equal but for rounding or, where the objective
turns out to be noisy, within its noise.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from psokit.arrays import Floats, Mask
from psokit.engine.result import show_point
from psokit.problem.comparing import are_single_precision
from psokit.problem.space import Space
from psokit.problem.trials import Trials

_DOUBLE, _SINGLE = 1e-10, 1e-5  # relative differences that rounding makes, in either precision
_NUDGE = 32  # units in the last place
_NUDGED_SPREADS = 10
_REPEATS = (2, 9)  # further evaluations: to find noise, and then to measure it
_DEVIATIONS = 3.0
_UNDERESTIMATE = 1.6  # 12 draws show under 1/1.6 of the true deviation once in 25 times
_LUCK = 20.0  # a best value is an extreme draw, and noise may have a long tail


@dataclass(frozen=True)
class Evidence:
    """A fresh look at an objective."""

    evaluate: Callable[..., Trials]
    """It takes positions, and perhaps `gradients=True`."""
    space: Space
    is_noisy: bool = False
    """Whether the user has said so. Noise is then looked for at greater length."""
    noise: float = 0.0
    """The deviation of a cost, if the stored run has measured any."""
    rounding: Callable[[Trials], tuple[Floats, Floats]] | None = None
    """For one stored trial, how far its coordinates and its results may have been rounded."""

    def disagreement(self, stored: Trials, ordinary: Trials | None) -> str | None:
        """How the objective has changed since it gave the `stored` trials; None if it has not.

        Under noise, a trial that was kept for its value was a lucky one, and says little. The
        objective is then judged by an `ordinary` one as well.
        """
        for part in filter(None, (stored[:1], stored[1:])):
            fresh = self.evaluate(part.position)
            for row in np.flatnonzero(~_agree(part, fresh).all(axis=1)):
                old, new = part[row : row + 1], fresh[row : row + 1]
                if _has_other_columns(old, new):
                    return self._describe(old, new, None)
                if self._is_as_written(old, new):
                    continue
                samples = self._repeated(new, _REPEATS[0])
                if self.is_noisy and not self.noise and not _vary(samples, old):
                    samples = self._repeated(samples, _REPEATS[1])
                if self.noise or _vary(samples, old):
                    return self._under_noise(old, samples, ordinary)
                if doubt := self._beyond_rounding(old, new):
                    return doubt
        return None

    def _repeated(self, samples: Trials, times: int) -> Trials:
        return Trials.join([samples, self.evaluate(samples.position[:1].repeat(times, axis=0))])

    def _under_noise(self, lucky: Trials, samples: Trials, ordinary: Trials | None) -> str | None:
        if (doubt := self._beyond_noise(lucky, samples, _LUCK * _DEVIATIONS)) or ordinary is None:
            return doubt
        samples = self.evaluate(ordinary.position.repeat(1 + _REPEATS[0], axis=0))
        return self._beyond_noise(ordinary, samples, _DEVIATIONS)

    def _beyond_noise(self, old: Trials, samples: Trials, deviations: float) -> str | None:
        agreed = _within(old, samples, deviations, self.noise)
        if not agreed.all() and len(samples) <= sum(_REPEATS):
            samples = self._repeated(samples, _REPEATS[1])
        agreed |= _within(old, samples, _UNDERESTIMATE * deviations, self.noise) & (
            len(samples) > sum(_REPEATS)
        )
        return None if agreed.all() else self._describe(old, samples[:1], int(agreed.argmin()))

    def _is_as_written(self, old: Trials, new: Trials) -> bool:
        """Whether the few digits that a trial was written with explain the difference."""
        if self.rounding is None:
            return False
        steps, slack = self.rounding(old)
        agreed = _agree(old, new)[0] | (_apart(old, new) <= slack)
        if not agreed.all() and steps.any():
            # Two moves tell the largest effect of two coordinates, and estimate that of more.
            spreads = np.clip(np.count_nonzero(steps), 3, _NUDGED_SPREADS)
            agreed |= _apart(old, new) <= slack + spreads * self._spread(old, new, steps)
        return bool(agreed.all())

    def _beyond_rounding(self, old: Trials, new: Trials) -> str | None:
        # Near an optimum a cost may be all rounding, which differs with the size of a batch.
        steps = _NUDGE * np.spacing(old.position[0]) * (self.space.levels == 0)
        agreed = _apart(old, new) <= _NUDGED_SPREADS * self._spread(old, new, steps)
        agreed |= _agree(old, new)[0]
        return None if agreed.all() else self._describe(old, new, int(agreed.argmin()))

    def _spread(self, old: Trials, new: Trials, steps: Floats) -> Floats:
        """How far two moves by such steps change each result. It is NaN where both fail."""
        space, alternating = self.space, steps * (-1) ** np.arange(self.space.dimensions)
        moves = np.vstack((steps, -alternating))
        is_beyond = (old.position + moves > space.upper) | (old.position + moves < space.lower)
        nudged = (old.position + np.where(is_beyond, -moves, moves)).clip(space.lower, space.upper)
        with np.errstate(invalid="ignore"):
            apart = np.abs(_columns(self.evaluate(nudged), old) - _columns(new, old))
        return np.fmax.reduce(np.where(np.isfinite(apart), apart, np.nan))  # type: ignore[no-any-return]

    def _describe(self, old: Trials, new: Trials, column: int | None) -> str:
        where = f"at {show_point(self.space.point(old.position[0]))}"
        if new.causes:
            (cause,) = new.causes.values()
            return f"{where} it gave {old.value_in(0)!r}, and now fails with {cause}"
        if column is None:
            return f"{where} it gives another number of constraint values"
        feasibility = old.judge.feasibility
        objectives = old.judge.objectives if old.judge.count > 1 else ["it"]
        what = [*objectives, *(feasibility.labels if feasibility else ())][column]
        before, now = _columns(old, old).item(column), _columns(new, old).item(column)
        return f"{where} {what} gave {before!r}, and now gives {now!r}"


@np.errstate(invalid="ignore")
def _apart(old: Trials, new: Trials) -> Floats:
    return np.abs(_columns(old, old) - _columns(new, old))[0]  # type: ignore[no-any-return]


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
        first = old.judge.count
        distances = (
            feasibility.beyond_tolerance(feasibility.excess(t[:, first:])) for t in (before, now)
        )
        with np.errstate(invalid="ignore"):
            agreed[:, first:] |= np.abs(np.subtract(*distances)) <= _DOUBLE * np.abs(
                before[:, first:]
            )
    return agreed


@np.errstate(all="ignore")
def _close(first: Floats, second: Floats) -> Mask:
    share = np.where(are_single_precision(first, second), _SINGLE, _DOUBLE)
    close: Mask = np.isclose(first, second, rtol=share, atol=0, equal_nan=True)
    return close


def _vary(samples: Trials, like: Trials) -> bool:
    table = _columns(samples, like)
    return not _close(table, table[:1]).all()


@np.errstate(all="ignore")
def _within(old: Trials, samples: Trials, deviations: float, noise: float) -> Mask:
    """For each column."""
    finite = np.ma.masked_invalid(_columns(samples, old))  # a simulation may fail now and then
    apart = np.abs(_columns(old, old)[0] - finite.mean(axis=0))
    spread = finite.std(axis=0, ddof=1).filled(0.0)
    spread[0] = spread[0] or noise  # counts may all be equal by chance
    within = np.ma.filled(apart <= deviations * spread, False)
    return within | _agree(old, samples[:1])[0]  # type: ignore[no-any-return]
