"""The two rules that are damped by Clerc's constriction factor."""

import math
from typing import Literal, Self

import numpy as np
from numpy.random import Generator
from pydantic import Field, model_validator

import psokit
from psokit_default import PulledRule


def constriction_factor(phi: float) -> float:
    """χ = 2 / |2 − φ − √(φ² − 4φ)|, for a total pull φ of 4 or more."""
    return 2 / abs(2 - phi - math.sqrt(max(phi * (phi - 4), 0.0)))


def _least_sum(*coefficients: psokit.Coefficient) -> float:
    # Sampled, since a sum of exponential schedules may dip between its ends.
    return min(
        sum(c.at(step / 100) if isinstance(c, psokit.Schedule) else c for c in coefficients)
        for step in range(101)
    )


class Constriction(PulledRule):
    """The inertia rule with coefficients that make a swarm converge without a speed limit.

    v ← χ [v + c₁ r₁ (p − x) + c₂ r₂ (g − x)], where χ = 2 / |2 − φ − √(φ² − 4φ)| and
    φ = c₁ + c₂ must exceed 4. The defaults give χ = 0.72984. This is the paper's type 1″, κ = 1.
    """

    name = "constriction"
    reference = (
        "Clerc and Kennedy (2002), The particle swarm: explosion, stability, and convergence in a "
        "multidimensional complex space"
    )

    draws: Literal["auto", "particle", "coordinate"] = Field(
        default="coordinate", description=PulledRule.model_fields["draws"].description
    )
    cognitive: psokit.Coefficient = Field(default=2.05, description="c₁, the pull of its own best.")
    social: psokit.Coefficient = Field(default=2.05, description="c₂, the pull of its guide.")

    @model_validator(mode="after")
    def _check_pull(self) -> Self:
        if (least := _least_sum(self.cognitive, self.social)) <= 4:
            raise ValueError(
                f"cognitive + social must stay above 4 (got {least:g}): for weaker pulls, use the "
                "rule 'inertia'"
            )
        return self

    def coefficients(self, swarm: psokit.Swarm) -> tuple[float, float, float]:
        cognitive, social = swarm.now(self.cognitive), swarm.now(self.social)
        chi = constriction_factor(cognitive + social)
        return chi, chi * cognitive, chi * social


class FullyInformed(psokit.VelocityRule):
    """Every neighbour pulls, not only the best. Use it with a small neighbourhood.

    v ← χ [v + the mean over the neighbours k of φ rₖ (pₖ − x)], with χ as in `constriction`. This
    is the paper's unweighted form. Where all are neighbours, as under gbest, the mean of n
    random pulls is replaced by one normal draw with the same mean and variance, which keeps the
    work linear in n. Such a swarm soon collapses on its centre.
    """

    name = "fips"
    reference = "Mendes, Kennedy and Neves (2004), The fully informed particle swarm"

    acceleration: psokit.Coefficient = Field(default=4.1, description="φ, the total pull; above 4.")

    @model_validator(mode="after")
    def _check_pull(self) -> Self:
        if (least := _least_sum(self.acceleration)) <= 4:
            raise psokit.ConfigError(f"should be greater than 4 (got {least:g})", "acceleration")
        return self

    def velocity(
        self,
        swarm: psokit.Swarm,
        neighbours: psokit.Neighbours,
        state: psokit.State,
        rng: Generator,
    ) -> psokit.Floats:
        phi = swarm.now(self.acceleration)
        pull = _pull_of_all(swarm, rng) if neighbours.shared else _pull(swarm, neighbours, rng)
        return constriction_factor(phi) * (swarm.velocity + phi * pull)


def _pull(swarm: psokit.Swarm, neighbours: psokit.Neighbours, rng: Generator) -> psokit.Floats:
    counts = np.diff(neighbours.starts)
    pulls = swarm.best_position.take(neighbours.indices, axis=0)
    pulls -= swarm.position.repeat(counts, axis=0)
    pulls *= rng.random(pulls.shape)
    mean: psokit.Floats = np.add.reduceat(pulls, neighbours.starts[:-1]) / counts[:, None]
    return mean


def _pull_of_all(swarm: psokit.Swarm, rng: Generator) -> psokit.Floats:
    centre = swarm.best_position.mean(axis=0)
    spread = np.hypot.reduce(swarm.best_position - centre, axis=0) / math.sqrt(swarm.particles)
    gap = centre - swarm.position
    # A uniform r has mean 1/2 and variance 1/12.
    deviation = np.hypot(gap, spread) / math.sqrt(12 * swarm.particles)
    pull: psokit.Floats = gap / 2 + deviation * rng.standard_normal(gap.shape)
    return pull
