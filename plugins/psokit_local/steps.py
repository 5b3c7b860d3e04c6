"""The steps of differences, for a function whose values are rounded."""

import numpy as np

import psokit

TRIES = 4
"""How often one gradient is taken, while its steps prove far too short."""

_CLEAR = 1000  # a change of so many units of rounding needs no longer step
_LONGEST = 0.05  # of a coordinate's length
_WEAKEST = 1e-3  # of the largest change: a coordinate may have no effect at all


def resolving_steps(
    steps: psokit.Floats, changes: psokit.Floats, lengths: psokit.Floats
) -> psokit.Floats:
    """Those that stand out from rounding, given the `changes` that `steps` made, in its units.

    Rounding and curvature do equal harm at the geometric mean of the distance that makes one
    unit of change, and the length over which the slope changes.
    """
    one_unit = steps / np.fmax(changes, max(0.1, _WEAKEST * np.fmax.reduce(changes)))
    return np.minimum(_CLEAR * one_unit, np.sqrt(one_unit * lengths)).clip(max=_LONGEST * lengths)


def are_too_short(steps: psokit.Floats, wanted: psokit.Floats) -> bool:
    return bool((wanted > 8 * steps).any())
