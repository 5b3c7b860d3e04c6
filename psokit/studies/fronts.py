"""Runs with several objectives, turned into numbers that a study can compare.

A run stores its front as it grew. All runs on a problem are then measured on one scale: that of the
true front if it is known, and else that of the best points that any of them has found.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from psokit.arrays import Floats
from psokit.comparison import Goal
from psokit.engine.front import FrontSoFar
from psokit.problem.dominance import is_undominated, quick_hypervolume

Run = dict[str, Any]

_REFERENCE = 1.1  # in each objective, as a share of the front's extent
_STAGES = 16  # at which a run's front is stored


def as_history(front: FrontSoFar) -> dict[str, list[Any]]:
    """Values that were on the front at some stage, each with the first such stage's evaluations."""
    wanted = np.linspace(0, front.evaluations, _STAGES + 1)[1:]
    ends = np.array([at for at, _ in front.stages])
    costs = np.vstack([joined for _, joined in front.stages])
    joined_at = ends.repeat([len(joined) for _, joined in front.stages])
    stored_at = np.zeros(len(costs), dtype=np.intp)
    for end in np.unique(ends[np.searchsorted(ends, wanted)])[::-1]:
        so_far = np.flatnonzero(joined_at <= end)
        stored_at[so_far[is_undominated(costs[so_far])]] = end
    rows = np.flatnonzero(stored_at)
    rows = rows[stored_at[rows].argsort(kind="stable")]
    values = costs[rows] * front.judge.signs
    return {"evaluations": stored_at[rows].tolist(), "values": values.tolist()}


class Scale:
    """That of one problem, given all its runs."""

    def __init__(self, goal: Goal, runs: Iterable[Run]) -> None:
        self._signs = np.array(goal.signs)
        self._true = None if goal.front is None else np.array(goal.front) * self._signs
        best = self._true
        if best is None:
            best = np.empty((0, len(self._signs)))
            for run in runs:
                best = np.vstack((best, self._costs(run)))
                best = best[is_undominated(best)]
        self._low = best.min(axis=0, initial=np.inf)
        extent = best.max(axis=0, initial=-np.inf) - self._low
        self._extent = np.where(extent > 0, extent, 1.0)

    def _costs(self, run: Run) -> Floats:
        values = [] if run["failed"] else run["history"]["values"]
        return np.reshape(values, (-1, len(self._signs))) * self._signs  # type: ignore[no-any-return]

    def _hypervolume(self, costs: Floats) -> float:
        """As a share of the whole box."""
        shares = (costs - self._low) / self._extent / _REFERENCE
        return quick_hypervolume(shares, np.ones(len(self._signs)))

    def _igd_plus(self, costs: Floats) -> float:
        import moocore

        assert self._true is not None
        return float(moocore.igd_plus(costs / self._extent, self._true / self._extent))

    def with_scores(self, run: Run) -> Run:
        """With its `hypervolume`, `igd_plus` and `front`. `fun` is the hypervolume too."""
        costs = self._costs(run)
        costs = costs[is_undominated(costs)]
        volume = self._hypervolume(costs) if len(costs) else None
        distance = self._igd_plus(costs) if len(costs) and self._true is not None else None
        scores = {
            "hypervolume": volume,
            "igd_plus": distance,
            "fun": np.nan if volume is None else volume,
        }
        return run | scores | {"front": (costs * self._signs).tolist()}

    def measured(self, run: Run, measure: str) -> Run:
        """As a run with one objective, whose value is this measure of the front."""
        costs, score = self._costs(run), self._igd_plus if measure == "IGD+" else self._hypervolume
        joined_at = np.array([] if run["failed"] else run["history"]["evaluations"])
        stages = np.unique(joined_at).tolist()
        fronts = (costs[joined_at <= stage] for stage in stages)
        values = [score(front[is_undominated(front)]) for front in fronts]
        history = {"evaluations": stages, "fun": values}
        return run | {"history": history, "fun": values[-1] if values else np.nan}
