"""Pools run one function on many inputs, somewhere else."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

PATIENCE = 1.0

Finished = list[tuple[Any, Any]]
"""Pairs of a task's key and what the function returned, or a `Failure` if it could not."""


class Pool(ABC):
    abandons = False
    """Whether `withdraw` gives up even the tasks that are running."""
    knows_size = True
    """False where `size` is a guess."""

    @abstractmethod
    def size(self) -> int:
        """How many tasks it runs at once, as far as is known."""

    @abstractmethod
    def idle_workers(self) -> int:
        """How many more tasks would start at once."""

    @property
    @abstractmethod
    def has_room(self) -> bool: ...

    @property
    @abstractmethod
    def busy(self) -> bool:
        """Whether a submitted task is still to be collected."""

    @abstractmethod
    def submit(self, key: Any, argument: Any) -> None: ...

    @abstractmethod
    def collect(self) -> Finished:
        """Wait until a task has ended or there is new room, but no longer than `PATIENCE`."""

    @abstractmethod
    def withdraw(self) -> None:
        """Take back the tasks that have not started."""

    @abstractmethod
    def close(self) -> None: ...
