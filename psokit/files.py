"""Writing files so that nothing is lost: atomically, and one process at a time."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from psokit.errors import ConfigError, PsokitError


class SaveError(PsokitError):
    """A file could not be written. The one before it is intact."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write to, which takes the place of `path` only once it is whole and on disk."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.part{path.suffix}")
    try:
        try:
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise SaveError(f"cannot write {path}: {error.strerror or error}") from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


@contextmanager
def locked(path: Path, key: str, patience: float = 0.2) -> Iterator[None]:
    """Keep other processes and threads from `path`. The lock dies with its process."""
    import filelock

    if not path.parent.is_dir():
        raise ConfigError(f"cannot write {path}: there is no folder {path.parent}", key)
    lock_file = path.resolve().with_name(f".{path.name}.lock")
    lock = filelock.FileLock(lock_file, is_singleton=True)
    try:
        lock.acquire(timeout=patience)
    except filelock.Timeout:
        raise ConfigError(f"{path} is in use by another run", key) from None
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}", key) from None
    try:
        if lock.lock_counter == 1:
            for draft in path.parent.glob(f".{glob.escape(path.name)}.*.part*"):  # left by a kill
                draft.unlink()
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # filelock passes over a lock file that has been unlinked
                lock_file.unlink()
        lock.release()
