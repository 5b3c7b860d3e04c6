"""Checkpoint files. Opening one runs no code."""

from __future__ import annotations

import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from psokit.arrays import Saved
from psokit.config.model import Horizon
from psokit.config.plan import Earlier, Plan, stage_of
from psokit.errors import ConfigError, PsokitError, summarise
from psokit.files import replacing
from psokit.storage.archive import read_archive, write_archive
from psokit.storage.fingerprint import Fingerprint
from psokit.storage.journal import Event, Journal, journal_of, read_journal
from psokit.storage.migrations import from_format_1, from_format_2
from psokit.storage.replay import Unentered

FORMAT = 3


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    config: dict[str, Any]
    """The resolved options, as JSON holds them."""
    earlier: Earlier
    fingerprint: Fingerprint
    engine: Saved
    unentered: Unentered
    journal: list[Event]
    damaged_lines: int
    """Of the journal."""


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        with path.open("rb") as file, reading(path):
            content, arrays = read_archive(file)
            version = content["format"]
            if version > FORMAT:
                why = f"{path} has format {version}, which needs a newer psokit"
                raise ConfigError(why, "checkpoint")
            unentered = Unentered()
            if version == 1:
                content, unentered = from_format_1(content, arrays)
            if version <= 2:
                content = from_format_2(content)
            config, engine = content["config"], content["engine"]
            journal, damaged = read_journal(path, content["token"])
            proposed = [engine["pending"]["proposed"], *(e.get("proposed", 0) for e in journal)]
            stage = stage_of(config, max(proposed) + len(unentered))
            horizon = Horizon(**content["horizon"])
            earlier = Earlier(config["seed"], content["preset"], horizon, stage)
            digests = Fingerprint(**content["fingerprint"])
            return Checkpoint(path, config, earlier, digests, engine, unentered, journal, damaged)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror or error}", "checkpoint") from None


@contextmanager
def reading(path: Path, kind: str = "checkpoint") -> Iterator[None]:
    """Report whatever goes wrong with a checkpoint's content as damage to the file."""
    try:
        yield
    except PsokitError:
        raise
    except (
        zipfile.BadZipFile,
        ValueError,
        LookupError,
        TypeError,
        EOFError,
        RuntimeError,
    ) as error:
        why = f"{path} is truncated, damaged or not a {kind} ({summarise(error)})"
        raise ConfigError(why, "checkpoint") from None


def write_checkpoint(path: Path, plan: Plan, fingerprint: Fingerprint, engine: Saved) -> Journal:
    """Returns the empty journal that continues it."""
    token = uuid.uuid4().hex
    content = {
        "format": FORMAT,
        "token": token,
        "config": plan.config.model_dump(mode="json", exclude={"args"}),
        "horizon": plan.horizon.model_dump(),
        "preset": plan.preset,
        "fingerprint": fingerprint.save(),
        "engine": engine,
    }
    with replacing(path) as draft, draft.open("wb") as file:
        write_archive(file, content)
    with suppress(OSError):  # its lines have another token, so they would do no harm
        journal_of(path).unlink()
    return Journal(path, token)
