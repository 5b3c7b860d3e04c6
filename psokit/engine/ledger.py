"""The *ledger* is a run's own account, apart from any search: counts, best, history and trials."""

from __future__ import annotations

import math
from copy import copy

import numpy as np

from psokit.arrays import Floats, Saved
from psokit.config.model import Config
from psokit.engine.account import Account
from psokit.engine.front import Front
from psokit.engine.history import History, HistoryLog
from psokit.engine.stopping import Stop
from psokit.engine.trial_log import TrialLog
from psokit.problem.feasibility import Feasibility
from psokit.problem.judge import Judge
from psokit.problem.space import Space
from psokit.problem.trials import Trials
from psokit.problem.uncertainty import Uncertainty
from psokit.search.task import Best, Standing
from psokit.swarm.kernels import Sprint

FAILURES_KEPT = 5


class Ledger:
    def __init__(self, config: Config, space: Space, size: tuple[int, bool, bool]) -> None:
        """`size` is as `Plan.trial_log_size` gives it."""
        self._config, self._space = config, space
        self.judge = Judge(config.signs, config.constraints)
        self._log = TrialLog(config, 8 * (space.dimensions + 3 + self.judge.count), *size)
        self._unlogged: Trials | None = None
        self.given_ids = 0
        """Trials with lower ids are at points that the user gave."""
        self._given: Trials | None = None  # all so far, while the constraints' units await others
        self.standing = Standing(noise=0.0 if config.noisy is True else None)
        self._failures: list[tuple[Floats, str]] = []
        self._witnesses: list[Trials] = []  # an early trial and a later one, to check a resume by
        self._next_witness = 0
        self._history = HistoryLog()
        self.origin: object = None
        """What the tables of its results are to say of the objective that made them."""
        self._front = None
        if self.judge.count > 1:
            self._front = Front(space, self.judge, watches=config.stall is not None)
            self.standing.best.value = np.full(self.judge.count, np.nan)

    def add(self, trials: Trials, are_given: bool = False) -> bool:
        """Count a batch. Returns whether it holds a new best, or widens the front."""
        standing = self.standing
        if not trials.size:
            return False
        standing.evaluations += trials.size
        if standing.evaluations >= self._next_witness:
            self._add_witness(trials)
        if trials.causes:
            self._add_failures(trials)
        return self.add_known(trials, are_given)

    def room_for_sprint(self) -> tuple[int, bool]:
        """The evaluations that it need not see one by one, and whether it wants their trials."""
        return self._next_witness - self.standing.evaluations - 1, self._log.why_not is None

    def add_sprint(self, sprint: Sprint, first_id: int, seconds: float) -> None:
        standing, size, done = self.standing, sprint.values.shape[1], sprint.done
        if len(sprint.positions):
            trials = Trials(first_id, np.concatenate(sprint.positions[:done]), self.judge)
            trials.values, trials.seconds = (
                sprint.values[:done].reshape(-1, 1),
                seconds / (done * size),
            )
            self._log.add(trials, batches=done)
        rows = np.zeros((done, 3))
        rows[:, 0] = standing.evaluations + size * np.arange(1, done + 1)
        rows[:, 1] = self.judge.sign * sprint.records[:done]
        self._history.numbers.frombytes(rows.tobytes())
        standing.evaluations += done * size
        if (cost := sprint.records.item(done - 1)) < standing.best.key[1]:
            standing.best = Best((0.0, cost), self.judge.sign * cost, sprint.best_position[0])

    def add_known(self, trials: Trials, are_given: bool = True) -> bool:
        """Take trials without counting them."""
        self.standing.was_given = are_given
        if self._log.why_not is None and self._unlogged is None:
            self._log.add(trials)
        has_gained = self._keep_best(trials, are_given)
        if self._front is None or self._unlogged is not None:
            return has_gained
        has_widened = self._front.add(trials, self.standing.evaluations)
        return has_widened if self.standing.best.key[0] == 0 else has_gained

    def _keep_best(self, trials: Trials, are_given: bool) -> bool:
        best, feasibility = self.standing.best, self.judge.feasibility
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
        self.standing.best = Best.of(trials, row)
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
            self._next_witness = 8 * self.standing.evaluations

    def witnesses(self) -> Trials | None:
        """The best trial, a poor one and last an ordinary one; None if none is usable."""
        best = self.standing.best
        if best.position is None or best.key[1] == math.inf:
            return None
        return Trials.join([best.as_trials(self.judge), *self._witnesses])

    def _add_failures(self, trials: Trials) -> None:
        self.standing.failures += len(trials.causes)
        for key in sorted(trials.causes)[: FAILURES_KEPT - len(self._failures)]:
            position = trials.position[trials.ids == key][0]
            self._failures = [*self._failures, (position, trials.causes[key])]

    def add_row(self) -> None:
        self._history.numbers.fromlist(self._row())

    def _row(self) -> list[float]:
        standing = self.standing
        best = standing.answer
        return [standing.evaluations, 0.0 if self._front else best.value, best.excess]

    def add_frame(self, positions: Floats) -> None:
        self._history.frames.append((len(self._history.numbers) // 3 - 1, positions.copy()))

    def including(self, trials: Trials | None) -> Ledger:
        """A ledger that also counts the trials of an unfinished batch. This one is unchanged."""
        if trials is None:
            return self
        twin = copy(self)
        twin.standing, twin.judge = self.standing.copy(), self.judge.copy()
        trials = twin._unlogged = trials.copy()  # noqa: SLF001
        trials.judge = twin.judge
        twin.add(trials)
        return twin

    def account(self, iterations: int, stop: Stop, remark: str) -> Account:
        space, judge, standing, log = self._space, self.judge, self.standing.copy(), self._history
        front = None
        if self._front is not None:
            front = self._front.so_far(standing.evaluations, judge, self._unlogged)
        is_logged = standing.evaluations <= (log.numbers[-3] if log.numbers else 0)
        history = History(log, () if is_logged else self._row(), front)
        kept = self._failures, history, self._log.so_far(space, judge, self._unlogged), front
        state = iterations, stop, remark, self.origin
        return Account(self._config, space, judge, standing, *kept, *state)

    def save(self) -> Saved:
        estimate = self.standing.estimate
        return {
            "judge": self.judge.save(),
            "evaluations": self.standing.evaluations,
            "best": self.standing.best.save(),
            "noise": self.standing.noise,
            "edits": self.standing.edits,
            "notes": self.standing.notes,
            "estimate": estimate and estimate.save(),
            "trials": self._log.save(self.judge),
            "uncertainty": self.standing.uncertainty and vars(self.standing.uncertainty),
            "given": self._given and self._given.save(),
            "given_ids": self.given_ids,
            "witnesses": [witness.save() for witness in self._witnesses],
            "failure_count": self.standing.failures,
            "failures": self._failures,
            "front": self._front and self._front.save(),
        } | self._history.save()

    def load(self, saved: Saved) -> None:
        self.judge.load(saved["judge"])
        self.standing.evaluations = saved["evaluations"]
        self.standing.best = Best.load(saved["best"])
        self.standing.noise = saved["noise"]
        self.standing.edits, self.standing.notes = saved["edits"], tuple(saved["notes"])
        self.standing.estimate = saved["estimate"] and Best.load(saved["estimate"])
        self.standing.uncertainty = saved["uncertainty"] and Uncertainty(**saved["uncertainty"])
        self.standing.failures = saved["failure_count"]
        self._failures = [(position, cause) for position, cause in saved["failures"]]
        self._log.load(saved["trials"], self.judge)
        self._witnesses = [Trials.load(witness, self.judge) for witness in saved["witnesses"]]
        self._given = saved["given"] and Trials.load(saved["given"], self.judge)
        self.given_ids = saved["given_ids"]
        self._next_witness = 8 * self.standing.evaluations if self._witnesses else 0
        self._history.load(saved)
        if self._front is not None:
            self._front.load(saved["front"])
