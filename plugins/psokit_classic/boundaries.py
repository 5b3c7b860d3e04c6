"""What happens to a particle at a hard bound."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

import psokit

_SURVEY = (
    "Helwig, Branke and Mostaghim (2013), Experimental analysis of bound handling techniques in "
    "particle swarm optimization"
)


class _Crossings(NamedTuple):
    """The coordinates that are beyond a bound, each with that wall and the one opposite."""

    where: tuple[psokit.Indices, psokit.Indices]
    wall: psokit.Floats
    opposite: psokit.Floats

    @classmethod
    def of(cls, swarm: psokit.Swarm) -> "_Crossings":
        x = swarm.position
        # An overflow has no mirror image. The optimizer sends such a particle back to its best.
        rows, columns = (swarm.outside() & np.isfinite(x)).nonzero()
        lower, upper = swarm.lower[columns], swarm.upper[columns]
        below = x[rows, columns] < lower
        return cls((rows, columns), np.where(below, lower, upper), np.where(below, upper, lower))

    def place(self, swarm: psokit.Swarm, values: psokit.Floats) -> None:
        """Set the coordinates, undoing any rounding past a bound."""
        columns = self.where[1]
        swarm.position[self.where] = values.clip(swarm.lower[columns], swarm.upper[columns])


class Absorb(psokit.Boundary):
    """Stop dead at the wall: x ← the bound and v ← 0, in the coordinates that crossed it."""

    name = "absorb"
    reference = "Robinson and Rahmat-Samii (2004), Particle swarm optimization in electromagnetics"
    only_repairs = True

    def confine(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        x = swarm.position
        for bound, crossed in ((swarm.lower, x < swarm.lower), (swarm.upper, x > swarm.upper)):
            np.copyto(x, bound, where=crossed)
            np.copyto(swarm.velocity, 0.0, where=crossed)


class Reflect(psokit.Boundary):
    """Mirror the step at the wall, as often as it takes, reversing the velocity each time."""

    name = "reflect"
    reference = _SURVEY
    only_repairs = True

    def confine(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        where, wall, opposite = crossings = _Crossings.of(swarm)
        # Measured from the wall that was crossed, so that a tiny overshoot keeps its precision.
        laps, rest = np.divmod(swarm.position[where] - wall, wall - opposite)
        turned = laps % 2 == 0
        crossings.place(swarm, np.where(turned, wall - rest, opposite + rest))
        swarm.velocity[where] *= np.where(turned, -1.0, 1.0)


class Periodic(psokit.Boundary):
    """Leave by one wall and come back through the other, at the same velocity. For angles.

    The paper lets particles fly on through copies of the space. Here the position itself wraps,
    and the pull towards a best does not take the short way round. An open range wraps at the far
    end of its start.
    """

    name = "periodic"
    reference = (
        "Zhang, Xie and Bi (2004), Handling boundary constraints for numerical optimization by "
        "particle swarm flying in periodic search space"
    )
    only_repairs = True

    def confine(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        where, wall, opposite = crossings = _Crossings.of(swarm)
        far_ends = np.where(opposite > wall, swarm.range_high[where[1]], swarm.range_low[where[1]])
        opposite = np.where(np.isinf(opposite), far_ends, opposite)
        crossings.place(swarm, opposite + (swarm.position[where] - wall) % (wall - opposite))


class Redraw(psokit.Boundary):
    """Draw a coordinate that crossed a bound anew, uniformly in its range. The velocity stays."""

    name = "random"
    reference = _SURVEY
    only_repairs = True

    def confine(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        crossings = _Crossings.of(swarm)
        columns = crossings.where[1]
        shares = rng.random(len(columns))
        crossings.place(swarm, swarm.range_low[columns] + shares * swarm.span[columns])


class Midpoint(psokit.Boundary):
    """Go halfway from the previous position to the bound that was crossed. The velocity stays."""

    name = "midpoint"
    reference = _SURVEY
    only_repairs = True

    def confine(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        where, wall, _ = crossings = _Crossings.of(swarm)
        crossings.place(swarm, swarm.previous_position[where] / 2 + wall / 2)


class Hyperbolic(psokit.Boundary):
    """Shorten every step, the more the nearer the wall ahead, so that none reaches it.

    v ← v / (1 + |v| / the distance to that wall), from the previous position. Unbounded
    coordinates move as they would have.
    """

    name = "hyperbolic"
    reference = "Clerc (2006), Confinements and biases in particle swarm optimisation"

    def confine(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        previous, v = swarm.previous_position, swarm.velocity
        # A mutation, or a rule that skips a particle, makes a step that is not its velocity.
        is_velocity = swarm.position == previous + v
        step = np.where(is_velocity, v, swarm.position - previous)
        room = np.where(step > 0, swarm.upper - previous, previous - swarm.lower)
        step /= 1 + np.divide(np.abs(step), room, out=np.full_like(v, np.inf), where=room > 0)
        np.copyto(v, step, where=is_velocity)
        swarm.position = (previous + step).clip(swarm.lower, swarm.upper)


class Invisible(psokit.Boundary):
    """Let a particle fly on, unevaluated, until its bests pull it back inside.

    That costs iterations but no evaluations. With many variables most particles are outside in
    one or another, so set a speed limit.
    """

    name = "invisible"
    reference = "Robinson and Rahmat-Samii (2004), Particle swarm optimization in electromagnetics"
    only_repairs = True

    def confine(self, swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        x = swarm.position
        swarm.active &= ((x >= swarm.lower) & (x <= swarm.upper)).all(axis=1)
