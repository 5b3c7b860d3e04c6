"""The look that all figures share."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette for colour-blind readers, without its pale yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")


def line_style(index: int) -> dict[str, Any]:
    """Colour, dashes and marker together keep dozens of lines apart."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": ("-", "--", ":", "-.")[index // len(COLOURS) % 4],
        "marker": "os^vD"[index % 5],
        "markersize": 4,
        "markevery": (index % 11, 11),
        "linewidth": 1.4,
    }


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


def axes_or_new(axes: Axes | None) -> Axes:
    if axes is None:
        from matplotlib import pyplot

        _, axes = pyplot.subplots(layout="constrained")
    return axes
