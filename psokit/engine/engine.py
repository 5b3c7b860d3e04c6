"""The *engine* is one run, as ask and tell. It knows no algorithm, and evaluates nothing.

It numbers the trials that its search proposes, hands them out within the budget, and takes their
results in any pieces and any order. A whole batch goes to the ledger and then to the search, and
the stopping rules are checked. So the order in which results arrive changes nothing.

A caller may also ask for more before a batch is whole. Batches then *overlap*, and each result is
passed on as it lands.
"""

from __future__ import annotations

import math
from dataclasses import replace
from time import perf_counter

import numpy as np

from psokit.arrays import Floats, Mask, Saved
from psokit.config.assembly import Start, open_run
from psokit.config.plan import Plan, preset_that_ran
from psokit.engine import stopping
from psokit.engine.ledger import Ledger
from psokit.engine.pending import Pending
from psokit.engine.result import Result
from psokit.engine.snapshot import Snapshot, save_report
from psokit.engine.stopping import Stop
from psokit.errors import ObjectiveError, summarise
from psokit.problem.arguments import BareCall
from psokit.problem.trials import Results, Trials
from psokit.search.compiled import CompiledIterations, CompiledOrder
from psokit.search.findings import Findings
from psokit.search.protocol import Report, Search
from psokit.search.status import Best, Status, first_values


class Engine:
    def __init__(self, plan: Plan, start: Start | None = None, saved: Saved | None = None) -> None:
        """It goes on from a `saved` state, under limits that may have changed."""
        self.plan = plan
        self.ledger = ledger = Ledger(plan.config, plan.space, plan.trial_log_size())
        self.pending = Pending(ledger.judge)
        self._shown = first_values()  # a copy of the counts, so that no search can change them
        self.rules = stopping.Rules(plan, self._shown)
        self.stop: Stop | None = None
        """Why the run has ended, once it has."""
        self.consistent = True
        """False while the state is changing, and so cannot be saved."""
        self.iterations = -1  # those whose results are in, not counting the start
        self.remark = ""
        """A sentence for the message, which a checkpoint does not carry on."""

        self._has_gained = False  # in this iteration
        self._stall = 0
        self._idle = 0  # batches in a row with nothing to evaluate
        self._callback = plan.config.callback
        self._record_positions = plan.config.record_positions
        if saved is not None:
            ledger.load(saved["ledger"])
            start = saved["start"] and Start.load(saved["start"], ledger.judge)
        else:
            start = ledger.begin(plan.task.x0, start)
            self.pending.proposed = ledger.evaluations
        self.start = start
        self._show(ledger)
        self._search = open_run(plan, ledger.judge, Status(self._shown), start)
        self._shared = self._search.task.shared
        if saved is not None:
            self._load(saved)
        elif ledger.best.position is not None:  # a known point may be all that is wanted
            self._check_rules(ledger)

    @property
    def evaluations(self) -> int:
        """How many results have come in."""
        return self.ledger.evaluations + self.pending.taken - self.pending.missing

    def note(self, sentence: str) -> None:
        """Add a lasting sentence to the message."""
        self._shared.note(sentence)

    def distrust(self) -> None:
        """Let no result from before now stand in for a fresh one."""
        self.ledger.edits += 1
        self._shared.findings = Findings()
        self._show(self.ledger)

    def _show(self, ledger: Ledger) -> None:
        shown = self._shown
        shown["evaluations"], shown["best"] = ledger.evaluations, ledger.best
        shown["edits"] = ledger.edits

    def ask(self, room: float) -> Trials | None:
        """Up to `room` trials to evaluate, within the budget. Their positions are not a copy."""
        pending = self.pending
        allowed = self.rules.evaluations - self.ledger.evaluations - pending.taken
        if not room or allowed <= 0:
            return None
        if pending.queued is None:
            self._propose_more() if pending.taken else self.prepare()
        if self.stop is not None or pending.queued is None:
            return None
        self.consistent = False
        trials = pending.take(room if room < allowed else allowed)
        self.consistent = True
        return trials

    def prepare(self) -> None:
        """Have the search propose its next batch, unless one is pending, or else end the run."""
        pending, rules = self.pending, self.rules
        while self.stop is None and pending.queued is None and not pending.taken:
            pending.overlaps = False
            ending = rules.ending(pending.proposed, self.iterations, self._stall)
            self._shown["is_ending"] = ending is not None
            if (trials := self._propose()) is None:
                if rules.until < math.inf:
                    rules.next_stage()
                else:
                    self.stop = ending or stopping.FINISHED
            elif not trials.size:
                self._learn(Trials.none(self.plan.space.dimensions, self.ledger.judge))

    def _propose_more(self) -> None:
        """Have the search propose trials although earlier ones are still out, if it can."""
        pending = self.pending
        self._overlap()
        for _ in range(stopping.IDLE_LIMIT):
            if self.stop or self.rules.ending(
                pending.proposed, self._search.iterations, self._stall
            ):
                return
            self._shown.update(awaited=pending.taken, is_ending=False)
            trials = self._propose()
            self._shown["awaited"] = 0
            if trials is None or trials.size:
                return

    def _propose(self) -> Trials | None:
        self.consistent = False
        trials = self._search.ask(math.inf)
        if trials is not None and trials.size:
            self.ledger.members.add(self.pending.proposed, trials.raw_ids)
            self.pending.add(trials)
        self.consistent = True
        return trials

    def _overlap(self) -> None:
        """Stop waiting for a whole batch, and pass on what has landed of it."""
        self.pending.overlap()
        if self.pending.landed() is not None:
            self._learn(self.pending.release())

    def tell(self, trials: Trials) -> None:
        """Take the results of some of the trials that were asked for."""
        self.consistent = False
        if trials.residuals is not None:
            self.trim(trials)
        if self.pending.land(trials):
            self._learn(self.pending.release())
        else:
            self.consistent = True
            self._check_midway()

    def trim(self, trials: Trials) -> None:
        """Drop residuals that no search waits for, so that they never add up."""
        if not self._search.wants_residuals:
            trials.residuals = None

    def add(self, trials: Trials) -> None:
        """Take the results of points that nobody asked for."""
        self._overlap()
        if self._search.reconsiders and (queued := self.pending.withdraw()):
            self._give_up(queued)
        self.ledger.members.add(self.pending.proposed, 0)
        self._learn(self.pending.number(trials.as_given()))

    def take_queued(self, position: Floats) -> Trials | None:
        """Hand out the trial at this point, if it has been proposed and is not yet out."""
        keys, queued = self.plan.space.keys, self.pending.queued
        proposed, (key,) = [] if queued is None else keys(queued.position), keys(position)
        return self.pending.take_row(proposed.index(key)) if key in proposed else None

    def abandon(self, trials: Trials) -> None:
        """Give up trials that are out. They use no budget."""
        self._overlap()
        self.pending.land(trials.fail())
        self._give_up(self.pending.release())

    def correct(self, id: int, results: Results) -> None:
        """Replace the results of a trial in the ledger's log."""
        self._overlap()
        self.consistent, trials = False, self.ledger.logged()
        rows = trials.ids == id
        trials.put(rows, trials[rows].fill(results), slice(1))
        trials.causes = {key: cause for key, cause in trials.causes.items() if key != id}
        if results.info is not None:
            trials.info = np.where(rows, results.info, np.asarray(trials.info))
        self.ledger.revise(trials)
        self._search_anew("the corrected results")
        self.stop, self.consistent = None, True
        self._check_rules(self.ledger)

    def _search_anew(self, source: str) -> Search:
        """A search cannot unlearn a result, so a new one takes over all that the ledger holds."""
        ledger, old = self.ledger, self._search
        self._show(ledger)
        known = ledger.logged()
        earlier = {"iterations": self.iterations, "evaluations": -1, "source": source}
        self.start = replace(
            self.start or Start(None, "", None),
            x0=known.position[known.order[:1]] if ledger.best.key[1] < math.inf else None,
            known=known,
            untried=None,
            earlier=earlier | {"noise": None, "answer": None},
        )
        old.close()
        self.pending.disown()
        self._shared.findings = Findings()
        status, ledger.is_revised, self._shared.swarms = Status(self._shown), False, 0
        self._search = open_run(self.plan, ledger.judge, status, self.start, self._shared)
        return self._search

    def _give_up(self, trials: Trials) -> None:
        trials.fail().source = "abandoned"
        for part in self.pending.routed(trials):
            self._search.tell(part)

    def _learn(self, trials: Trials) -> None:
        ledger, search = self.ledger, self._search
        self.consistent = False
        has_gained = ledger.add(trials)
        self._shown["evaluations"], self._shown["best"] = ledger.evaluations, ledger.best
        if ledger.is_revised:
            search = self._search_anew("the results that had every residual")
        elif self.pending.overlaps:
            for part in self.pending.routed(trials):
                search.tell(part)
        elif trials.size:
            search.tell(trials.renumber(self.pending.batch_ids))
        if (iterations := search.iterations) > self.rules.iterations:  # a last batch may be long
            iterations = max(int(self.rules.iterations), self.iterations)
        if iterations != self.iterations:
            self.iterations = iterations
            self._stall = 0 if has_gained or self._has_gained else self._stall + 1
            self._has_gained = False
            ledger.add_row(search.answer)
            if self._record_positions:
                ledger.add_frame(search.population(trials))
        elif has_gained:
            self._has_gained = True
            ledger.add_row(search.answer)
        self._idle = 0 if trials.size else self._idle + 1
        self.consistent = True
        self.stop = self.rules.after_batch(ledger, self._idle, search) or self.stop
        if self._callback is not None:
            self._call_back()

    def _check_rules(self, ledger: Ledger) -> None:
        self.stop = self.rules.after_batch(ledger, self._idle, self._search) or self.stop

    def run_compiled(self, call: BareCall, most: int, is_due: Mask) -> CompiledIterations | None:
        """Have the backend make up to so many whole iterations, if it can."""
        rules, pending, ledger = self.rules, self.pending, self.ledger
        if self.stop or pending.queued is not None or pending.taken or self._stall >= rules.stall:
            return None
        room = min(rules.evaluations - ledger.evaluations, rules.until - pending.proposed)
        limits = (
            min(most, rules.iterations - self.iterations),
            room,
            ledger.keeps_trials,
            rules.target,
        )
        order = CompiledOrder(call, *limits, self._stall, int(min(rules.stall, 2**62)), is_due)
        self.consistent, started = False, perf_counter()
        if (made := self._search.run_compiled(order)) and made.done:
            pending.proposed += ledger.add_compiled(
                made, pending.proposed, perf_counter() - started
            )
            self.iterations, self._stall = self._search.iterations, made.stall
            self._show(ledger)
            self._check_rules(ledger)
        self.consistent = True
        return made  # type: ignore[no-any-return]

    def _check_midway(self) -> None:
        # A good result ends a run only between batches, or the order of arrival would matter.
        if self.evaluations >= self.rules.evaluations:
            self._check_rules(self.whole_ledger())
        else:
            self.check_clock()

    def check_clock(self, needs_result: bool = True) -> None:
        if self.evaluations or not needs_result:
            self.stop = self.stop or self.rules.by_clock()

    def _call_back(self) -> None:
        assert self._callback is not None
        stop = self.stop or self.rules.by_iterations(self.iterations, self._stall)
        result = self.snapshot(stop).deferred()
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

    def answer(self) -> Best:
        own = self._search.answer
        return Best.of(own, 0) if own else self.whole_ledger().best

    def result(self, stop: Stop | None = None) -> Result:
        return self.snapshot(stop).result()

    def _findings(self, ledger: Ledger, stop: Stop) -> tuple[Trials | None, Report]:
        """The search's own answer and its report, as of this ledger."""
        search = self._search
        before = self._shown.copy()
        self._show(ledger)
        self._shown.update(awaited=self.pending.missing, is_ending=stop.sound)
        try:
            report, answer = search.report(), search.answer
        finally:
            self._shown.update(before)
        if any(
            notes := (self.start.remark if self.start else "", *self._shared.notes, self.remark)
        ):
            report = report.adding(" ".join(filter(None, notes)))
        return answer, report

    def snapshot(self, stop: Stop | None = None) -> Snapshot:
        ledger, search = self.whole_ledger(), self._search
        stop = stop or self.stop or stopping.RUNNING
        answer, report = self._findings(ledger, stop)
        iterations = max(self.iterations if ledger is self.ledger else search.iterations, 0)
        iterations = int(min(iterations, max(self.rules.iterations, self.iterations)))
        names = preset_that_ran(self.plan.preset), self._shared.members
        snapshot = ledger.snapshot(iterations, stop, answer, report, *names)
        snapshot.findings = self._shared.findings
        return snapshot

    def close(self) -> None:
        self._search.close()

    def save(self) -> Saved:
        return {
            "start": self.start and self.start.save(),
            "ledger": self.ledger.save(),
            "pending": self.pending.save(),
            "search": self._search.save(),
            "shared": self._shared.save(),
            "iterations": self.iterations,
            "has_gained": self._has_gained,
            "stall": self._stall,
            "idle": self._idle,
            "seconds": perf_counter() - self.rules.started,
            "stop": self.stop and vars(self.stop),
            "report": save_report(
                *self._findings(self.whole_ledger(), self.stop or stopping.RUNNING)
            ),
        }

    def _load(self, saved: Saved) -> None:
        ledger = self.ledger
        self.pending.load(saved["pending"])
        if saved["search"] is not None:
            self._search.load(saved["search"])
        self._shared.load(saved["shared"])
        self.iterations, self._has_gained = saved["iterations"], saved["has_gained"]
        self._stall, self._idle = saved["stall"], saved["idle"]
        self.rules.started -= saved["seconds"]
        was_stopped = saved["stop"] == vars(stopping.BY_CALLBACK)
        if saved["stop"] and not was_stopped and 0 < ledger.failures == ledger.evaluations:
            self.distrust()  # the cause may have been mended
        if self.evaluations >= self.rules.failures:
            self.rules.failures += self.evaluations
        if self.pending.landed() is not None or ledger.best.position is None:
            self._check_midway()
        else:
            self._check_rules(ledger)
            if self._callback is not None and was_stopped:
                self._call_back()
