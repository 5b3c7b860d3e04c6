"""The `niching` preset, which spends its budget on finding every optimum."""

from collections.abc import Callable
from typing import Any

import psokit
from psokit_niching.search import HillValley

__all__ = ["HillValley", "niching"]


def niching(variables: int, budget: int | None, workers: int = 1) -> dict[str, Any]:
    """Find all the best optima, and lesser ones as the budget allows, for `result.optima`."""
    return {"searcher": {"name": "hill-valley", "batch": workers}, "noisy": "auto"}


@psokit.hookimpl
def psokit_strategies() -> list[type[psokit.Strategy]]:
    return [HillValley]


@psokit.hookimpl
def psokit_presets() -> list[Callable[..., dict[str, Any]]]:
    return [niching]
