"""Putting together the search that a resolved algorithm describes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from numpy.random import Generator

from psokit.arrays import Floats, Saved
from psokit.config.algorithm import Algorithm
from psokit.config.hooks import Layer, Opener
from psokit.config.members import main_searcher, resolve_member
from psokit.config.plan import Plan
from psokit.config.registry import Registry
from psokit.problem.judge import Judge
from psokit.problem.trials import Trials
from psokit.search.cache import Cache
from psokit.search.protocol import Report, Search
from psokit.search.share import Share
from psokit.search.status import Status
from psokit.search.task import Shared, Task

CACHE_ORDER = 30


@dataclass(frozen=True)
class Start:
    """What a run takes over from earlier evaluations."""

    x0: Floats | None
    """Where its search begins, in place of the plan's `x0`."""
    remark: str
    digest: str | None
    """Of the rows that it was made from."""
    known: Trials | None = None
    untried: Floats | None = None
    checks: Trials | None = None
    """The evaluations that the known values were checked by. They are the first of the run."""
    is_edited: bool = False
    """Whether the known values are from before a change to the code, and so only guide."""
    earlier: Saved | None = None
    """What earlier searches of the run had reached, where they could not be taken over."""
    outside: Trials | None = None

    def save(self) -> Saved:
        kept = {key: getattr(self, key) for key in ("x0", "remark", "digest", "earlier")}
        tables = {"known": self.known, "outside": self.outside}
        return kept | {key: None if own is None else own.save() for key, own in tables.items()}

    @classmethod
    def load(cls, saved: Saved, judge: Judge) -> Start:
        tables: Saved = {
            key: Trials.load(saved[key], judge) for key in ("known", "outside") if saved.get(key)
        }
        return cls(**saved | tables)


def open_run(
    plan: Plan, judge: Judge, status: Status, start: Start | None, shared: Shared | None = None
) -> Search:
    """A search that replaces another one in its run is given what that `shared`."""
    shared = shared or Shared(plan.seed, partial(_open_member, plan.registry), plan.kernels)
    task = replace(plan.task, judge=judge, status=status, repair=plan.repair, shared=shared)
    if start is None:
        start = Start(task.x0, "", None)
    task = replace(task, x0=_repaired(start.x0, task), known=start.known, outside=start.outside)
    rng, untried = shared.generators["searcher"], _repaired(start.untried, task)
    opener = _opener(plan.registry, plan.config, rng, is_run=True, untried=untried)
    if start.earlier is not None:
        return _TakenOver(task, rng, opener, start.earlier)
    return opener(task)


def _open_member(registry: Registry, algorithm: Algorithm, task: Task, rng: Generator) -> Search:
    algorithm = resolve_member(registry, algorithm, task, workers=1)
    opener = _opener(registry, algorithm, rng, is_run=False)
    return Share(task, rng, opener, stall=algorithm.stall) if algorithm.stall else opener(task)


def _opener(
    registry: Registry,
    algorithm: Algorithm,
    rng: Generator,
    is_run: bool,
    untried: Floats | None = None,
) -> Opener:
    """Its searcher, within every layer."""

    def searcher(task: Task) -> Search:
        return main_searcher(registry, algorithm, task).open_as_main(task, rng)

    def cache(open_inner: Opener, algorithm: Algorithm, task: Task, rng: Generator) -> Search:
        remembers = algorithm.spares_repeats(task)
        if not (remembers or (is_run and (untried is not None or task.known is not None))):
            return open_inner(task)
        return Cache(task, task.shared.generators["cache"], open_inner, remembers, untried)

    layers = [entry.item for entry in registry.of_kind("layer")] + [Layer(cache, CACHE_ORDER)]
    opener: Callable[[Task], Search] = searcher
    for layer in sorted(layers, key=lambda layer: layer.order):
        if is_run or layer.for_members:
            opener = partial(_wrapped, layer, opener, algorithm, rng)
    return opener


def _wrapped(
    layer: Layer, inner: Opener, algorithm: Algorithm, rng: Generator, task: Task
) -> Search:
    return layer.wrap(inner, algorithm, task, rng)


def _repaired(points: Floats | None, task: Task) -> Floats | None:
    if points is not None and task.repair is not None:
        task.repair(points := points.copy())
    return points


class _TakenOver(Search):
    """A new search in an old run. The old answer stands until it has one of its own."""

    def __init__(self, task: Task, rng: Generator, opener: Opener, earlier: Saved) -> None:
        super().__init__(task, rng)
        self.inner: Search = opener(task.showing({"noise": earlier["noise"]}))
        self._earlier = earlier

    @property
    def iterations(self) -> int:
        return self._earlier["iterations"] + self.inner.iterations + 1  # type: ignore[no-any-return]

    @property
    def answer(self) -> Trials | None:
        old = self._earlier["answer"]
        return self.inner.answer or (old and Trials.load(old, self.task.judge))

    def report(self) -> Report:
        report, earlier = self.inner.report(), self._earlier
        if self.task.now.evaluations == earlier["evaluations"]:
            return Report(**earlier["report"])
        source = earlier.get("source", "the points of an earlier release")
        report = report.adding(f"The search began anew from {source}.")
        is_old = self.inner.answer is None and earlier["answer"] is not None
        return replace(report, error=earlier["report"]["error"]) if is_old else report
