"""Objectives: test functions, the BBOB and CEC suites, design problems and external programs."""

import psokit
from psokit_problems.bbob import Bbob
from psokit_problems.cec import Cec
from psokit_problems.command import Command
from psokit_problems.designs import (
    BeamTradeOff,
    PressureVessel,
    TensionSpring,
    TwoBarTruss,
    WeldedBeam,
)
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
from psokit_problems.trade_offs import (
    Dtlz1,
    Dtlz2,
    Dtlz3,
    Dtlz4,
    Dtlz5,
    Dtlz6,
    Dtlz7,
    Zdt1,
    Zdt2,
    Zdt3,
    Zdt4,
    Zdt6,
)

__all__ = [
    "Ackley", "Bbob", "BeamTradeOff", "Cec", "Command", "CommandError", "Dtlz1", "Dtlz2", "Dtlz3",
    "Dtlz4", "Dtlz5", "Dtlz6", "Dtlz7", "Ellipsoid", "Griewank", "Himmelblau", "Landscape", "Levy",
    "PressureVessel", "Rastrigin", "Rosenbrock", "Schwefel", "Sphere", "TensionSpring",
    "TwoBarTruss", "WeldedBeam", "Zdt1", "Zdt2", "Zdt3", "Zdt4", "Zdt6",
]  # fmt: skip


@psokit.hookimpl
def psokit_strategies() -> list[type[psokit.Strategy]]:
    return [
        *(Sphere, Ellipsoid, Rosenbrock, Rastrigin, Ackley, Griewank, Schwefel, Levy, Himmelblau),
        *(Bbob, Cec, PressureVessel, WeldedBeam, TensionSpring, TwoBarTruss, BeamTradeOff, Command),
        *(Zdt1, Zdt2, Zdt3, Zdt4, Zdt6, Dtlz1, Dtlz2, Dtlz3, Dtlz4, Dtlz5, Dtlz6, Dtlz7),
    ]
