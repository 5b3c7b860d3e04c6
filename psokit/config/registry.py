"""Finding plugins, and looking up what they offer by name."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import pluggy

from psokit.config import hooks
from psokit.errors import ConfigError, PluginError, suggest, summarise
from psokit.options.base import explained, normal_name
from psokit.options.origins import INSTALLED
from psokit.options.references import load_module
from psokit.options.strategy import Strategy
from psokit.problem.objective import Objective
from psokit.search.searcher import Searcher
from psokit.swarm.strategies import (
    Boundary,
    Initializer,
    Mutation,
    Ranking,
    Restart,
    Topology,
    VelocityRule,
)

_BASES: tuple[type[Strategy], ...] = (
    *(Topology, VelocityRule, Mutation, Boundary, Initializer, Ranking, Restart),
    *(Searcher, Objective),
)
KINDS = {base.kind: base for base in _BASES}


@dataclass(frozen=True)
class Entry:
    """A strategy class, a preset or a backend, and the plugin that it came from."""

    kind: str
    name: str
    item: Any
    origin: str


@dataclass
class Registry:
    """All that the installed plugins, and those that a config names, offer."""

    entries: list[Entry] = field(default_factory=list)
    broken: dict[str, str] = field(default_factory=dict)
    """The installed plugins that failed to load, with the reasons."""

    def add(self, plugin: object, origin: str) -> None:
        offered = list(_offers(plugin, origin))
        known = {(entry.name, id(entry.item)) for entry in self.entries}
        self.entries += [entry for entry in offered if (entry.name, id(entry.item)) not in known]

    def of_kind(self, kind: str) -> list[Entry]:
        return sorted((e for e in self.entries if e.kind == kind), key=lambda entry: entry.name)

    def find(self, kind: str, name: str) -> Any:
        name = normal_name(name)
        matches = [entry for entry in self.entries if entry.name == name and entry.kind == kind]
        if len(matches) == 1:
            return matches[0].item
        if matches:
            origins = " and ".join(entry.origin for entry in matches)
            raise PluginError(f"the {kind} {name!r} is claimed by both {origins}: rename one")
        hint = suggest(name, (entry.name for entry in self.of_kind(kind)))
        broken = "".join(
            f" The plugin {origin} failed to load: {why}." for origin, why in self.broken.items()
        )
        raise ConfigError(f"unknown {kind} {name!r}.{broken} {hint}")


def load_registry(plugins: Iterable[str] = ()) -> Registry:
    """The installed plugins, and these modules or files."""
    installed = _installed()
    registry = Registry(list(installed.entries), installed.broken)
    for reference in plugins:
        with explained(key="plugins"):
            module = load_module(reference)
        try:
            registry.add(module, reference)
        except Exception as error:
            raise PluginError(f"the plugin {reference} failed to load: {error}") from error
    return registry


@cache
def _installed() -> Registry:
    from importlib.metadata import entry_points

    # pluggy's own loader stops at the first plugin that raises, and does not name it.
    registry = Registry()
    for point in entry_points(group="psokit"):
        package = point.dist.name if point.dist else point.name
        origin = point.module if package == "psokit" else f"{point.module} ({package})"
        try:
            registry.add(point.load(), origin)
        except (Exception, SystemExit) as error:
            registry.broken[origin] = summarise(error)
    INSTALLED.update((entry.item, entry.origin) for entry in reversed(registry.entries))
    return registry


def _offers(plugin: object, origin: str) -> Iterator[Entry]:
    manager = pluggy.PluginManager("psokit")
    manager.add_hookspecs(hooks)
    manager.register(plugin, origin)
    manager.check_pending()  # a misspelt hook is otherwise silent
    for name in ("psokit_strategies", "psokit_presets", "psokit_kernels", "psokit_layers"):
        if hasattr(plugin, name) and not getattr(manager.hook, name).get_hookimpls():
            raise TypeError(f"{name} needs the decorator @psokit.hookimpl")
    for classes in manager.hook.psokit_strategies():
        for cls in _listed(classes, "psokit_strategies"):
            if not set(KINDS.values()) & set(getattr(cls, "__mro__", ())):
                raise TypeError(f"psokit_strategies must list strategy classes, not {cls!r}")
            if inspect.isabstract(cls):
                missing = ", ".join(sorted(cls.__abstractmethods__))
                raise TypeError(f"{cls.__name__} must define {missing}")
            yield Entry(cls.kind, cls.name, cls, origin)
    for presets in manager.hook.psokit_presets():
        for preset in _listed(presets, "psokit_presets"):
            yield Entry("preset", normal_name(preset.__name__), preset, origin)
    for backends in manager.hook.psokit_kernels():
        for backend in _listed(backends, "psokit_kernels"):
            yield Entry("backend", normal_name(backend.name), backend, origin)
    for layers in manager.hook.psokit_layers():
        for layer in _listed(layers, "psokit_layers"):
            yield Entry("layer", normal_name(layer.wrap.__name__), layer, origin)


def _listed(returned: Any, hook: str) -> Iterable[Any]:
    if isinstance(returned, Mapping) or not isinstance(returned, Iterable):
        raise TypeError(f"{hook} must return a list, not {returned!r}")
    return returned


def is_ours(module: str) -> bool:
    """Whether a module is psokit's, or of a plugin that ships with it."""
    package = module.partition(".")[0]
    return package == "psokit" or any(entry.origin == package for entry in _installed().entries)
