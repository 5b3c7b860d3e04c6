"""Names for the array types that the interfaces use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
State = dict[str, Any]
Saved = dict[str, Any]
"""An object's state for a checkpoint: arrays, numbers, text and None, in dicts and lists."""
