"""A model of the whole space: a Gaussian process, searched by expected improvement.

Its kernel is Matérn 5/2, with a length for each variable and a term for noise. The settings follow
the gradient of the marginal likelihood, under a normal prior on their logarithms.
"""

import math

import numpy as np
from numpy.random import Generator

import psokit
from psokit_models.cube import Cube

# Tuned on the tuning problems of tests/benchmarks/optuna_sampler.py.
_MOST_POINTS = 120
_LENGTH, _NOISE = 0.12, 0.02  # the prior's: a share of the diagonal, and of the variance
_STEPS = 3  # up the likelihood, for each point that is proposed
_BEND = 0.3  # of the logarithm that draws high costs in
_DOUBT = 1.3  # times the model's deviation, which is too small where trials crowd
_CANDIDATES, _PARENTS = 150, 5
_STRIDES = (0.2, 0.1, 0.03)  # of each round of candidates, as shares of the ranges


class Overview:
    def __init__(self, cube: Cube, rng: Generator) -> None:
        self._cube, self._rng = cube, rng
        _, self._owners = np.unique(cube.space.owners, return_inverse=True)
        count = self._owners.max() + 1
        self._prior = np.log([*[1 / (count * _LENGTH**2)] * count, 1.0, _NOISE])
        self.settings = self._prior.copy()
        """Logarithms: of each variable's weight in the squared distance, the signal, the noise."""

    def promising(
        self, trials: psokit.Trials, points: psokit.Floats, out: psokit.Floats
    ) -> psokit.Floats:
        """Points in order of their expected improvement, which is low near those that are `out`."""
        from scipy.linalg import cho_solve, solve_triangular
        from scipy.special import ndtr

        rows, scores = _scores(trials, self._rng)
        known = points[rows]
        self._fit(known, scores)
        both = np.vstack((known, out))
        noise = math.exp(self.settings[-1]) * (np.arange(len(both)) < len(known)) + 1e-6
        factor = np.linalg.cholesky(self._kernel(both, both)[0] + np.diag(noise))
        weights = cho_solve((factor[: len(known), : len(known)], True), scores)
        inverse = solve_triangular(factor, np.eye(len(both)), lower=True)
        fitted = scores - noise[: len(known)] * weights

        def improvement(others: psokit.Floats) -> psokit.Floats:
            kernel = self._kernel(others, both)[0]
            variance = math.exp(self.settings[-2]) - ((kernel @ inverse.T) ** 2).sum(axis=1)
            deviation = _DOUBT * np.sqrt(variance.clip(1e-12))
            z = (fitted.min() - kernel[:, : len(known)] @ weights) / deviation
            return deviation * (z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi))  # type: ignore[no-any-return]

        parents, found, gains = known[fitted.argsort()[:_PARENTS]], known[:0], scores[:0]
        for stride in _STRIDES:
            children = self._varied(parents, stride)
            found, gains = np.vstack((found, children)), np.append(gains, improvement(children))
            parents = found[np.argsort(-gains)[:_PARENTS]]
        return found[np.argsort(-gains)]

    def _varied(self, parents: psokit.Floats, stride: float) -> psokit.Floats:
        """Copies in which some numbers have moved, and a few variables are drawn anew."""
        rng, count = self._rng, len(self._prior) - 2
        points = parents[rng.integers(len(parents), size=_CANDIDATES)]
        moves = self._cube.space.numeric & (rng.random(points.shape) < 0.5)
        points += stride * rng.standard_normal(points.shape) * moves
        is_drawn = (rng.random((_CANDIDATES, count)) < 1.5 / count)[:, self._owners]
        return self._cube.rounded(np.where(is_drawn, rng.random(points.shape), points))

    def _kernel(
        self, first: psokit.Floats, second: psokit.Floats
    ) -> tuple[psokit.Floats, psokit.Floats]:
        """Its values, and their slopes in the squared distance."""
        from scipy.spatial.distance import cdist

        scales = np.exp(self.settings[self._owners] / 2)
        r = math.sqrt(5) * cdist(first * scales, second * scales)
        decay = np.exp(self.settings[-2] - r)
        return (1 + r + r * r / 3) * decay, -5 / 6 * (1 + r) * decay

    def _fit(self, known: psokit.Floats, scores: psokit.Floats) -> None:
        """A few short steps from the settings before, since the trials are nearly the same."""
        for _ in range(_STEPS):
            (kernel, slopes), noise = self._kernel(known, known), math.exp(self.settings[-1])
            inverse = np.linalg.inv(kernel + (noise + 1e-6) * np.eye(len(known)))
            weights = inverse @ scores
            pull = (np.outer(weights, weights) - inverse) / 2
            slopes *= pull
            each = 2 * (slopes.sum(axis=1) @ known**2 - (known * (slopes @ known)).sum(axis=0))
            lengths = np.bincount(self._owners, each) * np.exp(self.settings[:-2])
            gradient = np.append(lengths, [(pull * kernel).sum(), noise * pull.trace()])
            gradient -= self.settings - self._prior
            self.settings = self.settings + 0.2 * np.tanh(gradient / 2)


def _scores(trials: psokit.Trials, rng: Generator) -> tuple[psokit.Indices, psokit.Floats]:
    """The rows to fit, which are the best and a sample of the rest, and a standard score for each.

    Above all feasible trials lie the others, by the rank of their violation, and then failures.
    """
    rows = trials.order
    if len(rows) > _MOST_POINTS:
        half = _MOST_POINTS // 2
        rows = np.append(rows[:half], rng.choice(rows[half:], half, replace=False))
    cost, violation = trials.cost[rows], trials.violation[rows]
    is_good = (violation == 0) & np.isfinite(cost)
    heights, scores = np.where(is_good, cost / 2 - cost[0] / 2, 0.0), np.zeros(len(rows))
    if heights.any():
        scores = np.log1p(_BEND * (heights / np.median(heights[heights > 0])).clip(0, 100))
    levels, ranks = np.unique(violation[~is_good], return_inverse=True)
    scores[~is_good] = scores.max() + (scores.std() or 1.0) * (ranks + 1) / max(len(levels), 1)
    return rows, (scores - scores.mean()) / (scores.std() or 1.0)
