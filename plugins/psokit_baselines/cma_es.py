"""CMA-ES, from the package `cmaes`."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit
from psokit_baselines.limits import check_fit
from psokit_baselines.progress import finest_step, is_level, scores

_MOST_GROWTH = 512
_FAR = 1e30  # in a start's units; cmaes asserts that no coordinate reaches 1e32
_LOPSIDED = 1e6  # the covariance matrix holds the square of this ratio between coordinates' steps
_BREAKDOWNS = (ArithmeticError, AssertionError, np.linalg.LinAlgError)


@dataclass(frozen=True)
class _Start:
    """cmaes sees a point as its offset from `centre`, in `units`."""

    centre: psokit.Floats
    units: psokit.Floats


class CmaEs(psokit.Solver):
    """CMA-ES, restarted at a random point with twice the population whenever it stops (IPOP).

    It stops when its best costs or its points differ only by rounding, so the cost's unit does not
    matter. It rounds discrete variables. Any feasible point beats any infeasible one, and an
    equality gets no slack. It needs the extra `psokit[cma]`.
    """

    name = "cma-es"
    recorded_packages = ("cmaes",)
    reference = (
        "Auger and Hansen (2005), A restart CMA evolution strategy with increasing population size"
    )

    sigma: float = Field(
        default=0.2, gt=0, le=1, description="The first step size, as a share of each range."
    )
    population: int | None = Field(
        default=None, ge=4, le=100_000, description="The first population; by default 4 + 3 ln d."
    )

    def model_post_init(self, context: Any) -> None:
        psokit.import_extra("cmaes", "cma")

    def check(self, task: psokit.Task) -> None:
        check_fit(self.name, task)

    def solve(self, task: psokit.Task, evaluate: psokit.Evaluate, rng: Generator) -> None:
        def anywhere() -> psokit.Floats:
            return task.range_low + task.span * rng.random(task.dimensions)

        start = _Start(anywhere() if task.x0 is None else task.x0[0], task.span)
        size = first_size = self.population or 4 + int(3 * np.log(task.dimensions))
        while True:  # each turn evaluates something, so the run's budget ends it
            if (sequel := self._descend(task, evaluate, rng, start, size)) is None:
                size = min(2 * size, _MOST_GROWTH * first_size)
            start = sequel or _Start(anywhere(), task.span)

    @np.errstate(all="ignore")
    def _descend(
        self, task: psokit.Task, evaluate: psokit.Evaluate, rng: Generator, start: _Start, size: int
    ) -> _Start | None:
        """Search until it stops, or needs other units to go on in, which it then returns."""
        from cmaes import CMA

        # Offsets from a start far away would lack the digits that a point near zero has.
        origin, units = np.clip(0.0, task.lower, task.upper), start.units
        origin = np.where(np.abs(start.centre - origin) < _LOPSIDED * units, origin, start.centre)
        mean = (start.centre - origin) / units
        bounds = ((np.stack((task.lower, task.upper)) - origin) / units).T.clip(-_FAR, _FAR)
        cma = CMA(mean, self.sigma, bounds, seed=rng.integers(2**32), population_size=size)
        window = 10 + math.ceil(30 * task.dimensions / size)  # generations, as cmaes has it
        bests: deque[float] = deque(maxlen=window)
        steps: deque[psokit.Floats] = deque(maxlen=window)
        record, stalled = math.inf, 0
        while True:
            try:
                samples = np.array([cma.ask() for _ in range(size)])
            except _BREAKDOWNS:
                break
            if not np.isfinite(points := origin + units * samples).all():
                break
            values = scores(evaluate(points))
            bests.append(values.min())
            steps.append(np.abs(samples - cma.mean).max(axis=0))
            record, stalled = (bests[-1], 0) if bests[-1] < record else (record, stalled + 1)
            try:
                # The tolerances of cmaes are absolute. Ranks disarm the one on costs, and those on
                # steps count only once progress has ended.
                ranks = values.argsort(kind="stable").argsort()
                cma.tell(list(zip(samples, ranks, strict=True)))
                if stalled >= window and cma.should_stop():
                    return None
            except _BREAKDOWNS:
                return None
            if len(bests) < window:
                continue
            centre, step = points[values.argmin()], np.max(steps, axis=0)
            finest = finest_step(task, centre)
            if is_level(np.array(bests)) or (units * step <= finest).all():
                return None
            if step.max() > _LOPSIDED * step.min():
                centre = centre.clip(task.lower, task.upper)
                return _Start(centre, np.maximum(units * step, finest))
        if not bests:
            evaluate(start.centre)
        return None
