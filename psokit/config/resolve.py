"""Resolving a config into a plan."""

from __future__ import annotations

import secrets
from collections import Counter
from copy import copy
from dataclasses import replace
from typing import Any

from psokit.config.algorithm import Role
from psokit.config.choosing import choose
from psokit.config.members import (
    BASE_PRESET,
    check_size,
    expand,
    expand_for,
    largest_swarm,
    members_of,
    resolve_options,
)
from psokit.config.model import Config, DaskAddress, Horizon, options_for
from psokit.config.plan import Earlier, Plan, stage_of
from psokit.config.registry import Registry, load_registry
from psokit.errors import ConfigError
from psokit.options.base import explained, normal_name
from psokit.problem.codings import coordinates_of
from psokit.problem.given import as_containers, encode, with_starts
from psokit.problem.judge import Judge
from psokit.problem.notation import read_variables
from psokit.problem.objective import Objective
from psokit.problem.objectives import read_objectives
from psokit.problem.space import Space, listed_variables
from psokit.problem.variables import Variables
from psokit.search.task import Task
from psokit.swarm.kernels import Kernels

DEFAULT_PRESET = "canonical-plus"
DEFAULT_ITERATIONS = 1000
_USUAL_WORKERS = 8
_VAST = 100_000  # coordinates
_NO_STRATEGIES = ("particles", "noisy")  # options that a preset may set, and that name no strategy


def make_plan(config: Config, earlier: Earlier | None = None, runs: int = 1) -> Plan:
    """`runs` says how many such runs the process will make, which may repay a backend."""
    registry = load_registry(config.plugins)
    objective = choose(registry, "objective", config.objective)
    config = _with_objectives(config, objective)
    variables = config.space or _own_space(objective)
    _refuse_vast_space(registry, config, variables)
    variables = with_starts(variables, config.x0)
    with explained(key="space"):
        space = Space(variables)

    if all(getattr(config, key) is None for key in options_for(Role.BUDGET)):
        config = config.model_copy(update={"iterations": DEFAULT_ITERATIONS})
    budget = Horizon(iterations=config.iterations, max_evaluations=config.max_evaluations)
    horizon = _continued(earlier, config) if earlier else config.horizon or budget
    seed = config.seed
    if seed is None:
        seed = earlier.seed if earlier else secrets.randbits(32)
    with explained(key="x0"):
        x0 = None if config.x0 is None else encode(space, config.x0)
    limits = horizon.max_evaluations, horizon.iterations
    task = Task(space, Judge(config.signs), x0, *limits)
    task = replace(task, has_residuals=config.residuals, has_gradient=bool(config.gradient))
    task = replace(task, is_asynchronous=config.asynchronous)

    preset, workers = earlier.preset if earlier else {}, _workers(config)
    if preset.get("name") != (name := _preset_name(config, preset.get("name"))):
        preset = {"name": name, "options": expand_for(registry, name, task, config.noisy, workers)}
        preset["was_chosen"] = name != BASE_PRESET or config.preset is not None
    is_lent = not isinstance(config.executor, DaskAddress | None)
    resolved: dict[str, Any] = resolve_options(
        registry, config, preset["options"], task, workers
    ) | {
        "objective": objective,
        "space": variables,
        "preset": None,
        "seed": seed,
        "x0": None if x0 is None else _own_copy(config.x0, space),
        "horizon": None if horizon == budget else horizon,
        # A second run must not need this one's executor, or trip over its checkpoint.
        "executor": None if is_lent else config.executor,
        "workers": 1 if is_lent else config.workers,
        "checkpoint": None,
        "resume": False,
    }
    for key in ("searcher", "opening"):  # a resume keeps the presets of members as they are now
        if getattr(config, key) is None and any(members_of(resolved[key])):
            own = {key: resolved[key].model_dump(mode="json")}
            preset = preset | {"options": preset["options"] | own}
    traits = bool(objective and objective.takes_batches(config.vectorized)), bool(config.checkpoint)
    config = config.model_copy(update=resolved)
    backend, kernels = _choose_backend(
        registry, config, largest_swarm(config), space.dimensions, runs
    )
    config = config.model_copy(update={"backend": backend})
    return Plan(config, preset, space, objective, task, registry, kernels, seed, horizon, *traits)


def _with_objectives(config: Config, objective: Objective | None) -> Config:
    """With the objective's own, if it has several. Options that need one number are refused."""
    own = objective and objective.objectives()
    if config.objectives is None and own:
        with explained(key="objectives"):
            config = config.model_copy(update={"objectives": read_objectives(own)})
    if config.objectives is None:
        return config
    if config.target is not None:
        raise ConfigError("it is one number, and there are several objectives: use stall", "target")
    if config.residuals:
        raise ConfigError(
            "a sum of squares is one objective: return each sum yourself", "residuals"
        )
    if isinstance(config.objectives, dict) and config.direction == "maximize":
        raise ConfigError("each objective has its own direction here: use minimize", "objectives")
    return config


def workers_of(executor: Any, workers: int) -> int | None:
    """An executor's size, if it is given or if the standard library's pools keep it."""
    return workers if workers > 1 else getattr(executor, "_max_workers", None)


def _workers(config: Config) -> int:
    """How many points to expect to be evaluated at once."""
    executor = config.executor
    if config.workers == -1:
        import loky

        return int(loky.cpu_count())
    if executor is None:
        return config.workers
    if (size := workers_of(executor, config.workers)) is not None:
        return size
    # A Dask cluster's other workers may still be in a queue.
    present = sum(executor.nthreads().values()) if hasattr(executor, "nthreads") else 0
    return max(present, _USUAL_WORKERS)


def _own_copy(x0: Any, space: Space) -> Any:
    """The caller may go on to change theirs."""
    return copy(x0) if space.is_bare else as_containers(x0, space.names is not None)


def _continued(earlier: Earlier, config: Config) -> Horizon:
    """The first horizon, and a note of the limits that this resume replaces."""
    horizon, stage = earlier.horizon, earlier.stage
    was_used = not horizon.earlier or horizon.earlier[-1].until < stage.until
    if not was_used or stage == stage_of(dict(config), stage.until):
        return horizon
    return horizon.model_copy(update={"earlier": (*horizon.earlier, stage)})


def _own_space(objective: Objective | None) -> Any:
    with explained(key="space"):
        space = None if objective is None else objective.space()
        if space is None:
            raise ConfigError("this option is required: give each variable a range")
        return read_variables(space)


def _refuse_vast_space(registry: Registry, config: Config, variables: Variables) -> None:
    """Check the size before the space is laid out, which takes time and memory of that size."""
    listed = listed_variables(variables)
    distinct = dict(zip(map(id, listed), listed, strict=True))
    counts = Counter(map(id, listed))
    dimensions = sum(count * coordinates_of(distinct[key]) for key, count in counts.items())
    particles = config.particles
    if particles is None and config.searcher is None and dimensions > _VAST:
        size, facts = (dimensions, config.max_evaluations), {"objectives": len(config.signs)}
        preset = expand(registry, _preset_name(config, None), size, facts)
        particles = None if preset.get("searcher") else preset["particles"]
    check_size(particles or 1, dimensions)


def _preset_name(config: Config, stored: str | None) -> str:
    if config.preset is not None:
        return normal_name(config.preset)
    if stored == BASE_PRESET:  # a resume goes on as its run began
        return stored
    names_a_strategy = any(
        getattr(config, key) is not None
        for key in options_for(Role.PRESET)
        if key not in _NO_STRATEGIES
    )
    return BASE_PRESET if names_a_strategy else DEFAULT_PRESET


def _choose_backend(
    registry: Registry, config: Config, particles: int, dimensions: int, runs: int
) -> tuple[str, Kernels]:
    name = normal_name(config.backend)
    if name == "auto" and particles:
        limits = (config.iterations, config.max_evaluations and config.max_evaluations // particles)
        iterations = min((n for n in limits if n is not None), default=DEFAULT_ITERATIONS)
        for entry in registry.of_kind("backend"):
            if entry.item.repays(particles, dimensions, runs * iterations):
                return entry.name, entry.item.load()
    if name in ("auto", "numpy"):
        return "numpy", Kernels()
    with explained(key="backend"):
        return name, registry.find("backend", name).load()
