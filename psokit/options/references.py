"""Options that point outside a config: paths relative to its file, and the code that it names."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from pydantic import AfterValidator, PlainSerializer, PlainValidator, WithJsonSchema

from psokit.errors import ConfigError, suggest, summarise
from psokit.options.user_modules import UserFile, introduced_modules, run_file, withdraw_modules

_folder: ContextVar[Path] = ContextVar("folder", default=Path())
_only_code: ContextVar[Collection[str] | None] = ContextVar("only_code", default=None)


@contextmanager
def relative_to(folder: Path) -> Iterator[None]:
    """Validate options as if they stood in a file in `folder`."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


@contextmanager
def no_code(but: Collection[str]) -> Iterator[None]:
    """Refuse every option that names code: for options that come from stored data."""
    token = _only_code.set(but)
    try:
        yield
    finally:
        _only_code.reset(token)


def absolute(path: str | Path) -> Path:
    return (_folder.get() / Path(path).expanduser()).resolve()


def load_module(reference: str) -> ModuleType:
    """Import a module by name, or run a `.py` file."""
    with _importing(reference):
        if reference.endswith(".py"):
            return run_file(_read(reference))
        if sys.modules.get(reference) in introduced_modules():
            withdraw_modules()
        return importlib.import_module(reference)


@contextmanager
def _importing(reference: str) -> Iterator[None]:
    if (allowed := _only_code.get()) is not None and reference not in allowed:
        raise ConfigError(f"stored data may not run code ({reference}): pass this option yourself")
    try:
        yield
    except ConfigError:
        raise
    except (Exception, SystemExit) as error:
        raise ConfigError(f"importing {reference} raised {summarise(error)}") from error


def _read(reference: str) -> UserFile:
    path = absolute(reference.replace("\\", "/"))
    if not path.is_file():
        raise ConfigError(f"there is no file {path}")
    return UserFile(str(path), importlib.util.decode_source(path.read_bytes()))


class FileFunction:
    """A function from a `.py` file. It pickles as the file's text, so workers need no copy."""

    def __init__(self, file: UserFile, name: str) -> None:
        self.file, self.name = file, name
        self.function = _attribute(run_file(file), name, file.path)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return FileFunction, (self.file, self.name)

    def __repr__(self) -> str:
        return f"{self.file.path}:{self.name}"


def _attribute(module: ModuleType, name: str, where: str) -> Callable[..., Any]:
    try:
        found: Any = reduce(getattr, name.split("."), module)
    except AttributeError:
        known = [key for key, value in vars(module).items() if callable(value)]
        raise ConfigError(f"{where} has no function {name!r}. {suggest(name, known)}") from None
    if not callable(found):
        raise ConfigError(f"{name!r} in {where} is not a function")
    return found  # type: ignore[no-any-return]


def _load_function(value: Any) -> Any:
    if callable(value):
        return value
    where, _, name = value.strip().rpartition(":") if isinstance(value, str) else ("", "", "")
    if not where:
        raise ConfigError(f'expected a function, "file.py:name" or "module:name" (got {value!r})')
    if "<" in name:
        raise ConfigError(f"{value} cannot be imported by name: pass the function itself")
    if not where.endswith(".py"):
        return _attribute(load_module(where), name, where)
    with _importing(where):
        return FileFunction(_read(where), name)


def function_name(function: Any) -> str:
    """The text that names a function in a config."""
    if isinstance(function, FileFunction):
        return repr(function)
    if hasattr(function, "__self__") or not hasattr(function, "__qualname__"):
        # The name of its class or method would load, but as something else.
        return f"{type(function).__module__}:<{type(function).__qualname__} object>"
    where = function.__module__
    module = sys.modules.get(where)
    if where == "__main__" or module in introduced_modules():
        where = getattr(module, "__file__", where)
    return f"{where}:{function.__qualname__}"


Function = Annotated[
    Callable[..., Any],
    PlainValidator(_load_function),
    PlainSerializer(function_name, when_used="json"),
    WithJsonSchema({"type": "string"}),
]
"""An option that takes a callable, `"file.py:name"` or `"module:name"`."""

RelativePath = Annotated[Path, AfterValidator(absolute)]
"""An option that takes a path, relative to the config file that gives it."""
