"""Following the profile of one variable in one direction, until the cost has risen far enough.

At each value, damped Gauss-Newton steps refit the other variables. A point's *height* is the square
root of its rise in cost, as a share of that at the limit. It is nearly linear in the value, so
the secant method finds where it is 1.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from psokit import Floats, Saved, Space
from psokit_fitting.linear import LEAST_DAMPING, Linear
from psokit_fitting.steps import lengths_at

_AT_LIMIT = 0.01  # of the height: the secant does the rest
_NARROW = 1e-3  # of the distance: a bracket that ends the search
_GROWTH, _STRIDE = 4.0, 0.125  # of the distance and of the range: the most that one step adds
_FAR = 1e5  # lengths, beyond which a variable with no bound counts as open
_MOST_STEPS = 60  # of one refit
_DOUBTS = 3  # points in a row inside, after which the one outside is refitted from nearer by


@dataclass
class Refit:
    """A descent in all continuous variables but the one that is held."""

    column: int | None
    value: float
    position: Floats
    """To be evaluated next."""
    best: Linear | None = None
    damping: float = LEAST_DAMPING
    steps: int = 0

    def learn(self, space: Space, model: Linear | None, goal: float, error: float) -> float | str:
        """The least cost, once it is known within `error` or is clearly not `goal`.

        Otherwise it is "failure", "constraint", or "" to go on. `goal` is NaN if there is none.
        """
        best, column, self.steps = self.best, self.column, self.steps + 1
        has_gained = model and not (best and self._merit(space, best) <= self._merit(space, model))
        if (best := model if has_gained else best) is None:
            return "failure"
        is_whole = column is not None and space.levels[column]
        is_moved = is_whole and abs(best.position[column] - self.value) > 1e-9  # by a repair
        if is_moved or (full := best.best(space, column, self.value)) is None:
            return "constraint"
        self.best, margin = best, min(abs(full[1] - goal), abs(best.cost - goal))
        error = float(np.fmax(error, 0.05 * margin))
        if abs(best.cost - full[1]) <= error and self._miss(space, best) ** 2 <= error:
            return full[1]

        scales = best.scales(space)
        longest = (
            math.inf if has_gained else np.linalg.norm((self.position - best.position) * scales) / 3
        )
        self.damping = max(self.damping / (30 if has_gained else 1), LEAST_DAMPING)
        while True:
            self.position, cost = best.best(space, column, self.value, self.damping) or full
            if np.linalg.norm((self.position - best.position) * scales) <= longest:
                break
            if (damping := self.damping * 3) > 1e6:  # the constraints allow no shorter step
                move = self.position - best.position
                self.position = best.position + move * (longest / np.linalg.norm(move * scales))
                self.damping = 1.0
                break
            self.damping = damping
        is_stuck = not has_gained and abs(best.cost - cost) < error / 10
        if not (is_stuck or self.steps >= _MOST_STEPS):
            return ""
        return best.cost if self._miss(space, best) ** 2 <= error else "constraint"

    def _miss(self, space: Space, model: Linear) -> float:
        """A repair may have moved the variable that is held."""
        if (column := self.column) is None:
            return model.distance(space)
        off = abs(model.position[column] - self.value) * model.scales(space)[column]
        return model.distance(space) + float(off)

    def _merit(self, space: Space, model: Linear) -> float:
        return math.sqrt(model.cost) + 3 * self._miss(space, model)


@dataclass
class Side:
    column: int
    sign: int
    rise: float
    """Of the cost, at the limit."""
    inner: Linear
    """The fit at the furthest value that is inside."""
    points: list[list[float]]
    """The value and the height of each refit, beginning with the best point."""
    inside: float
    outside: float = math.nan
    """The nearest value that is beyond the limit, or that `wall` forbids."""
    wall: str = ""
    doubts: int = 0
    refit: Refit | None = None
    """None once it has ended."""
    end: str = "budget"
    """Or "bound", "far", "failure", "constraint", or "" at a limit that the data set."""
    limit: float = math.nan

    def take(self, space: Space, outcome: float | str, least: float) -> None:
        """Note how its refit has ended, and begin the next."""
        assert self.refit is not None
        value, model = self.refit.value, self.refit.best
        if isinstance(outcome, str) or model is None:
            self.outside, self.wall = value, str(outcome)
            self.go_to(space, (self.inside + value) / 2)
            return
        height = math.sqrt(max(outcome - least, 0.0) / self.rise)
        before, lower = next(point for point in self.points[::-1] if point[0] != value)
        self.points = [point for point in self.points if point[0] != value] + [[value, height]]
        if height > 1:
            self.outside, self.wall, self.doubts = value, "", 0
        else:
            self.inside, self.inner, self.doubts = value, model, self.doubts + 1
            self.outside = math.nan if value == self.outside else self.outside
        slope, origin = (height - lower) / (value - before), self.points[0][0]
        aim = value + (1 - height) / slope if slope * self.sign > 0 else math.inf * self.sign
        is_between = (
            self.sign * self.inside <= self.sign * aim and not self.sign * (aim - self.outside) >= 0
        )
        is_near = is_between and abs(aim - value) < 3 * _AT_LIMIT * abs(value - origin)
        is_near = is_near and space.lower[self.column] <= aim <= space.upper[self.column]
        if (
            abs(height - 1) < _AT_LIMIT
            and is_near
            and not space.levels[self.column]
            and not self.wall
        ):
            self._finish("", aim)
        elif math.isnan(self.outside):
            gone, span = abs(value - origin), space.span[self.column]
            most = min(_GROWTH * gone, gone + max(_STRIDE * span, _GROWTH * (gone - span)))
            self.go_to(space, origin + self.sign * min(abs(aim - origin), most))
        elif is_between:
            self.go_to(space, aim)
        elif self.doubts == _DOUBTS and not self.wall:
            self.go_to(space, self.outside)
        else:
            self.go_to(space, (self.inside + self.outside) / 2)

    def go_to(self, space: Space, value: float) -> None:
        """Begin a refit at about this value, or end if there is no room for one."""
        column, inside, origin = self.column, self.inside, self.points[0][0]
        value = min(max(value, space.lower[column]), space.upper[column])
        length = lengths_at(space, np.full(space.dimensions, origin))[column]
        least = _NARROW * abs(inside - origin) + 1e-9 * space.sizes(self.inner.position)[column]
        if space.levels[column]:
            value = self._whole(space, value)
        if abs(self.outside - inside) <= least or (
            value == inside and self.outside == self.outside
        ):
            self._finish(self.wall, inside)
        elif value == inside or abs(inside - origin) > _FAR * length:
            self._finish("bound" if value == inside else "far", inside)
        elif start := self.inner.best(space, column, value):
            self.refit = Refit(column, value, start[0])
        elif abs(value - inside) <= least or space.levels[column]:
            self._finish("constraint", inside)
        else:
            self.go_to(space, (inside + value) / 2)

    def _whole(self, space: Space, value: float) -> float:
        """The nearest value of an integer between `inside` and `outside`, or else `inside`."""
        is_log, sign = not space.whole[self.column], self.sign
        numbers = np.array(
            [self.inside, value, self.outside, space.lower[self.column], space.upper[self.column]]
        )
        inside, wanted, outside, low, high = np.exp(numbers) if is_log else numbers
        inside, last = round(inside), np.round(high - 0.5 if sign > 0 else low + 0.5)
        room = np.fmin(sign * (last - inside), sign * (np.round(outside) - inside) - 1)
        if not (count := min(max(round(sign * (wanted - inside)), 1), room)):
            return self.inside
        return math.log(inside + sign * count) if is_log else float(inside + sign * count)

    def _finish(self, end: str, limit: float) -> None:
        self.refit, self.end, self.limit = None, end, limit


def saved(value: Any) -> Any:
    """A side, a refit or a model as a checkpoint holds it."""
    if isinstance(value, Side | Refit | Linear):
        return {key: saved(each) for key, each in vars(value).items()}
    return value


def loaded_refit(state: Saved) -> Refit:
    return replace(Refit(**state), best=state["best"] and Linear(**state["best"]))


def loaded_side(state: Saved) -> Side:
    refit = state["refit"] and loaded_refit(state["refit"])
    return replace(Side(**state), inner=Linear(**state["inner"]), refit=refit)
