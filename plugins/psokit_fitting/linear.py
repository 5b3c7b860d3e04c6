"""A fit near one point, with its residuals and constraints taken to be linear."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from psokit import Floats, Indices, Repair, Space, Trials, fitted_slopes

LEAST_DAMPING = 1e-12


@dataclass(frozen=True)
class Linear:
    """It takes little room, however many residuals there are."""

    position: Floats
    cost: float
    root: Floats
    """The triangular factor of the slopes, with the residuals as a last column."""
    normals: Floats
    excess: Floats
    """With `normals`, the constraints as inequalities."""

    @classmethod
    def of(
        cls, space: Space, trials: Trials, steps: Floats, repair: Repair | None
    ) -> Linear | None:
        """From a point and its neighbours at about these steps; None if any has failed."""
        residuals, excess, position = trials.residuals, trials.excess, trials.position[0]
        if residuals is None or not (np.isfinite(trials.cost).all() and np.isfinite(excess).all()):
            return None
        moves, free = (trials.position[1:] - position) / steps, space.free(position)
        table = np.zeros((residuals.shape[1], len(steps) + 1))
        table[:, free] = fitted_slopes(moves[:, free], residuals[1:] - residuals[0]) / steps[free]
        table[:, -1] = residuals[0]
        normals = np.zeros((excess.shape[1], len(steps)))
        normals[:, free] = (
            constraint_slopes(trials, moves[:, free], repair, steps, free) / steps[free]
        )
        limits, is_equality = trials.judge.feasibility, trials.equality
        excess = np.r_[excess[0], -excess[0, is_equality]]
        if limits is not None:
            excess -= np.r_[limits.tolerance, limits.tolerance[is_equality]]
        root = np.asarray(np.linalg.qr(table, mode="r"))
        normals = np.vstack((normals, -normals[is_equality]))
        return cls(position.copy(), trials.cost.item(0), root, normals, excess)

    def scales(self, space: Space) -> Floats:
        """How much each coordinate changes the residuals."""
        least = 1e-6 * math.sqrt(self.cost) / space.span + 1e-150
        return np.maximum(np.linalg.norm(self.root[:, :-1], axis=0), least)  # type: ignore[no-any-return]

    def distance(self, space: Space) -> float:
        """How far it is from meeting the constraints, as a change in the residuals."""
        lengths = np.linalg.norm(self.normals / self.scales(space), axis=1)
        return float((self.excess.clip(min=0.0) / np.where(lengths > 0, lengths, np.inf)).sum())

    def best(
        self, space: Space, column: int | None, value: float, damping: float = LEAST_DAMPING
    ) -> tuple[Floats, float] | None:
        """The best position with this value in `column`, and its cost; None if none is feasible."""
        position, free = self.position.copy(), space.free(self.position)
        if column is not None:
            position[column], free = value, free[free != column]
        scales, move = self.scales(space)[free], position - self.position
        bounds = np.r_[(position - space.upper)[free], (space.lower - position)[free]]
        step = _constrained_least_squares(
            np.c_[self.root[:, free] / scales, self.root @ np.r_[move, 1.0]],
            np.vstack((self.normals[:, free], np.eye(len(free)), -np.eye(len(free)))) / scales,
            np.r_[self.excess + self.normals @ move, bounds],
            damping,
        )
        if step is None:
            return None
        position[free] += step / scales
        position = position.clip(space.lower, space.upper)
        residuals = self.root @ np.r_[position - self.position, 1.0]
        return position, float(residuals @ residuals)


def constraint_slopes(
    trials: Trials, moves: Floats, repair: Repair | None, steps: Floats, columns: Indices
) -> Floats:
    """Of each excess at the first trial, for a step in each of the `columns`."""
    excess, feasibility = trials.excess, trials.judge.feasibility
    normals = fitted_slopes(moves, np.nan_to_num(excess[1:] - excess[0], posinf=0.0, neginf=0.0))
    if repair is not None and feasibility is not None:  # no trial has crossed these
        normals[feasibility.kept] = (repair.slopes(trials.position[:1])[0] * steps)[:, columns]
    return normals


def _constrained_least_squares(
    table: Floats, normals: Floats, excess: Floats, damping: float
) -> Floats | None:
    """The z with the least |table · (z, 1)|² + damping |z|², where normals · z + excess ≤ 0.

    It is turned into a least distance, whose dual is a non-negative least squares problem.
    """
    from scipy import optimize

    size = table.shape[1] - 1
    root = np.asarray(np.linalg.qr(np.vstack((table, np.eye(size, size + 1) * damping**0.5)), "r"))
    inverse = np.linalg.inv(root[:size, :size])
    free: Floats = -inverse @ root[:size, size]
    excess, normals = excess + normals @ free, normals @ inverse
    if not (excess > 0).any():
        return free
    lengths = np.linalg.norm(normals, axis=1)
    if (excess[lengths == 0] > 0).any():
        return None
    counts = (lengths > 0) & (excess > -np.inf)
    excess, normals = excess[counts] / lengths[counts], normals[counts] / lengths[counts, None]
    unit = excess.max()
    dual, aim = np.vstack((-normals.T, (excess / unit).clip(min=-1e8))), np.eye(size + 1)[-1]
    miss = dual @ optimize.nnls(dual, aim, maxiter=100 * len(excess))[0] - aim
    return None if miss[-1] > -1e-12 else free - inverse @ miss[:-1] * (unit / miss[-1])
