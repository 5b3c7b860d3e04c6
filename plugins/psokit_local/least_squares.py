"""The local search of a fit: SciPy's `least_squares`, with each Jacobian as one batch."""

from contextlib import suppress

import numpy as np

import psokit
from psokit_local.local_problem import Exhausted

_STEP = 1e-6  # of each coordinate's size: longer than usual, since a simulation has its own error
_AWFUL = 1e50  # a residual beyond this counts as unusable, since SciPy's products would overflow
_RETRIES = 3


def fit(task: psokit.Task, evaluate: psokit.Evaluate, origin: psokit.Floats) -> None:
    from scipy import optimize

    problem = _Residuals(task, evaluate, origin)
    with suppress(Exhausted):
        optimize.least_squares(
            problem.at,
            problem.first,
            problem.jacobian,
            problem.bounds,
            x_scale="jac",
            ftol=1e-14,
            xtol=1e-14,
            gtol=None,
            max_nfev=2**62,
        )


class _Residuals:
    """Functions of the continuous variables, in units of the search's reach."""

    def __init__(self, task: psokit.Task, evaluate: psokit.Evaluate, origin: psokit.Floats) -> None:
        self._task, self._evaluate, self._origin = task, evaluate, origin
        self._free = free = task.space.free(origin)
        extent = np.minimum(task.span, 1e3 * np.maximum(np.abs(origin), 1.0))
        self._unit = ((task.reach or 0.01) * extent)[free]
        # SciPy's first trust region grows with the start's distance from zero.
        self.first = np.full(len(free), len(free) ** -0.5)
        self.bounds = tuple(
            (end - origin)[free] / self._unit + self.first for end in (task.lower, task.upper)
        )
        self._latest = np.empty(0)  # the residuals at the point that SciPy last asked for
        self._size = 0.0  # of the first residuals, so that their unit does not matter

    def _point(self, at: psokit.Floats) -> psokit.Floats:
        point = self._origin.copy()
        point[self._free] += (at - self.first) * self._unit
        return point.clip(self._task.lower, self._task.upper)

    def at(self, at: psokit.Floats) -> psokit.Floats:
        residuals = self._residuals(self._point(at)[None])
        if not self._size:
            if residuals is None or not 0 < (size := float(np.linalg.norm(residuals))) < np.inf:
                raise Exhausted
            self._size = size
        if residuals is None or not (np.abs(residuals) < _AWFUL * self._size).all():
            return np.full(len(self._latest), np.nan)  # SciPy then takes a shorter step
        self._latest = residuals[0]
        return self._latest / self._size  # type: ignore[no-any-return]

    def jacobian(self, at: psokit.Floats) -> psokit.Floats:
        """SciPy asks for it right after the residuals at the same point."""

        def usable(points: psokit.Floats) -> psokit.Floats:
            if (residuals := self._residuals(points)) is None:
                raise Exhausted
            return residuals

        points, values, free = self._point(at)[None], self._latest[None], self._free
        (slopes,) = psokit.forward_slopes(usable, points, values, free, self._task.space, _STEP)
        slopes = slopes[:, free] * self._unit / self._size
        slopes[~(np.abs(slopes) < _AWFUL)] = 0.0
        if not slopes.any():
            raise Exhausted
        return slopes  # type: ignore[no-any-return]

    def _residuals(self, points: psokit.Floats) -> psokit.Floats | None:
        """None if no point is usable."""
        free, middle = self._free, self._task.range_low + self._task.span / 2
        if not np.isfinite(points).all():
            raise Exhausted
        for attempt in range(_RETRIES):
            trials = self._evaluate(points)
            if trials.residuals is not None or (trials.cost == np.inf).all():
                return trials.residuals
            # The cache has only the costs of known points, so ask for their neighbours.
            gap = np.spacing(np.abs(points)) * np.sign(middle - points + 1e-300) * 8**attempt
            points = points.copy()
            points[:, free] += gap[:, free]
        raise Exhausted
