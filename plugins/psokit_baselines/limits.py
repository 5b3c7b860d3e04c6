"""What the baselines that work in shares of each range cannot do."""

import numpy as np

import psokit

_MOST_COORDINATES = 1000  # both hold at least d × d numbers
_VAST = 1e15  # a range so many times its nearer end leaves a float no digits near that end


def check_fit(name: str, task: psokit.Task) -> None:
    if task.dimensions > _MOST_COORDINATES:
        raise ValueError(f"{name!r} takes at most {_MOST_COORDINATES:,} coordinates")
    nearer_end = np.minimum(np.abs(task.range_low), np.abs(task.range_high))
    if (task.span / _VAST > np.maximum(nearer_end, 1.0)).any():
        raise ValueError(
            f"{name!r} works in shares of each range, and one is too vast for that: narrow it, or "
            "give it log=True"
        )
