"""A vectorized Python function, as a callback for the compiled loop."""

import ctypes
import sys
from typing import Any

import numpy as np

import psokit
from psokit_numba.sweeps import DONE

_Callback = ctypes.CFUNCTYPE(ctypes.c_int)


class PythonObjective:
    def __init__(self, call: psokit.BareCall, shape: tuple[int, ...]) -> None:
        self._function, self._args = call.function, call.args
        self.points = np.empty(shape)
        """Where the loop puts the function's argument. It is used again, unless that keeps it."""
        self._run: Any = None

    def callback(self, made: psokit.CompiledIterations, progress: psokit.Indices) -> Any:
        """For these iterations."""
        self._run = made, progress
        return _Callback(self._evaluate)

    def _evaluate(self) -> bool:
        """Whether it could fill in the values."""
        (made, progress), points, is_usual = self._run, self.points, False
        holders = sys.getrefcount(points)
        try:
            returned = self._function(points[:], *self._args)
            is_plain = type(returned) is np.ndarray and returned.dtype == np.float64
            if is_usual := is_plain and returned.shape == points.shape[:1]:
                made.values[progress[DONE] if len(made.values) > 1 else 0] = returned
            else:
                made.returned = (returned,)
            del returned
        except BaseException as error:  # none can pass through the compiled code
            made.error = error
        if sys.getrefcount(points) > holders:
            made.order.is_due[0], self.points = True, np.empty_like(points)
        return is_usual
