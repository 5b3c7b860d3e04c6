"""The profiles of a fit's cost."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.interpolate import PchipInterpolator

from psokit.api.profile import Profile
from psokit.plot.curves import space_of
from psokit.plot.style import COLOURS, panels_of, tidy


def profiles(profile: Profile, figure: Figure | None = None) -> list[Axes]:
    """The least sum of squares against each variable, with the threshold and the limits."""
    space, points = space_of(profile.result), profile.points
    places, labels = space.elements()
    logarithmic = {labels[place] for place in places[space.logarithmic]}
    _, panels = panels_of(len(profile), figure, sharey=False)
    for row, axes in zip(profile.rows(), panels, strict=True):
        is_own, is_log = points["variable"] == row["variable"], row["variable"] in logarithmic
        values, firsts = np.unique(points["value"][is_own], return_index=True)
        costs, threshold = points["fun"][is_own][firsts], points["threshold"][is_own][0]
        # The signed root of the rise is nearly linear, so a few refits give the whole curve.
        if len(ends := np.log(values) if is_log else values) > 1:
            roots = np.sign(values - row["value"]) * np.sqrt(costs - costs.min())
            between = np.union1d(ends, np.linspace(ends[0], ends[-1], 200))
            curve = costs.min() + PchipInterpolator(ends, roots)(between) ** 2
            axes.plot(np.exp(between) if is_log else between, curve, color=COLOURS[0])
        axes.plot(values, costs, "o", color=COLOURS[0], markersize=3)
        axes.axhline(threshold, color="0.4", linestyle="--", linewidth=1)
        for limit in filter(np.isfinite, (row["low"], row["high"])):
            axes.axvline(limit, color=COLOURS[1], linewidth=1)
        rise = threshold - costs.min()
        axes.set(xscale="log" if is_log and ends[-1] - ends[0] > 2.5 else "linear")
        axes.set_ylim(costs.min() - 0.05 * rise, threshold + 0.4 * rise)
        axes.set_title(f"{row['low']:.4g} to {row['high']:.4g}", fontsize="medium")
        axes.set_xlabel(row["variable"], parse_math=False)
        tidy(axes)
    for axes in panels[::4]:
        axes.set_ylabel("sum of squares")
    return panels
