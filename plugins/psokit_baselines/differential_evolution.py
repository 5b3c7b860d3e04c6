"""SciPy's differential evolution."""

from typing import Any

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit
from psokit_baselines.limits import check_fit
from psokit_baselines.progress import ROUNDING, finest_step, is_level, scores

_COARSE = 1e4  # SciPy's least step is too coarse if it is so many times the least worth taking


class DifferentialEvolution(psokit.Solver):
    """SciPy's differential evolution in the variant DE/best/1/bin, with dither and restarts.

    That is SciPy's default strategy, `best1bin`: a mutant is the best point plus F times the
    difference of two others, where the classic DE/rand/1/bin starts from a random point. It begins
    with a Latin hypercube, and anew whenever its costs or its points differ only by rounding. A
    whole generation is one batch, which is SciPy's deferred updating. Its own polish is off. Any
    feasible point beats any infeasible one, and an equality gets no slack.
    """

    name = "differential-evolution"
    reference = (
        "Storn and Price (1997), Differential evolution; the variant is DE/best/1/bin, as in "
        "scipy.optimize.differential_evolution"
    )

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
        low, span, x0 = task.range_low, task.span, None if task.x0 is None else task.x0[0]
        while True:  # each turn evaluates a population, so the run's budget ends it
            best = self._converge(evaluate, rng, low, span, x0)
            # SciPy holds shares of each range, which in a huge one have too few digits near zero.
            is_coarse = ROUNDING * span > _COARSE * finest_step(task, best)
            if is_coarse.any():
                reach = _COARSE * ROUNDING * span
                high = np.where(is_coarse, np.minimum(best + reach, task.range_high), low + span)
                low = np.where(is_coarse, np.maximum(best - reach, task.range_low), low)
                span, x0 = high - low, best
            else:
                low, span, x0 = task.range_low, task.span, None

    @np.errstate(all="ignore")  # SciPy squares the costs, for a test that is not used
    def _converge(
        self,
        evaluate: psokit.Evaluate,
        rng: Generator,
        low: psokit.Floats,
        span: psokit.Floats,
        x0: psokit.Floats | None,
    ) -> psokit.Floats:
        """The best point of one population in this box."""
        from scipy.optimize import differential_evolution

        # In shares of each range, where SciPy's own scaling cannot round an x0 out of bounds.
        result = differential_evolution(
            lambda shares: scores(evaluate(low + span * shares.T)),
            np.tile([0.0, 1.0], (len(low), 1)),
            **dict(self),
            strategy="best1bin",
            init="latinhypercube",
            x0=None if x0 is None else ((x0 - low) / span).clip(0, 1),
            rng=rng,
            maxiter=2**31 - 1,
            atol=-np.inf,  # its own test ends early on costs that are tiny or have a large offset
            callback=_has_converged,
            polish=False,
            vectorized=True,
            updating="deferred",
        )
        return low + span * result.x  # type: ignore[no-any-return]


def _has_converged(intermediate_result: Any) -> bool:
    """SciPy knows by the parameter's name what to pass."""
    spread = np.ptp(intermediate_result.population, axis=0).max()
    return is_level(intermediate_result.population_energies) or bool(spread <= ROUNDING)
