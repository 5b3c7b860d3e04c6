"""What a run returns."""

from __future__ import annotations

import json
import math
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from psokit.arrays import Floats, Indices
from psokit.config.model import Config
from psokit.engine.trial_log import LoggedTrials
from psokit.options.base import plain
from psokit.problem.table import Table, as_values


class History:
    """The best so far: at the start, and after each iteration and each gain of a local search."""

    def __init__(
        self, log: Sequence[float], last: Sequence[float], frames: Sequence[tuple[int, Floats]]
    ) -> None:
        # The run only appends, so lengths make a snapshot: a callback pays for what it reads.
        self._log, self._logged, self._last = log, len(log), last
        self._frames, self._frame_count = frames, len(frames)

    @cached_property
    def _table(self) -> Floats:
        return np.concatenate((self._log[: self._logged], self._last)).reshape(-1, 3)

    @property
    def evaluations(self) -> Indices:
        return self._table[:, 0].astype(np.intp)

    @property
    def fun(self) -> Floats:
        """The best value, in the user's sign."""
        return self._table[:, 1]

    @property
    def violation(self) -> Floats:
        return self._table[:, 2]

    @property
    def positions(self) -> list[Floats]:
        """The swarm's coordinates in each whole iteration, if `record_positions` was set."""
        return [positions for _, positions in self._frames[: self._frame_count]]

    @property
    def position_rows(self) -> Indices:
        """The row of the history that each of `positions` belongs to."""
        return np.array([row for row, _ in self._frames[: self._frame_count]], dtype=np.intp)

    def __len__(self) -> int:
        return (self._logged + len(self._last)) // 3

    def __eq__(self, other: object) -> bool:
        return isinstance(other, History) and np.array_equal(self, other, equal_nan=True)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self._table, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<History of {len(self)} rows: evaluations, fun, violation>"


@dataclass(frozen=True)
class FailedPoint:
    x: Any
    cause: str


@dataclass(frozen=True)
class Failures:
    """The evaluations that `on_error="skip"` passed over: how many, and the first few."""

    count: int = 0
    examples: tuple[FailedPoint, ...] = ()

    def __bool__(self) -> bool:
        return self.count > 0


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The best point that a run evaluated, and how the run went."""

    x: Any
    """A dict if the variables have names, else an array; None before the first evaluation."""
    fun: float
    fun_error: float | None
    """Under noise `fun` is a mean of fresh evaluations, and this its standard error; else None."""
    nfev: int
    nit: int
    success: bool
    """The best is finite and feasible, and a stopping rule ended the run."""
    message: str
    feasible: bool
    violation: float
    """The largest amount by which `x` breaks a constraint, in that constraint's units."""
    failures: Failures
    history: History
    seed: int
    config: Config
    """Fully resolved: `psokit.run(result.config)` repeats the run."""
    constraints: dict[str, float]
    """The constraint values at `x`, by name."""
    info: dict[str, Any]
    """The `info` of the `Outcome` at `x`."""
    stderr: Any
    """In a fit, the standard error of each variable, shaped like `x`; else None."""
    correlation: Floats | None
    """In a fit, a row and a column for each variable."""
    _trials: LoggedTrials

    @property
    def trials(self) -> Table:
        """A row for every evaluation. If they were not kept, the error says how to keep them."""
        return self._trials.table

    @property
    def has_trials(self) -> bool:
        return self._trials.why_not is None

    @property
    def backend(self) -> str:
        return self.config.backend

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON. A number that is not finite becomes None."""
        history = self.history
        table = vars(self) | {
            "failures": {
                "count": self.failures.count,
                "examples": [vars(example) for example in self.failures.examples],
            },
            "history": {key: getattr(history, key) for key in ("evaluations", "fun", "violation")},
            "config": None,
        }
        del table["_trials"]
        return _finite(plain(table)) | {"config": self.config.to_dict()}  # type: ignore[no-any-return]

    def to_json(self, indent: int | None = None) -> str:
        return json.dumps(self.to_dict(), indent=indent, default=str)

    def __repr__(self) -> str:
        return self.summary()

    def summary(self, variables: int = 12) -> str:
        """A few lines for people, with at most this many of the variables."""
        shown = {
            "success": self.success,
            "message": self.message,
            "x": show_point(self.x, variables),
            **({} if self.stderr is None else {"stderr": show_point(self.stderr, variables)}),
            "fun": self.fun,
            **({} if self.fun_error is None else {"fun_error": self.fun_error}),
            **({} if self.feasible else {"violation": self.violation}),
            **({"failures": self.failures.count} if self.failures else {}),
            "nfev": self.nfev,
            "nit": self.nit,
            "seed": self.seed,
        }
        return "\n".join(f"{key:>9}: {value}" for key, value in shown.items())


def show_point(x: Any, most: int = 12) -> str:
    """A point on one line, at full precision."""
    short = reprlib.Repr()
    short.maxother = short.maxstring = short.maxlist = 60
    if isinstance(x, dict):
        items, brackets = (
            [f"{name!r}: {_show_value(value, short)}" for name, value in x.items()],
            "{}",
        )
    elif isinstance(x, np.ndarray):
        items, brackets = [_show_value(value, short) for value in as_values(x[: most + 1])], "[]"
    else:
        return _show_value(x, short)
    rest = f", ... {len(x) - most:,} more" if len(x) > most else ""
    return brackets[0] + ", ".join(items[:most]) + rest + brackets[1]


def _show_value(value: Any, short: reprlib.Repr) -> str:
    if isinstance(value, np.ndarray):
        return " ".join(np.array2string(value, threshold=50, separator=", ").split())
    return short.repr(value)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
