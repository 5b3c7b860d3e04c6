"""A *region* is the ellipsoid around the best point in which a model is trusted."""

import math
from dataclasses import dataclass

import numpy as np

import psokit
from psokit_models.cube import Cube

# Tuned on BBOB's instances 1 to 10.
_FIRST_RADIUS, _LARGEST_RADIUS = 0.15, 0.4  # shares of each range
_MIDDLE, _EDGE = 0.2, 0.8  # shares of the radius
_GROWTH, _SLOWLY, _QUICKLY = 1.5, 0.88, 0.7
_LEARNING = 0.2
LEAST_RADIUS = 1e-7
_LONGEST_AXIS = 3e3  # times the mean


@dataclass
class Region:
    axes: psokit.Floats
    """Its rows are the axes, and its determinant is 1."""
    radius: float
    least: float
    most: float

    @classmethod
    def first(cls, cube: Cube) -> "Region":
        levels, root = cube.space.levels, math.sqrt(cube.size)
        least = 1.5 / levels.max() if levels.all() else 0.0  # room for two whole steps
        most = _LARGEST_RADIUS * root if np.isfinite(cube.upper - cube.lower).all() else 1e30
        return cls(
            np.eye(cube.size), max(_FIRST_RADIUS * root, least), float(least), max(most, least)
        )

    def fit_to(self, offsets: psokit.Floats) -> None:
        """Begin smaller where trials, at these offsets from the centre, already crowd around it."""
        distances = np.sort(np.linalg.norm(offsets, axis=1))
        crowd = distances[min(max(len(self.axes) // 2, 2), len(distances) - 1)]
        self.radius = max(min(self.radius, 2 * float(crowd)), self.least, LEAST_RADIUS)

    def gain(self, length: float) -> None:
        """Take note of a step to a better point, which lay at this share of the radius."""
        if length > _EDGE:
            self.radius = min(_GROWTH * self.radius, self.most)
        elif length < _MIDDLE:
            self._shrink(_QUICKLY)

    def fail(self, length: float, weight: float) -> None:
        self._shrink((_QUICKLY if length < _MIDDLE else _SLOWLY) ** weight)

    def _shrink(self, factor: float) -> None:
        self.radius = max(self.radius * factor ** min(1, 3 / len(self.axes)), self.least)

    def axes_of(self, columns: psokit.Indices) -> psokit.Floats:
        """Those of its shadow on these coordinates."""
        own = self.axes[:, columns]
        return np.linalg.cholesky(own.T @ own).T  # type: ignore[return-value]

    def fitted_axes(
        self, columns: psokit.Indices, hessian: psokit.Floats, news: int
    ) -> psokit.Floats:
        """Axes a little nearer those in which this Hessian, of some coordinates, is a bowl's."""
        block = np.ix_(columns, columns)
        own = self.axes_of(columns)
        bends, directions = np.linalg.eigh(own @ hessian @ own.T)
        if not np.abs(bends).max(initial=0.0) > 0:
            return self.axes
        logs = np.log(np.maximum(np.abs(bends), 1e-6 * np.abs(bends).max()))
        stretch = np.exp(-min(_LEARNING * news / len(columns), 0.4) * (logs - logs.mean()))
        _, lengths, turned = np.linalg.svd(stretch[:, None] * directions.T @ own)
        lengths = lengths.clip(1 / _LONGEST_AXIS, _LONGEST_AXIS)
        shape = self.axes.T @ self.axes
        shape[columns], shape[:, columns] = 0.0, 0.0
        shape[block] = turned.T * lengths**2 @ turned
        return np.linalg.cholesky(shape).T  # type: ignore[return-value]
