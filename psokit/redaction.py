"""Keeping arguments and paths out of results and pages, which are made to be shared."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from numbers import Number
from pathlib import Path, PureWindowsPath
from types import ModuleType
from typing import Any

import numpy as np

LEFT_OUT = "<left out>"
"""It stands for the arguments in a shared config."""

_HIDDEN = "..."
_SHORTEST = 4  # a shorter text is no secret, and turns up by chance
_MOST_TEXTS = 1000  # in one list or dict, beyond which they are data that no message quotes
_MOST_VALUES = 10_000  # in all
_WORD = r"""[^\s/\\"']+"""
# A folder's name may have a few words, but a path ends at a file's suffix or at punctuation.
_FOLDER = rf"(?:(?![^\s/\\]*(?:\.\w{{1,4}}|[,:;]) ){_WORD} ){{0,4}}{_WORD}[/\\]+"
_FOLDERS = re.compile(rf"(?<![\w./\\)\]])(?:[A-Za-z]:[/\\]+|/+|\\{{2,}})(?:{_FOLDER})+")
_LOGIN = re.compile(r"""(?<=://)[^\s/"']+@""")
_QUERY = re.compile(r"""(://[^\s"'?]*\?)[^\s"']+""")
_QUOTED_FOLDERS = re.compile(r"""(?<=["'])(?:[A-Za-z]:[/\\]|/)[^"'\n]*[/\\]""")  # with spaces
_ABSOLUTE = re.compile(r"[A-Za-z]:[/\\]|[/\\]")
_OWN_VALUES = ("space", "x0")  # a path among a variable's choices is part of the answer


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """The text without these `secrets`, and without the folders of its absolute paths."""
    for secret in sorted({s for s in secrets if len(s) >= _SHORTEST}, key=len, reverse=True):
        hidden = f"{_HIDDEN}/{_name(secret)}" if _ABSOLUTE.match(secret) else _HIDDEN
        edges = (r"(?<!\w)", r"(?!\w)") if len(secret) < 2 * _SHORTEST else ("", "")
        for spelling in (secret, repr(secret)[1:-1]):  # a short one only as a whole word
            if spelling in text:
                text = re.sub(re.escape(spelling).join(edges), hidden.replace("\\", r"\\"), text)
    text = _QUERY.sub(rf"\1{_HIDDEN}", _LOGIN.sub("", text))
    for known in (sys.prefix, sys.base_prefix, os.path.expanduser("~")):  # noqa: PTH111
        if " " in known:  # where the patterns would take the path to end
            text = text.replace(known, known.replace(" ", "_"))
    return _FOLDERS.sub(f"{_HIDDEN}/", _QUOTED_FOLDERS.sub(f"{_HIDDEN}/", text))


def texts_among(value: Any, depth: int = 6) -> Iterator[str]:
    """The strings, paths and numbers in some arguments, as a message would quote them."""
    level = [value]
    for _ in range(depth):
        for each in level:
            if isinstance(each, str | Path | Number) and not isinstance(each, bool):
                with suppress(ValueError):  # an integer too long to print
                    yield str(each)
            elif isinstance(each, bytes):
                yield repr(each[:_MOST_TEXTS])[2:-1]
            elif _is_array(each):  # which rounds its numbers when it is printed
                yield from (str(each), repr(each))
        parts = (part for each in level for part in islice(_parts_of(each), _MOST_TEXTS))
        level = list(islice(parts, _MOST_VALUES))


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or type(value).__name__ in ("Series", "DataFrame")


def _parts_of(value: Any) -> Iterable[Any]:
    if isinstance(value, Mapping):
        return value.values()
    if isinstance(value, list | tuple | set | frozenset):
        return value
    if _is_array(value):
        head = value if isinstance(value, np.ndarray) else value.head(_MOST_TEXTS)
        return np.asarray(head).flat
    if isinstance(value, str | Path | Number | type | ModuleType):
        return ()
    with suppress(TypeError):  # an object of an extension type may not show its members
        state: Any = object.__getstate__(value)
        tables = state if isinstance(state, tuple) else [state]  # the second has its slots
        return [part for table in tables if table for part in table.values()]
    return ()


def shareable_config(options: Mapping[str, Any]) -> dict[str, Any]:
    """A config as JSON holds it, with no arguments, and with only the names of its files."""
    shared = {
        key: value if key in _OWN_VALUES else _without_folders(value)
        for key, value in options.items()
    }
    if shared.get("args"):
        shared["args"] = LEFT_OUT
    if isinstance(objective := shared.get("objective"), dict) and objective.get("arguments"):
        objective["arguments"] = LEFT_OUT
    return shared


def _without_folders(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_folders(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_without_folders, value)]
    if not isinstance(value, str):
        return value
    return _name(value) if _ABSOLUTE.match(value) else redact(value)


def _name(path: str) -> str:
    return PureWindowsPath(path).name  # which takes either kind of slash
