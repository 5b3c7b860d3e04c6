"""A run's trials, against each variable."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from psokit.engine.result import Result
from psokit.errors import ConfigError, suggest
from psokit.plot.curves import first_objective, scale_for, space_of
from psokit.plot.style import COLOURS, drawable, panels_of, tidy
from psokit.problem.columns import variable_columns
from psokit.problem.outliers import outliers
from psokit.problem.table import as_text
from psokit.problem.variables import Choice, Permutation, Subset, Variable

MOST_PANELS = 12
_MOST_DOTS = 4000


def parameters(
    result: Result, names: Sequence[str] | None = None, figure: Figure | None = None
) -> list[Axes]:
    """The value against each variable, or those in `names`, in a panel each; 12 at most.

    Of several objectives, it is the first.
    """
    space, table = space_of(result), result.trials
    known = space.labels
    for name in set(names or ()) - set(known):
        raise ConfigError(f"there is no variable {name!r}. {suggest(name, known)}", "names")
    indices = map(known.index, names) if names else range(len(known))
    chosen = [index for index in indices if has_panel(space.variables[index])][:MOST_PANELS]
    if not chosen:
        raise ConfigError("only a single number or choice can be drawn", "names")
    figure, panels = panels_of(len(chosen), figure, sharey=True)

    column, sign = first_objective(result)
    value, feasible = drawable(table[column]), table["feasible"]
    value[outliers(sign * table[column])] = np.nan
    rows = np.flatnonzero(np.isfinite(value))
    if len(rows) > _MOST_DOTS:  # the early ones cover the ranges
        rows = rows[np.unique(np.geomspace(1, len(rows), 2 * _MOST_DOTS).astype(np.intp)) - 1]
    best = np.flatnonzero(
        (table[column] == np.ravel(result.fun)[0]) & (feasible == result.feasible)
    )[:1]
    groups: list[tuple[str, Any, dict[str, Any]]] = [
        ("infeasible", rows[~feasible[rows]], {"color": "0.7", "s": 8}),
        (
            "feasible" if result.constraints else "trial",
            rows[feasible[rows]],
            {"color": COLOURS[0], "s": 8},
        ),
        ("best", best, {"color": COLOURS[1], "s": 90, "marker": "*", "alpha": 1}),
    ]
    unusable = np.flatnonzero(~np.isfinite(value))[:_MOST_DOTS]
    for index, axes in zip(chosen, panels, strict=False):
        places = _places(axes, table[variable_columns(space)[index]], space.variables[index])
        for label, group, style in groups:
            if len(group):
                dots = {"alpha": 0.5, "linewidths": 0, "rasterized": True, "clip_on": False} | style
                axes.scatter(places[group], value[group], label=label, **dots)  # type: ignore[arg-type]
        if len(unusable):
            marks: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "rasterized": True}
            axes.plot(places[unusable], np.ones(len(unusable)), "k|", label="no value", **marks)
        axes.set_xlabel(known[index], parse_math=False)
        tidy(axes)
    scale_for(panels[0], np.sort(value[rows])[:: -int(sign)], 1e-4)
    for axes in panels[::4]:
        axes.set_ylabel("value" if column == "fun" else column, parse_math=False)
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    return panels


def has_panel(variable: Variable) -> bool:
    return not (isinstance(variable, Permutation | Subset) or getattr(variable, "shape", None))


def _places(axes: Axes, column: Any, variable: Any) -> Any:
    if not isinstance(variable, Choice):
        axes.set_xscale("log" if getattr(variable, "log", False) else "linear")
        return column.astype(np.float64)  # NaN where it is inactive
    labels = [as_text(choice)[:14] for choice in variable.choices]
    axes.set_xticks(range(len(labels)), labels, parse_math=False, rotation=45 * (len(labels) > 4))
    axes.set_xlim(-0.5, len(labels) - 0.5)
    places = {id(choice): place for place, choice in enumerate(variable.choices)}
    return np.array([places.get(id(choice), np.nan) for choice in column])
