"""The user's own function as an objective, and the canonical swarm's two reference problems."""

from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

import psokit
from psokit_default.shifted import ShiftedCall


class Python(psokit.Objective):
    """Call a Python function, as the run's `vectorized` and `args` options say."""

    name = "python"

    function: psokit.Function = Field(description='"file.py:name" or "module:name".')

    def cost(self, x: Any) -> Any:
        return self.function(**x) if isinstance(x, dict) else self.function(x)

    def takes_batches(self, option: bool) -> bool:
        return option or hasattr(self.function, "py_func")  # as a compiled function has

    def bind(self, calling: psokit.Calling) -> psokit.Call:
        return calling.bind(self.function)

    def shifted_twin(self, has_own_space: bool) -> psokit.Objective | None:
        return ShiftedPython(function=self.function)


class ShiftedPython(Python):
    """Call a Python function with the middle of each real range moved by 10 to 30% of it.

    A study's `shifted_twins` uses it. The function takes the same values as before, but the run's
    `x` is not the point that the function was given.
    """

    def bind(self, calling: psokit.Calling) -> psokit.Call:
        return ShiftedCall.around(super().bind(calling))

    def shifted_twin(self, has_own_space: bool) -> None:
        return None


def _columns(x: Any, *names: str) -> list[psokit.Floats]:
    if isinstance(x, dict) and x.keys() == set(names):
        return [x[name] for name in names]
    if not isinstance(x, dict) and x.shape[1] == len(names):
        return list(x.T)
    raise ValueError(f"its variables are {', '.join(names)}")


class Quartic(psokit.Objective):
    """x⁴ + 4x³ − 8(x+1)² − 1 + y⁴ + x³ − 5(y−2)² − 3x, unbounded and started in ±10,000."""

    name = "quartic"

    def space(self) -> dict[str, psokit.Real]:
        return dict.fromkeys(("x", "y"), psokit.Real(-10_000, 10_000, bounded=False))

    def optimum(self) -> float:
        return -196.17514912856427

    def cost(self, x: Any) -> psokit.Floats:
        x, y = _columns(x, "x", "y")
        # Products, since NumPy's powers may round differently in batches of different sizes.
        cube = x * x * x
        in_x = cube * x + 5 * cube - 8 * np.square(x + 1) - 3 * x - 1
        return in_x + np.square(y * y) - 5 * np.square(y - 2)  # type: ignore[no-any-return]


class Logistic(psokit.Objective):
    """The cross-entropy of sigmoid(w1·x + w2·y + b) on points that x + 2y < 11 separates."""

    name = "logistic"

    points: int = Field(default=100, ge=1, le=1_000_000, description="Uniform in [0, 10]².")
    seed: int = Field(default=0, ge=0, description="Chooses the points.")

    @cached_property
    def data(self) -> tuple[psokit.Floats, psokit.Floats, psokit.Mask]:
        """The points' x and y, and their labels."""
        x, y = np.random.default_rng(self.seed).uniform(0, 10, (2, self.points))
        return x, y, x + 2 * y < 11

    def space(self) -> dict[str, psokit.Real]:
        return dict.fromkeys(("w1", "w2", "b"), psokit.Real(-100, 100, bounded=False))

    def cost(self, x: Any) -> psokit.Floats:
        w1, w2, b = (column[:, None] for column in _columns(x, "w1", "w2", "b"))
        xs, ys, labels = self.data
        margin = (w1 * xs + w2 * ys + b) * np.where(labels, 1.0, -1.0)
        return np.logaddexp(0.0, -margin).sum(axis=1)  # type: ignore[no-any-return]
