"""A fit's standard errors need the slopes of its residuals at the best point. They are taken here.

That happens when the best has stood for a while, so that a run which is cut short has them too,
and otherwise last of all, within the budget. Under noise the answer is known only once the main
search has ended, so that search is shown a smaller budget.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

import psokit
from psokit_fitting import uncertainty
from psokit_fitting.steps import TRIES

_PATIENCE = 10  # times a measurement's own evaluations, so it never takes over a tenth of a run
_GAIN = 1e-6  # a smaller relative fall in the cost is none
_MOST_SAVED = 100_000  # residuals in a checkpoint
_LOOKS = 25  # for noise, in the course of a budget


class Measuring(psokit.Interleaved):
    """Unless it `repeats` the best point, it keeps that point's residuals from the first time."""

    keeps = ("_cost", "_quiet_since", "_best", "_tries", "_count", "_reserve")

    def __init__(
        self, task: psokit.Task, rng: Generator, open_main: psokit.Opener, repeats: bool
    ) -> None:
        self._shown = {"max_evaluations": task.now.max_evaluations}
        super().__init__(
            task, rng, lambda own: open_main(own.showing(self._shown)), "standard-errors"
        )
        self._reserve = 0  # the last evaluations of a noisy run
        self._residuals: psokit.Floats | None = None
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

    def _centre(self) -> tuple[psokit.Floats | None, float]:
        """The run's answer, and its cost."""
        answer, best = self.main.answer, self.now.best
        return (answer.position[0], answer.cost.item(0)) if answer else (best.position, best.key[1])

    def _holds(self) -> bool:
        (position, cost), measured = self._centre(), self._measured
        if measured is None or position is None:
            return False
        return measured.holds_at(self.task.space, position, cost)

    def has_work(self) -> bool:
        now, measured = self.now, self._measured
        if now.best.key[0] > 0 or now.left < self._size:
            return False
        is_wanted = self._tries < TRIES and ((measured and measured.bend) or not self._holds())
        # The last evaluations always measure, or they might move the best and leave it unmeasured.
        if not (is_wanted or now.left == self._size or now.left <= self._reserve):
            return False
        return not self._is_noisy or bool(now.left > self._size and self.main.answer)

    def ask(self, room: float) -> psokit.Trials | None:
        now = self.now
        self._shown["max_evaluations"] = now.max_evaluations - self._reserve
        if now.awaited and now.left <= self._reserve and self.guest not in self.members:
            return self.task.as_trials(np.empty((0, self.task.dimensions)))  # for the last race
        return super().ask(room)

    def main_room(self) -> float:
        return self.now.left - self._reserve if self._reserve else math.inf

    def _look_for_noise(self, count: int) -> None:
        now, size = self.now, self._size + 1
        period = now.max_evaluations // _LOOKS or 1
        is_due = now.evaluations // period > (now.evaluations - count) // period
        if is_due and not self._reserve and self._is_noisy:
            self._reserve = size * int(min(TRIES, now.left // (3 * size)))

    def until_due(self) -> float:
        now, measured, size = self.now, self._measured, self._size
        quiet = now.evaluations - max(self._quiet_since, self.last[1])
        is_reached = now.best.key <= (0, now.target)
        is_due = is_reached or quiet >= _PATIENCE * size or (measured and measured.bend)
        # Under noise, only an answer that is about to end the run is worth measuring.
        is_due = is_due and (is_reached or not self._reserve) and self.has_work()
        if is_due and (not self._is_noisy or (is_reached and self.main.report().is_settled)):
            return 0
        if self._reserve:
            return now.left - self._reserve
        if not 2 * size <= now.max_evaluations < math.inf:
            return math.inf
        # A first measurement must leave time for further ones with shorter steps.
        is_first = measured is None and now.max_evaluations >= _PATIENCE * TRIES * size
        return now.left - size * (TRIES if is_first else 1)

    def guest_start(self) -> dict[str, Any]:
        space, position = self.task.space, np.array(self._centre()[0])
        self._tries, self._count = self._tries + 1, self._count + 1
        points = uncertainty.stencil(space, position, self._measured, is_noisy := self._is_noisy)
        if not self._repeats:  # steps of a new length each time
            points = position + (1 - self._count % 500 / 1000) * (points - position)
        points = self.task.confine(points, self.rng)
        if not self._repeats:  # a second repair might have moved it
            points[0] = position
        return {"points": points, "centre": self._best, "is_noisy": is_noisy}

    def open_guest(self, task: psokit.Task, **start: Any) -> psokit.Search:
        def measure(trials: psokit.Trials) -> None:
            whole = trials if self._repeats else _completed(trials.copy(), start["centre"])
            earlier, is_noisy = self._measured, start.get("is_noisy", False)
            self._measured = uncertainty.measure(task.space, whole, task.repair, earlier, is_noisy)
            self._residuals = None if whole.residuals is None else whole.residuals[0].copy()

        return psokit.Once(task, self.rng, start["points"], measure)

    def tell(self, trials: psokit.Trials) -> None:
        super().tell(trials)
        now = self.now
        if not math.isclose(now.best.key[1], self._cost, rel_tol=_GAIN):
            self._cost, self._quiet_since = now.best.key[1], now.evaluations
        if trials.residuals is not None and now.best.key[1] in trials.cost:
            self._note_best(trials[(trials.position == now.best.position).all(axis=1)][:1])
        self._look_for_noise(trials.size)

    def _note_best(self, best: psokit.Trials) -> None:
        if best and not self._repeats:
            self._best = best
        is_lucky = self._measured is not None and not self._measured.cost
        if best and best.residuals is not None and not (is_lucky or np.isnan(best.residuals).any()):
            self._residuals = best.residuals[0]

    def learn(self, name: str, trials: psokit.Trials) -> None:
        self._tries *= name == self.guest

    def report(self) -> psokit.Report:
        report, now, measured = super().report(), self.now, self._measured
        is_settled = now.best.key[1] > now.target or not self.has_work()
        if measured is not None and self._holds():
            shaped, position = self.task.space.shaped, measured.position
            fields = {
                "stderr": shaped(measured.stderr, position),
                "stderr_independent": shaped(measured.plain, position),
                "correlation": measured.correlation.copy(),
                "residuals": self._residuals,
                "widening": measured.widening,
            }
            return report.adding(
                measured.remark, is_settled, fields=fields, on_bounds=measured.held
            )
        remark = "It ended before standard errors could be measured."
        if report.error is not None:
            remark = (
                f"Under noise, standard errors take {psokit.counted(self._size + 1, 'evaluation')} "
                "after the last resampling: give a larger `max_evaluations`, and `noisy=True`."
            )
        return report.adding(remark * (now.is_ending and now.best.key[0] == 0), is_settled)

    def save(self) -> psokit.Saved:
        is_small = self._residuals is not None and len(self._residuals) <= _MOST_SAVED
        own = {"measured": self._measured and vars(self._measured)}
        return super().save() | own | {"residuals": self._residuals if is_small else None}

    def load(self, saved: psokit.Saved) -> None:
        super().load(saved)
        self._measured = saved["measured"] and uncertainty.Uncertainty(**saved["measured"])
        self._residuals = saved.get("residuals")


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
