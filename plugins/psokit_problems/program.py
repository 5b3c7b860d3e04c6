"""Running one program, so that neither it nor its children outlive the evaluation."""

import math
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import IO

import psokit
from psokit_problems.janitor import Janitor

_POLL = 0.2  # seconds between looks at whether the run still wants the result


class CommandError(RuntimeError):
    """The program failed, ran out of time, or gave no cost that could be read."""


def run_program(
    arguments: list[str],
    folder: Path,
    outputs: tuple[IO[bytes], IO[bytes]],
    timeout: float | None,
    janitor: Janitor,
) -> None:
    try:
        process = subprocess.Popen(
            arguments,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=outputs[0],
            stderr=outputs[1],
            start_new_session=True,
        )
    except OSError as error:
        raise CommandError(
            f"could not start: {error.strerror}. A program must be executable, and on the "
            'PATH, named by its full path, or listed in `files` and named as "./program"'
        ) from None
    try:
        janitor.watch(folder, process.pid)
        status = _wait(process, timeout or math.inf)
    finally:  # also on Ctrl-C, and on the SystemExit with which a run ends its worker
        _kill_group(process)
    if status < 0:
        raise CommandError(f"was killed by signal {-status} ({signal.strsignal(-status)})")
    if status > 0:
        raise CommandError(f"exited with status {status}")


def _wait(process: subprocess.Popen[bytes], timeout: float) -> int:
    # `wait` with a timeout polls ever more slowly, so a thread waits without one.
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    deadline = monotonic() + timeout
    while not psokit.abandoned():
        waiter.join(min(_POLL, max(deadline - monotonic(), 0)))
        if process.returncode is not None:
            return process.returncode
        if monotonic() >= deadline:
            raise CommandError(f"timed out after {timeout:g} s")
    raise CommandError("was abandoned, as its run has ended")


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):  # nothing is left, or only zombies
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
