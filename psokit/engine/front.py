"""The *front*: every feasible trial that no other dominates.

New trials wait until they are a fair share of the run, and are then sifted together with the old
front. So the work for each evaluation does not grow with the run.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from psokit.arrays import Floats, Indices, Saved
from psokit.engine.trial_log import tabulate
from psokit.problem.dominance import is_undominated, quick_hypervolume
from psokit.problem.judge import Judge
from psokit.problem.outliers import outliers
from psokit.problem.space import Space
from psokit.problem.table import Table
from psokit.problem.trials import Packed, Trials

# The growth in evaluations from one sifting to the next. Beyond three objectives, each is slow.
_SIFTING, _SLOW_SIFTING = 1.1, 1.5
_MARGIN = 0.1  # of the first values' range, by which the reference lies beyond the worst of them
_SLIVER = 1e-3  # of the front

Stage = tuple[int, Floats]
"""The evaluations at one sifting, and the costs of the trials that then joined the front."""


class Front:
    def __init__(self, space: Space, judge: Judge, watches: bool) -> None:
        """If it `watches`, it says of each batch whether that added to the hypervolume."""
        self._space, self._judge, self._watches = space, judge, watches
        self._sifted = Trials.none(space.dimensions, judge)
        self._waiting: list[Packed] = []
        self._stages: tuple[Stage, ...] = ()
        self._volumes: dict[int, float] = {}  # by the count of stages, once they are asked for
        self._outline = np.empty((0, judge.count))  # a thinned front
        self._reference: Floats | None = None
        self._measured: tuple[Trials | None, float] = None, 0.0

    def add(self, trials: Trials, evaluations: int) -> bool:
        if self._reference is None:
            costs = trials.costs[trials.cost < np.inf]
            if len(costs := costs[~outliers(costs)]):
                self._reference = _beyond(costs)
        self._waiting.append(trials.packed())
        growth = _SIFTING if self._judge.count <= 3 else _SLOW_SIFTING
        if not self._stages or evaluations >= growth * self._stages[-1][0]:
            self._sifted, joined = self.so_far(evaluations, self._judge, None).sifted
            self._waiting, self._stages = [], (*self._stages, (evaluations, joined))
        return self._watches and self._widens(trials.costs[trials.violation == 0])

    def _widens(self, costs: Floats) -> bool:
        """Whether one of these beats each point of the outline somewhere, by over a sliver."""
        outline, sides = self._outline, self._judge.count - 1
        extent = np.ptp(outline, axis=0) if len(outline) else 0.0
        slack = extent * _SLIVER ** (1 / sides) / sides
        for point in costs:
            if not (outline <= point + slack).all(axis=1).any():
                outline = np.vstack((outline[(outline < point).any(axis=1)], point))
        has_widened, self._outline = outline is not self._outline, outline
        return has_widened

    def volume_of(self, trials: Trials) -> float:
        """Of a search's own front, as the history measures it."""
        if self._measured[0] is not trials and self._reference is not None:
            costs = trials.costs[trials.violation == 0]
            self._measured = trials, quick_hypervolume(costs, self._reference)
        return self._measured[1]

    def so_far(self, evaluations: int, judge: Judge, extra: Trials | None) -> FrontSoFar:
        rest = [] if extra is None else [extra.packed()]
        return FrontSoFar(
            self._space,
            judge,
            earlier=self._sifted,
            waiting=self._waiting,
            count=len(self._waiting),
            rest=rest,
            earlier_stages=self._stages,
            volumes=self._volumes,
            reference=self._reference,
            evaluations=evaluations,
        )

    def save(self) -> Saved:
        waiting = Trials.unpacked(self._waiting, self._judge) if self._waiting else None
        return {
            "sifted": self._sifted.save(),
            "waiting": waiting and waiting.save(),
            "stages": np.array([(at, len(joined)) for at, joined in self._stages], dtype=np.int64),
            "joined": np.vstack([self._outline[:0], *(joined for _, joined in self._stages)]),
            "outline": self._outline,
            "reference": self._reference,
        }

    def load(self, saved: Saved) -> None:
        self._sifted = Trials.load(saved["sifted"], self._judge)
        if saved["waiting"] is not None:
            self._waiting = [Trials.load(saved["waiting"], self._judge).packed()]
        counts, sizes = saved["stages"].reshape(-1, 2).T
        joined = np.split(saved["joined"], sizes.cumsum())[:-1]
        self._stages = tuple(zip(counts.tolist(), joined, strict=True))
        self._outline, self._reference = saved["outline"], saved["reference"]


def _beyond(costs: Floats) -> Floats:
    worst, extent = costs.max(axis=0), np.ptp(costs, axis=0)
    margin = np.where(extent > 0, _MARGIN * extent, np.where(worst, np.abs(worst), 1.0))
    return worst + margin  # type: ignore[no-any-return]


@dataclass
class FrontSoFar:
    """The front at one moment. The run only appends to `waiting`, so its count makes a snapshot."""

    space: Space
    judge: Judge
    earlier: Trials
    waiting: Sequence[Packed]
    count: int
    rest: Sequence[Packed]
    earlier_stages: tuple[Stage, ...]
    volumes: dict[int, float]
    reference: Floats | None
    """The costs that the history's hypervolume is measured from."""
    evaluations: int
    estimate: Trials | None = None
    """What a search reports in its place, such as means under noise."""
    errors: Floats | None = None
    """The standard errors of those."""

    def estimated(self, trials: Trials, errors: Floats | None) -> FrontSoFar:
        rows = np.lexsort(trials.costs.T[::-1])
        rows = rows[trials.violation[rows] == 0]
        return replace(self, estimate=trials[rows], errors=None if errors is None else errors[rows])

    def table(self) -> Table:
        names = [f"{name}_error" for name in self.judge.objectives]
        errors = {} if self.errors is None else dict(zip(names, self.errors.T, strict=True))
        return tabulate(self.trials, self.space, errors)

    def error_in(self, row: int) -> Floats | None:
        return None if self.errors is None else self.errors[row].copy()

    @cached_property
    def sifted(self) -> tuple[Trials, Floats]:
        """The front in order of arrival, and the costs of those on it that were waiting."""
        if not (batches := [*self.waiting[: self.count], *self.rest]):
            return self.earlier, self.earlier.costs[:0]
        new = Trials.unpacked(batches, self.judge)
        pool = Trials.join([new[:0], self.earlier, new[new.violation == 0]])
        rows = np.flatnonzero(is_undominated(pool.costs))
        return pool[rows], pool.costs[rows[rows >= len(self.earlier)]]

    @cached_property
    def trials(self) -> Trials:
        """Each point of the front once, from the best in the first objective."""
        if self.estimate is not None:
            return self.estimate
        trials = self.sifted[0]
        trials = trials[np.lexsort((trials.ids, *trials.costs.T[::-1]))]
        return trials[self.space.first_rows(trials.position)]

    @property
    def stages(self) -> tuple[Stage, ...]:
        return *self.earlier_stages, (self.evaluations, self.sifted[1])

    def hypervolumes(self, evaluations: Indices) -> Floats:
        """The hypervolume at the last sifting before each of these counts, and at the end."""
        if self.reference is None:
            return np.zeros(len(evaluations))
        stages, costs = self.earlier_stages, self.earlier.costs[:0]
        for count, (_, joined) in enumerate(stages, 1):
            costs = np.vstack((costs, joined))
            if count not in self.volumes:
                costs = costs[is_undominated(costs)]
                self.volumes[count] = quick_hypervolume(costs, self.reference)
        volumes = [0.0, *(self.volumes[count + 1] for count in range(len(stages)))]
        volumes.append(quick_hypervolume(self.sifted[0].costs, self.reference))
        ends = [*(at for at, _ in stages), self.evaluations]
        return np.maximum.accumulate(volumes)[np.searchsorted(ends, evaluations, side="right")]
