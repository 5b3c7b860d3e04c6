"""The one loop: ask the engine for trials, have them evaluated, and tell it the results."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from time import perf_counter

import numpy as np

from psokit.api.compiled import Pacer, may_compile
from psokit.api.progress import open_progress
from psokit.api.session import Session
from psokit.config.model import Config
from psokit.config.plan import Plan
from psokit.engine import stopping
from psokit.engine.engine import Engine
from psokit.engine.result import Result
from psokit.errors import Interrupted, ObjectiveError, PluginError, counted
from psokit.evaluation.evaluator import Evaluator
from psokit.evaluation.evidence import Evidence
from psokit.evaluation.failure import gist_of
from psokit.evaluation.interrupts import Interrupts
from psokit.evaluation.scoring import Scorer
from psokit.files import SaveError
from psokit.problem.outcome import Info
from psokit.problem.trials import Trials
from psokit.search.compiled import CompiledIterations


class Loop:
    """Runs a config to its end, and keeps what it has found however it ends."""

    def __init__(self, config: Config, is_watched: bool = False) -> None:
        """A run that `is_watched` shows its progress unasked, as the command line's does."""
        self._session = session = Session(config)
        self._scorer = Scorer(self.plan)
        self._evaluator = Evaluator(config, self._scorer)
        self._interrupts = Interrupts(is_safe=lambda: session.engine.consistent)
        self._bar = open_progress(config.progress) if config.progress or is_watched else None
        self._saved_at = 0  # evaluations
        tidies = self.plan.objective is not None and self.plan.objective.keeps_things
        self._infos: list[Info] | None = [] if tidies else None  # since it last did

    @property
    def plan(self) -> Plan:
        return self._session.plan

    def run(self) -> Result:
        session, evaluator = self._session, self._evaluator
        with closing(evaluator):
            evaluator.open()
            evaluate = partial(evaluator.evaluate, repair=self.plan.repair)
            evidence = Evidence(evaluate, self.plan.space, self.plan.config.noisy is True)
            engine = self.engine = session.start(self._scorer, evidence)
            evaluator.expect_mistakes(not engine.evaluations)
            evaluator.make_room()
            with closing(engine):
                return self._finish(engine)

    def _finish(self, engine: Engine) -> Result:
        try:
            with ExitStack() as cleanup:
                cleanup.enter_context(self._interrupts)
                cleanup.callback(self._tidy, is_final=True)
                cleanup.callback(self._save)
                cleanup.callback(self._session.note_arguments)
                self._tidy()  # so that a resumed run knows what it kept before
                if self._bar is not None:
                    cleanup.enter_context(self._bar)
                call = self._scorer.bare_call() if may_compile(self.plan) else None
                self._search(
                    engine, cleanup.enter_context(closing(Pacer(engine, call))) if call else None
                )
                self._show(finished=True)
        except KeyboardInterrupt:
            interrupted = Interrupted("interrupted: the best so far is in .result")
            interrupted.result = engine.result(stopping.INTERRUPTED)
            raise interrupted from None
        except PluginError as error:
            error.result = engine.result(stopping.FAILED)
            raise
        except ObjectiveError as error:
            error.result = engine.result(stopping.FAILED)
            if self._session.path is not None and not error.result.nfev:
                self._session.path.unlink(missing_ok=True)  # there is nothing in it to resume
            raise
        result, remark = engine.result(), self._evaluator.remark()
        return replace(result, message=f"{result.message} {remark}") if remark else result

    def _search(self, engine: Engine, pacer: Pacer | None) -> None:
        evaluator, interrupts = self._evaluator, self._interrupts
        attended = (
            self._bar is not None or self._session.path is not None or self._infos is not None
        )
        ask, tell = (self._ask, self._tell) if attended else (engine.ask, engine.tell)
        while engine.stop is None:
            if pacer is not None and (made := pacer.run()):
                self._after_compiled(made)
                continue
            evaluator.submit(ask(evaluator.room))
            if interrupts.held is not None:
                interrupts.release()
            if engine.stop is None:
                for trials in evaluator.collect():
                    tell(trials)
            if interrupts.held is not None:
                interrupts.release()
            if evaluator.mistake is not None:
                self._give_up(engine, evaluator.mistake)
            elif not evaluator.room:
                engine.check_clock(needs_result=not evaluator.abandons)
        for trials in evaluator.drain():
            tell(trials)
        interrupts.release()

    def _give_up(self, engine: Engine, cause: str) -> None:
        """Unless a point that is still running gives a result: failures tend to end first."""
        evaluator = self._evaluator
        for trials in evaluator.drain():
            self._tell(trials)
        if evaluator.mistake is not None:
            is_told = engine.snapshot().failures[0][1].startswith(gist_of(cause))
            engine.stop = stopping.mistaken("" if is_told else cause)
            return
        engine.pending.take_back()
        evaluator.make_room()
        self._save()  # a journal cannot repeat that

    def _after_compiled(self, made: CompiledIterations) -> None:
        if self._session.journal is not None:
            self._session.journal.fall_behind()
        if made.is_broken_off and (begun := self.engine.ask(math.inf)):
            for trials in self._evaluator.take_over(begun, made):
                self._tell(trials)
        self._interrupts.release()
        self._attend()

    def _attend(self) -> None:
        if self._session.is_due() and self.engine.evaluations > self._saved_at:
            self._save()
        if self._bar is not None and self._bar.is_due():
            self._show()

    def _ask(self, room: float) -> Trials | None:
        """The engine's `ask`, with the checkpoint, the journal and the progress bar seen to."""
        engine, session = self.engine, self._session
        self._attend()
        trials = engine.ask(room)
        if room and session.journal is not None:
            session.journal.asked(room, engine.pending.proposed)
        return trials

    def _tell(self, trials: Trials) -> None:
        engine, journal, is_slow = self.engine, self._session.journal, False
        engine.consistent = False  # a Ctrl-C waits until the engine has these results
        if journal is not None:
            engine.trim(trials)
            with _only_warning():
                is_slow = journal.landed(trials)
        if self._infos is not None and trials.info is not None:
            self._infos += filter(None, trials.info)
        engine.tell(trials)
        if is_slow and journal is not None and journal.is_behind:
            self._save()
        if engine.pending.landed() is None:
            self._tidy()

    def _tidy(self, is_final: bool = False) -> None:
        if self._infos is not None and self.plan.objective is not None:
            best = self.engine.answer().info
            if best is not None and not self._saved_at and not is_final:
                self._save()  # only by a best does a resume find what the run has kept
            others, self._infos = [info for info in self._infos if info is not best], []
            self.plan.objective.tidy(best, None if is_final else others)

    def _save(self) -> None:
        session = self._session
        if session.path is None or not session.engine.consistent:
            return
        with _only_warning():
            session.save(session.path)
            self._saved_at = session.engine.evaluations

    def _show(self, finished: bool = False) -> None:
        if self._bar is not None:
            engine = self._session.engine
            result, rules = engine.result(stopping.RUNNING), engine.rules
            share = max(
                result.nit / (self.plan.config.iterations or math.inf),
                result.nfev / rules.evaluations,
                (perf_counter() - rules.started) / rules.seconds,
            )
            best = ", ".join(f"{value:.8g}" for value in np.ravel(result.fun))
            note = f"best {best}{'' if result.feasible else ' (infeasible)'}"
            note = note if np.isfinite(result.fun).any() else "no result"
            note += f" after {counted(result.nfev, 'evaluation')}"
            note += f", {result.failures.count:,} failed" * bool(result.failures.count)
            is_whole = finished and engine.stop is not None and engine.stop.sound
            self._bar.show(1.0 if is_whole else share, note)


@contextmanager
def _only_warning() -> Iterator[None]:
    """Go on after a failed write, since ending the run as well would only lose more."""
    try:
        yield
    except SaveError as error:
        try:
            warnings.warn(f"{error}. The last good checkpoint is kept.", stacklevel=1)
        except UserWarning as warning:  # warnings are errors here
            warnings.showwarning(warning, UserWarning, __file__, 0)
