"""The one protocol between the engine and a search, and between a search and those within it.

The engine owns everything else: the budget, the best point and the stopping rules.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from numpy.random import Generator

from psokit.arrays import Floats, Mask, Saved
from psokit.problem.trials import Trials
from psokit.search.task import Task


@dataclass(frozen=True)
class Report:
    """What a search adds to the result."""

    remark: str = ""
    """Sentences for the message."""
    error: Any = None
    """If values vary, the standard error of the answer's; NaN while that is unknown. For a front,
    an array with a row for each of its trials."""
    noise: float | None = None
    """If so, the standard deviation of one value."""
    is_settled: bool = True
    """False while the answer needs further evaluations, so that `target` may not end the run."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Values for the result's `stderr`, `stderr_independent`, `correlation` and `residuals`.
    `widening` is the most by which the first exceeds the second."""
    tables: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The result's `tables`, each as its columns: numeric arrays, or lists of text."""
    on_bounds: Mask | None = None
    """The only coordinates that the message may name as lying on a bound."""
    starts: Floats | None = None
    """The points for a following search to start from, if not the best."""

    def adding(self, remark: str = "", is_settled: bool = True, **changes: Any) -> Report:
        """This report with a further remark, and with other fields."""
        remark = f"{self.remark} {remark}".strip()
        return replace(self, remark=remark, is_settled=self.is_settled and is_settled, **changes)


class Search:
    """A searcher at work in one run. Whatever it does not define is left to its `inner` search."""

    keeps: ClassVar[tuple[str, ...]] = ()
    """The attributes that a checkpoint must hold, beside those of its base classes: numbers, text,
    arrays and `Trials`, alone or in lists, tuples and dicts with text keys."""

    def __init__(self, task: Task, rng: Generator, inner: Search | None = None) -> None:
        self.task, self.rng, self.inner = task, rng, inner

    def ask(self, room: float) -> Trials | None:
        """Up to `room` trials: none while it waits for results, and None when it has finished.

        It may be asked again while trials are out.
        """
        if self.inner is None:
            raise NotImplementedError("a search must define `ask`")
        return self.inner.ask(room)

    def tell(self, trials: Trials) -> None:
        """Take results, under their ids, in any pieces and any order. See `trials.source`."""
        if self.inner is not None:
            self.inner.tell(trials)

    def report(self) -> Report:
        """What it adds to the result, as of now."""
        return Report() if self.inner is None else self.inner.report()

    @property
    def answer(self) -> Trials | None:
        """One trial to report in place of the best, such as a mean of several.

        With several objectives, the trials to report in place of the front.
        """
        return None if self.inner is None else self.inner.answer

    @property
    def iterations(self) -> int:
        """How many it has begun, not counting its start."""
        return -1 if self.inner is None else self.inner.iterations

    @property
    def wants_residuals(self) -> bool:
        """Whether it waits for any trial's `residuals`. They are otherwise dropped, being large."""
        return self.inner is not None and self.inner.wants_residuals

    @property
    def reconsiders(self) -> bool:
        """Whether a given result makes those of its trials obsolete that are not yet out."""
        return self.inner is not None and self.inner.reconsiders

    def population(self, trials: Trials) -> Floats:
        """The positions that `record_positions` keeps for the iteration of these trials."""
        return trials.position if self.inner is None else self.inner.population(trials)

    def run_compiled(self, order: Any) -> Any:
        return None  # a bare swarm has its backend make whole iterations

    def save(self) -> Saved:
        """Its state. Override this and `load` only for what `keeps` cannot hold."""
        names = (name for cls in type(self).__mro__ for name in vars(cls).get("keeps", ()))
        kept = {name: savable(getattr(self, name), name) for name in names}
        return {"kept": kept, "inner": self._save_inner()}

    def load(self, saved: Saved) -> None:
        """Take up a saved state, in a search that has just been opened."""
        for name, value in saved["kept"].items():
            setattr(self, name, _loaded(value, self.task))
        self._load_inner(saved["inner"])

    def _save_inner(self) -> Any:
        return self.inner and self.inner.save()

    def _load_inner(self, saved: Any) -> None:
        if self.inner is not None:
            self.inner.load(saved)

    def close(self) -> None:
        """Free whatever it holds."""
        if self.inner is not None:
            self.inner.close()


def savable(value: Any, name: str) -> Any:
    """In the form that a checkpoint holds. `name` is for the message if there is none."""
    if isinstance(value, Trials):
        return {"$trials": value.save()}
    if isinstance(value, list | tuple):
        items = [savable(item, name) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: savable(item, f"{name}[{key!r}]") for key, item in value.items()}
    is_array = not getattr(getattr(value, "dtype", None), "hasobject", True)
    if is_array or isinstance(value, int | float | str | None):
        return value
    raise ValueError(
        f"it keeps a {type(value).__name__} in {name}, which cannot be checkpointed: keep numbers "
        "and numeric arrays, under text keys"
    )


def _loaded(value: Any, task: Task) -> Any:
    if isinstance(value, list):
        return [_loaded(item, task) for item in value]
    if not isinstance(value, dict):
        return value
    if "$trials" in value:
        return Trials.load(value["$trials"], task.judge)
    if "$tuple" in value:
        return tuple(_loaded(value["$tuple"], task))
    return {key: _loaded(item, task) for key, item in value.items()}


class BatchSearch(Search):
    """A search that proposes a batch, and learns from it once it is whole and in order."""

    keeps: ClassVar[tuple[str, ...]] = (
        "_batch_count",
        "_batch_queued",
        "_batch_told",
        "_batch_missing",
    )
    confines: ClassVar[bool] = False
    """True if its points need no `task.confine`, as those that were evaluated before."""
    overlaps: ClassVar[bool] = False
    """True if it can propose while results are missing. It then learns of every trial at once,
    whatever its `source`."""

    def __init__(self, task: Task, rng: Generator, inner: Search | None = None) -> None:
        super().__init__(task, rng, inner)
        self._batch_count = self._batch_missing = 0
        self._batch_queued: Trials | None = None
        self._batch_told: list[Trials] = []

    def propose(self) -> Floats | None:
        """The next (n, d) points, or None to finish. They must stay unchanged until `learn`."""
        raise NotImplementedError("a batch search must define `propose`")

    def learn(self, trials: Trials) -> None:
        """Take the results of the last batch. Those that were abandoned have no usable value."""

    @property
    def iterations(self) -> int:
        return self._batch_count - 1 if self.inner is None else self.inner.iterations

    def ask(self, room: float) -> Trials | None:
        if self._batch_queued is None:
            if self._batch_missing and not self.overlaps:
                return Trials.none(self.task.space.dimensions, self.task.judge)
            if (points := self.propose()) is None:
                return None
            trials = self.task.as_trials(
                points if self.confines else self.task.confine(points, self.rng)
            )
            self._batch_count, self._batch_missing, self._batch_queued = (
                self._batch_count + 1,
                trials.size,
                trials,
            )
            if not trials.size:
                self.learn(trials.fail())
        trials, self._batch_queued = self._batch_queued.split(room)
        return trials

    def tell(self, trials: Trials) -> None:
        if self.overlaps:
            self.learn(trials)
            return
        if trials.source == "given":
            super().tell(trials)
            return
        if not trials.size:  # a wrapper may pass on an empty batch
            return
        self._batch_missing -= trials.size
        if self._batch_missing or self._batch_told:
            self._batch_told.append(trials.copy())
            if self._batch_missing:
                return
            trials, self._batch_told = Trials.join(self._batch_told), []
        self.learn(trials.in_order())
