"""Which variables matter: Sobol' indices from a designed sample."""

from numpy.random import Generator

import psokit
from psokit_sensitivity.sampling import Sampling, SobolIndices

__all__ = ["SobolIndices"]


def _alone(
    open_main: psokit.Opener, algorithm: psokit.Algorithm, task: psokit.Task, rng: Generator
) -> psokit.Search:
    """The other layers would spend its evaluations on the best point, which is of no interest."""
    if not isinstance(algorithm.searcher, SobolIndices) or algorithm.opening or algorithm.polish:
        return open_main(task)
    noisy = "auto" if algorithm.noisy is None else algorithm.noisy
    return Sampling(task.for_member(SobolIndices.name), rng, noisy)


@psokit.hookimpl
def psokit_strategies() -> list[type[psokit.Strategy]]:
    return [SobolIndices]


@psokit.hookimpl
def psokit_layers() -> list[psokit.Layer]:
    return [psokit.Layer(_alone, 1000, for_members=False)]
