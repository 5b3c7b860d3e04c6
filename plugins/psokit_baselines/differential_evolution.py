"""SciPy's differential evolution."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit
from psokit_baselines.limits import check_fit


class DifferentialEvolution(psokit.Solver):
    """`scipy.optimize.differential_evolution`, begun anew whenever its population has converged.

    A whole generation is one batch, which is SciPy's deferred updating. Its own polish is off. Any
    feasible point beats any infeasible one, and an equality gets no slack.
    """

    name = "differential-evolution"
    reference = "Storn and Price (1997), Differential evolution"

    popsize: int = Field(default=15, ge=1, le=1000, description="The points for each variable.")
    mutation: tuple[float, float] = Field(
        default=(0.5, 1.0), description="The limits of each generation's draw of the weight F."
    )
    recombination: float = Field(default=0.7, ge=0, le=1, description="The chance of crossover.")

    def check(self, task: psokit.Task) -> None:
        if not all(0 <= weight < 2 for weight in self.mutation):
            raise ValueError("SciPy takes a mutation from 0 up to, but not including, 2")
        if (task.lower < task.range_low).any() or (task.upper > task.range_high).any():
            raise ValueError("differential evolution never leaves its ranges: bound every variable")
        check_fit(self.name, task)

    def solve(self, task: psokit.Task, evaluate: psokit.Evaluate, rng: Generator) -> None:
        from scipy.optimize import differential_evolution

        # In shares of each range, where SciPy's own scaling cannot round an x0 out of bounds.
        x0 = None if task.x0 is None else ((task.x0[0] - task.range_low) / task.span).clip(0, 1)
        while True:
            differential_evolution(
                lambda shares: evaluate(task.range_low + task.span * shares.T).merit,
                np.tile([0.0, 1.0], (task.dimensions, 1)),
                **dict(self),
                x0=x0,
                rng=rng,
                maxiter=2**31 - 1,
                tol=1e-12,
                polish=False,
                vectorized=True,
                updating="deferred",
            )
            x0 = None
