"""The one loop over ask and tell."""

from __future__ import annotations

import math
import warnings
from contextlib import ExitStack
from time import perf_counter

from psokit.api.polish import Polisher
from psokit.api.progress import ProgressBar
from psokit.config.model import Config
from psokit.engine import stopping
from psokit.engine.ledger import Scores
from psokit.engine.result import Result
from psokit.errors import Interrupted, ObjectiveError
from psokit.evaluation.evaluator import Evaluator
from psokit.evaluation.interrupts import Interrupts
from psokit.evaluation.scoring import Problem
from psokit.storage.checkpoint import SaveError, Session


class Loop:
    """Runs a config to its end, and keeps what it has found however it ends."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._session = Session(config, ask_tell=False)
        self.plan, self._search = self._session.plan, self._session.search
        self._evaluator = Evaluator(self.plan, Problem(self.plan), self._attend)
        self._interrupts = Interrupts(is_safe=lambda: self._search.consistent)
        self._bar = ProgressBar() if config.progress else None
        self._attended = config.progress or config.checkpoint is not None
        self._polisher: Polisher | None = None
        self._unsaved = False

    def run(self) -> Result:
        self._session.start()
        try:
            with ExitStack() as cleanup:
                cleanup.callback(self._evaluator.close)
                cleanup.enter_context(self._interrupts)
                cleanup.callback(self._save)
                if self._bar is not None:
                    cleanup.enter_context(self._bar)
                self._evaluator.open(self._config.executor)
                self._fly()
                self._polish()
                self._show(finished=True)
        except KeyboardInterrupt:
            interrupted = Interrupted("interrupted: the best so far is in .result")
            interrupted.result = self._result(stopping.INTERRUPTED)
            raise interrupted from None
        except ObjectiveError as error:
            error.result = self._result(stopping.FAILED)
            if self._session.path is not None and not error.result.nfev:
                self._session.path.unlink(missing_ok=True)  # it would only refuse the mended code
            raise
        return self._result()

    def _fly(self) -> None:
        search, evaluate, deliver = self._search, self._evaluator.evaluate, self._deliver
        while search.stop is None:
            evaluate(search.ask(), deliver)

    def _deliver(self, start: int, scores: Scores, cause: str | None) -> bool:
        self._search.tell(start, scores, cause)
        if self._interrupts.held is not None:
            self._interrupts.release()
        if self._attended:
            self._note_progress()
        return self._search.stop is None

    def _polish(self) -> None:
        search, polish = self._search, self.plan.polish
        if polish and search.stop and not search.stop.final and search.best().key[1] < math.inf:
            self._polisher = Polisher(
                search, self._evaluator, self._session.extras, self._note_progress
            )
            self._polisher.run(polish.method)

    def _result(self, stop: stopping.Stop | None = None) -> Result:
        return (self._polisher or self._search).result(stop)

    def _note_progress(self) -> None:
        self._unsaved = True
        self._attend()

    def _attend(self) -> None:
        if self._unsaved and self._session.is_due():
            self._save()
        if self._bar is not None and self._bar.is_due():
            self._show()

    def _save(self) -> None:
        session = self._session
        if session.path is None or not self._search.consistent:
            return
        if self._polisher is not None:
            session.extras = self._polisher.journal()
        try:
            session.save(session.path)
            self._unsaved = False
        except SaveError as error:  # ending the run as well would only lose more
            warnings.warn(f"{error}. The last good checkpoint is kept.", stacklevel=1)

    def _show(self, finished: bool = False) -> None:
        if self._bar is not None:
            result, rules = self._result(stopping.RUNNING), self._search.rules
            share = max(
                result.nit / max(rules.iterations, 1),
                result.nfev / (self._config.max_evaluations or math.inf),
                (perf_counter() - self._search.started) / rules.seconds,
            )
            note = f"best {result.fun:.8g}{'' if result.feasible else ' (infeasible)'}"
            self._bar.show(1.0 if finished else share, f"{note} after {result.nfev:,} evaluations")
