"""*Replicates* are results at the same point. If they differ, the objective is noisy."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from psokit import Floats, Indices, Space, Trials, best_first

_ROUNDING = 1e-4  # of the spread between points: a table's rounding may have made two points one
_ENDS = 20  # rows; in a run or a sorted table, those at one end differ widely


@dataclass(frozen=True)
class Pooled:
    """Usable trials, grouped by their points."""

    trials: Trials
    space: Space

    @cached_property
    def _groups(self) -> tuple[Indices, Indices]:
        numbers: dict[bytes, int] = {}
        keys = self.space.keys(self.trials.position)
        groups = np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)
        return groups, np.unique(groups, return_index=True)[1]

    @cached_property
    def counts(self) -> Indices:
        return np.bincount(self._groups[0])

    @cached_property
    def _table(self) -> Floats:
        return np.array(self.trials.rows())

    @np.errstate(all="ignore")
    def _sums(self, table: Floats) -> Floats:
        sums = np.zeros((len(self.counts), table.shape[1]))
        np.add.at(sums, self._groups[0], table)
        return sums

    @cached_property
    @np.errstate(all="ignore")
    def _moments(self) -> tuple[Floats, Floats]:
        """Each point's means and sums of squares. A constant column keeps its last bit."""
        groups, first = self._groups
        rises = self._table - self._table[first][groups]
        mean_rises = self._sums(rises) / self.counts[:, None]
        squares = np.nan_to_num(self._sums((rises - mean_rises[groups]) ** 2), posinf=1e300)
        return self._table[first] + np.nan_to_num(mean_rises), squares

    @cached_property
    def means(self) -> Trials:
        """A trial for each point, in the order of their first appearance."""
        means, count = self.trials[self._groups[1]], self.trials.judge.count
        means.values = self._moments[0][:, :count].copy()
        if means.constraints is not None:
            means.constraints = self._moments[0][:, count:].copy()
        return means

    @cached_property
    def deviations(self) -> Floats:
        """Of one result, for each objective and then each constraint, from all the replicates."""
        freedom = max(self.trials.size - len(self.counts), 1)
        return np.sqrt(self._moments[1].sum(axis=0) / freedom)  # type: ignore[no-any-return]

    def errors(self, least: int) -> Floats:
        """Of the objectives' means. From `least` results on, a point has its own deviation."""
        counts, count = self.counts[:, None], self.trials.judge.count
        own = np.sqrt(self._moments[1][:, :count] / np.maximum(counts - 1, 1))
        deviations = np.where((counts >= least) & (own > 0), own, self.deviations[:count])
        return deviations / np.sqrt(counts)

    @property
    @np.errstate(all="ignore")
    def shows_noise(self) -> bool:
        ends = self._table[:_ENDS], self._table[-_ENDS:]
        spreads = [np.median(np.abs(end - np.median(end, axis=0)), axis=0) for end in ends]
        least = np.fmax(_ROUNDING * np.fmax(*spreads), 1e-6 * np.median(np.abs(ends[0]), axis=0))
        return bool((self.deviations > least).any())

    @property
    def surest_best(self) -> int:
        """The point whose mean is best after a charge of two errors, so that no luck decides."""
        charges = 2 * self.deviations[0] / np.sqrt(self.counts)
        return int(best_first(self.means.cost + charges, self.means.violation)[0])

    @property
    def front(self) -> Indices:
        """The points whose means are feasible and undominated, or else the least infeasible one."""
        import moocore

        rows = np.flatnonzero(self.means.violation == 0)
        if len(rows) > 1:
            rows = rows[moocore.is_nondominated(self.means.costs[rows])]
        return rows if len(rows) else self.means.order[:1]
