"""What a run was made with, as far as can be told without evaluating anything."""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType
from typing import Any

from psokit.arrays import Saved
from psokit.config.algorithm import Role
from psokit.config.model import Config, options_for
from psokit.storage.data_files import (
    files_under,
    log_files,
    mentioned_files,
    places_in,
    places_in_options,
)
from psokit.storage.digests import (
    code_digest,
    content_digest,
    data_digest,
    file_digest,
    members_of,
    syntax_digest,
)
from psokit.storage.journal import journal_of

FULL, QUICK = "full", "quick"

_LARGEST = {FULL: math.inf, QUICK: 2**18}  # bytes that are read of one value
_MOST_MEMBERS, _MOST_PARTS = 200, 1000  # of one value, and with those of its members
_MOST_FILES, _MOST_NAMED = 10_000, 1000  # in one folder, and those with a digest of their own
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
    left: dict[str, str] | None = None
    """The arguments as the run left them, if it changed them, as by filling a cache."""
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
    code: list[Any] = [[config.objective, *config.constraints]]
    arguments = _argument_parts(config, code)
    found.data.update(_digests(arguments, method, code))

    named: list[Any] = []
    functions: list[FunctionType] = []
    seen, uses = set[int](), Counter[str]()
    for each in code:  # it grows on the way: code refers to values, which may hold further code
        if id(each) in seen or len(seen) > _MOST_PARTS:
            continue
        seen.add(id(each))
        uses[name := getattr(each, "__qualname__", "text")] += 1
        name += f" {uses[name]}" * (uses[name] > 1)
        values: list[Any] = []
        found.code[name] = code_digest(each, values.append, functions.append, syntax_digest)
        for index, value in enumerate(values):
            parts = _parts(f"{name}:{index}", value, code)
            found.code.update(_digests(parts, method, code))
            named += [part for _, part in parts]

    given = [path for _, part in arguments for path in places_in(part)]
    given += [*config.paths.values(), *(config.objective.inputs() if config.objective else ())]
    mentioned = [*mentioned_files(named, functions), *places_in_options(config.objective or ())]
    own = log_files()
    if checkpoint is not None:
        own |= {checkpoint, journal_of(checkpoint)}
    for path in dict.fromkeys([*given, *mentioned]):
        if not path.is_dir():
            if path.is_file() and path.resolve() not in own:
                _enter(found, path.name, path, largest, path in given)
        elif method == FULL and path.resolve().name:  # a lone slash is no folder of data
            run = [place for place in (Path.cwd(), checkpoint) if place]
            holds_run = any(place.is_relative_to(path.resolve()) for place in run)
            _enter_folder(found, path, own, path in given and not holds_run)
    return found


def argument_digests(config: Config) -> dict[str, str]:
    """Those of a full fingerprint that stand for the arguments themselves."""
    return _digests(_argument_parts(config, []), FULL, [])


def _argument_parts(config: Config, code: list[Any]) -> list[tuple[str, Any]]:
    args = config.args if isinstance(config.args, dict) else dict(enumerate(config.args))
    parts = [part for key, arg in args.items() for part in _parts(f"args.{key}", arg, code)]
    return [("args", _outline(args)), *parts]


def _outline(members: Mapping[Any, Any]) -> bytes:
    """It changes when a member comes or goes."""
    return repr(sorted(map(repr, members))).encode()


def _parts(name: str, value: Any, code: list[Any]) -> list[tuple[str, Any]]:
    """A value by its members, so that a counter in it hides no other. Its classes join `code`."""
    queue, parts, seen = [(name, value)], [], set[int]()
    for place, part in queue:  # which grows on the way
        members = (
            dict(members_of(part)) if id(part) not in seen and _is_worth_dividing(part) else {}
        )
        has_names = all(isinstance(key, str | int) for key in members)
        if members and has_names and len(queue) + len(members) <= _MOST_PARTS:
            seen.add(id(part))
            code.append(type(part))
            parts.append((place, _outline(members)))
            queue += [(f"{place}.{key}", member) for key, member in members.items()]
        else:
            parts.append((place, part))
    return parts


def _is_worth_dividing(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return len(value) <= _MOST_MEMBERS and not all(isinstance(v, int | float) for v in value)
    if isinstance(value, Mapping):  # one that is no dict may read its values from a disk
        return isinstance(value, dict) and len(value) <= _MOST_MEMBERS
    return True


def _digests(parts: list[tuple[str, Any]], method: str, code: list[Any]) -> dict[str, str]:
    """The functions and classes in these parts join `code`."""
    return {
        name: content_digest(_unmoved(part, method), _LARGEST[method], code.append)
        for name, part in parts
    }


def _unmoved(part: Any, method: str) -> Any:
    """A path by its name, since a project may move, and the content has its own digest."""
    if isinstance(part, str | Path) and Path(part).is_absolute():
        for path in places_in(part):
            if method == FULL or path.is_file():
                return path.name
    return part.name if isinstance(part, Path) else part


def _enter_folder(found: Fingerprint, folder: Path, own: set[Path], is_data: bool) -> None:
    """File by file, so that a log in it hides no other.

    One that is not `is_data` may be a whole project, with its outputs. It counts as code does.
    """
    most, largest = (_MOST_FILES, math.inf) if is_data else (_MOST_NAMED, _LARGEST[QUICK])
    folder = folder.resolve()
    files = [file for file in files_under(folder, most) if file not in own]
    names = [file.relative_to(folder).as_posix() for file in files]
    start = f"{folder.name}/" if is_data else "./"
    for name, file in zip(names[:_MOST_NAMED], files, strict=False):
        _enter(found, start + name, file, largest, is_data)
    if is_data:
        rest, key = [file_digest(file) for file in files[_MOST_NAMED:]], f"the folder {folder.name}"
        found.data[key] = data_digest([found.data.get(key), names, rest])
        found.times[key] = found.times.get(key, 0) + sum(map(_time_of, files))


def _enter(found: Fingerprint, name: str, file: Path, largest: float, is_given: bool) -> None:
    digests = found.data if is_given and file.suffix.lower() not in _SCRIPTS else found.code
    key = f"the file {name}"
    digests[key] = data_digest([digests.get(key), file_digest(file, largest)])
    found.times[key] = found.times.get(key, 0) + _time_of(file)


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
