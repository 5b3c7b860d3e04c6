"""How well the data determine a fit's parameters.

The covariance is s² (JᵀJ)⁻¹. J holds the slopes of the m residuals in the p directions that are
free, and s² is the sum of squares over m − p. A bound or a constraint that holds the best point
takes a direction away, and a discrete variable has none.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from psokit import Floats, Indices, Mask, Repair, Space, Stencil, Trials, fitted_slopes, listed

_STEP = 1e-4  # of each coordinate's size: long enough to stand out from an ODE solver's error
_FLAT = 1e-10  # a smaller singular value is rounding
# A second difference as a share of the first: the slope is then off by about its square. Beyond
# these, a shorter step is tried, and there is taken to be no slope.
_BENT, _ROUGH = 0.03, 0.2
_SHORTEST = 1e-3  # of the usual step
_SAME = 0.01  # of a standard error or of the cost: a best point that is nearer is not measured anew


@dataclass(frozen=True)
class Uncertainty:
    position: Floats
    cost: float
    stderr: Floats
    """For each element, in its own units: NaN where there is none, and +inf if it is unlimited."""
    correlation: Floats
    remark: str
    reach: Floats
    """How far each coordinate may move before it must be measured again."""
    held: Mask
    """The coordinates that a bound holds."""
    shortening: Floats
    """The shares of their usual steps that the coordinates should have next time."""
    bend: float = 0.0
    """The largest, if shorter steps are to be tried; else 0."""

    def holds_at(self, space: Space, position: Floats, cost: float) -> bool:
        free = space.free(self.position)
        there = position.copy()
        there[free] = self.position[free]
        first, second = space.keys(np.array([there, self.position]))
        is_near = (np.abs(position - there) <= self.reach)[free].all()
        return bool(first == second and is_near and cost >= (1 - _SAME) * self.cost)


def _steps(space: Space, position: Floats, earlier: Uncertainty | None) -> Floats:
    steps = _STEP * space.sizes(position) * (1.0 if earlier is None else earlier.shortening)
    room = np.minimum(position - space.lower, space.upper - position) / 2
    return np.where(
        room > 64 * np.spacing(np.abs(position)) + 1e-10 * steps, np.minimum(steps, room), steps
    )


def stencil(space: Space, position: Floats, earlier: Uncertainty | None) -> Floats:
    """The position, and then a step up and a step down in each free coordinate."""
    steps = _steps(space, position, earlier)
    return Stencil(position, position + steps, position - steps, space.free(position)).points


@np.errstate(all="ignore")
def measure(
    space: Space, trials: Trials, repair: Repair | None, earlier: Uncertainty | None
) -> Uncertainty:
    """From the trials at a `stencil`, which bounds and repairs may have moved."""
    position, (places, labels) = trials.position[0].copy(), space.elements()
    free, steps, count = space.free(position), _steps(space, position, earlier), len(labels)
    found = Uncertainty(
        position,
        float(trials.cost.min()),
        stderr=np.full(count, np.nan),
        correlation=np.full((count, count), np.nan),
        remark="",
        reach=3 * _STEP * space.sizes(position),
        held=np.logical_or(*space.at_bounds(position)),
        shortening=np.ones(space.dimensions),
    )
    if not len(free):
        return found
    if trials.residuals is None or not np.isfinite(trials.residuals).all():
        return _without_errors(found, "the objective failed just beside the best point")

    moves = ((trials.position[1:] - position) / steps)[:, free]
    residuals, changes = trials.residuals[0], trials.residuals[1:] - trials.residuals[0]
    slopes = fitted_slopes(moves, changes)
    strengths = np.linalg.norm(slopes, axis=0)
    # A parameter may be tiny beside its range, and yet far from zero as the data see it.
    room = np.minimum(position - space.lower, space.upper - position) / steps
    found.held[free] &= room[free] * strengths <= _SAME * math.sqrt(np.mean(residuals**2))
    is_held, names = found.held[free], np.array(labels)[places[free]]

    bends = np.where(is_held, 0.0, _bends(moves, changes))
    used = np.ones(len(free)) if earlier is None else earlier.shortening[free]
    was_trying = (
        earlier is not None and earlier.bend and earlier.holds_at(space, position, found.cost)
    )
    if earlier and was_trying and earlier.bend < min(bends.max(), _ROUGH):  # it was noise
        return replace(earlier, bend=0.0, shortening=np.ones(space.dimensions))
    if bends.max() <= _BENT:
        found.shortening[free] = used
    elif used.min() > _SHORTEST:
        found.shortening[free] = used * np.where(bends > _BENT, (0.003 / bends).clip(0.01), 1.0)
        found = replace(found, bend=float(bends.max()))
    if bends.max() > _ROUGH:
        rough = listed(names[bends > _ROUGH].tolist())
        return _without_errors(found, f"the residuals are not smooth in {rough}")

    directions = _free_directions(is_held, _binding(trials, moves, repair, steps, free))
    # Each parameter in the unit that changes the residuals by one, so that none looks flat for it.
    units = np.nan_to_num(1 / strengths, posinf=1.0)
    directions = units[:, None] * np.linalg.qr(directions / units[:, None]).Q
    reduced = np.asarray(np.linalg.qr(np.c_[slopes @ directions, residuals], mode="r"))
    left, singular, axes = np.linalg.svd(reduced[:, :-1])
    rank = int((singular > max(_FLAT, min(bends.max() ** 2, 1e-7))).sum())
    if len(residuals) <= rank:
        return _without_errors(found, "there are no more residuals than parameters")

    deviation = math.sqrt(trials.values.item(0) / (len(residuals) - rank))
    root = directions @ (axes[:rank].T / singular[:rank])  # of the covariance, for s = 1
    spread = np.linalg.norm(root, axis=1)
    is_flat = np.linalg.norm(directions @ axes[rank:].T, axis=1) > 1e-3 * units
    errors = np.where(is_flat, np.inf, deviation * spread * steps[free])
    errors[is_held] = np.nan
    found.stderr[places[free]] = errors * np.where(space.logarithmic, np.exp(position), 1.0)[free]
    unit_root = root / np.where(np.isfinite(errors), spread, np.nan)[:, None]
    found.correlation[np.ix_(places[free], places[free])] = (unit_root @ unit_root.T).clip(-1, 1)
    found.reach[free] = np.fmax(3 * steps[free], np.fmin(_SAME * errors, 100 * steps[free]))

    pull = left[:, :rank].T @ reduced[:, -1]  # towards the minimum, where it is nothing
    if np.linalg.norm(pull) > deviation and np.abs(root @ pull).max() > 1:
        return replace(found, remark="The fit has not converged to a minimum.")
    is_loose = (
        errors > np.minimum(space.upper - space.lower, 1e3 * (space.span + abs(position)))[free]
    )
    remark = f"Not determined by the data: {listed(names[is_loose].tolist())}."
    return replace(found, remark=remark * bool(is_loose.any()))


def _without_errors(found: Uncertainty, cause: str) -> Uncertainty:
    return replace(found, remark=f"There are no standard errors, since {cause}.")


def _bends(moves: Floats, changes: Floats) -> Floats:
    """0 where the steps were uneven, or the residuals change alike in both directions."""
    up, down = np.split(changes, 2)
    is_even = np.abs(np.add(*np.split(moves, 2))).max(axis=1) < 1e-3
    bends = np.linalg.norm(up + down, axis=1) / np.linalg.norm(up - down, axis=1)
    return np.where(is_even & (bends < 1e4), bends, 0.0)


def _binding(
    trials: Trials, moves: Floats, repair: Repair | None, steps: Floats, columns: Indices
) -> Floats:
    """The normals of the constraints that are equalities, or within a step of their limits."""
    excess, feasibility = trials.excess, trials.judge.feasibility
    normals = fitted_slopes(moves, np.nan_to_num(excess[1:] - excess[0], posinf=0.0, neginf=0.0))
    if repair is not None and feasibility is not None:  # no trial has crossed these
        normals[feasibility.kept] = (repair.slopes(trials.position[:1])[0] * steps)[:, columns]
    lengths = np.linalg.norm(normals, axis=1)
    binds = (trials.equality | (excess[0] > -0.01 * lengths)) & (lengths > 0)
    return normals[binds] / lengths[binds, None]  # type: ignore[no-any-return]


def _free_directions(is_held: Mask, normals: Floats) -> Floats:
    """As columns."""
    _, strengths, axes = np.linalg.svd(np.vstack((np.diag(is_held), normals)))
    return axes[(strengths > 1e-6).sum() :].T
