"""The hooks that plugins implement. They only register; none is called during a run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pluggy

from psokit.swarm.state import Steps
from psokit.swarm.strategies import Strategy

hookimpl = pluggy.HookimplMarker("psokit")
hookspec = pluggy.HookspecMarker("psokit")

Preset = Callable[[int, int | None], Mapping[str, Any]]
"""A function from the number of coordinates and `max_evaluations` to a partial config."""


@dataclass(frozen=True)
class Kernels:
    """Compiled stand-ins that give the same bits as the steps they replace."""

    steps: Steps = field(default_factory=Steps)
    methods: Mapping[type[Strategy], Callable[..., Callable[..., object]]] = field(
        default_factory=dict
    )
    """For exactly this class, `bind(strategy, swarm, rng)` returns its `move` or `confine`."""
    pairs: Mapping[tuple[type[Strategy], type[Strategy]], Callable[..., Callable[..., bool]]] = (
        field(default_factory=dict)
    )
    """For exactly this rule and boundary, `bind(rule, boundary, swarm, rng)` returns both steps
    as one pass: `step(swarm, neighbours)`, whose result is that of `swarm.is_inside()` after it."""


@dataclass(frozen=True)
class Backend:
    """A set of kernels that the `backend` option can name."""

    name: str
    repays: Callable[[int, int, int], bool]
    """Whether `auto` should load it for this many particles, coordinates and iterations."""
    load: Callable[[], Kernels]


@hookspec
def psokit_strategies() -> Iterable[type[Strategy]]:
    """The strategy classes that this plugin offers."""
    raise NotImplementedError


@hookspec
def psokit_presets() -> Iterable[Preset]:
    """The presets that this plugin offers, each named after its function."""
    raise NotImplementedError


@hookspec
def psokit_kernels() -> Iterable[Backend]:
    """The backends that this plugin offers."""
    raise NotImplementedError
