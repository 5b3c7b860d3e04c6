"""A *factor* is what gets an index: a variable, or one element of an array.

Each is made from its own *shares*, which are independent and uniform between 0 and 1.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander

import psokit

_MOST_LEVELS = 64  # beyond which a variable's steps are too fine to be worth fitting


@dataclass(frozen=True)
class Factor:
    name: str
    columns: psokit.Indices
    """Its coordinates."""
    levels: int = 0
    """How many equally likely values it has, if that is known and finite."""
    is_choice: bool = False

    @property
    def width(self) -> int:
        """How many shares it takes. An order or a subset takes one for each item."""
        return 1 if self.is_choice else len(self.columns)

    def level(self, shares: psokit.Floats) -> psokit.Indices:
        return (shares[:, 0] * self.levels).astype(np.intp)

    def basis(self, shares: psokit.Floats, degree: int) -> psokit.Floats:
        """A column for each of some functions of it that are orthonormal, and have the mean 0."""
        if self.width > 1 or (self.is_choice and self.levels > _MOST_LEVELS):
            return shares[:, :0]
        if not 0 < self.levels <= _MOST_LEVELS:
            norms = np.sqrt(2 * np.arange(degree + 1) + 1)
            return (legvander(2 * shares[:, 0] - 1, degree) * norms)[:, 1:]  # type: ignore[return-value]
        degree = self.levels - 1 if self.is_choice else min(degree, self.levels - 1)
        table = np.linalg.qr(legvander(np.linspace(-1, 1, self.levels), degree)).Q
        return table[self.level(shares), 1:] * self.levels**0.5  # type: ignore[no-any-return]


class Factors:
    def __init__(self, space: psokit.Space) -> None:
        if space.is_point:
            raise ValueError("every variable is fixed, so none can matter")
        for name, variable in zip(space.labels, space.variables, strict=True):
            if np.isinf(getattr(variable, "high", 0) - getattr(variable, "low", 0)).any():
                raise ValueError(
                    f"how much {name!r} matters depends on its range, which is open: give it both "
                    "a low and a high"
                )
        is_bounded = np.array([getattr(each, "bounded", True) for each in space.variables])
        self._low = np.where(is_bounded[space.owners], space.lower, space.range_low)
        self._span = np.where(is_bounded[space.owners], space.upper, space.range_high) - self._low

        self.each: list[Factor] = []
        places, elements = space.elements()
        for owner in np.unique(space.owners):
            own = np.flatnonzero(space.owners == owner)
            if space.numeric[own[0]]:
                counts = np.where(space.whole[own], self._span[own], 0).round().tolist()
                self.each += [
                    Factor(elements[places[column]], np.array([column]), int(count))
                    for column, count in zip(own, counts, strict=True)
                ]
            else:
                is_choice = not space.arranged[own[0]]
                self.each.append(Factor(space.labels[owner], own, len(own) * is_choice, is_choice))
        self.width = sum(factor.width for factor in self.each)

    def split(self, shares: psokit.Floats) -> list[psokit.Floats]:
        """Each factor's own columns."""
        return np.split(shares, np.cumsum([factor.width for factor in self.each])[:-1], axis=1)

    def positions(self, shares: psokit.Floats) -> psokit.Floats:
        unit = np.empty((len(shares), len(self._low)))
        for factor, own in zip(self.each, self.split(shares), strict=True):
            if factor.is_choice:
                own = factor.level(own)[:, None] == np.arange(factor.levels)
            unit[:, factor.columns] = own
        return self._low + self._span * unit  # type: ignore[no-any-return]
