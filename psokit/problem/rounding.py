"""How coarsely a function's results are rounded, as their own digits show.

Single precision leaves multiples of a power of two, and a printed number those of a power of ten.
That holds for a difference of large numbers too, which is coarser than its own type's spacing.
"""

from __future__ import annotations

import math

import numpy as np

from psokit.arrays import Floats

_MOST_DIGITS = 9  # a number with more counts as exact
_LEAST_UNITS = 100  # a constant with fewer, such as 0.5 or 1e12, tells nothing
_SAMPLE = 128  # residuals
_COARSE = 1e-3


def rounding_units(values: Floats) -> Floats:
    """The unit that each column was rounded to, from rows of results at nearby points.

    It is 0 for double precision, and NaN where the values do not tell.
    """
    return _units(values, of_changes=False)


def residual_rounding(residuals: Floats) -> float:
    """The unit that a typical residual was rounded to, or 0, from rows at nearby points.

    It is read from their changes, since exact data may have been subtracted from a rounded model.
    If none has changed, they are taken to be as coarse as half precision.
    """
    if not len(columns := np.flatnonzero((residuals != residuals[0]).any(axis=0))):
        return _COARSE * float(np.abs(residuals[0]).mean())
    units = _units(residuals[:, columns[:: len(columns) // _SAMPLE + 1]], of_changes=True)
    units = np.sort(units[~np.isnan(units)])
    return units.item((len(units) - 1) // 2) if len(units) else 0.0


@np.errstate(all="ignore")
def _units(values: Floats, of_changes: bool) -> Floats:
    values = np.where(np.isfinite(values), values, np.nan)
    changes = np.nan_to_num(np.abs(values - np.fmax.reduce(values)))
    values, varies = np.nan_to_num(np.abs(values)), changes.any(axis=0)
    units = _common_unit(np.where(varies & of_changes, changes, values))
    size, least_change = values.max(axis=0), np.where(changes > 0, changes, np.inf).min(axis=0)
    units[(units < size / 10**_MOST_DIGITS) | (units > 2 * least_change)] = 0.0
    return np.where(varies | (size > _LEAST_UNITS * units), units, np.nan)


def _common_unit(sizes: Floats) -> Floats:
    """The largest power of two or of ten that divides all of a column."""
    fraction, exponent = np.frexp(sizes)
    bits = np.ldexp(fraction, 53).astype(np.int64)
    units: Floats = np.where(bits, np.ldexp(bits & -bits, exponent - 53), math.inf).min(axis=0)
    leading = 10 ** np.floor(np.log10(sizes.max(axis=0)) + 1e-6)
    for digits in range(_MOST_DIGITS):
        counts = sizes / (unit := leading / 10**digits)
        divides = (np.abs(counts - counts.round()) < 1e-6).all(axis=0)
        units = np.where(divides, np.maximum(units, unit), units)
    return units
