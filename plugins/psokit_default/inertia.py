"""The inertia rule, and the update that it shares with the constriction rule."""

from abc import abstractmethod
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit

DRAW_UNIT = 2.0**-16
"""r₁ and r₂ are quarters of raw 64-bit words, in this unit. Drawing is a move's main cost."""

_BLOCK = 12_000  # numbers in a block of rows: its arrays stay in the cache between passes
_as_array = lru_cache(maxsize=16)(np.array)  # a ufunc takes an array sooner than a float


class PulledRule(psokit.VelocityRule):
    """v ← w v + c₁ r₁ (p − x) + c₂ r₂ (g − x), for any way of choosing w, c₁ and c₂."""

    draws: Literal["auto", "particle", "coordinate"] = Field(
        default="auto",
        description="Whether r₁ and r₂ are drawn once for each particle or for each coordinate. "
        "Once a particle is better on few variables, but traps a swarm in a subspace on many, so "
        "auto takes it up to 10 variables, given 10 particles for each.",
    )

    @abstractmethod
    def coefficients(self, swarm: psokit.Swarm) -> tuple[float, float, float]:
        """The present w, c₁ and c₂."""

    def draws_per_particle(self, swarm: psokit.Swarm) -> bool:
        if self.draws == "auto":
            return swarm.dimensions <= 10 and swarm.particles >= 10 * swarm.dimensions
        return self.draws == "particle"

    def velocity(
        self,
        swarm: psokit.Swarm,
        neighbours: psokit.Neighbours,
        state: psokit.State,
        rng: Generator,
    ) -> psokit.Floats:
        w, c1, c2 = self.coefficients(swarm)
        width = 1 if self.draws_per_particle(swarm) else swarm.dimensions
        c1_r1, c2_r2 = _draw(rng, swarm.particles, width, c1, c2)
        x, p, g = swarm.position, swarm.best_position, neighbours.guides(swarm)
        return w * swarm.velocity + c1_r1 * (p - x) + c2_r2 * (g - x)

    def move(
        self,
        swarm: psokit.Swarm,
        neighbours: psokit.Neighbours,
        state: psokit.State,
        rng: Generator,
    ) -> None:
        """`velocity` and the default move, to the same bits, in place and block by block."""
        w, c1, c2 = self.coefficients(swarm)
        width = 1 if self.draws_per_particle(swarm) else swarm.dimensions
        limit = self.top_speed(swarm)
        position, velocity, best = swarm.position, swarm.velocity, swarm.best_position
        guides = None if neighbours.shared else neighbours.best(swarm)
        rows = _BLOCK // swarm.dimensions + 1
        for first in range(0, swarm.particles, rows):
            block = slice(first, first + rows)
            whole = rows >= swarm.particles
            x, v, p = (
                (position, velocity, best)
                if whole
                else (position[block], velocity[block], best[block])
            )
            c1_r1, c2_r2 = _draw(rng, len(x), width, c1, c2)
            v *= _as_array(w)
            pull = p - x
            pull *= c1_r1
            v += pull
            pull[:] = best[swarm.leader] if guides is None else best.take(guides[block], axis=0)
            pull -= x
            pull *= c2_r2
            v += pull
            if limit is not None:
                v.clip(-limit, limit, out=v)
            x += v


def _draw(
    rng: Generator, rows: int, width: int, c1: float, c2: float
) -> tuple[psokit.Floats, psokit.Floats]:
    """c₁ r₁ and c₂ r₂. Each row takes whole words, so that any split into blocks draws alike."""
    quarters = rng.bit_generator.random_raw((rows, (width + 1) // 2)).view(np.uint16)
    first = quarters[:, :width].astype(np.float64)
    second = quarters[:, width : 2 * width].astype(np.float64)
    first *= _as_array(c1 * DRAW_UNIT)
    second *= _as_array(c2 * DRAW_UNIT)
    return first, second


class Inertia(PulledRule):
    """Keep some velocity, and accelerate towards one's own best and the best neighbour's.

    v ← w v + c₁ r₁ (p − x) + c₂ r₂ (g − x). The paper draws r₁ and r₂ for each coordinate, and
    limits the speed; here both are options.
    """

    name = "inertia"
    reference = "Shi and Eberhart (1998), A modified particle swarm optimizer"

    inertia: psokit.Coefficient = Field(default=0.9, description="w, the share of velocity kept.")
    cognitive: psokit.Coefficient = Field(default=0.8, description="c₁, the pull of its own best.")
    social: psokit.Coefficient = Field(default=0.8, description="c₂, the pull of its guide.")

    def coefficients(self, swarm: psokit.Swarm) -> tuple[float, float, float]:
        return swarm.now(self.inertia), swarm.now(self.cognitive), swarm.now(self.social)
