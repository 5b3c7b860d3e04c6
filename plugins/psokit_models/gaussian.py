"""The default model: a quadratic, and a Gaussian process for what that leaves over.

It is fitted to differences from the centre, and its kernel vanishes there. So it keeps its
precision although the points lie at distances of many sizes:

    k(z, z′) = z·z′ + a (s²)·(s′²) + b (z·z′)² + c (|z||z′|)ᵖ [m(z − z′) − m(z) − m(z′) + 1]

z is a point in the region's axes, s is the same in the variables' own, and m is a Matérn 5/2
kernel. With p > 0 the remainder grows away from the centre, as that of a Taylor series does.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

import psokit

Predict = Callable[[psokit.Floats], psokit.Floats]

# The settings, all but p as logarithms: a, b, c, m's length, p, the warp, and the noise.
_SEPARABLE, _FULL, _ROUGH, _LENGTH, _POWER, _WARP, _NOISE = range(7)
FIRST_SETTINGS = np.array([0.0, -1.0, -1.0, 0.0, 0.5, -1.0, -1.0])
_LEAST = np.array([-8.0, -8.0, -12.0, -1.0, 0.0, -4.0, -12.0])
_MOST = np.array([4.0, 4.0, 4.0, 0.7, 2.0, 3.0, 4.0])
_STRIDES = np.array([1.5, 1.5, 1.0, 0.25, 0.5, 0.7, 0.7])
_NUGGET = 1e-12  # of each point's own variance


class Fit(NamedTuple):
    predict: Predict
    units: psokit.Floats
    """Of each column: how much its function changes at the centre, for a predicted change of 1."""


class Process:
    """`points` are offsets from the centre, which is not among them. `values` has the centre's
    row first, and a column for each function. Predictions are on a scale of the model's choosing,
    which keeps the order of costs and the sign of excesses.
    """

    def __init__(
        self,
        points: psokit.Floats,
        axes: psokit.Floats,
        values: psokit.Floats,
        are_excesses: bool,
        is_noisy: bool,
    ) -> None:
        self._points, self._are_excesses, self._is_noisy = points, are_excesses, is_noisy
        values = values if are_excesses else values - values.min()
        self._sizes = psokit.Feasibility.typical_sizes(values)
        with np.errstate(over="ignore"):
            self._values = (values / self._sizes).clip(-1e100, 1e100)
        self._squares = np.einsum("ij,ij->i", points, points)
        spreads = ((points @ axes) ** 2).mean(axis=0) * len(axes)
        self._axes = axes / np.sqrt(np.where(spreads > 1e-12 * spreads.max(), spreads, np.inf))
        self._own = (points @ self._axes) ** 2
        self._dots = points @ points.T
        self._separable, self._full = self._own @ self._own.T, self._dots**2
        self._distances = _distances(self._squares, self._squares, self._dots)
        self._rough: dict[float, psokit.Floats] = {}

    def fit(self, settings: psokit.Floats, tries: int, rng: Generator) -> Fit:
        """Improve the `settings` in place, by random steps up the marginal likelihood."""
        score, weights, factor = self._solve(settings)
        for _ in range(tries):
            changed, which = settings.copy(), rng.integers(len(settings) - (not self._is_noisy))
            changed[which] += (
                _STRIDES[which] * rng.standard_normal() * (3 if rng.random() < 1 / 3 else 1)
            )
            changed = changed.clip(_LEAST, _MOST)
            if changed[which] != settings[which]:
                tried = self._solve(changed, factor if which == _WARP else None)
                if tried[0] > score:
                    (score, weights, factor), settings[:] = tried, changed
        at_centre = 10 ** settings[_WARP] * self._values[0]
        units = self._sizes * (np.hypot(1, at_centre) if self._are_excesses else 1 + at_centre)
        return Fit(self._predictor(settings.copy(), weights), units)

    def _warped(self, settings: psokit.Floats) -> tuple[psokit.Floats, float]:
        """The values with the large ones drawn in, and the sum of the log slopes of that."""
        bend = 10 ** settings[_WARP]
        if self._are_excesses:
            warped = np.arcsinh(bend * self._values)
            return warped / bend, -np.log(np.cosh(warped[1:])).sum() / warped.shape[1]
        warped = np.log1p(bend * self._values)
        return warped / bend, -warped[1:].sum()

    def _solve(
        self, settings: psokit.Floats, factor: psokit.Floats | None = None
    ) -> tuple[float, psokit.Floats, psokit.Floats | None]:
        """The likelihood, each point's weight, and the Cholesky factor of the kernel."""
        from scipy.linalg.lapack import dpotrf, dpotrs

        values, stretch = self._warped(settings)
        values = values[1:] - values[0]
        if factor is None:
            factor, has_failed = dpotrf(self._kernel(settings).T, lower=1, clean=0, overwrite_a=1)
            if has_failed:
                return -math.inf, np.zeros_like(values), None
        weights = dpotrs(factor, values, lower=1)[0]
        misfit = np.log(np.maximum((values * weights).sum(axis=0), 1e-300)).mean()
        score = stretch - len(values) / 2 * misfit - np.log(factor.diagonal()).sum()
        return score, weights, factor

    def _kernel(self, settings: psokit.Floats) -> psokit.Floats:
        a, b, c, length, _, _, noise = 10**settings
        if length not in self._rough:
            to_centre = _matern_gap(np.sqrt(self._squares) / length)
            self._rough[length] = (
                to_centre + to_centre[:, None] - _matern_gap(self._distances / length)
            )
        growth = math.sqrt(c) * self._squares ** (settings[_POWER] / 2)
        kernel: psokit.Floats = self._rough[length] * growth
        kernel *= growth[:, None]
        kernel += self._dots
        kernel += a * self._separable
        kernel += b * self._full
        noise *= self._is_noisy
        kernel += noise  # the centre's own, which is in every difference
        diagonal = kernel.reshape(-1)[:: len(kernel) + 1]
        diagonal += _NUGGET * diagonal + noise + 1e-300
        return kernel

    def _predictor(self, settings: psokit.Floats, weights: psokit.Floats) -> Predict:
        a, b, c, length, *_ = 10**settings
        power, known, squares = settings[_POWER] / 2, self._points, self._squares
        separable, slopes = a * self._own.T @ weights, known.T @ weights
        rough = c * (squares**power)[:, None] * weights
        rough_sum, rough_offset = rough.sum(axis=0), _matern_gap(np.sqrt(squares) / length) @ rough
        start = self._warped(settings)[0][0] * self._are_excesses

        def predict(points: psokit.Floats) -> psokit.Floats:
            dots, own = points @ known.T, np.einsum("ij,ij->i", points, points)
            remainder = _matern_gap(np.sqrt(own) / length)[:, None] * rough_sum + rough_offset
            remainder -= _matern_gap(_distances(own, squares, dots) / length) @ rough
            quadratic = (points @ self._axes) ** 2 @ separable + b * (dots * dots) @ weights
            predicted: psokit.Floats = start + points @ slopes + quadratic
            return predicted + (own**power)[:, None] * remainder  # type: ignore[no-any-return]

        return predict


def _distances(squares: psokit.Floats, others: psokit.Floats, dots: psokit.Floats) -> psokit.Floats:
    return np.sqrt(np.abs(squares[:, None] + others - 2 * dots))


def _matern_gap(distances: psokit.Floats) -> psokit.Floats:
    """1 − m, by its series where the difference would lose its digits."""
    r = math.sqrt(5) * distances
    square = r * r
    gap: psokit.Floats = 1 - (1 + r + square / 3) * np.exp(-r)
    near = r < 0.02
    r, square = r[near], square[near]
    gap[near] = square * (1 / 6 - square * (1 / 24 - r * (1 / 45 - r * (1 / 144 - r / 630))))
    return gap
