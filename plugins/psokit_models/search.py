"""The model-guided search: what it knows, and which point it asks for next.

It scatters a few points, and the best becomes the *centre*. From then on it asks either for a
*step*, which is the lowest point of its model, or for a *probe*, which teaches the model more.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

import psokit
from psokit_models.cube import Cube, latin_hypercube
from psokit_models.fitting import Fitter, OwnModel
from psokit_models.landscape import Landscape
from psokit_models.region import Region

_MOST_HEARD = 2000  # of a large table of known points, the best
_LEAST_RADIUS = 1e-7
_VAST = 1e-6  # a point's size, as a share of a range that dwarfs it
_NEAR_X0 = 0.02  # of each range
_MOST_NEWS = 8  # results that count towards the effort for one model
_RIVALS = 0.3  # the share of the probes that go to other categories
_CLOSE = 2.5  # deviations of the noise, within which two costs are not told apart
_SCATTERED = 0.0  # stands for the length of a point that is neither a step nor a probe


class ModelSearch(psokit.Search):
    confines = True

    def __init__(
        self, task: psokit.Task, batch: int, model: OwnModel | None, rng: Generator
    ) -> None:
        self._task, self._batch, self._rng = task, batch, rng
        self._cube = Cube(task.space)
        self._fitter = Fitter(self._cube, model, rng)
        self._trials = psokit.Trials(0, np.empty((0, task.dimensions)), task.judge).fail()
        self._points = self._design = self._trials.position
        self._keys: set[bytes] = set()
        # Each point that is out, and its length as a share of the radius: negative for a probe.
        self._out: dict[bytes, tuple[psokit.Floats, float]] = {}
        self._news = 0  # how many results have come in since the model before
        self._noise: float | None = None  # as it was when the last results came in
        self._has_rivals = not task.space.numeric.all() and task.space.numeric.any()
        self._begin()

    def _begin(self) -> None:
        self._region = Region.first(self._cube)
        self._next_axes = self._region.axes
        self._since = len(self._points)  # earlier trials may not become the centre
        self._centre = -1
        self._is_new = True  # until its first model
        self._failures = 0  # in a row
        self._proposed = 0  # from the present model
        self._landscape: Landscape | None = None

    def ask(self) -> psokit.Floats | None:
        if self._is_out_of_scale():
            return None
        batches = max(-(-self._still_to_scatter() // self._batch), 1)
        return np.array([self._next() for _ in range(batches * self._batch)])

    def ask_more(self) -> psokit.Floats | None:
        return None if self._is_out_of_scale() else self._next()[None]

    def _is_out_of_scale(self) -> bool:
        """Whether a bound such as 1e21, which stands for none, leaves the centre unresolved."""
        if self._centre < 0 or self._still_to_scatter() > 0:
            return False
        sizes = np.maximum(np.abs(self._trials.position[self._centre]), 1.0)
        return bool((sizes < _VAST * self._task.span).any())

    def _still_to_scatter(self) -> int:
        size, choices = self._cube.size, int((~self._task.space.numeric).sum())
        wanted = size // 2 + 1 if self._since else 2 * size + 2
        # Each category gets a fair hearing before the search settles on any.
        hearing = min(10 * choices, 30 + 2 * size, int(0.45 * (self._task.budget or 1000)))
        wanted = max(wanted, hearing)
        return wanted - (len(self._points) - self._since) - len(self._out)

    def _next(self) -> psokit.Floats:
        """The first candidate that is new, as a position that is now out."""
        task, cube = self._task, self._cube
        for point, kind in self._candidates():  # noqa: B007
            position = task.confine(cube.positions(point), self._rng)
            (key,) = task.space.keys(position)
            if key not in self._keys and key not in self._out:
                break
        length = self._landscape.lengths(cube.points(position)).item() if self._landscape else 0.0
        self._out[key] = position[0], kind * max(length, 1e-9)
        return position[0]  # type: ignore[no-any-return]

    def _candidates(self) -> Iterator[tuple[psokit.Floats, float]]:
        """Points, each with 1 if it is a step and -1 if it is a probe."""
        size, rng, count = self._cube.size, self._rng, self._still_to_scatter()
        usable = np.count_nonzero(np.isfinite(self._trials.cost + self._trials.violation))
        if count > 0 or self._centre < 0 or usable < 3:
            yield self._scattered(count), _SCATTERED
        else:
            landscape = self._landscape or self._model()
            self._proposed += 1
            positions = np.array([position for position, _ in self._out.values()])
            out = self._cube.points(positions.reshape(-1, size))
            is_stuck = self._batch == 1 and not self._out and self._failures % 3 == 2
            if self._proposed == 1 and not is_stuck:
                yield from ((step, 1) for step in landscape.steps(out, rng))
            if self._has_rivals and rng.random() < _RIVALS:
                probes = landscape.probes_of(self._rival(), out, rng)
                yield from ((probe, _SCATTERED) for probe in probes)
            steps = out[[length > 0 for _, length in self._out.values()]]
            around = steps[0] if len(steps) and rng.random() < 0.5 else None
            yield from ((probe, -1) for probe in landscape.probes(out, around, rng))
        yield from ((point, _SCATTERED) for point in rng.random((100, size)))

    def _scattered(self, count: int) -> psokit.Floats:
        """The next point of a design, which is laid out for `count` of them if there is none."""
        size, numeric, x0 = self._cube.size, self._task.space.numeric, self._task.x0
        if not len(self._design):
            design = self._design = latin_hypercube(max(count, size), size, self._rng)
            if len(self._points) + len(self._out) <= size:
                design[0, numeric] = 0.5  # on average the nearest to an optimum
                if x0 is not None:  # a guess may lie in a narrow valley, so half go near it
                    near = self._cube.points(x0[:1]) + _NEAR_X0 * (design[1::2] - 0.5)
                    design[1::2] = near
        point, self._design = self._design[0], self._design[1:]
        return point  # type: ignore[no-any-return]

    def _rival(self) -> psokit.Floats:
        """The best trial that has some category which the centre lacks."""
        points, here = self._points, self._points[self._centre]
        others = np.flatnonzero(~self._task.space.numeric & (here == 0) & points.any(axis=0))
        order = self._trials.order
        has_it = points[order, self._rng.choice(others)] > 0 if len(others) else order == order[0]
        return points[order[has_it.argmax()]]  # type: ignore[no-any-return]

    def _model(self) -> Landscape:
        # After a resume in mid-batch, the model must come out as it was.
        effort = 0 if self._proposed else self._news
        if self._is_new:
            self._region.fit_to(self._points - self._points[self._centre])
            self._is_new = False
        landscape = self._landscape = self._fitter.landscape(
            self._trials, self._points, self._centre, self._region, self._noise is not None, effort
        )
        if len(landscape.numbers) > 1:
            self._next_axes = self._region.fitted_axes(
                landscape.numbers, landscape.derivatives[1], self._news
            )
        return landscape

    def tell(self, trials: psokit.Trials) -> None:
        self.hear(trials)

    def abandon(self, trials: psokit.Trials) -> None:
        for key in self._task.space.keys(trials.position):
            self._out.pop(key, None)

    def hear(self, trials: psokit.Trials) -> None:
        if len(trials) > _MOST_HEARD:
            trials = trials[trials.order[:_MOST_HEARD]]
        rows, lengths = [], []
        for row, key in enumerate(self._task.space.keys(trials.position)):
            _, length = self._out.pop(key, (None, _SCATTERED))
            if key not in self._keys:
                self._keys.add(key)
                rows.append(row)
                lengths.append(length)
        new, first = trials[np.array(rows, dtype=np.intp)], len(self._points)
        self._news = min(len(rows) + self._news * (not self._proposed), _MOST_NEWS)
        new.info = new.residuals = None
        self._trials = psokit.Trials.join([self._trials, new])
        self._points = np.vstack((self._points, self._cube.points(new.position)))
        self._landscape, self._proposed, self._region.axes = None, 0, self._next_axes
        self._noise = None if self._task.standing is None else self._task.now.noise
        violation = self._trials.violation
        for row, length in enumerate(lengths, first):
            self._weigh(row, length, violation)
        patience = 6 * self._cube.size + 20
        if self._region.radius < _LEAST_RADIUS or self._failures > patience:
            self._begin()

    def _weigh(self, row: int, length: float, violation: psokit.Floats) -> None:
        """Move the centre, or else shrink the region, for one new trial."""
        cost, centre = self._trials.cost, self._centre
        new = violation.item(row), cost.item(row)
        old = (math.inf, -math.inf) if centre < 0 else (violation.item(centre), cost.item(centre))
        is_close = abs(new[1] - old[1]) < _CLOSE * (self._noise or 0.0) and new[0] <= old[0]
        if length > 0 and old[0] == 0 < new[0] < math.inf:
            self._fitter.missed(self._trials[row : row + 1])
        elif length > 0:
            self._fitter.met()
        if is_close and length:  # the model, which averages, knows better than one draw
            self._centre = row if length > 0 else centre
        elif new < old:
            self._centre, self._failures = row, 0
            if length > 0:
                self._region.gain(length)
        elif length:
            self._failures += 1
            if new[1] < math.inf or self._failures % 4 == 0:  # it is seldom the model's fault
                self._region.fail(abs(length))

    def save(self) -> psokit.Saved:
        return {
            "trials": self._trials.save(),
            "design": self._design,
            "out": [(position.tolist(), length) for position, length in self._out.values()],
            "region": vars(self._region),
            "next_axes": self._next_axes,
            "fitter": self._fitter.save(),
            "counts": (self._since, self._centre, self._failures, self._proposed, self._news),
            "noise": self._noise,
            "is_new": self._is_new,
        }

    def load(self, saved: psokit.Saved) -> None:
        keys = self._task.space.keys
        self._trials = psokit.Trials.load(saved["trials"], self._task.judge)
        self._points = self._cube.points(self._trials.position)
        self._keys = set(keys(self._trials.position))
        self._out = {keys(np.array([x]))[0]: (np.array(x), length) for x, length in saved["out"]}
        self._design, self._next_axes = saved["design"], saved["next_axes"]
        self._region, self._noise = Region(**saved["region"]), saved["noise"]
        self._since, self._centre, self._failures, self._proposed, self._news = saved["counts"]
        self._is_new = saved["is_new"]
        self._fitter.load(saved["fitter"])
