"""A *landscape* is a model of the cost and the constraints in one region, to be searched freely."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from numpy.random import Generator

import psokit
from psokit_models.constrained import constrained_minimum
from psokit_models.cube import Cube
from psokit_models.gaussian import Predict
from psokit_models.region import Region

_PARTICLES, _ITERATIONS = 32, 6
_INERTIA, _PULL = 0.5, 1.5
_SAMPLES = 30
_SLACK = 1e-6  # a predicted violation that is only SLSQP's tolerance


class Landscape:
    """`known` holds the nearest trials, the centre first, and `extent` is their typical distance.

    `predict` gives the cost and then each excess. `allows` says where evaluations will not fail.
    `worth` turns weights of the predicted excesses into those of the user's constraints.
    """

    def __init__(
        self,
        cube: Cube,
        region: Region,
        known: psokit.Floats,
        predict: Predict,
        allows: Callable[[psokit.Floats], psokit.Mask],
        extent: float,
        equality: psokit.Mask,
        worth: Callable[[psokit.Floats], psokit.Floats],
    ) -> None:
        self._cube, self._known, self._centre = cube, known, known[0]
        self._predict, self._allows, self._equality = predict, allows, equality
        self._region, self._radius = region, region.radius
        self._inverse = np.linalg.inv(region.axes)
        self._unit = min(region.radius, extent)  # a length over which the model has detail
        self.numbers = cube.numbers(self._centre)
        self._worth = worth
        # What is known once a step has been found:
        self.multipliers = np.zeros(0)  # of the predicted excesses
        self.weights = np.zeros(0)  # what a unit of each constraint's excess is worth in cost
        self.pressed = 0  # the constraints and bounds that the step presses on

    def lengths(self, points: psokit.Floats) -> psokit.Floats:
        """How far out each point lies, as a share of the radius, by its numbers alone."""
        offsets = (points - self._centre) * self._cube.space.numeric
        return np.linalg.norm(offsets @ self._inverse, axis=1) / self._radius  # type: ignore[no-any-return]

    def with_lengths(
        self, points: psokit.Floats, factor: float
    ) -> Iterator[tuple[psokit.Floats, float]]:
        return zip(points, (factor * self.lengths(points).clip(1e-9)).tolist(), strict=True)

    def _inside(self, points: psokit.Floats) -> psokit.Floats:
        shrinkage = np.where(
            self._cube.space.numeric, np.maximum(self.lengths(points), 1)[:, None], 1
        )
        return self._centre + (points - self._centre) / shrinkage  # type: ignore[no-any-return]

    def _judged(self, points: psokit.Floats) -> tuple[psokit.Floats, psokit.Floats]:
        """The predicted cost and violation."""
        predicted = self._predict(points)
        excess = np.where(self._equality, np.abs(predicted[:, 1:]), predicted[:, 1:])
        violation = np.maximum(excess, 0).sum(axis=1)
        return predicted[:, 0], np.where(self._allows(points), violation, np.inf)

    def hessian(self) -> psokit.Floats:
        """That of the cost, or of the Lagrangian if a step has pressed on constraints."""
        is_pressed = self.multipliers.any()
        return (self._derivatives(self.multipliers) if is_pressed else self._of_cost)[1]

    @cached_property
    def _of_cost(self) -> tuple[psokit.Floats, psokit.Floats]:
        return self._derivatives(np.zeros(0))

    def _derivatives(self, multipliers: psokit.Floats) -> tuple[psokit.Floats, psokit.Floats]:
        """The gradient and Hessian in the active numbers, by differences of the model."""
        count, columns = len(self.numbers), self.numbers
        own = 0.1 * self._unit * self._region.axes_of(columns)
        # Pairs take most of the time, and a step between 0 and 1 gains nothing from them.
        has_more = ~self._cube.space.bits[columns]
        first, second = np.nonzero(np.triu(np.outer(has_more, has_more), 1))
        steps = np.zeros((1 + 2 * count + len(first), self._cube.size))
        steps[1:, columns] = np.vstack((own, -own, own[first] + own[second]))
        table = self._predict(self._centre + steps)
        costs = table[:, 0] + table[:, 1 : 1 + len(multipliers)] @ multipliers
        ahead, behind, across = np.split(costs[1:] - costs[0], [count, 2 * count])
        hessian = np.diag(ahead + behind)
        hessian[first, second] = hessian[second, first] = across - ahead[first] - ahead[second]
        back = np.linalg.inv(own)
        return back @ (ahead - behind) / 2, back @ hessian @ back.T

    def _newton_steps(self, count: int) -> psokit.Floats:
        """Damped by ever more. A coordinate that presses on a wall stays there."""
        (gradient, hessian), cube, here = self._of_cost, self._cube, self._centre[self.numbers]
        walls = np.where(gradient > 0, cube.lower[self.numbers], cube.upper[self.numbers])
        free = np.flatnonzero(np.abs(here - walls) > 1e-12)
        columns, points = self.numbers[free], np.tile(self._centre, (count, 1))
        if gradient[free].any():
            own = self._region.axes_of(columns)
            bends, directions = np.linalg.eigh(own @ hessian[np.ix_(free, free)] @ own.T)
            slopes = directions.T @ own @ gradient[free]
            dampings = np.linalg.norm(slopes) / self._radius * np.geomspace(1e-4, 30, count)
            dampings[0] *= 1e-8
            steps = slopes / (bends - min(bends[0], 0) + dampings[:, None])
            points[:, columns] -= steps @ directions.T @ own
        return points

    def _around(self, count: int, reach: psokit.Floats | float, rng: Generator) -> psokit.Floats:
        """Random points at these shares of the radius. Some have a discrete value changed."""
        cube = self._cube
        steps = rng.standard_normal((count, cube.size))
        steps *= reach * self._radius / np.linalg.norm(steps, axis=1, keepdims=True)
        points = self._centre + steps @ self._region.axes * cube.space.numeric
        if not cube.is_plain:
            points[::2] += cube.stepped(self._centre, len(points[::2]), rng) - self._centre
        return points  # type: ignore[no-any-return]

    def steps(self, out: psokit.Floats, rng: Generator, flies: bool = True) -> psokit.Floats:
        """The lowest point in the region, unless it is as good as known.

        Unless a swarm `flies`, SLSQP alone looks for it, from the centre.
        """
        lowest = self._lowest(rng) if flies else self._centre
        if len(self._equality):
            lowest = self._on_constraints(lowest, rng)
        known, pending = (
            np.linalg.norm((each - lowest) @ self._inverse, axis=1).min(initial=np.inf)
            for each in (self._known, out)
        )
        least = self._unit * (1e-8 if len(self._equality) else 1e-4)  # a limit is met exactly
        is_new = known > least and pending > 0.1 * known
        return lowest[None][: int(is_new)]

    def _lowest(self, rng: Generator) -> psokit.Floats:
        """The best point that a swarm finds. Half of it starts at Newton steps."""
        cube, half = self._cube, _PARTICLES // 2
        scattered = self._around(half, rng.random((half, 1)), rng)
        position = np.vstack((self._inside(self._newton_steps(half)), scattered))
        best = cube.rounded(position)
        velocity, (cost, violation) = np.zeros_like(position), self._judged(best)
        for _ in range(_ITERATIONS):
            own, social = _PULL * rng.random((2, _PARTICLES, 1))
            leader = best[psokit.best_first(cost, violation)[0]]
            velocity = _INERTIA * velocity + own * (best - position) + social * (leader - position)
            position = self._inside(position + velocity)
            new_cost, new_violation = self._judged(points := cube.rounded(position))
            gains = np.where(new_violation == violation, new_cost < cost, new_violation < violation)
            best[gains], cost[gains] = points[gains], new_cost[gains]
            violation[gains] = new_violation[gains]
        return best[psokit.best_first(cost, violation)[0]]  # type: ignore[no-any-return]

    def _on_constraints(self, start: psokit.Floats, rng: Generator) -> psokit.Floats:
        """The model's own optimum, which a swarm finds too roughly where constraints meet."""
        cube, columns = self._cube, self._cube.numbers(start)
        smooth = columns[cube.space.levels[columns] == 0]
        starts = [start]
        if len(smooth) < len(columns):  # whole numbers are rounded from where they would be best
            steps = rng.uniform(-0.5, 0.5, cube.size) / np.maximum(cube.space.levels, 1)
            relaxed = self._solved(start, columns) + steps * cube.space.whole
            starts.append(cube.rounded(relaxed[None])[0])
        points = cube.rounded(np.array([*(self._solved(each, smooth) for each in starts), start]))
        if start is self._centre and self._allows(points[:1]):  # even if it is a little infeasible
            return points[0]  # type: ignore[no-any-return]
        cost, violation = self._judged(points)
        return points[psokit.best_first(cost, np.maximum(violation, _SLACK))[0]]  # type: ignore[no-any-return]

    def _solved(self, start: psokit.Floats, columns: psokit.Indices) -> psokit.Floats:
        """The best point in the region that differs from `start` only in these coordinates."""
        if not len(columns):
            return start
        room = max(1.0, 1.2 * self.lengths(start[None]).item() * (not self._cube.is_plain))

        def moved(steps: psokit.Floats) -> psokit.Floats:
            points = np.tile(start, (len(steps), 1))
            points[:, columns] += self._unit * steps
            return points

        def functions(steps: psokit.Floats) -> psokit.Floats:
            points = moved(steps)
            return np.column_stack((self._predict(points), self.lengths(points) ** 2 - room**2))

        cube, equality = self._cube, np.append(self._equality, False)
        lower, upper = ((end - start)[columns] / self._unit for end in (cube.lower, cube.upper))
        found = constrained_minimum(functions, equality, lower, upper, start is not self._centre)
        point, self.weights = moved(found.point[None]), self._worth(found.weights)
        self.multipliers = found.multipliers[:-1]
        on_walls = np.minimum(point - cube.lower, cube.upper - point)[0, columns] < 1e-9
        self.pressed = int(np.count_nonzero(self.multipliers) + on_walls.sum())
        return point[0] if self.lengths(point).item() < 1.5 * room else start

    def probes(
        self, out: psokit.Floats, around: psokit.Floats | None, rng: Generator
    ) -> psokit.Floats:
        """Random points, in order of the rank of their prediction plus that of their novelty.

        They lie near the centre, or near the point `around`, and away from those that are `out`.
        """
        points = self._around(_SAMPLES, 0.7 * 0.5 ** rng.random((_SAMPLES, 1)), rng)
        if around is not None:
            points += (around - self._centre) * self._cube.space.numeric
        return self._in_order(points, out)

    def probes_of(self, rival: psokit.Floats, out: psokit.Floats, rng: Generator) -> psokit.Floats:
        """As `probes`, but widely around a point of other categories, which they keep."""
        steps = 0.2 * rng.standard_normal((_SAMPLES, self._cube.size))
        return self._in_order(rival + steps * self._cube.space.numeric, out)

    def _in_order(self, points: psokit.Floats, out: psokit.Floats) -> psokit.Floats:
        from scipy.spatial.distance import cdist

        points = self._cube.rounded(points)
        cost, violation = self._judged(points)
        gaps = cdist(points @ self._inverse, np.vstack((self._known, out)) @ self._inverse)
        promise = psokit.best_first(cost, violation).argsort()
        ranks = promise + 0.7 * (-gaps.min(axis=1)).argsort().argsort()
        return points[np.lexsort((ranks, np.isinf(violation)))]
