"""Huge numbers that stand for failures, such as 1e12 for a simulation that has crashed.

Size alone does not tell such a *marker* from the top of an honest heavy tail. It also lies well
above all other values, and it repeats or is a power of ten, unless the gap below it is vast.
"""

from __future__ import annotations

import math

import numpy as np

from psokit.arrays import Floats, Mask

_LEAST = 999.0  # no smaller number is huge
_LEAST_BESIDE_ZEROS = 1e6  # since 0 or 1,000 may be a loss that is sometimes suffered
_LEAST_ALONE = 1e9  # for a column of nothing else, beside columns with no marker
_SAME = 1.002  # numbers within this ratio are one marker, as 1e4 and 9999 less a limit are
_ABSURD = 1e30  # from here on, any number counts as round
# How many times the size of all lower values a marker must be: if each column of its row has one,
# if only some do, and if it neither repeats nor is round.
_IN_ALL, _IN_SOME, _VAST = 3.0, 100.0, 1e8


def outliers(costs: Floats) -> Mask:
    """Which rows hold a huge number that marks a failure, in a table where lower is better.

    They may be most of the rows. Numbers that are not finite are passed over.
    """
    table = costs[:, None] if costs.ndim == 1 else costs
    if not (is_huge := (table >= _LEAST) & (table < np.inf)).any():
        return np.zeros(len(table), dtype=bool)
    bars = np.full((2, table.shape[1]), np.inf)
    for index in np.flatnonzero(is_huge.any(axis=0)):
        column = table[:, index]
        bars[:, index] = _least_markers(np.sort(column[np.isfinite(column)]))
    in_all, in_some = (table >= bars[:, None]) & is_huge
    return in_all.all(axis=1) | in_some.any(axis=1)  # type: ignore[no-any-return]


def _least_markers(values: Floats) -> tuple[float, float]:
    """Of sorted values, the first marker by the standards `_IN_ALL` and `_IN_SOME`."""
    lowest, end = values.item(0), len(values)
    if lowest == values[-1]:
        bar = lowest if _is_round(lowest) else math.inf
        return bar, max(bar, _LEAST_ALONE)

    def ratio(first: int) -> float:
        size = max(values.item(first - 1), -lowest)
        if not first or (not size and values[first] < _LEAST_BESIDE_ZEROS):
            return 0.0
        return values.item(first) / max(size, 1.0)

    in_all = in_some = math.inf
    while (top := values.item(end - 1)) >= _LEAST:  # each kind of failure may have its own
        alike, near = values.searchsorted((top / _SAME, top / 10)).tolist()
        if ratio(near) > _VAST and values[near - 1] > lowest:
            end = near
        elif ratio(alike) > _IN_ALL and (end - alike > 1 or _is_round(top)):
            end = alike
        else:
            break
        in_all = values.item(end)
        in_some = in_all if ratio(end) > _IN_SOME else in_some
    return in_all, in_some


def _is_round(value: float) -> bool:
    exponent = math.log10(value)
    return value >= _ABSURD or abs(exponent - round(exponent)) < math.log10(_SAME)
