"""The velocity rule of `pareto`."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit

_STRANGERS = np.array([[0.15], [0.15], [0.7], [0.7], [0.7]])  # the chance that a partner is anyone


class Hybrid(psokit.VelocityRule):
    """Each particle draws one of six moves. Only the first is a swarm's flight.

    p is its own best, a and b are neighbours' bests, and e, q and r are mostly anyone's.

    - A *flight* is the inertia rule, pulled to p and a.
    - A *graft* sets a quarter of p's coordinates to those of e + u (q − r).
    - A *cross* takes half of p's coordinates from near e.
    - A *jump* changes one coordinate of p, by up to half its range.
    - A *nudge* does so by less, at times by as little as q and r differ there.
    - A *stride* moves p along a − b.

    A move that crosses a wall sometimes lands short of it, since optima lie near walls too.
    """

    name = "hybrid"

    flight: float = Field(default=0.5, ge=0, description="How often, beside the others.")
    graft: float = Field(default=2.5, ge=0, description="Likewise.")
    cross: float = Field(default=1.0, ge=0, description="Likewise.")
    jump: float = Field(default=2.5, ge=0, description="Likewise.")
    nudge: float = Field(default=1.0, ge=0, description="Likewise.")
    stride: float = Field(default=1.5, gt=0, description="Likewise.")

    def velocity(
        self,
        swarm: psokit.Swarm,
        neighbours: psokit.Neighbours,
        state: psokit.State,
        rng: Generator,
    ) -> psokit.Floats:
        x, p, own = swarm.position, swarm.best_position, np.arange(swarm.particles)
        a, b, e, q, r = p[_partners(neighbours, rng)]
        pick, u, column, wall = rng.random((4, swarm.particles, 1))
        first, second = rng.random((2, *x.shape))
        z = rng.standard_normal((swarm.particles, 1))
        shares = np.cumsum(
            [self.flight, self.graft, self.cross, self.jump, self.nudge, self.stride]
        )
        move = np.searchsorted(shares, pick * shares[-1], side="right")
        is_chosen = np.arange(swarm.dimensions) == (column * swarm.dimensions).astype(np.intp)

        flight = 0.4 * swarm.velocity + 1.5 * (first * (p - x) + second * (a - x))
        donor = e + np.where(move == 1, 0.85 * u * (q - r), 0.1 * z * (e - p))
        mixed = np.where(is_chosen | (first < np.where(move == 1, 0.25, 0.5)), donor, p)
        step = 0.5 * z * np.where(move == 3, 0.1, 0.003) ** u * swarm.span * is_chosen
        step = np.where((move == 4) & (wall > 0.7), is_chosen * z * (q - r), step)
        step = np.where(move == 5, (0.3 + 0.6 * u) * (a - b), step)
        target = np.where(move > 2, p + step, mixed)
        target = np.where(move == 0, x + flight.clip(-0.5 * swarm.span, 0.5 * swarm.span), target)
        if swarm.space.moves and swarm.levels.any():  # a short step changes no discrete value
            for row in own[(move[:, 0] == 3) | (move[:, 0] == 4) & swarm.levels.all()]:
                kind = str(rng.choice([*swarm.space.moves]))
                target[row] = swarm.space.varied(p[row], [kind], rng)[0]
        inside = target.clip(swarm.lower, swarm.upper)
        is_short = (inside != target) & (wall < 0.3)
        return np.where(is_short, p + second * (inside - p), target) - x


def _partners(neighbours: psokit.Neighbours, rng: Generator) -> psokit.Indices:
    chance, place = rng.random((2, len(_STRANGERS), neighbours.particles))
    anyone: psokit.Indices = (place * neighbours.particles).astype(np.intp)
    if neighbours.shared:
        return anyone
    starts = neighbours.starts
    near = neighbours.indices[starts[:-1] + (place * (starts[1:] - starts[:-1])).astype(np.intp)]
    return np.where(chance < _STRANGERS, anyone, near)
