"""Taking seeds down to their optima, and telling when that is done or is not worth it."""

import math

import numpy as np
from numpy.random import Generator

import psokit
from psokit import Best, Floats, Mask, Trials
from psokit_niching import evolution
from psokit_niching.seeds import distances

LESSER_SHARE = 0.05
"""Of the evaluations, for optima that are not as good as the best."""
_CONVERGED, _NEARLY = 1e-11, 1e-7  # the spread of costs, as a share of the samples'
_HOPE = 10  # times its spread, by which a search may be behind the best
_CLOSE = 0.01  # the size under which a search is taken to end at a known optimum within its reach
_COARSE = 1e-3  # of each range: the size at which a confirmation's descent takes over
_KINK = 1e-8  # a search that converges only at a smaller size has found no slope to follow
# A second search then starts this far away, or else nearer, and must come back to this share.
_OFFSET, _LEAST, _BACK = 1e-4, 5e-6, 1e-3


class Refining(psokit.BatchSearch):
    """A batch is one generation of every strategy."""

    keeps = (
        "state",
        "bests",
        "firsts",
        "gained_at",
        "lesser",
        "scale",
        "known",
        "_normal",
        "_asked",
    )

    def __init__(self, task: psokit.Task, rng: Generator) -> None:
        super().__init__(task, rng)
        self._optima = psokit.Optima(task)
        self.state: psokit.State = {}
        self.bests = self.firsts = Trials.none(task.dimensions, task.judge)
        self.gained_at = 0
        """The evaluations at which one last ended as well as the best."""
        self.lesser = 0
        """The evaluations spent on finishing those that cannot reach the best."""
        # Its owner sets these before each `ask`.
        self.offspring, self.scale, self.known = 0, 0.0, np.empty((0, task.dimensions))
        self._normal: Floats = np.empty(0)
        self._asked: Floats = np.empty(0)

    @property
    def running(self) -> int:
        return len(self.bests)

    def start(self, seeds: Trials, sizes: Floats, offsets: Floats | None = None) -> None:
        """With `offsets`, they are second searches, which must come back to their seeds."""
        count, mean = len(seeds), self._scaled(seeds.position)
        new = evolution.started(mean if offsets is None else mean + offsets, sizes) | {
            "age": np.zeros(count),
            "stall": np.zeros(count),
            "level": np.full((count, 2), np.inf),
            "spread": np.zeros(count),
            "is_lesser": np.zeros(count, dtype=bool),
            "offset": np.zeros(count) if offsets is None else np.abs(offsets).max(axis=1),
        }
        self.state = {k: np.concatenate((self.state.get(k, v[:0]), v)) for k, v in new.items()}
        self.bests, self.firsts = (Trials.join([each, seeds]) for each in (self.bests, self.firsts))

    def repeated(self) -> Floats:
        """The points that second searches are to come back to."""
        return self.firsts.position[self.state.get("offset", np.empty(0)) > 0]  # type: ignore[no-any-return]

    def _scaled(self, position: Floats) -> Floats:
        return (position - self.task.range_low) / self.task.span

    def propose(self) -> Floats:
        task = self.task
        self._normal, points = evolution.draw(self.state, self.offspring, self.rng)
        self._asked = task.range_low + task.span * points.reshape(-1, task.dimensions)
        return self._asked

    def learn(self, trials: Trials) -> None:
        task, state, normal = self.task, self.state, self._normal
        count, size, d = normal.shape
        cost, violation = trials.cost.reshape(count, size), trials.violation.reshape(count, size)
        order = np.lexsort((cost, violation))
        is_moved = (trials.position != self._asked).reshape(count, -1).any(axis=1)
        if is_moved.any():  # by a bound or a repair, so it learns from where they were evaluated
            steps = self._scaled(trials.position).reshape(normal.shape) - state["mean"][:, None]
            undone = np.linalg.pinv(state["axes"][is_moved]).swapaxes(1, 2)
            taken = steps[is_moved] @ undone
            lengths = np.linalg.norm(taken, axis=2, keepdims=True)
            normal[is_moved] = taken / np.maximum(lengths / (math.sqrt(d) + 2), 1.0)

        rows = np.arange(count)
        top, middle = order[:, 0], order[:, size // 2]
        pool = Trials.join([self.bests, trials[rows * size + top]])
        pool.residuals = pool.gradients = None
        is_better = np.lexsort((pool.cost.reshape(2, -1).T, pool.violation.reshape(2, -1).T))[:, 0]
        self.bests = pool[rows + count * is_better]
        level = np.column_stack((violation[rows, middle], cost[rows, middle]))
        has_fallen = np.where(
            level[:, 0] == state["level"][:, 0], *(level < state["level"]).T[::-1]
        )
        state["level"][has_fallen] = level[has_fallen]
        state["stall"] = np.where(has_fallen, 0, state["stall"] + 1)
        state["age"] += 1
        with np.errstate(invalid="ignore"):
            spread = np.nan_to_num(np.abs(level[:, 1] - cost[rows, top]), nan=np.inf, posinf=np.inf)
            is_smooth = np.isfinite(cost.sum(axis=1)) & (spread > 0) & ~violation.any(axis=1)
        evolution.adapt(state, normal, order, cost, is_smooth & ~task.levels.any())
        state["mean"] = state["mean"].clip(self._scaled(task.lower), self._scaled(task.upper))
        self.lesser += size * int(state["is_lesser"].sum())
        self._review(spread, size)

    def _sizes(self) -> Floats:
        """The largest deviation of any coordinate that has not settled on a discrete value."""
        deviations, levels = evolution.deviations(self.state), self.task.levels
        is_open = (levels == 0) | (deviations * levels > 0.2)
        return np.where(is_open, deviations, 0.0).max(axis=1)  # type: ignore[no-any-return]

    def _review(self, spread: Floats, population: int) -> None:
        task, state, cost, d = self.task, self.state, self.bests.cost, self.task.dimensions
        sizes, is_second = self._sizes(), state["offset"] > 0
        is_converged = spread <= _CONVERGED * self.scale + 1e-14 * np.abs(cost)
        if d > evolution.MOST_MODELLED:  # where it is smooth, slopes are quicker from here on
            is_converged |= (spread <= _NEARLY * self.scale) & (sizes > 1e-5)
        if is_handed_on := task.judge.has_constraints or task.levels.any():
            is_converged |= sizes < _COARSE
        is_converged = np.where(is_second, sizes < 0.3 * _BACK * state["offset"], is_converged)
        has_stalled = state["stall"] > 10 + 30 * d / population
        has_ended = is_converged | has_stalled | (sizes < 1e-16) | (sizes > 1e12)
        is_vain = (self._is_hopeless(spread) | self._is_known(sizes)) & ~(has_ended | is_second)
        if not (has_ended.any() or is_vain.any()):
            return
        bests, firsts, stays = self.bests, self.firsts, ~(has_ended | is_vain)
        self.state = {key: array[stays] for key, array in state.items()}
        self.bests, self.firsts = bests[stays], firsts[stays]
        for row in np.flatnonzero(has_ended).tolist():
            best, size, offset = Best.of(bests, row), sizes.item(row), state["offset"].item(row)
            # A stray point in another valley may be its best, and is no optimum.
            first, last = self._scaled(np.array([firsts.position[row], bests.position[row]]))
            gap = np.abs(state["mean"][row] - ([first, last] if offset else last)).max()
            if offset:
                is_back = bool(gap <= _BACK * offset and is_converged[row])
                if self._optima.add(best, is_isolated=is_back) and not is_back and offset > _LEAST:
                    self._repeat(firsts[row : row + 1], offset / 10)
                continue
            is_bowl = bool(state["is_bowl"][row] and max(size, gap) < _OFFSET)
            point = self._optima.add(best, Best.of(firsts, row), is_bowl)
            if point is not None and best.key <= (0, self._optima.limit()):
                self.gained_at = task.now.evaluations
            if point is not None and not point.is_confirmed and size < _KINK and not is_handed_on:
                self._repeat(bests[row : row + 1], _OFFSET)

    def _repeat(self, end: Trials, offset: float) -> None:
        way = self.rng.standard_normal((1, self.task.dimensions))
        self.start(end, np.array([offset / 2]), offset * way / np.abs(way).max())

    def _is_hopeless(self, spread: Floats) -> Mask:
        """Whether its costs differ by far less than they are behind the best.

        Within their share of the evaluations, such searches go on to their lesser optima.
        """
        state, now = self.state, self.task.now
        state["spread"] = np.maximum(spread, state["spread"] * np.where(state["is_bowl"], 0, 0.7))
        behind = self.bests.cost - self._optima.limit()
        is_hopeless = (behind > _HOPE * state["spread"]) & (state["age"] > 2) & ~state["is_lesser"]
        if is_hopeless.any() and self.lesser < LESSER_SHARE * (
            now.evaluations - self.gained_at / 2
        ):
            row = np.where(is_hopeless, behind, np.inf).argmin()
            state["is_lesser"][row], is_hopeless[row] = True, False
        return is_hopeless  # type: ignore[no-any-return]

    def _is_known(self, sizes: Floats) -> Mask:
        """Whether it has closed in on an optimum that is known."""
        if not len(self.known):
            return np.zeros(len(sizes), dtype=bool)
        task = self.task
        apart = distances(task, task.range_low + task.span * self.state["mean"], self.known).min(
            axis=1
        )
        reach = math.sqrt(task.dimensions) * sizes
        return (apart < reach) & (sizes < _CLOSE) & (self.state["age"] > 2)  # type: ignore[no-any-return]
