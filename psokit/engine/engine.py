"""The *engine* is one run, as ask and tell. It knows no algorithm, and evaluates nothing.

It numbers the points that its search proposes, hands them out within the budget, and takes their
results in any pieces and any order. A whole batch goes to the ledger and then to the search, and
the stopping rules are checked. So the order in which results arrive changes nothing.
"""

from __future__ import annotations

import math
from dataclasses import replace
from time import perf_counter

from psokit.arrays import Saved
from psokit.config.resolve import Plan
from psokit.engine import stopping
from psokit.engine.generators import Generators
from psokit.engine.ledger import Ledger
from psokit.engine.pending import Pending
from psokit.engine.plugin_search import PluginSearch
from psokit.engine.result import Result
from psokit.engine.sequence import Sequence
from psokit.engine.stopping import Stop
from psokit.engine.swarm_search import SwarmSearch
from psokit.errors import ObjectiveError, summarise
from psokit.problem.trials import Trials
from psokit.search.searcher import Search, Searcher
from psokit.search.task import Task


class Engine:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.ledger = ledger = Ledger(plan)
        self.pending = Pending(ledger.judge)
        self.rules = stopping.Rules(plan, ledger.standing)
        self.stop: Stop | None = None
        """Why the run has ended, once it has."""
        self.consistent = True
        """False while the state is changing, and so is not fit to be saved."""
        self.iterations = -1  # those whose results are in, not counting the start

        self._standing = ledger.standing
        self._stall = 0
        self._idle = 0  # iterations in a row with nothing to evaluate
        self._callback = plan.config.callback
        self._record_positions = plan.config.record_positions
        self._rngs = Generators(plan.seed)
        self._search = _open_search(plan, plan.task(ledger.judge, ledger.standing), self._rngs)

    @property
    def evaluations(self) -> int:
        """How many results have come in."""
        return self._standing.evaluations + self.pending.taken - self.pending.missing

    def ask(self, room: float) -> Trials | None:
        """Up to `room` trials to evaluate, within the budget. Their positions are not a copy."""
        pending = self.pending
        if room and pending.queued is None:
            self.prepare()
        allowed = self.rules.evaluations - self._standing.evaluations - pending.taken
        if self.stop is not None or pending.queued is None or not (room and allowed):
            return None
        self.consistent = False
        trials = pending.take(room if room < allowed else allowed)
        self.consistent = True
        return trials

    def prepare(self) -> None:
        """Have the search propose its next batch, unless one is pending, or else end the run."""
        pending, rules = self.pending, self.rules
        while self.stop is None and pending.queued is None and not pending.taken:
            self.consistent = False
            while pending.proposed >= rules.until:
                rules.next_stage()
            ending = rules.by_iterations(self.iterations, self._stall)
            points = self._search.ask() if ending is None else self._search.conclude()
            if points is not None:
                pending.add(points)
                if not len(points):
                    self.tell(pending.take(0).fail())
            elif rules.until < math.inf:
                rules.next_stage()
            else:
                self.stop = ending or stopping.FINISHED
            self.consistent = True

    def tell(self, trials: Trials) -> None:
        """Take the results of some of the trials that were asked for."""
        self.consistent = False
        if not self.pending.land(trials):
            self.consistent = True
            self._check_midway()
            return
        trials, ledger, search = self.pending.release(), self.ledger, self._search
        has_gained = ledger.add(trials)
        search.tell(trials)
        if search.iterations != self.iterations:
            self.iterations = search.iterations
            self._stall = 0 if has_gained else self._stall + 1
            ledger.add_row()
            if self._record_positions:
                ledger.add_frame(search.population(trials))
        elif has_gained:
            ledger.add_row()
        self._idle = 0 if trials.size else self._idle + 1
        self.consistent = True
        self.stop = self.rules.after_batch(self._standing, self._idle)
        if self._callback is not None:
            self._call_back()

    def _check_midway(self) -> None:
        # A good result ends a run only between batches, or the order of arrival would matter.
        if self.evaluations >= self.rules.evaluations:
            self.stop = self.rules.after_batch(self.whole_ledger().standing, 0)
        elif self.evaluations:
            self.stop = self.rules.by_clock()

    def _call_back(self) -> None:
        assert self._callback is not None
        ending = self.rules.by_iterations(self.iterations, self._stall)
        result = self.result(self.stop or ending)
        try:
            if self._callback(result):
                self.stop = self.stop or stopping.BY_CALLBACK
        except Exception as error:
            self.stop = stopping.FAILED
            failed = ObjectiveError(f"the callback failed: {summarise(error)}")
            failed.result = result
            raise failed from error

    def whole_ledger(self) -> Ledger:
        """The ledger as of now, the trials of an unfinished batch included."""
        return self.ledger.including(self.pending.landed())

    def result(self, stop: Stop | None = None) -> Result:
        ledger = self.whole_ledger()
        iterations = self.iterations if ledger is self.ledger else self._search.iterations
        stop = stop or self.stop or stopping.RUNNING
        remark = self._search.remark(self.evaluations)
        return ledger.result(max(iterations, 0), stop, remark)

    def close(self) -> None:
        self._search.close()

    def save(self) -> Saved:
        return {
            "ledger": self.ledger.save(),
            "pending": self.pending.save(),
            "search": self._search.save(),
            "generators": self._rngs.save(),
            "iterations": self.iterations,
            "stall": self._stall,
            "idle": self._idle,
            "seconds": perf_counter() - self.rules.started,
            "stopped_by_callback": self.stop is stopping.BY_CALLBACK,
        }

    def load(self, saved: Saved) -> None:
        """Go on from a saved state, under limits that may have changed."""
        self.ledger.load(saved["ledger"])
        self.pending.load(saved["pending"])
        self._search.load(saved["search"])
        self._rngs.load(saved["generators"])
        self.iterations = saved["iterations"]
        self._stall, self._idle = saved["stall"], saved["idle"]
        self.rules.started -= saved["seconds"]
        if self.evaluations >= self.rules.failures:  # the cause may have been mended
            self.rules.failures += self.evaluations
        if self.pending.taken or self.pending.queued is not None or not self.evaluations:
            self._check_midway()
        else:
            self.stop = self.rules.after_batch(self._standing, self._idle)
            if self._callback is not None and saved["stopped_by_callback"]:
                self._call_back()


def _open_search(plan: Plan, task: Task, rngs: Generators) -> Search:
    own = task
    if plan.polish is not None and task.budget is not None:  # schedules end before the polish
        own = replace(task, budget=task.budget - plan.polish.reserve(task, task.budget))
    main = (
        PluginSearch(plan.searcher, own, rngs["searcher"], x0_first=True)
        if isinstance(plan.searcher, Searcher)
        else SwarmSearch(plan.searcher, own, rngs)
    )
    return main if plan.polish is None else Sequence(main, plan.polish, task, rngs["polish"])
