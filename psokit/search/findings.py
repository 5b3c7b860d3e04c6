"""The points at which a run's searches have ended, and which of those are distinct optima.

Distances are shares of each range. Nothing here changes in place, so a snapshot needs no copy.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from psokit.arrays import Floats, Mask, Saved
from psokit.problem.space import Space
from psokit.search.status import Best

SAME = 1e-4
"""Points that are nearer to each other are one."""
NEAR = 3e-3
"""Within this distance of a better optimum, a point is taken for a part of it."""
_OF_COST, _OF_CURVATURE = 1e-10, 1e-10  # the second is the rise over 1e-5 of a range
_LEVEL = 0.95


@dataclass(frozen=True)
class Optimum:
    """A point at which a search has ended."""

    best: Best
    """Its trial."""
    is_confirmed: bool = False
    """Whether there is evidence that no point around it is better."""
    loose: Mask | None = None
    """If it lies in a flat valley, the coordinates that change along that."""
    start: Floats | None = None  # of a descent that came here from afar
    checks: int = 0
    is_wide: bool = False  # whether its floor is so level, as that of x⁴, that its place is vague

    @property
    def cost(self) -> float:
        return self.best.key[1]

    @property
    def position(self) -> Floats:
        assert self.best.position is not None
        return self.best.position


def units(space: Space, position: Floats) -> Floats:
    """Each range, unless it is so vast that it stands for none."""
    return np.minimum(space.span, 1e3 * np.maximum(np.abs(position), 1.0))  # type: ignore[no-any-return]


def gaps(space: Space, position: Floats, others: list[Floats]) -> Floats:
    """A row for each of the others, with +inf wherever a discrete variable has another value."""
    places = space.identities(np.array([position, *others]))
    apart = np.abs(places[1:] - places[0]) / units(space, position)
    return np.where((space.levels > 0) & (apart > 0), np.inf, apart)


@dataclass(frozen=True)
class Findings:
    points: tuple[Optimum, ...] = ()
    """From best to worst."""
    curvatures: tuple[float, ...] = ()
    """What each of the latest descents gained, over the square of its length."""
    effort: int = 0
    freedom: int = 0
    """In a fit, by how many the residuals outnumber the continuous coordinates."""

    @cached_property
    def _curvature(self) -> float:
        # A low one, since steep walls say nothing about the floor.
        return sorted(self.curvatures or [0.0])[len(self.curvatures) // 4]

    def tolerance(self, cost: float) -> float:
        """The difference from this cost that counts as none."""
        return _OF_COST * abs(cost) + _OF_CURVATURE * self._curvature

    def limit(self, cost: float, widening: float = 1.0) -> float:
        """The highest cost that is as good as this one.

        In a fit, that is the limit of the F test which also bounds a parameter's interval.
        """
        limit = cost + self.tolerance(cost)
        if self.freedom > 0:
            from scipy.special import fdtri

            limit += cost * float(fdtri(1, self.freedom, _LEVEL)) * widening**2 / self.freedom
        return limit

    def share_a_valley(self, space: Space, one: Optimum, other: Optimum) -> bool:
        """Whether one flat valley may hold both. It may bend, so only fixed coordinates count."""
        masks = [each.loose for each in (one, other) if each.loose is not None]
        if not masks or abs(one.cost - other.cost) > self.tolerance(one.cost):
            return False
        (apart,) = gaps(space, one.position, [other.position])
        return bool(((apart <= NEAR) | np.any(masks, axis=0)).all())

    def distinct(self, space: Space, answer: Best) -> list[Optimum]:
        """The answer, and then each confirmed optimum that repeats none before it."""
        rows = [Optimum(answer)]
        for point in (each for each in self.points if each.is_confirmed):
            apart = gaps(space, point.position, [row.position for row in rows]).max(axis=1)
            tolerance = self.tolerance(point.cost)
            behind = point.cost - np.array([row.cost for row in rows])
            is_same = apart <= np.where((behind > tolerance) | point.is_wide, NEAR, SAME)
            is_same |= (apart <= NEAR) & [row.is_wide or not row.is_confirmed for row in rows]
            if point.loose is not None:
                is_same |= [self.share_a_valley(space, row, point) for row in rows]
            if is_same[0] and behind[0] <= tolerance and rows[0].loose is None:
                rows[0] = replace(point, best=answer)
            # A flat stretch that is worse than the best may be a mere shelf.
            is_shelf = point.loose is not None and point.cost > self.limit(answer.key[1])
            if not (is_same.any() or is_shelf or behind[0] < 0):
                rows.append(point)
        return rows

    def save(self) -> Saved:
        # As plain lists, since each array would be a member of the archive.
        points = [_listed(vars(each)) | {"best": _listed(vars(each.best))} for each in self.points]
        own = {key: getattr(self, key) for key in ("curvatures", "effort", "freedom")}
        return own | {"points": points}

    @classmethod
    def load(cls, saved: Saved | None) -> Findings:
        if saved is None:
            return cls()
        points = (
            replace(Optimum(**_arrays(each)), best=Best.load(_arrays(each["best"])))
            for each in saved["points"]
        )
        return replace(cls(**saved), points=(*points,), curvatures=(*saved["curvatures"],))


def _listed(fields: Saved) -> Saved:
    return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in fields.items()}


def _arrays(fields: Saved) -> Saved:
    return {k: np.array(v) if isinstance(v, list) and k != "key" else v for k, v in fields.items()}


def is_sound(best: Best) -> bool:
    """Whether it is feasible, and has a finite cost."""
    return best.key[0] == 0 and math.isfinite(best.key[1])
