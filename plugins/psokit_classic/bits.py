"""The rule for variables with two values."""

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit
from psokit_classic.boundaries import Hyperbolic


class BitRule(psokit.VelocityRule):
    """Treat a bit's velocity as the log-odds of its being 1.

    v ← w v + c₁ r₁ (p − x) + c₂ r₂ (g − x) over bits of 0 and 1, within ± `odds_limit`, and the
    bit becomes 1 where r < sigmoid(v). The paper has only bits. Here a bit is any variable with two
    values, or one choice of a `Choice`; other variables make an ordinary inertia move, and
    `speed_limit` is for those alone.
    """

    name = "binary"
    reference = (
        "Kennedy and Eberhart (1997), A discrete binary version of the particle swarm algorithm"
    )

    inertia: psokit.Coefficient = Field(
        default=1.0, description="w for bits. Below 1, settled bits drift back to even odds."
    )
    other_inertia: psokit.Coefficient = Field(
        default=0.72984, description="w for variables that are not bits."
    )
    cognitive: psokit.Coefficient = Field(
        default=1.49618, description="c₁, the pull of its own best."
    )
    social: psokit.Coefficient = Field(default=1.49618, description="c₂, the pull of its guide.")
    odds_limit: psokit.Coefficient = Field(
        default=4.0,
        description="The limit on a bit's velocity. At 4 a settled bit flips once in 56 moves; "
        "for hundreds of bits, take the logarithm of their number.",
    )

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        limit = self.odds_limit
        least = min(limit.start, limit.end) if isinstance(limit, psokit.Schedule) else limit
        if least <= 0:
            raise psokit.ConfigError(f"should be greater than 0 (got {least})", "odds_limit")

    def check(self, parts: psokit.Parts) -> None:
        if isinstance(parts.boundary, Hyperbolic):
            raise ValueError(
                "'hyperbolic' shortens every step, so a bit might not reach its drawn value: "
                "choose another boundary"
            )

    def start(self, swarm: psokit.Swarm, rng: Generator) -> psokit.State:
        bits = swarm.levels == 2
        if not bits.any():
            raise psokit.ConfigError(
                "'binary' needs a variable with two values, such as Binary(): choose another rule"
            )
        for option in ("speed_limit", "other_inertia"):
            if bits.all() and getattr(self, option) != BitRule.model_fields[option].default:
                raise psokit.ConfigError(
                    "every variable is a bit, so this would do nothing: bits follow inertia and "
                    "odds_limit",
                    option,
                )
        # A bit's two values lie half its range apart.
        return {"log_odds": swarm.velocity[:, bits] / (swarm.span[bits] / 2)}

    def inherit(
        self, swarm: psokit.Swarm, state: psokit.State, rows: psokit.Indices, rng: Generator
    ) -> psokit.State:
        log_odds = self.start(swarm, rng)["log_odds"]
        log_odds[: len(rows)] = state["log_odds"][rows]
        return {"log_odds": log_odds}

    def move(
        self,
        swarm: psokit.Swarm,
        neighbours: psokit.Neighbours,
        state: psokit.State,
        rng: Generator,
    ) -> None:
        bits = swarm.levels == 2
        low, span = swarm.range_low[bits], swarm.span[bits]
        x, p, g = swarm.position.copy(), swarm.best_position.copy(), neighbours.guides(swarm)
        for points in (x, p, g):
            points[:, bits] = points[:, bits] >= low + span / 2
        r1, r2, r3 = rng.random((3, *x.shape))
        pull = swarm.now(self.cognitive) * r1 * (p - x) + swarm.now(self.social) * r2 * (g - x)

        step = swarm.now(self.other_inertia) * swarm.velocity + pull
        if (limit := self.top_speed(swarm)) is not None:
            step.clip(-limit, limit, out=step)

        log_odds, most = state["log_odds"], swarm.now(self.odds_limit)
        log_odds[:] = (swarm.now(self.inertia) * log_odds + pull[:, bits]).clip(-most, most)
        ones = r3[:, bits] < (1 + np.tanh(log_odds / 2)) / 2  # the sigmoid, with no overflow
        step[:, bits] = low + span * np.where(ones, 0.75, 0.25) - swarm.position[:, bits]
        swarm.velocity = step
        swarm.position += step
