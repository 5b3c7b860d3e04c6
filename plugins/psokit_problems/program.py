"""Running one program, so that neither it nor its children outlive the evaluation."""

import math
import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from time import monotonic, sleep
from typing import IO, Any

import psokit
from psokit_problems.janitor import Janitor

_POLL = 0.2  # seconds between looks at whether the run still wants the result
_GRACE = 1.0  # seconds for a signal that ended the program to reach the run too
_DYING = 5.0  # seconds; a process that is stuck in the kernel outlasts any kill
_ABANDONED = "was abandoned, as its run has ended"


class CommandError(RuntimeError):
    """The program failed, ran out of time, or gave no cost that could be read."""


class CommandSetupError(CommandError, psokit.SetupError):
    """The failure looks like one that every point would have."""


class Stopped(CommandError):
    """The program was told to stop by someone else, which says nothing about its point."""


if sys.platform == "win32":
    from psokit_problems.windows_line import command_line

    _STOPPED = {0xC000013A}  # by Ctrl-C, Ctrl-Break or the closing of its console
    _SUSPENDED = 0x4

    def _start(
        arguments: list[str], folder: Path, ending: ExitStack, **streams: Any
    ) -> subprocess.Popen[bytes]:
        import psutil

        line, job = (
            command_line(arguments, folder),
            ending.enter_context(closing(psokit.WindowsJob())),
        )
        # It is held still until it is in the job, so that no child of its can start outside.
        flags = _SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP
        process = subprocess.Popen(line, cwd=folder, creationflags=flags, **streams)
        ending.callback(process.kill)
        job.add(process.pid)
        with suppress(psutil.NoSuchProcess):
            psutil.Process(process.pid).resume()
        return process

else:
    # A shell or a Java program exits with 128 plus the signal's number.
    _STOPPED = {s for n in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP) for s in (-n, 128 + n)}

    def _start(
        arguments: list[str], folder: Path, ending: ExitStack, **streams: Any
    ) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(arguments, cwd=folder, start_new_session=True, **streams)
        ending.callback(_kill_group, process.pid)
        return process

    def _kill_group(leader: int) -> None:
        with suppress(ProcessLookupError, PermissionError):  # nothing is left, or only zombies
            os.killpg(leader, signal.SIGKILL)


def run_program(
    arguments: list[str],
    folder: Path,
    outputs: tuple[IO[bytes], IO[bytes]],
    timeout: float | None,
    janitor: Janitor,
) -> None:
    streams = {"stdin": subprocess.DEVNULL, "stdout": outputs[0], "stderr": outputs[1]}
    # These unwind also on Ctrl-C, and on the SystemExit with which a run ends its worker.
    with ExitStack() as afterwards, ExitStack() as killing:
        try:
            process = _start(arguments, folder, killing, **streams)
        except OSError as error:
            raise CommandSetupError(
                f"could not start: {error.strerror}. A program must be executable, and on the "
                'PATH, named by its full path, or listed in `files` and named as "./program"'
            ) from None
        except ValueError as error:
            raise CommandError(f"could not start: {error}") from None
        afterwards.callback(_reap, process)
        janitor.watch(folder, process.pid)
        status = _wait(process, timeout or math.inf)
    kind = Stopped if status in _STOPPED else CommandError
    if status < 0:
        raise kind(f"was killed by signal {-status} ({signal.strsignal(-status)})")
    if status > 0:
        raise kind(f"exited with status {status}")


def wait_for_own_signal() -> None:
    """A scheduler signals a job's processes one by one, so the run may be about to end."""
    for _ in range(round(_GRACE / _POLL)):
        sleep(_POLL)
        if psokit.abandoned():
            raise CommandError(f"the program {_ABANDONED}")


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
    raise CommandError(_ABANDONED)


def _reap(process: subprocess.Popen[bytes]) -> None:
    with suppress(subprocess.TimeoutExpired):
        process.wait(_DYING)
