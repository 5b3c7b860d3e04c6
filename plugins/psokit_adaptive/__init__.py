"""The `adaptive` preset and its parts: a swarm that learns its problem's shape, and restarts."""

from collections.abc import Callable
from typing import Any

import psokit
from psokit_adaptive.annealing import Annealing
from psokit_adaptive.descents import Descents
from psokit_adaptive.differential import AdaptiveDifferential, Differential
from psokit_adaptive.learned_axes import LearnedAxes
from psokit_adaptive.plus import canonical_plus
from psokit_adaptive.portfolio import Portfolio, Role
from psokit_adaptive.preset import adaptive
from psokit_adaptive.probe import Probe

__all__ = [
    "AdaptiveDifferential", "Annealing", "Descents", "Differential", "LearnedAxes", "Portfolio",
    "Probe", "Role", "adaptive", "canonical_plus",
]  # fmt: skip


@psokit.hookimpl
def psokit_strategies() -> list[type[psokit.Strategy]]:
    return [LearnedAxes, Probe, Differential, AdaptiveDifferential, Annealing, Portfolio]


@psokit.hookimpl
def psokit_presets() -> list[Callable[..., dict[str, Any]]]:
    return [adaptive, canonical_plus]
