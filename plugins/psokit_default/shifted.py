"""The user's own function with its optimum moved, to show a bias towards the centre."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import psokit


@dataclass(frozen=True)
class ShiftedCall(psokit.Call):
    """It hands each point on to another call, moved."""

    inner: psokit.Call
    centre: psokit.Floats
    """Where the middle of each range now lies, as a share of the range."""

    @classmethod
    def around(cls, inner: psokit.Call) -> "ShiftedCall":
        space, rng = inner.space, np.random.default_rng(0)
        if space.levels.all():
            raise psokit.ConfigError("only real variables can be shifted, and it has none", "space")
        offsets = rng.choice([-1, 1], space.dimensions) * rng.uniform(0.1, 0.3, space.dimensions)
        return cls(inner.function, space, inner.vectorized, inner, 0.5 + offsets)

    def batch(self, coordinates: psokit.Floats) -> Any:
        return self.inner.batch(self._moved(coordinates))

    def each(self, coordinates: psokit.Floats) -> Iterator[Any]:
        return self.inner.each(self._moved(coordinates))

    def _moved(self, coordinates: psokit.Floats) -> psokit.Floats:
        # A plain shift would leave a bounded range, so that is mapped smoothly onto itself.
        space, odds = self.space, self.centre / (1 - self.centre)
        share = ((coordinates - space.range_low) / space.span).clip(0, 1)
        mapped = space.range_low + space.span * share / (share + odds * (1 - share))
        is_bounded = (space.lower == space.range_low) & (space.upper == space.range_high)
        moved = np.where(is_bounded, mapped, coordinates - (self.centre - 0.5) * space.span)
        return np.where(space.levels > 0, coordinates, moved.clip(space.lower, space.upper))
