"""Moving points to where they meet the constraints that have `keep_feasible`.

A point is projected onto the constraints that are linear, which is found out by trying them, and
by Newton's method onto other equalities. If it still breaks one, it is drawn towards an *anchor*,
a point that is known to meet them all. The same point is always repaired in the same way.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from copy import copy

import numpy as np
from numpy.random import Generator

from psokit.arrays import Floats, Mask
from psokit.errors import ConfigError
from psokit.problem import projection
from psokit.problem.checks import Check
from psokit.problem.differences import forward_slopes, secant_slopes
from psokit.problem.guard import Guard
from psokit.problem.rounding import rounding_units
from psokit.problem.space import Space

_ANCHORS = 32
_HALVINGS = 18  # of the logarithm of the way to an anchor
_NEWTON_STEPS = 25
_STEP = 1e-7  # of a difference, as a share of each coordinate's size
_MARGIN = 1e-14  # of the terms of an inequality, so that no rounding puts a point beyond it
_GENERATIONS = 400  # of the last attempt to find an anchor


class Repair:
    @np.errstate(all="ignore")
    def __init__(
        self, checks: Sequence[Check], space: Space, skips: bool, x0: Floats | None, rng: Generator
    ) -> None:
        self._space, self._is_real = space, space.levels == 0
        sample = self._sample(_ANCHORS, rng)
        self.guard = Guard(checks, space, skips, sample)
        values = self.guard.values(sample)  # if they are rounded, differences need longer steps
        units = rounding_units(values.reshape(1, -1)).reshape(values.shape)
        coarse = np.median(np.nan_to_num(units / np.abs(values)), axis=0).max()
        self._difference = max(_STEP, 3 * math.sqrt(coarse))
        self._matrix, self._is_linear = self._linear_part(sample)
        self._is_curved = bool((self.guard.limits.equality & ~self._is_linear).any())
        self._anchors = self._find_anchors(sample if x0 is None else np.vstack((x0, sample)), rng)

    @np.errstate(all="ignore")
    def __call__(self, points: Floats) -> None:
        """Repair positions that are within the bounds, in place."""
        if len(points) and (is_broken := self._project(points, self._is_curved)).any():
            points[is_broken] = self._draw_in(points[is_broken])

    def through(self, caller: Callable[[Callable[[], Floats]], Floats]) -> Repair:
        """A twin that hands each call of the constraints to `caller`."""
        twin, values = copy(self), self.guard.values
        twin.guard = copy(self.guard)
        vars(twin.guard)["values"] = lambda points: caller(lambda: values(points))
        return twin

    def allows(self, points: Floats) -> Mask:
        """Which of these positions need no repair."""
        return self.guard.allows(points)

    def excess(self, points: Floats) -> Floats:
        """The columns of `trials.excess` that are kept, at points that need not be allowed."""
        return self.guard.limits.excess(self.guard.values(points))

    def slopes(self, points: Floats) -> Floats:
        """Of `excess`: for each point, a row for each of its columns."""
        values, limits = self.guard.values(points), self.guard.limits
        rises = limits.equality | (values - limits.upper >= limits.lower - values)
        return np.where(rises, 1.0, -1.0)[:, :, None] * self._slopes(points, values, True)

    def _sample(self, count: int, rng: Generator) -> Floats:
        space = self._space
        return self._rounded(space.range_low + space.span * rng.random((count, space.dimensions)))

    def _rounded(self, points: Floats) -> Floats:
        space = self._space
        nearest = np.floor(points + 0.5).clip(space.lower + 0.5, space.upper - 0.5)
        return np.where(space.whole, nearest, points)

    def _linear_part(self, sample: Floats) -> tuple[Floats, Mask]:
        """The slopes in the numeric coordinates, and the columns that they explain everywhere."""
        space, values, base = self._space, self.guard.values, sample[0]
        is_numeric = self._is_real | space.whole
        is_low = base < space.range_low + space.span / 2
        far = self._rounded(np.where(is_low, space.range_high, space.range_low))
        columns = np.flatnonzero(is_numeric)
        matrix = secant_slopes(values, base[None], values(base[None]), columns, far[None])[0]
        rise = values(sample) - values(np.where(is_numeric, base, sample))
        error = np.abs(rise - (sample - base) @ matrix.T)
        terms = (np.abs(sample) + np.abs(base)) @ np.abs(matrix.T) + self.guard.sizes
        is_linear = (error <= 1e-10 * terms).all(axis=0)
        return matrix * is_linear[:, None], is_linear

    def _slopes(self, points: Floats, values: Floats, of_curves: bool) -> Floats:
        if not of_curves or self._is_linear.all():
            return np.broadcast_to(self._matrix, (len(points), *self._matrix.shape))
        columns = np.flatnonzero(self._is_real)
        step = self._difference
        local = forward_slopes(self.guard.values, points, values, columns, self._space, step)
        return np.where(self._is_linear[:, None], self._matrix, local)

    def _project(self, points: Floats, onto_curves: bool) -> Mask:
        """Move points in place. Returns which of them still break a constraint."""
        guard, whole = self.guard, self._space.whole
        counts = self._is_linear | onto_curves
        values = guard.values(points)
        for attempt in range(_NEWTON_STEPS if onto_curves else 4):
            is_off = guard.misses(values)[:, counts].any(axis=1)
            rows = np.flatnonzero(is_off & ~np.isnan(values[:, counts]).any(axis=1))
            if not len(rows):
                break
            most = projection.most_points(*self._matrix.shape)
            for block in np.array_split(rows, math.ceil(len(rows) / most)):
                moved = self._rounded(points[block])
                # Whole numbers move first, and the real ones make up for their rounding.
                if attempt == 0 and self._matrix[:, whole].any():
                    moved = self._count_out(moved, values[block])
                elif self._is_real.any():
                    slopes = self._slopes(moved, values[block], onto_curves) * self._is_real
                    margin = _MARGIN * (attempt != 3)  # the region may have no inside
                    moved = self._step(moved, values[block], slopes, margin)
                points[block] = np.where(np.isfinite(moved), moved, points[block])
            values[rows] = guard.values(points[rows])
        return np.asarray(guard.misses(values).any(axis=1))

    def _step(self, points: Floats, values: Floats, slopes: Floats, margin: float) -> Floats:
        space, limits = self._space, self.guard.limits
        terms = (np.abs(slopes) @ np.abs(points)[:, :, None])[:, :, 0] + np.abs(values)
        inside = np.minimum(np.nan_to_num(margin * terms), (limits.upper - limits.lower) / 4)
        changes = limits.lower - values + inside, limits.upper - values - inside
        low, high = space.lower + space.whole / 2, space.upper - space.whole / 2
        box = (low - points) / space.span, (high - points) / space.span
        steps = projection.shortest_steps(slopes * space.span, changes, box)
        return (points + steps * space.span).clip(low, high)  # type: ignore[no-any-return]

    def _count_out(self, points: Floats, values: Floats) -> Floats:
        """Project and round. Then add or take single units, for as long as that helps."""
        space, matrix = self._space, self._matrix
        exact = self._step(points, values, self._slopes(points, values, False), _MARGIN)
        moved = self._rounded(exact)
        values = values + (moved - points) @ matrix.T
        columns = np.tile(np.flatnonzero(space.whole), 2)
        units, rows = np.repeat([1.0, -1.0], len(columns) // 2), np.arange(len(points))
        for _ in columns:
            after = values[:, None] + (matrix[:, columns] * units).T
            misses = self.guard.misses(after)[:, :, self._is_linear].sum(axis=2)
            landing = moved[:, columns] + units
            helps = misses < self.guard.misses(values)[:, self._is_linear].sum(axis=1)[:, None]
            helps &= (space.lower[columns] < landing) & (landing < space.upper[columns])
            if not (any_helps := helps.any(axis=1)).any():
                break
            best = np.where(helps, np.abs(landing - exact[:, columns]), np.inf).argmin(axis=1)
            moved[rows, columns[best]] += units[best] * any_helps
            values[any_helps] = after[rows, best][any_helps]
        return moved

    def _draw_in(self, points: Floats) -> Floats:
        """Each point, moved towards its nearest anchor by little more than is needed."""
        space = self._space
        distances = [np.abs((points - each) / space.span).sum(axis=1) for each in self._anchors]
        anchors = self._anchors[np.argmin(distances, axis=0)]
        allowed, near, far = anchors.copy(), np.full(len(points), -36.0), np.zeros(len(points))
        for _ in range(_HALVINGS):
            middle = (near + far) / 2
            tried = points + np.exp(middle)[:, None] * (anchors - points)
            tried = np.where(np.isfinite(tried), tried, anchors).clip(space.lower, space.upper)
            is_allowed = self.guard.allows(tried)
            allowed[is_allowed] = tried[is_allowed]
            near, far = np.where(is_allowed, near, middle), np.where(is_allowed, middle, far)
        return allowed  # type: ignore[no-any-return]

    def _find_anchors(self, points: Floats, rng: Generator) -> Floats:
        """By ever costlier means: more points, projection onto everything, and a blind search."""
        is_broken = self._project(points, self._is_curved)
        if is_broken.any() and not (self._is_curved or self._is_linear.all()):
            points = np.vstack((points, self._sample(8 * _ANCHORS, rng)))
            is_broken = self._project(points, onto_curves=False)
            if np.count_nonzero(~is_broken) < 4:
                is_broken[:_ANCHORS] = self._project(points[:_ANCHORS], onto_curves=True)
        anchors = self._hunt(points, rng) if is_broken.all() else points[~is_broken][:_ANCHORS]
        # Nothing can be drawn towards a point on the edge, so they go inwards where they can.
        inner = (anchors + anchors.mean(axis=0)) / 2
        inner = inner.clip(self._space.lower, self._space.upper)
        return np.where(self.guard.allows(inner)[:, None], inner, anchors)

    def _hunt(self, points: Floats, rng: Generator) -> Floats:
        """Mutate the points that come nearest, which needs no slopes."""
        guard, space = self.guard, self._space
        misses = guard.misses(guard.values(points))
        for _ in range(_GENERATIONS):
            nearest = misses.sum(axis=1).argsort(kind="stable")[:_ANCHORS]
            points, misses = points[nearest], misses[nearest]
            if not misses[0].any():
                return points[~misses.any(axis=1)]  # type: ignore[no-any-return]
            is_changed = rng.random(points.shape) < 2 / space.dimensions
            lengths = space.span * 10 ** (-4 * rng.random((len(points), 1)) ** 2)
            fresh = points + is_changed * lengths * rng.standard_normal(points.shape)
            fresh = fresh.clip(space.lower, space.upper)
            points = np.vstack((fresh, points))  # first, so that they drift across a plateau
            misses = np.vstack((guard.misses(guard.values(fresh)), misses))
        raise ConfigError(
            f"no point was found within the bounds that meets {' and '.join(guard.labels)}, so the "
            "objective was never called. If there is such a point, give it as x0",
            "constraints",
        )
