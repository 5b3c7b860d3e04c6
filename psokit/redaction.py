"""Keeping arguments and paths out of results and pages, which are made to be shared."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Any

LEFT_OUT = "<left out>"
"""It stands for the arguments in a shared config."""

_HIDDEN = "..."
_SHORTEST = 4  # a shorter text is no secret, and turns up by chance
_MOST_TEXTS = 1000  # in one list or dict, beyond which they are data that no message quotes
_FOLDERS = re.compile(r"""(?<![\w./\\)\]])(?:[A-Za-z]:[/\\]+|/|\\{2,})(?:[^\s/\\"']+[/\\]+)+""")
_QUOTED_FOLDERS = re.compile(r"""(?<=["'])(?:[A-Za-z]:[/\\]|/)[^"'\n]*[/\\]""")  # with spaces
_ABSOLUTE = re.compile(r"[A-Za-z]:[/\\]|[/\\]")
_OWN_VALUES = ("space", "x0")  # a path among a variable's choices is part of the answer


def redact(text: str, secrets: Iterable[str] = ()) -> str:
    """The text without these `secrets`, and without the folders of its absolute paths."""
    for secret in sorted({s for s in secrets if len(s) >= _SHORTEST}, key=len, reverse=True):
        hidden = f"{_HIDDEN}/{_name(secret)}" if _ABSOLUTE.match(secret) else _HIDDEN
        edges = (r"(?<!\w)", r"(?!\w)") if len(secret) < 2 * _SHORTEST else ("", "")
        for spelling in (secret, repr(secret)[1:-1]):  # a short one only as a whole word
            text = re.sub(re.escape(spelling).join(edges), hidden.replace("\\", r"\\"), text)
    for known in (sys.prefix, sys.base_prefix, os.path.expanduser("~")):  # noqa: PTH111
        if " " in known:  # where the patterns would take the path to end
            text = text.replace(known, known.replace(" ", "_"))
    return _FOLDERS.sub(f"{_HIDDEN}/", _QUOTED_FOLDERS.sub(f"{_HIDDEN}/", text))


def texts_among(value: Any, depth: int = 4) -> Iterator[str]:
    """The strings and paths in some arguments."""
    if isinstance(value, str | Path):
        yield str(value)
    elif depth and isinstance(value, Mapping | list | tuple):
        for part in islice(value.values() if isinstance(value, Mapping) else value, _MOST_TEXTS):
            yield from texts_among(part, depth - 1)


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
