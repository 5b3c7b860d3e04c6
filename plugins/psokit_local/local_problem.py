"""The problem as SciPy sees it: functions of a step from an origin, in the continuous variables."""

import hashlib
import math

import numpy as np

import psokit
from psokit_local.steps import TRIES, are_too_short, resolving_steps

DENSE_LIMIT = 500
"""SLSQP and Nelder-Mead hold d × d matrices, so they take no more variables than this."""

CLOSE = 1e-3
"""The unit of length once a search has come close, as a share of each range."""

_STEP = 1e-4  # of a difference, as a share of that unit
_ONE_SIDED = 0.05  # of that step, since the error of such a difference grows with it
_LONG_STRIDE = 1000  # steps between two gradients, beyond which that error does not matter
_MOST_NUMBERS = 2**21  # in each half of a batch
_LONGEST_KEY = 400  # bytes; a longer point is remembered by its digest
_GRADIENTS_KEPT = 30  # a line search may come back to an earlier point
_MOST_REPEATS = 200  # calls in a row with no new point, beyond those for each variable


class Exhausted(Exception):
    """Leaves SciPy's loop, once that has nothing more to try."""


class LocalProblem:
    """SciPy asks for a point's cost and its constraints separately, so results are remembered."""

    def __init__(
        self, task: psokit.Task, evaluate: psokit.Evaluate, origin: psokit.Floats, reach: float
    ) -> None:
        self._task, self._evaluate = task, evaluate
        self._free = task.space.free(origin)
        self._lower, self._upper = task.lower[self._free], task.upper[self._free]
        self.size = len(self._free)
        self.feasibility: psokit.Feasibility | None = None
        self.best_key, self._best = (math.inf, math.inf), origin
        self._known: dict[bytes, list[float]] = {}  # a point's merit, cost and excesses
        self._repaired: dict[bytes, psokit.Floats] = {}  # where it was evaluated, if elsewhere
        self._row = np.dtype((np.void, 8 * len(origin)))
        size = np.maximum(np.abs(origin), 1.0)  # the unit where a vast bound stands for none
        self._close = np.where(size < 1e-6 * task.span, size, CLOSE * task.span)[self._free]
        self.rounding = np.zeros(1)
        """The unit that each of `functions` is rounded to; 0 in double precision."""
        self._hidden = 0.0  # the unit of residuals whose digits do not show it
        self._is_exact = False  # once that is known of them all
        self._resolving = np.zeros(self.size)  # the steps that stand out from the rounding
        self._changes: list[psokit.Floats] = []  # of each function, by the latest differences
        self.has_gradient = task.has_gradient
        self._gradients: dict[bytes, psokit.Floats] = {}  # the user's, at the latest points
        self.recentre(reach)

    def recentre(self, reach: float) -> None:
        """Make the best point so far the origin, and this share of each range the unit."""
        self._repeats, self.reach, self._unit = 0, reach, self._close * (reach / CLOSE)
        self._origin, self._start = self._best, self._best[self._free]
        self._latest: tuple[psokit.Floats, psokit.Floats] | None = None  # a step, and its slopes
        self.bounds = tuple((end - self._start) / self._unit for end in (self._lower, self._upper))

    def has_moved(self) -> bool:
        """Whether the best point is further from the origin than a difference reaches."""
        reach = np.maximum(_STEP * self._close, self._resolving)
        return bool((np.abs(self._best[self._free] - self._start) > 2 * reach).any())

    def merit(self, step: psokit.Floats) -> float:
        return float(self._known[self._visit(step[None])[0]][0])

    def functions(self, step: psokit.Floats) -> psokit.Floats:
        """The cost and then each constraint's excess."""
        keys = self._visit(step[None], self.has_gradient)
        row, repair = self._table(keys)[0], self._task.repair
        if repair is not None and self.feasibility is not None and keys[0] in self._repaired:
            # SciPy must see what it would have found, had the point not been moved.
            if self._latest is not None:
                row += self._latest[1] @ (step - self._steps_taken(keys, step[None])[0])
            row[1:][self.feasibility.kept] = repair.excess(self._points(step[None]))[0]
        return row  # type: ignore[no-any-return]

    def slopes(self, at: psokit.Floats) -> psokit.Floats:
        """The gradient of each of `functions`: the user's, or by differences within the bounds."""
        if self._latest is not None and np.array_equal(at, self._latest[0]):
            return self._latest[1]
        if self.has_gradient and (given := self._given_slopes(at)) is not None:
            self._latest = at.copy(), given
            return given
        usual = np.maximum(_STEP * (CLOSE / self.reach), self._least_step(at))
        for _ in range(TRIES):
            step, self._changes = np.maximum(usual, self._resolving / self._unit), []
            with np.errstate(all="ignore"):
                if self.size <= DENSE_LIMIT and self._needs_repair(at, step):
                    table = self._by_regression(at, step)
                else:
                    table = self._by_differences(at, step)
            if not self._adapt(step * self._unit):
                break
        self._latest = at.copy(), np.where(np.isfinite(table), table, 0.0)
        return self._latest[1]

    def _given_slopes(self, at: psokit.Floats) -> psokit.Floats | None:
        """None where a constraint is an output, which needs differences after all."""
        (key,) = self._visit(at[None], gradients=True)
        if key not in self._gradients and self._known[key][1] < math.inf:
            # The point had been evaluated without. Its neighbour is in no cache.
            inward = np.where(at + self._least_step(at) < self.bounds[1], 1.0, -1.0)
            nudge = inward * self._least_step(at) * (1 + len(self._known) % 64)
            (key,) = self._visit((at + nudge)[None], gradients=True)
        if key not in self._gradients:
            return np.zeros(self._table([key]).shape[::-1]).repeat(self.size, axis=1)
        table = self._gradients[key][:, self._free] * self._unit
        if self.size > DENSE_LIMIT:  # L-BFGS-B reads no constraints
            table[1:] = 0.0
        if np.isnan(table[1:]).all(axis=1).any():
            self.has_gradient = False
            return None
        return np.where(np.isfinite(table), table, 0.0)

    def _adapt(self, steps: psokit.Floats) -> bool:
        """Fit the steps to any rounding. Returns whether they were far too short."""
        self._resolving = np.zeros(self.size)
        for index in np.flatnonzero(self.rounding):
            changes = np.concatenate([block[:, index] for block in self._changes])
            if index:  # a constraint often depends on only a few variables
                changes[:] = np.fmax.reduce(changes)
            wanted = resolving_steps(steps, changes / self.rounding[index], self._close / CLOSE)
            self._resolving = np.maximum(self._resolving, wanted)
        return are_too_short(steps, self._resolving)

    def _around(self, steps: psokit.Floats) -> tuple[list[bytes], psokit.Floats]:
        """The keys and the functions at a stencil."""
        table = self._table(keys := self._visit(steps))
        for column in table.T:
            column[psokit.outliers(column)] = np.nan
        if self.rounding.any():
            self._changes.append(np.add(*np.split(np.abs(table[1:] - table[0]), 2)))
        return keys, table

    def _read_rounding(self, trials: psokit.Trials) -> None:
        columns = [each for each in (trials.values, trials.constraints) if each is not None]
        units = psokit.rounding_units(np.hstack(columns))
        if trials.residuals is not None:  # a sum of squares is coarser than its own digits
            unit = psokit.residual_rounding(trials.residuals) or self._hidden
            if (trials.cost == trials.cost[0]).all():  # longer steps may show no digits
                self._hidden = unit
            units[0] = np.nan_to_num(2 * trials.cost.min() ** 0.5 * unit, posinf=0.0)
        if len(units) >= len(self.rounding):
            self.rounding = np.where(np.isnan(units), np.resize(self.rounding, len(units)), units)
        self._is_exact = units[0] == 0 and not self.rounding.any()

    def _needs_repair(self, at: psokit.Floats, step: psokit.Floats) -> bool:
        if (repair := self._task.repair) is None:
            return False
        around = self._points(psokit.Stencil(at, at + step, at - step).points)
        return not repair.allows(around).all()

    def _least_step(self, at: psokit.Floats) -> psokit.Floats:
        return 64 * np.spacing(np.abs(self._start + at * self._unit)) / self._unit  # type: ignore[no-any-return]

    def _by_differences(self, at: psokit.Floats, step: psokit.Floats) -> psokit.Floats:
        lower, upper = self.bounds
        ahead, behind = np.minimum(at + step, upper), np.maximum(at - step, lower)
        stride = math.inf if self._latest is None else np.abs((at - self._latest[0]) / step).max()
        is_far = self.reach > CLOSE and stride > _LONG_STRIDE
        if is_far and not self._resolving.any():  # one side will do, at half the price
            short = np.maximum(_ONE_SIDED * step, self._least_step(at))
            fits = at + short <= upper
            ahead, behind = np.where(fits, at + short, at), np.where(fits, at, at - short)
        blocks, most = [], min(DENSE_LIMIT, _MOST_NUMBERS // len(self._origin) + 1)
        for first in range(0, self.size, most):
            chosen = np.arange(first, min(first + most, self.size))
            stencil = psokit.Stencil(at, ahead, behind, chosen)  # SciPy will want its centre next
            blocks.append(stencil.slopes(self._around(stencil.points)[1]))
        return np.hstack(blocks)

    def _by_regression(self, at: psokit.Floats, step: psokit.Floats) -> psokit.Floats:
        """For points that may be repaired, and so differ in more than one variable."""
        repair = self._task.repair
        assert repair is not None
        (centre,) = self._steps_taken(self._visit(at[None]), at[None])
        steps = psokit.Stencil(centre, centre + step, centre - step).points.clip(*self.bounds)
        keys, table = self._around(steps)
        taken = self._steps_taken(keys, steps)
        moves, rises = (taken - taken[0]) / step, table - table[0]
        is_sound = np.isfinite(rises).all(axis=1) & (np.abs(moves).max(axis=1) < 100)
        slopes = psokit.fitted_slopes(moves[is_sound], rises[is_sound]) / step
        if self.feasibility is not None:
            own = repair.slopes(self._points(at[None]))[0]
            slopes[1:][self.feasibility.kept] = own[:, self._free] * self._unit
        return slopes

    def _points(self, steps: psokit.Floats) -> psokit.Floats:
        moved = np.minimum(np.maximum(self._start + steps * self._unit, self._lower), self._upper)
        if self.size == len(self._origin):
            return moved
        points = np.empty((len(steps), len(self._origin)))
        points[:] = self._origin
        points[:, self._free] = moved
        return points

    def _steps_taken(self, keys: list[bytes], steps: psokit.Floats) -> psokit.Floats:
        taken = steps.copy()
        for row, key in zip(taken, keys, strict=True):
            if key in self._repaired:
                row[:] = (self._repaired[key][self._free] - self._start) / self._unit
        return taken

    def _table(self, keys: list[bytes]) -> psokit.Floats:
        width = 1 if self.feasibility is None else 1 + len(self.feasibility.labels)
        rows = [*map(self._known.__getitem__, keys)]
        if min(map(len, rows)) > width:
            return np.array(rows)[:, 1:]
        table = np.full((len(keys), width), np.nan)
        for place, row in zip(table, rows, strict=True):
            place[: len(row) - 1] = row[1:]  # a point that failed early has no excesses
        return table

    def _visit(self, steps: psokit.Floats, gradients: bool = False) -> list[bytes]:
        """Evaluate those of the points that are new. Returns the key of each."""
        if not np.isfinite(steps).all() or self._repeats > _MOST_REPEATS + 2 * self.size:
            raise Exhausted
        points = self._points(steps)
        keys: list[bytes] = points.view(self._row).ravel().tolist()  # type: ignore[assignment]
        if self._row.itemsize > _LONGEST_KEY:
            keys = [hashlib.blake2b(key, digest_size=16).digest() for key in keys]
        fresh = {key: row for row, key in enumerate(keys) if key not in self._known}
        self._repeats = 0 if fresh else self._repeats + 1
        if fresh:
            points = points if len(fresh) == len(keys) else points[list(fresh.values())]
            self._note(list(fresh), points, self._evaluate(points, gradients))
        return keys

    def _note(self, keys: list[bytes], asked: psokit.Floats, trials: psokit.Trials) -> None:
        table = np.concatenate((trials.merit[:, None], trials.cost[:, None], trials.excess), 1)
        self._known.update(zip(keys, table.tolist(), strict=True))
        if self._task.repair is not None:
            moved = np.flatnonzero((trials.position != asked).any(axis=1))
            self._repaired.update((keys[row], trials.position[row].copy()) for row in moved)
        self.feasibility = trials.judge.feasibility
        if trials.gradients is not None:
            latest = [*self._gradients.items()][-_GRADIENTS_KEPT:]
            self._gradients = dict([*latest, (keys[0], _of_cost_and_excess(trials))])
        if not self._is_exact and len(trials) > 1:
            self._read_rounding(trials)
        first, key = trials.first()
        if key < self.best_key:
            self.best_key, self._best = key, trials.position[first].copy()


def _of_cost_and_excess(trial: psokit.Trials) -> psokit.Floats:
    """The gradients of one trial's value and constraint values, in the signs that are minimised."""
    assert trial.gradients is not None
    signs = np.full(len(trial.gradients[0]), trial.judge.sign)
    if (limits := trial.judge.feasibility) is not None and trial.constraints is not None:
        values = trial.constraints[0]
        is_below = (limits.lower - values > values - limits.upper) & ~limits.equality
        signs[1:] = np.where(is_below, -1.0, 1.0)
    return signs[:, None] * trial.gradients[0]  # type: ignore[no-any-return]
