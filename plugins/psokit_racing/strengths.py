"""A Gaussian process over settings, learned from their ranks alone.

In a heat of m settings, a setting's centred rank over m estimates its chance of losing to the
others. That is taken as f(x) less the heat's mean f, plus noise. So heats with different entrants
inform one f, and a setting learns from the runs of those near it.
"""

import math

import numpy as np
from numpy.random import Generator

import psokit

# The kernel's parameters, as logarithms: the deviation of the smooth part of f, that of each
# setting's own part, and then a length for each variable.
_SMOOTH, _OWN, _LENGTH = np.log([0.4, 0.04, 0.7])


def first_parameters(space: psokit.Space) -> psokit.Floats:
    lengths = np.full(len(space), _LENGTH + math.log(max(len(space) / 4, 1)) / 2)
    return np.concatenate(([_SMOOTH, _OWN], lengths))


def evidence(places: psokit.Floats) -> tuple[psokit.Floats, psokit.Floats]:
    """What heats, a row for each, add to their entrants' precision matrix and weighted scores."""
    heats, size = places.shape
    signs = np.sign(places[:, :, None] - places[:, None, :])
    variance = (size + 1) / (12 * size)  # of a score, among equals
    scores = signs.sum(axis=(0, 2)) / (2 * size)
    return heats * (np.eye(size) - 1 / size) / variance, scores / variance


class Strengths:
    """The posterior of f, where lower is better. The first `outsiders` are like no other."""

    def __init__(
        self,
        space: psokit.Space,
        settings: psokit.Floats,
        precision: psokit.Floats,
        scores: psokit.Floats,
        outsiders: int,
    ) -> None:
        self._space, self._precision, self._scores = space, precision, scores
        self._known, self._outsiders = self._features(settings), outsiders

    def fit(self, parameters: psokit.Floats, tries: int, rng: Generator) -> None:
        """Improve the `parameters` in place, by random steps up their posterior."""
        best = self._likelihood(parameters)
        for _ in range(tries):
            changes = rng.random(len(parameters)) < 2 / len(parameters)
            changes[rng.integers(len(changes))] = True
            tried = parameters + 0.4 * changes * rng.standard_normal(len(changes))
            if (likelihood := self._likelihood(tried)) > best:
                best, parameters[:] = likelihood, tried
        self._parameters, prior = parameters, self._prior(parameters)
        inverse = np.linalg.inv(np.eye(len(prior)) + self._precision @ prior)
        self._weights, self._shrinking = inverse @ self._scores, inverse @ self._precision
        # Rounded, so that the order of equals does not hang on the last bits of a matrix product.
        self.mean = (prior @ self._weights).round(9)
        self._covariance = prior @ inverse

    def is_behind(self, leader: int, deviations: float) -> psokit.Mask:
        """Which settings are worse than the leader by that many standard errors."""
        covariance = self._covariance
        variance = covariance.diagonal() + covariance[leader, leader] - 2 * covariance[leader]
        behind: psokit.Mask = self.mean - self.mean[leader] > deviations * np.abs(variance) ** 0.5
        return behind

    def draws(self, settings: psokit.Floats, count: int, rng: Generator) -> psokit.Floats:
        """Rows of values that f may well have at new settings."""
        new = self._features(settings)
        across = self._kernel(new, self._known, self._parameters)
        across[:, : self._outsiders] = 0
        covariance = self._kernel(new, new, self._parameters) - across @ self._shrinking @ across.T
        factor = np.linalg.cholesky(covariance + 1e-6 * np.eye(len(new)))
        return across @ self._weights + rng.standard_normal((count, len(new))) @ factor.T

    def _likelihood(self, parameters: psokit.Floats) -> float:
        from scipy import linalg

        prior = self._prior(parameters)
        factors = linalg.lu_factor(np.eye(len(prior)) + self._precision @ prior)
        fit = self._scores @ prior @ linalg.lu_solve(factors, self._scores)
        surprise = ((parameters - first_parameters(self._space)) ** 2).sum() / 0.7**2
        return float(fit - np.log(np.abs(factors[0].diagonal())).sum() - surprise) / 2

    def _prior(self, parameters: psokit.Floats) -> psokit.Floats:
        prior, count = self._kernel(self._known, self._known, parameters), self._outsiders
        prior[:count] = prior[:, :count] = 0
        own = np.where(np.arange(len(prior)) < count, 1.0, math.exp(2 * parameters[1]))
        prior[np.diag_indices_from(prior)] += own
        return prior

    def _kernel(
        self, first: psokit.Floats, second: psokit.Floats, parameters: psokit.Floats
    ) -> psokit.Floats:
        """Matérn's, with ν = 3/2."""
        from scipy.spatial.distance import cdist

        scale = math.sqrt(3) / np.exp(parameters[2:])[self._space.owners]
        distance = cdist(first * scale, second * scale)
        kernel: psokit.Floats = (1 + distance) * np.exp(2 * parameters[0] - distance)
        return kernel

    def _features(self, settings: psokit.Floats) -> psokit.Floats:
        """Numbers as shares of their ranges. Two choices lie half a range apart."""
        space = self._space
        values = space.identities(settings)
        numbers = (np.where(space.whole, values, settings) - space.range_low) / space.span
        others = values / np.where(space.arranged, np.bincount(space.owners)[space.owners], 8**0.5)
        is_active = space.active(settings)[:, space.owners]
        return np.where(space.numeric, np.where(is_active, numbers, 0.5), others)
