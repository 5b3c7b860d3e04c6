"""Choosing one point of a front."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from psokit.arrays import Floats
from psokit.errors import ConfigError, suggest
from psokit.options.base import by_label
from psokit.problem.dominance import balanced
from psokit.problem.judge import Judge
from psokit.problem.numbers import Unreadable, numbers
from psokit.problem.trials import Trials


def picked_row(front: Trials, weights: Any, limits: Any) -> int:
    """The best by these weights, of the rows that keep to the limits."""
    judge = front.judge
    given = np.ones(judge.count)
    if weights is not None:
        given = for_each_objective(weights, judge, "weights")
    if given.min() < 0 or not given.any():
        raise ConfigError("none may be negative, and one must be positive", "weights")
    rows = np.arange(len(front))
    if limits is not None:
        if not isinstance(limits := by_label(limits), Mapping):
            raise ConfigError('give them by name, as in {"mass": 30}', "limits")
        costs = front.costs
        loosest = dict(zip(judge.objectives, judge.signs * costs.max(axis=0), strict=True))
        worst = judge.signs * for_each_objective({**loosest, **limits}, judge, "limits")
        if not len(rows := np.flatnonzero((costs <= worst).all(axis=1))):
            best = dict(zip(judge.objectives, judge.signs * costs.min(axis=0), strict=True))
            ends = ", ".join(f"{name} {best[name]:.6g}" for name in limits)
            raise ConfigError(f"no point of the front meets them. Its best are: {ends}", "limits")
    return int(rows[balanced(front.costs[rows], given)])


def for_each_objective(given: Any, judge: Judge, key: str) -> Floats:
    """Numbers that were given in a list or by name."""
    names = judge.objectives
    if isinstance(given := by_label(given), Mapping):
        for name in given.keys() - names:
            raise ConfigError(f"there is no objective {name!r}. {suggest(name, names)}", key)
        if missing := [name for name in names if name not in given]:
            raise ConfigError(f"give a number for {', '.join(missing)} too", key)
        given = [given[name] for name in names]
    try:
        values = numbers(given)
    except Unreadable:
        values = np.empty(0)
    if values.shape != (len(names),) or not np.isfinite(values).all():
        raise ConfigError(
            f"give a number for each of {', '.join(names)}, in a list or by name", key
        )
    return values
