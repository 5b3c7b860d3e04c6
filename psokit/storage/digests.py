"""Short digests of code and of data, the same in every process and folder."""

from __future__ import annotations

import ast
import hashlib
import inspect
import math
import pickle
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from random import Random
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.random import Generator, RandomState

from psokit.config.registry import is_ours
from psokit.options.base import Model
from psokit.options.references import FileFunction

_LARGEST_READ = 2**26  # bytes; a larger file is known by its size and its time
_DEEPEST = 8  # levels of a value that cannot be pickled


def _short(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:20]


def file_digest(path: Path, largest: float = _LARGEST_READ) -> str:
    """Of a file's content, or of the names and contents of all the files in a folder."""
    if path.is_dir():
        return _short([(entry.name, file_digest(entry)) for entry in sorted(path.iterdir())])
    with suppress(OSError):
        status = path.stat()
        if status.st_size > min(largest, _LARGEST_READ) or not path.is_file():
            return _short(status.st_size, status.st_mtime)
        return hashlib.sha256(path.read_bytes()).hexdigest()[:20]
    return "unreadable"


class _ContentPickler(pickle.Pickler):
    """It gives up beyond `room` bytes."""

    def __init__(self, room: float, on_code: Callable[[Any], object] = id) -> None:
        super().__init__(SimpleNamespace(write=self._write), protocol=5)
        self._on_code = on_code
        self.fast = True  # no memo, which would tell equal objects from identical ones
        self.digest, self._room = hashlib.sha256(), room

    def _write(self, content: Any) -> None:
        self._room -= memoryview(content).nbytes
        if self._room < 0:
            raise MemoryError
        self.digest.update(content)

    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, np.ndarray) and value.nbytes > self._room:  # before it is copied
            raise MemoryError
        if isinstance(value, Path):
            return file_digest(value, self._room) if value.is_file() else value.name
        if isinstance(value, set | frozenset):
            return _short(sorted(map(data_digest, value)))
        if isinstance(value, Random | Generator | RandomState):  # each call changes its state
            return type(value).__name__
        if isinstance(value, FunctionType | type | ModuleType):
            self._on_code(value)
            return getattr(value, "__qualname__", value.__name__)
        return None


def data_digest(value: Any, largest: float = math.inf) -> str:
    """Of an object's content. One that is larger, or cannot be pickled, is known by its type."""
    pickler = _ContentPickler(largest)
    try:
        pickler.dump(value)
    except Exception:
        return type(value).__name__
    return pickler.digest.hexdigest()[:20]


def content_digest(value: Any, largest: float, on_code: Callable[[Any], object]) -> str:
    """As `data_digest`, but a lock or a cycle in a value hides nothing beside it.

    Functions and classes count by name, and are handed to `on_code`.
    """
    seen: set[int] = set()

    def digest(part: Any, depth: int) -> str:
        pickler = _ContentPickler(largest, on_code)
        try:
            pickler.dump(part)
        except MemoryError:
            return type(part).__name__
        except Exception:
            if not depth or id(part) in seen:
                return type(part).__name__
            seen.add(id(part))
            on_code(type(part))
            members = list(members_of(part).items())
            inner = [(data_digest(key), digest(each, depth - 1)) for key, each in members]
            return _short(type(part).__name__, inner)
        return pickler.digest.hexdigest()[:20]

    return digest(value, _DEEPEST)


def members_of(value: Any) -> Mapping[Any, Any]:
    """All that a value consists of. It is empty for one that can only be taken whole."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, partial):
        return {"func": value.func, "args": value.args, "keywords": value.keywords}
    if isinstance(value, MethodType):
        return {"func": value.__func__, "self": value.__self__}
    kind: Any = type(value)
    if kind.__new__ is object.__new__ or isinstance(value, SimpleNamespace):
        with suppress(TypeError):
            state: Any = object.__getstate__(value)
            tables = state if isinstance(state, tuple) else [state]  # the second has its slots
            members = {key: part for table in tables if table for key, part in table.items()}
            # A library's private members are its machinery, which differs between processes.
            if _is_users(kind.__module__) or not any(str(key)[:1] == "_" for key in members):
                return members
    return {}


def code_digest(
    code: Any,
    of_value: Callable[[Any], object] | None,
    on_function: Callable[[FunctionType], object] = id,
    of_module: Callable[[ModuleType], object] | None = None,
) -> str:
    """Of what the user wrote, and of their functions that it refers to. psokit's own is left out.

    It also covers what `of_value` gives for each value that the code refers to, even a counter.
    """
    with_data = of_value is not None
    seen: set[int] = set()

    def describe(value: Any) -> object:
        if isinstance(value, FunctionType | type):
            if id(value) in seen:
                return value.__qualname__
            seen.add(id(value))
        match value:
            case list() | tuple() if any(map(_may_hold_code, value)):
                return [describe(item) for item in value]
            case Model():
                return describe([type(value), *(v for _, v in value if _may_hold_code(v))])
            case FileFunction():
                return describe(value.function)
            case partial():
                return describe([value.func, *value.args, *value.keywords.values()])
            case MethodType():
                return describe([value.__func__, value.__self__])
            case type() if _is_users(value.__module__):
                members = [
                    getattr(m, "fget", getattr(m, "__func__", m)) for m in vars(value).values()
                ]
                methods = [
                    m for m in members if isinstance(m, FunctionType) and _written_by_user(m)
                ]
                return describe([*methods, *value.__bases__]), _constants_of(value)
            case type():
                is_plugin = issubclass(value, Model) and not is_ours(value.__module__)
                return _module_digest(sys.modules.get(value.__module__)) if is_plugin else None
            case FunctionType() if _written_by_user(value):
                on_function(value)
                return _text(value, with_data), [describe(item) for item in _referred_to(value)]
            case ModuleType():
                is_covered = with_data and _is_users(value.__name__)
                return (of_module or _module_digest)(value) if is_covered else None
            case _ if callable(value):
                inner = getattr(value, "__wrapped__", type(value))
                return describe(inner), of_value and of_value(value)
        return of_value and of_value(value)

    return _short(describe(code))


def _may_hold_code(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_may_hold_code, value))
    return callable(value) or isinstance(value, Model)


def _constants_of(cls: type) -> str:
    own = {name: value for name, value in vars(cls).items() if not name.startswith("_")}
    return data_digest({k: v for k, v in own.items() if type(v) in (int, float, tuple)})


def _text(function: FunctionType, as_loaded: bool) -> object:
    """Source outlasts a change of Python. The loaded code is right even if its file was edited."""
    if not as_loaded and function.__name__ != "<lambda>":  # whose source is its whole line
        with suppress(OSError):
            return inspect.getsource(function.__code__)
    return [
        (
            code.co_code,
            code.co_names,
            data_digest([c for c in code.co_consts if type(c) is not CodeType]),
        )
        for code in _with_inner(function.__code__)
    ]


def texts_in(function: FunctionType) -> Iterator[str]:
    """The strings that are written in it."""
    for code in _with_inner(function.__code__):
        yield from (constant for constant in code.co_consts if isinstance(constant, str))


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in filter(inspect.iscode, code.co_consts):
        yield from _with_inner(constant)


def _referred_to(function: FunctionType) -> Iterator[Any]:
    yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            yield cell.cell_contents
    for code in _with_inner(function.__code__):
        yield from (function.__globals__.get(name) for name in code.co_names)


def _written_by_user(function: FunctionType) -> bool:
    return _is_users(str(function.__globals__.get("__name__")))


def _is_users(module: str) -> bool:
    """Whether a module is the user's own, and not a library or psokit."""
    if is_ours(module) or module.partition(".")[0] in sys.stdlib_module_names:
        return False
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    installed = {"site-packages", "dist-packages"} & set(file.parts)
    return not (installed or file.is_relative_to(_standard_library()))


@cache
def _standard_library() -> str:
    return sysconfig.get_path("stdlib")


def _module_digest(module: ModuleType | None) -> str | None:
    file = getattr(module, "__file__", None)
    return None if file is None else file_digest(Path(file))


def syntax_digest(module: ModuleType) -> str | None:
    """Of a module's source, without its comments and its layout."""
    with suppress(AttributeError, OSError, SyntaxError, ValueError, RecursionError):
        return _digest_of_source(Path(module.__file__ or "").read_bytes())
    return _module_digest(module)


@lru_cache(maxsize=256)  # each of a module's functions leads to it again
def _digest_of_source(source: bytes) -> str:
    return _short(ast.dump(ast.parse(source)))
