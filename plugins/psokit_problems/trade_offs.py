"""The ZDT and DTLZ test problems, which have several objectives.

The first variables place a point along the front. The others set its *distance* from the front.
"""

import math
from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

import psokit
from psokit_problems.batches import as_matrix, check_count

_FRONT_POINTS = 1000
_MOST_FOR_A_GRID = 3  # objectives; with more, a grid of that size lies mostly on the front's edges


class TradeOff(psokit.Objective):
    """Its variables run from 0 to 1."""

    usual_distances: ClassVar[int]
    best_distance: ClassVar[float] = 0.0
    """Where each distance variable is best, before any shift."""

    dimensions: int | None = Field(
        default=None,
        ge=2,
        le=100_000,
        description="The number of variables; by default the paper's.",
    )
    shift: bool = Field(
        default=False,
        description="Move the best value of each distance variable to between 0.2 and 0.8 of its "
        "range. As published it is on a wall or in the middle, which flatters some optimizers.",
    )
    seed: int = Field(default=0, ge=0, description="Chooses the shift.")

    @abstractmethod
    def formula(self, places: psokit.Floats, distances: psokit.Floats) -> psokit.Floats:
        """A row of values for each point. `distances` are measured from their best."""

    def objectives(self) -> int:
        return 2

    def _size(self) -> int:
        return self.dimensions or self.objectives() - 1 + self.usual_distances

    def space(self) -> list[psokit.Real]:
        return [psokit.Real(0, 1)] * self._size()

    def shifted_twin(self, has_own_space: bool) -> Self | None:
        is_possible = has_own_space and not self.shift
        return self.model_copy(update={"shift": True}) if is_possible else None

    def bind(self, calling: psokit.Calling) -> psokit.Call:
        if self._size() < self.objectives():
            raise psokit.ConfigError("give at least one for each objective", "objective.dimensions")
        check_count(self.name, self._size(), calling)
        return super().bind(calling)

    def cost(self, x: Any) -> psokit.Floats:
        places, distances = np.split(as_matrix(x), [self.objectives() - 1], axis=1)
        if not self.shift:
            return self.formula(places, distances - self.best_distance)
        best = np.random.default_rng([self.seed, 3]).uniform(0.2, 0.8, distances.shape[1])
        if self.best_distance:
            return self.formula(places, distances - best)
        return self.formula(places, np.abs(distances - best) / np.maximum(best, 1 - best))

    def front(self) -> psokit.Floats | None:
        import moocore

        values = moocore.filter_dominated(self._on_front().round(12))
        rows = np.random.default_rng(0).permutation(len(values))[:_FRONT_POINTS]
        return values[np.union1d(rows, [*values.argmin(axis=0), *values.argmax(axis=0)])]  # type: ignore[no-any-return]

    def _on_front(self) -> psokit.Floats:
        count = self.objectives() - 1
        if self.objectives() <= _MOST_FOR_A_GRID:
            side = np.linspace(0, 1, round((4 * _FRONT_POINTS) ** (1 / count)))
            places = np.stack(np.meshgrid(*[side] * count), axis=-1).reshape(-1, count)
        else:  # with the corners at which an objective is least or greatest
            corners = np.vstack((np.eye(count), 1 - np.eye(count), np.zeros(count), np.ones(count)))
            inside = np.random.default_rng(0).random((_FRONT_POINTS, count))
            places = np.vstack((corners, self._spread(inside)))
        return self.formula(self._evened(places), 0 * places)

    def _spread(self, shares: psokit.Floats) -> psokit.Floats:
        """Turn uniform numbers into places that cover the front evenly."""
        return shares

    def _evened(self, places: psokit.Floats) -> psokit.Floats:
        return places


class Zdt(TradeOff):
    reference = (
        "Zitzler, Deb and Thiele (2000), Comparison of multiobjective evolutionary algorithms"
    )
    usual_distances = 29

    @abstractmethod
    def shape(self, first: psokit.Floats, g: psokit.Floats) -> Any:
        """The second objective, over g."""

    def parts(self, place: psokit.Floats, distances: psokit.Floats) -> tuple[Any, Any]:
        """The first objective, and g."""
        return place, 1 + 9 * distances.mean(axis=1)

    def formula(self, places: psokit.Floats, distances: psokit.Floats) -> psokit.Floats:
        first, g = self.parts(places[:, 0], distances)
        return np.column_stack((first, g * self.shape(first, g)))


class Zdt1(Zdt):
    """Two objectives with a convex front, in 30 variables."""

    def shape(self, first: psokit.Floats, g: psokit.Floats) -> Any:
        return 1 - np.sqrt(first / g)


class Zdt2(Zdt):
    """Two objectives with a concave front, in 30 variables."""

    def shape(self, first: psokit.Floats, g: psokit.Floats) -> Any:
        return 1 - np.square(first / g)


class Zdt3(Zdt):
    """Two objectives with a front in five pieces, in 30 variables."""

    def shape(self, first: psokit.Floats, g: psokit.Floats) -> Any:
        return 1 - np.sqrt(first / g) - first / g * np.sin(10 * math.pi * first)


class Zdt4(Zdt1):
    """ZDT1's front behind many false ones, in 10 variables. All but the first run from -5 to 5."""

    usual_distances = 9
    best_distance = 0.5

    def space(self) -> list[psokit.Real]:
        return [psokit.Real(0, 1), *[psokit.Real(-5, 5)] * (self._size() - 1)]

    def cost(self, x: Any) -> psokit.Floats:
        points = as_matrix(x)
        return super().cost(np.hstack((points[:, :1], points[:, 1:] / 10 + 0.5)))

    def parts(self, place: psokit.Floats, distances: psokit.Floats) -> tuple[Any, Any]:
        z = 10 * distances
        return place, 1 + (z * z + 10 - 10 * np.cos(4 * math.pi * z)).sum(axis=1)


class Zdt6(Zdt2):
    """Two objectives whose points crowd at one end of the front, in 10 variables."""

    usual_distances = 9

    def parts(self, place: psokit.Floats, distances: psokit.Floats) -> tuple[Any, Any]:
        first = 1 - np.exp(-4 * place) * np.sin(6 * math.pi * place) ** 6
        return first, 1 + 9 * np.sqrt(np.sqrt(distances.mean(axis=1)))

    def _evened(self, places: psokit.Floats) -> psokit.Floats:
        return places / 12  # the first objective takes all its values here


class Dtlz(TradeOff):
    reference = (
        "Deb and others (2005), Scalable test problems for evolutionary multiobjective optimization"
    )
    usual_distances = 10
    best_distance = 0.5

    count: int = Field(default=3, ge=2, le=15, description="The number of objectives.")

    def objectives(self) -> int:
        return self.count


def _products(kept: psokit.Floats, given: psokit.Floats) -> psokit.Floats:
    """k₁k₂…, then …k₂ g₃, then k₁ g₂, and last g₁."""
    ones = np.ones((len(kept), 1))
    return (np.hstack((ones, kept)).cumprod(axis=1) * np.hstack((given, ones)))[:, ::-1]  # type: ignore[no-any-return]


def _on_sphere(places: psokit.Floats, g: psokit.Floats) -> psokit.Floats:
    angles = math.pi / 2 * places
    return (1 + g[:, None]) * _products(np.cos(angles), np.sin(angles))


def _rippled(distances: psokit.Floats) -> Any:
    return 100 * (1 + distances * distances - np.cos(20 * math.pi * distances)).sum(axis=1)


class Dtlz1(Dtlz):
    """A flat front behind many false ones."""

    usual_distances = 5

    def formula(self, places: psokit.Floats, distances: psokit.Floats) -> psokit.Floats:
        return 0.5 * (1 + _rippled(distances)[:, None]) * _products(places, 1 - places)  # type: ignore[no-any-return]

    def _spread(self, shares: psokit.Floats) -> psokit.Floats:
        return shares ** (1 / np.arange(self.count - 1, 0, -1))


class _Spherical(Dtlz):
    def _spread(self, shares: psokit.Floats) -> psokit.Floats:
        from scipy.special import betaincinv

        # On a sphere in n dimensions, one coordinate's square follows Beta(1/2, (n - 1)/2).
        squares = betaincinv(0.5, np.arange(self.count - 1, 0, -1) / 2, shares)
        return np.arcsin(np.sqrt(squares)) / (math.pi / 2)  # type: ignore[no-any-return]


class Dtlz2(_Spherical):
    """A front that is part of the unit sphere."""

    def formula(self, places: psokit.Floats, distances: psokit.Floats) -> psokit.Floats:
        return _on_sphere(places, np.square(distances).sum(axis=1))


class Dtlz3(_Spherical):
    """DTLZ2's front behind many false ones."""

    def formula(self, places: psokit.Floats, distances: psokit.Floats) -> psokit.Floats:
        return _on_sphere(places, _rippled(distances))


class Dtlz4(Dtlz2):
    """DTLZ2, with most points crowded into one corner of the front."""

    def formula(self, places: psokit.Floats, distances: psokit.Floats) -> psokit.Floats:
        return super().formula(places**100, distances)

    def _evened(self, places: psokit.Floats) -> psokit.Floats:
        return places**0.01


class Dtlz5(Dtlz):
    """In three objectives, a front that is only a curve. With more, its front is not stored."""

    def front(self) -> psokit.Floats | None:
        # From four objectives on, some points at a distance from the curve are undominated too.
        return super().front() if self.count <= 3 else None

    def formula(self, places: psokit.Floats, distances: psokit.Floats) -> psokit.Floats:
        g = self._g(distances)[:, None]
        later = (1 + 2 * g * places[:, 1:]) / (2 + 2 * g)
        return _on_sphere(np.hstack((places[:, :1], later)), g[:, 0])

    def _g(self, distances: psokit.Floats) -> Any:
        return np.square(distances).sum(axis=1)


class Dtlz6(Dtlz5):
    """DTLZ5, with a distance that falls only at the last."""

    best_distance = 0.0

    def _g(self, distances: psokit.Floats) -> Any:
        return (distances**0.1).sum(axis=1)


class Dtlz7(Dtlz):
    """A front in many pieces."""

    usual_distances = 20
    best_distance = 0.0

    def formula(self, places: psokit.Floats, distances: psokit.Floats) -> psokit.Floats:
        g = 2 + 9 * distances.mean(axis=1)
        last = g * self.count - _gain(places).sum(axis=1)
        return np.column_stack((places, last))

    def _evened(self, places: psokit.Floats) -> psokit.Floats:
        # A place is on the front if it gains more than any lower one, whatever the others are.
        line = np.linspace(0, 1, 100_001)
        records = line[_gain(line) == np.maximum.accumulate(_gain(line))]
        return records[(places * (len(records) - 1)).round().astype(np.intp)]  # type: ignore[no-any-return]


def _gain(places: psokit.Floats) -> psokit.Floats:
    return places * (1 + np.sin(3 * math.pi * places))  # type: ignore[no-any-return]
