"""What model-guided searches share: the trials that they know, and the points that are out.

Each scatters a few points. From then on it asks either for a *step*, which is the lowest point of
a model, or for a *probe*, which teaches the model more.
"""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from numpy.random import Generator

import psokit
from psokit_models.cube import Cube, latin_hypercube
from psokit_models.fitting import Fitter, OwnModel

_MOST_KNOWN = 2000  # of a large table of known points, the best
_NEAR_X0 = 0.02  # of each range

STEP, PROBE, SCATTERED = 1.0, -1.0, 0.0
Candidates = Iterator[tuple[psokit.Floats, float]]
"""Points, each with its length as a share of the radius, times the number for its kind."""


class ModelSearch(psokit.BatchSearch):
    confines = overlaps = True

    def __init__(
        self, task: psokit.Task, batch: int | None, model: OwnModel | None, rng: Generator
    ) -> None:
        super().__init__(task, rng)
        self._stated_batch = batch
        self._cube = Cube(task.space)
        self._fitter = Fitter(self._cube, task.outside, model, rng)
        self._told = psokit.Trials.none(task.dimensions, task.judge)
        self._trials = self._told  # the same, but a huge number that marks a failure is a failure
        self._points = self._design = self._trials.position
        self._keys: set[bytes] = set()
        self._out: dict[bytes, tuple[psokit.Floats, float]] = {}
        self._since = 0  # the trials from before it last began anew

    @abstractmethod
    def _modelled(self, out: psokit.Floats) -> Candidates:
        """What to ask for next, in order, given the points that are `out`."""

    @abstractmethod
    def _learn(self, lengths: list[float]) -> None:
        """Take note of the latest trials, which had these lengths as candidates."""

    @property
    def _batch(self) -> int:
        return self._stated_batch or 2  # two at a time lose nothing, and halve the model's time

    @property
    def reconsiders(self) -> bool:
        return bool(self._out)  # or else what is queued is `x0`

    def _has_ended(self) -> bool:
        return False

    def propose(self) -> psokit.Floats | None:
        if self._has_ended():
            return None
        if self._out:
            return self._next()[None]
        batches = max(-(-self._still_to_scatter() // self._batch), 1)
        points = []
        for _ in range(batches * self._batch):
            before = len(self._out)
            points.append(position := self._next())
            (key,) = self.task.space.keys(position[None])
            if key in self._keys or len(self._out) == before:  # it finds no new point any more
                break
        return np.array(points)

    def _still_to_scatter(self) -> int:
        size, choices = self._cube.size, int((~self.task.space.numeric).sum())
        least = size // 2 + 1
        first = max(2 * size + 2 - len(self._fitter.outside or ()), least)
        wanted = least if self._since else first
        # Each category is sampled enough before the search settles on any.
        for_choices = min(10 * choices, 30 + 2 * size, int(0.45 * (self.task.budget or 1000)))
        wanted = max(wanted, for_choices)
        return wanted - (len(self._points) - self._since) - len(self._out)

    @np.errstate(all="ignore")
    def _next(self) -> psokit.Floats:
        """The first candidate that is new, as a position that is now out."""
        for position, length in self._positions():  # noqa: B007
            (key,) = self.task.space.keys(position[None])
            if key not in self._keys and key not in self._out:
                break
        self._out[key] = position, length
        return position

    def _positions(self) -> Candidates:
        task, cube, rng = self.task, self._cube, self.rng
        for point, length in self._candidates():
            yield task.confine(cube.positions(point), rng)[0], length
        for position in task.confine(cube.positions(rng.random((100, cube.size))), rng):
            yield position, SCATTERED

    def _candidates(self) -> Candidates:
        size, count = self._cube.size, self._still_to_scatter()
        if count <= 0 and np.isfinite(self._trials.cost + self._trials.violation).sum() > 2:
            positions = np.array([position for position, _ in self._out.values()])
            with suppress(np.linalg.LinAlgError, ArithmeticError):  # a scattered point may mend it
                yield from self._modelled(self._cube.points(positions.reshape(-1, size)))
        yield self._scattered(count), SCATTERED

    def _scattered(self, count: int) -> psokit.Floats:
        """The next point of a design, which is laid out for `count` of them if there is none."""
        size, numeric, x0 = self._cube.size, self.task.space.numeric, self.task.x0
        if not len(self._design):
            design = self._design = latin_hypercube(max(count, size), size, self.rng)
            if len(self._points) + len(self._out) <= size:
                design[0, numeric] = 0.5  # on average the nearest to an optimum
                if self._cube.is_plain:  # the first model is of the middle, so some lie nearer it
                    design[:] = 0.5 + self.rng.uniform(0.2, 1, (len(design), 1)) * (design - 0.5)
                if x0 is not None:  # a guess may lie in a narrow valley, so half go near it
                    near = self._cube.points(x0[:1]) + _NEAR_X0 * (design[1::2] - 0.5)
                    design[1::2] = near
        point, self._design = self._design[0], self._design[1:]
        return point  # type: ignore[no-any-return]

    def learn(self, trials: psokit.Trials) -> None:
        if trials.source == "abandoned":
            for key in self.task.space.keys(trials.position):
                self._out.pop(key, None)
            return
        if len(trials) > _MOST_KNOWN:
            trials = trials[trials.order[:_MOST_KNOWN]]
        rows, lengths = [], []
        for row, key in enumerate(self.task.space.keys(trials.position)):
            _, length = self._out.pop(key, (None, SCATTERED))
            if key not in self._keys:
                self._keys.add(key)
                rows.append(row)
                lengths.append(length)
        new = trials[np.array(rows, dtype=np.intp)]
        new.info = new.residuals = None
        self._told = psokit.Trials.join([self._told, new])
        self._trials = self._told.outliers_as_failures()
        self._points = np.vstack((self._points, self._cube.points(new.position)))
        self._learn(lengths)

    def save(self) -> psokit.Saved:
        return super().save() | {
            "trials": self._told.save(),
            "design": self._design,
            "out": [(position.tolist(), length) for position, length in self._out.values()],
            "fitter": self._fitter.save(),
            "since": self._since,
        }

    def load(self, saved: psokit.Saved) -> None:
        super().load(saved)
        keys = self.task.space.keys
        self._told = psokit.Trials.load(saved["trials"], self.task.judge)
        self._trials = self._told.outliers_as_failures()
        self._points = self._cube.points(self._trials.position)
        self._keys = set(keys(self._trials.position))
        self._out = {keys(np.array([x]))[0]: (np.array(x), length) for x, length in saved["out"]}
        self._design, self._since = saved["design"], saved["since"]
        self._fitter.load(saved["fitter"])
