"""A Windows *job*: processes that end together, at the latest when their owner dies."""

from __future__ import annotations

import ctypes
import os
import uuid
from functools import cache
from typing import Any

_KILL_ON_CLOSE, _MAY_BREAK_AWAY = 0x2000, 0x0800
_EXTENDED_LIMITS = 9
_SET_QUOTA_AND_TERMINATE, _ASSIGN_PROCESS = 0x0100 | 0x0001, 0x0001  # rights to a process and a job


class _BasicLimits(ctypes.Structure):
    _fields_ = (
        ("user_times", ctypes.c_int64 * 2),
        ("flags", ctypes.c_uint32),
        ("working_set_sizes", ctypes.c_size_t * 2),
        ("active_processes", ctypes.c_uint32),
        ("affinity", ctypes.c_size_t),
        ("priority_and_scheduling", ctypes.c_uint32 * 2),
    )


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (
        ("basic", _BasicLimits),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory_sizes", ctypes.c_size_t * 4),
    )


_windows: Any = ctypes  # some of its members exist only there


@cache
def _kernel() -> Any:
    kernel = _windows.WinDLL("kernel32", use_last_error=True)  # our own, so its types are too
    for opener in (kernel.CreateJobObjectW, kernel.OpenJobObjectW, kernel.OpenProcess):
        opener.restype = ctypes.c_void_p
    return kernel


def _checked(result: int | None) -> ctypes.c_void_p:
    if not result:
        raise _windows.WinError(_windows.get_last_error())
    return ctypes.c_void_p(result)


class WindowsJob:
    """On Windows, for an objective that starts programs: they end when this is closed."""

    def __init__(self, may_break_away: bool = False) -> None:
        self.name = f"psokit-{uuid.uuid4().hex}"
        self._handle: ctypes.c_void_p | None = _checked(_kernel().CreateJobObjectW(None, self.name))
        limits = _Limits(_BasicLimits(flags=_KILL_ON_CLOSE | _MAY_BREAK_AWAY * may_break_away))
        where = ctypes.byref(limits), ctypes.sizeof(limits)
        _checked(_kernel().SetInformationJobObject(self._handle, _EXTENDED_LIMITS, *where))

    def add(self, pid: int) -> None:
        """Take in a process, and so every one that it starts later."""
        _assign(self._handle, pid)

    def close(self) -> None:
        if self._handle is not None:
            _kernel().TerminateJobObject(self._handle, 1)
            _kernel().CloseHandle(self._handle)
            self._handle = None


def join_job(name: str) -> None:
    """Put this process in another's job. It fails if that one has died."""
    job = _checked(_kernel().OpenJobObjectW(_ASSIGN_PROCESS, False, name))
    try:
        _assign(job, os.getpid())
    finally:
        _kernel().CloseHandle(job)


def _assign(job: ctypes.c_void_p | None, pid: int) -> None:
    process = _checked(_kernel().OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
    try:
        _checked(_kernel().AssignProcessToJobObject(job, process))
    finally:
        _kernel().CloseHandle(process)
