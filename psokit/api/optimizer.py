"""Ask and tell: the engine, in the caller's own loop."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from psokit.api.functions import minimize
from psokit.api.session import Session
from psokit.config.model import Config, Role, options_for
from psokit.engine.result import Result
from psokit.errors import ConfigError, ObjectiveError, PsokitError
from psokit.evaluation.scoring import ConstraintFailed, Scorer, as_failure
from psokit.options.references import no_code
from psokit.problem.returns import Unreadable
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
        self._start(Session(Config(space=space, **options)))

    def _start(self, session: Session) -> None:
        self._session = session
        self._scorer = Scorer(session.plan, objective=False)
        self._engine = session.start()
        self._engine.prepare()

    @property
    def done(self) -> bool:
        """Whether a stopping rule has ended the run."""
        return self._engine.stop is not None

    def ask(self) -> Any:
        """The points to evaluate: a list of dicts, or an (n, d) array. It is never empty.

        Until they are told, asking again gives the same points.
        """
        engine = self._engine
        trials = engine.pending.out() or engine.ask(math.inf)
        if engine.stop is not None or trials is None:
            why = "" if engine.stop is None else engine.stop.message
            raise PsokitError(f"the run is done, so there is nothing to ask. {why}")
        return self._session.plan.space.points(trials.position)

    def tell(self, costs: Any) -> None:
        """Report a number or an `Outcome` for each asked point, in order; NaN if one failed."""
        engine = self._engine
        if (trials := engine.pending.out()) is None:
            raise PsokitError("tell needs the points of an ask: call ask first")
        try:
            given = list(costs) if isinstance(costs, Iterator) else costs
            trials.fill(self._scorer.read(trials.position, given))
        except Unreadable as error:
            raise ConfigError(str(error), "costs") from None
        except ConstraintFailed as error:
            failure = as_failure(error, located=False)
            failed = ObjectiveError(f"{failure.source} failed: {failure.cause}")
            failed.result = self.result()
            raise failed from failure.error
        engine.tell(trials)
        engine.prepare()  # only the search can say whether the run is done
        if self.done:
            engine.close()
        if self._session.path is not None:  # always, since the caller may never come back
            self._session.save(self._session.path)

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
        stored = read_checkpoint(Path(path))
        left_out = {*options_for(Role.TRUSTED), "backend"}
        if options.keys() & options_for(Role.BUDGET):
            left_out |= {*options_for(Role.BUDGET)}
        saved = {key: value for key, value in stored.config.items() if key not in left_out}
        saved["preset"] = stored.earlier.preset["name"]
        saved |= {key: saved[key] or False for key in ("restart", "polish")}
        config = Config(**saved | options)
        with no_code(but=config.plugins):
            session = Session(config, stored)
        optimizer = cls.__new__(cls)
        cls._start(optimizer, session)
        return optimizer
