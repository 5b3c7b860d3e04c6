"""Nested dicts of arrays and plain data as an .npz file, with no pickle.

Each array is a member of the archive. All else is in the member `header`, as JSON that refers to
the arrays by name.
"""

from __future__ import annotations

import json
from typing import IO, Any

import numpy as np

from psokit.arrays import Saved, State


def write_archive(file: IO[bytes], content: Saved) -> None:
    arrays: State = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: set_aside(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [set_aside(item) for item in value]
        if not isinstance(value, np.ndarray | np.generic):
            return value
        arrays[name := str(len(arrays))] = np.asarray(value)
        return {"$array" if isinstance(value, np.ndarray) else "$scalar": name}

    header = json.dumps(set_aside(content), default=str).encode()
    np.savez(file, allow_pickle=False, header=np.frombuffer(header, dtype=np.uint8), **arrays)


def read_archive(source: IO[bytes]) -> tuple[Saved, State]:
    """The content, and any arrays that it does not refer to."""
    with np.lib.npyio.NpzFile(source, allow_pickle=False) as archive:
        arrays = {name: archive[name] for name in archive.files}

    def put_back(table: dict[str, Any]) -> Any:
        if table.keys() == {"$array"}:
            return arrays.pop(table["$array"])
        return arrays.pop(table["$scalar"])[()] if table.keys() == {"$scalar"} else table

    return json.loads(arrays.pop("header").tobytes(), object_hook=put_back), arrays
