"""Sending a function to other processes."""

from __future__ import annotations

import io
import pickle
import sys
import threading
import uuid
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from psokit.errors import ConfigError, summarise
from psokit.options.user_modules import introduced_modules

_PACKING = threading.RLock()  # cloudpickle has one register of modules for the whole process


class Parcel:
    """A function that is pickled once, lambdas included, and unpickled once in each process."""

    _opened: dict[str, Callable[[Any], Any]] = {}

    def __init__(self, function: Callable[[Any], Any], workers_have_main: bool = False) -> None:
        """With `workers_have_main`, a script's functions use each worker's own global variables."""
        self._workers_have_main = workers_have_main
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

        with _PACKING:
            if self._packed:
                return
            theirs = cloudpickle.list_registry_pickle_by_value()
            by_value = [each for each in introduced_modules() if each.__name__ not in theirs]
            for module in by_value:
                cloudpickle.register_pickle_by_value(module)
            try:
                dumps = _dumps_by_name if self._workers_have_main else cloudpickle.dumps
                self._packed = dumps(self._function)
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


def _dumps_by_name(content: Any) -> bytes:
    """As cloudpickle, but a script's function goes by its name too, as plain pickle sends it."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if not (isinstance(value, FunctionType) and _in_main(value.__qualname__) is value):
                return super().reducer_override(value)
            try:
                copy = cloudpickle.dumps(value)
            except Exception:  # it refers to something that only a worker's own can stand in for
                copy = None
            return _own_or_copy, (value.__qualname__, value.__code__, copy)

    with io.BytesIO() as file:
        Pickler(file).dump(content)
        return file.getvalue()


def _in_main(name: str) -> Any:
    found: Any = sys.modules["__main__"]
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


def _own_or_copy(name: str, code: CodeType, copy: bytes | None) -> Any:
    """The worker's own function, unless it has none or an older one."""
    if getattr(_in_main(name), "__code__", None) == code:
        return _in_main(name)
    if copy is None:
        raise ConfigError(f"the executor's workers do not have the function {name}", "objective")
    return pickle.loads(copy)
