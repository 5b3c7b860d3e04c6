"""Reading a study, and expanding it into validated cells."""

from __future__ import annotations

import math
import os
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from psokit.comparison import Goal
from psokit.config.formats import read_file
from psokit.config.members import BASE_PRESET
from psokit.config.model import Config
from psokit.config.plan import Plan
from psokit.config.registry import load_registry
from psokit.config.resolve import make_plan
from psokit.engine.engine import Engine
from psokit.errors import ConfigError, suggest
from psokit.evaluation.scoring import Scorer
from psokit.options.base import Model
from psokit.options.references import relative_to
from psokit.options.strategy import strategies_in
from psokit.options.user_modules import forget_files
from psokit.storage.fingerprint import Fingerprint, fingerprint, strategy_digests
from psokit.studies import entries
from psokit.studies.entries import Entry

MAX_RUNS = 1_000_000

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
        return expand(StudyOptions(**table))


def expand(options: StudyOptions) -> Study:
    machinery = Config(workers=options.workers, executor=options.executor, plugins=options.plugins)
    problem_tables = {f"problems.{k}": table for k, table in enumerate(options.problems)}
    algorithm_tables = {f"algorithms.{k}": table or {} for k, table in options.algorithms.items()}
    seeds = range(1, options.seeds + 1) if isinstance(options.seeds, int) else options.seeds
    runs = options.seeds if isinstance(options.seeds, int) else len(seeds)
    for tables in (problem_tables, algorithm_tables):
        runs *= sum(
            math.prod(map(len, entries.grid_of(t, key).values())) for key, t in tables.items()
        )
    _check_size(runs)
    if len(set(seeds)) < len(seeds):
        raise ConfigError("a seed is repeated", "seeds")

    registry = load_registry(machinery.plugins)
    presets = {entry.name for entry in registry.of_kind("preset")}
    algorithms = entries.distinct(list(entries.algorithms(algorithm_tables, presets)))
    labels = [algorithm.label for algorithm in algorithms]
    baseline = labels[0] if options.baseline is None else options.baseline
    if baseline not in labels:
        raise ConfigError(
            f"there is no algorithm {baseline!r}. {suggest(baseline, labels)}", "baseline"
        )
    problems = list(entries.problems(problem_tables, registry))
    if options.shifted_twins:
        problems = entries.with_twins(problems, registry)
    _check_size(len(seeds) * len(problems) * len(algorithms))
    # Each worker loads a backend for itself, and another machine may lack it.
    workers = machinery.workers if machinery.workers > 0 else os.cpu_count() or 1
    runs = 1 if machinery.executor else max(len(seeds) * len(problems) // workers, 1)
    cells = [
        _cell(options, machinery.plugins, problem, algorithm, runs)
        for problem in entries.distinct(problems)
        for algorithm in algorithms
    ]
    goals = [cell.goal for cell in cells[:: len(algorithms)]]
    twins = {problem.label: problem.twin_of for problem in problems if problem.twin_of}
    return Study(options, machinery, seeds, goals, labels, baseline, cells, twins)


def _check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        raise ConfigError(f"the study has {runs:,} runs, over the limit of {MAX_RUNS:,}")


def _cell(
    study: StudyOptions, plugins: tuple[str, ...], problem: Entry, algorithm: Entry, runs: int
) -> Cell:
    options = {"precision": study.precision, **problem.options, **algorithm.options}
    options["preset"] = options.get("preset") or BASE_PRESET  # no experiment has a hidden helper
    goal: dict[str, Any] = {key: options.pop(key, None) for key in entries.GOAL_KEYS}
    try:
        own = Budget(**{key: options.pop(key, None) for key in Budget.model_fields})
        budget = own if own.number else study
        if budget.number is None:
            raise ConfigError(
                "give the study or this problem a budget: this, or evaluations_per_variable",
                "max_evaluations",
            )
        config = Config(**options, plugins=plugins, max_evaluations=budget.number, seed=0)
        plan = make_plan(config, runs=runs)
        if budget.evaluations_per_variable:
            variables = sum(math.prod(coding.shape or ()) for coding in plan.space.codings)
            config = config.model_copy(update={"max_evaluations": budget.number * variables})
            plan = make_plan(config, runs=runs)
        Scorer(plan)
        Engine(plan)  # a strategy may refuse a space only when it sees the swarm
        if plan.config.objectives:
            goal |= _of_front(config, plan, goal["optimum"])
        elif goal["optimum"] is None:
            goal["optimum"] = _own_optimum(config, plan)
        goal.update(label=problem.label, direction=config.direction)
        target = Goal(**goal)
    except ConfigError as error:
        at_fault = algorithm if error.key.partition(".")[0] in entries.ALGORITHM_KEYS else problem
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
