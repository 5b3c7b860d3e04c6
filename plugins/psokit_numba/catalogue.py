"""Which strategies the kernels stand in for."""

from itertools import product

import psokit
from psokit_classic import Absorb, Constriction, Ring, VonNeumann, Wheel
from psokit_default import Bounce, FeasibleFirst, GlobalBest, Inertia
from psokit_numba import steps
from psokit_numba.iterations import bind_iterations

_RULES, _WALLS = (Inertia, Constriction), (Bounce, Absorb)
_TOPOLOGIES = (GlobalBest, Ring, VonNeumann, Wheel)  # which never change

KERNELS = psokit.Kernels(
    methods={
        **dict.fromkeys(_RULES, steps.bind_move),
        **dict.fromkeys(_WALLS, steps.bind_wall),
        FeasibleFirst: steps.bind_ranking,
    },
    pairs=dict.fromkeys(product(_RULES, _WALLS), steps.bind_move_and_wall),
    iterations=dict.fromkeys(
        product(_TOPOLOGIES, _RULES, _WALLS, [FeasibleFirst]), bind_iterations
    ),
    is_inside=steps.is_inside,
    best_of_lists=steps.best_of_lists,
)
