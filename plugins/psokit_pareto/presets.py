"""The presets for several objectives."""

import math
from typing import Any

from psokit_models import opening, swarm_for

_MOST_PARTICLES, _MOST_MODELLED = 300, 500


def pareto(
    variables: int,
    budget: int | None,
    objectives: int = 2,
    workers: int = 1,
    asynchronous: bool = False,
) -> dict[str, Any]:
    """The strongest preset for several objectives: each particle tends a part of the front."""
    # Few particles converge sooner, and all that they pass on the way fills the front.
    wanted = 13 * objectives * math.sqrt((budget or 40_000) / 10_000)
    particles = round(min(max(wanted, 2 * objectives), _MOST_PARTICLES))
    particles, _ = swarm_for(particles, 1 if asynchronous else workers, budget)
    return {
        "particles": particles,
        "ranking": "by-direction",
        "topology": "near-directions",
        "velocity": "hybrid",
        "boundary": "absorb",
        "initializer": {"name": "latin-hypercube", "tries": 2 * particles},
        "opening": opening(variables, budget, workers, _MOST_MODELLED),
        "noisy": "auto",
    }


def smpso(variables: int, budget: int | None) -> dict[str, Any]:
    """Nebro and others' swarm: the literature's baseline for several objectives."""
    return {
        "particles": 100,
        "ranking": {"name": "front-and-crowding", "keep": "undominated"},
        "velocity": "speed-constrained",
        "mutations": [{"name": "polynomial", "share": 0.15}],
        "boundary": {"name": "bounce", "restitution": 1.0},
    }
