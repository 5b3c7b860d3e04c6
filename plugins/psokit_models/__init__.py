"""A search for budgets that are too small for a swarm: the swarm flies on a model instead."""

import psokit
from psokit_models.budgets import opening, swarm_for
from psokit_models.model_swarm import ModelSwarm
from psokit_models.two_models import TwoModels

__all__ = ["ModelSwarm", "opening", "swarm_for"]


@psokit.hookimpl
def psokit_strategies() -> list[type[psokit.Strategy]]:
    return [ModelSwarm, TwoModels]
