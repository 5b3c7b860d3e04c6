"""A small process that cleans up after programs, should this one die with no chance to."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

# It notes what it is told. When its input closes, as on kill -9, it ends whatever is still noted.
# On Windows the programs have ended with their jobs by then, and only their folders are left.
_SCRIPT = """
import contextlib, glob, json, os, shutil, signal, sys, time
for name in {"SIGTERM", "SIGINT", "SIGHUP"} & {*dir(signal)}:  # a scheduler signals every process
    signal.signal(getattr(signal, name), signal.SIG_IGN)
groups = {}
for line in sys.stdin:
    folder, group = json.loads(line)
    groups[folder] = group
    if group is None:
        del groups[folder]
for folder, group in groups.items() if os.name == "posix" else ():
    leaders = [group] if group > 0 else []
    for link in [] if group else glob.glob("/proc/[0-9]*/cwd"):  # started, but not yet reported
        if os.path.realpath(link) == os.path.realpath(folder):
            leaders.append(int(link.split("/")[2]))
    for leader in leaders:
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
for pause in (0.1, 0.2, 0.4):
    for index, folder in enumerate(filter(os.path.exists, groups)):
        time.sleep(0 if index else pause)
        shutil.rmtree(folder, ignore_errors=True)
"""
# Windows ends a worker by killing all its descendants. A child whose parent has left is none.
_GO_BETWEEN = """
import subprocess, sys
subprocess.Popen(sys.argv[1:], stdin=sys.stdin, creationflags=subprocess.CREATE_NO_WINDOW)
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

    def remove_later(self, folder: Path) -> None:
        """Note a folder in which nothing runs any more, but a file is still open."""
        self._send(folder, -1)

    def _send(self, folder: Path, group: int | None) -> None:
        with self._lock, suppress(OSError):  # an evaluation can do without it
            if self._process is None:
                self._process = _start()
                weakref.finalize(self, _dismiss, self._process)
            assert self._process.stdin is not None
            os.write(self._process.stdin.fileno(), f"{json.dumps([str(folder), group])}\n".encode())


def _start() -> subprocess.Popen[bytes]:
    """Start it out of reach of what ends this process."""
    command = [sys.executable, "-I", "-S", "-c", _SCRIPT]
    options: dict[str, Any] = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
        "cwd": tempfile.gettempdir(),  # Windows removes no folder that a process works in
    }
    if sys.platform == "win32":
        command = [*command[:-1], _GO_BETWEEN, *command]
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        with suppress(PermissionError):  # this process may be in a job that lets none out
            apart = flags | subprocess.CREATE_BREAKAWAY_FROM_JOB
            return subprocess.Popen(command, creationflags=apart, **options)
        return subprocess.Popen(command, creationflags=flags, **options)
    return subprocess.Popen(command, start_new_session=True, **options)


def _dismiss(process: subprocess.Popen[bytes]) -> None:
    with suppress(subprocess.TimeoutExpired, OSError):  # a forked child may hold its input open
        process.communicate(timeout=1)
