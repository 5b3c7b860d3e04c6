"""The look that all figures share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from psokit.arrays import Floats
from psokit.engine.result import Result
from psokit.errors import ConfigError

# Okabe and Ito's palette for colour-blind readers, without its pale yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)))
_LARGEST = 1e100


def line_style(index: int) -> dict[str, Any]:
    """Colour, dashes and marker together keep dozens of lines apart, also in grey."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "marker": "os^vDP*X<"[index % 9],
        "markerfacecolor": "white" if index % 2 else None,
        "markersize": 4,
        "markeredgewidth": 0.8,
        "linewidth": 1.1,
    }


def drawable(values: Floats) -> Floats:
    """With the largest finite ones cut down, since an axis that reaches them overflows."""
    return np.where(np.isfinite(values), values.clip(-_LARGEST, _LARGEST), values)


def tidy(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25, linewidth=0.5)
    axes.minorticks_off()
    return axes


def panels_of(count: int, figure: Figure | None, sharey: bool) -> tuple[Figure, list[Axes]]:
    """So many panels, in rows of four."""
    across, down = min(count, 4), -(-count // 4)
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(layout="constrained")
    figure.set_size_inches(max(2.8 * across, 7), 2.4 * down + 0.5)
    panels = list(figure.subplots(down, across, sharey=sharey, squeeze=False).flat)
    for unused in panels[count:]:
        unused.remove()
    return figure, panels[:count]


def one_run(result: Result) -> Result:
    """For a plot that cannot show a study."""
    if not isinstance(result, Result):
        raise ConfigError(
            "this plot shows the result of one run. A study's comparison goes to convergence, "
            "distribution, targets and critical_difference"
        )
    return result


def axes_or_new(axes: Axes | None) -> Axes:
    if axes is None:
        from matplotlib import pyplot

        _, axes = pyplot.subplots(layout="constrained")
    return axes
