"""Uniform random points."""

from numpy.random import Generator
from pydantic import Field

import psokit


class RandomSearch(psokit.Searcher):
    """Draw points uniformly from the ranges, and learn nothing."""

    name = "random-search"
    objectives_taken = "any"
    reference = "Bergstra and Bengio (2012), Random search for hyper-parameter optimization"

    batch: int = Field(default=100, ge=1, le=1_000_000, description="The points in an iteration.")

    def ask(self, task: psokit.Task, state: psokit.State, rng: Generator) -> psokit.Floats:
        return task.range_low + task.span * rng.random((self.batch, task.dimensions))
