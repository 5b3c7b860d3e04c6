"""From names and tables to strategies: the user's choice, laid over the preset's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from psokit.config.algorithm import Algorithm
from psokit.config.registry import KINDS, Registry
from psokit.errors import ConfigError
from psokit.options.base import explained, normal_name
from psokit.options.strategy import Strategy
from psokit.swarm.strategies import Alternative, Parts, Restart, SwarmStrategy


def choose(registry: Registry, kind: str, given: Any, base: Any = None, key: str = "") -> Any:
    """Build the `given` strategy over `base`, whose options hold unless it names another."""
    with explained(key=key or kind):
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


def choose_parts(
    registry: Registry, given: Algorithm | Alternative, base: Mapping[str, Any]
) -> Parts:
    chosen = {
        kind: choose(registry, kind, getattr(given, kind, None), base.get(kind))
        for kind in Parts.__dataclass_fields__
        if kind in KINDS
    }
    listed = base.get("mutations") if given.mutations is None else given.mutations
    chosen["mutations"] = tuple(
        choose(registry, "mutation", entry, key=f"mutations.{index}")
        for index, entry in enumerate(listed or ())
    )
    rule = chosen["velocity"]
    if not rule.uses_topology:
        if given.topology is not None:
            raise ConfigError(f"the rule {rule.name!r} uses no topology: leave it out", "topology")
        chosen["topology"] = None
    elif chosen["topology"] is None:
        raise ConfigError(f"the rule {rule.name!r} needs one", "topology")
    parts = Parts(**chosen)
    for key, strategy in parts.by_name().items():
        _check_fit(strategy, parts, key)
    return parts


def _check_fit(strategy: SwarmStrategy, parts: Parts, key: str) -> None:
    try:
        strategy.check(parts)
    except ValueError as error:
        raise ConfigError(str(error), key) from None


def choose_restart(
    registry: Registry, given: Any, base: Mapping[str, Any], parts: Parts
) -> Restart | None:
    """The restart plan, with the strategies of each of its alternatives."""
    restart = (
        None if given is False else choose(registry, "restart", given, base.get("restart") or None)
    )
    if restart is None:
        return None
    _check_fit(restart, parts, "restart")
    own = vars(parts) | {"topology": parts.topology or base["topology"]}
    alternatives = []
    for index, alternative in enumerate(restart.alternatives):
        with explained(key=f"restart.alternatives.{index}"):
            alternatives.append(choose_parts(registry, alternative, own))
    resolved = tuple(
        Alternative(**{key: getattr(other, key) for key in Alternative.model_fields})
        for other in alternatives
    )
    return restart.model_copy(update={"alternatives": resolved})  # type: ignore[no-any-return]
