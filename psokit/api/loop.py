"""The one loop: ask the engine for trials, have them evaluated, and tell it the results."""

from __future__ import annotations

import math
import warnings
from contextlib import ExitStack, closing
from time import perf_counter

from psokit.api.progress import ProgressBar
from psokit.api.session import Session
from psokit.config.model import Config
from psokit.engine import stopping
from psokit.engine.engine import Engine
from psokit.engine.result import Result
from psokit.errors import Interrupted, ObjectiveError
from psokit.evaluation.evaluator import Evaluator
from psokit.evaluation.evidence import Evidence
from psokit.evaluation.interrupts import Interrupts
from psokit.evaluation.scoring import Scorer
from psokit.storage.files import SaveError


class Loop:
    """Runs a config to its end, and keeps what it has found however it ends."""

    def __init__(self, config: Config) -> None:
        self._session = session = Session(config)
        self.plan = self._session.plan
        self._evaluator = Evaluator(config, Scorer(self.plan))
        self._interrupts = Interrupts(is_safe=lambda: session.engine.consistent)
        self._bar = ProgressBar() if config.progress else None
        self._saved_at = 0  # evaluations

    def run(self) -> Result:
        session, evaluator = self._session, self._evaluator
        with closing(evaluator):
            evaluator.open()
            engine = self.engine = session.start(Evidence(evaluator.evaluate, self.plan.space))
            with closing(engine):
                return self._finish(engine)

    def _finish(self, engine: Engine) -> Result:
        engine.pending.take_back()
        try:
            with ExitStack() as cleanup:
                cleanup.enter_context(self._interrupts)
                cleanup.callback(self._save)
                if self._bar is not None:
                    cleanup.enter_context(self._bar)
                self._search(engine)
                self._show(finished=True)
        except KeyboardInterrupt:
            interrupted = Interrupted("interrupted: the best so far is in .result")
            interrupted.result = engine.result(stopping.INTERRUPTED)
            raise interrupted from None
        except ObjectiveError as error:
            error.result = engine.result(stopping.FAILED)
            if self._session.path is not None and not error.result.nfev:
                self._session.path.unlink(missing_ok=True)  # there is nothing in it to resume
            raise
        return engine.result()

    def _search(self, engine: Engine) -> None:
        evaluator, interrupts = self._evaluator, self._interrupts
        attended = self._bar is not None or self._session.path is not None
        while engine.stop is None:
            evaluator.submit(engine.ask(evaluator.room))
            if interrupts.held is not None:
                interrupts.release()
            for trials in evaluator.collect():
                engine.tell(trials)
            if interrupts.held is not None:
                interrupts.release()
            if evaluator.is_hopeless:
                engine.stop = stopping.GIVEN_UP
            if attended:
                self._attend(engine)
        for trials in evaluator.drain():
            engine.tell(trials)
        interrupts.release()

    def _attend(self, engine: Engine) -> None:
        if self._session.is_due() and engine.evaluations > self._saved_at:
            self._save()
        if self._bar is not None and self._bar.is_due():
            self._show()

    def _save(self) -> None:
        session = self._session
        if session.path is None or not session.engine.consistent:
            return
        try:
            session.save(session.path)
            self._saved_at = session.engine.evaluations
        except SaveError as error:  # ending the run as well would only lose more
            try:
                warnings.warn(f"{error}. The last good checkpoint is kept.", stacklevel=1)
            except UserWarning as warning:  # warnings are errors here
                warnings.showwarning(warning, UserWarning, __file__, 0)

    def _show(self, finished: bool = False) -> None:
        if self._bar is not None:
            engine = self._session.engine
            result, rules = engine.result(stopping.RUNNING), engine.rules
            share = max(
                result.nit / (self.plan.config.iterations or math.inf),
                result.nfev / rules.evaluations,
                (perf_counter() - rules.started) / rules.seconds,
            )
            note = f"best {result.fun:.8g}{'' if result.feasible else ' (infeasible)'}"
            self._bar.show(1.0 if finished else share, f"{note} after {result.nfev:,} evaluations")
