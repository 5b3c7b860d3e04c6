"""The canonical swarm: gbest, inertia and bounce, and the objective that calls a function."""

from collections.abc import Callable
from typing import Any

import psokit
from psokit_default.bounce import Bounce
from psokit_default.feasible_first import FeasibleFirst
from psokit_default.gbest import GlobalBest
from psokit_default.inertia import Inertia, PulledRule
from psokit_default.objectives import Logistic, Python, Quartic, ShiftedPython
from psokit_default.start import Scatter, Uniform

__all__ = [
    "Bounce", "FeasibleFirst", "GlobalBest", "Inertia", "Logistic", "PulledRule", "Python",
    "Quartic", "Scatter", "ShiftedPython", "Uniform",
]  # fmt: skip


def canonical(variables: int, budget: int | None, objectives: int = 1) -> dict[str, Any]:
    """The textbook swarm: 100 particles that all follow the best one."""
    return {
        "particles": 100,
        "topology": "gbest",
        "velocity": "inertia",
        "boundary": "bounce",
        "initializer": "uniform",
        "ranking": "feasible-first" if objectives == 1 else "front-and-crowding",
    }


@psokit.hookimpl
def psokit_strategies() -> list[type[psokit.Strategy]]:
    parts: list[type[psokit.Strategy]] = [GlobalBest, Inertia, Bounce, Uniform, FeasibleFirst]
    return [psokit.SwarmSearcher, *parts, Python, ShiftedPython, Quartic, Logistic]


@psokit.hookimpl
def psokit_presets() -> list[Callable[..., dict[str, Any]]]:
    return [canonical]
