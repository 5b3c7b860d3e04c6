"""How well the data determine a fit's parameters.

The covariance is s² (JᵀJ)⁻¹. J holds the slopes of the m residuals in the p directions that are
free, and s² is the sum of squares over m − p. A bound or a constraint that holds the best point
takes a direction away, and a discrete variable has none. Correlated residuals have `correlated.py`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from psokit import (
    Floats,
    Indices,
    Mask,
    Repair,
    Space,
    Stencil,
    Trials,
    fitted_slopes,
    listed,
    outliers,
)
from psokit_fitting import correlated
from psokit_fitting import steps as stepping
from psokit_fitting.linear import constraint_slopes
from psokit_fitting.steps import ROUGH, USUAL, lengths_at

_FLAT = 1e-10  # a smaller singular value is rounding
_SAME = 0.01  # of a standard error or of the cost: a best point that is nearer is not measured anew
_FEW = 5  # independent values, which is all that smooth residuals amount to
_MISFIT = " They form a smooth curve: if the model is wrong, no standard error allows for that."
_HIDDEN_BY_ROUNDING = "The rounding of the residuals may hide their effect: return more digits."
_HIDDEN_BY_NOISE = (
    "The noise may hide their effect: average more runs in the objective, or fix its seed."
)


@dataclass(frozen=True)
class Uncertainty:
    position: Floats
    cost: float
    """0 under noise, where one draw says little."""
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
    """The largest, if other steps are to be tried; else 0."""
    noise: float = 0.0
    """The norm of the noise or the rounding in the residuals of one evaluation."""
    independent: Floats | None = None
    """`stderr` for independent residuals, where that differs."""
    freedom: int = 0
    """The residuals less the directions that they determine."""

    @property
    def plain(self) -> Floats:
        return self.stderr if self.independent is None else self.independent

    @property
    def widening(self) -> float:
        """The most by which correlation has widened an error."""
        with np.errstate(all="ignore"):
            return float(np.fmax.reduce(self.stderr / self.plain, initial=1.0))

    def holds_at(self, space: Space, position: Floats, cost: float) -> bool:
        free = space.free(self.position)
        there = position.copy()
        there[free] = self.position[free]
        first, second = space.keys(np.array([there, self.position]))
        is_near = (np.abs(position - there) <= self.reach)[free].all()
        return bool(first == second and is_near and cost >= (1 - _SAME) * self.cost)


def _shares(space: Space, earlier: Uncertainty | None, is_noisy: bool) -> Floats:
    if is_noisy and not (earlier and earlier.noise):
        return np.full(space.dimensions, float(stepping.UNDER_NOISE))
    return np.ones(space.dimensions) if earlier is None else earlier.shortening


def stencil(
    space: Space, position: Floats, earlier: Uncertainty | None, is_noisy: bool = False
) -> Floats:
    """The position, a step up and a step down in each free coordinate, and under noise a repeat."""
    steps = stepping.steps_at(space, position, _shares(space, earlier, is_noisy))
    points = Stencil(position, position + steps, position - steps, space.free(position)).points
    return np.vstack((points, position)) if is_noisy else points


@np.errstate(all="ignore")
def measure(
    space: Space,
    trials: Trials,
    repair: Repair | None,
    earlier: Uncertainty | None,
    is_noisy: bool = False,
) -> Uncertainty:
    """From the trials at a `stencil`, which bounds and repairs may have moved."""
    position, (places, labels) = trials.position[0].copy(), space.elements()
    free, shares, count = space.free(position), _shares(space, earlier, is_noisy), len(labels)
    steps, usual = stepping.steps_at(space, position, shares), USUAL * space.sizes(position)
    found = Uncertainty(
        position,
        0.0 if is_noisy else float(trials.cost.min()),
        stderr=np.full(count, np.nan),
        correlation=np.full((count, count), np.nan),
        remark="",
        reach=3 * usual,
        held=np.logical_or(*space.at_bounds(position)),
        shortening=np.ones(space.dimensions),
    )
    if not len(free):
        return found
    if trials.residuals is None or _has_failed(trials.residuals):
        return _without_errors(found, "the objective failed just beside the best point")

    size = 1 + 2 * len(free)
    is_data = trials.residuals.any(axis=0)  # a measurement with a weight of zero is none
    rows = trials.residuals[:, is_data] if is_data.any() else trials.residuals
    (table, repeat), trials = np.split(rows, [size]), trials[:size]
    moves = ((trials.position[1:] - position) / steps)[:, free]
    residuals, changes = table[0], table[1:] - table[0]
    slopes = fitted_slopes(moves, changes)
    strengths = np.linalg.norm(slopes, axis=0)
    # A parameter may be tiny beside its range, and yet far from zero as the data see it.
    room = np.minimum(position - space.lower, space.upper - position) / steps
    found.held[free] &= room[free] * strengths <= _SAME * math.sqrt(np.mean(residuals**2))
    is_held, names = found.held[free], np.array(labels)[places[free]]

    noise = float(np.linalg.norm(repeat - residuals)) / math.sqrt(2) or stepping.rounding_of(table)
    bends, used = np.where(is_held, 0.0, stepping.bends_of(moves, changes)), shares[free]
    if earlier and not earlier.holds_at(space, position, found.cost):
        earlier = None
    if earlier and used.max() > 1:  # long steps may show no digits
        noise = noise or earlier.noise
    doubts = np.zeros(len(free))  # the shares by which the slopes may be off
    if noise:
        blurs = np.where(is_held, 0.0, noise / (math.sqrt(2) * strengths))
        bends = np.sqrt(np.fmax(bends**2 - (2.6 * blurs) ** 2, 0.0))  # beyond what noise explains
        doubts = np.hypot(np.nan_to_num(blurs, posinf=0.0), bends**2 / 2)
        factors = stepping.balanced((steps / lengths_at(space, position))[free], bends, blurs)
        found.shortening[free] = np.where(is_held, 1.0, factors * (steps / usual)[free])
        factors = (stepping.steps_at(space, position, found.shortening) / steps)[free][~is_held]
        found = replace(found, noise=noise, bend=float(((factors > 2.5) | (factors < 0.6)).any()))
    elif earlier and not earlier.noise and 0 < earlier.bend < min(bends.max(), ROUGH):
        return replace(earlier, bend=0.0, shortening=np.ones(space.dimensions))  # it was noise
    else:
        found.shortening[free] = stepping.shortened(used, bends)
        found = replace(found, bend=float(bends.max() * (found.shortening[free] < used).any()))
    if (is_rough := bends > ROUGH * (3 if noise else 1)).any():
        rough = listed(names[is_rough].tolist())
        return _without_errors(found, f"the residuals are not smooth in {rough}")

    directions = _free_directions(is_held, _binding(trials, moves, repair, steps, free))
    least = max(_FLAT, min(bends.max() ** 2, 1e-7))
    fit = _solve(slopes, residuals, directions, doubts, least)
    if (freedom := len(residuals) - len(fit.pull)) < 1:
        return _without_errors(found, "there are no more residuals than parameters")

    deviation = math.sqrt(trials.values.item(0) / freedom)
    root, covariance = fit.root, fit.root @ fit.root.T  # for s = 1
    errors = np.where(fit.is_flat, np.inf, deviation * np.sqrt(covariance.diagonal()) * steps[free])
    errors[is_held] = np.nan
    found.reach[free] = np.fmax(3 * steps[free], np.fmin(_SAME * errors, 100 * steps[free]))
    found.stderr[places[free]] = errors * np.where(space.logarithmic, np.exp(position), 1.0)[free]
    found, has_error = replace(found, freedom=freedom), np.isfinite(errors)

    wander = 2 * noise * math.sqrt(len(fit.pull) / len(residuals))
    is_far = (np.abs(root @ fit.pull) * np.maximum(used, 1.0)).max() > 1
    is_short = bool(np.linalg.norm(fit.pull) > deviation + wander and is_far)
    is_exact = not (errors > 1e-3 * usual[free])[has_error].any()  # what is left is then smooth
    remarks = ["The fit has not converged to a minimum."] * is_short
    rest = residuals - fit.basis @ fit.pull
    if not (is_short or is_exact) and correlated.are_correlated(fit.basis, rest):
        plain, covariance = covariance, root @ correlated.covariance(fit.basis, rest) @ root.T
        widening = np.fmax(np.sqrt(covariance.diagonal() / plain.diagonal()) / deviation, 1.0)
        found, errors = replace(found, independent=found.stderr.copy()), errors * widening
        found.stderr[places[free]] *= widening
        remarks.append(_on_correlation(rest, widening[has_error].max()))
    spread = np.where(has_error, np.sqrt(covariance.diagonal()), np.nan)
    correlation = (covariance / spread / spread[:, None]).clip(-1, 1)
    found.correlation[np.ix_(places[free], places[free])] = correlation

    ranges = np.minimum(space.upper - space.lower, 1e3 * (space.span + abs(position)))[free]
    if (is_loose := errors > ranges).any() and not is_short:
        remarks.append(f"Not determined by the data: {listed(names[is_loose].tolist())}.")
        remarks += [_HIDDEN_BY_NOISE if is_noisy else _HIDDEN_BY_ROUNDING] * fit.is_blurred
    return replace(found, remark=" ".join(remarks))


class _Solution(NamedTuple):
    """Of the linear fit, in the directions that the data determine."""

    root: Floats
    """Of the covariance, for s = 1."""
    basis: Floats
    """For each direction, how the residuals change along it, with a length of 1."""
    pull: Floats
    """The residuals' parts along those. At the minimum there are none."""
    is_flat: Mask
    is_blurred: bool
    """Whether noise may be why some parameter looks flat."""


def _solve(
    slopes: Floats, residuals: Floats, directions: Floats, doubts: Floats, least: float
) -> _Solution:
    # Each parameter in the unit that changes the residuals by one, so that none looks flat for it.
    units = np.nan_to_num(1 / np.linalg.norm(slopes, axis=0), posinf=1.0)
    directions = units[:, None] * np.linalg.qr(directions / units[:, None]).Q
    _, singular, axes = np.linalg.svd(np.linalg.qr(slopes @ directions, mode="r"))
    axes, singular = directions @ axes.T, np.r_[singular, np.zeros(len(axes) - len(singular))]
    # Noise in the slopes adds to every singular value, and so would pass for information.
    blurs = np.linalg.norm(axes * (doubts / units)[:, None], axis=0)
    is_seen = singular > np.maximum(least, 1.7 * blurs)
    blur = min(float(blurs[~is_seen].max(initial=0.0)), 1.0)
    basis = slopes @ (axes[:, is_seen] / singular[is_seen])
    root = axes[:, is_seen] / np.sqrt(singular**2 - blurs**2)[is_seen]
    is_flat = np.linalg.norm(axes[:, ~is_seen], axis=1) > max(1e-3, 0.3 * blur) * units
    return _Solution(root, basis, basis.T @ residuals, is_flat, blur > 0.01)


def _on_correlation(residuals: Floats, widening: float) -> str:
    alike = correlated.neighbours_correlation(residuals)
    remark = (
        f"The residuals are correlated, by {alike:.2f} between neighbours, so `stderr` is up to "
        f"{widening:.1f} times `stderr_independent`."
    )
    is_smooth = len(residuals) * (1 - alike) < _FEW * (1 + alike) and alike > 0.7
    return remark + _MISFIT * is_smooth


def _has_failed(residuals: Floats) -> bool:
    sizes = np.abs(residuals).max(axis=1)
    return bool((~np.isfinite(sizes) | outliers(sizes)).any())


def _without_errors(found: Uncertainty, cause: str) -> Uncertainty:
    return replace(found, remark=f"There are no standard errors, since {cause}.")


def _binding(
    trials: Trials, moves: Floats, repair: Repair | None, steps: Floats, columns: Indices
) -> Floats:
    """The normals of the constraints that are equalities, or within a step of their limits."""
    excess, normals = trials.excess, constraint_slopes(trials, moves, repair, steps, columns)
    lengths = np.linalg.norm(normals, axis=1)
    binds = (trials.equality | (excess[0] > -0.01 * lengths)) & (lengths > 0)
    return normals[binds] / lengths[binds, None]  # type: ignore[no-any-return]


def _free_directions(is_held: Mask, normals: Floats) -> Floats:
    """As columns."""
    _, strengths, axes = np.linalg.svd(np.vstack((np.diag(is_held), normals)))
    return axes[(strengths > 1e-6).sum() :].T
