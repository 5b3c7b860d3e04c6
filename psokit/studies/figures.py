"""The report's figures, as SVG in data addresses."""

from __future__ import annotations

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from psokit.plot.style import line_style, tidy
from psokit.report.page import address, drawing
from psokit.studies.analysis import Comparison, Summary
from psokit.studies.runs import marks
from psokit.studies.study import Goal

_MOST_DOTS = 100
_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "psokit", "font.size": 9}


def problem(goal: Goal, cells: list[Summary], budget: int) -> str:
    """Convergence beside the final values, whose labels serve as the legend."""
    with drawing(_SETTINGS):
        height = max(3.0, 0.32 * len(cells) + 0.8)
        figure = Figure(figsize=(11, height))
        figure.subplots_adjust(0.07, 0.55 / height, 0.74, 1 - 0.3 / height, wspace=0.1)
        curves, finals = figure.subplots(1, 2, width_ratios=(3, 2))
        known = goal.optimum is not None
        sign = 1.0 if known else goal.sign
        quantity = "distance from the optimum" if known else goal.measure
        _draw_curves(curves, cells, budget, sign)
        _draw_finals(finals, cells, sign)
        values = sign * np.concatenate([[]] + [c.band.ravel() for c in cells if c.band is not None])
        if _spans_decades(values):
            curves.set_yscale("log")
        if _spans_decades(sign * np.concatenate([cell.costs for cell in cells])):
            finals.set_xscale("log")
        curves.set(title="Median and quartiles", xlabel="evaluations", ylabel=quantity)
        finals.set(title="Final values", xlabel=quantity)
        for axes in (curves, finals):
            tidy(axes)
        return address(figure)


def _spans_decades(values: Any) -> bool:
    values = values[np.isfinite(values)]
    return bool(values.size and values.min() > 0 and values.max() > 30 * values.min())


def _draw_curves(axes: Axes, cells: list[Summary], budget: int, sign: float) -> None:
    at = marks(budget)
    for index, cell in enumerate(cells):
        if cell.band is not None:
            low, median, high = sign * np.where(np.isfinite(cell.band), cell.band, np.nan)
            style = line_style(index)
            alpha = min(0.18, 0.8 / len(cells))
            axes.fill_between(at, low, high, color=style["color"], alpha=alpha, linewidth=0)
            axes.plot(at, median, **style)


def _draw_finals(axes: Axes, cells: list[Summary], sign: float) -> None:
    labels = []
    for index, cell in enumerate(cells):
        style = line_style(index)
        values = np.sort(sign * cell.costs[np.isfinite(cell.costs)])
        if values.size:
            low, median, high = np.quantile(values, (0.25, 0.5, 0.75))
            dots = values[np.linspace(0, values.size - 1, min(values.size, _MOST_DOTS)).astype(int)]
            rows = index + (np.arange(dots.size) * 0.618 % 1 - 0.5) * 0.5
            axes.plot(dots, rows, ".", color=style["color"], markersize=3, alpha=0.6)
            axes.plot([low, high], [index] * 2, color=style["color"], linewidth=7, alpha=0.35)
            axes.plot(median, index, "|", color="black", markersize=10)
        style.update(markevery=[1], clip_on=False, transform=axes.get_yaxis_transform())
        axes.plot([1.03, 1.08, 1.13], [index] * 3, **style)
        lost = cell.runs - values.size
        labels.append(_wrapped(cell.algorithm + f" [{lost} with no value]" * bool(lost)))
    axes.set_yticks(range(len(cells)), labels, parse_math=False)
    axes.tick_params(axis="y", left=False, labelleft=False, labelright=True, pad=32)
    axes.set_ylim(len(cells) - 0.5, -0.5)


def targets(comparison: Comparison) -> str | None:
    """The share of targets reached, over the problems whose optimum is known."""
    with drawing(_SETTINGS):
        figure = Figure(figsize=(11, max(3.6, 0.26 * len(comparison.algorithms))))
        figure.subplots_adjust(0.07, 0.14, 0.7, 0.96)
        axes = figure.subplots()
        at, lines, labels = marks(comparison.max_evaluations), [], []
        for index, name in enumerate(comparison.algorithms):
            own = [
                c.reached for c in comparison.cells if c.algorithm == name and c.reached is not None
            ]
            if own:
                lines += axes.plot(at, np.mean(own, axis=0), **line_style(index))
                labels.append(_wrapped(name))
        if not lines:
            return None
        axes.set(xlabel="evaluations", ylabel="share of targets reached", ylim=(0, None))
        legend = axes.legend(
            lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handlelength=3
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
        tidy(axes)
        return address(figure)


def _wrapped(label: str) -> str:
    printable = "".join(sign if sign.isprintable() else " " for sign in label)
    return textwrap.fill(printable, 34, max_lines=2, placeholder="…")
