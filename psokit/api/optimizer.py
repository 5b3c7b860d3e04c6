"""Ask and tell: the search, in the caller's own loop."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Never, Self

import numpy as np

from psokit.config.model import Config, Horizon, Polish
from psokit.engine.result import Result
from psokit.errors import ConfigError, ObjectiveError, PsokitError
from psokit.evaluation.scoring import ConstraintFailed, Problem, as_failure
from psokit.options.references import no_code
from psokit.problem.returns import Unreadable
from psokit.storage.checkpoint import Session, read_checkpoint
from psokit.swarm.strategies import Boundary, Initializer, Restart, Topology, VelocityRule

# Options that name code, or a place. A file is not trusted with them.
_NEVER_LOADED = {"objective", "constraints", "callback", "plugins", "executor", "checkpoint"}
_BUDGET = {"iterations", "max_evaluations", "max_seconds"}


class Optimizer:
    """A search that the caller evaluates. It takes the options of `minimize` that still apply.

    while not optimizer.done:
        points = optimizer.ask()
        optimizer.tell([f(point) for point in points])
    """

    def __init__(
        self,
        space: Any,
        *,
        constraints: Any = (),
        direction: Literal["minimize", "maximize"] = "minimize",
        plugins: Sequence[str] = (),
        preset: str | None = None,
        particles: int | None = None,
        topology: str | dict[str, Any] | Topology | None = None,
        velocity: str | dict[str, Any] | VelocityRule | None = None,
        boundary: str | dict[str, Any] | Boundary | None = None,
        initializer: str | dict[str, Any] | Initializer | None = None,
        restart: str | dict[str, Any] | Restart | Literal[False] | None = None,
        polish: bool | dict[str, Any] | Polish | None = None,
        seed: int | None = None,
        x0: Any = None,
        backend: str = "auto",
        iterations: int | None = None,
        max_evaluations: int | None = None,
        max_seconds: float | None = None,
        target: float | None = None,
        stall: int | None = None,
        callback: Callable[[Result], object] | None = None,
        horizon: dict[str, int] | Horizon | None = None,
        vectorized: bool = False,
        checkpoint: str | Path | None = None,
        resume: bool = False,
        record_positions: bool = False,
        **misspelt: Never,
    ) -> None:
        options = {key: value for key, value in locals().items() if key in Config.model_fields}
        for key in misspelt.keys() & Config.model_fields.keys():
            raise ConfigError("under ask/tell, evaluating is up to you: use minimize", key)
        self._start(Session(Config(**options, **misspelt), ask_tell=True))

    def _start(self, session: Session) -> None:
        self._session, self._search = session, session.search
        self._problem = Problem(session.plan, objective=False)
        session.start()
        self._asked = self._search.ask() if "asked" in session.extras and not self.done else None

    @property
    def done(self) -> bool:
        """Whether a stopping rule has ended the run."""
        return self._search.stop is not None

    def ask(self) -> Any:
        """The points to evaluate: a list of dicts, or an (n, d) array. It is never empty.

        Until they are told, asking again gives the same points.
        """
        if self._search.stop is not None:
            raise PsokitError(
                f"the run is done, so there is nothing to ask. {self._search.stop.message}"
            )
        self._asked = self._search.ask()
        self._session.extras["asked"] = np.array(True)
        return self._session.plan.space.points(self._asked)

    def tell(self, costs: Any) -> None:
        """Report a number or an `Outcome` for each asked point, in order; NaN if one failed."""
        if self._asked is None:
            raise PsokitError("tell needs the points of an ask: call ask first")
        try:
            scores = self._problem.score(
                self._asked, list(costs) if isinstance(costs, Iterator) else costs
            )
            self._search.record.miss(scores)
        except Unreadable as error:
            raise ConfigError(str(error), "costs") from None
        except ConstraintFailed as error:
            failure = as_failure(error, located=False)
            failed = ObjectiveError(f"{failure.source} failed: {failure.cause}")
            failed.result = self.result()
            raise failed from failure.error
        self._asked = None
        self._session.extras.pop("asked")
        self._search.tell(0, scores)
        if self._session.path is not None:  # always, since the caller may never come back
            self._session.save(self._session.path)

    def result(self) -> Result:
        """The best so far. `success` is false until the run is done."""
        return self._search.result()

    def save(self, path: str | Path) -> None:
        """Write a checkpoint, atomically. It may stand between an ask and its tell."""
        if not self._search.consistent:
            raise PsokitError("an error broke off the last tell, so the state cannot be saved")
        self._session.save(Path(path))

    @classmethod
    def load(cls, path: str | Path, **options: Any) -> Self:
        """Continue from a saved optimizer. Keywords replace its options, and any budget its own.

        A file never supplies code, so give again any `constraints`, `callback`, `plugins` or
        strategy instances, and `space` if its choices are objects.
        """
        stored = read_checkpoint(Path(path))
        saved = {
            key: value
            for key, value in stored.header["config"].items()
            if key not in {*_NEVER_LOADED, "backend", "resume"}
        }
        saved["preset"] = stored.header["preset"]["name"]
        saved["restart"] = saved["restart"] or False
        saved["polish"] = False
        if _BUDGET & options.keys():
            saved |= dict.fromkeys(_BUDGET)
        config = Config(**saved | options)
        with no_code(but=config.plugins):
            session = Session(config, ask_tell=True, stored=stored)
        optimizer = cls.__new__(cls)
        optimizer._start(session)
        return optimizer
