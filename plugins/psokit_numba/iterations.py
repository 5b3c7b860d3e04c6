"""The sweeps, fitted to a swarm and to the user's function."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numpy.random import Generator

import psokit
from psokit_default import PulledRule
from psokit_numba import kernels, sweeps
from psokit_numba.callback import PythonObjective
from psokit_numba.compiling import specialised, types_of
from psokit_numba.steps import Wall, coefficients_of, flight_of, live_state, may_overflow
from psokit_numba.sweeps import CALLBACK, DONE, EVALUATED, LEADER, MOVED, OF_BATCH, OF_POINT
from psokit_numba.threads import threads_for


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


def _room_for_points(swarm: psokit.Swarm, kind: int) -> psokit.Floats:
    """Several evaluations overlap in the processor, but fewer keep the memory busy meanwhile."""
    numbers = (
        600 if swarm.position.size > kernels.BEYOND_CACHE else 4000 if kind == OF_BATCH else 1000
    )
    rows = min(max(numbers // swarm.dimensions, 1), swarm.particles)
    return np.empty((rows, swarm.dimensions))


def bind_iterations(
    rule: PulledRule, wall: Wall, swarm: psokit.Swarm, rng: Generator, call: psokit.BareCall
) -> Callable[[psokit.CompiledIterations], None] | None:
    """All runs on the calling thread, since the user's function need not be safe on others."""
    if (signature := _signature(call)) is not None:
        kind = OF_BATCH if call.vectorized else OF_POINT
    elif call.vectorized and threads_for(swarm) == 1:
        kind = CALLBACK
    else:
        return None
    flight, generator = flight_of(rule, wall, swarm), live_state(rng)
    is_checked = may_overflow(rule, flight)
    args = () if kind == CALLBACK else call.args
    key = signature, numba.typeof(args), flight.limits.ndim

    python = PythonObjective(call, swarm.position.shape) if kind == CALLBACK else None

    def coefficients_at(progress: float | None) -> kernels.Coefficients:
        swarm.progress_if_known = progress
        return coefficients_of(rule, swarm)

    def run(made: psokit.CompiledIterations) -> None:
        points = python.points if python else _room_for_points(swarm, kind)
        guides = np.zeros(swarm.particles if len(made.neighbours[0]) else 1, dtype=np.intp)
        progress = np.array([0, 0, 0, made.leader])
        sweep = sweeps.Sweep(
            flight=flight,
            generator=generator,
            may_overflow=is_checked,
            points=points,
            sign=swarm.latest.judge.sign,
            best_cost=swarm.best_cost,
            improved=swarm.improved,
            lists=made.neighbours,
            guides=guides,
            last_follower=np.zeros(swarm.particles, np.intp),
            ready=np.empty(2 * len(points), np.uintp),
            progress=progress,
        )
        times = range(len(made.records) if rule.uses_progress else 1)
        coefficients = np.array([coefficients_at(made.progress(done)) for done in times])
        function = python.callback(made, progress) if python else call.function
        outputs = made.values, made.positions, made.records
        limits = made.order.target, made.order.patience, made.order.stall, made.order.is_due
        rest = args, np.empty((0,) * kind), coefficients, outputs, limits

        def kinds() -> tuple[Any, ...]:
            # By its address, so that the kernel is compiled once for all such functions.
            own = numba.typeof(function) if python else types.FunctionType(signature)
            return numba.typeof(sweep), own, *types_of(rest)

        compiled, is_whole = specialised(sweeps.sweeps, key, kinds), False
        try:
            is_whole = compiled(sweep, function, *rest)
        except Exception as error:
            made.error = error
        made.done, made.leader = progress.item(DONE), progress.item(LEADER)
        if not is_whole:
            now = tuple(coefficients[min(made.done, len(coefficients) - 1)].tolist())
            kernels.fly(progress.item(MOVED), swarm.particles, flight, now, guides, generator, True)
            made.evaluated = progress.item(EVALUATED)

    return run
