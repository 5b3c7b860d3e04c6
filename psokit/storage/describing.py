"""Options, data and code as plain data: the same in every process, and in any folder."""

from __future__ import annotations

import dataclasses
import hashlib
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from pydantic import BaseModel

from psokit.config.registry import is_ours
from psokit.options.references import FileFunction
from psokit.options.strategy import Strategy
from psokit.options.user_modules import file_of


def hash_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


class Describer:
    """Describes code by its own text, defaults and the functions that it wraps.

    A `thorough` one also follows whatever the user's code refers to. That takes a changed counter
    for a changed function, which suits a study, where the price is a rerun, but not a checkpoint.
    """

    def __init__(self, thorough: bool = False) -> None:
        self._thorough = thorough
        self._open: set[int] = set()
        self._code_seen: dict[int, tuple[int, Any]] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, bool | int | float | str | None):
            return value
        if id(value) in self._open:
            return "itself"
        if isinstance(value, FunctionType | type):
            if id(value) in self._code_seen:
                return self._code_seen[id(value)][0]
            self._code_seen[id(value)] = len(self._code_seen), value
        self._open.add(id(value))
        try:
            return self._data(value)
        finally:
            self._open.remove(id(value))

    def _data(self, value: Any) -> Any:
        match value:
            case list():
                return [self(item) for item in value]
            case tuple():
                return {"tuple": self(list(value))}
            case Mapping():
                return {_text(key): self(item) for key, item in value.items()}
            case Set():
                return sorted(repr(self(item)) for item in value)
            case Path():
                return value.name
            case BaseModel():
                return self._options(value)
            case type():
                return self._class(value)
            case ModuleType():
                return value.__name__
            case _ if callable(value):
                return self._callable(value)
            case _ if hasattr(type(value), "tocoo"):  # SciPy's sparse matrices
                sparse = value.tocoo()
                return self([sparse.shape, sparse.row, sparse.col, sparse.data])
            case _ if hasattr(type(value), "__array__"):
                array = np.asarray(value)
                plain = array.dtype != object
                return [array.shape, hash_bytes(array.tobytes()) if plain else self(array.tolist())]
        return self._instance(value)

    def _instance(self, value: Any) -> Any:
        cls = type(value)
        kind = self(cls) if self._thorough else cls.__name__
        if dataclasses.is_dataclass(value):
            return [kind, {f.name: self(getattr(value, f.name)) for f in dataclasses.fields(value)}]
        if hasattr(value, "__dict__") and (cls is SimpleNamespace or _is_users(cls)):
            return [kind, self(vars(value))]
        return _text(value)

    def _options(self, model: BaseModel) -> Any:
        # Without defaults, so that an option added in a later release changes nothing.
        options = {
            key: [self(getattr(model, key)), *_file_contents(getattr(model, key))]
            for key, field in type(model).model_fields.items()
            if field.is_required() or Describer()(getattr(model, key)) != Describer()(field.default)
        }
        if not isinstance(model, Strategy):
            return options
        by_name = is_ours(type(model).__module__) and not self._thorough
        return [model.name, options, None if by_name else self(type(model))]

    def _callable(self, function: Any) -> Any:
        match function:
            case FileFunction():
                return [function.name, function.source]
            case partial():
                return self([function.func, function.args, function.keywords])
            case MethodType():
                return self([function.__func__, function.__self__ if self._thorough else None])
            case FunctionType():
                return self._function(function)
            case _ if hasattr(function, "__wrapped__"):
                return self(function.__wrapped__)
        if isinstance(name := getattr(function, "__name__", None), str):  # a compiled function
            return name
        return self._instance(function) if self._thorough else self(type(function))

    def _function(self, function: FunctionType) -> Any:
        captured = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                captured.append(cell.cell_contents)
        if not (self._thorough and _is_users(function)):
            captured = [item for item in captured if inspect.isfunction(inspect.unwrap(item))]
        if not self._thorough:
            text = _source(function) or self._bytecode(function.__code__)
        elif _is_users(function):  # the loaded code too, as its file may have been edited since
            captured += [function.__globals__.get(name) for name in _names(function.__code__)]
            text = [self._bytecode(function.__code__), _module_file(function)]
        else:
            text = self._installed(function)
        return [text, self([function.__defaults__, function.__kwdefaults__, captured])]

    def _class(self, cls: type) -> Any:
        if file := file_of(cls):
            return file.source
        if not _is_users(cls):
            return self._installed(cls)
        members = {
            name: getattr(member, "fget", getattr(member, "__func__", member))
            for name, member in vars(cls).items()
            if not name.startswith(("__pydantic", "__dataclass", "_abc", "model_"))
        }
        own = (FunctionType, int, float, tuple, np.ndarray)
        kept = {name: member for name, member in members.items() if isinstance(member, own)}
        kept.pop("__firstlineno__", None)
        if getattr(kept.get("move"), "__module__", "").startswith("psokit."):
            del kept["move"]  # written into the class by its base
        return [cls.__name__, self(kept), self(list(cls.__bases__))]

    def _installed(self, code: Any) -> Any:
        is_plugin = inspect.isclass(code) and issubclass(code, Strategy)
        watched = self._thorough or (is_plugin and not is_ours(code.__module__))
        return [code.__qualname__, _module_file(code) if watched else None]

    def _bytecode(self, code: CodeType) -> Any:
        constants = [self._bytecode(c) if inspect.iscode(c) else self(c) for c in code.co_consts]
        return [code.co_code.hex(), constants, code.co_names, code.co_varnames, code.co_freevars]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def _file_contents(option: Any) -> Iterator[str]:
    for item in option if isinstance(option, tuple | list) else [option]:
        if isinstance(item, Path) and item.is_file():
            yield hash_bytes(item.read_bytes())


def _is_users(code: Any) -> bool:
    """Whether a function or class is the user's own, and not of a library or of psokit."""
    name = code.__globals__.get("__name__") if isinstance(code, FunctionType) else code.__module__
    if is_ours(str(name)) or str(name).partition(".")[0] in sys.stdlib_module_names:
        return False
    return not _is_in_library(getattr(sys.modules.get(str(name)), "__file__", None))


@cache
def _is_in_library(path: str | None) -> bool:
    return path is not None and (
        bool({"site-packages", "dist-packages"} & set(Path(path).parts))
        or Path(path).is_relative_to(sysconfig.get_path("stdlib"))
    )


def _module_file(code: Any) -> str | None:
    # A script is left out: it holds the study too, and adding a seed must not make all stale.
    path = getattr(sys.modules.get(code.__module__), "__file__", None)
    if code.__module__ == "__main__" or not path or not path.endswith(".py"):
        return None
    return hash_bytes(Path(path).read_bytes()) if Path(path).is_file() else None


def _source(function: FunctionType) -> str | None:
    if function.__name__ != "<lambda>":  # whose source is its whole line, budget and all
        with suppress(OSError):  # typed at a prompt
            return inspect.getsource(function.__code__)
    return None


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
