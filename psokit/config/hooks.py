"""The hooks that plugins implement. They only register; none is called during a run."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pluggy
from numpy.random import Generator

from psokit.config.algorithm import Algorithm
from psokit.options.strategy import Strategy
from psokit.search.protocol import Search
from psokit.search.task import Task
from psokit.swarm.kernels import Backend

hookimpl = pluggy.HookimplMarker("psokit")
hookspec = pluggy.HookspecMarker("psokit")

Preset = Callable[[int, int | None], Mapping[str, Any]]
"""A function from the number of coordinates and `max_evaluations` to a partial config."""

Opener = Callable[[Task], Search]
"""A function that opens a search on a task."""


@dataclass(frozen=True)
class Layer:
    """A wrapper that the options of any run may call for, as `polish` and `noisy` do."""

    wrap: Callable[[Opener, Algorithm, Task, Generator], Search]
    """`wrap(open_inner, algorithm, task, rng)` returns `open_inner(task)` if it is not wanted."""
    order: int
    """Lower ones lie nearer the searcher. The cache of points has 30."""
    for_members: bool = True
    """False for one that wraps only the whole run."""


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


@hookspec
def psokit_layers() -> Iterable[Layer]:
    """The layers that this plugin offers."""
    raise NotImplementedError
