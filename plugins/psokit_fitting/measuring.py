"""A fit's standard errors need the slopes of its residuals at the best point. They are taken here.

That happens when the best has stood for a while, so that a run which is cut short has them too,
and otherwise last of all, within the budget.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

import psokit
from psokit_fitting import uncertainty

_PATIENCE = 10  # times a measurement's own evaluations, so it never takes over a tenth of a run
_MOST_TRIES = 3
_GAIN = 1e-6  # a smaller relative fall in the cost is none


class Measuring(psokit.Interleaved):
    """Unless it `repeats` the best point, it keeps that point's residuals from the first time."""

    keeps = ("_cost", "_quiet_since", "_best", "_tries", "_count")

    def __init__(
        self, task: psokit.Task, rng: Generator, open_main: psokit.Opener, repeats: bool
    ) -> None:
        super().__init__(task, rng, open_main, "standard-errors")
        self._repeats, self._steps = repeats, 2 * int((task.levels == 0).sum())
        self._cost, self._quiet_since = math.inf, 0
        self._best: psokit.Trials | None = None
        self._tries = self._count = 0  # measurements in a row, and in all
        self._measured: uncertainty.Uncertainty | None = None

    @property
    def _size(self) -> int:
        return self._steps + self._repeats

    @property
    def _is_noisy(self) -> bool:
        return self._repeats and self.main.report().error is not None

    @property
    def wants_residuals(self) -> bool:
        return not self._repeats or self.guest in self.members or super().wants_residuals

    def _holds(self) -> bool:
        best, measured = self.now.best, self._measured
        if measured is None or best.position is None:
            return False
        return measured.holds_at(self.task.space, best.position, best.key[1])

    def has_work(self) -> bool:
        now, measured = self.now, self._measured
        if now.best.key[0] > 0 or now.left < self._size:
            return False
        is_wanted = self._tries < _MOST_TRIES and (
            (measured and measured.bend) or not self._holds()
        )
        # The last evaluations always measure, or they might move the best and leave it unmeasured.
        return bool(is_wanted or now.left == self._size) and not self._is_noisy

    def until_due(self) -> float:
        now, measured, size = self.now, self._measured, self._size
        quiet = now.evaluations - max(self._quiet_since, self.last[1])
        is_due = quiet >= _PATIENCE * size or now.best.key <= (0, now.target)
        if (is_due or (measured and measured.bend)) and self.has_work():
            return 0
        if not 2 * size <= now.max_evaluations < math.inf:
            return math.inf
        # A first measurement must leave time for further ones with shorter steps.
        is_first = measured is None and now.max_evaluations >= _PATIENCE * _MOST_TRIES * size
        return now.left - size * (_MOST_TRIES if is_first else 1)

    def guest_start(self) -> dict[str, Any]:
        space, position = self.task.space, np.array(self.now.best.position)
        self._tries, self._count = self._tries + 1, self._count + 1
        points = uncertainty.stencil(space, position, self._measured)
        if not self._repeats:  # steps of a new length each time
            points = position + (1 - self._count % 500 / 1000) * (points - position)
        points = self.task.confine(points, self.rng)
        if not self._repeats:  # a second repair might have moved it
            points[0] = position
        return {"points": points, "centre": self._best}

    def open_guest(self, task: psokit.Task, **start: Any) -> psokit.Search:
        def measure(trials: psokit.Trials) -> None:
            whole = trials if self._repeats else _completed(trials.copy(), start["centre"])
            self._measured = uncertainty.measure(task.space, whole, task.repair, self._measured)

        return psokit.Once(task, self.rng, start["points"], measure)

    def tell(self, trials: psokit.Trials) -> None:
        super().tell(trials)
        now = self.now
        if not math.isclose(now.best.key[1], self._cost, rel_tol=_GAIN):
            self._cost, self._quiet_since = now.best.key[1], now.evaluations
        if not self._repeats and trials.residuals is not None:
            is_best = (trials.position == now.best.position).all(axis=1)
            self._best = trials[is_best][:1] or self._best

    def learn(self, name: str, trials: psokit.Trials) -> None:
        self._tries *= name == self.guest

    def report(self) -> psokit.Report:
        report, now, measured = super().report(), self.now, self._measured
        is_settled = now.best.key[1] > now.target or not self.has_work()
        if measured is not None and self._holds():
            stderr = self.task.space.shaped(measured.stderr, measured.position)
            fields = {"stderr": stderr, "correlation": measured.correlation.copy()}
            return report.adding(
                measured.remark, is_settled, fields=fields, on_bounds=measured.held
            )
        remark = "It ended before standard errors could be measured."
        if report.error is not None:
            remark = "Standard errors cannot be measured under noise."
        return report.adding(remark * (now.is_ending and now.best.key[0] == 0), is_settled)

    def save(self) -> psokit.Saved:
        return super().save() | {"measured": self._measured and vars(self._measured)}

    def load(self, saved: psokit.Saved) -> None:
        super().load(saved)
        self._measured = saved["measured"] and uncertainty.Uncertainty(**saved["measured"])


def _completed(trials: psokit.Trials, best: psokit.Trials | None) -> psokit.Trials:
    """The cache has no residuals, so the centre stands in for each point that it answered."""
    if trials.residuals is None:
        return trials
    residuals = trials.residuals = trials.residuals.copy()
    lacks = np.isnan(residuals).all(axis=1) & (trials.cost < math.inf)
    if best and best.residuals is not None and (best.position == trials.position[0]).all():
        residuals[0] = best.residuals[0]
    elif lacks[0]:
        residuals[0] = residuals[~lacks].mean(axis=0)  # which is right to second order
    return trials[np.where(lacks, 0, np.arange(trials.size))]
