"""A fit's standard errors and profiles."""

from numpy.random import Generator

import psokit
from psokit_fitting.measuring import Measuring
from psokit_fitting.profile import Profile


def _under_the_cache(
    open_main: psokit.Opener, algorithm: psokit.Algorithm, task: psokit.Task, rng: Generator
) -> psokit.Search:
    """Where no point may be repeated."""
    is_wanted = _has_errors(task, algorithm) and algorithm.noisy is False
    return Measuring(task, rng, open_main, repeats=False) if is_wanted else open_main(task)


def _outermost(
    open_main: psokit.Opener, algorithm: psokit.Algorithm, task: psokit.Task, rng: Generator
) -> psokit.Search:
    """So that it has the last evaluations of a run."""
    is_wanted = _has_errors(task, algorithm) and algorithm.noisy is not False
    return Measuring(task, rng, open_main, repeats=True) if is_wanted else open_main(task)


def _has_errors(task: psokit.Task, algorithm: psokit.Algorithm) -> bool:
    is_fit = task.has_residuals and not isinstance(algorithm.searcher, Profile)
    return is_fit and not task.levels.all()


@psokit.hookimpl
def psokit_strategies() -> list[type[psokit.Strategy]]:
    return [Profile]


@psokit.hookimpl
def psokit_layers() -> list[psokit.Layer]:
    return [psokit.Layer(_under_the_cache, 25, False), psokit.Layer(_outermost, 60, False)]
