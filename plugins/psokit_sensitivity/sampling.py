"""The searcher that evaluates a designed sample, and reports its indices.

The sample is made of *rows*. Each has two points A and B of a Sobol' sequence, and for each factor
A with that factor taken from B. Where there may be noise, it also has A once more.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import Generator

import psokit
from psokit_sensitivity.factors import Factors
from psokit_sensitivity.indices import FEWEST_ROWS, estimate

_TESTED_ROWS = 4  # which repeat A, to look for noise
_USUAL_ROWS = 256  # where there is no `max_evaluations`
_BATCH = 128  # points, at first
_MOST_UNUSABLE = 0.05
_MOST_SHARES = 10_600  # half the dimensions of SciPy's sequence


class SobolIndices(psokit.Searcher):
    """Find which variables matter, instead of an optimum. `psokit.sensitivity` runs it."""

    name = "sobol-indices"
    objectives_taken = "any"
    reference = "Saltelli et al. (2010), Variance based sensitivity analysis of model output"

    def check(self, task: psokit.Task) -> None:
        factors = Factors(task.space)
        if factors.width > _MOST_SHARES:
            raise ValueError(f"a Sobol' sequence has room for {_MOST_SHARES:,} variables at most")
        least = FEWEST_ROWS * (len(factors.each) + 3)
        if task.budget is not None and task.budget < least:
            raise ValueError(
                f"the indices of {psokit.counted(len(factors.each), 'variable')} need "
                f"max_evaluations of at least {least:,}, and ten times that is a fair start"
            )

    def open(self, task: psokit.Task, rng: Generator) -> psokit.Search:
        return Sampling(task, rng, "auto")


class Sampling(psokit.Search):
    keeps = ("seed", "noisy", "batches", "queued", "shares", "ids", "values", "missing", "broken")

    def __init__(self, task: psokit.Task, rng: Generator, noisy: bool | str) -> None:
        super().__init__(task, rng)
        if task.repair is not None:
            raise psokit.ConfigError(
                "Sobol' indices vary each variable freely over its whole range, which "
                "`keep_feasible` forbids. Give ranges within which every point is allowed",
                "constraints",
            )
        self.factors, self.noisy = Factors(task.space), noisy
        self.seed, self.batches = int(rng.integers(2**63)), 0
        self.queued: psokit.Trials | None = None
        points = len(self.factors.each) + 3
        self.shares = np.empty((0, 2, self.factors.width))
        self.ids = np.empty(0, dtype=np.int64)  # of each row's first point
        self.values = np.empty((0, points, task.judge.count))
        self.missing = np.empty(0, dtype=np.int64)  # for each row, the results still to come
        self.broken = 0  # points that break a constraint
        self._sequence = self.shares
        self._reported: tuple[int, psokit.Report] | None = None

    @property
    def iterations(self) -> int:
        return self.batches - 1

    def ask(self, room: float) -> psokit.Trials | None:
        if self.queued is None:
            if self.noisy == "auto" and self.batches:
                return psokit.Trials.none(self.task.dimensions, self.task.judge)
            points = self.values.shape[1] - (not self.noisy)
            rows = max(_BATCH // points, len(self.ids) // 8, 1)
            rows = int(min(_TESTED_ROWS if self.noisy == "auto" else rows, self._room(points)))
            if rows < 1 or self.task.now.is_ending or self._is_hopeless():
                return None
            self.queued = self._next_rows(rows, points)
        trials, self.queued = self.queued.split(room)
        return trials

    def _room(self, points: int) -> float:
        """The rows that may still be asked for."""
        left = self.task.now.left
        return left / points if left < np.inf else _USUAL_ROWS - len(self.ids)

    def _is_hopeless(self) -> bool:
        done = self.values[self.missing == 0]
        return len(done) >= 4 * FEWEST_ROWS and _unusable(done) > 3 * _MOST_UNUSABLE

    def _next_rows(self, rows: int, points: int) -> psokit.Trials:
        from scipy.stats import qmc

        start, factors = len(self.ids), self.factors
        if len(self._sequence) < start + rows:
            sobol = qmc.Sobol(2 * factors.width, rng=self.seed)
            self._sequence = sobol.random_base2((start + rows).bit_length())
        shares = self._sequence[start : start + rows].reshape(rows, 2, -1)
        a, b = factors.positions(shares[:, 0]), factors.positions(shares[:, 1])
        design = a[:, None].repeat(points, axis=1)
        design[:, 1] = b
        for place, factor in enumerate(factors.each, 2):
            design[:, place, factor.columns] = b[:, factor.columns]
        trials = self.task.as_trials(self.task.confine(np.vstack([*design]), self.rng))

        self.batches += 1
        self.shares = np.concatenate((self.shares, shares))
        self.ids = np.concatenate((self.ids, trials.ids[::points]))
        self.values = np.concatenate((self.values, np.zeros((rows, *self.values.shape[1:]))))
        self.missing = np.concatenate((self.missing, np.full(rows, points)))
        return trials

    def tell(self, trials: psokit.Trials) -> None:
        if trials.source == "given" or not trials.size:
            return
        rows = np.searchsorted(self.ids, trials.ids, side="right") - 1
        places = trials.ids - self.ids[rows]
        self.values[rows, places] = trials.values
        if not self.noisy:  # A would give the same again
            self.values[rows[places == 0], -1] = trials.values[places == 0]
        np.subtract.at(self.missing, rows, 1)
        self.broken += int(((trials.violation > 0) & (trials.cost < np.inf)).sum())
        if self.noisy == "auto" and not self.missing.any():
            pairs = self.values[:, [0, -1]]
            pairs = pairs[np.isfinite(pairs).all(axis=(1, 2))]
            usable = np.where(np.isfinite(self.values), self.values, 0.0)
            rounding = 1e-12 * np.abs(usable).max(axis=(0, 1))
            self.noisy = not len(pairs) or bool((np.ptp(pairs, axis=1) > rounding).any())

    def report(self) -> psokit.Report:
        """The indices take a while, so they are worked out only when the run ends."""
        nowhere = np.zeros(self.task.dimensions, dtype=bool)  # the best point is of no interest
        done = np.flatnonzero(self.missing == 0)
        if not self.task.now.is_ending:
            return psokit.Report("There are no indices yet.", on_bounds=nowhere)
        if self._reported is None or self._reported[0] != len(done):
            self._reported = len(done), self._analysed(done).adding(on_bounds=nowhere)
        return self._reported[1]

    def _analysed(self, done: psokit.Indices) -> psokit.Report:
        rows = done[np.isfinite(self.values[done]).all(axis=(1, 2))]
        if (unusable := _unusable(self.values[done])) > _MOST_UNUSABLE:
            return psokit.Report(
                f"There are no indices, since {unusable:.0%} of the points have no value. Narrow "
                "the ranges to where the objective works, or use `retries` if it fails by chance."
            )
        if len(rows) < FEWEST_ROWS:
            return psokit.Report("There are no indices, since too few points have a value.")
        caveats, remarks, tables = self._caveats(len(done) - len(rows), len(done)), [], []
        factors, objectives = self.factors.each, self.task.judge.objectives
        sides = (self.factors.split(self.shares[rows, side]) for side in (0, 1))
        shares = [np.stack(pair, axis=1) for pair in zip(*sides, strict=True)]
        for column, objective in enumerate(objectives):
            found = estimate(factors, shares, self.values[rows, :, column], rows)
            what = objective if len(objectives) > 1 else "the objective"
            if found.is_drowned:
                return psokit.Report(
                    f"There are no indices, since the sample is too small to tell how much {what} "
                    f"varies{' beside its noise' * bool(self.noisy)}. Raise max_evaluations."
                )
            if found.noise > 1e-9:
                remarks.append(
                    f"Noise is {100 * found.noise:.2g}% of the variance of {what}, and the indices "
                    "are shares of the rest."
                )
            if found.is_lopsided:
                caveats.append(
                    f"A few points hold much of the variance of {what}, so the errors may be too "
                    "small. Raise max_evaluations, narrow the ranges, or return a logarithm."
                )
            if not found.columns["total_error"].any():
                caveats.append(f"No variable changed {what} at any point.")
            tables.append(found.columns)
        table: dict[str, Any] = {"variable": [factor.name for factor in factors] * len(tables)}
        table |= {name: np.concatenate([each[name] for each in tables]) for name in tables[0]}
        if len(objectives) > 1:
            table["objective"] = [name for name in objectives for _ in factors]
        text = remarks + caveats
        notes = {"text": text, "is_warning": np.arange(len(text)) >= len(remarks)}
        return psokit.Report(" ".join(text), tables={"sensitivity": table, "notes": notes})

    def _caveats(self, lost: int, rows: int) -> list[str]:
        caveats = []
        if lost:
            caveats.append(
                f"The indices leave out {lost:,} of {rows:,} groups of points, in which a value is "
                "missing. The errors allow for that only if the objective fails by chance."
            )
        if self.broken:
            caveats.append(
                f"The indices are for the whole ranges, where {self.broken:,} of "
                f"{self.task.now.evaluations:,} points broke a constraint."
            )
        return caveats


def _unusable(values: psokit.Floats) -> float:
    """The share of the points that have no value."""
    return float(1 - np.isfinite(values[:, :-1]).all(axis=2).mean()) if len(values) else 0.0
