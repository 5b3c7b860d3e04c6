"""The `profile` searcher: confidence intervals from the profile of a fit's cost.

A value is inside if, with the other variables refitted, the sum of squares rises by less than
s² t². That is the F test of one parameter. For correlated residuals, t grows as `stderr` does.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.random import Generator
from pydantic import Field

import psokit
from psokit_fitting import uncertainty
from psokit_fitting.linear import Linear
from psokit_fitting.sides import Refit, Side, loaded_refit, loaded_side, saved
from psokit_fitting.steps import TRIES, steps_at

_FORWARD = 0.03  # of a central step
_FITTED = 0.003  # of the rise: a refit that can gain no more than this is done
_BETTER = 0.02  # of s²: a smaller gain moves the fit by under a seventh of a standard error
_MOST_SIDES, _MOST_RESIDUALS = 16, 2**23  # in one batch
_NOTES = {
    "bound": "open as far as its bound, {}",
    "far": "open as far as {}",
    "budget": "unknown beyond {}, where the budget ended",
    "failure": "unknown beyond {}, where the objective fails",
    "constraint": "set by a constraint",
}


class Profile(psokit.Searcher):
    """Confidence intervals around a fit at `x0`. It is what `psokit.profile` runs.

    The result's `tables` hold them as "profile", and the points on the way as "profile_points".
    """

    name = "profile"
    uses_residuals = True

    level: float = Field(default=0.95, gt=0, lt=1, description="The confidence of each interval.")

    def check(self, task: psokit.Task) -> None:
        if not task.has_residuals or task.x0 is None:
            raise ValueError("a profile needs `residuals=True`, and the fitted point as `x0`")
        if not len(task.space.free(task.x0[0])):
            raise ValueError("a profile needs a continuous variable")

    def open(self, task: psokit.Task, rng: Generator) -> psokit.Search:
        return _Profiling(task, rng, self.level)

    def open_as_main(self, task: psokit.Task, rng: Generator) -> psokit.Search:
        return self.open_checked(task.for_member(self.name), rng)  # copies would only repeat it


class _Profiling(psokit.BatchSearch):
    """It measures the centre, makes sure that it is a minimum, and then follows all sides at once.

    Where one finds a better fit, it begins again from there.
    """

    confines = True
    keeps = ("_centre", "_tries", "_first", "_least", "_variance", "_count", "_out", "_trouble")

    def __init__(self, task: psokit.Task, rng: Generator, level: float) -> None:
        super().__init__(task, rng)
        assert task.x0 is not None
        self._level, self._space, self._centre = level, task.space, task.x0[0]
        self._places, self._labels = task.space.elements()
        self._tries = 0  # of the measurement at the centre, or -1 once it is done
        self._measured: uncertainty.Uncertainty | None = None
        self._first = self._least = self._variance = math.nan  # two costs, and s²
        self._count = 1  # of residuals
        self._descent: Refit | None = None
        self._sides: list[Side] = []
        self._out: list[int] = []  # for each refit in the batch, how many points it has
        self._trouble = ""

    def _refits(self) -> list[Refit]:
        return [self._descent] if self._descent else [s.refit for s in self._sides if s.refit]

    def _steps(self, position: psokit.Floats) -> tuple[psokit.Floats, bool]:
        """And whether one side will do."""
        assert self._measured is not None
        is_forward = not self._measured.noise and self.task.repair is None
        shares = self._measured.shortening * (_FORWARD if is_forward else 1.0)
        return steps_at(self._space, position, shares), is_forward

    def _stencil(self, position: psokit.Floats) -> psokit.Floats:
        (position,) = self.task.confine(position, self.rng)
        (steps, is_forward), free = self._steps(position), self._space.free(position)
        steps = np.where(position + steps <= self.task.upper, steps, -steps)
        points = psokit.Stencil(position, position + steps, position - steps, free).points
        return points[: 1 + len(free)] if is_forward else points

    def propose(self) -> psokit.Floats | None:
        left = self.task.now.left
        if self._trouble or self.task.now.is_ending:
            return None
        if self._tries >= 0:
            parts = [uncertainty.stencil(self._space, self._centre, self._measured)]
        else:
            most = min(_MOST_RESIDUALS // (self._count * self.task.dimensions) + 1, _MOST_SIDES)
            parts = [self._stencil(refit.position) for refit in self._refits()[:most]]
        parts = parts[: np.searchsorted(np.cumsum([*map(len, parts)]), left, side="right")]
        self._out = [*map(len, parts)]
        return self.task.confine(np.vstack(parts), self.rng) if parts else None

    @np.errstate(all="ignore")
    def learn(self, trials: psokit.Trials) -> None:
        space, repair, ends = self._space, self.task.repair, np.cumsum(self._out).tolist()
        if self._tries >= 0:
            self._measure(trials)
            return
        parts = [trials[end - size : end] for end, size in zip(ends, self._out, strict=True)]
        models = [Linear.of(space, p, self._steps(p.position[0])[0], repair) for p in parts]
        if self._descent:
            self._descend(self._descent, models[0])
            return
        for side, model in zip([s for s in self._sides if s.refit], models, strict=False):
            assert side.refit is not None
            error = max(_FITTED * side.rise, self._rounding)
            outcome = side.refit.learn(space, model, self._least + side.rise, error)
            is_better = not isinstance(outcome, str) and outcome < self._least - 2 * self._gain
            if is_better and (best := side.refit.best):
                self._sides = []
                self._descend(Refit(None, math.nan, best.position), best)
                return
            if outcome != "":
                side.take(space, outcome, self._least)

    @property
    def _rounding(self) -> float:
        """Of the cost."""
        noise = self._measured.noise if self._measured else 0.0
        return 4 * noise * math.sqrt(self._variance / self._count)

    @property
    def _gain(self) -> float:
        return max(_BETTER * self._variance, 2 * self._rounding)

    def _measure(self, trials: psokit.Trials) -> None:
        space, repair, earlier = self._space, self.task.repair, self._measured
        steps = steps_at(space, self._centre, 1.0 if earlier is None else earlier.shortening)
        self._measured = measured = uncertainty.measure(space, trials, repair, earlier)
        self._tries += 1
        if measured.bend and self._tries < TRIES:
            return
        model = Linear.of(space, trials, steps, repair)
        if model is None or trials.residuals is None:
            self._trouble = "the objective fails at the fitted point, or just beside it"
            return
        self._count = trials.residuals.shape[1]
        if self._freedom < 1:
            self._trouble = "there are no more residuals than parameters"
            return
        exact = 1e-10 * np.linalg.norm(model.root[:, :-1] * space.sizes(model.position))
        self._least, self._tries = model.cost, -1
        self._variance = max(model.cost / self._freedom, float(exact) ** 2, 1e-300)
        self._first = model.cost if math.isnan(self._first) else self._first
        self._descend(Refit(None, math.nan, model.position), model)

    @property
    def _freedom(self) -> int:
        own = self._measured.freedom if self._measured else 0
        return own or self._count - len(self._space.free(self._centre))

    def _descend(self, descent: Refit, model: Linear | None) -> None:
        cost = descent.learn(self._space, model, math.nan, self._gain / 4)
        self._descent = descent if cost == "" else None
        if isinstance(cost, str) or (best := descent.best) is None:
            self._trouble = "no feasible fit was found near `x`" * bool(cost)
        elif abs(best.cost - self._least) > self._gain:
            self._centre, self._tries = best.position, 0
        else:
            self._least = min(cost, best.cost)
            self._begin_sides(best)

    def _begin_sides(self, model: Linear) -> None:
        from scipy import special

        space, measured, position = self._space, self._measured, model.position
        assert measured is not None
        places = self._places
        widening = (measured.stderr / measured.plain)[places]
        widening[np.isnan(widening)] = np.fmax.reduce(widening, initial=1.0)
        quantile = float(special.stdtrit(self._freedom, (1 + self._level) / 2))
        errors = measured.stderr[places] / np.where(space.logarithmic, np.exp(position), 1.0)
        alone = widening * math.sqrt(self._variance) / model.scales(space)  # with the others held
        errors = np.where(np.isnan(errors), alone, np.maximum(errors, alone))
        first = np.minimum(
            quantile * errors / 2, np.maximum(space.sizes(position) / 2, quantile * alone)
        )
        is_on = space.numeric & space.active(position[None])[0, space.owners]
        for column in np.flatnonzero(is_on).tolist():
            value, rise = (
                position.item(column),
                self._variance * (quantile * widening.item(column)) ** 2,
            )
            for sign in (-1, 1):
                self._sides.append(side := Side(column, sign, rise, model, [[value, 0.0]], value))
                side.go_to(space, value + sign * first.item(column) * (not space.levels[column]))

    def _value(self, column: int, coordinate: float) -> float:
        position = self._centre.copy()
        position[column] = coordinate
        return float(self._space.flat(position[None])[0, self._places[column]])

    def report(self) -> psokit.Report:
        if not self._sides:
            cause = self._trouble or "it ended before the first refit: give more evaluations"
            return psokit.Report(f"There is no profile, since {cause}.")
        space, labels = self._space, self._labels
        is_held = (space.levels > 0) & space.active(self._centre[None])[0, space.owners]
        rows, points = [], []
        for low, high in zip(self._sides[::2], self._sides[1::2], strict=True):
            column, name = low.column, labels[self._places[low.column]]
            others = np.unique(space.owners[is_held & (np.arange(len(is_held)) != column)])
            held = (
                f"with {psokit.listed([space.labels[k] for k in others])} held"
                if len(others)
                else ""
            )
            (start, first), (end, second) = self._limit(low), self._limit(high)
            note = "; ".join(filter(None, (first, second, held)))
            rows.append((name, self._value(column, low.points[0][0]), start, end, note))
            for value, height in sorted(low.points[1:] + high.points):
                cost = self._least + height**2 * low.rise
                points.append((name, self._value(column, value), cost, self._least + low.rise))
        tables = {
            "profile": _columns(("variable", "value", "low", "high", "note"), rows),
            "profile_points": _columns(("variable", "value", "fun", "threshold"), points),
        }
        nowhere = np.zeros(space.dimensions, dtype=bool)  # the notes name the bounds that matter
        return psokit.Report(self._remark(), tables=tables, on_bounds=nowhere)

    def _limit(self, side: Side) -> tuple[float, str]:
        reached = self._value(side.column, side.inside if side.refit else side.limit)
        if not side.end:
            return reached, ""
        note = (
            f"{'low' if side.sign < 0 else 'high'} is {_NOTES[side.end].format(f'{reached:.6g}')}"
        )
        limits = {"constraint": reached, "budget": math.nan, "failure": math.nan}
        return limits.get(side.end, side.sign * math.inf), note

    def _remark(self) -> str:
        remarks = [self._measured.remark if self._measured else ""]
        if self._least < self._first - 2 * self._gain:
            remarks.append(
                f"A better fit was found, with a sum of squares of {self._least:.6g} in place of "
                f"{self._first:.6g}. The intervals are around that, which is in `value`."
            )
        if count := sum(side.refit is not None for side in self._sides):
            remarks.append(f"The budget left {psokit.counted(count, 'limit')} unknown.")
        return " ".join(filter(None, remarks))

    def save(self) -> psokit.Saved:
        own = {"descent": saved(self._descent), "sides": [*map(saved, self._sides)]}
        return super().save() | own | {"measured": self._measured and vars(self._measured)}

    def load(self, saved: psokit.Saved) -> None:
        super().load(saved)
        self._descent = saved["descent"] and loaded_refit(saved["descent"])
        self._sides = [*map(loaded_side, saved["sides"])]
        self._measured = saved["measured"] and uncertainty.Uncertainty(**saved["measured"])


def _columns(names: tuple[str, ...], rows: list[Any]) -> dict[str, Any]:
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return {name: [*own] if isinstance(own[0], str) else np.array(own) for name, own in columns}
