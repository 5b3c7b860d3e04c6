"""The best so far, as a run goes on."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from psokit.arrays import Floats, Indices, Saved
from psokit.engine.front import FrontSoFar
from psokit.errors import ConfigError


class HistoryLog:
    """It is only ever added to, so its lengths make a snapshot."""

    def __init__(self) -> None:
        self.numbers = array("d")
        """Rows of evaluations, the best value and its excess."""
        self.frames: list[tuple[int, Floats]] = []
        """A row of the history, and positions."""
        # Arrays follow the numbers on demand, so that a callback pays only for the new rows.
        self._columns: list[Any] = [np.empty(0, dtype=np.intp), np.empty(0), np.empty(0)]
        self._copied = 0

    def column(self, index: int, rows: int) -> Any:
        if rows > self._copied:
            if rows > len(self._columns[0]):
                self._columns = [np.resize(column, 2 * rows) for column in self._columns]
            for offset, column in enumerate(self._columns):
                column[self._copied : rows] = self.numbers[3 * self._copied + offset : 3 * rows : 3]
            self._copied = rows
        view = self._columns[index][:rows]
        view.flags.writeable = False
        return view

    def save(self) -> Saved:
        frames = self.frames
        return {
            "history": np.array(self.numbers),
            "frames": np.array([(row, len(frame)) for row, frame in frames], dtype=np.int64),
            "positions": np.concatenate([frame for _, frame in frames]) if frames else None,
        }

    def load(self, saved: Saved) -> None:
        self.numbers = array("d", saved["history"].tobytes())
        if saved["positions"] is not None:
            rows, sizes = saved["frames"].T
            frames = np.split(saved["positions"], sizes.cumsum()[:-1])
            self.frames = list(zip(rows.tolist(), frames, strict=True))


class History:
    """The best so far: at the start, and after each iteration and each gain between two."""

    def __init__(self, log: HistoryLog, last: Sequence[float], front: FrontSoFar | None) -> None:
        self._log, self._last, self._front = log, last, front
        self._rows, self._frame_count = len(log.numbers) // 3, len(log.frames)

    def _column(self, index: int) -> Any:
        column = self._log.column(index, self._rows)
        return np.append(column, self._last[index]) if self._last else column

    @property
    def evaluations(self) -> Indices:
        return self._column(0)  # type: ignore[no-any-return]

    @property
    def fun(self) -> Floats:
        """The best value, in the user's sign. With several objectives, the `hypervolume`."""
        return self._column(1) if self._front is None else self.hypervolume

    @cached_property
    def hypervolume(self) -> Floats:
        """That of the front, from a reference a little beyond the worst of the first values."""
        if self._front is None:
            raise ConfigError("this run has one objective: read `fun`", "hypervolume")
        if self._front.estimate is not None:  # the volume of the trials is then one of lucky draws
            return self._column(1)  # type: ignore[no-any-return]
        return self._front.hypervolumes(self.evaluations)

    @property
    def violation(self) -> Floats:
        return self._column(2)  # type: ignore[no-any-return]

    @property
    def positions(self) -> list[Floats]:
        """The population's coordinates in each whole iteration, if `record_positions` was set."""
        return [positions for _, positions in self._log.frames[: self._frame_count]]

    @property
    def position_rows(self) -> Indices:
        """The row of the history that each of `positions` belongs to."""
        return np.array([row for row, _ in self._log.frames[: self._frame_count]], dtype=np.intp)

    def __len__(self) -> int:
        return self._rows + bool(self._last)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, History) and np.array_equal(self, other, equal_nan=True)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(np.column_stack((self.evaluations, self.fun, self.violation)), dtype=dtype)

    def __repr__(self) -> str:
        return f"<History of {len(self)} rows: evaluations, fun, violation>"
