"""Telling when a swarm has nothing more to give.

Costs are measured only against each other, so their scale and offset do not matter.
"""

import math
from enum import Enum, auto

import psokit

Key = tuple[float, float]
"""(violation, cost): the smaller is the better."""

_RESOLUTION = 1e-13  # relative differences below this are rounding
_GAIN = 1e-11  # and below this, the same valley found again
_NOISY_SPREAD = 10  # deviations of the noise
_PROGRESS = 0.05  # of the spread: a smaller change in the median is none


class Ending(Enum):
    CONVERGED = auto()
    HOPELESS = auto()
    STALLED = auto()
    CRAWLING = auto()


def key_of(swarm: psokit.Swarm, particle: int) -> Key:
    return swarm.best_violation.item(particle), swarm.best_cost.item(particle)


def clearly_better(key: Key, other: Key, gain: float = _GAIN) -> bool:
    violation, cost = key
    return (violation * (1 + gain), cost + gain * abs(cost)) < other


def is_in_noise(swarm: psokit.Swarm) -> bool:
    """Whether noise accounts for much of the difference between its particles."""
    if not swarm.noise:
        return False
    median = swarm.best_cost.item(swarm.order.item(swarm.particles // 2))
    return median - swarm.best_cost.item(swarm.leader) < _NOISY_SPREAD * swarm.noise


def of_settling(
    swarm: psokit.Swarm, record: Key, hope: float
) -> tuple[Ending | None, float, float]:
    """Judge a swarm by its median personal best, which one lucky particle does not sway.

    It also returns that median, and its distance from the swarm's best.
    """
    leader = key_of(swarm, swarm.leader)
    median = key_of(swarm, swarm.order.item(swarm.particles // 2))
    measure = 0 if median[0] > 0 else 1  # violations, until half of the swarm is feasible
    best, middle = leader[measure], median[measure]
    spread = middle - best
    if math.isfinite(spread):
        if swarm.particles > 1 and spread <= _RESOLUTION * abs(best):
            return Ending.CONVERGED, middle, spread
        if record < leader and spread < hope * (best - record[measure]):
            return Ending.HOPELESS, middle, spread
    return None, middle, spread


def of_converging(
    swarm: psokit.Swarm, state: psokit.State, record: Key, patience: float, hope: float
) -> Ending | None:
    """As `of_settling`, but a swarm also ends when it stalls or has lived too long."""
    ending, middle, spread = of_settling(swarm, record, hope)
    if ending is not None:
        return ending
    if math.isfinite(spread):
        # A change either way counts: costs rise while the tolerance of an equality tightens.
        moved = abs(middle - state["mark"].item(1)) > _PROGRESS * spread
    else:
        moved = swarm.stall == 0
    if moved or swarm.iteration == 0:
        state["mark"][1], state["marked_at"][()] = middle, swarm.iteration
    d, n = swarm.dimensions, swarm.particles
    if swarm.iteration - state["marked_at"].item() > patience * (10 + 30 * d / n):
        return Ending.STALLED
    # In a narrow, curved valley a new swarm often lands further on than this one would crawl.
    lifetime = 60 + 30 * d + 60 * d * d / n  # ample to learn the axes and converge
    return Ending.CRAWLING if swarm.iteration > lifetime else None


def of_probing(swarm: psokit.Swarm, state: psokit.State, record: Key, tries: int) -> Ending | None:
    """Judge a swarm that never converges by how long its best has stood."""
    leader = key_of(swarm, swarm.leader)
    if swarm.iteration == 0 or clearly_better(leader, tuple(state["mark"].tolist())):
        state["mark"][:], state["marked_at"][()] = leader, swarm.iteration
    allowed = tries * swarm.dimensions * (3 if clearly_better(leader, record) else 1)
    waited = (swarm.iteration - state["marked_at"].item()) * swarm.particles
    return Ending.STALLED if waited >= allowed else None
