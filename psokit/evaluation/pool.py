"""Pools run one function on many inputs, somewhere else."""

from __future__ import annotations

import pickle
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from psokit.errors import ConfigError, summarise
from psokit.options.user_modules import introduced_modules

PATIENCE = 1.0

Finished = list[tuple[Any, Any]]
"""Pairs of a task's key and what the function returned, or a `Failure` if it could not."""


class Pool(ABC):
    @abstractmethod
    def size(self) -> int:
        """How many tasks it runs at once, as far as is known."""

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


class Parcel:
    """A function that is pickled once, lambdas included, and unpickled once in each process."""

    _opened: dict[str, Callable[[Any], Any]] = {}

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function: Callable[[Any], Any] | None = function
        self._token, self._packed = uuid.uuid4().hex, b""

    def __call__(self, argument: Any) -> Any:
        return self.open()(argument)

    def open(self) -> Callable[[Any], Any]:
        if self._function is None:
            function = Parcel._opened.get(self._token) or pickle.loads(self._packed)
            Parcel._opened = {self._token: function}  # a long-lived worker keeps only the latest
            self._function = function
        return self._function

    def pack(self) -> None:
        import cloudpickle

        if not self._packed:
            for module in (by_value := introduced_modules()):
                cloudpickle.register_pickle_by_value(module)
            try:
                self._packed = cloudpickle.dumps(self._function)
            except Exception as error:
                raise ConfigError(
                    f"it cannot be sent to a worker ({summarise(error)}): open files, locks and "
                    "connections inside the function",
                    "objective",
                ) from error
            finally:
                for module in by_value:
                    cloudpickle.unregister_pickle_by_value(module)

    def __getstate__(self) -> dict[str, Any]:
        self.pack()
        return vars(self) | {"_function": None}
