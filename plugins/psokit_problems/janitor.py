"""A small process that cleans up after programs, should this one die with no chance to."""

import json
import os
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

# It notes what it is told. When its input closes, as on kill -9, it ends whatever is still noted.
_SCRIPT = """
import contextlib, glob, json, os, shutil, signal, sys, time
groups = {}
for line in sys.stdin:
    folder, group = json.loads(line)
    groups[folder] = group
    if group is None:
        del groups[folder]
for folder, group in groups.items():
    leaders = [group] if group else []
    for link in [] if group else glob.glob("/proc/[0-9]*/cwd"):  # started, but not yet reported
        if os.path.realpath(link) == os.path.realpath(folder):
            leaders.append(int(link.split("/")[2]))
    for leader in leaders:
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
time.sleep(0.1 * bool(groups))
for folder in groups:
    shutil.rmtree(folder, ignore_errors=True)
"""


class Janitor:
    """It starts with the first program, and ends when this object does. A copy has its own."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Janitor, ()

    def watch(self, folder: Path, group: int = 0) -> None:
        """Note a folder, and later the process group that works in it."""
        self._send(folder, group)

    def forget(self, folder: Path) -> None:
        self._send(folder, None)

    def _send(self, folder: Path, group: int | None) -> None:
        if sys.platform == "win32":
            return
        with self._lock, suppress(BrokenPipeError):
            if self._process is None:
                self._process = subprocess.Popen(
                    [sys.executable, "-I", "-S", "-c", _SCRIPT],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,  # out of reach of the signals that end this process
                )
                weakref.finalize(self, _dismiss, self._process)
            assert self._process.stdin is not None
            os.write(self._process.stdin.fileno(), f"{json.dumps([str(folder), group])}\n".encode())


def _dismiss(process: subprocess.Popen[bytes]) -> None:
    with suppress(subprocess.TimeoutExpired):  # a forked child may hold its input open
        process.communicate(timeout=1)
