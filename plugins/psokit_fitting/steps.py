"""The steps of a fit's central differences: short enough for curvature, long enough for noise."""

import math

import numpy as np

from psokit import Floats, Space, residual_rounding

TRIES = 3  # measurements in a row, each with better steps
USUAL = 1e-4  # of each coordinate's size: long enough to stand out from an ODE solver's error
UNDER_NOISE = 300  # times that, for a start
# A second difference as a share of the first: the slope is then off by about its square. Beyond
# these, a shorter step is tried, and there is taken to be no slope.
BENT, ROUGH = 0.03, 0.2
_MOST_BENT = 0.3  # by a step that must stand out from noise
_SHORTEST = 1e-3  # of the usual step
_CLEAR = 1e-3  # noise that is this share of a change needs no longer step


def steps_at(space: Space, position: Floats, shares: Floats | float) -> Floats:
    """These shares of the usual steps, where the bounds leave room for them."""
    steps = USUAL * space.sizes(position) * shares
    room = np.minimum(position - space.lower, space.upper - position) / 2
    return np.where(
        room > 64 * np.spacing(np.abs(position)) + 1e-10 * steps, np.minimum(steps, room), steps
    )


def lengths_at(space: Space, position: Floats) -> Floats:
    """A guess at the distances over which slopes change. A vast bound stands for none."""
    sizes = space.sizes(position)
    return np.maximum(sizes, 0.1 * np.minimum(space.span, 1e3 * np.maximum(sizes, 1.0)))  # type: ignore[no-any-return]


def bends_of(moves: Floats, changes: Floats) -> Floats:
    """0 where the steps were uneven, or the residuals change alike in both directions."""
    up, down = np.split(changes, 2)
    is_even = np.abs(np.add(*np.split(moves, 2))).max(axis=1) < 1e-3
    bends = np.linalg.norm(up + down, axis=1) / np.linalg.norm(up - down, axis=1)
    return np.where(is_even & (bends < 1e4), bends, 0.0)


def rounding_of(residuals: Floats) -> float:
    """The norm of the rounding errors in one row of residuals, from the rows of a stencil."""
    up, down = np.split(residuals[1:] - residuals[0], 2)
    unit = residual_rounding(residuals) or _weighted_unit(residuals[0], up, down)
    # A linear model with round numbers has few digits too, but no second differences.
    most = 10 * np.linalg.norm(up + down, axis=1).max() if up.any() or down.any() else math.inf
    noise = min(unit * math.sqrt(residuals.shape[1] / 12), float(most))
    return noise if noise > 1e-6 * unit else 0.0


def _weighted_unit(*tables: Floats) -> float:
    """Weights hide the digits, but a second difference of a few units still divides the first."""
    centre, up, down = (table[..., :: len(tables[0]) // 1000 + 1] for table in tables)
    second = np.abs(up + down)
    is_seen = (second > 1e-6 * np.abs(up)) & (second > 1e-9 * np.abs(centre))
    counts = 6 * up[is_seen] / second[is_seen]
    units = second[is_seen][np.abs(counts - counts.round()) < 1e-4]
    is_common = len(units) > max(4, len(counts) / 2, len(centre) / 20)
    return float(np.median(units)) if is_common else 0.0


def shortened(shares: Floats, bends: Floats) -> Floats:
    """The next shares of the usual steps, for residuals that are exact."""
    if shares.min() <= _SHORTEST:
        return np.minimum(shares, 1.0) if bends.max() <= BENT else np.ones(len(shares))
    return np.minimum(shares * np.where(bends > BENT, (0.003 / bends).clip(0.01), 1.0), 1.0)


def balanced(reaches: Floats, bends: Floats, blurs: Floats) -> Floats:
    """The factors by which steps should change, so that noise and curvature do the least harm.

    `blurs` are the shares of noise in the slopes. A bend that it hides is guessed from `reaches`,
    the steps as shares of the lengths over which slopes change.
    """
    blurs = blurs.clip(max=30.0)
    bends = np.where(bends > 0, bends, np.minimum(reaches / 2, 2 * blurs))
    best = np.minimum(np.cbrt(blurs / (2 * bends**2)), _MOST_BENT / bends)
    return np.minimum(best, np.maximum(blurs / _CLEAR, 1.0))
