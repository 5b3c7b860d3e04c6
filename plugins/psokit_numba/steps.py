"""The kernels, fitted to the steps that they replace."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

import psokit
from psokit_classic import Absorb
from psokit_default import Bounce, FeasibleFirst, PulledRule
from psokit_default.inertia import DRAW_UNIT
from psokit_numba import kernels
from psokit_numba.compiling import specialised, types_of
from psokit_numba.threads import over_rows, threads_for

Wall = Bounce | Absorb
_MODEST = 1e100


def live_state(rng: Generator) -> kernels.Words:
    """The generator's own four words, so that a kernel's draws advance it."""
    bits: Any = rng.bit_generator
    words = np.ctypeslib.as_array((ctypes.c_uint64 * 4).from_address(bits.ctypes.state_address))
    if not np.array_equal(words, bits.state["state"]["state"]):
        raise psokit.PluginError(
            'psokit_numba cannot read this NumPy\'s SFC64: set backend="numpy"'
        )
    return words


def _effect(wall: Wall | None) -> tuple[float, bool]:
    return (wall.restitution, False) if isinstance(wall, Bounce) else (0.0, True)


def flight_of(rule: PulledRule, wall: Wall | None, swarm: psokit.Swarm) -> kernels.Flight:
    limits = np.array([swarm.lower, swarm.upper, swarm.span])
    if wall is None:
        limits[:2] = [[-np.inf], [np.inf]]
    own = limits[:, 0].copy() if (limits == limits[:, :1]).all() else limits
    arrays = swarm.position, swarm.velocity, swarm.best_position
    return kernels.Flight(*arrays, own, *_effect(wall), rule.draws_per_particle(swarm))


def coefficients_of(rule: PulledRule, swarm: psokit.Swarm) -> kernels.Coefficients:
    w, c1, c2 = rule.coefficients(swarm)
    speed_limit = math.inf if rule.speed_limit is None else swarm.now(rule.speed_limit)
    return w, c1 * DRAW_UNIT, c2 * DRAW_UNIT, speed_limit


def may_overflow(rule: PulledRule, flight: kernels.Flight) -> bool:
    """Between walls, a velocity that no inertia amplifies grows by only a few spans a move."""
    sizes = {name: _largest(value) for name, value in rule}
    grows = max(sizes.get("inertia", 0), flight.restitution) > 1
    return bool(grows or max(*sizes.values(), np.abs(flight.limits).max()) > _MODEST)


def _largest(option: Any) -> float:
    if isinstance(option, psokit.Schedule):
        return max(abs(option.start), abs(option.end))
    return abs(option) if isinstance(option, float) else 0.0


def bind_move_and_wall(
    rule: PulledRule, wall: Wall | None, swarm: psokit.Swarm, rng: Generator
) -> Callable[..., bool]:
    generator, leader = live_state(rng), np.zeros(1, dtype=np.intp)
    flight = flight_of(rule, wall, swarm)
    is_checked = may_overflow(rule, flight)
    constant = None if rule.uses_progress else coefficients_of(rule, swarm)
    example = 0, 0, flight, (0.0,) * 4, leader, generator, True
    fly = specialised(kernels.fly, flight.limits.ndim, lambda: types_of(example))

    def share(first: int, last: int, now: Any, guides: psokit.Indices) -> tuple[bool, Any]:
        own = generator.copy()
        kernels.skip_rows(first, own, 1 if flight.draws_per_particle else swarm.dimensions)
        return fly(first, last, flight, now, guides, own, is_checked), own

    alone = threads_for(swarm) == 1

    def step(swarm: psokit.Swarm, neighbours: psokit.Neighbours, *_: object) -> bool:
        leader[0] = swarm.leader
        guides = leader if neighbours.shared else neighbours.best(swarm)
        now = constant or coefficients_of(rule, swarm)
        if alone:
            return fly(0, swarm.particles, flight, now, guides, generator, is_checked)
        finite, generators = zip(*over_rows(share, swarm, now, guides), strict=True)
        generator[:] = generators[-1]
        return all(finite)

    return step


def bind_move(rule: PulledRule, swarm: psokit.Swarm, rng: Generator) -> Callable[..., bool]:
    return bind_move_and_wall(rule, None, swarm, rng)


def bind_wall(wall: Wall, swarm: psokit.Swarm, rng: Generator) -> Callable[..., object]:
    arguments = swarm.position, swarm.velocity, swarm.lower, swarm.upper, *_effect(wall)
    return lambda swarm, *_: over_rows(kernels.stop_at_walls, swarm, *arguments)


def is_inside(swarm: psokit.Swarm) -> bool:
    return all(over_rows(kernels.all_inside, swarm, swarm.position, swarm.lower, swarm.upper))


def bind_ranking(
    ranking: FeasibleFirst, swarm: psokit.Swarm, rng: Generator
) -> Callable[..., None]:
    best_cost, alone = swarm.best_cost, threads_for(swarm) == 1
    arrays = swarm.improved, best_cost, swarm.position, swarm.best_position
    update = specialised(kernels.update_bests, None, lambda: types_of((0, 0, best_cost, *arrays)))

    def step(swarm: psokit.Swarm, state: psokit.State, rng: Generator) -> None:
        latest = swarm.latest
        if latest.judge.feasibility is not None:
            ranking.update(swarm, state, rng)
            return
        cost = swarm.cost = latest.cost
        before = best_cost.item(swarm.leader)
        if alone:
            first = update(0, swarm.particles, cost, *arrays)
        else:
            first = min(over_rows(kernels.update_bests, swarm, cost, *arrays), key=best_cost.item)
        swarm.elect(first, best_cost.item(first) < before)

    return step


def best_of_lists(
    swarm: psokit.Swarm, starts: psokit.Indices, indices: psokit.Indices
) -> psokit.Indices:
    guides = np.empty(len(starts) - 1, dtype=np.intp)
    kernels.find_guides(
        starts, indices, swarm.best_cost, swarm.best_violation, swarm.leader, guides
    )
    return guides
