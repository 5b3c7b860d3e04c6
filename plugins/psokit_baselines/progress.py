"""Judging a search's progress in ways that no unit or offset of the cost or a variable changes."""

import numpy as np

import psokit

ROUNDING = 4 * float(np.finfo(np.float64).eps)
_HUGE = 1e300


def scores(trials: psokit.Trials) -> psokit.Floats:
    """Finite numbers in the trials' order: by violation, and then by cost.

    `trials.merit` is made to be squared, so it merges huge costs, and slight violations too.
    """
    violation = trials.violation
    barrier = _HUGE * (1000 + np.log(violation.clip(1e-320, _HUGE)))
    return np.where(violation > 0, barrier, trials.cost.clip(-_HUGE, _HUGE))


def is_level(values: psokit.Floats) -> bool:
    """Whether they differ by no more than rounding."""
    return float(np.ptp(values)) <= ROUNDING * float(np.abs(values).max())


def finest_step(task: psokit.Task, point: psokit.Floats) -> psokit.Floats:
    """For each coordinate, the least step worth taking. Floats alone set no limit near zero."""
    return ROUNDING * np.maximum(np.abs(point), np.minimum(task.span, 1.0))
