"""Ask and tell: the engine, in the caller's own loop."""

from __future__ import annotations

import inspect
import math
import numbers
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from psokit.api.functions import minimize
from psokit.api.session import Session, holding
from psokit.arrays import Floats
from psokit.config.algorithm import Role
from psokit.config.model import Config, options_for
from psokit.engine.result import Result
from psokit.errors import ConfigError, ObjectiveError, PsokitError
from psokit.evaluation.evidence import Evidence
from psokit.evaluation.scoring import Scorer
from psokit.options.base import explained
from psokit.options.references import no_code
from psokit.options.user_modules import forget_files
from psokit.problem.given import encode, values_in
from psokit.problem.measured import place
from psokit.problem.trials import Results, Trials
from psokit.storage.checkpoint import read_checkpoint


@dataclass(frozen=True)
class Suggestion:
    """A point to evaluate, and the id to report its result under."""

    id: int
    x: Any


class Optimizer:
    """A search that the caller evaluates. It takes the options of `minimize` that still apply.

    while not optimizer.done:
        points = optimizer.ask()
        optimizer.tell([f(point) for point in points])

    Or take points one at a time with `suggest`, and report them in any order with `observe`.
    """

    __signature__ = inspect.Signature(
        [
            parameter
            for name, parameter in inspect.signature(minimize).parameters.items()
            if name not in options_for(Role.EVALUATION)
        ]
    )

    def __init__(self, space: Any, **options: Any) -> None:
        for key in options.keys() & options_for(Role.EVALUATION):
            raise ConfigError("under ask/tell, evaluating is up to you: use minimize", key)
        if callable(options.get("gradient")):
            raise ConfigError("under ask/tell, give True, and tell an Outcome with it", "gradient")
        forget_files()
        config = Config(space=space, **options)
        with holding(config.checkpoint):
            self._start(Session(config))

    def _start(self, session: Session) -> None:
        self._session, self._holds_back = session, False
        self._scorer = Scorer(session.plan, objective=False)
        evidence = Evidence(self._constraints_again, session.plan.space)
        self._engine = session.start(
            self._scorer, evidence if session.plan.config.constraints else None
        )
        self._engine.prepare()

    def _constraints_again(self, position: Floats) -> Trials:
        """Fresh constraint values at stored points. Only the caller could give fresh costs."""
        stored = self._session.engine.whole_ledger().witnesses()
        assert stored is not None
        nearest = np.abs(position[:, None] - stored.position).sum(axis=2).argmin(axis=1)
        trials, widths = stored[nearest], stored.judge.widths or ()
        if trials.constraints is not None:
            for index, own in enumerate(
                np.split(trials.constraints, np.cumsum(widths[:-1]), 1)[:-1]
            ):
                fresh = self._scorer.constraints_at(position, index)
                if fresh is not None:
                    own[:] = fresh if fresh.shape == own.shape else np.nan
        return trials

    def _read(self, position: Floats, costs: Any, gradients: bool = False) -> Results:
        try:
            given = list(costs) if isinstance(costs, Iterator) else costs
            return self._scorer.read_or_raise(position, given, gradients)
        except ObjectiveError as error:
            error.result = self._session.engine.result()
            raise

    def _keep(self, is_in_journal: bool = False) -> None:
        """Save at once, since the caller may never come back."""
        if not is_in_journal and self._session.journal is not None:
            self._session.journal.fall_behind()
        if self._session.path is not None and not self._holds_back:
            self._session.keep(self._session.path)

    def _take(self, room: float) -> Trials | None:
        trials, journal = self._engine.ask(room), self._session.journal
        if room and journal is not None:
            journal.asked(room, self._engine.pending.proposed)
        return trials

    def _give(self, trials: Trials, costs: Any) -> None:
        trials.fill(self._read(trials.position, costs, trials.gradients is not None))
        if self._session.journal is not None:
            self._session.journal.note(trials)
        self._engine.tell(trials)
        self._go_on(is_in_journal=True)

    @property
    def done(self) -> bool:
        """Whether a stopping rule has ended the run."""
        return self._engine.stop is not None

    def ask(self) -> Any:
        """The points to evaluate: a list of dicts, or an (n, d) array. It is never empty.

        Until they are told, asking again gives the same points.
        """
        engine = self._engine
        if (trials := engine.pending.out()) is None and (trials := self._take(math.inf)):
            self._keep(is_in_journal=True)
        if engine.stop is not None or trials is None:
            why = "" if engine.stop is None else engine.stop.message
            raise PsokitError(f"the run is done, so there is nothing to ask. {why}")
        return self._session.plan.space.points(trials.position)

    def tell(self, costs: Any) -> None:
        """Report a number or an `Outcome` for each asked point, in order; NaN if one failed."""
        if (trials := self._engine.pending.out()) is None:
            raise PsokitError("tell needs the points of an ask: call ask first")
        self._give(trials, costs)

    def _go_on(self, is_in_journal: bool = False) -> None:
        self._engine.prepare()  # only the search can say whether the run is done
        if self.done and not self._engine.pending.missing:
            self._engine.close()
        self._keep(is_in_journal)

    def suggest(self, n: int = 1) -> list[Suggestion]:
        """New points, however many are pending. There are fewer only near the end of the budget."""
        if not isinstance(n, numbers.Integral) or n < 0:
            raise ConfigError(f"should be a whole number, 0 or more (got {n!r})", "n")
        suggestions: list[Suggestion] = []
        while trials := self._take(int(n) - len(suggestions)):
            suggestions += self._as_suggestions(trials)
        self._keep(is_in_journal=True)
        return suggestions

    @property
    def pending(self) -> list[Suggestion]:
        """The points that have been suggested, and neither observed nor abandoned."""
        out = self._engine.pending.out()
        return [] if out is None else self._as_suggestions(out)

    def _as_suggestions(self, trials: Trials) -> list[Suggestion]:
        points = self._session.plan.space.points(trials.position)
        return list(map(Suggestion, trials.ids.tolist(), points))

    def observe(self, id: int, cost: Any) -> None:
        """Report a number or an `Outcome` for a suggested point; NaN if it failed."""
        self._give(self._pending_trial(id), [cost])

    def abandon(self, id: int) -> None:
        """Give up a suggested point. Its share of the budget is free again."""
        self._engine.abandon(self._pending_trial(id))
        self._go_on()

    def add(self, x: Any, cost: Any) -> int:
        """Report an experiment that was not suggested, and get its id. It counts as an evaluation.

        A measured value that is just outside the space is taken as the nearest one within it.
        """
        with explained(key="x"):
            position = self._measured(x)
        engine, results = self._engine, self._read(position, [cost])
        trial = Trials(0, position, engine.ledger.judge).fill(results)
        if queued := engine.take_queued(position):  # or it would still be suggested
            id = queued.ids.item()
            engine.tell(queued.fill(results))
        else:
            id = engine.pending.proposed
            engine.add(trial)
        self._go_on()
        return int(id)

    def _measured(self, x: Any) -> Floats:
        space = self._session.plan.space
        with suppress(ConfigError):  # `encode` takes further forms, and says what is wrong
            if not (points := place(space, [[value] for value in values_in(space, x)])).faults:
                self._scorer.meet_equalities(points)
                return points.position
        if len(position := encode(space, x)) != 1:
            raise ConfigError(f"expected one point (got {len(position)})")
        return position

    def correct(self, id: int, cost: Any) -> None:
        """Replace a result that was reported wrongly. The search learns from all results anew."""
        trials = self._engine.whole_ledger().logged()
        if not (trial := trials[trials.ids == id]):
            raise ConfigError(f"the table of trials has no point {id!r} with a result", "id")
        self._engine.correct(id, self._read(trial.position, [cost]))
        self._go_on()

    def _pending_trial(self, id: Any) -> Trials:
        pending = self._engine.pending
        is_number = isinstance(id, numbers.Real) and not isinstance(id, bool)
        if is_number and (trial := pending.find_out(id)):
            return trial
        is_queued = pending.queued is not None and is_number and id in pending.queued.ids
        if is_number and id in range(pending.proposed) and not is_queued:
            raise ConfigError(f"the point {id} has already been observed or abandoned", "id")
        waiting = reprlib.repr([point.id for point in self.pending])
        raise ConfigError(f"no point {id!r} has been suggested. Pending are: {waiting}", "id")

    @contextmanager
    def together(self) -> Iterator[None]:
        """Write the checkpoint once for all the calls in a block, and not at all if it raises."""
        self._holds_back = True
        try:
            yield
        finally:
            self._holds_back = False
        self._keep(is_in_journal=True)

    def result(self) -> Result:
        """The best so far. `success` is false until the run is done."""
        return self._engine.result()

    def save(self, path: str | Path) -> None:
        """Write a checkpoint, atomically. It may stand between an ask and its tell."""
        if not self._engine.consistent:
            raise PsokitError("an error broke off the last tell, so the state cannot be saved")
        self._session.save(Path(path))

    @classmethod
    def load(cls, path: str | Path, **options: Any) -> Self:
        """Continue from a saved optimizer. Keywords replace its options, and any budget its own.

        A file never supplies code, so give again any `constraints`, `callback`, `plugins` or
        strategy instances, and `space` if its choices are objects.
        """
        forget_files()
        stored = read_checkpoint(Path(path))
        left_out = {*options_for(Role.TRUSTED), "backend"}
        if options.keys() & options_for(Role.BUDGET):
            left_out |= {*options_for(Role.BUDGET)}
        saved = {key: value for key, value in stored.config.items() if key not in left_out}
        saved["gradient"] = stored.config.get("gradient") is True or None
        saved["preset"] = stored.earlier.preset["name"]
        offered = stored.earlier.preset["options"]  # the run may have gone without these
        optional = ("restart", "opening", "polish")
        saved |= {key: saved.get(key) or False for key in optional if offered.get(key)}
        config = Config(**saved | options)
        optimizer = cls.__new__(cls)
        with holding(config.checkpoint):
            with no_code(but=config.plugins):
                session = Session(config, stored)
            cls._start(optimizer, session)
        return optimizer
