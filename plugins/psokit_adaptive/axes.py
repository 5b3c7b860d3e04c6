"""Learning the directions in which a swarm does well, and how far to go along each.

The axes are the rows of a matrix: `draws @ axes` turns round noise into noise of the learned shape,
and `offsets @ inverse` turns it back. A vector stands for a diagonal matrix throughout. It
learns no correlations, so it comes with a few *directions*, in which the noise is made longer.
"""

import math
import sys
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator

import psokit

_TINY = 1e-300
_DRIFT_CEILING = 3.0  # a long drift must not stretch its axis without limit
# How fast each direction forgets, in units of particles ÷ coordinates. Faster ones only follow the
# noise. Tuned on a neural network, a control problem and BBOB's f9, f12 and f17 in 120 to 281.
_FORGETTING = np.array([[0.3], [0.1], [0.03]])


@dataclass(frozen=True)
class Rates:
    """How fast a swarm of some size can learn without mistaking noise for shape."""

    by_rank: psokit.Floats  # positive for the better half, negative for the worse
    drift: float
    drift_decay: float
    drift_gain: float
    direction_decay: psokit.Floats
    direction_gain: psokit.Floats
    interval: int  # iterations between updates of the axes


def rank_weights(particles: int, share: float) -> psokit.Floats:
    """Weights that sum to one and fall with the logarithm of the rank, to zero after `share`."""
    last = max(share * particles, 1.0) + 0.5
    weights = np.maximum(np.log(last / np.arange(1, particles + 1)), 0.0)
    return weights / float(weights.sum())


@lru_cache(maxsize=64)
def rates(particles: int, dimensions: int, diagonal: bool, speed: float) -> Rates:
    better = rank_weights(particles, 0.5)
    worse = np.maximum(np.log(np.arange(1, particles + 1) / (particles / 2 + 0.5)), 0.0)
    worse /= worse.sum() + _TINY
    samples = 1 / float(better @ better)  # what the weighted sample is worth
    unknowns = 3 * (dimensions + 2) if diagonal else (dimensions + 2) ** 2
    rate = min(speed * 3.8 * samples / (unknowns + 2 * samples), 0.9)
    forgetting = min(1.2 * (samples + 2) / (dimensions + samples + 5), 1.0)
    slow = np.minimum(speed * _FORGETTING * particles / dimensions, 0.7)
    return Rates(
        by_rank=rate * dimensions * (better - 0.9 * worse),
        drift=1.6 * speed / (unknowns + samples),
        drift_decay=1 - forgetting,
        drift_gain=math.sqrt(forgetting * (2 - forgetting) * samples * dimensions * particles),
        direction_decay=1 - slow,
        direction_gain=np.sqrt(slow * (2 - slow) * samples * dimensions * particles),
        interval=1 if diagonal else 1 + dimensions // 10,
    )


def begin(lengths: psokit.Floats, diagonal: bool) -> psokit.State:
    """Axes of the given lengths along the coordinates, with nothing learned yet."""
    lengths = np.maximum(lengths, sys.float_info.min)
    axes = lengths if diagonal else np.diag(lengths)
    return {
        "axes": axes,
        "inverse": 1 / lengths if diagonal else np.diag(1 / lengths),
        "lesson": np.zeros_like(axes),  # the change of shape that awaits the next update
        "drift": np.zeros(len(lengths)),  # where the guide has lately been heading
    } | ({"directions": np.zeros((len(_FORGETTING), len(lengths)))} if diagonal else {})


def turbulence(state: psokit.State, shape: tuple[int, ...], rng: Generator) -> psokit.Floats:
    """Noise of the learned shape and size, with a row for each particle."""
    size = state["size"].item()
    draws = rng.normal(0.0, size, shape)
    if (directions := state.get("directions")) is not None:
        # A direction of pure chance is √d long, and so only doubles the variance along itself.
        draws += (
            rng.normal(0.0, size / math.sqrt(shape[1]), (shape[0], len(directions))) @ directions
        )
    return through(draws, state["axes"])


def through(points: psokit.Floats, matrix: psokit.Floats) -> psokit.Floats:
    return points * matrix if matrix.ndim == 1 else points.dot(matrix)


def observe(state: psokit.State, offsets: psokit.Floats, lead: psokit.Floats, rate: Rates) -> bool:
    """Add to the lesson, or return false if the axes have left the range of floats.

    `offsets` are the positions from best to worst, and `lead` is the guide, all less the mean
    position. Only directions count, so that no far-flung particle outweighs the others.
    """
    inverse, lesson, drift = state["inverse"], state["lesson"], state["drift"]
    offsets = through(offsets, inverse)
    squares = np.vecdot(offsets, offsets)
    squares += _TINY
    total = float(np.add.reduce(squares))
    drift *= rate.drift_decay
    lead = through(lead, inverse)
    drift += lead * (rate.drift_gain / math.sqrt(total))
    if (directions := state.get("directions")) is not None:
        directions *= rate.direction_decay
        directions += lead * (rate.direction_gain / math.sqrt(total))
    persistence = float(drift.dot(drift)) / len(drift)
    if not math.isfinite(total + persistence):
        return False
    weighted = offsets.T * (rate.by_rank / squares)
    heading = drift * (rate.drift / max(1.0, persistence / _DRIFT_CEILING))
    if lesson.ndim == 1:
        lesson += np.vecdot(weighted, offsets.T) + heading * drift
    else:
        lesson += weighted.dot(offsets)
        lesson += heading[:, None] * drift
    return True


def update(state: psokit.State, factor: float) -> None:
    """Apply the lesson, which changes only the shape, and scale all axes by `factor`."""
    lesson = state["lesson"]
    entries = lesson.reshape(-1)
    diagonal = entries if lesson.ndim == 1 else entries[:: len(lesson) + 1]
    diagonal -= np.add.reduce(diagonal) / len(diagonal)
    # Held within a half of the identity, the change can always be inverted.
    norm = float(np.abs(entries).max()) if lesson.ndim == 1 else math.sqrt(entries.dot(entries))
    entries *= 0.5 * factor / max(1.0, norm)
    diagonal += factor
    if lesson.ndim == 1:
        state["axes"] *= lesson
        state["inverse"] /= lesson
    else:
        state["axes"] = lesson.dot(state["axes"])
        state["inverse"] = state["inverse"].dot(np.linalg.inv(lesson))
    lesson.fill(0.0)


def widen(state: psokit.State, least: psokit.Floats, span: psokit.Floats) -> None:
    """Stretch the axes until their reach in each coordinate is `least` of its `span`, or more."""
    shares = np.atleast_2d(state["axes"]) / span
    factors = np.maximum(least / np.sqrt(np.vecdot(shares.T, shares.T) + _TINY), 1.0)
    state["axes"] *= factors
    np.divide(state["inverse"].T, factors, out=state["inverse"].T)
