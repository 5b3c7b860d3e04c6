"""The `model-swarm` searcher's options."""

from numpy.random import Generator
from pydantic import Field

import psokit
from psokit_models.best_search import BestSearch
from psokit_models.front_search import FrontSearch

MOST_COORDINATES = 50


class ModelSwarm(psokit.Searcher):
    """Fly a swarm on a model of the points near the best one, and evaluate only what it finds.

    It is for budgets of up to a few hundred evaluations a variable, and takes some milliseconds
    for each. Constraints are modelled too, and it keeps away from where evaluations have failed.
    When its region has shrunk to nothing, it begins again elsewhere. With several objectives, it
    fills the gaps in the front and lengthens its ends.
    """

    name = "model-swarm"
    objectives_taken = "any"

    batch: int | None = Field(
        default=2,
        ge=1,
        description="The points that it proposes at once. With None, it is two, or one while "
        "constraints decide its steps.",
    )
    evaluations: int | None = Field(
        default=None,
        ge=0,
        description="As an opening, the evaluations after which it ends; by default 100 for each "
        "coordinate.",
    )
    model: psokit.Function | None = Field(
        default=None,
        description="`model(points, values)` returns a function that predicts a value for each "
        "row of other points. By default it is a quadratic plus a Gaussian process.",
    )

    def check(self, task: psokit.Task) -> None:
        if task.space.arranged.any():
            raise ValueError("an order or a subset cannot be modelled")
        if task.dimensions > MOST_COORDINATES:
            raise ValueError(f"it models {MOST_COORDINATES} coordinates at most")

    def reserve(self, task: psokit.Task, max_evaluations: int | None) -> int:
        return 100 * task.dimensions if self.evaluations is None else self.evaluations

    def open(self, task: psokit.Task, rng: Generator) -> psokit.Search:
        kind = BestSearch if task.judge.count == 1 else FrontSearch
        search = kind(task, self.batch, self.model, rng)
        if task.known:
            search.tell(task.known.as_given())
        return search
