"""What the test functions share: their size, and a seeded shift and rotation."""

from abc import abstractmethod
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

import psokit
from psokit_problems.batches import as_matrix, check_count

MAX_DIMENSIONS = 2_000_000
MAX_ROTATED = 500
"""A rotation takes d³ steps to make, and d² for each point."""

_USUAL_DIMENSIONS = 10
_BLOCK = 100_000  # the products that a rotation holds at once


class Landscape(psokit.Objective):
    """A formula whose lowest value anywhere is 0, so that it stays so when shifted or rotated."""

    bound: ClassVar[float]
    """Each variable's usual range is ± this."""
    lowest_at: ClassVar[float | tuple[float, ...]] = 0.0
    fewest_variables: ClassVar[int] = 1

    dimensions: int | None = Field(
        default=None,
        ge=1,
        le=MAX_DIMENSIONS,
        description=f"The number of variables: by default the space's, or {_USUAL_DIMENSIONS}.",
    )
    shift: bool = Field(
        default=False,
        description="Move the optimum to a random point in the middle 80% of the usual bounds.",
    )
    rotate: bool = Field(
        default=False,
        description=f"Turn the function at random about its optimum; up to {MAX_ROTATED} "
        "variables.",
    )
    seed: int = Field(default=0, ge=0, description="Chooses the shift and the rotation.")

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        if self.seed and not (self.shift or self.rotate):
            raise psokit.ConfigError("it chooses the shift and rotation, and both are off", "seed")
        if self.dimensions is not None:
            self._check_size(self.dimensions, "dimensions")
        return self

    def _check_size(self, dimensions: int, key: str) -> None:
        if dimensions < self.fewest_variables:
            raise psokit.ConfigError(
                f"{self.name!r} needs at least {self.fewest_variables} variables", key
            )
        if self.rotate and dimensions > MAX_ROTATED:
            raise psokit.ConfigError(
                f"a rotation takes at most {MAX_ROTATED} variables (got {dimensions:,})", key
            )

    @abstractmethod
    def formula(self, z: psokit.Floats) -> Any:
        """The value of each row of a contiguous array, before any shift or rotation."""

    def space(self) -> list[psokit.Real]:
        return [psokit.Real(-self.bound, self.bound)] * (self.dimensions or _USUAL_DIMENSIONS)

    def optimum(self) -> float:
        return 0.0

    def shifted_twin(self, has_own_space: bool) -> Self | None:
        is_possible = has_own_space and not self.shift
        return self.model_copy(update={"shift": True}) if is_possible else None

    def solution(self, dimensions: int | None = None) -> psokit.Floats:
        """A point at which the cost is `optimum()`."""
        dimensions = dimensions or self.dimensions or _USUAL_DIMENSIONS
        if self.shift:
            return self.bound * _shift(dimensions, self.seed)
        return np.full(dimensions, self.lowest_at)

    def bind(self, calling: psokit.Calling) -> psokit.Call:
        if self.dimensions is not None:
            check_count(self.name, self.dimensions, calling)
        self._check_size(len(calling.space), "space")
        return super().bind(calling)

    @np.errstate(over="ignore", invalid="ignore")  # an unbounded swarm may ask for any point
    def cost(self, x: Any) -> psokit.Floats:
        z = as_matrix(x)
        if self.shift or self.rotate:
            z = z - self.solution(z.shape[1])
            if self.rotate:
                z = _rotated(z, _rotation(z.shape[1], self.seed))
            z += self.lowest_at
        costs: psokit.Floats = self.formula(z)
        return costs


@lru_cache(maxsize=8)
def _shift(dimensions: int, seed: int) -> psokit.Floats:
    return np.random.default_rng([seed, 1]).uniform(-0.8, 0.8, dimensions)


# Neither of these uses BLAS or LAPACK, whose rounding depends on the batch and the thread count.


@lru_cache(maxsize=8)
def _rotation(dimensions: int, seed: int) -> psokit.Floats:
    """A uniformly random orthogonal matrix, by Gram–Schmidt."""
    axes = np.random.default_rng([seed, 2]).standard_normal((dimensions, dimensions))
    for index, axis in enumerate(axes):
        axis /= np.sqrt(np.square(axis).sum())
        later = axes[index + 1 :]
        later -= (later * axis).sum(axis=1, keepdims=True) * axis
    return axes


def _rotated(points: psokit.Floats, axes: psokit.Floats) -> psokit.Floats:
    turned = np.empty_like(points)
    rows = _BLOCK // axes.size + 1
    for first in range(0, len(points), rows):
        block = slice(first, first + rows)
        turned[block] = (points[block, None, :] * axes).sum(axis=2)
    return turned
