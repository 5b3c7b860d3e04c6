"""Finding the files that an objective may read."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from types import FunctionType
from typing import Any

from psokit.storage.digests import texts_in

_MOST_TEXTS, _MOST_FOLDERS = 200, 20  # that are tried together as a path
_RESULTS = {"results.sqlite", "checkpoint.npz"}  # a folder with one of these is psokit's output


def places_in(value: Any, depth: int = 4) -> Iterator[Path]:
    """The files and folders that a value names, or the first of the values in it."""
    if isinstance(value, str | Path):
        if len(str(value)) < 1000 and os.path.exists(value):  # noqa: PTH110
            yield Path(value).absolute()
    elif depth and isinstance(value, dict | list | tuple):
        for part in islice(value.values() if isinstance(value, dict) else value, _MOST_TEXTS):
            yield from places_in(part, depth - 1)


def places_in_options(options: Iterable[tuple[str, Any]]) -> Iterator[Path]:
    """The absolute paths among an objective's texts, as in a program's `--data=/runs/a.csv`."""
    for _, value in options:
        for text in value if isinstance(value, list | tuple) else [value]:
            if isinstance(text, str):
                for part in (text, text.partition("=")[2]):
                    yield from places_in(part) if Path(part).is_absolute() else ()


def mentioned_files(values: list[Any], functions: list[FunctionType]) -> list[Path]:
    """Files whose paths stand in the code, whole or in pieces, from here or from that code."""
    texts = [text for function in functions for text in texts_in(function)]
    named = [*texts, *(value for value in values if isinstance(value, str | Path))]
    found = [path for value in [*values, *texts] for path in places_in(value, 1)]
    folders = [Path(function.__code__.co_filename).parent.absolute() for function in functions]
    folders = list(dict.fromkeys([*folders, *(p for p in found if p.is_dir() and p.name)]))
    pieces = list(dict.fromkeys(str(each).lstrip("/\\") for each in named if len(str(each)) < 256))
    for folder in islice(folders, _MOST_FOLDERS):  # the list grows on the way
        for piece in filter(None, pieces[:_MOST_TEXTS]):
            for path in places_in(folder / piece):
                found.append(path)
                if path.is_dir() and path not in folders and path.name != "..":
                    folders.append(path)
    return [path for path in dict.fromkeys(found) if path.is_file()]


def files_under(path: Path, most: int) -> list[Path]:
    """The first files in a folder, without what is hidden and without psokit's output."""
    files: list[Path] = []
    for folder, folders, names in islice(os.walk(path), most):
        is_output = not _RESULTS.isdisjoint(names) and (
            Path(folder) != path or "results.sqlite" in names
        )
        folders[:] = sorted(f for f in folders if not (is_output or f.startswith((".", "__py"))))
        files += [Path(folder, name) for name in sorted(names) if not (is_output or name[0] == ".")]
        if len(files) > most:
            break
    return files


def log_files() -> set[Path]:
    """Those that this process's loggers write to."""
    loggers = [logging.root, *list(logging.root.manager.loggerDict.values())]
    handlers = [each for logger in loggers for each in getattr(logger, "handlers", ())]
    return {Path(h.baseFilename).resolve() for h in handlers if isinstance(h, logging.FileHandler)}
