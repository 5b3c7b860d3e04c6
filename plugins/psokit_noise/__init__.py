"""Finding out whether an objective is noisy, and an honest answer if it is."""

from functools import partial

from numpy.random import Generator

import psokit
from psokit_noise.detection import Detection
from psokit_noise.estimate import Estimate
from psokit_noise.resampling import Resampling


def _with_noise(
    open_main: psokit.Opener, algorithm: psokit.Algorithm, task: psokit.Task, rng: Generator
) -> psokit.Search:
    if not algorithm.noisy:
        return open_main(task)
    estimate = Estimate(task, rng, is_declared=algorithm.noisy is True)
    if algorithm.noisy == "auto" and not task.space.is_point:
        waits = not (algorithm.polish or algorithm.spares_repeats(task))
        open_main = partial(Detection, estimate, open_main, waits, algorithm.particles or 1)
    estimate.inner = Resampling(estimate, open_main, estimate.task)
    return estimate


@psokit.hookimpl
def psokit_layers() -> list[psokit.Layer]:
    return [psokit.Layer(_with_noise, 40, for_members=False)]
