"""Several objectives: two rankings, the parts of the presets `pareto` and `smpso`, and those."""

from collections.abc import Callable
from typing import Any

import psokit
from psokit_pareto.by_direction import ByDirection, NearDirections
from psokit_pareto.crowding import FrontAndCrowding
from psokit_pareto.hybrid import Hybrid
from psokit_pareto.presets import pareto, smpso
from psokit_pareto.speed_constrained import SpeedConstrained

__all__ = [
    "ByDirection", "FrontAndCrowding", "Hybrid", "NearDirections", "SpeedConstrained", "pareto",
    "smpso",
]  # fmt: skip


@psokit.hookimpl
def psokit_strategies() -> list[type[psokit.Strategy]]:
    return [FrontAndCrowding, ByDirection, NearDirections, Hybrid, SpeedConstrained]


@psokit.hookimpl
def psokit_presets() -> list[Callable[..., dict[str, Any]]]:
    return [pareto, smpso]
