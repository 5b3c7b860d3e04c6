"""A study's figures, at the size of a journal's column."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import blended_transform_factory

from psokit.comparison import Comparison
from psokit.plot import comparisons

MOST_DRAWN = 120  # problems, which is a CEC suite in each of its sizes
SETTINGS: Any = {
    "font.size": 7.5,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.fonttype": "none",
    "svg.hashsalt": "psokit",
}
_COLUMN = 3.3  # inches
_MARGIN = 0.04


@dataclass(frozen=True)
class Drawn:
    kind: str
    problem: str | None
    figure: Figure


def draw_all(comparison: Comparison) -> Iterator[Drawn]:
    """One at a time, since each takes megabytes. It needs `SETTINGS` in force."""
    rows = 0.35 + 0.3 * len(comparison.algorithms)
    if any(cell.reached is not None for cell in comparison.cells):
        yield Drawn("targets", None, _in_column(partial(comparisons.targets, comparison), 1.8))
    if comparison.critical_difference is not None:
        draw = partial(comparisons.critical_difference, comparison)
        yield Drawn("critical-difference", None, _in_column(draw, rows))
    for place, goal in enumerate(comparison.problems[:MOST_DRAWN]):
        curves = partial(comparisons.median_curves, comparison, problem=place)
        yield Drawn("convergence", goal.label, _in_column(curves, 1.8))
        finals = partial(comparisons.distribution, comparison, problem=place)
        yield Drawn("distribution", goal.label, _in_column(finals, rows))


def _in_column(draw: Callable[[Axes], Axes], height: float) -> Figure:
    """Axes of this height, in a figure that grows to hold their labels and their legend."""
    figure = Figure(figsize=(_COLUMN, height), dpi=288)  # on a coarse grid, text measures too short
    axes = draw(figure.add_axes((0.2, 0, 0.75, 1)))
    if legend := axes.get_legend():
        below = blended_transform_factory(figure.transFigure, axes.transAxes)
        legend.set_bbox_to_anchor((0.5, 0), below)
    whole, inner = axes.get_tightbbox(), axes.bbox
    assert whole is not None
    room = np.abs(np.subtract(whole.extents, inner.extents)) / figure.dpi + _MARGIN
    left, bottom, right, top = room.tolist()
    left, right, tall = min(left, 0.5 * _COLUMN), min(max(right, 0.15), 0.5), bottom + height + top
    figure.set_figheight(tall)
    axes.set_position((left / _COLUMN, bottom / tall, 1 - (left + right) / _COLUMN, height / tall))
    return figure
