"""The literature's swarms: their parts, and presets made of those."""

from collections.abc import Callable
from typing import Any

import psokit
from psokit_classic import presets
from psokit_classic.bits import BitRule
from psokit_classic.boundaries import (
    Absorb,
    Hyperbolic,
    Invisible,
    Midpoint,
    Periodic,
    Redraw,
    Reflect,
)
from psokit_classic.clpso import ComprehensiveLearning
from psokit_classic.competitive import Competitive
from psokit_classic.constriction import Constriction, FullyInformed
from psokit_classic.mutations import Gaussian, Polynomial
from psokit_classic.penalty import Penalty
from psokit_classic.sampling import BareBones, Quantum
from psokit_classic.shrinking import Shrinking
from psokit_classic.spso2011 import Standard2011
from psokit_classic.stagnation import Stagnation
from psokit_classic.start import LatinHypercube, Opposition, Sobol
from psokit_classic.topologies import MultiSwarm, Nearest, RandomLinks, Ring, VonNeumann, Wheel

__all__ = [
    "Absorb", "BareBones", "BitRule", "Competitive", "ComprehensiveLearning", "Constriction",
    "FullyInformed", "Gaussian", "Hyperbolic", "Invisible", "LatinHypercube", "Midpoint",
    "MultiSwarm", "Nearest", "Opposition", "Penalty", "Periodic", "Polynomial", "Quantum",
    "RandomLinks", "Redraw", "Reflect", "Ring", "Shrinking", "Sobol", "Stagnation", "Standard2011",
    "VonNeumann", "Wheel",
]  # fmt: skip


@psokit.hookimpl
def psokit_strategies() -> list[type[psokit.Strategy]]:
    return [
        *(Ring, VonNeumann, Wheel, RandomLinks, Nearest, MultiSwarm),
        *(Constriction, FullyInformed, Standard2011, ComprehensiveLearning),
        *(BareBones, Quantum, BitRule, Competitive),
        *(Gaussian, Polynomial),
        *(Absorb, Reflect, Periodic, Redraw, Midpoint, Hyperbolic, Invisible),
        *(Sobol, LatinHypercube, Opposition, Penalty, Stagnation, Shrinking),
    ]


@psokit.hookimpl
def psokit_presets() -> list[Callable[..., dict[str, Any]]]:
    return [
        presets.constriction,
        presets.decreasing_inertia,
        presets.tvac,
        presets.spso2011,
        presets.clpso,
        presets.fips,
        presets.binary,
        presets.cso,
    ]
