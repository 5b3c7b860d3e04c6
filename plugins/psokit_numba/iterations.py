"""The sweeps, fitted to a swarm and to the user's compiled function."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numpy.random import Generator

import psokit
from psokit_default import PulledRule
from psokit_numba import kernels, sweeps
from psokit_numba.steps import Wall, live_state, move_settings
from psokit_numba.sweeps import DONE, EVALUATED, LEADER, MOVED


def _signature(call: psokit.BareCall) -> Any:
    """The one that the ordinary path has had compiled, if it takes and gives plain numbers."""
    if not numba.extending.is_jitted(call.function):
        return None
    try:
        wanted = (
            types.Array(types.float64, 1 + call.vectorized, "C"),
            *map(numba.typeof, call.args),
        )
    except ValueError:
        return None
    function: Any = call.function
    signatures = function.nopython_signatures
    for signature in signatures:
        given, returned = signature.args, signature.return_type
        if call.vectorized:
            returned = returned.dtype if getattr(returned, "ndim", 0) == 1 else None
        is_any_layout = given[:1] == (wanted[0].copy(layout="A"),) and given[1:] == wanted[1:]
        if (given == wanted or (is_any_layout and len(signatures) == 1)) and isinstance(
            returned, types.Float | types.Integer
        ):
            return signature
    return None


_compiled: dict[Any, Any] = {}


def _with_pointer(kernel: Any, signature: Any, arguments: tuple[Any, ...]) -> Any:
    """A kernel that calls the function by its address, and so is compiled once for all such."""
    args, _, _, _, _, (limits, *_), _, _ = arguments[0]
    key = kernel, signature, numba.typeof(args), limits.ndim
    if key not in _compiled:
        kinds = [*map(numba.typeof, arguments)]
        kinds[1] = types.FunctionType(signature)
        _compiled[key] = kernel.compile(tuple(kinds))
    return _compiled[key]


def bind_iterations(
    rule: PulledRule, wall: Wall, swarm: psokit.Swarm, rng: Generator, call: psokit.BareCall
) -> Callable[[psokit.CompiledIterations], None] | None:
    """All runs on the calling thread, since the user's function need not be safe on others."""
    if rule.uses_progress or (signature := _signature(call)) is None:
        return None
    generator, settings = live_state(rng), move_settings(rule, wall, swarm)()
    moving = swarm.position, swarm.velocity, swarm.best_position
    arrays = *moving, np.empty(swarm.particles), swarm.best_cost, swarm.improved
    shape = (kernels.rows_in_block(swarm.dimensions),) * call.vectorized + (swarm.dimensions,)

    def run(made: psokit.CompiledIterations) -> None:
        guide, sign = made.best_position, swarm.latest.judge.sign
        progress = np.array([0, 0, 0, made.leader])
        shared = call.args, np.empty(shape), arrays, guide, generator, settings, sign, progress
        outputs = made.values, made.positions, made.records
        limits = made.order.target, made.order.patience, made.order.stall, made.order.is_due
        arguments = shared, call.function, outputs, limits
        compiled, is_broken_off = _with_pointer(sweeps.sweeps, signature, arguments), True
        try:
            is_broken_off = compiled(*arguments) < 0
        except Exception as error:
            made.error = error
        made.done, made.leader = progress.item(DONE), progress.item(LEADER)
        if is_broken_off:
            rest, leader = (progress.item(MOVED), swarm.particles), np.zeros(1, dtype=np.intp)
            kernels.fly(*rest, *moving, guide, leader, generator, *settings)
            made.evaluated = progress.item(EVALUATED)

    return run
