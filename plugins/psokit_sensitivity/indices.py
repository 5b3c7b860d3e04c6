"""Sobol' indices and their errors, from rows of values at A, at B, and at A with one factor of B.

The objective is split into a fitted polynomial g and a rest r. The variances of g are exact, so
only what r adds to them is left to chance. Each row is judged against a g that was fitted to
other rows, so the estimate does not rely on g being good.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import psokit
from psokit_sensitivity.factors import Factor
from psokit_sensitivity.polynomial import Bases, Term, at_points, cross_fit

FEWEST_ROWS = 16
_FOLDS = 4
_MOST_DEGREE, _MOST_FITTED_FACTORS = 12, 100
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Estimate:
    columns: dict[str, psokit.Floats]
    """`first`, `total`, `first_error` and `total_error`, each with an entry for every factor."""
    noise: float = 0.0
    """The share of the values' variance that is noise. The indices are shares of the rest."""
    is_drowned: bool = False
    """Whether that rest cannot be told from zero."""
    is_lopsided: bool = False
    """Whether a few rows hold so much of the variance that the errors cannot be trusted."""


def estimate(
    factors: list[Factor],
    shares: list[psokit.Floats],
    values: psokit.Floats,
    places: psokit.Indices,
) -> Estimate:
    """`shares` holds a (rows, 2, width) array for each factor, and `values` ends with A again.

    `places` gives each row's place in the Sobol' sequence.
    """
    values = values / (np.abs(values).max() or 1.0)  # so that no square overflows
    values = (values - values.mean()) / (values.std() or 1.0)
    values, noise = values[:, :-1], (values[:, -1] - values[:, 0]) ** 2 / 2
    used = np.flatnonzero(np.abs(values[:, 2:] - values[:, :1]).max(axis=0) > _ROUNDING)
    names = "first", "total", "first_error", "total_error"
    columns = {name: np.zeros(len(factors)) for name in names}
    if not len(used):
        return Estimate(columns)
    values = values[:, [0, 1, *(used + 2)]]
    degree = min(_MOST_DEGREE, len(values) // 3) * (len(used) <= _MOST_FITTED_FACTORS)
    bases = [
        np.stack([factors[k].basis(shares[k][:, side], degree) for side in (0, 1)], axis=1)
        for k in used
    ]

    # Runs of 2^k rows of the sequence are each evenly spread, and so are folds of those.
    size = 1 << (len(values) // FEWEST_ROWS).bit_length() - 1
    blocks = np.unique(places // size, return_inverse=True)[1]
    folds = [blocks * _FOLDS // (blocks[-1] + 1) == fold for fold in range(_FOLDS)]
    fits = cross_fit(bases, values, folds) if degree else [{}] * _FOLDS
    parts = [
        _moments(terms, [basis[own] for basis in bases], values[own])
        for terms, own in zip(fits, folds, strict=True)
    ]
    mean, square, first, total = map(np.concatenate, zip(*parts, strict=True))

    variance = square - mean.mean() * (2 * mean - mean.mean()) - noise
    whole = variance.mean()
    if whole <= 2 * _error(variance[:, None], blocks)[0] * noise.any():
        return Estimate(columns, is_drowned=True)
    for name, part in (("first", first), ("total", total - noise[:, None])):
        index = part.mean(axis=0) / whole
        error = _error(part - index * variance[:, None], blocks) / whole  # the delta method
        columns[name][used] = index.clip(0, 1)
        columns[f"{name}_error"][used] = np.maximum(error, _ROUNDING)
    weights = (values**2).sum(axis=1)
    is_lopsided = weights.max() > weights.sum() / max(4, len(values) ** 0.5 / 2)
    return Estimate(columns, noise.mean() / (whole + noise.mean()), is_lopsided=is_lopsided)


def _moments(
    terms: dict[Term, float], bases: Bases, values: psokit.Floats
) -> tuple[psokit.Floats, ...]:
    """Each row's unbiased estimates of E f, E f², and each factor's first and total variance."""
    fitted, alone = np.zeros(values.shape), np.zeros((len(values), len(bases)))
    first, total = np.zeros((2, len(bases)))
    for term, coefficient in terms.items():
        own = coefficient * at_points(term, bases)
        fitted += own
        total[[factor for factor, _ in term]] += coefficient**2
        if len(term) == 1:
            first[term[0][0]] += coefficient**2
            alone[:, term[0][0]] += own[:, 1] - own[:, 0]
    rest = values - fitted
    change, fitted_change = (each[:, 2:] - each[:, :1] for each in (rest, fitted))
    # The variance of g + r is that of g, twice their covariance, and that of r. The last is by
    # Saltelli et al. (2010) for the first order, and by Jansen (1999) for the total.
    return (
        terms.get((), 0.0) + rest.mean(axis=1),
        sum(c * c for c in terms.values()) + (values**2 - fitted**2).mean(axis=1),
        first + change * (alone + rest[:, 1:2]),
        total + change * (fitted_change + change / 2),
    )


def _error(rows: psokit.Floats, blocks: psokit.Indices) -> psokit.Floats:
    """The standard error of each column's mean, as if the blocks were independent.

    They fill each other's gaps, so it tends to be too large.
    """
    sums = np.add.reduceat(rows - rows.mean(axis=0), np.unique(blocks, return_index=True)[1])
    # With 3 in place of 1, it has the variance of Student's t.
    return np.sqrt((sums**2).sum(axis=0) * len(sums) / (len(sums) - 3)) / len(rows)  # type: ignore[no-any-return]
