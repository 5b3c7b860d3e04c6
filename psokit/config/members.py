"""Resolving an algorithm: its preset, its strategies, and any algorithms within those."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from psokit.config.algorithm import Algorithm, Role
from psokit.config.choosing import choose, choose_parts, choose_restart
from psokit.config.model import options_for
from psokit.config.registry import Registry
from psokit.errors import ConfigError, PluginError, summarise
from psokit.options.base import explained, normal_name
from psokit.options.schedule import NO_HORIZON
from psokit.options.strategy import Strategy
from psokit.search.searcher import Searcher
from psokit.search.task import Task
from psokit.swarm.searcher import SwarmSearcher
from psokit.swarm.state import MAX_SWARM_SIZE

BASE_PRESET = "canonical"
"""It fills in whatever another preset leaves out, and is the default once a strategy is named."""
DEFAULT_POLISH = "local-search"


def expand(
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
            options |= Algorithm(**own).model_dump(mode="json", include=set(own))
        except Exception as error:
            raise PluginError(
                f"the preset {layer!r} from {preset.__module__} failed: {summarise(error)}"
            ) from error
    return options


def expand_for(
    registry: Registry, name: str, task: Task, noisy: object, workers: int
) -> dict[str, Any]:
    facts = {"space": task.space, "residuals": task.has_residuals, "noisy": noisy}
    facts |= {"workers": workers, "objectives": task.judge.count, "gradient": task.has_gradient}
    facts["asynchronous"] = task.is_asynchronous
    return expand(registry, name, (task.dimensions, task.budget), facts)


def resolve_member(registry: Registry, algorithm: Algorithm, task: Task, workers: int) -> Algorithm:
    """With strategies and numbers for all its options."""
    if algorithm.is_resolved:
        return algorithm
    if algorithm.backend != "auto":
        raise ConfigError("a member uses the run's backend: give it there", "backend")
    name = normal_name(algorithm.preset or BASE_PRESET)
    base = expand_for(registry, name, task, algorithm.noisy, workers)
    options = resolve_options(registry, algorithm, base, replace(task, x0=None), workers)
    return Algorithm(
        preset=algorithm.preset and name, stall=algorithm.stall, **options
    ).as_resolved()


def resolve_options(
    registry: Registry, given: Algorithm, base: Mapping[str, Any], task: Task, workers: int
) -> dict[str, Any]:
    """Each option that a preset may set: the user's, laid over the `base`."""
    polish = _choose_polish(registry, given.polish, base.get("polish"), task)
    searchers = {
        "searcher": choose(registry, "searcher", given.searcher, base.get("searcher")),
        "opening": _choose_opening(registry, given, base.get("opening"), task),
        "polish": polish,
    }
    options: dict[str, Any] = dict.fromkeys(options_for(Role.SWARM))
    if (main := searchers["searcher"]) is None or isinstance(main, SwarmSearcher):
        own = {key: value for key, value in main or () if value is not None and key in options}
        swarm = _resolve_swarm(registry, given.model_copy(update=own), base, task)
        options |= {key: getattr(swarm, key) for key in options}
        searchers["searcher"] = None
    else:
        _refuse_swarm_options(given, main)
        if refusal := _refusal(main, task):
            raise ConfigError(refusal, "searcher")
    for key, searcher in searchers.items():
        if searcher is not None:
            _check_fit(searcher, task, key)
            with explained(key=key):
                own_task = task if key == "searcher" else searcher.within(task)
                searcher = _with_members(registry, searcher, own_task, workers)
        options[key] = searcher
    noisy = base.get("noisy") if given.noisy is None else given.noisy
    wishes = [member.noisy for key in searchers for member in members_of(options[key])]
    if noisy is None:  # a member's wish to have noise handled is the run's to meet
        noisy = next((wish for wish in (True, "auto", False) if wish in wishes), None)
    return options | {
        "noisy": noisy,
        "polish": False if given.polish is False else options["polish"],
    }


def main_searcher(registry: Registry, resolved: Algorithm, task: Task) -> Searcher:
    if resolved.searcher is not None:
        return resolved.searcher  # type: ignore[no-any-return]
    descents = resolved.polish or None
    if resolved.restart and resolved.polish is None:
        descents = _choose_polish(registry, None, DEFAULT_POLISH, task)
    own = {key: getattr(resolved, key) for key in options_for(Role.SWARM)}
    return SwarmSearcher.model_construct(**own, descents=descents)


def members_of(searcher: Any) -> Iterator[Algorithm]:
    for key in searcher.member_fields() if searcher else ():
        value = getattr(searcher, key)
        yield from filter(None, value if isinstance(value, list | tuple) else [value])


def largest_swarm(algorithm: Algorithm) -> int:
    within = (members_of(each) for each in (algorithm.searcher, algorithm.opening))
    return max([algorithm.particles or 0, *(largest_swarm(m) for each in within for m in each)])


def check_size(particles: int, dimensions: int) -> None:
    if particles * dimensions > MAX_SWARM_SIZE:
        raise ConfigError(
            f"{particles:,} particles × {dimensions:,} variables is over the limit of "
            f"{MAX_SWARM_SIZE:,}",
            "particles",
        )


def _with_members(registry: Registry, searcher: Searcher, task: Task, workers: int) -> Searcher:
    if isinstance(searcher, SwarmSearcher):
        base = expand_for(registry, BASE_PRESET, task, None, workers)
        swarm = _resolve_swarm(registry, searcher, base, replace(task, x0=None))
        descents = _choose_polish(registry, searcher.descents, DEFAULT_POLISH, task)
        return swarm.model_copy(update={"descents": descents if swarm.restart else None})
    places, workers = count(), getattr(searcher, "workers", None) or workers

    def resolved(member: Any, key: str) -> Any:
        if isinstance(member, list | tuple):
            return tuple(resolved(each, f"{key}.{index}") for index, each in enumerate(member))
        if member is None:
            return None
        budget = searcher.member_budget(task, next(places))
        with explained(member, key):
            algorithm = Algorithm.model_validate(member)
            return resolve_member(registry, algorithm, replace(task, budget=budget), workers)

    members = {key: resolved(getattr(searcher, key), key) for key in searcher.member_fields()}
    return searcher.model_copy(update=members) if members else searcher


def _resolve_swarm(
    registry: Registry, given: Any, base: Mapping[str, Any], task: Task
) -> SwarmSearcher:
    starts = 0 if task.x0 is None else len(task.x0)
    particles = given.particles or max(base["particles"], starts)
    check_size(particles, task.dimensions)
    if starts > particles:
        raise ConfigError(f"{starts} points are too many for {particles} particles", "x0")
    parts = choose_parts(registry, given, base)
    restart = choose_restart(registry, given.restart, base, parts)
    swarm = SwarmSearcher.model_construct(**vars(parts), particles=particles, restart=restart)
    for strategy in swarm.strategies():
        _check_fit(strategy, task, strategy.kind)
    return swarm


def _refuse_swarm_options(given: Algorithm, searcher: Searcher) -> None:
    for key in options_for(Role.SWARM):
        if getattr(given, key):
            own = ", ".join(type(searcher).model_fields) or "none"
            why = f"the searcher {searcher.name!r} is no swarm. Its own options are: {own}"
            raise ConfigError(why, key)


def _check_fit(strategy: Strategy, task: Task, key: str) -> None:
    objectives = task.judge.count
    if strategy.objectives_taken == "one" and objectives > 1:
        why = f"compares points by one number, and there are {objectives} objectives"
    elif strategy.objectives_taken == "several" and objectives == 1:
        why = "is for several objectives: give the option `objectives`"
    elif strategy.uses_progress and task.budget is None and task.iterations is None:
        why = NO_HORIZON
    else:
        return
    raise ConfigError(f"{strategy.name!r} {why}", key)


def _choose_opening(registry: Registry, own: Algorithm, base: Any, task: Task) -> Searcher | None:
    """A preset's opening gives way to a search that the user has shaped, which it would hide."""
    given = own.opening
    is_shaped = any(getattr(own, key) is not None for key in ("searcher", *options_for(Role.SWARM)))
    if given is False or (given is None and (is_shaped or not base)):
        return None
    opening: Searcher = choose(registry, "searcher", given, base or None, "opening")
    would_polish = given is None and own.polish is False and opening.member_fields()
    if would_polish or not opening.reserve(task, task.budget):
        return None
    if (refusal := _refusal(opening, task)) and given is not None:
        raise ConfigError(refusal, "opening")
    return None if refusal else opening


def _choose_polish(registry: Registry, given: Any, base: Any, task: Task) -> Searcher | None:
    """A preset's polish is left out where it cannot work. The user's own is refused."""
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
