"""The front of a run with several objectives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from psokit.arrays import Floats
from psokit.engine.result import Result
from psokit.errors import ConfigError
from psokit.plot.curves import space_of
from psokit.plot.style import COLOURS, axes_or_new, drawable, line_style, one_run, tidy
from psokit.problem.columns import objective_columns

_MOST_DOTS, _MOST_LINES = 4000, 400


def front(result: Result, ax: Axes | None = None, marks: Mapping[int, str] | None = None) -> Axes:
    """The front, with `result.fun` marked: in two or three axes, or else in parallel ones.

    `marks` gives a label for some rows of `result.front`. For three objectives, any `ax` must have
    been made with `projection="3d"`.
    """
    table, signs = one_run(result).front, result.config.signs
    columns = objective_columns(space_of(result), list(signs))
    values = drawable(np.column_stack([table[name] for name in columns]))
    chosen = drawable(result.fun)[None][: len(values)]
    labels = [f"{name} ({'min' if sign > 0 else 'max'})" for name, sign in signs.items()]
    marked = {label: values[row] for row, label in (marks or {}).items()}
    if len(signs) > 3:
        return _in_parallel(values, chosen, labels, marked, axes_or_new(ax))
    axes: Any = _axes_in_depth(ax, [*signs.values()]) if len(signs) == 3 else tidy(axes_or_new(ax))
    dots = _thinned(values, _MOST_DOTS).T
    axes.scatter(*dots, s=8, color=COLOURS[0], linewidths=0, rasterized=True, label="front")
    axes.scatter(*chosen.T, s=120, color=COLOURS[1], marker="*", label="result", zorder=3)
    for label, point in marked.items():
        axes.scatter(*point, s=18, color="k", zorder=4)
        text = axes.text(*point, f"  {label}", va="bottom", zorder=3.5, weight="bold")
        text.set(parse_math=False, bbox={"color": "w", "alpha": 0.6, "pad": 0, "linewidth": 0})
    for letter, label in zip("xyz", labels, strict=False):
        getattr(axes, f"set_{letter}label")(label, parse_math=False)
    axes.legend(frameon=False)
    return axes  # type: ignore[no-any-return]


def _axes_in_depth(ax: Axes | None, signs: list[float]) -> Any:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot(projection="3d")
    if ax.name != "3d":
        raise ConfigError('three objectives need axes that are made with projection="3d"', "ax")
    axes: Any = ax
    axes.computed_zorder = False
    axes.locator_params(nbins=5)
    axes.view_init(25, 45 if signs[0] == signs[1] else 135)  # across the trade-off, not along it
    axes.set_box_aspect(None, zoom=0.88)  # or a label is cut off
    return axes


def _thinned(values: Floats, most: int) -> Floats:
    return values[:: len(values) // most + 1]


def _in_parallel(
    values: Floats, chosen: Floats, labels: list[str], marked: Mapping[str, Floats], ax: Axes
) -> Axes:
    """A line for each point. Each axis runs over the front's range in its objective."""
    places = np.arange(len(labels))
    if len(values):
        low, high = values.min(axis=0), values.max(axis=0)
        extent = np.where(high > low, high - low, 1.0)
        for rows, style in (
            (_thinned(values, _MOST_LINES), {"color": COLOURS[0], "alpha": 0.2, "lw": 0.7}),
            (chosen, {"color": COLOURS[1], "lw": 2.5}),
        ):
            shares = (rows - low) / extent
            lines = [np.column_stack((places, row)) for row in shares]
            ax.add_collection(LineCollection(lines, **style))  # type: ignore[arg-type]
        for index, (label, point) in enumerate(marked.items()):
            look: dict[str, Any] = line_style(index) | {
                "markevery": 1,
                "linestyle": "--",
                "label": label,
            }
            ax.plot(places, (point - low) / extent, **look)
        if marked:
            ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
        for place in range(len(labels)):
            ends = _told_apart(low[place], high[place])
            ax.text(place, -0.02, ends[0], ha="center", va="top")
            ax.text(place, 1.02, ends[1], ha="center", va="bottom")
    ax.vlines(places, 0, 1, color="0.3", linewidth=0.8)
    ax.set_xticks(places, labels, parse_math=False, rotation=90 * (len(labels) > 5))
    ax.set(yticks=[], xlim=(-0.3, len(labels) - 0.7), ylim=(-0.1, 1.1))
    ax.spines[:].set_visible(False)
    return ax


def _told_apart(low: float, high: float) -> list[str]:
    forms = ([f"{end:.{digits}g}" for end in (low, high)] for digits in range(3, 10))
    return next((ends for ends in forms if ends[0] != ends[1]), [f"{low:.3g}"] * 2)
