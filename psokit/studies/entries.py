"""A study's problems and algorithms, with their grids, suites and twins spelt out and labelled."""

from __future__ import annotations

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from psokit.config.algorithm import Role
from psokit.config.choosing import choose
from psokit.config.formats import with_option
from psokit.config.model import Config, options_for
from psokit.config.registry import Registry
from psokit.errors import ConfigError, suggest
from psokit.options.base import explained, normal_name, plain

GOAL_KEYS = ("label", "optimum", "precision")
_PROBLEM_KEYS = {
    *options_for(Role.PROBLEM),
    *GOAL_KEYS,
    "max_evaluations",
    "evaluations_per_variable",
}
ALGORITHM_KEYS = {*options_for(Role.ALGORITHM)}
_NAMING = ("objective", "objective.name")


@dataclass(frozen=True)
class Entry:
    label: str
    key: str
    """Where it stands in the study, for messages."""
    options: dict[str, Any]
    twin_of: str | None = None


def grid_of(table: Mapping[str, Any], key: str) -> dict[str, Sequence[Any]]:
    """The grid's lists by dotted key; unquoted, TOML reads such a key as nested tables."""

    def flatten(grid: Any, path: str) -> Iterator[tuple[str, Sequence[Any]]]:
        if isinstance(grid, Mapping):
            for name, inner in grid.items():
                yield from flatten(inner, f"{path}.{name}" if path else str(name))
        elif path and isinstance(grid, list | tuple | range | np.ndarray) and len(grid):
            yield path, grid.tolist() if isinstance(grid, np.ndarray) else grid
        else:
            where = f"{key}.grid.{path}".rstrip(".")
            raise ConfigError("a grid gives each key a list of one value or more", where)

    return dict(flatten(table.get("grid", {}), ""))


def _grid_points(
    table: Mapping[str, Any], key: str, allowed: set[str]
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """The options at each point of a table's grid, and the grid's values there."""
    grid = grid_of(table, key)
    fixed = {name: value for name, value in table.items() if name != "grid"}
    for name in {*fixed, *(path.partition(".")[0] for path in grid)} - allowed:
        hint = suggest(name, {*allowed, "grid"})
        if name in Config.model_fields:
            hint = f"Here a study takes only: {', '.join(sorted(allowed))}."
        raise ConfigError(f"unknown option. {hint}", f"{key}.{name}")
    for values in itertools.product(*grid.values()):
        options, chosen = fixed, dict(zip(grid, values, strict=True))
        with explained(key=key):
            for path in sorted(chosen, key=len):  # a table before the keys inside it
                options = with_option(options, path, chosen[path])
        yield options, chosen


def algorithms(tables: Mapping[str, Any], presets: set[str]) -> Iterator[Entry]:
    for key, table in tables.items():
        name = key.removeprefix("algorithms.")
        if normal_name(name) in presets:
            table = {"preset": name} | table
        elif not table:
            raise ConfigError(f"it has no options and is no preset. {suggest(name, presets)}", key)
        for options, chosen in _grid_points(table, key, ALGORITHM_KEYS):
            yield Entry(_label(name, chosen), key, options)


def problems(tables: Mapping[str, Any], registry: Registry) -> Iterator[Entry]:
    for key, table in tables.items():
        for options, chosen in _grid_points(table, key, _PROBLEM_KEYS):
            if callable(function := options.get("objective")):
                options = options | {"objective": {"name": "python", "function": function}}
            with explained(key=key):
                objective = choose(registry, "objective", options.get("objective"))
            members = objective.suite_members() if objective else []
            for member in members:
                own = {f"objective.{name}": value for name, value in member.items()}
                label = _problem_label(options, chosen | own)
                yield Entry(
                    label, key, options | {"objective": objective.model_copy(update=member)}
                )
            if not members:
                yield Entry(_problem_label(options, chosen), key, options)


def _problem_label(options: Mapping[str, Any], chosen: Mapping[str, Any]) -> str:
    if "label" in options:
        return _label(str(options["label"]), chosen)
    objective, chosen = (
        options.get("objective"),
        {k: v for k, v in chosen.items() if k not in _NAMING},
    )
    if not isinstance(objective, Mapping):
        return _label(_text(objective), chosen)
    name = _text(objective.get("name"))
    own = {f"objective.{key}": value for key, value in objective.items() if key != "name"}
    if name == "python":
        name = _text(own.pop("objective.function", name))
    return _label(name, own | chosen)


def with_twins(originals: list[Entry], registry: Registry) -> list[Entry]:
    """Each problem, followed by its shifted twin if it has one."""
    both = []
    for problem in originals:
        both.append(problem)
        options = problem.options
        objective = choose(registry, "objective", options.get("objective"))
        # Constraints and a starting point would stay where they are.
        may_move = objective and not options.get("constraints") and options.get("x0") is None
        if may_move and (twin := objective.shifted_twin(options.get("space") is None)):
            own = options | {"objective": twin}
            both.append(Entry(f"{problem.label}, shifted", problem.key, own, problem.label))
    if len(both) == len(originals):
        raise ConfigError(
            "none of these problems has a twin: it takes a Python function or a test function "
            "with no shift, and no constraints or x0",
            "shifted_twins",
        )
    return both


def _label(name: str, chosen: Mapping[str, Any]) -> str:
    details = ", ".join(
        f"{path.removeprefix('objective.')}={_text(v)}" for path, v in chosen.items()
    )
    return f"{name} ({details})" if details else name


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    named = getattr(value, "__name__", None) or getattr(value, "name", None)
    if named is None and callable(value):
        named = type(value).__name__
    return named or json.dumps(plain(value), ensure_ascii=False)


def distinct(entries: list[Entry]) -> list[Entry]:
    counts = Counter(entry.label for entry in entries)
    for entry in reversed(entries):
        if counts[entry.label] > 1:
            raise ConfigError(
                f"two entries are called {entry.label!r}: remove the repeat, or give a problem "
                "its own `label`",
                entry.key,
            )
    return entries
