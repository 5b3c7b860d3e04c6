"""Local search by SciPy, which is what `polish=True` runs."""

import psokit
from psokit_local.local_search import LocalSearch

__all__ = ["LocalSearch"]


@psokit.hookimpl
def psokit_strategies() -> list[type[psokit.Strategy]]:
    return [LocalSearch]
