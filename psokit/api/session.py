"""A *session* is an engine, new or resumed, and the checkpoint file that it is saved to."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from time import perf_counter

from psokit.config.model import Config
from psokit.config.resolve import make_plan
from psokit.engine.engine import Engine
from psokit.errors import ConfigError
from psokit.storage.checkpoint import (
    Checkpoint,
    SaveError,
    read_checkpoint,
    reading,
    write_checkpoint,
)
from psokit.storage.fingerprint import changed_options, fingerprint

INTERVAL = 2.0
"""Seconds between saves; longer where a save is so slow that it would cost over 1% of the run."""


class Session:
    engine: Engine

    def __init__(self, config: Config, stored: Checkpoint | None = None) -> None:
        self.path = path = config.checkpoint
        if path is not None and path.exists() and not (stored and path.samefile(stored.path)):
            if stored or not config.resume:
                raise ConfigError(
                    f"{path} exists: resume it, delete it or name another file", "checkpoint"
                )
            stored = read_checkpoint(path)
        self._stored = stored
        self.plan = make_plan(config, stored.earlier if stored else None)
        self._due = 0.0

    @cached_property
    def _fingerprint(self) -> dict[str, str]:
        return fingerprint(self.plan)

    def start(self) -> Engine:
        self.engine = Engine(self.plan)
        if self._stored is not None:
            self._resume(self._stored)
            self._stored = None
        if self.path is not None:
            try:
                self.save(self.path)
            except SaveError as error:
                raise ConfigError(str(error), "checkpoint") from None
        return self.engine

    def _resume(self, stored: Checkpoint) -> None:
        engine, config = self.engine, self.plan.config
        changed = changed_options(stored.config, config) or [
            key for key, old in stored.fingerprint.items() if self._fingerprint[key] != old
        ]
        if changed:
            raise ConfigError(
                f"{stored.path} belongs to a run with another {', '.join(changed)}. Give what "
                "that run had, or name another file",
                "checkpoint",
            )
        with reading(stored.path):
            engine.load(stored.engine)
        spent = engine.evaluations + len(stored.unentered)
        limit = engine.iterations if config.iterations is None else config.iterations
        if spent > engine.rules.evaluations or engine.iterations > limit:
            raise ConfigError(
                f"the run is already at iteration {engine.iterations:,} and evaluation {spent:,}: "
                "resume it with at least the budget that it had",
                "checkpoint",
            )
        stored.unentered.replay(engine)

    def is_due(self) -> bool:
        return self.path is not None and perf_counter() >= self._due

    def save(self, path: Path) -> None:
        started = perf_counter()
        self._due = started + INTERVAL  # also if this save fails
        write_checkpoint(path, self.plan, self._fingerprint, self.engine.save())
        now = perf_counter()
        self._due = now + max(INTERVAL, 100 * (now - started))
