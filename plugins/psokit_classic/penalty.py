"""Ranking by a penalised cost."""

from numpy.random import Generator
from pydantic import Field

import psokit


class Penalty(psokit.Ranking):
    """Rank by the cost plus a weight times the violation, as many papers do.

    The swarm may then cross infeasible ground. With too small a weight it settles there, and the
    result is only the best feasible point that it passed on the way.
    """

    name = "penalty"
    reference = "Smith and Coit (1997), Penalty functions"

    weight: psokit.Coefficient = Field(
        default=1e6, description="What missing a constraint by its typical size adds to the cost."
    )

    def score(
        self, swarm: psokit.Swarm, trials: psokit.Trials, state: psokit.State, rng: Generator
    ) -> psokit.Floats:
        return trials.cost + swarm.now(self.weight) * trials.violation
