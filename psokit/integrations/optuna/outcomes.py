"""What a finished trial tells the search."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial, TrialState

from psokit.problem.outcome import Outcome

_RARE = 0.05  # of the trials: the most that second chances may waste


def constraints_of(trial: FrozenTrial) -> dict[str, float]:
    if hasattr(trial, "constraints"):
        return dict(trial.constraints)
    listed = trial.system_attrs.get("constraints") or ()  # before Optuna 5
    return {str(index): value for index, value in enumerate(listed)}


def may_be_accident(trial: FrozenTrial, finished: Sequence[FrozenTrial]) -> bool:
    """Whether a failure may say nothing of its point. Optuna fails a trial for Ctrl+C or a bug too.

    Such are all failures before the first success, and a point's first one where failures are rare.
    """
    if trial.state != TrialState.FAIL:
        return False
    successes = (each.number for each in finished if each.state != TrialState.FAIL)
    if trial.number < min(successes, default=0):
        return True
    earlier = [t.params for t in finished if t.state == TrialState.FAIL and t.number < trial.number]
    return len(earlier) < _RARE * trial.number and trial.params not in earlier


def outcome_of(
    trial: FrozenTrial,
    signs: Sequence[int],
    constraints: Sequence[str],
    others: Sequence[FrozenTrial],
) -> Any:
    """Its costs, which are minimised, and its values of these constraints. NaN is a failure."""
    given, costs = constraints_of(trial), [math.nan] * len(signs)
    if trial.state == TrialState.COMPLETE:
        costs = [sign * value for sign, value in zip(signs, trial.values, strict=True)]
    elif trial.state == TrialState.PRUNED and len(signs) == 1 and given.keys() >= {*constraints}:
        costs = [_estimate(trial, signs[0], others)]
    # To Optuna, a constraint that a complete trial has not set is met.
    excesses = [float(given.get(name, 0.0)) for name in constraints]
    return Outcome(costs if len(costs) > 1 else costs[0], excesses)


def _estimate(pruned: FrozenTrial, sign: int, others: Sequence[FrozenTrial]) -> float:
    """The cost that a pruned trial would have ended with, by its rank at its last step.

    The reported value itself is of an unfinished run, and may be another quantity than the cost.
    """
    step = pruned.last_step
    pairs = [
        (each.intermediate_values[step], each.values[0])
        for each in others
        if each.state == TrialState.COMPLETE and step in each.intermediate_values
    ]
    table = sign * np.array(pairs).reshape(-1, 2)
    then, last = np.sort(table[np.isfinite(table).all(axis=1)], axis=0).T
    if step is None or not len(last):
        return math.nan
    own = sign * pruned.intermediate_values[step]
    slope = np.ptp(last) / np.ptp(then) if np.ptp(then) and np.ptp(last) else 1.0
    cost = np.interp(own, then, last) + slope * max(own - then[-1], 0.0)
    return float(np.maximum(cost, np.nextafter(np.median(last), math.inf)))  # it is never the best
