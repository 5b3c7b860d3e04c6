"""The *engine* is one run, as ask and tell. It knows no algorithm, and evaluates nothing.

It numbers the points that its search proposes, hands them out within the budget, and takes their
results in any pieces and any order. A whole batch goes to the ledger and then to the search, and
the stopping rules are checked. So the order in which results arrive changes nothing.

A caller may also ask for more before a batch is whole. Batches then *overlap*, and each result is
passed on as it lands.
"""

from __future__ import annotations

import math
from time import perf_counter

import numpy as np

from psokit.arrays import Floats, Mask, Saved
from psokit.config.plan import Plan
from psokit.engine import stopping
from psokit.engine.account import Account
from psokit.engine.assembly import Start, open_search
from psokit.engine.generators import Generators
from psokit.engine.ledger import Ledger
from psokit.engine.pending import Pending
from psokit.engine.result import Result
from psokit.engine.stopping import Stop
from psokit.engine.swarm_search import SwarmSearch
from psokit.errors import ObjectiveError, summarise
from psokit.problem.arguments import BareCall
from psokit.problem.trials import Trials
from psokit.swarm.kernels import Sprint


class Engine:
    def __init__(self, plan: Plan, start: Start | None = None) -> None:
        self.plan, self.start = plan, start
        self.ledger = ledger = Ledger(plan.config, plan.space, plan.trial_log_size())
        self.pending = Pending(ledger.judge)
        self.rules = stopping.Rules(plan, ledger.standing)
        self.stop: Stop | None = None
        """Why the run has ended, once it has."""
        self.consistent = True
        """False while the state is changing, and so is not fit to be saved."""
        self.iterations = -1  # those whose results are in, not counting the start

        self._standing = ledger.standing
        self._has_gained = False  # in this iteration
        self._stall = 0
        self._idle = 0  # iterations in a row with nothing to evaluate
        self._callback = plan.config.callback
        self._record_positions = plan.config.record_positions
        self._rngs = Generators(plan.seed)
        self._search = open_search(plan, ledger, self._rngs, start)
        self.pending.proposed = self._standing.evaluations
        self.remark = ""
        """A sentence for the message, which a checkpoint does not carry on."""
        if self._standing.best.position is not None:  # a known point may be all that is wanted
            self.stop = self.rules.after_batch(self._standing, 0)

    @property
    def evaluations(self) -> int:
        """How many results have come in."""
        return self._standing.evaluations + self.pending.taken - self.pending.missing

    def ask(self, room: float) -> Trials | None:
        """Up to `room` trials to evaluate, within the budget. Their positions are not a copy."""
        pending = self.pending
        allowed = self.rules.evaluations - self._standing.evaluations - pending.taken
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
            self.consistent = pending.overlaps = False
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

    def _propose_more(self) -> None:
        """Have the search propose points although earlier ones are still out, if it can."""
        pending, rules = self.pending, self.rules
        self._overlap()
        while pending.proposed >= rules.until:
            rules.next_stage()
        for _ in range(stopping.IDLE_LIMIT):
            if self.stop or rules.by_iterations(self._search.iterations, self._stall):
                return
            self.consistent = False
            self._standing.awaited = pending.taken
            points = self._search.ask_more()
            self._standing.awaited = 0
            if points is not None and len(points):
                pending.add(points)
            self.consistent = True
            if points is None or len(points):
                return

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
            self._search.abandon(queued.fail())
        self._learn(self.pending.number(trials), are_given=True)

    def take_queued(self, position: Floats) -> Trials | None:
        """Hand out the trial at this point, if it has been proposed and is not yet out."""
        keys, queued = self.plan.space.keys, self.pending.queued
        proposed, (key,) = [] if queued is None else keys(queued.position), keys(position)
        return self.pending.take_row(proposed.index(key)) if key in proposed else None

    def abandon(self, trials: Trials) -> None:
        """Give up trials that are out. They use no budget."""
        self._overlap()
        self.pending.land(trials.fail())
        self._search.abandon(self.pending.release())

    def _learn(self, trials: Trials, are_given: bool = False) -> None:
        ledger, search = self.ledger, self._search
        self.consistent = False
        has_gained = ledger.add(trials, are_given)
        search.hear(trials) if self.pending.overlaps else search.tell(trials)
        if search.iterations != self.iterations:
            self.iterations = search.iterations
            self._stall = 0 if has_gained or self._has_gained else self._stall + 1
            self._has_gained = False
            ledger.add_row()
            if self._record_positions:
                ledger.add_frame(search.population(trials))
        elif has_gained:
            self._has_gained = True
            ledger.add_row()
        self._idle = 0 if trials.size else self._idle + 1
        self.consistent = True
        self.stop = self.rules.after_batch(self._standing, self._idle) or self.stop
        if self._callback is not None:
            self._call_back()

    def sprint(self, call: BareCall, most: int, is_due: Mask) -> Sprint | None:
        """Have the backend make up to so many whole iterations, if it can."""
        search, rules, pending = self._search, self.rules, self.pending
        is_idle = self.stop is None and pending.queued is None and not pending.taken
        if not (is_idle and isinstance(search, SwarmSearch) and (flight := search.sprinter(call))):
            return None
        swarm, (unseen, keeps) = flight.swarm, self.ledger.room_for_sprint()
        room = min(
            unseen, rules.evaluations - self._standing.evaluations, rules.until - pending.proposed
        )
        most = int(min(most, room // swarm.particles, rules.iterations - self.iterations))
        if most < 1 or self._stall >= rules.stall:
            return None
        sprint = Sprint(
            records=np.empty(most),
            values=np.empty((most if keeps else 1, swarm.particles)),
            positions=np.empty((most * keeps, *swarm.position.shape)),
            leader=swarm.leader,
            best_position=swarm.best_position[swarm.leader][None].copy(),
            target=rules.target,
            stall=self._stall,
            patience=int(min(rules.stall, 2**62)),
            is_due=is_due,
        )
        self.consistent, started = False, perf_counter()
        search.sprint(sprint)
        if sprint.done:
            self.ledger.add_sprint(sprint, pending.proposed, perf_counter() - started)
            pending.proposed += sprint.done * swarm.particles
            self.iterations, self._stall = search.iterations, swarm.stall
            self.stop = rules.after_batch(self._standing, 0)
        self.consistent = True
        return sprint

    def _check_midway(self) -> None:
        # A good result ends a run only between batches, or the order of arrival would matter.
        if self.evaluations >= self.rules.evaluations:
            self.stop = self.rules.after_batch(self.whole_ledger().standing, 0)
        else:
            self.check_clock()

    def check_clock(self, needs_result: bool = True) -> None:
        if self.evaluations or not needs_result:
            self.stop = self.stop or self.rules.by_clock()

    def _call_back(self) -> None:
        assert self._callback is not None
        stop = self.stop or self.rules.by_iterations(self.iterations, self._stall)
        result = self.account(stop).deferred()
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
        return self.account(stop).result()

    def account(self, stop: Stop | None = None) -> Account:
        ledger = self.whole_ledger()
        iterations = self.iterations if ledger is self.ledger else self._search.iterations
        return ledger.account(
            max(iterations, 0), stop or self.stop or stopping.RUNNING, self._remark()
        )

    def _remark(self) -> str:
        remarks = self._search.remark(self.evaluations), self.start.remark if self.start else ""
        return " ".join(filter(None, (*remarks, *self._standing.notes, self.remark)))

    def close(self) -> None:
        self._search.close()

    def save(self) -> Saved:
        return {
            "start": self.start and self.start.save(),
            "ledger": self.ledger.save(),
            "pending": self.pending.save(),
            "search": self._search.save(),
            "generators": self._rngs.save(),
            "iterations": self.iterations,
            "has_gained": self._has_gained,
            "stall": self._stall,
            "idle": self._idle,
            "seconds": perf_counter() - self.rules.started,
            "stop": self.stop and vars(self.stop),
            "remark": self._remark(),
        }

    @classmethod
    def resumed(cls, plan: Plan, saved: Saved) -> Engine:
        """Go on from a saved state, under limits that may have changed."""
        engine = cls(plan, saved["start"] and Start(**saved["start"]))
        cls._load(engine, saved)
        return engine

    def _load(self, saved: Saved) -> None:
        self.ledger.load(saved["ledger"])
        self.pending.load(saved["pending"])
        self._search.load(saved["search"])
        self._rngs.load(saved["generators"])
        self.iterations, self._has_gained = saved["iterations"], saved["has_gained"]
        self._stall, self._idle = saved["stall"], saved["idle"]
        self.rules.started -= saved["seconds"]
        if self.evaluations >= self.rules.failures:  # the cause may have been mended
            self.rules.failures += self.evaluations
        if self.pending.landed() is not None or self._standing.best.position is None:
            self._check_midway()
        else:
            self.stop = self.rules.after_batch(self._standing, self._idle)
            if self._callback is not None and saved["stop"] == vars(stopping.BY_CALLBACK):
                self._call_back()
