"""Reading config files, and editing what was read."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from psokit.errors import ConfigError, summarise
from psokit.files import decode

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_ITEMS = 1_000_000

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


def read_file(path: Path) -> dict[str, Any]:
    """The table in a TOML, YAML or JSON file."""
    parse = _PARSERS.get(path.suffix.lower())
    try:
        if parse is None:
            raise ValueError("the name of a config ends in .toml, .yaml, .yml or .json")
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError("it is larger than 1 MB")
        table = parse(io.StringIO(decode(content), newline=None).read())
        if not isinstance(table, dict):
            raise ValueError("it must hold a table of options")
        _check_size(table, _members)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except RecursionError:
        raise ConfigError(f"cannot read {path}: {_TOO_DEEP}") from None
    except ValueError as error:
        raise ConfigError(f"cannot read {path}: {error}") from None
    return {str(key): value for key, value in table.items() if key != "$schema"}


def parse_toml(text: str) -> Any:
    import tomllib

    if re.search(r"(?:\.[^.,=\n]++){200}", text):  # tomllib is quadratic in a dotted key's length
        raise ValueError(_TOO_DEEP)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # Its messages give a line number but never the key.
        number = re.search(r"at line (\d+)", str(error))
        line = text.rstrip().split("\n")[int(number[1]) - 1 if number else -1 :][:1]
        reason = str(error).replace("Cannot overwrite a value", "a key is repeated")
        raise ValueError(f"{reason}: {''.join(line).strip()[:80]}") from None


def parse_yaml(text: str) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    if re.search(r"(?:[\[{][^\]}\[{\n]*+){200}", text):  # its scanner is slow on open brackets
        raise ValueError(_TOO_DEEP)
    yaml = YAML(typ="safe", pure=True)
    try:
        # Measured before it is built, since building expands merged aliases.
        node = yaml.compose(text)
        _check_size(node, _members_of_node)
        return None if node is None else yaml.constructor.construct_document(node)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" (at line {mark.line + 1})" if mark else ""
        raise ValueError(f"{getattr(error, 'problem', None) or error}{where}") from None
    except (AssertionError, LookupError, TypeError, AttributeError) as error:
        # ruamel.yaml lets these out for a version that it lacks, or a value that defies its tag.
        raise ValueError(f"a directive or a tag cannot be honoured ({summarise(error)})") from None


def _parse_json(text: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key, value in pairs:
            if key in table:
                raise ValueError(f"the key {key!r} is repeated")
            table[key] = value
        return table

    return json.loads(text, object_pairs_hook=unique)


_PARSERS = {".toml": parse_toml, ".yaml": parse_yaml, ".yml": parse_yaml, ".json": _parse_json}


def _members(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list | tuple) else ()


def _members_of_node(node: Any) -> Iterable[Any]:
    content = _members(getattr(node, "value", None))
    return (part for entry in content for part in (entry if isinstance(entry, tuple) else [entry]))


def _check_size(root: Any, members: Callable[[Any], Iterable[Any]]) -> None:
    level, items = [root], 0
    for _ in range(MAX_DEPTH):
        below: list[Any] = []
        for value in level:
            below += members(value)
            if items + len(below) > MAX_ITEMS:
                raise ValueError(f"its aliases expand to more than {MAX_ITEMS:,} values")
        if not below:
            return
        level, items = below, items + len(below)
    raise ValueError(_TOO_DEEP)


def with_option(table: Mapping[str, Any], dotted_key: str, value: Any) -> dict[str, Any]:
    """A copy of `table` with, say, `velocity.inertia` set. A bare name on the way is kept."""
    key, _, rest = dotted_key.partition(".")
    if rest:
        inner = table.get(key)
        if isinstance(inner, str):
            inner = {"name": inner}
        elif inner is None or isinstance(inner, bool):
            inner = {}
        elif not isinstance(inner, Mapping):
            raise ConfigError(f"this is not a table, so it has no {rest!r}", key)
        value = with_option(inner, rest, value)
    return {**table, key: value}
