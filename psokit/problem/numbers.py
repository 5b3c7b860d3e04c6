"""Reading numbers from whatever holds them: arrays, lists, tensors and pandas objects."""

from __future__ import annotations

import reprlib
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psokit.arrays import Floats

FLOATS = frozenset((float, np.float64))


class Unreadable(ValueError):
    """A function returned something other than real numbers of the right shape."""


class WrongShape(Unreadable):
    """A batch's values are not one for each point. A smaller batch might pass by accident."""


class WrongCount(ValueError):
    """One point gave the wrong number of values. A run that only ever does so is given up soon."""


class Miscounted(Unreadable, WrongCount):
    """One point gave more or fewer values than there are objectives, or lacks an output."""


def as_array(returned: Any) -> NDArray[Any]:
    """A new array. NumPy refuses a tensor that needs gradients, is on a device or is bfloat16."""
    with suppress(Exception):
        if (array := np.array(returned)).dtype.kind not in "OV":
            return array
    return np.array(_unwrapped(returned))


def _unwrapped(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_unwrapped(item) for item in value]
    return float(value) if hasattr(value, "__float__") and type(value) is not bool else value


def _unmasked(value: Any) -> Any:
    """A masked value is a missing one. NumPy drops the masks of arrays that stand in a list."""
    if hasattr(value, "filled"):
        return value.astype(np.result_type(value, np.float64)).filled(np.nan)
    if isinstance(value, list | tuple) and not FLOATS.issuperset(map(type, value)):
        return [*map(_unmasked, value)]
    return value


def numbers(returned: Any, may_be_complex: bool = False) -> Floats:
    """A new array of floats. NumPy alone would take None as NaN, and text as a number."""
    with suppress(TypeError, ValueError, OverflowError):
        if (array := as_array(_unmasked(returned))).dtype.kind in "fiub":
            return array.astype(np.float64, copy=False)
        if array.dtype.kind == "c" and may_be_complex:
            return array.astype(np.complex128, copy=False)
    hint = ": is a `return` missing?" if returned is None else ""
    raise Unreadable(f"expected real numbers, but got {reprlib.repr(returned)}{hint}")


def in_row_order(returned: Any) -> Any:
    """A pandas object that has been sorted since it was numbered, put back by its index."""
    index = getattr(returned, "index", None)
    if getattr(index, "is_monotonic_increasing", True):
        return returned
    returned = returned.sort_index()
    if returned.index.tolist() != list(range(len(returned))):
        raise WrongShape(
            "its index is out of order, and is not the points' numbers from 0: put it in the "
            "order of the points, and give .to_numpy()"
        )
    return returned


def constraint_numbers(returned: Any) -> Floats:
    array = as_array(returned)
    if array.dtype == bool:
        raise Unreadable("expected a number to compare with the limits, but got true or false")
    is_plain = array.dtype == np.float64 and type(returned) is np.ndarray
    return array if is_plain else numbers(returned)
