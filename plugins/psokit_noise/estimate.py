"""What is known of the noise, and the answer that takes the place of the luckiest draw."""

import math
from typing import Any

from numpy.random import Generator

import psokit


class Estimate(psokit.Search):
    """Every search within it finds its `noise` in the status."""

    keeps = ("noise", "mean", "draws", "error", "pooled_best")

    def __init__(self, task: psokit.Task, rng: Generator, is_declared: bool) -> None:
        self._shown = {"noise": (task.now.noise or 0.0) if is_declared else task.now.noise}
        super().__init__(task.showing(self._shown), rng)
        self._is_declared = is_declared
        self.mean: psokit.Trials | None = None
        """Of so many `draws` at one point, or at each point of a front."""
        self.draws = 0
        self.error: Any = None
        """Its own, if that does not follow from the noise."""
        self.pooled_best: tuple[float, float] | None = None
        """If the mean is one of replicates, and not of fresh draws: the best result among them."""

    def conclude(self, mean: psokit.Trials, draws: int, error: Any = None) -> None:
        self.mean, self.draws, self.error, self.pooled_best = mean, draws, error, None

    @property
    def noise(self) -> float | None:
        return self._shown["noise"]

    @noise.setter
    def noise(self, deviation: float | None) -> None:
        self._shown["noise"] = deviation

    @property
    def answer(self) -> psokit.Trials | None:
        return self._newcomer() or self.mean or super().answer

    def _newcomer(self) -> psokit.Trials | None:
        """A result that waits for the rest of its batch, and surely beats the replicates."""
        best = self.task.now.best
        if self.pooled_best is None or best.key >= self.pooled_best or self.task.judge.count > 1:
            return None
        assert self.mean is not None
        violation, cost = self.mean.first()[1]
        is_better = best.key < (violation, cost + 2 * (self.error - (self.noise or 0.0)))
        return best.as_trials(self.task.judge) if is_better else None

    def report(self) -> psokit.Report:
        report, noise, draws = super().report(), self.noise, self.draws
        if noise is None:
            return report
        report = report.adding(noise=noise)
        found = "The objective is noisy" if self._is_declared else "Noise was found"
        if self.task.judge.count > 1 and self.mean is None:
            return report.adding(
                f"{found}, and the front holds lucky draws: the run ended too soon."
            )
        if self.task.judge.count > 1 and self.pooled_best is not None:
            remark = (
                "Replicates differ, so the front holds means. A single result may be a lucky one."
            )
            return report.adding(remark, error=self.error)
        if self.task.judge.count > 1:
            remark = (
                f"{found}, so each value of the front is the mean of {draws:,} fresh evaluations."
            )
            return report.adding(remark, error=self.error)
        if self.pooled_best is not None:
            draws, error = (1, noise) if self._newcomer() else (draws, self.error)
            what = (
                f"the mean of the {draws:,} results at `x`"
                if draws > 1
                else "one result, which may be a lucky one"
            )
            return report.adding(f"Replicates differ, so `fun` is {what}.", False, error=error)
        if self.mean is None or draws == 1:
            late = " too late to average: `fun` is one fresh evaluation at `x`"
            soon = ", and `fun` is a single lucky draw: the run ended too soon"
            return report.adding(f"{found}{late if draws else soon}.", False, error=math.nan)
        error, (violation, cost) = noise / math.sqrt(draws), self.mean.first()[1]
        is_sure = not violation and cost + 2 * error <= self.task.now.target
        remark = f"{found}, so `fun` is the mean of {draws:,} fresh evaluations at `x`."
        return report.adding(remark, is_sure, error=error)
