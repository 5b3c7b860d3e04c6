"""Placing points that were measured, and then written down with a few digits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from psokit.arrays import Floats, Mask
from psokit.errors import ConfigError
from psokit.problem.encoding import Coding, Logarithm, Whole
from psokit.problem.given import ABSENT
from psokit.problem.space import Space

MEASURING_ERROR, MOST_ROUNDING = 0.01, 0.05  # of a range
_MOST_DIGITS = 13  # a number with more has not been rounded
_NEWTON_STEPS = 8


@dataclass
class Measured:
    """Rows of coordinates."""

    position: Floats
    """Within the space. A value that is just outside is moved onto its bound, or its step."""
    written: Floats
    """As the values were given; NaN where they have no coordinates."""
    rounding: Floats
    """How far each may be from the value that was meant."""
    faults: dict[int, str]
    """For each row that is no point of the space, a variable, its value and the cause."""
    is_exact: Mask
    """Which coordinates were taken as they stood."""

    @property
    def is_inside(self) -> Mask:
        return ~np.isin(np.arange(len(self.position)), [*self.faults])

    @property
    def is_outside(self) -> Mask:
        """Which rows are beyond the space, but have their place all the same."""
        return ~self.is_inside & np.isfinite(self.written).all(axis=1)

    @property
    def is_moved(self) -> Mask:
        """Which rows were brought into the space from further than their rounding."""
        is_far = ~self.is_exact & (np.abs(self.position - self.written) > self.rounding)
        return self.is_inside & is_far.any(axis=1)


def place(space: Space, columns: Sequence[Sequence[Any]], were_measured: bool = True) -> Measured:
    """From each variable's values. Those that an optimizer chose have only been rounded."""
    position = np.tile(space.range_low + space.span / 2, (len(columns[0]), 1))
    written, rounding = position.copy(), np.zeros_like(position)
    is_exact, causes = np.ones(position.shape, dtype=bool), dict[tuple[int, int], str]()
    for index, (coding, block) in enumerate(zip(space.codings, space.blocks, strict=True)):
        inner, numbers = getattr(coding, "inner", coding), _numbers(coding, columns[index])
        own, reach = np.full((2, len(position), coding.width), np.nan)
        if numbers is not None:
            with np.errstate(all="ignore"):
                own = inner.scaled(numbers)
                shares = np.abs(inner.scaled(numbers + half_units(numbers)) - own)
            reach = np.fmin(shares, MOST_ROUNDING * space.span[block])
            rounding[:, block] = reach * ((space.levels[block] == 0) & np.isfinite(own))
            reach = np.fmax(reach, were_measured * _measuring_error(inner, own, space.span[block]))
        for row, value in enumerate(columns[index]):
            try:
                position[row, block] = written[row, block] = coding.encode(value)
            except ConfigError as error:
                written[row, block], is_exact[row, block] = own[row], False
                if numbers is None or (near := _nearest(inner, numbers[row], reach[row])) is None:
                    name = space.labels[index]
                    cause = (
                        f"{name} has no value" if value is ABSENT else f"in {name}, {error.cause}"
                    )
                    causes[row, index] = cause
                else:
                    position[row, block] = near
    is_active = space.active(position)
    written = np.where(is_active[:, space.owners], written, position)
    faults = {row: causes[row, k] for row, k in sorted(causes, reverse=True) if is_active[row, k]}
    return Measured(position, written, rounding, faults, is_exact)


def _measuring_error(coding: Coding, coordinates: Floats, span: Floats) -> Floats:
    """A share of the range, but near a small bound no more than a tenth of that bound."""
    nearest = np.abs(coordinates.clip(coding.lower, coding.upper))
    is_relative = (type(coding) is Coding) & (nearest > 0)
    return np.fmin(MEASURING_ERROR * span, np.where(is_relative, 0.1 * nearest, np.inf))


def _numbers(coding: Coding, values: Sequence[Any]) -> Floats | None:
    """A row for each value of a numeric variable, with NaN where it is none."""
    inner = getattr(coding, "inner", coding)
    if not (type(inner) in (Coding, Logarithm) or isinstance(inner, Whole)):
        return None
    table = np.full((len(values), *coding.shape), np.nan)
    for row, value in enumerate(values):
        with suppress(TypeError, ValueError):
            table[row] = value
    table[np.isinf(table)] = np.nan
    return table[:, coding.is_free] if hasattr(coding, "is_free") else table[:, None]


@np.errstate(all="ignore")
def _nearest(coding: Coding, numbers: Floats, reach: Floats) -> Floats | None:
    """The coordinates of the nearest value, if it is within reach."""
    if not np.isfinite(own := coding.scaled(numbers)).all():
        return None
    values = coding.values(own.clip(coding.lower, coding.upper)[None])[0]
    is_near = np.abs(coding.scaled(values) - own) <= reach * (1 + 1e-9)
    if isinstance(coding, Whole):
        is_near &= np.abs(values - numbers) < 0.49 * getattr(coding, "step", 1)
    return coding.places(values) if is_near.all() else None


def half_units(column: Floats) -> Floats:
    """For each number, half of the last digit that its column was written with.

    A column has either so many decimals or so many significant digits, and trailing zeros are lost.
    """
    distinct: Any = np.unique(np.abs(column[np.isfinite(column) & (column != 0)]))
    with np.errstate(over="ignore"):
        if (distinct == distinct.astype(np.float32)).all():
            distinct = distinct.astype(np.float32)
    digits, exponent = 1, 0
    for number in distinct:
        written = Decimal(str(number)).normalize().as_tuple()
        digits, exponent = max(digits, len(written.digits)), min(exponent, int(written.exponent))
        if digits > _MOST_DIGITS:
            return np.zeros(column.shape)
    with np.errstate(all="ignore"):
        last = np.floor(np.log10(np.abs(column))) - digits + 1
    return 0.5 * 10.0 ** np.fmin(np.fmax(last, exponent), max(exponent, 0))  # type: ignore[no-any-return]


def meet_equalities(measured: Measured, space: Space, misses: Callable[[Floats], Floats]) -> None:
    """Move points within their rounding onto the equalities, as for shares that sum to 100.1.

    `misses` gives each point's distances from them. Values on a bound, such as a share of 0, stay.
    """
    is_plain = (space.levels == 0) & ~space.logarithmic
    for row in np.flatnonzero(measured.is_inside):
        start, rounding = measured.position[row], measured.rounding[row].copy()
        # Rows that were written on different days may have different numbers of digits.
        rounding[is_plain] = np.fmax(
            rounding[is_plain], half_units(measured.written[row, is_plain])
        )
        if not (rounding := np.minimum(rounding, MEASURING_ERROR * space.span)).any():
            continue
        if not (first := misses(start[None])[0]).any() or not np.isfinite(first).all():
            continue
        is_free = (rounding > 0) & (start > space.lower) & (start + rounding < space.upper)
        if not len(steps := np.diag(rounding)[is_free]):
            continue
        if not np.isfinite(slopes := misses(start + steps) - first).all():
            continue
        inverse, shares, miss = np.linalg.pinv(slopes), np.zeros(len(steps)), first
        for _ in range(_NEWTON_STEPS):
            shares -= miss @ inverse
            if not np.abs(shares).max() <= 1.5:  # the least squares are not the least largest
                break
            point = (start + shares @ steps).clip(space.lower, space.upper)
            if (np.abs(miss := misses(point[None])[0]) <= 1e-9 * np.abs(slopes).sum(axis=0)).all():
                measured.position[row] = point
                break
