"""Putting together the search that a plan describes."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from psokit.arrays import Floats, Saved
from psokit.config.plan import Plan
from psokit.engine.generators import Generators
from psokit.engine.ledger import Ledger
from psokit.engine.measuring import Measuring
from psokit.engine.noise import Testing
from psokit.engine.opening import Opening
from psokit.engine.plugin_search import PluginSearch
from psokit.engine.polishing import Polishing
from psokit.engine.recall import Recall
from psokit.engine.reviewing import Reviewing
from psokit.engine.swarm_search import SwarmSearch
from psokit.problem.trials import Trials
from psokit.search.searcher import Search, Searcher
from psokit.search.task import Task

_LONG = 10_000  # evaluations


@dataclass(frozen=True)
class Start:
    """What a run takes over from earlier evaluations."""

    x0: Floats | None
    """Where its search begins, in place of the plan's `x0`."""
    remark: str
    digest: str
    """Of the rows that it was made from."""
    known: Trials | None = None
    untried: Floats | None = None
    checks: Trials | None = None
    """The evaluations that the known values were checked by. They are the first of the run."""
    is_edited: bool = False
    """Whether the known values are from before a change to the code, and so only guide."""

    def save(self) -> Saved:
        """The points themselves are by then in the ledger and the search."""
        return {"x0": self.x0, "remark": self.remark, "digest": self.digest}


def open_search(plan: Plan, ledger: Ledger, rngs: Generators, start: Start | None) -> Search:
    task = plan.task(ledger.judge, ledger.standing)
    x0, untried = (task.x0, None) if start is None else (start.x0, start.untried)
    task = own = replace(task, x0=_repaired(x0, task))
    checks = None if start is None else start.checks
    ledger.given_ids = sum(len(each) for each in (checks, x0, untried) if each is not None)
    if plan.polish is not None and task.budget is not None:  # schedules end before the polish
        own = replace(task, budget=task.budget - plan.polish.reserve(task, task.budget))
    known = _enter_known(start, ledger)

    def open_main(x0: Floats | None) -> Search:
        if isinstance(plan.searcher, Searcher):
            return PluginSearch(plan.searcher, replace(own, x0=x0), rngs["searcher"], True, known)
        return SwarmSearch(plan.searcher, replace(own, x0=x0), rngs)

    particles = 1 if isinstance(plan.searcher, Searcher) else plan.searcher.particles
    if plan.opening is None:
        search = open_main(task.x0)
    else:
        first = PluginSearch(plan.opening, own, rngs["opening"], True, known)
        most = plan.opening.reserve(task, task.budget)
        search = Opening(first, open_main, task.now, most, particles)
    if plan.polish is not None:
        search = Polishing(search, plan.polish, task, rngs["polish"])
    noisy = plan.config.noisy
    recalls = noisy is False or (noisy == "auto" and _may_repeat(plan, task))
    cache = None
    if recalls or start is not None:
        search = cache = Recall(search, task, rngs["recall"], recalls)
        stand_ins = [*filter(None, (None if start and start.is_edited else known, checks))]
        cache.begin_with(Trials.join(stand_ins) if stand_ins else None, _repaired(untried, task))
    target = -math.inf if plan.config.target is None else plan.sign * plan.config.target
    if noisy == "auto" and not task.space.is_point:
        waits = not (recalls or plan.polish)
        search = Testing(search, task, rngs["noise"], target, waits, particles)
    if noisy and task.judge.count == 1:
        search = Reviewing(search, task, rngs["noise"], target)
    if task.has_residuals and not (task.levels.all() or task.space.is_point):
        search = Measuring(search, task, rngs["polish"], target, cache if noisy is False else None)
    return search


def _may_repeat(plan: Plan, task: Task) -> bool:
    """Among real numbers only a hand-over repeats a point, which a long run does not notice."""
    if task.levels.all() or task.space.conditions:
        return True
    is_short = (task.budget or math.inf) <= _LONG
    return bool(plan.opening or plan.polish) and (is_short or bool(task.levels.any()))


def _repaired(points: Floats | None, task: Task) -> Floats | None:
    if points is not None and task.repair is not None:
        task.repair(points := points.copy())
    return points


def _enter_known(start: Start | None, ledger: Ledger) -> Trials | None:
    """Returns those of the known trials that are not to be evaluated again."""
    if start is None:
        return None
    for trials in filter(None, (start.known, start.checks)):
        if trials.judge.widths != ledger.judge.widths:
            ledger.judge.expect(trials.values, trials.judge.widths or ())
        trials.judge = ledger.judge
    if known := start.known:
        ledger.add_known(known)
    if start.checks:
        ledger.add(start.checks, are_given=True)
    ledger.standing.edits += start.is_edited
    # The cause of a failure may have been mended, so the search is free to try again.
    return known and known[~np.isin(known.ids, list(known.causes))]
