"""Compiled versions of the hot steps. Importing this package does not import numba."""

import importlib
import sys

import psokit

# What the kernels save, and what loading them from the cache costs with a margin, in seconds.
_SAVED_PER_NUMBER = 4e-9
_SAVED_PER_ITERATION = 10e-6
_COST_OF_LOADING = 1.0


def _repays(particles: int, dimensions: int, iterations: int) -> bool:
    saved = iterations * (_SAVED_PER_ITERATION + _SAVED_PER_NUMBER * particles * dimensions)
    # Whoever has imported numba has paid for most of it, and may have a compiled objective.
    if saved < _COST_OF_LOADING / (10 if "numba" in sys.modules else 1):
        return False
    try:
        importlib.import_module("numba")
    except ImportError:  # absent, or built for another NumPy
        return False
    return True


def _load() -> psokit.Kernels:
    psokit.import_extra("numba", "numba")
    from psokit_numba.catalogue import KERNELS

    return KERNELS


@psokit.hookimpl
def psokit_kernels() -> list[psokit.Backend]:
    return [psokit.Backend("numba", _repays, _load)]
