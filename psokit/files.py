"""Reading text, and writing files so that nothing is lost: atomically, one process at a time."""

from __future__ import annotations

import glob
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from psokit.errors import ConfigError, PsokitError


class SaveError(PsokitError):
    """A file could not be written. The one before it is intact."""


def decode(content: bytes) -> str:
    """Text as editors, Excel and PowerShell save it: in UTF-8, UTF-16 or cp1252."""
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write to, which takes the place of `path` only once it is whole and on disk.

    A symbolic link stays one, and the file keeps its permissions.
    """
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout
            yield path
            return
        target = path.resolve()
        draft = target.with_name(f".{target.name}.{os.getpid()}.part{path.suffix}")
        try:
            create_like(draft, target)
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            with suppress(OSError):  # the file is new, or its file system has no permissions
                shutil.copymode(target, draft)
            draft.replace(target)
            sync_folder(target.parent)
        finally:
            with suppress(OSError):
                draft.unlink()
    except OSError as error:
        raise SaveError(f"cannot write {path}: {error.strerror or error}") from None


def create_like(path: Path, model: Path) -> None:
    """Make an empty file that nobody can read who cannot read the `model`, if that exists."""
    if model.exists():
        status = model.stat()
        path.touch(status.st_mode & 0o777 | 0o600)
        if sys.platform != "win32":
            for owner in (-1, status.st_uid):  # anyone may keep the group, but only root the user
                with suppress(OSError):
                    os.chown(path, owner, status.st_gid)


def sync_folder(folder: Path) -> None:
    """Have its list of names reach the disk. Windows and some file systems offer no way to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


@contextmanager
def locked(path: Path, key: str, patience: float = 0.2) -> Iterator[None]:
    """Keep other processes and threads from `path`. The lock dies with its process."""
    import filelock

    if not path.parent.is_dir():
        raise ConfigError(f"cannot write {path}: there is no folder {path.parent}", key)
    target = path.resolve()
    lock_file = target.with_name(f".{target.name}.lock")
    lock = filelock.FileLock(lock_file, is_singleton=True)
    try:
        lock.acquire(timeout=patience)
    except filelock.Timeout:
        raise ConfigError(f"{path} is in use by another run", key) from None
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}", key) from None
    try:
        if lock.lock_counter == 1:
            for draft in target.parent.glob(f".{glob.escape(target.name)}.*.part*"):
                with suppress(OSError):
                    draft.unlink()  # it was left by a kill
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):  # filelock passes over a lock file that has been unlinked
                lock_file.unlink()
        lock.release()
