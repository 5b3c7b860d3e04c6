"""The covariance of a fit whose residuals are correlated with their neighbours.

In a cosine transform, a stationary series has nearly independent terms, whose variances are its
spectrum. That is taken to be (ω² + a²)^-α plus a constant, which holds autoregression (α = 1), long
memory (a small, α below ½) and smooth curves (α = 2). A few residuals say little about it, so the
covariance is a mean over such spectra, weighted by their restricted likelihoods. These allow for
the part of the residuals that the fit has absorbed.
"""

import math
from itertools import pairwise, product

import numpy as np

from psokit import Floats

_LEAST = 16  # residuals beyond the parameters
_SHORT = 40  # residuals, below which a test has no power to spare
# Two normal deviates and a probability, for about 1% of false alarms.
_IF_SHORT, _NEIGHBOURS, _DRIFT = 2.2, 2.5, 0.002
_POWERS, _FLOORS = (0.25, 0.45, 0.7, 1.0, 2.0), (0.0, 0.003, 0.1, 1.0, 6.0)
_CORNERS, _BANDS = 14, 80
_DOUBT = 0.5  # a prior against vast variances, of which the least likely would dominate the mean


def neighbours_correlation(residuals: Floats) -> float:
    return float(residuals[1:] @ residuals[:-1] / (residuals @ residuals))


def are_correlated(basis: Floats, residuals: Floats) -> bool:
    """Whether neighbours are alike, or the residuals drift, beyond doubt.

    `basis` has orthonormal columns that span the slopes, and `residuals` no part along them.
    """
    from scipy import fft, special

    count, rank = basis.shape
    if count - rank < _LEAST:
        return False
    is_short = count < _SHORT  # otherwise ranks, so that a few large residuals decide nothing
    scores = residuals if is_short else residuals.argsort().argsort() - (count - 1) / 2
    # Durbin and Watson's statistic, against its mean for independent errors.
    expected = (2 * (count - 1) - (np.diff(basis, axis=0) ** 2).sum()) / (count - rank)
    deviate = (
        (expected - (np.diff(scores) ** 2).sum() / (scores @ scores)) * math.sqrt(count + 2) / 2
    )
    if is_short or deviate > _NEIGHBOURS:
        return bool(deviate > _IF_SHORT)
    slow = math.isqrt(count)
    terms = fft.dct(np.c_[basis, scores], axis=0, norm="ortho")[:slow] ** 2
    free, power = max(slow - terms[:, :-1].sum(), 1.0), terms[1:, -1].sum()
    rest = count - rank - free
    return bool(special.fdtrc(free, rest, power / free * rest / (scores @ scores - power)) < _DRIFT)


def covariance(basis: Floats, residuals: Floats) -> Floats:
    """Of the errors' parts along the columns of `basis`."""
    from scipy import fft

    (count, rank), size = basis.shape, np.linalg.norm(residuals)
    terms = fft.dct(np.c_[basis, residuals / size], axis=0, norm="ortho")
    edges = np.unique(np.geomspace(1, count + 1, _BANDS).round().astype(int)) - 1
    products = np.array([terms[a:b].T @ terms[a:b] for a, b in pairwise(edges)])
    squares = 2 - 2 * np.cos(np.pi * (edges[1:] + edges[:-1] - 1) / (2 * count))  # ω², in effect
    total, weight, most = np.zeros((rank, rank)), 0.0, -math.inf
    for corner, power, floor in product(np.geomspace(1 / count, 2, _CORNERS), _POWERS, _FLOORS):
        spectrum = (squares + corner**2) ** -power
        spectrum += floor * (spectrum @ np.diff(edges)) / count
        try:
            root = np.linalg.cholesky(np.tensordot(1 / spectrum, products, 1)).diagonal()
        except np.linalg.LinAlgError:
            continue
        own = root[-1] ** 2 / (count - rank - 2) * np.tensordot(spectrum, products, 1)[:-1, :-1]
        likelihood = -np.log(spectrum) @ np.diff(edges) / 2 - np.log(root[:-1]).sum()
        likelihood -= (count - rank) * np.log(root[-1]) + _DOUBT * np.log(own.trace())
        old, new = np.exp(np.array([most, likelihood]) - (most := max(most, likelihood)))
        total, weight = old * total + new * own, old * weight + new
    # Residuals are often largest where the slopes are. White's estimate says by how much.
    scaled = basis * (residuals[:, None] * math.sqrt(count) / size)
    ratios, axes = np.linalg.eigh(scaled.T @ scaled)
    stretch = axes * np.sqrt(ratios.clip(min=1.0)) @ axes.T
    return stretch @ total @ stretch * (size**2 / weight)  # type: ignore[no-any-return]
