"""Averaging the noise away between near points, by Gaussian process regression."""

import numpy as np

from psokit import Floats, Indices

_LENGTHS = (0.7, 4.0)  # of the median distance
_SIGNALS = np.array([0.3, 1, 3, 10, 30, 100, 1000])  # of the values' variance


class Smoother:
    """Each column gets the length and the signal that are most likely. The kernel is Matérn 3/2."""

    def __init__(self, points: Floats, means: Floats, counts: Indices, deviations: Floats) -> None:
        self._points, self._middle = points, means.mean(axis=0)
        squares = self._squared_distances(points)
        self._unit = float(np.sqrt(np.median(squares))) or 1.0
        scale = np.where(means.std(axis=0) > 0, means.std(axis=0), 1.0)
        roots, noises = np.sqrt(counts)[:, None], np.maximum(deviations / scale, 1e-3) ** 2
        weights, misfits = [], []
        for length in _LENGTHS:
            strengths, axes = np.linalg.eigh(self._kernel(squares, length) * roots * roots.T)
            turned = axes.T @ ((means - self._middle) / scale * roots)
            variances = _SIGNALS[:, None, None] * strengths.clip(0)[:, None] + noises
            misfit = (turned**2 / variances + np.log(variances)).sum(axis=1)
            signals = _SIGNALS[misfit.argmin(axis=0)]
            shrunk = signals * turned / (signals * strengths.clip(0)[:, None] + noises)
            weights.append(scale * roots * (axes @ shrunk))
            misfits.append(misfit.min(axis=0))
        chosen = np.argmin(misfits, axis=0)
        self._weights = [own * (chosen == index) for index, own in enumerate(weights)]

    def __call__(self, points: Floats) -> Floats:
        squares, pairs = self._squared_distances(points), zip(_LENGTHS, self._weights, strict=True)
        parts = [self._kernel(squares, length) @ weights for length, weights in pairs]
        return self._middle + np.sum(parts, axis=0)  # type: ignore[no-any-return]

    def _squared_distances(self, points: Floats) -> Floats:
        own = self._points
        return ((points**2).sum(axis=1)[:, None] + (own**2).sum(axis=1) - 2 * points @ own.T).clip(  # type: ignore[no-any-return]
            0
        )

    def _kernel(self, squares: Floats, length: float) -> Floats:
        distances = np.sqrt(3 * squares) / (length * self._unit)
        return (1 + distances) * np.exp(-distances)
