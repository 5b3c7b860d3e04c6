"""Choosing the trials that lie nearest the centre, and having a model fitted to them."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

import psokit
from psokit_models.cube import Cube
from psokit_models.failing import wall_between
from psokit_models.gaussian import FIRST_SETTINGS, Fit, Process
from psokit_models.landscape import Landscape
from psokit_models.linear import linear_first
from psokit_models.region import Region

OwnModel = Callable[[psokit.Floats, psokit.Floats], Callable[[psokit.Floats], ArrayLike]]

_MOST_NEIGHBOURS = 300
_FURTHEST = 5.0  # ranges beyond the space, from where a trial says nothing about it
_NARROW = 1e-9  # of a constraint's typical size: SLSQP cannot tell the sides of such a band apart


class Aim(NamedTuple):
    """Of several objectives, the one to lower, and a cost that each other may not exceed."""

    objective: int
    caps: psokit.Floats


class Fitter:
    """It remembers the settings that suited the last model, and how far to keep from each limit."""

    def __init__(
        self, cube: Cube, outside: psokit.Trials | None, model: OwnModel | None, rng: Generator
    ) -> None:
        self._cube, self._model, self._rng = cube, model, rng
        self.outside = outside and _instructive(outside, cube)
        """Trials from beyond the space. Only the models see them, so none is ever a centre."""
        self._settings = np.tile(FIRST_SETTINGS, (2, 1))  # for the cost, and for the constraints
        self._margins = np.zeros(1)

    def note(self, step: psokit.Trials) -> None:
        """Aim further inside any constraints that a step broke, and else less far."""
        if 0 < step.violation.item() < math.inf:
            excess, equality, _ = _limits(step)
            before = np.resize(self._margins, len(equality))
            self._margins = np.maximum(0.5 * before, np.where(equality, 0.0, excess[0]))
        else:
            self._margins = 0.2 * self._margins

    def landscape(
        self,
        trials: psokit.Trials,
        points: psokit.Floats,
        centre: int,
        region: Region,
        is_noisy: bool,
        effort: int,
        aim: Aim | None = None,
    ) -> Landscape:
        """`points` are the trials' own, and `centre` is a row of them.

        `effort` says how long to look for better settings.
        """
        from scipy.spatial.distance import cdist

        inside = len(points)
        if self.outside:
            trials = psokit.Trials.join([trials, self.outside])
            points = np.vstack((points, self._cube.as_written(self.outside.position)))
        size, here, inverse = self._cube.size, points[centre], np.linalg.inv(region.axes)
        offsets = (points - here) @ inverse
        distances = np.linalg.norm(offsets, axis=1)
        distances[centre] = -1.0
        order, (excess, equality, owners) = distances.argsort(), _limits(trials)
        cost = trials.cost
        if is_noisy or aim is not None:
            excess = excess + np.resize(self._margins, len(equality)) * ~equality
        if aim is not None:
            costs, capped = trials.costs, np.isfinite(aim.caps)
            cost, excess = (
                costs[:, aim.objective],
                np.hstack((excess, costs[:, capped] - aim.caps[capped])),
            )
            equality = np.append(equality, ~capped[capped])
        is_usable = np.isfinite(cost) & np.isfinite(excess).all(axis=1)
        terms = (size + 1) * (size + 2) / 2  # of a quadratic
        count = int(np.clip(0.4 * len(points), 1.4 * terms, 2.2 * terms)) + 2 * size
        count = min(max(count, 150 * is_noisy), _MOST_NEIGHBOURS)
        has_cost = is_usable | (np.arange(len(points)) >= inside)  # they may lack only excesses
        near, constrained = (order[mask[order]][:count] for mask in (has_cost, is_usable))
        extent = math.sqrt((distances[near[1:]] ** 2).mean()) or 1.0

        def fitted(values: psokit.Floats, near: psokit.Indices, are_excesses: bool) -> Fit:
            if self._model is not None:
                return _fitted_by(self._model, offsets[near] / extent, values)
            process = Process(
                offsets[near[1:]] / extent, region.axes, values, are_excesses, is_noisy
            )
            tries = int(np.clip(600 / len(near), 2, 12)) * effort
            return process.fit(self._settings[int(are_excesses)], tries, self._rng)

        fits = [fitted(cost[near, None], near, False)]
        if excess.shape[1]:
            others = partial(fitted, near=constrained, are_excesses=True)
            fits.append(linear_first(offsets[constrained] / extent, excess[constrained], others))
        models, units = [fit.predict for fit in fits], np.concatenate([fit.units for fit in fits])

        order = order[order < inside]
        around = order[: 2 * count]
        has_failed = ~is_usable[around]
        if wall := wall_between(offsets[around] / extent, has_failed):
            models, equality = [*models, wall], np.append(equality, False)

        def predict(others: psokit.Floats) -> psokit.Floats:
            scaled = (others - here) @ inverse / extent
            return np.concatenate([model(scaled) for model in models], axis=1)

        def allows(others: psokit.Floats) -> psokit.Mask:
            """Where no plane parts them, a point is taken to fail if the nearest trial did."""
            if wall or not has_failed.any():
                return np.ones(len(others), dtype=bool)
            nearest = cdist((others - here) @ inverse, offsets[around]).argmin(axis=1)
            return ~has_failed.take(nearest)  # type: ignore[no-any-return]

        def worth(weights: psokit.Floats) -> psokit.Floats:
            own = np.zeros(trials.excess.shape[1])
            np.maximum.at(own, owners, weights[: len(owners)] * units[0] / units[1:][: len(owners)])
            return own

        known = points[order[:count]]
        return Landscape(self._cube, region, known, predict, allows, extent, equality, worth)

    def save(self) -> psokit.Saved:
        return {"settings": self._settings, "margins": self._margins}

    def load(self, saved: psokit.Saved) -> None:
        self._settings, self._margins = saved["settings"].copy(), saved["margins"]


def _instructive(outside: psokit.Trials, cube: Cube) -> psokit.Trials:
    """The nearest that have a value, and each point once."""
    points, rows = np.unique(cube.as_written(outside.position), axis=0, return_index=True)
    beyond = np.abs(points - points.clip(cube.lower, cube.upper)).max(axis=1)
    is_usable = np.isfinite(outside.outliers_as_failures().cost[rows]) & (beyond <= _FURTHEST)
    return outside[rows[is_usable][beyond[is_usable].argsort(kind="stable")[:_MOST_NEIGHBOURS]]]


def _limits(trials: psokit.Trials) -> tuple[psokit.Floats, psokit.Mask, psokit.Indices]:
    """The excesses to model, which of them are equalities, and the constraint that each is of.

    A tolerance that the user has stated is part of the problem, so it gives two inequalities.
    """
    excess, limits = trials.excess, trials.judge.feasibility
    if limits is None or limits.scale is None:
        return excess, trials.equality, np.arange(excess.shape[1])
    is_open = ~(limits.kept & limits.equality)  # every trial meets the others, and teaches nothing
    is_band = is_open & limits.equality & (limits.stated_tolerance > _NARROW * limits.scale)
    band, plain = 0.99 * limits.tolerance[is_band], is_open & ~is_band
    table = np.hstack((excess[:, plain], excess[:, is_band] - band, -excess[:, is_band] - band))
    owners = np.concatenate([np.flatnonzero(each) for each in (plain, is_band, is_band)])
    return table, (limits.equality & plain)[owners], owners


def _fitted_by(model: OwnModel, points: psokit.Floats, values: psokit.Floats) -> Fit:
    """A user's model of each column, in units of that column's own spread."""
    spreads = np.ptp(values, axis=0)
    spreads[spreads == 0] = 1.0
    shares = (values - values[0]) / spreads
    try:
        models = [model(points.copy(), column.copy()) for column in shares.T]
    except Exception as error:
        raise ValueError(f"your `model` raised {error!r} for {len(points)} points") from error

    def predict(others: psokit.Floats) -> psokit.Floats:
        table = np.array([np.ravel(each(others)) for each in models], dtype=np.float64).T
        if table.shape != (len(others), len(models)) or not np.isfinite(table).all():
            raise ValueError("your `model` must predict one finite number for each row of points")
        return table + values[0] / spreads  # type: ignore[no-any-return]

    return Fit(predict, spreads)
