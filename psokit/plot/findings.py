"""What an answer means: a fit's residuals, and which variables matter."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes

from psokit.engine.result import Result
from psokit.errors import ConfigError
from psokit.plot.style import COLOURS, axes_or_new, drawable, one_run, tidy
from psokit.problem.table import Table

MOST_BARS = 20
_MOST_DOTS = 200  # beyond which they are small, and are drawn as pixels


def residuals(result: Result, ax: Axes | None = None) -> Axes:
    """A fit's residuals at `result.x`, in the order in which the objective returns them."""
    result = one_run(result)
    if result.residuals is None:
        raise ConfigError("a run has them only if it is a fit, with standard errors", "residuals")
    ax, values = axes_or_new(ax), drawable(result.residuals)
    are_many = len(values) > _MOST_DOTS
    ax.axhline(0, color="0.3", linewidth=0.8)
    ax.plot(values, ".", color=COLOURS[0], markersize=3 if are_many else 7, rasterized=are_many)
    ax.set(xlabel="observation", ylabel="residual")
    ax.locator_params(axis="x", integer=True)
    return tidy(ax)


def sensitivity(table: Table, ax: Axes | None = None, objective: str | None = None) -> Axes:
    """The 20 largest indices of `psokit.sensitivity`, with two errors on either side.

    Of several objectives, it draws the one that is named, or else the first.
    """
    rows = np.argsort(-table["total"], kind="stable")
    if "objective" in table:
        objective = table["objective"][0] if objective is None else objective
        rows = rows[table["objective"][rows] == objective]
    if not len(rows := rows[:MOST_BARS]):
        raise ConfigError(f"there is no objective {objective!r}", "objective")
    ax, places = axes_or_new(ax), np.arange(len(rows))
    for name, label, shift, colour in (
        ("first", "first: alone", -0.19, COLOURS[5]),
        ("total", "total: with its interactions", 0.19, COLOURS[0]),
    ):
        errors = 2 * table[f"{name}_error"][rows]
        ax.barh(places + shift, table[name][rows], 0.38, xerr=errors, color=colour, label=label)
    ax.set_yticks(places, [name[:40] for name in table["variable"][rows]], parse_math=False)
    ax.set(xlim=(0, None), ylim=(len(rows) - 0.4, -0.6))
    ax.set_xlabel(f"share of the variance of {objective or 'the objective'}", parse_math=False)
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    tidy(ax).grid(False, axis="y")
    return ax
