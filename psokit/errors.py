"""The exceptions that psokit raises, and the wording they share."""

from __future__ import annotations

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType
from typing import Any


class PsokitError(Exception):
    """The base of psokit's errors."""


class ConfigError(PsokitError, ValueError):
    """Bad input. `key` is the dotted path of the option at fault, if there is one."""

    def __init__(self, cause: str, key: str = "") -> None:
        super().__init__(cause, key)
        self.cause = cause
        self.key = key

    def __str__(self) -> str:
        return f"{self.key}: {self.cause}" if self.key else self.cause

    def under(self, parent: str) -> ConfigError:
        """The same error, seen from the table that holds the key."""
        error = ConfigError(self.cause, ".".join(part for part in (parent, self.key) if part))
        error.__cause__ = self.__cause__
        return error


class PluginError(PsokitError):
    """A plugin failed to load, or broke its contract during a run."""

    result: Any = None
    """The best so far, if a run was under way."""


class ObjectiveError(PsokitError):
    """The objective, a constraint or the callback failed. `result` is the best so far."""

    point: Any = None
    result: Any = None


class Interrupted(KeyboardInterrupt):
    """The run was stopped by Ctrl-C. `result` is the best so far."""

    result: Any = None


def suggest(word: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else all of them."""
    known = sorted(known)
    if nearest := difflib.get_close_matches(str(word).lower(), known, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(known)}." if known else "There are none to choose from."


def listed(names: list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def summarise(error: BaseException) -> str:
    """An exception as the last line of its traceback."""
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module of an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        package = module.partition(".")[0]
        raise ConfigError(f'{package} is not installed: pip install "psokit[{extra}]"') from None
