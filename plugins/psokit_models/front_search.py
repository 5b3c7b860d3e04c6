"""The model-guided search for several objectives.

Each step starts from a point of the front, and lowers one objective while the others may rise half
way to those of the next point. So it fills a gap. From an end of the front, they may rise freely.
"""

import math

import numpy as np
from numpy.random import Generator

import psokit
from psokit_models.fitting import Aim, OwnModel
from psokit_models.region import Region
from psokit_models.search import PROBE, STEP, Candidates, ModelSearch

_ENDS = 0.3  # the share of the steps that go to the ends
_RADII = (0.01, 0.3)  # shares of each range
_MOST_COMPARED = 300  # points of the front


class FrontSearch(ModelSearch):
    def __init__(
        self, task: psokit.Task, batch: int | None, model: OwnModel | None, rng: Generator
    ) -> None:
        super().__init__(task, batch, model, rng)
        self._tries = np.zeros((0, task.judge.count))  # from each trial, for each objective

    def _learn(self, lengths: list[float]) -> None:
        self._tries = np.pad(self._tries, ((0, len(lengths)), (0, 0)))
        for row, length in enumerate(lengths, len(self._tries) - len(lengths)):
            if length > 0 and not self._trials.violation[:row].all():
                self._fitter.note(self._trials[row : row + 1])

    def _modelled(self, out: psokit.Floats) -> Candidates:
        rng, region = self.rng, Region.first(self._cube)
        centre, beyond, aim = self._gap()
        self._tries[centre, aim.objective] += 1
        least, most = _RADII
        radius = least * (most / least) ** rng.random() * math.sqrt(self._cube.size)
        apart = float(np.linalg.norm(self._points[beyond] - self._points[centre]))
        region.radius = max(radius, 0.7 * apart, region.least)
        landscape = self._fitter.landscape(
            self._trials, self._points, centre, region, False, 1, aim
        )
        if rng.random() > 0.1:
            yield from landscape.with_lengths(landscape.steps(out, rng), STEP)
        yield from landscape.with_lengths(landscape.probes(out, None, rng), PROBE)

    def _front(self) -> psokit.Indices:
        """Its rows, or while nothing is feasible the row that is nearest to that."""
        import moocore

        violation = self._trials.violation
        rows = np.flatnonzero(violation == 0)
        if len(rows) < 2:
            return np.array([violation.argmin()])
        return rows[moocore.is_nondominated(self._trials.costs[rows])]  # type: ignore[no-any-return]

    def _gap(self) -> tuple[int, int, Aim]:
        """The row to start from, and the one across the gap. Wide gaps are drawn more often."""
        rng, rows = self.rng, self.rng.permutation(self._front())
        costs = self._trials.costs[rows]
        objective = int(rng.integers(costs.shape[1]))
        shares = _in_shares(costs)[:_MOST_COMPARED]
        rises = shares - shares[:, None]  # from the point of each row, to that of each column
        distances = np.where(rises[:, :, objective] < 0, (rises**2).sum(axis=2), np.inf)
        across = distances.argmin(axis=1)
        gaps = rises[np.arange(len(shares)), across] * np.isfinite(distances.min(axis=1))[:, None]
        areas = -gaps[:, objective] * gaps.clip(0).sum(axis=1)
        chances = (areas / (1 + self._tries[rows[:_MOST_COMPARED], objective]) ** 2) ** 2
        if rng.random() < _ENDS or not chances.sum() > 0:
            end = int(rows[costs[:, objective].argmin()])
            return end, end, Aim(objective, np.full(costs.shape[1], np.inf))
        own = rng.choice(len(chances), p=chances / chances.sum())
        caps = np.maximum(costs[own], (costs[own] + costs[across[own]]) / 2)
        caps[objective] = np.inf
        return int(rows[own]), int(rows[across[own]]), Aim(objective, caps)

    def report(self) -> psokit.Report:
        return psokit.Report(
            starts=self._spread_front() if np.isfinite(self._trials.cost).any() else None
        )

    def _spread_front(self) -> psokit.Floats:
        """The front, in an order in which each point is as far as can be from those before."""
        rows = self._front()
        costs = self._trials.costs[rows]
        shares = _in_shares(costs)
        order, gaps = [int(costs[:, 0].argmin())], np.full(len(rows), np.inf)
        for _ in range(min(len(rows), _MOST_COMPARED) - 1):
            gaps = np.minimum(gaps, ((shares - shares[order[-1]]) ** 2).sum(axis=1))
            order.append(int(gaps.argmax()))
        return self._trials.position[rows[order]]

    def save(self) -> psokit.Saved:
        return super().save() | {"tries": self._tries}

    def load(self, saved: psokit.Saved) -> None:
        super().load(saved)
        self._tries = saved["tries"].copy()


def _in_shares(costs: psokit.Floats) -> psokit.Floats:
    extent = np.ptp(costs, axis=0)
    return costs / np.where(extent > 0, extent, 1.0)
