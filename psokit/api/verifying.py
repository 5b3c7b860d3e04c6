"""Whether a resume may go on from the stored values."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from psokit.arrays import Floats
from psokit.engine.engine import Engine
from psokit.errors import ConfigError, counted
from psokit.evaluation.evidence import Evidence
from psokit.problem.trials import Trials
from psokit.storage.changes import Watch
from psokit.storage.checkpoint import Checkpoint
from psokit.storage.fingerprint import changed_options


def verify(engine: Engine, stored: Checkpoint, evidence: Evidence) -> None:
    """Refuse other values or other data. After an edit to the code, stop trusting old values."""
    config = engine.plan.config
    if (witnesses := engine.whole_ledger().witnesses()) is None:
        return
    calls, fresh_look = 0, evidence.evaluate

    def evaluate(position: Floats) -> Trials:
        nonlocal calls
        calls += len(position)
        return fresh_look(position)

    evidence = replace(evidence, evaluate=evaluate, noise=engine.snapshot().report.noise or 0.0)
    watch = Watch(stored.fingerprint, config, stored.path.resolve())
    checked = witnesses if watch.suspected or not stored.fingerprint.method else witnesses[:1]
    ordinary = witnesses[-1:] if len(witnesses) > 1 else None
    doubt, changes = evidence.disagreement(checked, ordinary), watch.changes()
    if config.objective is not None and not doubt:
        front = engine.snapshot().front
        if stored.config["objective"] and changes.data:
            doubt = str(changes)
        elif stored.config["objective"] and changed_options(stored.config, config, ["objective"]):
            doubt = "its options have changed"
        elif changes and front is not None and front.trials:  # each of its points is an answer
            doubt = evidence.disagreement(front.trials, ordinary)
    if doubt:
        raise ConfigError(
            f"{stored.path} belongs to a run with another objective: {doubt}. The file is "
            f"unchanged. Undo the change, or {start_again(stored.path)}. If the change alters no "
            "value, or only noise has made the difference, give verify=False",
            "checkpoint",
        )
    if config.objective is not None:
        engine.remark = f"The resume checked the objective with {counted(calls, 'further call')}."
    if changes and (config.objective is not None or not stored.config["objective"]):
        engine.distrust()
        engine.note(
            f"The code was edited after {counted(engine.evaluations, 'evaluation')}. The points "
            "that were checked gave the same values, and no other value from before was reused."
        )


def start_again(path: Path) -> str:
    return f"start a new run from its points: name another checkpoint, and give known={str(path)!r}"
