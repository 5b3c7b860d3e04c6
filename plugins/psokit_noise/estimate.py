"""What is known of the noise, and the answer that takes the place of the luckiest draw."""

import math

from numpy.random import Generator

import psokit


class Estimate(psokit.Search):
    """Every search within it finds its `noise` in the status."""

    keeps = ("noise", "mean", "draws")

    def __init__(self, task: psokit.Task, rng: Generator, is_declared: bool) -> None:
        self._shown = {"noise": (task.now.noise or 0.0) if is_declared else task.now.noise}
        super().__init__(task.showing(self._shown), rng)
        self._is_declared = is_declared
        self.mean: psokit.Trials | None = None
        """Of so many fresh `draws` at one point."""
        self.draws = 0

    @property
    def noise(self) -> float | None:
        return self._shown["noise"]

    @noise.setter
    def noise(self, deviation: float | None) -> None:
        self._shown["noise"] = deviation

    @property
    def answer(self) -> psokit.Trials | None:
        return self.mean or super().answer

    def report(self) -> psokit.Report:
        report, noise, draws = super().report(), self.noise, self.draws
        if noise is None:
            return report
        report = report.adding(noise=noise)
        found = "The objective is noisy" if self._is_declared else "Noise was found"
        if self.task.judge.count > 1:
            advice = "so the front's values are lucky draws: evaluate your choice again"
            return report.adding(f"{found}, {advice}.")
        if self.mean is None or draws == 1:
            late = " too late to average: `fun` is one fresh evaluation at `x`"
            soon = ", and `fun` is a single lucky draw: the run ended too soon"
            return report.adding(f"{found}{late if draws else soon}.", False, error=math.nan)
        error, (violation, cost) = noise / math.sqrt(draws), self.mean.first()[1]
        is_sure = not violation and cost + 2 * error <= self.task.now.target
        remark = f"{found}, so `fun` is the mean of {draws:,} fresh evaluations at `x`."
        return report.adding(remark, is_sure, error=error)
