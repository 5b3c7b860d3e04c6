"""A study's plots. They fit a journal's column, and need no colour to be read."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, PercentFormatter

from psokit.arrays import Floats, Indices
from psokit.comparison import Comparison, Goal, Summary
from psokit.errors import ConfigError, suggest
from psokit.markup import wrapped
from psokit.plot.style import axes_or_new, drawable, line_style, tidy

_MARKERS = 5
_MOST_DOTS = 100
_MOST_BANDS = 4  # more would hide each other


def median_curves(
    comparison: Comparison, ax: Axes | None, problem: str | int, **given: Any
) -> Axes:
    """Each algorithm's median on one problem, with its quartiles if there are few algorithms."""
    (goal, cells), ax = _row(comparison, problem), axes_or_new(ax)
    sign, quantity = _quantity(goal)
    bands = [np.empty(0)]
    for index, cell in enumerate(cells):
        style = _style(index, len(cells), cell.evaluations)
        band = np.full((3, len(cell.evaluations)), np.nan)
        if cell.band is not None:
            band = sign * drawable(np.where(np.isfinite(cell.band), cell.band, np.nan))
        if len(cells) <= _MOST_BANDS:
            ax.fill_between(cell.evaluations, *band[::2], color=style["color"], alpha=0.15, lw=0)
        ax.plot(cell.evaluations, band[1], **style | given)
        bands.append(band.ravel())
    ax.set(xlabel="evaluations", ylabel=f"median {quantity}", xlim=(0, cells[0].budget))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    if _spans_decades(np.concatenate(bands)):
        ax.set_yscale("log")
    return _finished(ax, goal.label, comparison.algorithms)


def distribution(comparison: Comparison, ax: Axes | None = None, problem: str | int = 0) -> Axes:
    """The final results on one problem, given by its label or its index: runs and quartiles."""
    (goal, cells), ax = _row(comparison, problem), axes_or_new(ax)
    (sign, quantity), labels = _quantity(goal), []
    for index, cell in enumerate(cells):
        colour, values = line_style(index)["color"], _answers(cell, sign)
        if values.size:
            low, median, high = np.quantile(values, (0.25, 0.5, 0.75))
            dots = values[np.linspace(0, values.size - 1, min(values.size, _MOST_DOTS)).astype(int)]
            rows = index + (np.arange(dots.size) * 0.618 % 1 - 0.5) * 0.5
            box = [low, high, high, low], index + np.array([-0.35, -0.35, 0.35, 0.35])
            ax.fill(*box, facecolor=(colour, 0.2), edgecolor=colour, linewidth=0.6)
            ax.plot(dots, rows, ".", color=colour, markersize=3)
            ax.plot([median] * 2, [index - 0.35, index + 0.35], color="black", linewidth=1.4)
        lost = cell.runs - values.size
        labels.append(_lines(cell.algorithm, 20) + f"\n[{lost} with no value]" * bool(lost))
    ax.set_yticks(range(len(cells)), labels, parse_math=False)
    ax.set(xlabel=f"final {quantity}", ylim=(len(cells) - 0.5, -0.5))
    if _spans_decades(np.concatenate([_answers(cell, sign) for cell in cells])):
        ax.set_xscale("log")
    _finished(ax, goal.label).grid(False, axis="y")
    return ax


def targets(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """The share of targets reached, over the problems whose optimum is known.

    Each has 51 targets, evenly spread over the ten decades above its precision.
    """
    cells = [cell for cell in _checked(comparison).cells if cell.reached is not None]
    if not cells:
        raise ConfigError("targets need a problem whose optimum is known", "optimum")
    ax, longest = axes_or_new(ax), max(cells, key=lambda cell: cell.budget)
    shares, is_alike = longest.evaluations / longest.budget, len({c.budget for c in cells}) == 1
    for index, name in enumerate(comparison.algorithms):
        own = [_reached_at(shares, cell) for cell in cells if cell.algorithm == name]
        style = _style(index, len(comparison.algorithms), shares)
        reached = np.mean(own, axis=0) if own else shares * np.nan
        ax.plot(longest.evaluations if is_alike else shares, reached, **style)
    ax.set(xlabel="evaluations" if is_alike else "share of the budget", ylabel="targets reached")
    ax.set(xlim=(0, longest.budget if is_alike else 1), ylim=(0, None))
    ax.xaxis.set_major_formatter(EngFormatter(sep="") if is_alike else PercentFormatter(1))
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    return _finished(ax, "", comparison.algorithms)


def critical_difference(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """The mean ranks, as in Demšar (2006). A bar joins algorithms that do not clearly differ."""
    difference, count = _checked(comparison).critical_difference, len(comparison.algorithms)
    if difference is None:
        raise ConfigError("ranks need two algorithms and two problems", "problems")
    ax, ranked = axes_or_new(ax), sorted(comparison.mean_ranks.items(), key=lambda pair: pair[1])
    ranks = np.array([rank for _, rank in ranked])
    # Nemenyi's test may only be read once Friedman's has found a difference.
    reach = difference if (comparison.friedman_p or 0) < comparison.alpha else np.inf
    ends = [0, *np.searchsorted(ranks, ranks + reach).tolist()]
    groups = [
        (k, end - 1) for k, (before, end) in enumerate(pairwise(ends)) if end > max(before, k + 1)
    ]
    top = 0.4 * len(groups) + 0.7
    for row, (first, last) in enumerate(groups):
        ends_of_bar = ranks[first] - 0.01 * count, ranks[last] + 0.01 * count
        ax.plot(ends_of_bar, [0.4 * row + 0.4] * 2, "k", linewidth=2.5, solid_capstyle="butt")
    for row, rank in enumerate(ranks):
        ax.plot([rank, rank, 1 - 0.05 * count], [0, top + row, top + row], "0.3", linewidth=0.7)
    labels = [f"{_lines(name, 20)}, {rank:.2f}" for name, rank in ranked]
    ax.set_yticks(top + np.arange(count), labels, parse_math=False)
    ax.set(xlim=(1 - 0.05 * count, 1.02 * count), ylim=(top + count - 0.6, 0))
    ax.set_xlabel(f"mean rank; critical difference {difference:.2f}")
    ax.xaxis.set(label_position="top", ticks_position="top")
    ax.locator_params(axis="x", integer=True)
    ax.tick_params(axis="y", left=False)
    ax.spines[["left", "right", "bottom"]].set_visible(False)
    return ax


def _lines(label: str, width: int) -> str:
    lines = wrapped(label, width)
    return "\n".join(lines[:4]) + "…" * (len(lines) > 4)


def _checked(comparison: Comparison) -> Comparison:
    if not isinstance(comparison, Comparison):
        raise ConfigError("this plot shows a study: give it what `psokit.compare` returns")
    return comparison


def _row(comparison: Comparison, problem: str | int) -> tuple[Goal, list[Summary]]:
    rows, (_, labels) = _checked(comparison).by_problem(), comparison.short_labels()
    for place, (goal, cells) in enumerate(rows):
        if problem in (goal.label, labels[place], place, place - len(rows)):
            return goal, cells
    raise ConfigError(f"the study has no {problem!r}. {suggest(problem, labels)}", "problem")


def _quantity(goal: Goal) -> tuple[float, str]:
    """The sign by which a cost becomes it, and its name."""
    return (goal.sign, goal.measure) if goal.optimum is None else (1.0, "error")


def _answers(cell: Summary, sign: float) -> Floats:
    return np.sort(sign * drawable(cell.costs[np.isfinite(cell.costs)]))


def _reached_at(shares: Floats, cell: Summary) -> Floats:
    assert cell.reached is not None
    places = np.searchsorted(cell.evaluations / cell.budget, shares, side="right")
    return np.concatenate(([0.0], cell.reached))[places]


def _spans_decades(values: Floats) -> bool:
    values = values[np.isfinite(values)]
    return bool(values.size and values.min() > 0 and values.max() > 30 * values.min())


def _style(index: int, count: int, x: Floats | Indices) -> dict[str, Any]:
    """With a few markers at even distances, and not where the other lines have theirs."""
    places = (np.arange(_MARKERS) + (index + 0.5) / count) / _MARKERS * x[-1]
    return line_style(index) | {"markevery": np.searchsorted(x, places).tolist()}


def _finished(ax: Axes, title: str, names: list[str] | None = None) -> Axes:
    ax.set_title(_lines(title, 48), parse_math=False, fontsize="medium")
    if names:
        columns = 2 if max(map(len, names)) > 10 else 3
        labels = [_lines(name, 20) for name in names]
        look = {"frameon": False, "handlelength": 2.6, "columnspacing": 1, "borderaxespad": 3.8}
        lines = ax.get_lines()[-len(names) :]
        legend = ax.legend(
            lines, labels, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=columns, **look
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    return tidy(ax)
