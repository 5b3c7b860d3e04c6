"""The `two-models` searcher: `model-swarm`, and a model of the whole space."""

from numpy.random import Generator

import psokit
from psokit_models.best_search import BestSearch
from psokit_models.fitting import OwnModel
from psokit_models.model_swarm import MOST_COORDINATES, ModelSwarm
from psokit_models.overview import Overview
from psokit_models.region import Region
from psokit_models.search import SCATTERED, Candidates

_FIRST_POINTS = 10
_LOCAL, _HELD = 0.5, 0.9  # the chance of a local point, and that while constraints decide its steps
_FADING, _LEAST = 0.7, 0.2  # of that chance: for each local failure in a row, and after many


class TwoModels(ModelSwarm):
    """Alternate between `model-swarm` and a Gaussian process of the whole space.

    It is for tuning: many categories, plateaus and a little noise, with no budget known in advance.
    The local model gets fewer of the points while it gains nothing, and none beyond 50 coordinates.
    """

    name = "two-models"
    objectives_taken = psokit.Searcher.objectives_taken

    def check(self, task: psokit.Task) -> None:
        if task.space.arranged.any():
            super().check(task)

    def open(self, task: psokit.Task, rng: Generator) -> psokit.Search:
        search = _TwoModelSearch(task, self.batch, self.model, rng)
        if task.known:
            search.tell(task.known.as_given())
        return search


class _TwoModelSearch(BestSearch):
    def __init__(
        self, task: psokit.Task, batch: int | None, model: OwnModel | None, rng: Generator
    ) -> None:
        super().__init__(task, batch, model, rng)
        self._overview = Overview(self._cube, rng)

    def _has_ended(self) -> bool:
        return False

    def _still_to_scatter(self) -> int:
        return min(super()._still_to_scatter(), _FIRST_POINTS - len(self._points) - len(self._out))

    def _modelled(self, out: psokit.Floats) -> Candidates:
        size, most = self._cube.size, _HELD if self._is_by_merit and self._is_held else _LOCAL
        is_ready = size <= MOST_COORDINATES and len(self._points) >= 2 * size + 2
        if is_ready and self.rng.random() < most * max(_FADING**self._failures, _LEAST):
            yield from super()._modelled(out)
        for point in self._overview.promising(self._trials, self._points, out):
            yield point, SCATTERED

    def _weigh(self, row: int, length: float, violation: psokit.Floats, weight: float) -> None:
        super()._weigh(row, length, violation, weight)
        if self._centre == row and not length:  # the region's size was that of another place
            self._region.radius, self._is_new = Region.first(self._cube).radius, True

    def save(self) -> psokit.Saved:
        return super().save() | {"overview": self._overview.settings}

    def load(self, saved: psokit.Saved) -> None:
        super().load(saved)
        self._overview.settings = saved["overview"]
