"""Optimizers that are no swarms, for a study to compare swarms with."""

from collections.abc import Callable
from typing import Any

import psokit
from psokit_baselines.cma_es import CmaEs
from psokit_baselines.differential_evolution import DifferentialEvolution
from psokit_baselines.random_search import RandomSearch

__all__ = ["CmaEs", "DifferentialEvolution", "RandomSearch"]


def random_search(variables: int, budget: int | None) -> dict[str, Any]:
    """The baseline that any optimizer should beat."""
    return {"searcher": "random-search"}


def differential_evolution(variables: int, budget: int | None) -> dict[str, Any]:
    """SciPy's differential evolution (DE/best/1/bin), restarted until the budget is used."""
    return {"searcher": "differential-evolution"}


def cma_es(variables: int, budget: int | None) -> dict[str, Any]:
    """CMA-ES, restarted with ever larger populations. It needs the extra `psokit[cma]`."""
    return {"searcher": "cma-es"}


@psokit.hookimpl
def psokit_strategies() -> list[type[psokit.Strategy]]:
    return [RandomSearch, DifferentialEvolution, CmaEs]


@psokit.hookimpl
def psokit_presets() -> list[Callable[..., dict[str, Any]]]:
    return [random_search, differential_evolution, cma_es]
