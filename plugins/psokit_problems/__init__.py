"""Objectives: test functions, the BBOB suite, design problems and external programs."""

import psokit
from psokit_problems.bbob import Bbob
from psokit_problems.command import Command
from psokit_problems.designs import PressureVessel, TensionSpring, WeldedBeam
from psokit_problems.functions import (
    Ackley,
    Ellipsoid,
    Griewank,
    Himmelblau,
    Levy,
    Rastrigin,
    Rosenbrock,
    Schwefel,
    Sphere,
)
from psokit_problems.landscape import Landscape
from psokit_problems.program import CommandError

__all__ = [
    "Ackley", "Bbob", "Command", "CommandError", "Ellipsoid", "Griewank", "Himmelblau", "Landscape",
    "Levy", "PressureVessel", "Rastrigin", "Rosenbrock", "Schwefel", "Sphere", "TensionSpring",
    "WeldedBeam",
]  # fmt: skip


@psokit.hookimpl
def psokit_strategies() -> list[type[psokit.Strategy]]:
    return [
        *(Sphere, Ellipsoid, Rosenbrock, Rastrigin, Ackley, Griewank, Schwefel, Levy, Himmelblau),
        *(Bbob, PressureVessel, WeldedBeam, TensionSpring, Command),
    ]
