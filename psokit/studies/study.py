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
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from psokit.comparison import Goal
from psokit.config.algorithm import Role
from psokit.config.choosing import choose
from psokit.config.formats import read_file, with_option
from psokit.config.members import BASE_PRESET
from psokit.config.model import Config, options_for
from psokit.config.plan import Plan
from psokit.config.registry import Registry, load_registry
from psokit.config.resolve import make_plan
from psokit.engine.engine import Engine
from psokit.errors import ConfigError, suggest
from psokit.evaluation.scoring import Scorer
from psokit.options.base import Model, explained, normal_name, plain
from psokit.options.references import relative_to
from psokit.options.strategy import strategies_in
from psokit.options.user_modules import forget_files
from psokit.storage.fingerprint import Fingerprint, fingerprint, strategy_digests

MAX_RUNS = 1_000_000

_GOAL_KEYS = ("label", "optimum", "precision")
_PROBLEM_KEYS = {
    *options_for(Role.PROBLEM),
    *_GOAL_KEYS,
    "max_evaluations",
    "evaluations_per_variable",
}
_ALGORITHM_KEYS = {*options_for(Role.ALGORITHM)}
_Seed = Annotated[int, Field(ge=0, lt=2**63)]


class Budget(Model):
    """That of each run, for a whole study or for one of its problems."""

    max_evaluations: int | None = Field(default=None, ge=1)
    evaluations_per_variable: int | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _check_only_one(self) -> Self:
        if self.max_evaluations and self.evaluations_per_variable:
            raise ConfigError("give either this or evaluations_per_variable", "max_evaluations")
        return self

    @property
    def number(self) -> int | None:
        return self.max_evaluations or self.evaluations_per_variable


class StudyOptions(Budget):
    seeds: Annotated[int, Field(ge=1)] | Annotated[tuple[_Seed, ...], Field(min_length=1)] = 25
    problems: tuple[dict[str, Any], ...] = Field(min_length=1)
    algorithms: dict[str, dict[str, Any] | None] = Field(min_length=1)
    baseline: str | None = None
    shifted_twins: bool = False
    plugins: Any = ()
    precision: float = Field(default=1e-8, gt=0)
    alpha: float = Field(default=0.05, gt=0, lt=1)
    verify: bool = True
    workers: int = 1
    executor: Any = None
    # Only `psokit tune` reads these.
    tune: dict[str, Any] | None = None
    test_problems: tuple[dict[str, Any], ...] | None = Field(default=None, min_length=1)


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

    @property
    def budget(self) -> int:
        assert self.config.max_evaluations
        return self.config.max_evaluations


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
    twins: dict[str, str]
    """The label of each shifted twin, and that of its problem."""

    @property
    def references(self) -> list[str]:
        parts = (part for cell in self.cells for part in strategies_in(cell.config))
        return sorted({paper for part in parts for paper in part.papers_to_cite()})


@dataclass(frozen=True)
class _Variant:
    label: str
    key: str
    """Where it stands in the study, for messages."""
    options: dict[str, Any]
    twin_of: str | None = None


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
    _check_size(runs)
    if len(set(seeds)) < len(seeds):
        raise ConfigError("a seed is repeated", "seeds")

    registry = load_registry(machinery.plugins)
    presets = {entry.name for entry in registry.of_kind("preset")}
    algorithms = _distinct(list(_algorithms(algorithm_tables, presets)))
    labels = [algorithm.label for algorithm in algorithms]
    baseline = labels[0] if options.baseline is None else options.baseline
    if baseline not in labels:
        raise ConfigError(
            f"there is no algorithm {baseline!r}. {suggest(baseline, labels)}", "baseline"
        )
    problems = list(_problems(problem_tables, registry))
    if options.shifted_twins:
        problems = _with_twins(problems, registry)
    _check_size(len(seeds) * len(problems) * len(algorithms))
    cells = [
        _cell(options, machinery.plugins, problem, algorithm)
        for problem in _distinct(problems)
        for algorithm in algorithms
    ]
    goals = [cell.goal for cell in cells[:: len(algorithms)]]
    twins = {problem.label: problem.twin_of for problem in problems if problem.twin_of}
    return Study(options, machinery, seeds, goals, labels, baseline, cells, twins)


def _check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        raise ConfigError(f"the study has {runs:,} runs, over the limit of {MAX_RUNS:,}")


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


def _problems(tables: Mapping[str, Any], registry: Registry) -> Iterator[_Variant]:
    for key, table in tables.items():
        for options, chosen in _variants(table, key, _PROBLEM_KEYS):
            if callable(function := options.get("objective")):
                options = options | {"objective": {"name": "python", "function": function}}
            with explained(key=key):
                objective = choose(registry, "objective", options.get("objective"))
            members = objective.suite_members() if objective else []
            for member in members:
                own = {f"objective.{name}": value for name, value in member.items()}
                label = _problem_label(options, chosen | own)
                yield _Variant(
                    label, key, options | {"objective": objective.model_copy(update=member)}
                )
            if not members:
                yield _Variant(_problem_label(options, chosen), key, options)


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


def _with_twins(problems: list[_Variant], registry: Registry) -> list[_Variant]:
    """Each problem, followed by its shifted twin if it has one."""
    both = []
    for problem in problems:
        both.append(problem)
        options = problem.options
        objective = choose(registry, "objective", options.get("objective"))
        # Constraints and a starting point would stay where they are.
        may_move = objective and not options.get("constraints") and options.get("x0") is None
        if may_move and (twin := objective.shifted_twin(options.get("space") is None)):
            own = options | {"objective": twin}
            both.append(_Variant(f"{problem.label}, shifted", problem.key, own, problem.label))
    if len(both) == len(problems):
        raise ConfigError(
            "none of these problems has a twin: it takes a Python function or a test function "
            "with no shift, and no constraints or x0",
            "shifted_twins",
        )
    return both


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
        own = Budget(**{key: options.pop(key, None) for key in Budget.model_fields})
        budget = own if own.number else study
        if budget.number is None:
            raise ConfigError(
                "give the study or this problem a budget: this, or evaluations_per_variable",
                "max_evaluations",
            )
        config = Config(**options, plugins=plugins, max_evaluations=budget.number, seed=0)
        plan = make_plan(config)
        if budget.evaluations_per_variable:
            variables = sum(math.prod(coding.shape or ()) for coding in plan.space.codings)
            plan = make_plan(
                config.model_copy(update={"max_evaluations": budget.number * variables})
            )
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
