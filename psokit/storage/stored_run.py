"""Reading a run from its checkpoint, finished or not, with none of its code."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from psokit.config.model import Config
from psokit.config.plan import preset_that_ran
from psokit.engine import stopping
from psokit.engine.ledger import Ledger
from psokit.engine.pending import Pending
from psokit.engine.result import Result
from psokit.errors import ConfigError
from psokit.problem.constraints import without_code
from psokit.problem.notation import read_variables
from psokit.problem.space import Space
from psokit.problem.trials import Trials
from psokit.search.findings import Findings
from psokit.search.protocol import Report
from psokit.storage.changes import origin_of
from psokit.storage.checkpoint import read_checkpoint, reading
from psokit.storage.fingerprint import Fingerprint
from psokit.storage.journal import trials_of

CHECKPOINT = "checkpoint.npz"
"""Its name in an `--out` folder."""


@dataclass(frozen=True)
class StoredRun:
    result: Result
    """Its `config` holds only the problem."""
    options: dict[str, Any]
    space: Space
    witnesses: Trials | None
    pending: int
    has_ended: bool
    origin: Fingerprint


def read_run(place: Path) -> StoredRun:
    """From a checkpoint, or from the folder that holds one."""
    path = place / CHECKPOINT if place.is_dir() else place
    if not path.is_file():
        raise ConfigError(f"there is no {path}")
    stored = read_checkpoint(path)
    options, saved = stored.config, stored.engine
    with reading(path):
        problem = {key: options[key] for key in ("space", "direction", "seed")}
        problem |= {key: options.get(key) for key in ("noisy", "objectives")}
        config = Config(**problem, constraints=(*map(without_code, options["constraints"]),))
        space = Space(read_variables(options["space"]))
        ledger = Ledger(config, space, (0, False, True))
        ledger.load(saved["ledger"])
        ledger.origin = origin = origin_of(stored.fingerprint, ledger.edits)
        pending = Pending(ledger.judge)
        pending.load(saved["pending"])
        later = [trials_of(event, ledger.judge) for event in stored.journal if "ids" in event]
        parts = [*filter(None, [pending.landed()]), *later]
        ledger = ledger.including(Trials.join(parts) if parts else None)
        stop = stopping.Stop(**saved["stop"]) if saved["stop"] and not later else stopping.RUNNING
        iterations = max(saved["iterations"] + bool(parts), 0)
        answer, report = saved["report"]["answer"], Report(**saved["report"]["report"])
        answer, preset = answer and Trials.load(answer, ledger.judge), stored.earlier.preset
        names = preset_that_ran(preset), saved["shared"]["members"]
        snapshot = ledger.snapshot(iterations, stop, answer, report, *names)
        snapshot.findings = Findings.load(saved["shared"].get("findings"))
        result = snapshot.result()
    out = 0 if later else pending.missing
    return StoredRun(
        result, options, space, ledger.witnesses(), out, stop != stopping.RUNNING, origin
    )
