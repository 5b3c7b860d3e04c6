"""Holding back Ctrl-C for the moment in which a search could not be saved."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, Self

SIGNAL_DELAY = 0.5
"""Seconds to wait before a point is blamed for a killed process: this one may be next."""


class Terminated(SystemExit):
    """An exit by the program's signal handler, as opposed to one by the objective."""


class Interrupts:
    """Delays the program's own signal handlers until `release`. A second signal never waits."""

    def __init__(self, is_safe: Callable[[], bool]) -> None:
        self._is_safe = is_safe
        self._handlers: dict[int, Any] = {}
        self.held: int | None = None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if callable(handler := signal.getsignal(number)):
                    self._handlers[number] = handler
                    signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self._is_safe() or self.held is not None:
            self._pass_on(number, frame)
        else:
            self.held = number

    def release(self) -> None:
        number, self.held = self.held, None
        if number is not None:
            self._pass_on(number, None)

    def _pass_on(self, number: int, frame: FrameType | None) -> None:
        try:
            self._handlers[number](number, frame)
        except SystemExit as leaving:
            raise Terminated(leaving.code) from None
