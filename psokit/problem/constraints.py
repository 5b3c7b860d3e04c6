"""Constraints as users state them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AllowInfNan, BeforeValidator, Field, model_validator

from psokit.arrays import Floats
from psokit.errors import ConfigError
from psokit.options.base import Model, explained
from psokit.options.references import Function

_Number = Annotated[float, AllowInfNan(True)]
_Limit = Annotated[
    _Number | tuple[_Number, ...] | None,
    BeforeValidator(lambda value: value.tolist() if isinstance(value, np.ndarray) else value),
]


class Constraint(Model):
    """`lower <= function(x) <= upper`, or `function(x) == equals` to within `tolerance`.

    The function is called as the objective is, without `args`. It may return several values, and
    the limits may then be lists. In place of a function, `output` names a value that the objective
    gives.
    """

    function: Function | None = None
    output: str | None = Field(
        default=None, min_length=1, description="A key of the `Outcome`'s `info`, or an objective."
    )
    lower: _Limit = None
    upper: _Limit = None
    equals: _Limit = None
    tolerance: float | None = Field(
        default=None,
        gt=0,
        description="How far an equality may be missed. By default 1e-6 × max(1, |equals|), or "
        "1e-6 of its typical miss at the start if that is less.",
    )
    keep_feasible: bool = Field(
        default=False,
        description="The objective never sees a point that breaks it: such points are repaired. It "
        "is then called often, so it must be cheap.",
    )
    name: str | None = Field(default=None, description="What messages and tables call it.")
    takes_array: bool = Field(
        default=False, description="Call it with one point as an array, always, as SciPy does."
    )

    def __init__(self, function: Callable[..., Any] | str | None = None, **options: Any) -> None:
        super().__init__(**{"function": function, **options})

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        if (self.function is None) == (self.output is None):
            raise ValueError("give either a function, or the name of an `output`")
        if self.output is not None and (self.keep_feasible or self.takes_array):
            raise ValueError(
                "an output is known only after the evaluation, so keep_feasible and takes_array "
                "need a function"
            )
        if (self.equals is None) == (self.lower is None and self.upper is None):
            raise ValueError("give lower, upper or both, or else equals")
        lower, upper = self._limits()
        if self.tolerance is not None and not (lower == upper).any():
            raise ValueError("only an equality has a tolerance: move the limit instead")
        if np.isnan(lower).any() or np.isnan(upper).any():
            raise ValueError("a limit is NaN")
        if (lower > upper).any() or (lower == np.inf).any() or (upper == -np.inf).any():
            raise ValueError(f"no number lies between {lower} and {upper}")
        return self

    def _limits(self) -> tuple[Floats, Floats]:
        if self.equals is not None:
            return np.array(self.equals), np.array(self.equals)
        lower = np.array(-np.inf if self.lower is None else self.lower)
        return lower, np.array(np.inf if self.upper is None else self.upper)

    @property
    def has_equality(self) -> bool:
        return bool(np.equal(*self._limits()).any())

    @property
    def own_name(self) -> str | None:
        function, name = self.function, self.name or self.output
        name = name or getattr(function, "__name__", None) or getattr(function, "name", None)
        return None if name == "<lambda>" else name

    def label(self, index: int) -> str:
        if self.output is not None:
            return self.name or self.output
        return f"constraint {index}" + (f" ({self.own_name})" if self.own_name else "")

    def limits(self, width: int) -> tuple[Floats, Floats]:
        """The lower and the upper limit of each of its `width` values; equal for an equality."""
        lower, upper = self._limits()
        if not {lower.size, upper.size} <= {1, width}:
            raise ValueError(f"returned {width} values for {max(lower.size, upper.size)} limits")
        return np.broadcast_to(lower, width), np.broadcast_to(upper, width)


def without_code(stored: Mapping[str, Any]) -> Constraint:
    """The limits and the name of a constraint in a stored config. Its function is not loaded."""
    if stored["function"] is None:
        return Constraint(**stored)
    name = re.split(r"[.:]", stored["function"])[-1]
    name = stored["name"] or (name if name.isidentifier() else None)
    return Constraint(**{**stored, "function": lambda: None, "name": name})


def read_constraints(given: Any) -> tuple[Constraint, ...]:
    """Check one constraint or a list, psokit's or SciPy's."""
    entries = given if isinstance(given, list | tuple) else [] if given is None else [given]
    constraints = []
    for index, entry in enumerate(entries):
        with explained(key=str(index)):
            constraints.append(_read_constraint(entry))
    return tuple(constraints)


@dataclass(frozen=True, eq=False)
class Linear:
    """The function of SciPy's `LinearConstraint`. It takes a point, or a batch of them."""

    matrix: Any

    def __call__(self, x: Any) -> Any:
        if (columns := self.matrix.shape[1]) != np.shape(x)[-1]:
            raise ValueError(f"its matrix has {columns} columns, for {np.shape(x)[-1]} variables")
        if isinstance(self.matrix, np.ndarray):  # a matrix product would round by the batch's size
            return np.vecdot(np.asarray(x, dtype=np.float64)[..., None, :], np.asarray(self.matrix))
        return (self.matrix @ np.asarray(x, dtype=np.float64).T).T


def _read_constraint(entry: Any) -> Constraint:
    if isinstance(entry, Constraint):
        return entry
    if isinstance(entry, Mapping):
        return Constraint(**entry)
    if hasattr(entry, "lb") and hasattr(entry, "ub"):  # SciPy's three classes
        if np.any(entry.keep_feasible) != np.all(entry.keep_feasible):
            raise ConfigError("keep_feasible differs between its rows: split it in two")
        function = getattr(entry, "fun", np.asarray)
        if hasattr(entry, "A"):
            function = Linear(entry.A)
        limits = {
            "lower": entry.lb,
            "upper": entry.ub,
            "keep_feasible": bool(np.any(entry.keep_feasible)),
        }
        return Constraint(function, takes_array=True, name=type(entry).__name__, **limits)
    if callable(entry) or isinstance(entry, str):
        raise ConfigError(
            "a bare function is ambiguous, since libraries disagree on its sign: write "
            "Constraint(g, upper=0) for g <= 0, or Constraint(g, lower=0) for g >= 0"
        )
    raise ConfigError(f"expected a Constraint (got {entry!r})")
