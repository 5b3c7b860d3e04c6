"""A checkpoint that holds nothing but failures. Once their cause is mended, the run starts anew."""

from __future__ import annotations

import math

from psokit.arrays import Floats
from psokit.config.algorithm import Role
from psokit.config.model import Config, options_for
from psokit.engine.engine import Engine
from psokit.evaluation.evidence import Evidence
from psokit.storage.changes import Watch
from psokit.storage.checkpoint import Checkpoint, reading
from psokit.storage.fingerprint import changed_options

_TRIED_AGAIN = 3  # points, since some may fail for causes of their own


def has_only_failed(stored: Checkpoint) -> bool:
    """Whether it is of a run that called its own objective, and has ended with no result."""
    with reading(stored.path):
        ledger, landed = stored.engine["ledger"], stored.engine["pending"]["landed"]
        return bool(
            stored.config["objective"]
            and stored.engine["stop"]
            and not (stored.journal or len(stored.unentered))
            and ledger["failure_count"] == ledger["evaluations"]
            and ledger["best"]["key"][1] == math.inf
            and (landed is None or len(landed["causes"]) == len(landed["values"]))
        )


def is_edited(stored: Checkpoint, config: Config) -> bool:
    """Whether a resolved config has other options, code or files than those that failed."""
    keys = "objective", "timeout", *options_for(Role.SHAPE)
    watch = Watch(stored.fingerprint, config, stored.path.resolve())
    return bool(changed_options(stored.config, config, keys) or watch.suspected)


def works_now(engine: Engine, evidence: Evidence) -> bool:
    """The mend may be out of sight, as when a program has been installed."""
    failed: list[Floats] = [x for x, _ in engine.snapshot().failures[:_TRIED_AGAIN]]
    return any(not evidence.evaluate(x[None]).causes for x in failed)
