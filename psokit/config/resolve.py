"""Resolving a config into a plan."""

from __future__ import annotations

import inspect
import secrets
from collections import Counter
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any

from psokit.config.choosing import choose, choose_parts, choose_restart
from psokit.config.model import (
    MAX_SWARM_SIZE,
    Config,
    DaskAddress,
    Horizon,
    Role,
    options_for,
)
from psokit.config.plan import Earlier, Plan, SwarmPlan, stage_of
from psokit.config.registry import Registry, load_registry
from psokit.errors import ConfigError, PluginError, summarise
from psokit.options.base import explained, normal_name
from psokit.options.schedule import NO_HORIZON
from psokit.options.strategy import Strategy
from psokit.problem.codings import coordinates_of
from psokit.problem.given import as_containers, encode, with_starts
from psokit.problem.judge import Judge
from psokit.problem.notation import read_variables
from psokit.problem.objective import Objective
from psokit.problem.objectives import read_objectives
from psokit.problem.space import Space, listed_variables
from psokit.problem.variables import Variables
from psokit.search.searcher import Searcher
from psokit.search.task import Task
from psokit.swarm.kernels import Kernels

DEFAULT_PRESET = "canonical-plus"
BASE_PRESET = "canonical"
"""It fills in whatever another preset leaves out, and is the default once a strategy is named."""
DEFAULT_POLISH = "local-search"
DEFAULT_ITERATIONS = 1000
_USUAL_WORKERS = 8
_VAST = 100_000  # coordinates
_NO_STRATEGIES = ("particles", "noisy")  # options that a preset may set, and that name no strategy


def make_plan(config: Config, earlier: Earlier | None = None) -> Plan:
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
    preset = earlier.preset if earlier else {}
    if preset.get("name") != (name := _preset_name(config, preset.get("name"))):
        facts = {"space": space, "residuals": config.residuals, "noisy": config.noisy}
        facts |= {"workers": _workers(config), "objectives": len(config.signs)}
        preset = _expand(registry, name, (space.dimensions, horizon.max_evaluations), facts)
    base = preset["options"]
    seed = config.seed
    if seed is None:
        seed = earlier.seed if earlier else secrets.randbits(32)
    with explained(key="x0"):
        x0 = None if config.x0 is None else encode(space, config.x0)

    task = Task(space, Judge(config.signs), x0, horizon.max_evaluations, horizon.iterations, None)
    task = replace(task, has_residuals=config.residuals)
    polish = _choose_polish(registry, config, base.get("polish"), task)
    searcher, resolved = _choose_searcher(registry, config, base, task, polish)
    opening = _choose_opening(registry, config, base.get("opening"), task)
    resolved |= {
        "objective": objective,
        "space": variables,
        "preset": None,
        "opening": opening,
        "polish": False if config.polish is False else polish,
        "noisy": base.get("noisy") if config.noisy is None else config.noisy,
        "seed": seed,
        "x0": None if x0 is None else _own_copy(config.x0, space),
        "horizon": None if horizon == budget else horizon,
        # A second run must not need this one's executor, or trip over its checkpoint.
        "executor": config.executor if isinstance(config.executor, DaskAddress) else None,
        "checkpoint": None,
        "resume": False,
    }
    takes_batches = objective is not None and objective.takes_batches(config.vectorized)
    traits = takes_batches, config.checkpoint is not None
    config = config.model_copy(update=resolved)
    searchers = searcher, opening, polish
    plan = Plan(config, preset, space, objective, *searchers, seed, x0, horizon, *traits)
    for strategy in plan.strategies():
        _check_objectives(strategy, len(config.signs), "polish" * (strategy is polish))
    if horizon.iterations is None and horizon.max_evaluations is None:
        for strategy in filter(lambda strategy: strategy.uses_progress, plan.strategies()):
            raise ConfigError(f"{strategy.name!r} {NO_HORIZON}", strategy.kind)
    return plan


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


def _check_objectives(strategy: Strategy, count: int, key: str) -> None:
    if strategy.objectives_taken == "one" and count > 1:
        why = f"compares points by one number, and there are {count} objectives"
    elif strategy.objectives_taken == "several" and count == 1:
        why = "is for several objectives: give the option `objectives`"
    else:
        return
    raise ConfigError(f"{strategy.name!r} {why}", key or strategy.kind)


def _workers(config: Config) -> int:
    """How many points to expect to be evaluated at once. It must be the same on every machine."""
    if config.asynchronous:  # each is then asked for when a worker is free
        return 1
    return _USUAL_WORKERS if config.workers == -1 or config.executor is not None else config.workers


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
        preset = _expand(registry, _preset_name(config, None), size, facts)["options"]
        particles = None if preset.get("searcher") else preset["particles"]
    _check_size(particles or 1, dimensions)


def _check_size(particles: int, dimensions: int) -> None:
    if particles * dimensions > MAX_SWARM_SIZE:
        raise ConfigError(
            f"{particles:,} particles × {dimensions:,} variables is over the limit of "
            f"{MAX_SWARM_SIZE:,}",
            "particles",
        )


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


def _expand(
    registry: Registry, name: str, size: tuple[int, int | None], facts: Mapping[str, Any]
) -> dict[str, Any]:
    """A preset's options, with the base preset's wherever it is silent."""
    options: dict[str, Any] = {}
    for layer in dict.fromkeys((BASE_PRESET, name)):
        with explained(key="preset"):
            preset = registry.find("preset", layer)
        try:
            wanted = list(inspect.signature(preset).parameters)[len(size) :]
            own = dict(preset(*size, **{key: facts[key] for key in wanted if key in facts}))
            if extra := own.keys() - options_for(Role.PRESET):
                raise ValueError(f"a preset cannot set {', '.join(sorted(extra))}")
            options |= Config(**own).model_dump(mode="json", include=set(own))
        except Exception as error:
            raise PluginError(
                f"the preset {layer!r} from {preset.__module__} failed: {summarise(error)}"
            ) from error
    return {"name": name, "options": options}


def _choose_searcher(
    registry: Registry, config: Config, base: Mapping[str, Any], task: Task, polish: Searcher | None
) -> tuple[SwarmPlan | Searcher, dict[str, Any]]:
    """The main search, and the options that it resolves."""
    searcher = choose(registry, "searcher", config.searcher, base.get("searcher"))
    if searcher is not None:
        for key in options_for(Role.SWARM):
            if getattr(config, key):
                own = ", ".join(type(searcher).model_fields) or "none"
                why = f"the searcher {searcher.name!r} is no swarm. Its own options are: {own}"
                raise ConfigError(why, key)
        if refusal := _refusal(searcher, task):
            raise ConfigError(refusal, "searcher")
        backend, _ = _choose_backend(registry, config, 0, task.dimensions)
        unused = dict.fromkeys(options_for(Role.SWARM))
        return searcher, unused | {"searcher": searcher, "backend": backend}

    particles = config.particles or max(base["particles"], 0 if task.x0 is None else len(task.x0))
    _check_size(particles, task.dimensions)
    if task.x0 is not None and len(task.x0) > particles:
        raise ConfigError(f"{len(task.x0)} points are too many for {particles} particles", "x0")
    parts = choose_parts(registry, config, base)
    restart, alternatives = choose_restart(registry, config, base, parts)
    backend, kernels = _choose_backend(registry, config, particles, task.dimensions)
    resolved = vars(parts) | {"particles": particles, "restart": restart, "backend": backend}
    if polish is None and restart is not None and config.polish is not False:
        polish = _choose_polish(registry, config, DEFAULT_POLISH, task)
    return SwarmPlan(particles, parts, restart, alternatives, kernels, polish), resolved


def _choose_opening(registry: Registry, config: Config, base: Any, task: Task) -> Searcher | None:
    """A preset's opening gives way to a search that the user has shaped, which it would hide."""
    given = config.opening
    is_shaped = any(
        getattr(config, key) is not None for key in ("searcher", *options_for(Role.SWARM))
    )
    if given is False or (given is None and (is_shaped or not base)):
        return None
    opening: Searcher = choose(registry, "searcher", given, base or None, "opening")
    if not opening.reserve(task, task.budget):
        return None
    if (refusal := _refusal(opening, task)) and given is not None:
        raise ConfigError(refusal, "opening")
    return None if refusal else opening


def _choose_polish(registry: Registry, config: Config, base: Any, task: Task) -> Searcher | None:
    """A preset's polish is left out where it cannot work. The user's own is refused."""
    given = config.polish
    if given is False or (given is None and not base):
        return None
    if not isinstance(base, str):
        base = {"name": DEFAULT_POLISH} | (base if isinstance(base, dict) else {})
    polish: Searcher = choose(
        registry, "searcher", None if given is True else given, base, "polish"
    )
    if (refusal := _refusal(polish, task)) and given is not None:
        raise ConfigError(refusal, "polish")
    return None if refusal else polish


def _refusal(searcher: Searcher, task: Task) -> str | None:
    try:
        searcher.check(task)
    except ValueError as error:
        return str(error)
    return None


def _choose_backend(
    registry: Registry, config: Config, particles: int, dimensions: int
) -> tuple[str, Kernels]:
    name = normal_name(config.backend)
    if name == "auto" and particles:
        limits = (config.iterations, config.max_evaluations and config.max_evaluations // particles)
        iterations = min((n for n in limits if n is not None), default=DEFAULT_ITERATIONS)
        for entry in registry.of_kind("backend"):
            if entry.item.repays(particles, dimensions, iterations):
                return entry.name, entry.item.load()
    if name in ("auto", "numpy"):
        return "numpy", Kernels()
    with explained(key="backend"):
        return name, registry.find("backend", name).load()
