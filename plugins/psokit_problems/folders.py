"""Temporary folders, whose removal never fails an evaluation."""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from psokit_problems.janitor import Janitor

_PAUSES = (0.0, 0.02, 0.1)  # seconds; on Windows a killed process takes a moment to close its files


@contextmanager
def own_folder(janitor: Janitor) -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="psokit-"))
    try:
        janitor.watch(folder)
        yield folder
    finally:
        if remove(folder):
            janitor.forget(folder)
        else:
            janitor.remove_later(folder)


def remove(folder: Path) -> bool:
    """Remove as much as can be removed, and say whether that was all."""
    for pause in _PAUSES:
        time.sleep(pause)
        with suppress(OSError, RecursionError):
            shutil.rmtree(folder, ignore_errors=True)
            if not os.path.lexists(folder):
                return True
            _make_writable(folder)
    return False


def _make_writable(path: Path) -> None:
    with suppress(OSError):
        status = path.lstat()
        # A link, a junction or a file with another name may lead to what is not ours to change.
        is_link = stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) != 0
        is_folder = stat.S_ISDIR(status.st_mode)
        if is_link or (not is_folder and status.st_nlink > 1):
            return
        path.chmod(stat.S_IRWXU)
        for entry in path.iterdir() if is_folder else ():
            _make_writable(entry)
