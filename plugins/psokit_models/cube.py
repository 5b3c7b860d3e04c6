"""The coordinates that a model sees: shares of each range, the same wherever the values are."""

import numpy as np
from numpy.random import Generator

import psokit

_CHOSEN = 0.5  # the coordinate of a category that is chosen; the others are 0


class Cube:
    def __init__(self, space: psokit.Space) -> None:
        self.space, self.size = space, space.dimensions
        self.lower, self.upper = self._shares(space.lower), self._shares(space.upper)
        self.is_plain = not (space.levels.any() or space.conditions)
        self._categories = ~space.numeric
        self._logged = space.numeric & (space.levels > 0) & ~space.whole  # whole on a log scale

    def _shares(self, positions: psokit.Floats) -> psokit.Floats:
        return (positions - self.space.range_low) / self.space.span  # type: ignore[no-any-return]

    def positions(self, points: psokit.Floats) -> psokit.Floats:
        space = self.space
        return (space.range_low + points * space.span).clip(space.lower, space.upper)  # type: ignore[no-any-return]

    def points(self, positions: psokit.Floats) -> psokit.Floats:
        """With discrete values rounded, and with inactive variables in the middle."""
        if self.is_plain:
            return self._shares(positions)
        space, same = self.space, self.space.identities(positions)
        exact = np.where(space.whole, same, positions)
        exact[:, self._logged] = np.log(np.maximum(same[:, self._logged], 1))
        points = self._shares(exact)
        points[:, self._categories] = _CHOSEN * same[:, self._categories]
        is_active = space.active(positions)[:, space.owners]
        return np.where(is_active, points, 0.5 * space.numeric)

    def as_written(self, positions: psokit.Floats) -> psokit.Floats:
        """As `points`, but a number may lie beyond its bounds, or between its steps."""
        space = self.space
        is_number = space.numeric & space.active(positions)[:, space.owners]
        return np.where(is_number, self._shares(positions), self.points(positions))

    def rounded(self, points: psokit.Floats) -> psokit.Floats:
        """The points that these stand for, within the bounds."""
        points = np.minimum(np.maximum(points, self.lower), self.upper)
        return points if self.is_plain else self.points(self.positions(points))

    def numbers(self, point: psokit.Floats) -> psokit.Indices:
        """The coordinates of the numbers that are active at this point."""
        space = self.space
        return np.flatnonzero(
            space.numeric & space.active(self.positions(point[None]))[0, space.owners]
        )

    def stepped(self, point: psokit.Floats, count: int, rng: Generator) -> psokit.Floats:
        """Copies of a point, each with another value of one discrete variable."""
        space = self.space
        rows = np.tile(point, (count, 1))
        is_active = space.active(self.positions(point[None]))[0, space.owners]
        for row, column in zip(
            rows, rng.choice(np.flatnonzero(space.levels > 0), count), strict=True
        ):
            if not space.numeric[column]:
                row[column] = 1.0
            else:
                reach = rng.choice([-1, 1]) * rng.geometric(0.6) / space.levels[column]
                row[column] += reach if 0 <= row[column] + reach <= 1 else -reach
        # A variable that such a step brings to life has no value to keep.
        return np.where(is_active, rows, rng.random(rows.shape))


def latin_hypercube(count: int, size: int, rng: Generator) -> psokit.Floats:
    strata = rng.permuted(np.tile(np.arange(count), (size, 1)), axis=1).T
    return (strata + rng.random((count, size))) / count  # type: ignore[no-any-return]
