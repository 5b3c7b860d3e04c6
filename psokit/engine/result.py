"""What a run returns."""

from __future__ import annotations

import json
import math
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from psokit.arrays import Floats
from psokit.config.model import Config
from psokit.engine.front import FrontSoFar
from psokit.engine.history import History
from psokit.engine.optima import OptimaSoFar
from psokit.engine.picking import for_each_objective, picked_row
from psokit.engine.trial_log import LoggedTrials
from psokit.errors import ConfigError
from psokit.markup import html_table
from psokit.options.base import plain
from psokit.problem.dominance import hypervolume
from psokit.problem.judge import Judge
from psokit.problem.space import Space
from psokit.problem.table import Table, as_values
from psokit.redaction import shareable_config
from psokit.search.status import Best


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
    """The best point that a run evaluated, and how the run went.

    With several objectives, the point is a balanced one of the `front`.
    """

    x: Any
    """A dict if the variables have names, else an array; None before the first evaluation."""
    fun: Any
    """A number, or an array of one for each objective."""
    fun_error: Any
    """Where values vary, `fun` is a mean of fresh ones, and this its standard error; else None."""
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
    preset: str | None
    """The one that ran; None if strategies were named instead. `config` has all that it set."""
    config: Config
    """Fully resolved: `psokit.run(result.config)` repeats the run."""
    constraints: dict[str, float]
    """The constraint values at `x`, by name."""
    info: dict[str, Any]
    """The `info` of the `Outcome` at `x`."""
    stderr: Any
    """With `residuals`, the standard error of each variable, shaped like `x`; else None."""
    stderr_independent: Any
    """The same by the textbook's formula, which takes the residuals to be independent."""
    correlation: Floats | None
    """With `residuals`, a row and a column for each variable."""
    residuals: Floats | None
    """With `residuals`, those at `x`, once the standard errors have been measured."""
    tables: dict[str, Table]
    """Further findings of the searcher, by name."""
    _trials: LoggedTrials
    _front: FrontSoFar | None
    _optima: OptimaSoFar
    _origin: object

    @classmethod
    def deferred(cls, make: Callable[[], Result], known: Mapping[str, Any]) -> Result:
        """One that has these fields at once, and calls `make` when another is read."""
        result = object.__new__(cls)
        vars(result).update(known, _make=make)
        return result

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if "_make" not in vars(self) or name not in self.__dataclass_fields__:
                raise AttributeError(f"'Result' object has no attribute {name!r}")
            vars(self).update(vars(vars(self).pop("_make")()))
            return vars(self)[name]

    def _own_front(self) -> FrontSoFar:
        if self._front is None:
            raise ConfigError("a run has one only if it is given several `objectives`", "front")
        return self._front

    @cached_property
    def front(self) -> Table:
        """Every feasible point that no other dominates, from the best in the first objective."""
        return self._with_origin(self._own_front().table())

    @cached_property
    def optima(self) -> Table:
        """The answer, and then each other optimum that the run has confirmed, from best to worst.

        It has no rows if the answer is infeasible, or if there are several objectives.
        """
        return self._with_origin(self._optima.table())

    def _with_origin(self, table: Table) -> Table:
        table.origin = self._origin
        return table

    def pick(
        self,
        weights: Sequence[float] | Mapping[str, float] | None = None,
        limits: Mapping[str, Any] | None = None,
    ) -> Result:
        """This result with another point of the front. The more weight, the better an objective.

        `limits` gives the worst value that is acceptable for an objective, or `(low, high)` for any
        column of the front. With no weights, it is the best in the objectives that have no limit.
        """
        front = self._own_front()
        if not front.trials:
            raise ConfigError(f"it is empty. {self.message}", "front")
        row = picked_row(front, weights, limits)
        point = about_point(Best.of(front.trials, row), front.space, front.judge)
        return replace(self, **point, fun_error=front.error_in(row))

    def hypervolume(self, reference: Sequence[float] | Mapping[str, float] | None = None) -> float:
        """The volume that the front dominates, up to the worst values that are of any interest.

        With no `reference`, it is the last of the history.
        """
        front = self._own_front()
        if reference is None:
            return float(self.history.hypervolume[-1:].sum())
        costs = front.judge.signs * for_each_objective(reference, front.judge, "reference")
        return hypervolume(front.trials.costs, costs)

    @property
    def trials(self) -> Table:
        """A row for every evaluation. If they were not kept, the error says how to keep them."""
        return self._with_origin(self._trials.table)

    @property
    def has_trials(self) -> bool:
        return self._trials.why_not is None

    @property
    def backend(self) -> str:
        return self.config.backend

    def to_dict(self) -> dict[str, Any]:
        """For JSON, with no `args`, paths or `residuals`. A number that is not finite is None."""
        history = self.history
        public = (name for name in self.__dataclass_fields__ if name[0] != "_")
        table = {name: getattr(self, name) for name in public} | {
            "failures": {
                "count": self.failures.count,
                "examples": [vars(example) for example in self.failures.examples],
            },
            "history": {key: getattr(history, key) for key in ("evaluations", "fun", "violation")},
            "config": None,
            "residuals": None,  # there may be millions
            "tables": {name: _columns(table) for name, table in self.tables.items()},
        }
        if self._front is not None:
            table["front"] = _columns(self.front)
        else:
            table["optima"] = _columns(self.optima)
        # Large arguments would take long to write out, only to be dropped.
        config = self.config.model_copy(update={"args": (0,) * bool(self.config.args)}).to_dict()
        return _finite(plain(table)) | {"config": shareable_config(config)}  # type: ignore[no-any-return]

    def to_json(self, indent: int | None = None) -> str:
        return json.dumps(self.to_dict(), indent=indent, default=str)

    def _by_name(self) -> dict[str, float]:
        return dict(zip(self._own_front().judge.objectives, self.fun.tolist(), strict=True))

    def __repr__(self) -> str:
        return self.summary()

    def summary(self, variables: int = 12) -> str:
        """A few lines for people, with at most this many of the variables."""
        return "\n".join(f"{key:>9}: {value}" for key, value in self._shown(variables))

    def _repr_html_(self) -> str:
        front = self.front._repr_html_() if self._front else ""
        return html_table((), self._shown(30)) + front

    def _shown(self, variables: int) -> list[tuple[str, str]]:
        shown = {
            "success": self.success,
            "message": self.message,
            "x": show_point(self.x, variables),
            **({} if self.stderr is None else {"stderr": show_point(self.stderr, variables)}),
            "fun": self.fun if self._front is None else show_point(self._by_name()),
            **({} if self.fun_error is None else {"fun_error": self.fun_error}),
            **({} if self.feasible else {"violation": self.violation}),
            **({"failures": self.failures.count} if self.failures else {}),
            "nfev": self.nfev,
            "nit": self.nit,
            "preset": self.preset,
            "seed": self.seed,
        }
        return [(key, str(value)) for key, value in shown.items()]


def about_point(best: Best, space: Space, judge: Judge) -> dict[str, Any]:
    """The fields of a result that describe its point."""
    values = [] if best.constraints is None or best.is_inferred else best.constraints.tolist()
    return {
        "x": None if best.position is None else space.point(best.position),
        "fun": best.value,
        "constraints": dict(zip(judge.names, values, strict=True)) if values else {},
        "info": {key: value for key, value in (best.info or {}).items() if key[:1] != "_"},
    }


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


def _columns(table: Table) -> dict[str, Any]:
    return {name: table[name] for name in table.columns if name != "seconds"}


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
