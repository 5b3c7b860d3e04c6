"""The *journal*: what has happened since the last checkpoint, appended as it happens.

A checkpoint holds the whole run, and is too slow to write after every evaluation. So each slow
result goes at once into a file beside it, as a line of JSON, with the asks that led to it. A resume
repeats those asks and tells the stored results. The next checkpoint makes the journal needless.
"""

from __future__ import annotations

import json
import math
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from psokit.engine.engine import Engine
from psokit.errors import ConfigError
from psokit.files import SaveError, create_like, sync_folder
from psokit.problem.judge import Judge
from psokit.problem.trials import Results, Trials

_SLOW = 0.1  # seconds for one point
_SLOW_BATCH = 1.0
_MOST_WAITING = 100_000  # numbers of quick results that wait for a slow one to be written with

Event = dict[str, Any]

_NEXT_LINE = r'(?=\{"token": "\w+", "events")'  # stray bytes may have taken a line's end
_ASK_KEYS = {"room", "proposed"}
_RESULT_KEYS = {
    *("ids", "position", "values", "constraints", "widths", "seconds", "info", "residuals"),
    "causes",
}


def journal_of(checkpoint: Path) -> Path:
    checkpoint = checkpoint.resolve()
    return checkpoint.with_name(f"{checkpoint.name}.journal")


class Journal:
    """It continues the checkpoint that has the same `token`."""

    def __init__(self, checkpoint: Path, token: str) -> None:
        self._checkpoint, self._path, self._token = checkpoint, journal_of(checkpoint), token
        self._is_new = True
        self._waiting: list[tuple[float, int] | Trials] = []
        self._numbers = 0.0

    @property
    def is_behind(self) -> bool:
        """Whether it has missed events, so that only a new checkpoint can hold a result."""
        return self._numbers > _MOST_WAITING

    def fall_behind(self) -> None:
        """Note that the run has gone on without it."""
        self._numbers = math.inf

    def asked(self, room: float, proposed: int) -> None:
        self._numbers += 1
        if not self.is_behind:
            self._waiting.append((room, proposed))

    def note(self, trials: Trials) -> None:
        self._numbers += trials.position.size + np.size(trials.residuals)  # type: ignore[arg-type]
        if not self.is_behind:
            self._waiting.append(trials.copy())

    def landed(self, trials: Trials) -> bool:
        """Note results, and write them if they are slow. Returns whether they were."""
        self.note(trials)
        seconds = trials.seconds
        is_shared = isinstance(seconds, float)  # then NumPy's calls would cost more than the rest
        longest, mean = (seconds, seconds) if is_shared else (np.max(seconds), np.mean(seconds))
        is_quick = longest < _SLOW and mean * trials.size < _SLOW_BATCH
        if not (is_quick or self.is_behind):
            self.write()
        return not is_quick

    def write(self) -> None:
        events, self._waiting = self._waiting, []
        line = json.dumps({"token": self._token, "events": [*map(_as_event, events)]})
        self._numbers = math.inf  # unless the line is whole
        try:
            if self._is_new:
                create_like(self._path, self._checkpoint)
            with self._path.open("a", encoding="utf-8") as file:
                print(line, file=file, flush=True)
                os.fsync(file.fileno())
            if self._is_new:
                sync_folder(self._path.parent)
        except OSError as error:
            raise SaveError(f"cannot write {self._path}: {error.strerror}") from None
        self._numbers, self._is_new = 0, False


def _as_event(event: tuple[float, int] | Trials) -> Event:
    if isinstance(event, tuple):
        return {"room": event[0], "proposed": event[1]}
    return {
        "ids": event.ids.tolist(),
        "position": event.position.tolist(),
        "values": event.values.tolist(),
        "constraints": None if event.constraints is None else event.constraints.tolist(),
        "widths": () if event.constraints is None else event.judge.widths,
        "seconds": np.full(event.size, event.seconds).tolist(),
        "info": None if event.info is None else event.info.tolist(),
        "residuals": None if event.residuals is None else event.residuals.tolist(),
        "causes": list(event.causes.items()),
        "names": () if event.constraints is None else event.judge.outcome_names,
        "gradients": None if event.gradients is None else event.gradients.tolist(),
    }


def read_journal(checkpoint: Path, token: str | None) -> tuple[list[Event], int]:
    """Its events, and how many of its lines are damaged. Those that follow them still count."""
    path, events, damaged = journal_of(checkpoint), list[Event](), 0
    try:
        text = path.read_text(encoding="ascii", errors="replace")
    except FileNotFoundError:
        return [], 0
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}", "checkpoint") from None
    lines = re.split(_NEXT_LINE, text)[1:]
    damaged += max(text.count("\n") - len(lines), 0)
    for line in lines:
        try:
            entry, _ = json.JSONDecoder().raw_decode(line)
            if entry["token"] == token:
                events += [*map(_checked, entry["events"])]
        except (ValueError, LookupError, TypeError):
            damaged += line is not lines[-1] or line.endswith("\n")  # a kill may cut the last
    return events, damaged


def _checked(event: Event) -> Event:
    if event.keys() - {"names", "gradients"} not in (_ASK_KEYS, _RESULT_KEYS):
        raise KeyError
    return event


def trials_of(event: Event, judge: Judge) -> Trials:
    results = Results(np.array(event["values"]), None, tuple(event["widths"]))
    results.names = tuple(event.get("names", ()))
    if event["constraints"] is not None:
        results.constraints = np.array(event["constraints"])
    if event["info"] is not None:
        results.info = np.fromiter(event["info"], dtype=object)
    if event["residuals"] is not None:
        results.residuals = np.array(event["residuals"])
    if event.get("gradients") is not None:
        results.gradients = np.array(event["gradients"])
    results.seconds = np.array(event["seconds"])
    trials = Trials(np.array(event["ids"]), np.array(event["position"]), judge).fill(results)
    trials.causes = dict(event["causes"])
    return trials


def replay(events: list[Event], engine: Engine) -> None:
    for event in events:
        if "room" in event:
            engine.ask(event["room"])
            continue
        trials, out = trials_of(event, engine.ledger.judge), engine.pending.out()
        if out and np.array_equal(out.position[np.isin(out.ids, trials.ids)], trials.position):
            engine.tell(trials)
        else:  # another version or machine proposes other points, but no result is lost
            engine.add(trials)
            engine.note(
                "A resume did not retrace the steps in its journal, but kept their results."
            )
