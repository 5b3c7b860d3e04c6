"""A run's course, against its evaluations."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from psokit.arrays import Floats
from psokit.comparison import Comparison
from psokit.engine.result import Result
from psokit.errors import ConfigError
from psokit.plot.comparisons import median_curves
from psokit.plot.style import axes_or_new, drawable, one_run, tidy
from psokit.problem.columns import objective_columns
from psokit.problem.notation import read_variables
from psokit.problem.outliers import outliers
from psokit.problem.space import Space


def convergence(
    result: Result | Comparison, ax: Axes | None = None, problem: str | int = 0, **style: Any
) -> Axes:
    """The best feasible value so far, or the hypervolume. `style` goes to matplotlib's `plot`.

    Of a study, it draws each algorithm's median on one `problem`, given by its label or its index.
    """
    if isinstance(result, Comparison):
        return median_curves(result, ax, problem, **style)
    ax, history = axes_or_new(ax), one_run(result).history
    values = np.where(
        (history.violation == 0) & np.isfinite(history.fun), drawable(history.fun), np.nan
    )
    if not result.config.objectives:
        values[outliers(first_objective(result)[1] * values)] = np.nan
    style.setdefault("drawstyle", "steps-post")
    ax.plot(history.evaluations, values, **style)
    ax.set(xlabel="evaluations", ylabel="hypervolume" if result.config.objectives else "best value")
    if not result.config.objectives:
        scale_for(ax, values[~np.isnan(values)], 1e-12)
    return tidy(ax)


def scale_for(ax: Axes, values: Floats, finest: float) -> None:
    """A logarithmic scale, if the values span decades. The last is the best."""
    if values.size and values.any() and np.abs(values).max() / 100 > np.abs(values).min():
        linear_below = max(abs(values[-1]), np.abs(values).max() * finest)
        if values.min() >= 0 and (finest <= 1e-12 or values.min() >= linear_below):
            ax.set_yscale("log")
        else:
            ax.set_yscale("symlog", linthresh=linear_below)


def diversity(result: Result, ax: Axes | None = None, **style: Any) -> Axes:
    """The particles' mean distance from their centre, in units of the ranges."""
    frames, span = recorded_positions(result), space_of(result).span
    ax = axes_or_new(ax)
    spread = [np.linalg.norm((x - x.mean(axis=0)) / span, axis=1).mean() for x in frames]
    ax.plot(result.history.evaluations[result.history.position_rows], spread, **style)
    ax.set(xlabel="evaluations", ylabel="diversity", yscale="log" if any(spread) else "linear")
    return tidy(ax)


def first_objective(result: Result) -> tuple[str, float]:
    """Its column in the trials, and its sign."""
    signs = one_run(result).config.signs
    return objective_columns(space_of(result), list(signs))[0], next(iter(signs.values()))


def space_of(result: Result) -> Space:
    return Space(read_variables(one_run(result).config.space))


def recorded_positions(result: Result) -> list[Floats]:
    frames = one_run(result).history.positions
    if not frames or result.history.position_rows[0] > 0:
        raise ConfigError("this plot needs it set for a whole run", "record_positions")
    return frames
