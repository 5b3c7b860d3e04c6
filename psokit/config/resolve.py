"""Resolving a config: the preset is expanded, names become strategies, and all is checked."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from psokit.arrays import Floats
from psokit.config.hooks import Kernels
from psokit.config.model import MAX_SWARM_SIZE, Config, DaskAddress, Horizon, Polish
from psokit.config.registry import Registry, load_registry
from psokit.errors import ConfigError, PluginError, summarise
from psokit.options.base import explained, normal_name
from psokit.problem.space import Space
from psokit.problem.variables import read_variables
from psokit.swarm.state import NO_HORIZON
from psokit.swarm.strategies import KINDS, Alternative, Objective, Parts, Restart, Strategy

DEFAULT_PRESET = "canonical"
DEFAULT_ITERATIONS = 1000
_PART_KINDS = tuple(Alternative.model_fields)
_PRESET_KEYS = {*_PART_KINDS, "particles", "restart", "polish"}


@dataclass(frozen=True)
class Plan:
    """All that a run needs, with nothing left to look up."""

    config: Config
    preset: dict[str, Any]
    """The preset's name and what it expanded to."""
    space: Space
    objective: Objective | None
    particles: int
    parts: Parts
    alternatives: tuple[Parts, ...]
    restart: Restart | None
    polish: Polish | None
    seed: int
    x0: Floats | None
    horizon: Horizon
    kernels: Kernels

    @property
    def sign(self) -> float:
        return 1.0 if self.config.direction == "minimize" else -1.0

    def swarm_share(self, max_evaluations: int | None) -> int | None:
        """What is left of a budget once the polish has its share."""
        if max_evaluations is None or self.polish is None:
            return max_evaluations
        continuous = float((self.space.levels == 0).mean())
        return max_evaluations - int(self.polish.share * continuous * max_evaluations)


def make_plan(
    config: Config, *, can_polish: bool = True, earlier: Mapping[str, Any] | None = None
) -> Plan:
    """Resolve a config. A resumed run keeps the `earlier` seed, horizon and preset."""
    earlier = earlier or {}
    registry = load_registry(config.plugins)
    objective = choose(registry, "objective", config.objective)
    variables = config.space or _own_space(objective)
    if config.particles:
        _check_size(config.particles, len(variables))
    space = Space(variables)

    unlimited = all(
        limit is None for limit in (config.iterations, config.max_evaluations, config.max_seconds)
    )
    iterations = DEFAULT_ITERATIONS if unlimited else config.iterations
    budget = Horizon(iterations=iterations, max_evaluations=config.max_evaluations)
    horizon = Horizon(**earlier["horizon"]) if earlier else config.horizon or budget
    preset = earlier.get("preset", {})
    if preset.get("name") != (name := normal_name(config.preset or DEFAULT_PRESET)):
        preset = _expand(registry, name, space.dimensions, horizon.max_evaluations)
    base = preset["options"]

    particles = config.particles or base["particles"]
    _check_size(particles, space.dimensions)
    parts = _choose_parts(registry, config, base)
    restart, alternatives = _choose_restart(registry, config, base, parts)
    _check_progress(horizon, [restart, *parts, *(s for other in alternatives for s in other)])
    polish = _choose_polish(config, base.get("polish"), can_polish, space)
    seed = earlier.get("seed", secrets.randbits(32)) if config.seed is None else config.seed
    backend, kernels = _choose_backend(registry, config, particles, space.dimensions, budget)

    resolved = {
        **vars(parts),
        "objective": objective,
        "space": variables,
        "preset": None,
        "particles": particles,
        "restart": restart,
        "polish": polish,
        "seed": seed,
        "backend": backend,
        "iterations": iterations,
        "horizon": None if horizon == budget else horizon,
        # A second run must not need this one's executor, or trip over its checkpoint.
        "executor": config.executor if isinstance(config.executor, DaskAddress) else None,
        "checkpoint": None,
        "resume": False,
    }
    x0 = _encode_x0(config.x0, space, particles)
    if x0 is not None:  # copied, since the caller may go on to change it
        resolved["x0"] = space.as_containers(config.x0)
    return Plan(
        config.model_copy(update=resolved),
        preset,
        space,
        objective,
        particles,
        parts,
        alternatives,
        restart,
        polish,
        seed,
        x0,
        horizon,
        kernels,
    )


def choose(registry: Registry, kind: str, given: Any, base: Any = None) -> Any:
    """Build the `given` strategy over `base`, whose options hold unless it names another."""
    with explained(key=kind):
        if given is None:
            given, base = base, None
        if given is None:
            return None
        if isinstance(given, Strategy):
            if not isinstance(given, KINDS[kind]):
                raise ConfigError(f"{given.name!r} is not a {KINDS[kind].__name__}")
            return given
        name, options = _split(given)
        base_name, base_options = _split(base)
        if name is None or name == base_name:
            name, options = base_name, base_options | options
        if name is None:
            known = ", ".join(entry.name for entry in registry.of_kind(kind))
            raise ConfigError(f"this option is required. Choose from: {known}.", "name")
        inherited = isinstance(base, Strategy) and name == base_name
        if kind == "objective" and ":" in name:
            raise ConfigError('for a function, write { name = "python", function = "file.py:f" }')
        return (type(base) if inherited else registry.find(kind, name))(**options)


def _split(chosen: Any) -> tuple[str | None, dict[str, Any]]:
    if isinstance(chosen, Strategy):
        return chosen.name, dict(chosen)
    table = {"name": chosen} if isinstance(chosen, str) else chosen or {}
    options = {str(key): value for key, value in table.items()}
    name = options.pop("name", None)
    return None if name is None else normal_name(str(name)), options


def _own_space(objective: Objective | None) -> Any:
    with explained(key="space"):
        space = None if objective is None else objective.space()
        if space is None:
            raise ConfigError("this option is required: give each variable a range")
        return read_variables(space)


def _check_size(particles: int, dimensions: int) -> None:
    if particles * dimensions > MAX_SWARM_SIZE:
        raise ConfigError(
            f"{particles:,} particles × {dimensions:,} variables is over the limit of "
            f"{MAX_SWARM_SIZE:,}",
            "particles",
        )


def _expand(registry: Registry, name: str, dimensions: int, budget: int | None) -> dict[str, Any]:
    """A preset's options, with the default preset's wherever it is silent."""
    options: dict[str, Any] = {}
    for layer in dict.fromkeys((DEFAULT_PRESET, name)):
        with explained(key="preset"):
            preset = registry.find("preset", layer)
        try:
            own = dict(preset(dimensions, budget))
            if extra := own.keys() - _PRESET_KEYS:
                raise ValueError(f"a preset cannot set {', '.join(sorted(extra))}")
            options |= Config(**own).model_dump(mode="json", include=set(own))
        except Exception as error:
            raise PluginError(
                f"the preset {layer!r} from {preset.__module__} failed: {summarise(error)}"
            ) from error
    return {"name": name, "options": options}


def _choose_parts(
    registry: Registry, given: Config | Alternative, base: Mapping[str, Any]
) -> Parts:
    chosen = {
        kind: choose(registry, kind, getattr(given, kind), base.get(kind)) for kind in _PART_KINDS
    }
    rule = chosen["velocity"]
    if not rule.uses_topology:
        if given.topology is not None:
            raise ConfigError(f"the rule {rule.name!r} uses no topology: leave it out", "topology")
        chosen["topology"] = None
    elif chosen["topology"] is None:
        raise ConfigError(f"the rule {rule.name!r} needs one", "topology")
    parts = Parts(**chosen)
    for strategy in parts:
        _check_fit(strategy, parts)
    return parts


def _check_fit(strategy: Strategy, parts: Parts) -> None:
    try:
        strategy.check(parts)
    except ValueError as error:
        raise ConfigError(str(error), strategy.kind) from None


def _choose_restart(
    registry: Registry, config: Config, base: Mapping[str, Any], parts: Parts
) -> tuple[Restart | None, tuple[Parts, ...]]:
    if config.restart is False:
        return None, ()
    restart = choose(registry, "restart", config.restart, base.get("restart") or None)
    if restart is None:
        return None, ()
    _check_fit(restart, parts)
    own = vars(parts) | {"topology": parts.topology or base["topology"]}
    alternatives = []
    for index, alternative in enumerate(restart.alternatives):
        with explained(key=f"restart.alternatives.{index}"):
            alternatives.append(_choose_parts(registry, alternative, own))
    resolved = tuple(Alternative(**vars(other)) for other in alternatives)
    return restart.model_copy(update={"alternatives": resolved}), tuple(alternatives)


def _check_progress(horizon: Horizon, strategies: list[Strategy | None]) -> None:
    if horizon.iterations is None and horizon.max_evaluations is None:
        for strategy in strategies:
            if strategy is not None and strategy.uses_progress:
                raise ConfigError(f"{strategy.name!r} {NO_HORIZON}", strategy.kind)


def _choose_polish(config: Config, base: Any, can_polish: bool, space: Space) -> Polish | None:
    given = config.polish
    continuous = not space.is_point and not space.levels.all()
    if given and not can_polish:
        raise ConfigError("SciPy owns the loop of a polish, so ask/tell has none", "polish")
    if given and not continuous:
        raise ConfigError("there is no continuous variable to polish", "polish")
    if given is False or not (given or base) or not (can_polish and continuous):
        return None
    own = given.model_dump(exclude_unset=True) if isinstance(given, Polish) else {}
    return Polish(**(base if isinstance(base, dict) else {}) | own)


def _choose_backend(
    registry: Registry, config: Config, particles: int, dimensions: int, budget: Horizon
) -> tuple[str, Kernels]:
    name = normal_name(config.backend)
    if name == "auto":
        limits = (budget.iterations, budget.max_evaluations and budget.max_evaluations // particles)
        iterations = min((n for n in limits if n is not None), default=DEFAULT_ITERATIONS)
        offered = registry.of_kind("backend")
        name = next(
            (
                entry.name
                for entry in offered
                if entry.item.repays(particles, dimensions, iterations)
            ),
            "numpy",
        )
    with explained(key="backend"):
        return name, Kernels() if name == "numpy" else registry.find("backend", name).load()


def _encode_x0(x0: Any, space: Space, particles: int) -> Floats | None:
    if x0 is None:
        return None
    with explained(key="x0"):
        coordinates = space.encode(x0)
        if len(coordinates) > particles:
            raise ConfigError(f"{len(coordinates)} points are too many for {particles} particles")
        return coordinates
