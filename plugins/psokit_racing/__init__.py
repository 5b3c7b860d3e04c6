"""Racing: the search behind `psokit tune`."""

import psokit
from psokit_racing.race import Racing

__all__ = ["Racing"]


@psokit.hookimpl
def psokit_strategies() -> list[type[psokit.Strategy]]:
    return [Racing]
