"""The sweeps, fitted to a swarm and to the user's compiled function."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numpy.random import Generator

import psokit
from psokit_default import PulledRule
from psokit_numba import kernels, sweeps
from psokit_numba.steps import Wall, flight_settings, live_state
from psokit_numba.sweeps import DONE, EVALUATED, LEADER, MOVED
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


def _with_pointer(kernel: Any, signature: Any, arguments: tuple[Any, ...]) -> Any:
    """A kernel that calls the function by its address, and so is compiled once for all such."""
    args, _, _, _, _, (limits, *_), _, _ = arguments[0]
    key = kernel, signature, numba.typeof(args), limits.ndim
    if key not in _compiled:
        kinds = [*map(numba.typeof, arguments)]
        kinds[1] = types.FunctionType(signature)
        with warnings.catch_warnings(action="ignore"):  # that such pointers are experimental
            _compiled[key] = kernel.compile(tuple(kinds))
    return _compiled[key]


class _Share(NamedTuple):
    """How the work on some rows ended."""

    least: int
    progress: psokit.Indices
    generator: kernels.Words
    error: Exception | None


def bind_sprint(
    rule: PulledRule, wall: Wall, swarm: psokit.Swarm, rng: Generator, call: psokit.BareCall
) -> Callable[[psokit.Sprint], None] | None:
    if rule.uses_progress or (signature := _signature(call)) is None:
        return None
    generator, settings = live_state(rng), flight_settings(rule, wall, swarm)()
    moving = swarm.position, swarm.velocity, swarm.best_position
    arrays = *moving, np.empty(swarm.particles), swarm.best_cost, swarm.improved
    shape = (kernels.rows_in_block(swarm.dimensions),) * call.vectorized + (swarm.dimensions,)
    width = 1 if rule.draws_per_particle(swarm) else swarm.dimensions

    def run(first: int, last: int, sprint: psokit.Sprint, kernel: Any, *rest: Any) -> _Share:
        words, guide = generator.copy(), sprint.best_position
        kernels.skip_rows(first, words, width)
        progress, sign = np.array([first, first, 0, sprint.leader]), swarm.latest.judge.sign
        shared = call.args, np.empty(shape), arrays, guide, words, settings, sign, progress
        arguments = shared, call.function, *rest
        compiled, least, error = _with_pointer(kernel, signature, arguments), -1, None
        try:
            least = compiled(*arguments)
        except Exception as raised:
            error = raised
        if least < 0:
            only = np.zeros(1, dtype=np.intp)
            kernels.fly(progress.item(MOVED), last, *moving, guide, only, words, *settings)
        return _Share(least, progress, words, error)

    def conclude(sprint: psokit.Sprint, shares: list[_Share]) -> None:
        generator[:] = shares[-1].generator
        if broken := next((share for share in shares if share.least < 0), None):
            sprint.evaluated, sprint.error = broken.progress.item(EVALUATED), broken.error

    def alone(sprint: psokit.Sprint) -> None:
        outputs = sprint.values, sprint.positions, sprint.records
        limits = sprint.target, sprint.patience, sprint.stall, sprint.is_due
        share = run(0, swarm.particles, sprint, sweeps.sweeps, outputs, limits)
        sprint.done, sprint.leader = share.progress.item(DONE), share.progress.item(LEADER)
        conclude(sprint, [share])

    def on_threads(sprint: psokit.Sprint) -> None:
        """One iteration, which is long enough to be worth a call of its own."""
        record, values = swarm.best_cost.item(sprint.leader), sprint.values[0]
        shares = over_rows(lambda a, b: run(a, b, sprint, sweeps.sweep, a, b, values), swarm)
        conclude(sprint, shares)
        if sprint.evaluated is None:
            least = min((share.least for share in shares), key=swarm.best_cost.item)
            if swarm.best_cost[least] < record:
                sprint.leader, sprint.best_position[0] = least, swarm.best_position[least]
            sprint.done, sprint.records[0] = 1, swarm.best_cost[sprint.leader]
            sprint.positions[:1] = swarm.position

    # Threads would share any array among the args.
    return on_threads if threads_for(swarm) > 1 and not call.args else alone
