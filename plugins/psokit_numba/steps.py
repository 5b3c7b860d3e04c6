"""The kernels, fitted to the steps that they replace."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

import psokit
from psokit_classic import Absorb
from psokit_default import Bounce, FeasibleFirst, PulledRule
from psokit_default.inertia import DRAW_UNIT
from psokit_numba import kernels
from psokit_numba.threads import over_rows, threads_for

Wall = Bounce | Absorb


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


def move_settings(
    rule: PulledRule, wall: Wall | None, swarm: psokit.Swarm
) -> Callable[[], tuple[Any, ...]]:
    """A function that gives the last arguments of `kernels.fly`, as they are now."""
    limits = np.repeat([[-np.inf], [np.inf], [np.inf]], swarm.dimensions, axis=1)
    if wall is not None:
        limits[:2] = swarm.lower, swarm.upper

    def settings() -> tuple[Any, ...]:
        w, c1, c2 = rule.coefficients(swarm)
        if (top_speed := rule.top_speed(swarm)) is not None:
            limits[2] = top_speed
        per_particle = rule.draws_per_particle(swarm)
        own = limits[:, 0].copy() if (limits == limits[:, :1]).all() else limits
        return own, *_effect(wall), per_particle, w, c1 * DRAW_UNIT, c2 * DRAW_UNIT

    return settings


def bind_move_and_wall(
    rule: PulledRule, wall: Wall | None, swarm: psokit.Swarm, rng: Generator
) -> Callable[..., bool]:
    generator, leader = live_state(rng), np.zeros(1, dtype=np.intp)
    best, settings = swarm.best_position, move_settings(rule, wall, swarm)
    arrays = swarm.position, swarm.velocity, best, best

    def share(first: int, last: int, guides: psokit.Indices, now: Any) -> tuple[bool, Any]:
        own = generator.copy()
        kernels.skip_rows(first, own, 1 if rule.draws_per_particle(swarm) else swarm.dimensions)
        return kernels.fly(first, last, *arrays, guides, own, *now), own

    constant = None if rule.uses_progress else settings()
    alone = threads_for(swarm) == 1
    usual: tuple[Any, ...] = (0, len(best), *arrays, leader, generator, *(constant or ()))
    fly = kernels.specialised(kernels.fly, *usual) if constant and alone else None

    def step(swarm: psokit.Swarm, neighbours: psokit.Neighbours, *_: object) -> bool:
        leader[0] = swarm.leader
        if fly is not None and neighbours.shared:
            return fly(*usual)
        guides = leader if neighbours.shared else neighbours.best(swarm)
        now = constant or settings()
        if alone:
            return kernels.fly(0, len(best), *arrays, guides, generator, *now)
        finite, generators = zip(*over_rows(share, swarm, guides, now), strict=True)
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
    update = kernels.specialised(kernels.update_bests, 0, 0, best_cost, *arrays)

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
    return kernels.best_of_lists(
        starts, indices, swarm.best_cost, swarm.best_violation, swarm.leader
    )
