"""The local search of a fit: SciPy's `least_squares`, with each Jacobian as one batch."""

from contextlib import suppress

import numpy as np

import psokit
from psokit_local.local_problem import Exhausted
from psokit_local.steps import TRIES, are_too_short, resolving_steps

_STEP = 1e-6  # of each coordinate's size: longer than usual, since a simulation has its own error
_AWFUL = 1e50  # a residual beyond this counts as unusable, since SciPy's products would overflow
_RETRIES = 3
# Smooth residuals miss their slopes by less than this share, and by this much more for each step.
_OFF, _BENT = 1e-3, 1e-5


def fit(task: psokit.Task, evaluate: psokit.Evaluate, origin: psokit.Floats) -> None:
    from scipy import optimize

    problem = _Residuals(task, evaluate, origin)

    def descend() -> None:
        tolerances = {"ftol": 1e-14, "xtol": 1e-14, "gtol": None, "max_nfev": 2**62}
        functions = problem.at, problem.first, problem.jacobian
        optimize.least_squares(*functions, problem.bounds, x_scale="jac", **tolerances)

    with suppress(Exhausted):
        try:
            descend()
        except _Rounded:  # SciPy's trust region has shrunk for nothing
            problem.recentre()
            descend()


class _Rounded(Exception):
    """The residuals have proved coarser than their digits show."""


class _Residuals:
    """Functions of the continuous variables, in units of the search's reach."""

    def __init__(self, task: psokit.Task, evaluate: psokit.Evaluate, origin: psokit.Floats) -> None:
        self._task, self._evaluate, self._origin = task, evaluate, origin
        self._free = free = task.space.free(origin)
        extent = np.minimum(task.span, 1e3 * np.maximum(np.abs(origin), 1.0))
        self._unit = ((task.reach or 0.01) * extent)[free]
        # SciPy's first trust region grows with the start's distance from zero.
        self.first = np.full(len(free), len(free) ** -0.5)
        self._latest = np.empty(0)  # the residuals at the point that SciPy last asked for
        self._size = 0.0  # of the first residuals, so that their unit does not matter
        self._step = np.full(len(origin), _STEP)
        self._lengths = 0.1 * extent
        self._hidden = 0.0  # the norm of any rounding that the digits do not show
        self._is_exact = self._is_checked = False  # by the digits, and by a further point
        self._linear: tuple[psokit.Floats, ...] = ()  # a point, and its residuals, steps and rises

    @property
    def bounds(self) -> tuple[psokit.Floats, ...]:
        ends = self._task.lower, self._task.upper
        return tuple((end - self._origin)[self._free] / self._unit + self.first for end in ends)

    def recentre(self) -> None:
        """Make the point of the latest Jacobian the origin."""
        self._origin = self._linear[0]

    def _point(self, at: psokit.Floats) -> psokit.Floats:
        point = self._origin.copy()
        point[self._free] += (at - self.first) * self._unit
        return point.clip(self._task.lower, self._task.upper)

    def at(self, at: psokit.Floats) -> psokit.Floats:
        residuals = self._residuals((point := self._point(at))[None])
        if not self._size:
            if residuals is None or not 0 < (size := float(np.linalg.norm(residuals))) < np.inf:
                raise Exhausted
            self._size = size
        if residuals is None or not (np.abs(residuals) < _AWFUL * self._size).all():
            return np.full(len(self._latest), np.nan)  # SciPy then takes a shorter step
        self._latest = residuals[0]
        if self._linear and self._is_exact and not (self._hidden or self._is_checked):
            self._check_slopes(point)
        return self._latest / self._size  # type: ignore[no-any-return]

    def _check_slopes(self, point: psokit.Floats) -> None:
        """Weights hide the digits. If a step fails by more than curvature explains, one further
        point beside the centre shows any rounding."""
        centre, before, steps, rises = self._linear
        moves, size = (point - centre)[self._free] / steps, np.linalg.norm(rises)
        length = max(np.abs(moves).max(), 1.0)
        miss = np.linalg.norm(self._latest - before - rises @ moves) / length
        has_gained = self._latest @ self._latest < before @ before
        if has_gained or miss < (_OFF + _BENT * length) * size:
            return
        self._is_checked, probe = True, centre + 0.6 * (point - centre) / length
        if (beside := self._residuals(probe[None])) is not None:
            miss = np.linalg.norm(beside[0] - before - rises @ moves * (0.6 / length))
            if _OFF * size < miss < np.inf:
                self._hidden = float(miss)
                self._adapt(self._hidden)
                raise _Rounded

    def _adapt(self, rounding: float) -> bool:
        """Fit the steps to this norm of the rounding. Returns whether they were far too short."""
        centre, _, steps, rises = self._linear
        sizes = self._task.space.sizes(centre)[self._free]
        lengths = np.maximum(sizes, self._lengths[self._free])
        wanted = resolving_steps(steps, np.linalg.norm(rises, axis=0) / rounding, lengths)
        self._step[self._free] = np.maximum(wanted / sizes, _STEP)
        return are_too_short(steps, wanted)

    def jacobian(self, at: psokit.Floats) -> psokit.Floats:
        """SciPy asks for it right after the residuals at the same point."""

        def usable(points: psokit.Floats) -> psokit.Floats:
            if (residuals := self._residuals(points)) is None:
                raise Exhausted
            is_marked = psokit.outliers(np.abs(np.vstack((self._latest, residuals))).max(axis=1))
            residuals = np.where(is_marked[1:, None], np.nan, residuals)
            if not self._is_exact:
                units.append(psokit.residual_rounding(np.vstack((values, residuals))))
            return residuals

        points, values, free = self._point(at)[None], self._latest[None], self._free
        space, units = self._task.space, [0.0]
        for _ in range(TRIES):
            slopes = psokit.forward_slopes(usable, points, values, free, space, self._step)
            slopes, steps = slopes[0][:, free], (self._step * space.sizes(points[0]))[free]
            self._linear = points[0], self._latest, steps, slopes * steps
            shown, self._is_exact = units[-1] * values.size**0.5, not units[-1]
            if not slopes.any():  # longer steps may show no digits
                self._hidden = shown
            self._step[:] = _STEP
            if not ((rounding := shown or self._hidden) and self._adapt(rounding)):
                break
        slopes = slopes * self._unit / self._size
        slopes[~(np.abs(slopes) < _AWFUL)] = 0.0
        if not slopes.any():
            raise Exhausted
        return slopes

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
