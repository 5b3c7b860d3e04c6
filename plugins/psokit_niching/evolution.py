"""Small evolution strategies, one to a valley, which all advance in the same array operations.

Each adapts its step and its matrix as in Beyer and Sendhoff's MA-ES. With few variables, one that
finds its costs to be nearly quadratic takes a Newton step instead.
"""

import math
from functools import cache

import numpy as np
from numpy.random import Generator

from psokit import Floats, Indices, Mask, State

MOST_MODELLED = 5  # variables
_SPARE = 3  # points beyond a quadratic's coefficients, by which its error shows
_FAIR, _EXACT = 0.1, 0.01  # a model's error, as a share of the deviation of the costs
# A flat valley that bends looks like a bowl too, but one whose condition grows as the sample
# shrinks. So a bowl's is under the first limit, and under the second over the sample's size.
_CONDITION, _BEND = 1e4, 0.003


def population(d: int, growth: float) -> int:
    usual = round(growth * (4 + 3 * math.log(d)))
    return max(usual, (d + 1) * (d + 2) // 2 + _SPARE if d <= MOST_MODELLED else 0)


def started(mean: Floats, size: Floats) -> State:
    """Strategies at these points, whose ranges are 1. `axes` holds both the matrix and the step."""
    count, d = mean.shape
    return {
        "mean": mean,
        "axes": size[:, None, None] * np.eye(d),
        "path": np.zeros((count, d)),
        "is_bowl": np.zeros(count, dtype=bool),  # whether a model has shown an isolated minimum
    }


def deviations(state: State) -> Floats:
    """Of each strategy in each coordinate."""
    return np.sqrt((state["axes"] ** 2).sum(axis=2))  # type: ignore[no-any-return]


def draw(state: State, count: int, rng: Generator) -> tuple[Floats, Floats]:
    """So many normal vectors for each strategy, and the points that they stand for."""
    normal = rng.standard_normal((len(state["mean"]), count, state["mean"].shape[1]))
    return normal, state["mean"][:, None] + normal @ state["axes"].swapaxes(1, 2)


@cache
def _rates(count: int, d: int) -> tuple[Floats, float, float, float, float]:
    weights = np.maximum(math.log((count + 1) / 2) - np.log(np.arange(1, count + 1)), 0.0)
    weights /= weights.sum()
    mass = 1 / float(weights @ weights)
    of_one = 2 / ((d + 1.3) ** 2 + mass)
    of_all = min(2 * (mass - 1.75 + 1 / mass) / ((d + 2) ** 2 + mass), 0.3)
    return weights, mass, (mass + 2) / (d + mass + 5), of_one, of_all


def adapt(state: State, normal: Floats, order: Indices, cost: Floats, is_smooth: Mask) -> None:
    """Learn from one generation. `order` has each strategy's points from best to worst."""
    _, count, d = normal.shape
    weights, mass, of_path, of_one, of_all = _rates(count, d)
    ranked, unit = np.take_along_axis(normal, order[:, :, None], axis=1), np.eye(d)
    step = weights @ ranked
    path = (1 - of_path) * state["path"] + math.sqrt(mass * of_path * (2 - of_path)) * step
    # The worst points count against their directions, each at the usual length.
    lengths = np.maximum((ranked**2).sum(axis=2), 1e-300)
    signed = weights - weights[::-1] * np.minimum(d / lengths, 1.0)
    spread = (ranked * signed[:, :, None]).swapaxes(1, 2) @ ranked
    change = unit + of_one / 2 * (path[:, :, None] * path[:, None] - unit) + of_all / 2 * spread
    expected = math.sqrt(d) * (1 - 1 / (4 * d) + 1 / (21 * d * d))
    gain = of_path / (1 + of_path) * (np.linalg.norm(path, axis=1) / expected - 1)
    change *= np.exp(np.minimum(gain, 0.5))[:, None, None]

    if d <= MOST_MODELLED and is_smooth.any():
        rows, newton, shape, error = _models(normal, cost, np.flatnonzero(is_smooth))
        step[rows], path[rows] = newton, 0.0
        change[rows] = shape * np.clip(3 * error, 0.02, 0.5)[:, None, None]
        if len(exact := rows[error < _EXACT]):
            axes = np.linalg.svd(state["axes"][exact] @ change[exact], compute_uv=False)
            most = np.minimum(_CONDITION, _BEND / deviations(state)[exact].max(axis=1))
            state["is_bowl"][exact] |= axes[:, 0] < np.sqrt(most) * axes[:, -1]
    state["mean"] = state["mean"] + (state["axes"] @ step[:, :, None])[:, :, 0]
    state["axes"], state["path"] = state["axes"] @ change, path


@cache
def _pairs(d: int) -> tuple[Indices, ...]:
    return np.triu_indices(d)


def _models(normal: Floats, cost: Floats, rows: Indices) -> tuple[Indices, Floats, Floats, Floats]:
    """Those rows that a quadratic with a near minimum fits: its step, its shape and its error."""
    normal, cost, d = normal[rows], cost[rows], normal.shape[2]
    cost = cost - cost.min(axis=1, keepdims=True)
    cost /= cost.max(axis=1, keepdims=True)
    left, right = _pairs(d)
    terms = (normal, normal[:, :, left] * normal[:, :, right], np.ones((*cost.shape, 1)))
    table = np.concatenate(terms, axis=2)
    across, width = table.swapaxes(1, 2), table.shape[2]
    fitted = np.linalg.solve(across @ table + 1e-12 * np.eye(width), across @ cost[:, :, None])
    misses = np.linalg.norm((table @ fitted)[:, :, 0] - cost, axis=1)
    error = misses / math.sqrt(cost.shape[1] - width) / cost.std(axis=1)
    hessian = np.zeros((len(rows), d, d))
    hessian[:, left, right] = fitted[:, d:-1, 0]
    bends, ways = np.linalg.eigh(hessian + hessian.swapaxes(1, 2))
    is_fit = (error < _FAIR) & (bends[:, 0] > np.maximum(error, 1e-6) * bends[:, -1])
    bends[~is_fit] = 1.0
    newton = -((ways / bends[:, None]) @ ways.swapaxes(1, 2) @ fitted[:, :d])[:, :, 0]
    is_fit &= np.linalg.norm(newton, axis=1) < 2 * math.sqrt(d)
    shape = ways * np.sqrt(bends.mean(axis=1, keepdims=True) / bends)[:, None]
    return rows[is_fit], newton[is_fit], shape[is_fit], error[is_fit]
