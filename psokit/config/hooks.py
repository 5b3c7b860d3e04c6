"""The hooks that plugins implement. They only register; none is called during a run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pluggy

from psokit.options.strategy import Strategy
from psokit.swarm.kernels import Backend

hookimpl = pluggy.HookimplMarker("psokit")
hookspec = pluggy.HookspecMarker("psokit")

Preset = Callable[[int, int | None], Mapping[str, Any]]
"""A function from the number of coordinates and `max_evaluations` to a partial config."""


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
