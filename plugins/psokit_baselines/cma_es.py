"""CMA-ES, from the package `cmaes`."""

from typing import Any

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit
from psokit_baselines.limits import check_fit

_MOST_GROWTH = 512
_FAR = 1e30  # in ranges; cmaes asserts that no coordinate reaches 1e32


class CmaEs(psokit.Solver):
    """CMA-ES, restarted at a random point with twice the population whenever it stops (IPOP).

    It works in shares of each range, and rounds discrete variables. Any feasible point beats any
    infeasible one, and an equality gets no slack. It needs the extra `psokit[cma]`.
    """

    name = "cma-es"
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
        from cmaes import CMA

        def shares(points: psokit.Floats) -> psokit.Floats:
            return (points - task.range_low) / task.span

        bounds = np.column_stack((shares(task.lower), shares(task.upper))).clip(-_FAR, _FAR)
        mean = rng.random(task.dimensions) if task.x0 is None else shares(task.x0[0])
        size = first_size = self.population or 4 + int(3 * np.log(task.dimensions))
        while True:
            cma = CMA(mean, self.sigma, bounds, seed=rng.integers(2**32), population_size=size)
            while not cma.generation or not cma.should_stop():
                samples = np.array([cma.ask() for _ in range(size)])
                trials = evaluate(task.range_low + task.span * samples)
                cma.tell(list(zip(samples, trials.merit, strict=True)))
            mean, size = rng.random(task.dimensions), min(2 * size, _MOST_GROWTH * first_size)
