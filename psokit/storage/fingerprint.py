"""What a run was made with, as far as can be told without evaluating anything."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from types import FunctionType
from typing import Any

from psokit.arrays import Saved
from psokit.config.model import Config, Role, options_for
from psokit.storage.digests import code_digest, data_digest, file_digest, texts_in

FULL, QUICK = "full", "quick"
FILE = "the file "
"""How the name of a file's digest begins."""

_LARGEST = {FULL: math.inf, QUICK: 2**18}  # bytes that are read of one value
_MOST_PARTS, _MOST_FILES = 200, 10_000  # of one value, and in one folder
_SCRIPTS = (".py", ".sh", ".bat", ".cmd", ".ps1", ".jl", ".m", ".r", ".exe")


@dataclass(frozen=True)
class Fingerprint:
    """Digests of what a config's JSON does not show, each under a name."""

    method: str | None = None
    """How the objective's were taken; None where a file had none."""
    strategies: dict[str, str] = field(default_factory=dict)
    """The code that the user wrote, for each option that chooses a strategy."""
    code: dict[str, str] = field(default_factory=dict)
    """The objective and the constraints, and the values and files that they refer to."""
    data: dict[str, str] = field(default_factory=dict)
    """The objective's arguments, and the files that it is given."""
    times: dict[str, int] = field(default_factory=dict)
    """When each file was last written. This is not stored."""

    def changed_strategies(self, now: Fingerprint) -> list[str]:
        return [key for key, old in self.strategies.items() if now.strategies.get(key) != old]

    def save(self) -> Saved:
        return {key: value for key, value in vars(self).items() if key != "times"}


def strategy_digests(config: Config, with_data: bool) -> dict[str, str]:
    """With `with_data`, a strategy has also changed when a value that it refers to has."""
    chosen = {key: getattr(config, key) for key in options_for(Role.PRESET)}
    return {
        key: code_digest(part, data_digest if with_data else None)
        for key, part in chosen.items()
        if part and not isinstance(part, str | int)
    }


def fingerprint(config: Config, checkpoint: Path | None = None, method: str = FULL) -> Fingerprint:
    """That of a resolved config's objective. The quick method passes over whatever is large."""
    found, largest = Fingerprint(method), _LARGEST[method]
    values: list[Any] = []
    functions: list[FunctionType] = []
    objective = [config.objective, *config.constraints]
    found.code["text"] = code_digest(objective, values.append, functions.append)
    for index, value in enumerate(values):
        for name, part in _parts(str(index), value):
            found.code[name] = data_digest(part, largest)
    args = config.args if isinstance(config.args, dict) else dict(enumerate(config.args))
    for key, arg in args.items():
        if isinstance(arg, FunctionType):
            found.code[f"args.{key}"] = code_digest(arg, lambda value: data_digest(value, largest))
        for name, part in _parts(f"args.{key}", arg):
            found.data[name] = data_digest(part.name if isinstance(part, Path) else part, largest)

    given = [*_places(args), *config.paths.values()]
    given += config.objective.inputs() if config.objective else ()
    mentioned = [path for path in _mentioned(values, functions) if path not in given]
    for index, path in enumerate([*given, *mentioned]):
        if files := _files_in(path, checkpoint, method):
            is_code = index >= len(given) or path.suffix.lower() in _SCRIPTS
            digests, name = found.code if is_code else found.data, f"{FILE}{path.name}"
            own = [(file.relative_to(path).parts, file_digest(file, largest)) for file in files]
            digests[name] = data_digest([digests.get(name), own])
            found.times[name] = found.times.get(name, 0) + sum(map(_time_of, files))
    return found


def _parts(name: str, value: Any) -> list[tuple[str, Any]]:
    """A small dict or an object by its members, so that a counter in it hides no other."""
    members = value if isinstance(value, dict) else getattr(value, "__dict__", None)
    is_small = isinstance(members, dict) and 0 < len(members) <= _MOST_PARTS
    # A library's object has private caches, which fill as it is used.
    if not (is_small and all(isinstance(key, str) and key[:1] != "_" for key in members or ())):
        return [(name, value)]
    return [(f"{name}.{key}", part) for key, part in dict(members or {}).items()]


def _places(value: Any, depth: int = 4) -> Iterator[Path]:
    """The files and folders that a value names, or the first of the values in it."""
    if isinstance(value, str | Path):
        if len(str(value)) < 1000 and os.path.exists(value):  # noqa: PTH110
            yield Path(value).absolute()
    elif depth and isinstance(value, dict | list | tuple):
        for part in islice(value.values() if isinstance(value, dict) else value, _MOST_PARTS):
            yield from _places(part, depth - 1)


def _mentioned(values: list[Any], functions: list[FunctionType]) -> list[Path]:
    """Files whose names stand in the code: in the working folder, or beside that code."""
    named = [part for value in values for _, part in _parts("", value)]
    for function in functions:
        folder = Path(function.__code__.co_filename).parent
        named += [place for text in texts_in(function) for place in (text, folder / text)]
    places = (path for part in named for path in _places(part, 1))
    return [path for path in dict.fromkeys(places) if path.is_file()]


def _files_in(path: Path, checkpoint: Path | None, method: str) -> list[Path]:
    if not path.is_dir():
        return [path] if path.is_file() and path.resolve() != checkpoint else []
    holds_run = (
        place.is_relative_to(path.resolve()) for place in (Path.cwd(), checkpoint) if place
    )
    if method == QUICK or any(holds_run):  # then it would change with every save or log
        return []
    files: list[Path] = []
    for folder, folders, names in os.walk(path):
        is_output = "results.sqlite" in names
        folders[:] = sorted(f for f in folders if not (is_output or f.startswith((".", "__py"))))
        files += [Path(folder, name) for name in sorted(names) if not (is_output or name[0] == ".")]
        if len(files) > _MOST_FILES:
            break
    return files


def _time_of(file: Path) -> int:
    try:
        return file.stat().st_mtime_ns
    except OSError:
        return 0


def changed_options(stored: Mapping[str, Any], config: Config, keys: Iterable[str]) -> list[str]:
    """Those of `keys` in which a resolved config differs from a stored one."""
    now = _as_json(config, keys)
    return [
        key for key in now if not _same(_essence(key, stored.get(key)), _essence(key, now[key]))
    ]


def _as_json(config: Config, keys: Iterable[str]) -> dict[str, Any]:
    table = config.model_dump(mode="json", include=set(keys))
    return json.loads(json.dumps(table, default=str))  # type: ignore[no-any-return]


def _essence(key: str, value: Any) -> Any:
    if key in ("space", "objectives") and isinstance(value, dict):
        return [[name, variable] for name, variable in value.items()]  # their order matters
    if key == "constraints":  # a function is known by what it gives, and not by its name
        return [table | {"function": None, "name": None} for table in value]
    if key == "objective" and value and value["name"] == "python":  # its code is in a fingerprint
        return "python"
    return value


def _same(stored: Any, now: Any) -> bool:
    if isinstance(stored, dict) and isinstance(now, dict):
        return all(_same(stored.get(key), now.get(key)) for key in {*stored, *now})
    if isinstance(stored, list) and isinstance(now, list):
        return len(stored) == len(now) and all(map(_same, stored, now))
    if isinstance(stored, str) and isinstance(now, str):
        return _without_places(stored) == _without_places(now)
    # An option that a later release adds is absent from the stored config, and empty by default.
    return bool(stored == now) or (stored is None and now in ([], {}, False))


def _without_places(text: str) -> str:
    """Without an object's address or a file's folder, which change while the run does not."""
    return re.sub(r" at 0x[0-9a-fA-F]+|^(?:[A-Z]:)?[/\\].*[/\\]", "", text)
