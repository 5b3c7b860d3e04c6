"""A *session* is an engine, new or resumed, and the checkpoint file that it is saved to."""

from __future__ import annotations

from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from time import perf_counter

from psokit.api.gradient_check import with_gradient_check
from psokit.api.known import is_other_known, start_from_known
from psokit.api.mending import has_only_failed, is_edited, works_now
from psokit.api.verifying import start_again, verify
from psokit.config.algorithm import Role
from psokit.config.model import Config, options_for
from psokit.config.plan import Plan
from psokit.config.resolve import make_plan
from psokit.engine.engine import Engine
from psokit.errors import ConfigError, counted
from psokit.evaluation.evidence import Evidence
from psokit.evaluation.scoring import Scorer
from psokit.files import SaveError, locked
from psokit.storage.changes import origin_of
from psokit.storage.checkpoint import Checkpoint, read_checkpoint, reading, write_checkpoint
from psokit.storage.fingerprint import (
    QUICK,
    Fingerprint,
    argument_digests,
    changed_options,
    fingerprint,
    strategy_digests,
)
from psokit.storage.journal import Journal, journal_of, replay

INTERVAL = 2.0
LONGEST_INTERVAL = 30.0
"""Seconds between saves. They are further apart where they would cost over 1% of the run."""
_LONG = 1000  # evaluations, under which ask/tell keeps a whole run in its one file


def holding(path: Path | None, patience: float = 0.2) -> AbstractContextManager[None]:
    """Keep other runs from a checkpoint, if there is one."""
    return nullcontext() if path is None else locked(path, "checkpoint", patience)


class Session:
    engine: Engine

    def __init__(self, config: Config, stored: Checkpoint | None = None) -> None:
        self.path = path = config.checkpoint
        self._by_hand = config.objective is None
        self._stamp = self._stamp_now()
        if path is not None and path.exists() and not (stored and path.samefile(stored.path)):
            if not stored and config.resume:
                stored = read_checkpoint(path)
            elif stored or not _may_be_replaced(path, config):
                raise ConfigError(
                    f"{path} exists: resume it with resume=True or --resume, delete it, "
                    "or write elsewhere",
                    "checkpoint",
                )
        self._anew: Plan | None = None  # for the case that its failures' cause has been mended
        if stored and config.objective is not None and has_only_failed(stored):
            self._anew = make_plan(config)
        self.plan = make_plan(config, stored.earlier if stored else None)
        if stored and self._anew and is_edited(stored, self.plan.config):
            self.plan, self._anew, stored = self._anew, None, None
        self._stored = stored
        self.journal: Journal | None = None
        self._due = 0.0
        self._proposed = 0  # at the last save

    @cached_property
    def _fingerprint(self) -> Fingerprint:
        config = self.plan.config
        own = fingerprint(config, self.path)
        return replace(own, strategies=strategy_digests(config, with_data=False))

    def start(self, scorer: Scorer, evidence: Evidence | None) -> Engine:
        """Begin or resume. Stored results are checked against the `evidence`, if there is any."""
        stored, self._stored, config = self._stored, None, self.plan.config
        evidence = evidence if config.verify else None
        if stored and self._anew and evidence and self._works_now(stored, evidence):
            self.plan, config, stored = self._anew, self._anew.config, None
        origin = self._fingerprint if self.path is not None or stored is not None else None
        if stored is not None:
            self.engine = self._load(stored)
        else:
            checked = evidence if scorer.has_objective else None
            start = None if config.known is None else start_from_known(self.plan, scorer, checked)
            if config.gradient and checked is not None:
                start = with_gradient_check(self.plan, checked, start)
            self.engine = Engine(self.plan, start)
        try:
            if stored is not None:
                self._catch_up(stored, 0 if scorer.has_objective else self.engine.pending.missing)
                if evidence is not None:
                    verify(self.engine, stored, evidence)
            if scorer.has_objective and (origin or self.engine.ledger.keeps_trials):
                origin = origin or fingerprint(config, method=QUICK)
                self.engine.ledger.origin = origin_of(origin, self.engine.ledger.edits)
            if scorer.has_objective:  # nobody is evaluating what was out
                self.engine.pending.take_back()
            if self.path is not None and (self._stamp is None or scorer.has_objective):
                self.save(self.path)
        except BaseException as error:
            self.engine.close()
            if isinstance(error, SaveError):
                raise ConfigError(str(error), "checkpoint") from None
            raise
        return self.engine

    def _works_now(self, stored: Checkpoint, evidence: Evidence) -> bool:
        with closing(self._load(stored)) as engine:
            return works_now(engine, evidence)

    def _load(self, stored: Checkpoint) -> Engine:
        config = self.plan.config
        changed = changed_options(stored.config, config, options_for(Role.SHAPE))
        start = stored.engine["start"]
        if is_other_known(self.plan, start and start["digest"]):
            changed.append("table of known points")
        if changed := changed or stored.fingerprint.changed_strategies(self._fingerprint):
            raise ConfigError(
                f"{stored.path} belongs to a run with another {', '.join(changed)}. Give what "
                f"that run had, or {start_again(stored.path)}",
                "checkpoint",
            )
        with reading(stored.path):
            return Engine(self.plan, saved=stored.engine)

    def _catch_up(self, stored: Checkpoint, awaited: int) -> None:
        engine, config = self.engine, self.plan.config
        later = len(stored.unentered) + sum(len(event.get("ids", ())) for event in stored.journal)
        spent, before = engine.evaluations + max(later, awaited), stored.earlier.stage
        limit = engine.iterations if config.iterations is None else config.iterations
        is_lower = (
            config.max_evaluations != before.max_evaluations and spent > engine.rules.evaluations
        )
        if is_lower or engine.iterations > limit:
            raise ConfigError(
                f"the run is already at iteration {max(engine.iterations, 0):,} and evaluation "
                f"{spent:,}: resume it with at least the budget that it had",
                "checkpoint",
            )
        stored.unentered.replay(engine)
        journal = journal_of(stored.path)
        with reading(journal, "journal"):
            replay(stored.journal, engine)
        if stored.damaged_lines:
            lines = counted(stored.damaged_lines, "damaged line")
            engine.note(f"A resume passed over {lines} of {journal.name}.")

    def note_arguments(self) -> None:
        """Before the last save. The objective may have filled a cache in them."""
        if self.path is not None:
            first, left = self._fingerprint, argument_digests(self.plan.config)
            if not left.items() <= first.data.items():
                self._fingerprint = replace(first, left=left)

    def is_due(self) -> bool:
        return self.path is not None and perf_counter() >= self._due

    def keep(self, path: Path) -> None:
        """Put ask/tell's latest calls on disk. A long run adds them to the journal, if it can.

        New points always go into the checkpoint, since another machine might propose others.
        """
        engine, journal = self.engine, self.journal
        is_same = engine.pending.proposed == self._proposed and engine.stop is None
        is_hurried = engine.evaluations >= _LONG and not self.is_due()
        with holding(path):
            if not (journal and not journal.is_behind and is_same and is_hurried and path.exists()):
                return self.save(path)
            self._check_not_behind()
            try:
                journal.write()
            finally:
                self._stamp = self._stamp_now()

    def _stamp_now(self) -> tuple[int, ...] | None:
        """What tells one writing from the next. Under ask/tell, that includes the journal."""
        if self.path is None or not self.path.exists():
            return None
        status, journal = self.path.stat(), journal_of(self.path)
        appended = journal.stat().st_size if self._by_hand and journal.exists() else 0
        return status.st_ino, status.st_mtime_ns, status.st_size, appended

    def _check_not_behind(self) -> None:
        if self._stamp_now() not in (self._stamp, None):
            raise SaveError(f"another run has written to {self.path}, so this one may not")

    def save(self, path: Path) -> None:
        started = perf_counter()
        self._due = started + INTERVAL  # also if this save fails
        is_own = self.path is not None and path.resolve() == self.path
        with holding(path):
            if is_own:
                self._check_not_behind()
            digests = self._fingerprint
            started = perf_counter()
            journal = write_checkpoint(path, self.plan, digests, self.engine.save())
            if is_own:
                self._stamp, self.journal = self._stamp_now(), journal
                self._proposed = self.engine.pending.proposed
        now = perf_counter()
        taken = now - started
        self._due = now + max(INTERVAL, min(100 * taken, LONGEST_INTERVAL), 10 * taken)


def _may_be_replaced(path: Path, config: Config) -> bool:
    with suppress(ConfigError):
        return config.objective is not None and has_only_failed(read_checkpoint(path))
    return False
