"""A search for budgets that are too small for a swarm: a model chooses the points instead."""

import psokit
from psokit_models.budgets import opening
from psokit_models.model_swarm import ModelSwarm

__all__ = ["ModelSwarm", "opening"]


@psokit.hookimpl
def psokit_strategies() -> list[type[psokit.Strategy]]:
    return [ModelSwarm]
