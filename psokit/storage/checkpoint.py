"""Checkpoint files: an .npz of arrays and one JSON header. Opening one runs no code."""

from __future__ import annotations

import json
import os
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from psokit.arrays import State
from psokit.config.model import Config
from psokit.config.resolve import make_plan
from psokit.engine.engine import Search
from psokit.errors import ConfigError, PsokitError, summarise
from psokit.storage.fingerprint import fingerprint
from psokit.storage.snapshot import restore, take_snapshot

FORMAT = 1
INTERVAL = 2.0
"""Seconds between saves; longer where a save is so slow that it would cost over 1% of the run."""


@dataclass(frozen=True)
class Stored:
    path: Path
    header: dict[str, Any]
    arrays: State


def read_checkpoint(path: Path) -> Stored:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = {name: archive[name] for name in archive.files}
        header = json.loads(arrays.pop("header").tobytes())
        version = header["format"]
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror or error}", "checkpoint") from None
    except (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError, RuntimeError) as error:
        raise _damaged(path, error) from None
    if version != FORMAT:
        raise ConfigError(f"{path} has format {version}, which needs a newer psokit", "checkpoint")
    return Stored(path, header, arrays)


def _damaged(path: Path, error: Exception) -> ConfigError:
    why = f"{path} is truncated, damaged or not a checkpoint ({summarise(error)})"
    return ConfigError(why, "checkpoint")


class Session:
    """A search, new or resumed, and its checkpoint file if it has one."""

    def __init__(self, config: Config, *, ask_tell: bool, stored: Stored | None = None) -> None:
        self.path = path = config.checkpoint
        if path is not None and path.exists() and not (stored and path.samefile(stored.path)):
            if stored or not config.resume:
                raise ConfigError(
                    f"{path} exists: resume it, delete it or name another file", "checkpoint"
                )
            stored = read_checkpoint(path)
        self.stored = stored
        self.plan = make_plan(
            config, can_polish=not ask_tell, earlier=stored.header if stored else None
        )
        self.search = Search(self.plan)
        self.extras: State = {}
        """Arrays that the caller wants saved beside the search."""
        self._due = 0.0

    @cached_property
    def _fingerprint(self) -> dict[str, str]:
        return fingerprint(self.plan)

    def start(self) -> None:
        if self.stored is None:
            self.search.begin()
        else:
            self._resume(self.stored)
            self.stored = None
        if self.path is not None:
            try:
                self.save(self.path)
            except SaveError as error:
                raise ConfigError(str(error), "checkpoint") from None

    def _resume(self, stored: Stored) -> None:
        header = stored.header
        changed = [
            key for key, old in header["fingerprint"].items() if self._fingerprint[key] != old
        ]
        if changed:
            raise ConfigError(
                f"{stored.path} belongs to a run with another {', '.join(changed)}. Give what "
                "that run had, or name another file",
                "checkpoint",
            )
        try:
            restore(self.search, header["snapshot"], stored.arrays)
        except (KeyError, ValueError, TypeError) as error:
            raise _damaged(stored.path, error) from None
        self.extras = {name: stored.arrays[f"extra.{name}"] for name in header["extras"]}
        self.search.resume(ask_callback=header["snapshot"]["stopped_by_callback"])

    def is_due(self) -> bool:
        return self.path is not None and perf_counter() >= self._due

    def save(self, path: Path) -> None:
        started, plan = perf_counter(), self.plan
        self._due = started + INTERVAL  # also if this save fails
        snapshot, arrays = take_snapshot(self.search)
        header = {
            "format": FORMAT,
            "config": plan.config.model_dump(mode="json", exclude={"args"}),
            "seed": plan.seed,
            "horizon": plan.horizon.model_dump(),
            "preset": plan.preset,
            "fingerprint": self._fingerprint,
            "snapshot": snapshot,
            "extras": list(self.extras),
        }
        arrays |= {f"extra.{name}": value for name, value in self.extras.items()}
        arrays["header"] = np.frombuffer(json.dumps(header, default=str).encode(), dtype=np.uint8)
        _write_atomically(path, arrays)
        now = perf_counter()
        self._due = now + max(INTERVAL, 100 * (now - started))


class SaveError(PsokitError):
    """A checkpoint could not be written. The one before it is intact."""


def _write_atomically(path: Path, arrays: State) -> None:
    draft = path.with_name(f".{path.name}.part")
    try:
        try:
            with draft.open("wb") as file:
                np.savez(file, allow_pickle=False, **arrays)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SaveError(f"cannot write {path}: {error.strerror}") from error
