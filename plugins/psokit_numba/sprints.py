"""The sweeps, fitted to a swarm and to the user's compiled function."""

import warnings
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numpy.random import Generator

import psokit
from psokit_default import PulledRule
from psokit_numba import kernels, sweeps
from psokit_numba.steps import Wall, flight_settings, live_state
from psokit_numba.threads import over_rows, threads_for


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


def _with_pointer(kernel: Any, signature: Any, place: int, arguments: tuple[Any, ...]) -> Any:
    """A kernel that calls the function by its address, and so is compiled once for all such."""
    args, limits = arguments[place + 1], arguments[place + 7][0]
    key = kernel, signature, numba.typeof(args), limits.ndim
    if key not in _compiled:
        kinds = [*map(numba.typeof, arguments)]
        kinds[place] = types.FunctionType(signature)
        with warnings.catch_warnings(action="ignore"):  # that such pointers are experimental
            _compiled[key] = kernel.compile(tuple(kinds))
    return _compiled[key]


def bind_sprint(
    rule: PulledRule, wall: Wall, swarm: psokit.Swarm, rng: Generator, call: psokit.BareCall
) -> Callable[[psokit.Sprint], None] | None:
    if rule.uses_progress or (signature := _signature(call)) is None:
        return None
    generator, settings = live_state(rng), flight_settings(rule, wall, swarm)()
    block, cost = kernels.rows_in_block(swarm.dimensions), np.empty(swarm.particles)
    own = swarm.position, swarm.velocity, swarm.best_position, cost, swarm.best_cost, swarm.improved
    shape = (block, swarm.dimensions) if call.vectorized else (swarm.dimensions,)
    # Threads would share any array among the args.
    is_threaded = threads_for(swarm) > 1 and not call.args

    def run(kernel: Any, place: int, *arguments: Any) -> Any:
        return _with_pointer(kernel, signature, place, arguments)(*arguments)

    def common(sprint: psokit.Sprint, words: kernels.Words) -> tuple[Any, ...]:
        fixed = call.function, call.args, np.empty(shape), block, own
        return *fixed, sprint.best_position, words, settings, swarm.latest.judge.sign

    def alone(sprint: psokit.Sprint) -> None:
        outputs = sprint.values, sprint.positions, sprint.records
        limits = sprint.leader, sprint.target, sprint.patience, sprint.stall
        ended = run(sweeps.sweeps, 0, *common(sprint, generator), *outputs, *limits)
        sprint.done, sprint.leader, sprint.is_broken_off = ended

    def share(first: int, last: int, sprint: psokit.Sprint) -> tuple[int, kernels.Words]:
        words = generator.copy()
        kernels.skip_rows(first, words, 1 if rule.draws_per_particle(swarm) else swarm.dimensions)
        return run(sweeps.sweep, 2, first, last, *common(sprint, words), sprint.values[0]), words

    def on_threads(sprint: psokit.Sprint) -> None:
        """One iteration, which is long enough to be worth a call of its own."""
        record = swarm.best_cost.item(sprint.leader)
        rows, generators = zip(*over_rows(share, swarm, sprint), strict=True)
        generator[:], least = generators[-1], min(rows, key=swarm.best_cost.item)
        sprint.is_broken_off = min(rows) < 0
        if not sprint.is_broken_off:
            if swarm.best_cost[least] < record:
                sprint.leader, sprint.best_position[0] = least, swarm.best_position[least]
            sprint.done, sprint.records[0] = 1, swarm.best_cost[sprint.leader]
            sprint.positions[:1] = swarm.position

    return on_threads if is_threaded else alone
