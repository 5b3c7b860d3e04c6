"""Every trial of a run, kept within a limit of memory, and turned into a table on demand."""

from __future__ import annotations

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psokit.arrays import Indices, Saved
from psokit.config.model import Config
from psokit.errors import ConfigError
from psokit.problem import columns
from psokit.problem.judge import Judge
from psokit.problem.space import Space
from psokit.problem.table import Table
from psokit.problem.trials import Packed, Trials
from psokit.search.task import MEMBER_SHIFT

_MB = 2**20
_USUAL_LIMIT, _ASKED_LIMIT = 256 * _MB, 4096 * _MB
_QUICK_LIMIT = 16 * _MB  # beyond this, a vectorized run would notice the time
_BATCH_BYTES = 300  # for the objects that hold one
_TURN_ON = "give keep_trials=True from its start"


class Members:
    """Which member proposed each trial: a number for each stretch of ids."""

    def __init__(self) -> None:
        self._firsts, self._numbers = array("q", [-(2**62)]), array("q", [0])

    def add(self, first: int, own_ids: int | Indices) -> None:
        """Note a batch, by its first id and by the ids that its search gave it."""
        if isinstance(own_ids, int):
            if own_ids >> MEMBER_SHIFT != self._numbers[-1]:
                self._firsts.append(first)
                self._numbers.append(own_ids >> MEMBER_SHIFT)
            return
        numbers = own_ids >> MEMBER_SHIFT
        for row in [0, *(np.nonzero(numbers[1:] != numbers[:-1])[0] + 1).tolist()]:
            self.add(first + row, own_ids.item(row))

    def of(self, ids: Indices, names: Sequence[str]) -> NDArray[Any]:
        numbers = np.array(self._numbers)[np.searchsorted(self._firsts, ids, side="right") - 1]
        return np.array(names, dtype=object).take(numbers, mode="clip")

    def save(self) -> Any:
        return np.array([self._firsts, self._numbers])

    def load(self, saved: Any) -> None:
        self._firsts, self._numbers = (array("q", row) for row in saved.tolist())


class TrialLog:
    def __init__(
        self, config: Config, row_bytes: int, planned: int, vectorized: bool, is_saved: bool
    ) -> None:
        """`planned` is how many evaluations to expect."""
        quick = vectorized and not is_saved
        may_end_early = config.target is not None or config.stall or config.max_seconds
        self._batches: list[Packed] = []
        self._row_bytes, self._bytes = row_bytes, 0
        self._asked = bool(config.keep_trials)
        self._limit = _ASKED_LIMIT if self._asked else _QUICK_LIMIT if quick else _USUAL_LIMIT
        self.why_not: str | None = None
        """Why the trials are not kept, if they are not."""
        if config.keep_trials is False:
            self.why_not = f"this run did not keep its trials: {_TURN_ON}"
        elif planned * row_bytes > self._limit and self._asked and config.max_evaluations:
            raise ConfigError(f"the table would take over {self._limit // _MB:,} MB", "keep_trials")
        elif planned * row_bytes > self._limit and vectorized and not may_end_early:
            self._give_up()

    def _give_up(self) -> None:
        remedy = "give the run a smaller budget" if self._asked else _TURN_ON
        self.why_not = f"this run's table would take over {self._limit // _MB:,} MB: {remedy}"
        self._batches = []

    def add(self, trials: Trials, batches: int = 1) -> None:
        self._bytes += trials.size * self._row_bytes + batches * _BATCH_BYTES
        if trials.info is not None:
            self._bytes += sum(300 + 4 * len(repr(info)) for info in trials.info)
        if self._bytes > self._limit:
            self._give_up()
        else:
            self._batches.append(trials.packed())

    def whole(self, space: Space, judge: Judge) -> Trials:
        return _joined(self._batches, space, judge)

    def clear(self) -> None:
        self._batches, self._bytes = [], 0

    def so_far(
        self,
        space: Space,
        judge: Judge,
        extra: Trials | None,
        members: Members,
        names: Sequence[str],
    ) -> LoggedTrials:
        rest = [] if extra is None else [extra.packed()]
        return LoggedTrials(
            self._batches, len(self._batches), rest, space, judge, self.why_not, members, names
        )

    def save(self, judge: Judge) -> Saved:
        whole = Trials.unpacked(self._batches, judge) if self._batches else None
        if whole is not None:  # so that the next save need not join them again
            self._batches = [whole.packed()]
        return {"trials": whole and whole.save(), "bytes": self._bytes, "why_not": self.why_not}

    def load(self, saved: Saved, judge: Judge) -> None:
        if saved["why_not"] is not None:
            self.why_not = saved["why_not"]
        elif saved["trials"] is not None:  # what is kept is never lost to other options
            self.why_not, self._limit = None, max(self._limit, _USUAL_LIMIT, 2 * saved["bytes"])
            self._batches = [Trials.load(saved["trials"], judge).packed()]
            self._bytes = saved["bytes"]


@dataclass
class LoggedTrials:
    """The log at one moment. The run only appends batches, so their count makes a snapshot."""

    batches: Sequence[Packed]
    count: int
    rest: Sequence[Packed]
    space: Space
    judge: Judge
    why_not: str | None
    members: Members
    names: Sequence[str]

    @cached_property
    def table(self) -> Table:
        if self.why_not is not None:
            raise ConfigError(self.why_not, "trials")
        batches = [*self.batches[: self.count], *self.rest]
        trials = _joined(batches, self.space, self.judge).in_order()
        return tabulate(trials, self.space, {"member": self.members.of(trials.ids, self.names)})


def _joined(batches: Sequence[Packed], space: Space, judge: Judge) -> Trials:
    return Trials.unpacked(batches, judge) if batches else Trials.none(space.dimensions, judge)


def tabulate(trials: Trials, space: Space, further: Mapping[str, NDArray[Any]] = {}) -> Table:
    """The names of `further` columns give way to any of the user's."""
    table: dict[str, NDArray[Any]] = {"id": trials.ids}
    variables, blanks = columns.variable_table(space, trials.position)
    table |= variables
    names = columns.objective_columns(space, trials.judge.objectives)
    table |= zip(names, trials.values.T, strict=True)
    if trials.constraints is not None:
        names = columns.unique(trials.judge.names, [*table, *columns.FIXED], "constraint")
        table |= zip(names, trials.constraints.T, strict=True)

    cause = np.full(len(trials), "", dtype=object)
    if trials.causes:  # they are in the order of their ids
        cause[np.searchsorted(trials.ids, list(trials.causes))] = list(trials.causes.values())
    status = np.full(len(trials), "ok", dtype=object)
    status[trials.ids < 0] = "known"
    status[trials.cost == np.inf] = "unusable"
    status[cause != ""] = "failed"
    table |= {"feasible": trials.violation == 0, "status": status, "cause": cause}

    infos = [info or {} for info in ([] if trials.info is None else trials.info)]
    keys = [key for key in dict.fromkeys(k for info in infos for k in info) if key[:1] != "_"]
    keys = [key for key in keys if not (key in table and key in trials.judge.outputs)]
    table |= zip(columns.unique(further, [*table, *keys], "run"), further.values(), strict=True)
    table["seconds"] = np.full(len(trials), trials.seconds)
    for key, name in zip(keys, columns.unique(keys, table, "info"), strict=True):
        table[name] = _as_column([info.get(key) for info in infos])
    return Table(table, blanks)


def _as_column(values: list[Any]) -> NDArray[Any]:
    """Numbers as a numeric array, with NaN for a missing one. Anything else stays as it is."""
    kinds = set(map(type, values))
    if kinds in ({int}, {bool}):
        return np.array(values)
    if kinds <= {int, float, type(None)}:
        return np.array(values, dtype=np.float64)
    return np.fromiter(values, dtype=object, count=len(values))
