"""Ask and tell: the engine, in the caller's own loop."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np

from psokit.api.functions import minimize
from psokit.api.session import Session, holding
from psokit.arrays import Floats
from psokit.config.model import Config, Role, options_for
from psokit.engine.result import Result
from psokit.errors import ConfigError, ObjectiveError, PsokitError
from psokit.evaluation.evidence import Evidence
from psokit.evaluation.scoring import ConstraintFailed, Scorer, as_failure
from psokit.options.references import no_code
from psokit.options.user_modules import forget_files
from psokit.problem.numbers import Unreadable
from psokit.problem.trials import Results, Trials
from psokit.storage.checkpoint import read_checkpoint


class Optimizer:
    """A search that the caller evaluates. It takes the options of `minimize` that still apply.

    while not optimizer.done:
        points = optimizer.ask()
        optimizer.tell([f(point) for point in points])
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
        forget_files()
        config = Config(space=space, **options)
        with holding(config.checkpoint):
            self._start(Session(config))

    def _start(self, session: Session) -> None:
        self._session = session
        self._scorer = Scorer(session.plan, objective=False)
        evidence = Evidence(self._constraints_again, session.plan.space)
        self._engine = session.start(evidence if session.plan.config.constraints else None)
        self._engine.prepare()

    def _constraints_again(self, position: Floats) -> Trials:
        """Fresh constraint values at stored points. Only the caller could give fresh costs."""
        stored = self._session.engine.whole_ledger().witnesses()
        assert stored is not None
        nearest = np.abs(position[:, None] - stored.position).sum(axis=2).argmin(axis=1)
        results = self._read(position, stored.values[nearest, 0])
        trials = stored[nearest]
        if results.constraints is not None and trials.constraints is not None:
            trials.constraints[:, : results.constraints.shape[1]] = results.constraints
        return trials

    def _read(self, position: Floats, costs: Any) -> Results:
        try:
            return self._scorer.read(
                position, list(costs) if isinstance(costs, Iterator) else costs
            )
        except Unreadable as error:
            raise ConfigError(str(error), "costs") from None
        except ConstraintFailed as error:
            failure = as_failure(error, located=False)
            failed = ObjectiveError(f"{failure.source} failed: {failure.cause}")
            failed.result = self._session.engine.result()
            raise failed from failure.error

    def _keep(self) -> None:
        if self._session.path is not None:  # always, since the caller may never come back
            self._session.save(self._session.path)

    @property
    def done(self) -> bool:
        """Whether a stopping rule has ended the run."""
        return self._engine.stop is not None

    def ask(self) -> Any:
        """The points to evaluate: a list of dicts, or an (n, d) array. It is never empty.

        Until they are told, asking again gives the same points.
        """
        engine = self._engine
        if (trials := engine.pending.out()) is None and (trials := engine.ask(math.inf)):
            self._keep()
        if engine.stop is not None or trials is None:
            why = "" if engine.stop is None else engine.stop.message
            raise PsokitError(f"the run is done, so there is nothing to ask. {why}")
        return self._session.plan.space.points(trials.position)

    def tell(self, costs: Any) -> None:
        """Report a number or an `Outcome` for each asked point, in order; NaN if one failed."""
        engine = self._engine
        if (trials := engine.pending.out()) is None:
            raise PsokitError("tell needs the points of an ask: call ask first")
        engine.tell(trials.fill(self._read(trials.position, costs)))
        engine.prepare()  # only the search can say whether the run is done
        if self.done:
            engine.close()
        self._keep()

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
        saved["preset"] = stored.earlier.preset["name"]
        saved |= {key: saved[key] or False for key in ("restart", "polish")}
        config = Config(**saved | options)
        optimizer = cls.__new__(cls)
        with holding(config.checkpoint):
            with no_code(but=config.plugins):
                session = Session(config, stored)
            cls._start(optimizer, session)
        return optimizer
