"""Confidence intervals from the profile of a fit's cost."""

from __future__ import annotations

import math
from typing import Any

from psokit.api.functions import run
from psokit.config.algorithm import Role
from psokit.config.model import Config, options_for
from psokit.engine.result import Result
from psokit.errors import ConfigError, PsokitError
from psokit.markup import html_table
from psokit.problem.space import Space
from psokit.problem.table import Table

_STEPS = 300  # for each variable, where no budget is given; a smooth fit takes under ten


class Profile(Table):
    """A row for each variable: `variable`, `value`, `low`, `high` and `note`.

    A limit is infinite where the data set none within the bounds, and NaN where it is unknown. The
    note then says why.
    """

    def __init__(self, result: Result) -> None:
        table = result.tables["profile"]
        super().__init__({name: table[name] for name in table.columns})
        self.points = result.tables["profile_points"]
        """The refits: `variable`, `value`, `fun`, and the `threshold` of `fun` at the limits."""
        self.level: float = result.config.searcher.level  # type: ignore[union-attr]
        self.result = result
        """Of the run that made it, with its `message` and `nfev`."""

    def __repr__(self) -> str:
        width = max(map(len, self["variable"]))
        line = "{variable:>{width}}: {value:.6g}, from {low:.6g} to {high:.6g}  {note}"
        lines = (line.format(**row, width=width).rstrip() for row in self.rows())
        return "\n".join((f"Intervals at {100 * self.level:g}%. {self.result.message}", *lines))

    def _repr_html_(self) -> str:
        return super()._repr_html_() + html_table((), [(self.result.message,)])


def profile(
    result: Result, level: float = 0.95, max_evaluations: int | None = None, **options: Any
) -> Profile:
    """Confidence intervals for a fit's variables, which may be lopsided or open.

    Each variable is moved in turn and the others are refitted, until the sum of squares is too
    high for this `level`. Keywords such as `workers` and `checkpoint` replace the fit's own.
    """
    if not isinstance(result, Result):
        kind = type(result).__name__
        raise ConfigError(f"expected the result of a fit (got a {kind})", "result")
    return profile_around(result.config, result, level, max_evaluations, options)


def profile_around(
    config: Config, fit: Result, level: float, max_evaluations: int | None, options: dict[str, Any]
) -> Profile:
    if cause := _refusal(config, fit, options):
        raise ConfigError(cause, "result")
    roles = Role.ALGORITHM, Role.BUDGET
    dropped = {key for role in roles for key in options_for(role)}
    dropped |= {"known", "target", "callback", "horizon", "record_positions", "keep_trials"}
    if max_evaluations is None:
        size = Space(config.space).dimensions  # type: ignore[arg-type]
        max_evaluations = _STEPS * size * (size + 1)
    own = {"searcher": {"name": "profile", "level": level}, "max_evaluations": max_evaluations}
    kept = {key: value for key, value in config if key not in dropped}

    at_fit: list[float] = []

    def has_changed(result: Result) -> bool:
        if not at_fit:  # its first evaluation is at the fit's own point
            at_fit.append(result.trials["fun"].item(0) if result.has_trials else fit.fun)
        return not math.isclose(at_fit[0], fit.fun, rel_tol=1e-4, abs_tol=1e-20)

    result = run(kept | own | {"x0": fit.x, "callback": has_changed}, **options)
    if result.nfev and has_changed(result):
        raise ConfigError(
            f"the model or the data have changed since the fit: its `fun` was {fit.fun!r}, "
            f"and is now {at_fit[0]!r}. Fit it again",
            "result",
        )
    if "profile" not in result.tables:
        raise PsokitError(result.message)
    return Profile(result)


def _refusal(config: Config, fit: Result, options: dict[str, Any]) -> str:
    if not config.residuals:
        return "it is no fit: return the residuals from the objective, and give `residuals=True`"
    if config.objective is None and "objective" not in options:
        return "ask/tell has no objective to evaluate: give one as `objective`"
    if fit.fun_error is not None:
        return "noise would hide the rise in its cost: use `stderr`, or fix the simulation's seed"
    if not (fit.feasible and fit.fun < float("inf")):
        return "it has no feasible point with a finite cost"
    return ""
