"""The *ledger* is a run's own record, apart from any search: counts, best, history and trials."""

from __future__ import annotations

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from psokit.arrays import Floats, Saved
from psokit.config.assembly import Start
from psokit.config.model import Config
from psokit.engine.front import Front
from psokit.engine.history import History, HistoryLog
from psokit.engine.snapshot import Snapshot
from psokit.engine.stopping import Stop
from psokit.engine.trial_log import Members, TrialLog
from psokit.problem.feasibility import Feasibility
from psokit.problem.gaps import Gaps
from psokit.problem.judge import Judge
from psokit.problem.space import Space
from psokit.problem.trials import Trials
from psokit.search.compiled import CompiledIterations
from psokit.search.protocol import Report
from psokit.search.status import Best

FAILURES_KEPT = 5


class Ledger:
    def __init__(self, config: Config, space: Space, size: tuple[int, bool, bool]) -> None:
        """`size` is as `Plan.trial_log_size` gives it."""
        self._config, self._space = config, space
        self.judge = Judge(config.signs, config.constraints, space.has_decimal_steps)
        self._log = TrialLog(config, 8 * (space.dimensions + 3 + self.judge.count), *size)
        self._gaps = Gaps() if config.residuals else None
        self.is_revised = False
        """Whether results that a search has been told have changed since."""
        self._unlogged: Trials | None = None
        self.given_ids = 0
        """Trials with lower ids are at points that the user gave."""
        self.evaluations = self.failures = 0
        self.edits = 0
        """How often the results from before have gone stale."""
        self.members = Members()
        self.origin: object = None
        """What the tables of its results are to say of the objective that made them."""
        self._clear()

    def _clear(self) -> None:
        """Forget all that follows from the results."""
        self.best = Best()
        self._front: Front | None = None
        self._given: Trials | None = None  # all so far, while the constraints' units await others
        self._failures: list[tuple[Floats, str]] = []
        self._witnesses: list[Trials] = []  # an early trial and a later one, to check a resume by
        self._next_witness = 0
        self._history = HistoryLog()
        if self.judge.count > 1:
            self._front = Front(self._space, self.judge, watches=self._config.stall is not None)
            self.best = Best(value=np.full(self.judge.count, np.nan))

    def begin(self, x0: Floats | None, start: Start | None) -> Start | None:
        """Enter earlier results. Returns the start with all that a search may take as known."""
        given = (x0,) if start is None else (start.checks, start.x0, start.untried)
        self.given_ids = sum(len(each) for each in given if each is not None)
        if start is None:
            return None
        for trials in filter(None, (start.known, start.checks)):
            self.judge.expect(trials.values, trials.judge.widths or (), trials.judge.outcome_names)
            trials.judge = self.judge
        if start.outside is not None:
            start.outside.judge = self.judge
        parts = [Trials.none(self._space.dimensions, self.judge)]
        if known := start.known:
            self.add_known(known)
            # The cause of a failure may have been mended, so the search is free to try again.
            parts.append(known[~np.isin(known.ids, list(known.causes))])
        if start.checks:
            self.add(start.checks.as_given())
            parts.append(start.checks)
        self.edits += start.is_edited
        return replace(start, known=Trials.join(parts))

    def add(self, trials: Trials) -> bool:
        """Count a batch. Returns whether it holds a new best, or widens the front."""
        if not trials.size:
            return False
        if self._gaps is not None:
            self._leave_out_gaps(self._gaps, trials)
        self.evaluations += trials.size
        if self.evaluations >= self._next_witness:
            self._add_witness(trials)
        if trials.causes:
            self._add_failures(trials)
        return self.add_known(trials, trials.source == "given")

    def _leave_out_gaps(self, earlier: Gaps, trials: Trials) -> None:
        self._gaps = gaps = earlier.after(trials)
        if gaps is earlier or not gaps.refutes(earlier):
            return
        if self._unlogged is not None:
            self.best = Best()
            return
        old = self.logged()
        old.void(old.ids >= 0)
        self.revise(old)

    def logged(self) -> Trials:
        """A copy of every trial that is kept, in the order of their arrival."""
        return Trials.join(
            [self._log.whole(self._space, self.judge), *filter(None, [self._unlogged])]
        )

    def revise(self, trials: Trials) -> None:
        """Enter the `logged` trials anew, with results that have changed."""
        counts, total = self._history.numbers[::3], self.evaluations
        gaps, self._gaps, self.evaluations, self.failures = self._gaps, None, 0, 0
        self._log.clear()
        self._clear()
        if known := trials[trials.ids < 0]:
            self.add_known(known)
        own = trials[trials.ids >= 0]
        for count in map(int, counts):
            self.add(own[self.evaluations : count])
            self.evaluations = count
            self.add_row(None)
        self.add(own[self.evaluations :])
        self._gaps, self.evaluations, self.is_revised = gaps, total, True

    @property
    def keeps_trials(self) -> bool:
        return self._log.why_not is None

    def add_compiled(self, made: CompiledIterations, first_id: int, seconds: float) -> int:
        """Returns how many evaluations they were."""
        size, done = made.values.shape[1], made.done
        if len(made.positions):
            trials = Trials(first_id, np.concatenate(made.positions[:done]), self.judge)
            trials.values = made.values[:done].reshape(-1, 1)
            trials.seconds = seconds / (done * size)
            self._log.add(trials, batches=done)
        rows = np.zeros((done, 3))
        rows[:, 0] = self.evaluations + size * np.arange(1, done + 1)
        rows[:, 1] = self.judge.sign * made.records[:done]
        self._history.numbers.frombytes(rows.tobytes())
        self.evaluations += done * size
        if (cost := made.records.item(done - 1)) < self.best.key[1]:
            self.best = Best((0.0, cost), self.judge.sign * cost, made.bests[made.leader].copy())
        if made.latest is not None and self.evaluations >= self._next_witness:
            self._add_witness(made.latest)
        return int(done * size)

    def add_known(self, trials: Trials, are_given: bool = True) -> bool:
        """Take trials without counting them."""
        if self._log.why_not is None and self._unlogged is None:
            self._log.add(trials)
        has_gained = self._keep_best(trials, are_given)
        if self._front is None or self._unlogged is not None:
            return has_gained
        has_widened = self._front.add(trials, self.evaluations)
        return has_widened if self.best.key[0] == 0 else has_gained

    def _keep_best(self, trials: Trials, are_given: bool) -> bool:
        best, feasibility = self.best, self.judge.feasibility
        if trials.constraints is None or feasibility is None:
            row = trials.cheapest()
            if trials.least >= best.key[1] and best.position is not None:
                return False
        else:
            if feasibility.scale is None or self._given is not None:
                trials, best = self._calibrate(feasibility, trials, are_given), Best()
            row, key = trials.first()
            if key >= best.key and best.position is not None:
                return False
        self.best = Best.of(trials, row)
        return True

    def _calibrate(self, feasibility: Feasibility, trials: Trials, are_given: bool) -> Trials:
        """Take the constraints' units from the first results. Returns all that are to be judged.

        Points that the user gave tend to meet an equality, and say little about its size. So they
        set the units only until the search has points of its own.
        """
        earlier, self._given = self._given, None
        whole = trials.copy() if earlier is None else Trials.join([earlier, trials])
        usable = trials[trials.cost < np.inf]
        if feasibility.equality.any() and (are_given or trials.ids.max() < self.given_ids):
            self._given = whole
            sizes = feasibility.sizes_of_given(whole.excess)
        elif earlier is None:
            sizes = feasibility.typical_sizes(usable.excess)
        else:
            extent = (np.ptp(usable.position, axis=0) / self._space.span).max(initial=0.0)
            sizes = feasibility.sizes_after_given(earlier.excess, usable.excess, extent)
        feasibility.calibrate(sizes)
        return whole

    def _add_witness(self, trials: Trials) -> None:
        # The worst, since a change of scale does not show at an optimum of zero.
        usable = np.flatnonzero(np.isfinite(trials.cost))
        if usable.size:
            rows = usable[trials.cost[usable].argsort()[[-1, usable.size // 2]]]
            self._witnesses = [self._witnesses[0] if self._witnesses else trials[rows[:1]]]
            self._witnesses.append(trials[rows[1:]])
            self._next_witness = 8 * self.evaluations

    def witnesses(self) -> Trials | None:
        """The best trial, a poor one and last an ordinary one; None if none is usable."""
        best = self.best
        if best.position is None or best.key[1] == math.inf:
            return None
        return Trials.join([best.as_trials(self.judge), *self._witnesses])

    def _add_failures(self, trials: Trials) -> None:
        self.failures += len(trials.causes)
        for key in sorted(trials.causes)[: FAILURES_KEPT - len(self._failures)]:
            position = trials.position[trials.ids == key][0]
            self._failures = [*self._failures, (position, trials.causes[key])]

    def add_row(self, answer: Trials | None) -> None:
        self._history.numbers.fromlist(self._row(answer))

    def _row(self, answer: Trials | None) -> list[float]:
        """For a front, the value is the volume of a search's own, if it has one."""
        best = Best.of(answer, 0) if answer else self.best
        if self._front is None:
            return [self.evaluations, best.value, best.excess]
        return [self.evaluations, self._front.volume_of(answer) if answer else 0.0, best.excess]

    def add_frame(self, positions: Floats) -> None:
        self._history.frames.append((len(self._history.numbers) // 3 - 1, positions.copy()))

    def including(self, trials: Trials | None) -> Ledger:
        """A ledger that also counts the trials of an unfinished batch. This one is unchanged."""
        if trials is None:
            return self
        twin = copy(self)
        twin.judge = self.judge.copy()
        trials = twin._unlogged = trials.copy()  # noqa: SLF001
        trials.judge = twin.judge
        twin.add(trials)
        return twin

    def snapshot(
        self,
        iterations: int,
        stop: Stop,
        answer: Trials | None,
        report: Report,
        preset: str | None,
        members: Sequence[str],
    ) -> Snapshot:
        space, judge, log, unlogged = self._space, self.judge, self._history, self._unlogged
        best = Best.of(answer, 0) if answer else self.best
        front = self._front.so_far(self.evaluations, judge, unlogged) if self._front else None
        if front is not None and answer:
            front = front.estimated(answer, report.error)
        is_logged = self.evaluations <= (log.numbers[-3] if log.numbers else 0)
        history = History(log, () if is_logged else self._row(answer), front)
        trials = self._log.so_far(space, judge, unlogged, self.members, members)
        report = report.adding(self._gaps.remark) if self._gaps else report
        counts = self.evaluations, iterations, self.failures, self._failures
        parts = self._config, space, judge, *counts, history, trials, front
        return Snapshot(*parts, best, answer is not None, stop, report, preset, self.origin)

    def save(self) -> Saved:
        return {
            "judge": self.judge.save(),
            "evaluations": self.evaluations,
            "best": self.best.save(),
            "edits": self.edits,
            "members": self.members.save(),
            "trials": self._log.save(self.judge),
            "given": self._given and self._given.save(),
            "given_ids": self.given_ids,
            "witnesses": [witness.save() for witness in self._witnesses],
            "failure_count": self.failures,
            "failures": self._failures,
            "gaps": self._gaps and self._gaps.places,
            "front": self._front and self._front.save(),
        } | self._history.save()

    def load(self, saved: Saved) -> None:
        self.judge.load(saved["judge"])
        self.evaluations = saved["evaluations"]
        self.best = Best.load(saved["best"])
        self.edits = saved["edits"]
        self.members.load(saved["members"])
        self.failures = saved["failure_count"]
        self._failures = [(position, cause) for position, cause in saved["failures"]]
        self._log.load(saved["trials"], self.judge)
        self._witnesses = [Trials.load(witness, self.judge) for witness in saved["witnesses"]]
        self._given = saved["given"] and Trials.load(saved["given"], self.judge)
        self.given_ids = saved["given_ids"]
        self._next_witness = 8 * self.evaluations if self._witnesses else 0
        self._history.load(saved)
        if saved.get("gaps") is not None:
            self._gaps = Gaps(saved["gaps"])
        elif self._gaps and self.best.key[1] < math.inf:
            self._gaps = Gaps(np.empty(0, dtype=bool))
        if self._front is not None:
            self._front.load(saved["front"])
