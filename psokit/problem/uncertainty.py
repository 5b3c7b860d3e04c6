"""How well the data determine a fit's parameters.

The covariance is s² (JᵀJ)⁻¹. J holds the slopes of the m residuals in the p directions that are
free, and s² is the sum of squares over m − p. A bound or a constraint that holds the best point
takes a direction away, and a discrete variable has none.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from psokit.arrays import Floats, Indices, Mask
from psokit.errors import listed
from psokit.problem.columns import variable_names
from psokit.problem.repair import Repair
from psokit.problem.space import Space
from psokit.problem.trials import Trials

_STEP = 1e-4  # of each coordinate's size: long enough to stand out from an ODE solver's error
_FLAT = 1e-7  # singular values under this share of the largest are the differences' own error
_ROUGH = 0.2  # a second difference of this share of the first means that there is no slope
_SAME = 0.01  # of a standard error: a best point that has moved by less needs no new measurement


@dataclass(frozen=True)
class Uncertainty:
    position: Floats
    stderr: Floats
    """For each variable, in its own units: NaN where there is none, and +inf if it is unlimited."""
    correlation: Floats
    reach: Floats
    """How far each coordinate may move before it must be measured again."""
    remark: str

    def holds_at(self, space: Space, position: Floats) -> bool:
        is_real = space.levels == 0
        first, second = space.keys(np.where(is_real, 0.0, [position, self.position]))
        return first == second and bool(
            (abs(position - self.position) <= self.reach)[is_real].all()
        )


def stencil(space: Space, position: Floats) -> Floats:
    """The position, and then a step up and a step down in each continuous coordinate."""
    steps = np.diag(_STEP * space.sizes(position))[space.levels == 0]
    return np.vstack((position, position + steps, position - steps))


@np.errstate(all="ignore")
def measure(space: Space, trials: Trials, repair: Repair | None) -> Uncertainty:
    """From the trials at a `stencil`, which bounds and repairs may have moved."""
    position, columns = trials.position[0].copy(), np.flatnonzero(space.levels == 0)
    owners, steps = space.owners[columns], _STEP * space.sizes(position)
    stderr, correlation = np.full(len(space), np.nan), np.full((len(space), len(space)), np.nan)
    reach = 3 * steps
    if trials.residuals is None or not np.isfinite(trials.residuals).all():
        why = "There are no standard errors, since the objective failed just beside the best point."
        return Uncertainty(position, stderr, correlation, reach, why)

    moves = ((trials.position[1:] - position) / steps)[:, columns]
    residuals, changes = trials.residuals[0], trials.residuals[1:] - trials.residuals[0]
    is_held = np.isin(owners, [owner for owner, _ in space.on_bounds(position)])
    directions = _free_directions(is_held, _binding(trials, moves, repair, steps, columns))
    slopes = _slopes(moves, changes)
    # Each parameter in the unit that changes the residuals by one, so that none looks flat for it.
    units = np.nan_to_num(1 / np.linalg.norm(slopes, axis=0), posinf=1.0)
    directions = units[:, None] * np.linalg.qr(directions / units[:, None]).Q
    reduced = np.asarray(np.linalg.qr(np.c_[slopes @ directions, residuals], mode="r"))
    left, strengths, axes = np.linalg.svd(reduced[:, :-1])
    rank = int((strengths > _FLAT).sum())
    if len(residuals) <= rank:
        why = "There are no standard errors, since there are no more residuals than parameters."
        return Uncertainty(position, stderr, correlation, reach, why)

    deviation = math.sqrt(trials.values.item(0) / (len(residuals) - rank))
    root = directions @ (axes[:rank].T / strengths[:rank])  # of the covariance, for s = 1
    spread = np.linalg.norm(root, axis=1)
    is_flat = np.linalg.norm(directions @ axes[rank:].T, axis=1) > 1e-3 * units
    is_rough = _is_rough(moves, changes) & ~is_flat & ~is_held
    errors = np.where(is_flat, np.inf, deviation * spread * steps[columns])
    errors[is_held | is_rough.any()] = np.nan
    stderr[owners] = errors * np.where(space.logarithmic, np.exp(position), 1.0)[columns]
    unit_root = root / np.where(np.isfinite(errors), spread, np.nan)[:, None]
    correlation[np.ix_(owners, owners)] = (unit_root @ unit_root.T).clip(-1, 1)
    reach[columns] = np.fmax(reach[columns], _SAME * errors)

    # The Gauss-Newton step from here, which is nothing at a minimum.
    pull = left[:, :rank].T @ reduced[:, -1]
    is_short = np.linalg.norm(pull) > deviation and np.abs(root @ pull).max() > 1
    names = np.array(variable_names(space))[owners]
    remarks = {
        "There are no standard errors, since the residuals are not smooth in {}.": names[is_rough],
        "Not determined by the data: {}.": names[errors > space.span[columns]],
    }
    remark = [text.format(listed(which.tolist())) for text, which in remarks.items() if len(which)]
    remark += ["The fit has not converged: it needs a larger budget."] * bool(
        is_short and not remark
    )
    return Uncertainty(position, stderr, correlation, reach, " ".join(remark))


def _slopes(moves: Floats, changes: Floats) -> Floats:
    """By regression, which is a central difference wherever a step went both ways."""
    slopes: Floats = changes.T @ np.linalg.pinv(moves, rtol=1e-3).T
    return slopes


def _is_rough(moves: Floats, changes: Floats) -> Mask:
    up, down = np.split(changes, 2)
    is_even = np.abs(np.add(*np.split(moves, 2))).max(axis=1) < 1e-3
    bends, rises = np.linalg.norm(up + down, axis=1), np.linalg.norm(up - down, axis=1)
    is_rough: Mask = is_even & (bends > _ROUGH * rises)
    return is_rough


def _binding(
    trials: Trials, moves: Floats, repair: Repair | None, steps: Floats, columns: Indices
) -> Floats:
    """The normals of the constraints that are equalities, or within a step of their limits."""
    excess, feasibility = trials.excess, trials.judge.feasibility
    normals = _slopes(moves, np.nan_to_num(excess[1:] - excess[0], posinf=0.0, neginf=0.0))
    if repair is not None and feasibility is not None:  # no trial has crossed these
        normals[feasibility.kept] = (repair.slopes(trials.position[:1])[0] * steps)[:, columns]
    lengths = np.linalg.norm(normals, axis=1)
    binds = (trials.equality | (excess[0] > -0.01 * lengths)) & (lengths > 0)
    return normals[binds] / lengths[binds, None]  # type: ignore[no-any-return]


def _free_directions(is_held: Mask, normals: Floats) -> Floats:
    """As columns."""
    _, strengths, axes = np.linalg.svd(np.vstack((np.diag(is_held), normals)))
    return axes[(strengths > 1e-6).sum() :].T
