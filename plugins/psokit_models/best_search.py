"""The model-guided search for one objective.

The best trial is the *centre*. When its region has shrunk to nothing, it begins again elsewhere.

Under constraints this is sequential quadratic programming on the model. Trials are compared by
*merit*: the cost plus the excesses, weighted by the model's Lagrange multipliers. So the centre may
be infeasible, and need not creep along a curved limit.
"""

import math

import numpy as np
from numpy.random import Generator

import psokit
from psokit_models.fitting import OwnModel
from psokit_models.landscape import Landscape
from psokit_models.region import LEAST_RADIUS, Region
from psokit_models.search import PROBE, SCATTERED, STEP, Candidates, ModelSearch

_VAST = 1e-6  # a point's size, as a share of a range that dwarfs it
_MOST_NEWS = 8  # results that count towards the effort for one model
_RIVALS = 0.3  # the share of the probes that go to other categories
_FEW = 5  # a larger batch's failures all tell of one region, so they count as only this many
_CLOSE = 2.5  # deviations of the noise, within which two costs are not told apart
_SHORT = 1e-6  # of the ranges: a step from a feasible centre that is as good as none
_MOST_IDLE = 3  # models in a row that offer no step, after which it has converged


class BestSearch(ModelSearch):
    def __init__(
        self, task: psokit.Task, batch: int | None, model: OwnModel | None, rng: Generator
    ) -> None:
        super().__init__(task, batch, model, rng)
        self._news = 0  # how many results have come in since the model before
        self._noise: float | None = None  # as it was when the last results came in
        self._has_rivals = not task.space.numeric.all() and task.space.numeric.any()
        self._begin()

    def _begin(self) -> None:
        self._region = Region.first(self._cube)
        self._next_axes = self._region.axes
        self._since = len(self._points)
        self._centre = -1
        self._is_new = True  # until its first model
        self._failures = 0.0  # in a row
        self._weights = np.zeros(0)  # of the excesses, in the merit
        self._is_held = True  # the last step was, by a constraint or by many bounds
        self._idle = 0  # models in a row
        self._proposed = 0  # from the present model
        self._landscape: Landscape | None = None

    @property
    def _is_by_merit(self) -> bool:
        """Noise would hide from a merit what it costs to become feasible."""
        return bool(self._trials.excess.shape[1]) and self._noise is None

    @property
    def _batch(self) -> int:
        """Each step under constraints corrects the one before, so it gains more than a probe."""
        is_single = self._is_by_merit and self._is_held and self._cube.is_plain
        return 1 if is_single and not self._stated_batch else super()._batch

    def _has_ended(self) -> bool:
        """It gives up if it is stuck where a bound such as 1e21 dwarfs the centre."""
        if self._centre < 0 or self._failures <= 2 * self._cube.size + 4:
            return False
        sizes = np.maximum(np.abs(self._trials.position[self._centre]), 1.0)
        return bool((sizes < _VAST * self.task.span).any())

    def _modelled(self, out: psokit.Floats) -> Candidates:
        if self._centre < 0:
            return
        landscape, rng = self._landscape or self._model(), self.rng
        self._proposed += 1
        is_stuck = self._batch == 1 and not self._out and self._failures % 3 == 2
        if self._proposed == 1 and not is_stuck:
            yield from landscape.with_lengths(self._steps(landscape, out), STEP)
        if self._has_rivals and rng.random() < _RIVALS:
            yield from landscape.with_lengths(
                landscape.probes_of(self._rival(), out, rng), SCATTERED
            )
        steps = out[[length > 0 for _, length in self._out.values()]]
        around = steps[0] if len(steps) and rng.random() < 0.5 else None
        yield from landscape.with_lengths(landscape.probes(out, around, rng), PROBE)

    def _steps(self, landscape: Landscape, out: psokit.Floats) -> psokit.Floats:
        if not self._is_by_merit:
            return landscape.steps(out, self.rng)
        is_smooth = self._is_held and self._cube.is_plain
        # Only the swarm sees a failing region that no plane bounds.
        has_failed = bool(np.isinf(self._trials.violation[-2 * self._cube.size :]).any())
        steps = landscape.steps(out, self.rng, flies=has_failed or not is_smooth)
        self._weights = landscape.weights
        is_cornered = 2 * landscape.pressed >= len(landscape.numbers)
        self._is_held = is_cornered or bool(landscape.multipliers.any())
        self._reshape(landscape, is_round=is_cornered)
        is_short = landscape.lengths(steps).sum() * self._region.radius < _SHORT
        is_idle = not len(steps) or (is_short and self._trials.violation[self._centre] == 0)
        self._idle = self._idle + 1 if is_smooth and is_idle else 0
        return steps

    def _rival(self) -> psokit.Floats:
        """The best trial that has some category which the centre lacks."""
        points, here = self._points, self._points[self._centre]
        others = np.flatnonzero(~self.task.space.numeric & (here == 0) & points.any(axis=0))
        order = self._trials.order
        has_it = points[order, self.rng.choice(others)] > 0 if len(others) else order == order[0]
        return points[order[has_it.argmax()]]  # type: ignore[no-any-return]

    def _model(self) -> Landscape:
        # After a resume in mid-batch, the model must come out as it was.
        effort = 0 if self._proposed else self._news
        if self._is_new:
            self._region.fit_to(self._points - self._points[self._centre])
            self._is_new = False
        landscape = self._landscape = self._fitter.landscape(
            self._trials, self._points, self._centre, self._region, self._noise is not None, effort
        )
        if not self._is_by_merit:
            self._reshape(landscape)
        return landscape

    def _reshape(self, landscape: Landscape, is_round: bool = False) -> None:
        """Curvature is no guide to the region's shape where limits decide most of the step."""
        if (count := len(landscape.numbers)) > 1:
            hessian = np.eye(count) if is_round else landscape.hessian()
            self._next_axes = self._region.fitted_axes(landscape.numbers, hessian, self._news)

    def _learn(self, lengths: list[float]) -> None:
        self._news = min(len(lengths) + self._news * (not self._proposed), _MOST_NEWS)
        self._landscape, self._proposed, self._region.axes = None, 0, self._next_axes
        self._noise = self.task.now.noise
        violation = self._trials.violation
        if self._centre >= 0 and violation[self._centre] == math.inf:  # its value was a marker
            row, key = self._trials[self._since :].first()
            self._centre = self._since + row if key[0] < math.inf else -1
        weight = _FEW / max(sum(map(bool, lengths)) + len(self._out), _FEW)
        for row, length in enumerate(lengths, len(violation) - len(lengths)):
            self._weigh(row, length, violation, weight)
        patience = 6 * self._cube.size + 20
        has_converged = self._region.radius < LEAST_RADIUS or self._idle >= _MOST_IDLE
        if has_converged or self._failures > patience:
            self._begin()

    def _weigh(self, row: int, length: float, violation: psokit.Floats, weight: float) -> None:
        """Move the centre, or else shrink the region, for one new trial."""
        cost, centre = self._trials.cost, self._centre
        new = violation.item(row), cost.item(row)
        old = (math.inf, -math.inf) if centre < 0 else (violation.item(centre), cost.item(centre))
        if self._is_by_merit and len(self._weights) and max(new[0], old[0]) < math.inf:
            new, old = (0.0, self._merit(row)), (0.0, self._merit(centre))
        is_close = abs(new[1] - old[1]) < _CLOSE * (self._noise or 0.0) and new[0] <= old[0]
        if length > 0 and old[0] == 0 and self._noise is not None:
            self._fitter.note(self._trials[row : row + 1])
        if is_close and length:  # the model, which averages, knows better than one draw
            self._centre = row if length > 0 else centre
        elif new < old:
            self._centre, self._failures = row, 0
            if length > 0:
                self._region.gain(length)
        elif length:
            self._failures += weight
            if new[1] < math.inf or self._failures % 4 < 1:  # it is seldom the model's fault
                self._region.fail(abs(length), weight)

    @np.errstate(over="ignore", invalid="ignore")
    def _merit(self, row: int) -> float:
        trials, limits = self._trials, self._trials.judge.feasibility
        assert limits is not None
        excess = trials.excess[row]
        broken = (np.where(limits.equality, np.abs(excess), excess) - limits.tolerance).clip(0)
        return float(trials.cost[row] + broken @ self._weights)

    def save(self) -> psokit.Saved:
        return super().save() | {
            "region": vars(self._region),
            "next_axes": self._next_axes,
            "counts": (self._centre, self._failures, self._proposed, self._news),
            "noise": self._noise,
            "is_new": self._is_new,
            "weights": self._weights,
            "held": (self._is_held, self._idle),
        }

    def load(self, saved: psokit.Saved) -> None:
        super().load(saved)
        self._region, self._next_axes = Region(**saved["region"]), saved["next_axes"]
        self._centre, self._failures, self._proposed, self._news = saved["counts"]
        self._noise, self._is_new = saved["noise"], saved["is_new"]
        self._weights = saved.get("weights", self._weights)
        self._is_held, self._idle = saved.get("held", (True, 0))
