"""Plots of a run or a study. Each takes matplotlib axes, or makes them, and returns them."""

from psokit.errors import import_extra

import_extra("matplotlib", "report")

from psokit.plot.animation import animate  # noqa: E402
from psokit.plot.comparisons import critical_difference, distribution, targets  # noqa: E402
from psokit.plot.curves import convergence, diversity  # noqa: E402
from psokit.plot.findings import residuals, sensitivity  # noqa: E402
from psokit.plot.profile import profiles  # noqa: E402
from psokit.plot.trade_off import front  # noqa: E402
from psokit.plot.variables import parameters  # noqa: E402

__all__ = [
    "animate",
    "convergence",
    "critical_difference",
    "distribution",
    "diversity",
    "front",
    "parameters",
    "profiles",
    "residuals",
    "sensitivity",
    "targets",
]
