"""The *ledger* is a run's own account, apart from any search: counts, best, history and trials."""

from __future__ import annotations

import math
from array import array
from copy import copy
from typing import Any

import numpy as np

from psokit.arrays import Floats, Saved
from psokit.config.model import Config
from psokit.engine.result import FailedPoint, Failures, History, Result
from psokit.engine.stopping import Stop
from psokit.engine.trial_log import TrialLog
from psokit.errors import counted, listed
from psokit.problem import comparing
from psokit.problem.columns import variable_names
from psokit.problem.feasibility import Feasibility
from psokit.problem.judge import Judge
from psokit.problem.space import Space
from psokit.problem.trials import Trials
from psokit.problem.uncertainty import Uncertainty
from psokit.search.task import Best, Standing

FAILURES_KEPT = 5


class Ledger:
    def __init__(self, config: Config, space: Space, size: tuple[int, bool, bool]) -> None:
        """`size` is as `Plan.trial_log_size` gives it."""
        self._config, self._space = config, space
        self.judge = Judge(1.0 if config.direction == "minimize" else -1.0, config.constraints)
        self._log = TrialLog(config, 8 * (space.dimensions + 4), *size)
        self._unlogged: Trials | None = None
        self.given_ids = 0
        """Trials with lower ids are at points that the user gave."""
        self._given: Trials | None = None  # all so far, while the constraints' units await others
        self.standing = Standing(noise=0.0 if config.noisy is True else None)
        self._failures: list[tuple[Floats, str]] = []
        self._witnesses: list[Trials] = []  # an early trial and a later one, to check a resume by
        self._next_witness = 0
        self._history = array("d")  # rows of evaluations, best value and its excess
        self._frames: list[tuple[int, Floats]] = []  # a row of the history, and positions

    def add(self, trials: Trials, are_given: bool = False) -> bool:
        """Count a batch. Returns whether it holds a new best."""
        standing = self.standing
        if not trials.size:
            return False
        standing.evaluations += trials.size
        if standing.evaluations >= self._next_witness:
            self._add_witness(trials)
        if trials.causes:
            self._add_failures(trials)
        return self.add_known(trials, are_given)

    def add_known(self, trials: Trials, are_given: bool = True) -> bool:
        """Take trials without counting them."""
        if self._log.why_not is None and self._unlogged is None:
            self._log.add(trials)
        best = self.standing.best
        if trials.constraints is None:
            row = trials.cheapest()
            value = trials.values.item(row)
            cost = self.judge.sign * value if value == value else math.inf
            if cost >= best.key[1] and best.position is not None:
                return False
            key = (0.0, cost) if cost < math.inf else comparing.WORST
            best = Best(key, value, trials.position[row].copy())
        else:
            feasibility = self.judge.feasibility
            assert feasibility is not None
            if feasibility.scale is None or self._given is not None:
                trials, best = self._calibrate(feasibility, trials, are_given), Best()
            excess = trials.excess
            row, key = comparing.first(trials.cost, feasibility.violation(excess, trials.cost))
            if key >= best.key and best.position is not None:
                return False
            best = Best(key, trials.values.item(row), trials.position[row].copy())
            assert trials.constraints is not None
            best.constraints = trials.constraints[row].copy()
            best.excess = float(feasibility.beyond_tolerance(excess[row]).max(initial=0.0))
        if trials.info is not None:
            best.info = trials.info[row]
        self.standing.best = best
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
        first = Trials(0, best.position[None], self.judge)
        first.values = np.array([[best.value]])
        first.constraints = None if best.constraints is None else best.constraints[None]
        return Trials.join([first, *self._witnesses])

    def _add_failures(self, trials: Trials) -> None:
        self.standing.failures += len(trials.causes)
        for key in sorted(trials.causes)[: FAILURES_KEPT - len(self._failures)]:
            position = trials.position[trials.ids == key][0]
            self._failures = [*self._failures, (position, trials.causes[key])]

    def add_row(self) -> None:
        standing = self.standing
        best = standing.estimate or standing.best
        self._history.fromlist([standing.evaluations, best.value, best.excess])

    def add_frame(self, positions: Floats) -> None:
        self._frames.append((len(self._history) // 3 - 1, positions.copy()))

    def including(self, trials: Trials | None) -> Ledger:
        """A ledger that also counts the trials of an unfinished batch. This one is unchanged."""
        if trials is None:
            return self
        twin = copy(self)
        twin.standing, twin.judge = copy(self.standing), self.judge.copy()
        twin._unlogged = trials  # noqa: SLF001
        twin.add(trials)
        return twin

    def result(self, iterations: int, stop: Stop, remark: str) -> Result:
        space, best, evaluations = self._space, self.standing.answer, self.standing.evaluations
        violation, cost = best.key
        usable = cost < math.inf
        feasible = violation == 0 if usable else not self.judge.has_constraints
        logged = self._history[-3] if self._history else 0
        last = (evaluations, best.value, best.excess) if evaluations > logged else ()
        examples = (FailedPoint(space.point(x), cause) for x, cause in self._failures)
        measured = self.standing.uncertainty
        if measured and not measured.holds_at(space, best.position, cost):  # type: ignore[arg-type]
            measured = None
        on_bounds = self._on_bounds(measured) if usable and stop.sound else ""
        values = [] if best.constraints is None or best.is_inferred else best.constraints.tolist()
        stderr, correlation, doubts = self._uncertainty(
            measured, usable and feasible and stop.sound
        )
        sentences = self._complaint(), stop.message, self._on_noise(), remark, on_bounds, doubts
        return Result(
            x=None if best.position is None else space.point(best.position),
            fun=best.value,
            fun_error=None if self.standing.noise is None else best.error,
            nfev=evaluations,
            nit=iterations,
            success=stop.sound and usable and feasible,
            message=" ".join(filter(None, sentences)),
            feasible=feasible,
            violation=best.excess if usable or feasible else math.inf,
            failures=Failures(self.standing.failures, tuple(examples)),
            history=History(self._history, last, self._frames),
            seed=self._config.seed or 0,
            config=self._config,
            constraints=dict(zip(self.judge.names, values, strict=True)) if values else {},
            info={key: value for key, value in (best.info or {}).items() if key[:1] != "_"},
            stderr=stderr,
            correlation=correlation,
            _trials=self._log.so_far(space, self.judge, self._unlogged),
        )

    def _on_noise(self) -> str:
        if self.standing.noise is None:
            return ""
        found = "Noise was found" if self._config.noisy == "auto" else "The objective is noisy"
        if (estimate := self.standing.estimate) is None:
            return f"{found}, and `fun` is a single lucky draw: the run ended too soon."
        return f"{found}, so `fun` is the mean of {estimate.draws:,} fresh evaluations at `x`."

    def _on_bounds(self, measured: Uncertainty | None) -> str:
        position = self.standing.answer.position
        if position is None or not (
            ends := self._space.on_bounds(position, measured.held if measured else None)
        ):
            return ""
        names = variable_names(self._space)
        return f"On a bound: {listed([f'{names[index]} ({side})' for index, side in ends])}."

    def _uncertainty(
        self, measured: Uncertainty | None, has_ended: bool
    ) -> tuple[Any, Floats | None, str]:
        """The standard errors and the correlations at the best point, and a remark on them."""
        space = self._space
        if measured is None:
            is_missed = self._config.residuals and has_ended and not space.levels.all()
            why = "It ended before standard errors could be measured."
            if self.standing.noise is not None:
                why = "Standard errors cannot be measured under noise."
            return None, None, why * is_missed
        return measured.shaped(space), measured.correlation.copy(), measured.remark

    def _complaint(self) -> str:
        standing = self.standing
        best, evaluations, failures = standing.answer, standing.evaluations, standing.failures
        violation, cost = best.key
        if failures and failures == evaluations:
            return f"All {evaluations:,} evaluations failed; the first: {self._failures[0][1]}."
        if cost == math.inf:
            return "No usable value was found: each was NaN or infinite." * bool(evaluations)
        feasibility = self.judge.feasibility
        if violation > 0 and feasibility is not None and best.constraints is not None:
            amounts = feasibility.beyond_tolerance(feasibility.excess(best.constraints))
            assert feasibility.scale is not None
            worst = int((amounts / feasibility.scale).argmax())
            how = f"off by {amounts[worst]:.3g}" if amounts[worst] < math.inf else "NaN or infinite"
            return f"No feasible point was found: {feasibility.labels[worst]} is {how}."
        return f"{counted(failures, 'evaluation')} failed." * bool(failures)

    def save(self) -> Saved:
        frames, estimate = self._frames, self.standing.estimate
        return {
            "judge": self.judge.save(),
            "evaluations": self.standing.evaluations,
            "best": self.standing.best.save(),
            "noise": self.standing.noise,
            "estimate": estimate and estimate.save(),
            "trials": self._log.save(self.judge),
            "uncertainty": self.standing.uncertainty and vars(self.standing.uncertainty),
            "given": self._given and self._given.save(),
            "given_ids": self.given_ids,
            "witnesses": [witness.save() for witness in self._witnesses],
            "failure_count": self.standing.failures,
            "failures": self._failures,
            "history": np.array(self._history),
            "frames": np.array([(row, len(frame)) for row, frame in frames], dtype=np.int64),
            "positions": np.concatenate([frame for _, frame in frames]) if frames else None,
        }

    def load(self, saved: Saved) -> None:
        self.judge.load(saved["judge"])
        self.standing.evaluations = saved["evaluations"]
        self.standing.best = Best.load(saved["best"])
        self.standing.noise = saved["noise"]
        self.standing.estimate = saved["estimate"] and Best.load(saved["estimate"])
        self.standing.uncertainty = saved["uncertainty"] and Uncertainty(**saved["uncertainty"])
        self.standing.failures = saved["failure_count"]
        self._failures = [(position, cause) for position, cause in saved["failures"]]
        self._log.load(saved["trials"], self.judge)
        self._witnesses = [Trials.load(witness, self.judge) for witness in saved["witnesses"]]
        self._given = saved["given"] and Trials.load(saved["given"], self.judge)
        self.given_ids = saved["given_ids"]
        self._next_witness = 8 * self.standing.evaluations if self._witnesses else 0
        self._history = array("d", saved["history"].tobytes())
        if saved["positions"] is not None:
            rows, sizes = saved["frames"].T
            frames = np.split(saved["positions"], sizes.cumsum()[:-1])
            self._frames = list(zip(rows.tolist(), frames, strict=True))
