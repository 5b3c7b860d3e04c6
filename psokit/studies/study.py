"""Reading a study, and expanding it into validated cells."""

from __future__ import annotations

import itertools
import json
import math
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from psokit.config.algorithm import Role
from psokit.config.formats import read_file, with_option
from psokit.config.members import BASE_PRESET
from psokit.config.model import Config, options_for
from psokit.config.plan import Plan
from psokit.config.registry import load_registry
from psokit.config.resolve import make_plan
from psokit.engine.engine import Engine
from psokit.errors import ConfigError, suggest
from psokit.evaluation.scoring import Scorer
from psokit.options.base import Model, explained, normal_name, plain
from psokit.options.references import relative_to
from psokit.options.user_modules import forget_files
from psokit.storage.fingerprint import Fingerprint, fingerprint, strategy_digests

MAX_RUNS = 1_000_000

_GOAL_KEYS = ("label", "optimum", "precision")
_PROBLEM_KEYS = {*options_for(Role.PROBLEM), *_GOAL_KEYS}
_ALGORITHM_KEYS = {*options_for(Role.ALGORITHM)}
_Seed = Annotated[int, Field(ge=0, lt=2**63)]


class StudyOptions(Model):
    seeds: Annotated[int, Field(ge=1)] | Annotated[tuple[_Seed, ...], Field(min_length=1)] = 25
    max_evaluations: int = Field(ge=1)
    problems: tuple[dict[str, Any], ...] = Field(min_length=1)
    algorithms: dict[str, dict[str, Any] | None] = Field(min_length=1)
    baseline: str | None = None
    plugins: Any = ()
    precision: float = Field(default=1e-8, gt=0)
    alpha: float = Field(default=0.05, gt=0, lt=1)
    verify: bool = True
    workers: int = 1
    executor: Any = None


class Goal(Model):
    """What a problem's results are measured against."""

    label: str
    direction: str = "minimize"
    optimum: float | None = None
    precision: float = Field(gt=0)
    signs: list[float] | None = None
    """Of its objectives, if it has several."""
    front: list[list[float]] | None = None
    """Values on its true front, if that is known."""
    measure: str = "value"

    def measures(self) -> list[Goal]:
        """Itself, or for several objectives a goal for each number that judges a front."""
        if self.signs is None:
            return [self]
        goals = [self.model_copy(update={"measure": "hypervolume", "direction": "maximize"})]
        distance = {"measure": "IGD+", "direction": "minimize", "label": f"{self.label}, IGD+"}
        return goals + [self.model_copy(update=distance)] * (self.front is not None)

    @property
    def sign(self) -> float:
        return 1.0 if self.direction == "minimize" else -1.0


@dataclass(frozen=True)
class Cell:
    """One algorithm on one problem. Its runs are stored under `key`."""

    goal: Goal
    algorithm: str
    key: str
    config: Config
    fingerprint: Fingerprint
    given: frozenset[str]
    """The options that the study sets itself, and does not leave to a preset."""
    as_stored: Mapping[str, Any] = field(default_factory=dict)
    """Options in which the preset of its stored runs differs from today's."""


@dataclass(frozen=True)
class Study:
    options: StudyOptions
    machinery: Config
    """Holds the validated `workers` and `executor`."""
    seeds: Sequence[int]
    problems: list[Goal]
    algorithms: list[str]
    baseline: str
    cells: list[Cell]


@dataclass(frozen=True)
class _Variant:
    label: str
    key: str
    """Where it stands in the study, for messages."""
    options: dict[str, Any]


def load_study(source: str | Path | Mapping[str, Any], workers: int | None, executor: Any) -> Study:
    """Validate every cell of a study. `workers` and `executor`, if given, replace its own."""
    table, folder = (
        (dict(source), Path())
        if isinstance(source, Mapping)
        else (read_file(Path(source)), Path(source).parent)
    )
    if "objective" in table and "problems" not in table:
        raise ConfigError("this is the config of one run: use `psokit run`", "objective")
    if workers is not None or executor is not None:
        table |= {"workers": 1 if workers is None else workers, "executor": executor}
    forget_files()
    with relative_to(folder):
        return _expand(StudyOptions(**table))


def _expand(options: StudyOptions) -> Study:
    machinery = Config(workers=options.workers, executor=options.executor, plugins=options.plugins)
    problem_tables = {f"problems.{k}": table for k, table in enumerate(options.problems)}
    algorithm_tables = {f"algorithms.{k}": table or {} for k, table in options.algorithms.items()}
    seeds = range(1, options.seeds + 1) if isinstance(options.seeds, int) else options.seeds
    runs = options.seeds if isinstance(options.seeds, int) else len(seeds)
    for tables in (problem_tables, algorithm_tables):
        runs *= sum(math.prod(map(len, _grid(t, key).values())) for key, t in tables.items())
    if runs > MAX_RUNS:
        raise ConfigError(f"the study has {runs:,} runs, over the limit of {MAX_RUNS:,}")
    if len(set(seeds)) < len(seeds):
        raise ConfigError("a seed is repeated", "seeds")

    presets = {entry.name for entry in load_registry(machinery.plugins).of_kind("preset")}
    algorithms = _distinct(list(_algorithms(algorithm_tables, presets)))
    labels = [algorithm.label for algorithm in algorithms]
    baseline = labels[0] if options.baseline is None else options.baseline
    if baseline not in labels:
        raise ConfigError(
            f"there is no algorithm {baseline!r}. {suggest(baseline, labels)}", "baseline"
        )
    cells = [
        _cell(options, machinery.plugins, problem, algorithm)
        for problem in _distinct(list(_problems(problem_tables)))
        for algorithm in algorithms
    ]
    goals = [cell.goal for cell in cells[:: len(algorithms)]]
    return Study(options, machinery, seeds, goals, labels, baseline, cells)


def _grid(table: Mapping[str, Any], key: str) -> dict[str, Sequence[Any]]:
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


def _variants(
    table: Mapping[str, Any], key: str, allowed: set[str]
) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """The options at each point of a table's grid, and the grid's values there."""
    grid = _grid(table, key)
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


def _algorithms(tables: Mapping[str, Any], presets: set[str]) -> Iterator[_Variant]:
    for key, table in tables.items():
        name = key.removeprefix("algorithms.")
        if normal_name(name) in presets:
            table = {"preset": name} | table
        elif not table:
            raise ConfigError(f"it has no options and is no preset. {suggest(name, presets)}", key)
        for options, chosen in _variants(table, key, _ALGORITHM_KEYS):
            yield _Variant(_label(name, chosen), key, options)


def _problems(tables: Mapping[str, Any]) -> Iterator[_Variant]:
    for key, table in tables.items():
        for options, chosen in _variants(table, key, _PROBLEM_KEYS):
            objective = options.get("objective")
            if callable(objective):
                objective = {"name": "python", "function": objective}
            if "label" in options:
                name = str(options["label"])
            elif isinstance(objective, Mapping):
                name = _text(objective.get("name"))
                own = {f"objective.{k}": v for k, v in objective.items() if k != "name"}
                if name == "python":
                    name = _text(own.pop("objective.function", name))
                chosen = own | {k: v for k, v in chosen.items() if k not in _NAMING}
            else:
                name, chosen = (
                    _text(objective),
                    {k: v for k, v in chosen.items() if k not in _NAMING},
                )
            yield _Variant(_label(name, chosen), key, options | {"objective": objective})


_NAMING = ("objective", "objective.name")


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


def _distinct(variants: list[_Variant]) -> list[_Variant]:
    counts = Counter(variant.label for variant in variants)
    for variant in reversed(variants):
        if counts[variant.label] > 1:
            raise ConfigError(
                f"two entries are called {variant.label!r}: remove the repeat, or give a problem "
                "its own `label`",
                variant.key,
            )
    return variants


def _cell(
    study: StudyOptions, plugins: tuple[str, ...], problem: _Variant, algorithm: _Variant
) -> Cell:
    options = {"precision": study.precision, **problem.options, **algorithm.options}
    options["preset"] = options.get("preset") or BASE_PRESET  # no experiment has a hidden helper
    goal: dict[str, Any] = {key: options.pop(key, None) for key in _GOAL_KEYS}
    try:
        config = Config(**options, plugins=plugins, max_evaluations=study.max_evaluations, seed=0)
        plan = make_plan(config)
        Scorer(plan)
        Engine(plan)  # a strategy may refuse a space only when it sees the swarm
        if plan.config.objectives:
            goal |= _of_front(config, plan, goal["optimum"])
        elif goal["optimum"] is None:
            goal["optimum"] = _own_optimum(config, plan)
        goal.update(label=problem.label, direction=config.direction)
        target = Goal(**goal)
    except ConfigError as error:
        at_fault = algorithm if error.key.partition(".")[0] in _ALGORITHM_KEYS else problem
        where = f" (running {algorithm.label} on {problem.label})"
        raise ConfigError(error.cause + where, error.key).under(at_fault.key) from error.__cause__
    digests = replace(fingerprint(plan.config), strategies=strategy_digests(plan.config, True))
    return Cell(target, algorithm.label, uuid.uuid4().hex, plan.config, digests, frozenset(options))


def _of_front(config: Config, plan: Plan, optimum: float | None) -> dict[str, Any]:
    if optimum is not None:
        raise ConfigError("it is one number, and there are several objectives", "optimum")
    signs = list(plan.config.signs.values())
    is_own = not (config.space or config.constraints) and min(signs) > 0
    front = plan.objective.front() if plan.objective and is_own else None
    return {"signs": signs, "front": None if front is None else np.asarray(front).tolist()}


def _own_optimum(config: Config, plan: Plan) -> float | None:
    """The objective's stated optimum, unless the study has changed the problem."""
    if config.space or config.constraints or config.direction != "minimize":
        return None
    return plan.objective.optimum() if plan.objective else None
