"""The points that may be best under noise, judged from a run's recent trials.

No single draw can be trusted. But the better trials scatter around the optimum, so their middle
lies nearer to it than any of them, and a quadratic through them averages the noise away.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np
from numpy.random import Generator

from psokit import Floats, Task, Trials

_WINDOWS = (0.4, 0.1)  # shares of the trials, counted from the latest
_MOST_FITTED, _MOST_ROWS = 20, 4000  # coordinates, and trials


def candidates(task: Task, recent: Trials | None, earlier: Trials | None, rng: Generator) -> Floats:
    """Distinct points, the most likely first. `earlier` won the last race."""
    evaluated = [*(earlier.position if earlier else ()), np.array(task.now.best.position)]
    guessed: list[Floats] = []
    if recent is not None:
        for share in _WINDOWS:
            window = recent[-max(int(share * len(recent)), 12) :]
            better = window[window.order[: len(window) // 3 + 1]]
            guessed.append(_middle(task, better))
            evaluated.insert(-1, better.position[0])
        with suppress(np.linalg.LinAlgError):
            guessed[:0] = _fitted(task, recent[-_MOST_ROWS:], guessed[0])
        guessed[1:1] = _safe(task, recent[-_MOST_ROWS:])
        evaluated[1:1] = _most_repeated(task, recent)
        guessed = list(task.confine(guessed, rng))
    points = np.array([*guessed[:2], *evaluated[:2], *guessed[2:], *evaluated[2:]])
    return points[task.space.first_rows(points)]


def _middle(task: Task, trials: Trials) -> Floats:
    """The mean of those that have the commonest categories, and so are alike."""
    space, positions = task.space, trials.position
    if not space.numeric.all():
        kinds = space.identities(positions)[:, ~space.numeric]
        _, first, kind = np.unique(kinds, axis=0, return_index=True, return_inverse=True)
        ballots = np.bincount(kind.ravel()) - first / len(positions)
        positions = positions[kind.ravel() == ballots.argmax()]
    middle: Floats = np.where(space.numeric, positions.mean(axis=0), positions[0])
    return middle


def _safe(task: Task, trials: Trials) -> list[Floats]:
    """A good point well inside the inequalities, since those near them may only seem feasible."""
    feasibility, feasible = task.judge.feasibility, trials[trials.violation == 0]
    if (
        feasibility is None
        or feasibility.scale is None
        or feasibility.equality.all()
        or not feasible
    ):
        return []
    closeness = (feasible.excess / feasibility.scale)[:, ~feasibility.equality].max(axis=1)
    inside = feasible[closeness <= np.quantile(closeness, 0.3)]
    return [_middle(task, inside[inside.order[: len(inside) // 2 + 1]])]


def _most_repeated(task: Task, trials: Trials) -> list[Floats]:
    """Among discrete points, those whose mean is lowest after a charge for having few draws."""
    if not task.levels.all() or not (trials := trials[trials.violation == 0]):
        return []
    same = task.space.identities(trials.position)
    _, first, point, counts = np.unique(same, True, True, True, axis=0)
    means = np.bincount(point.ravel(), trials.cost) / counts
    bounds = means + 2 * (task.now.noise or 0.0) / np.sqrt(counts)
    return list(trials.position[first[bounds.argsort()[:4]]])


@np.errstate(all="ignore")
def _fitted(task: Task, trials: Trials, centre: Floats) -> list[Floats]:
    """The lowest point of a quadratic through the trials around `centre`, if it has one."""
    space = task.space
    size = int(space.numeric.sum())
    terms = (size + 1) * (size + 2) // 2
    if not space.numeric.all():
        kinds = space.identities(np.vstack((centre, trials.position)))[:, ~space.numeric]
        trials = trials[(kinds[1:] == kinds[0]).all(axis=1)]
    if not 0 < size <= _MOST_FITTED or len(trials) < 4 * terms:
        return []
    offsets = ((trials.position - centre) / space.span)[:, space.numeric]
    better = offsets[trials.order[: len(trials) // 2]]
    spreads, axes = np.linalg.eigh(better.T @ better / len(better))
    if not spreads[0] > 0:
        return []
    points = offsets @ axes / np.sqrt(spreads)
    near = np.argsort((points**2).sum(axis=1))[: int(0.7 * len(points))]
    points, costs = points[near], trials.cost[near] - np.median(trials.cost)
    first, second = np.triu_indices(size)
    table = np.column_stack((np.ones(len(points)), points, points[:, first] * points[:, second]))
    if not np.isfinite(table).all() or not np.isfinite(costs**2).all():
        return []
    weights = np.linalg.lstsq(table, costs)[0]
    hessian = np.zeros((size, size))
    hessian[first, second] = weights[size + 1 :]
    bends, turned = np.linalg.eigh(hessian + hessian.T)
    # Where it is nearly flat, the fit says little, and the step stays among the trials.
    bends = np.maximum(bends, 0.1 * np.abs(bends).mean())
    step = turned @ (turned.T @ -weights[1 : size + 1] / bends).clip(-1, 1)
    lowest = centre.copy()
    lowest[space.numeric] += axes @ (step * np.sqrt(spreads)) * space.span[space.numeric]
    return [lowest] if np.isfinite(lowest).all() else []
