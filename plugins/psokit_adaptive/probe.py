"""Searching along one variable at a time."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit

_LONGEST = 0.5  # of a range


class Probe(psokit.VelocityRule):
    """Each particle flies to its guide, but for a jump in one coordinate.

    Jumps are spread evenly over the orders of magnitude from `shortest` to half the range, so some
    fit the gap between valleys whatever that is. In a discrete variable they are at least one value
    long. This escapes local minima where variables act on the cost separately, and refines nothing.
    """

    name = "probe"
    reference = "Zhan, Zhang, Li and Chung (2009), Adaptive particle swarm optimization"

    shortest: float = Field(
        default=0.003, gt=0, le=_LONGEST, description="The shortest jump, as a share of the range."
    )

    def velocity(
        self,
        swarm: psokit.Swarm,
        neighbours: psokit.Neighbours,
        state: psokit.State,
        rng: Generator,
    ) -> psokit.Floats:
        target = neighbours.guides(swarm)
        choice, length, side, elsewhere = rng.random((4, swarm.particles))
        rows, columns = np.arange(swarm.particles), (choice * swarm.dimensions).astype(np.intp)
        span, levels = swarm.span[columns], swarm.levels[columns]

        one_level = (levels > 0) / np.maximum(levels, 1)
        share = np.maximum(_LONGEST * (self.shortest / _LONGEST) ** length, one_level)
        landing = target[rows, columns] + np.copysign(share * span, side - 0.5)
        # Stopping at the wall would try the same point again and again.
        inside = (swarm.lower[columns] <= landing) & (landing <= swarm.upper[columns])
        anywhere = swarm.range_low[columns] + elsewhere * span
        target[rows, columns] = np.where(inside, landing, anywhere)
        return target - swarm.position
