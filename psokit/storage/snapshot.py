"""A search as named arrays and plain data, and back."""

from __future__ import annotations

from array import array
from collections.abc import Mapping
from dataclasses import asdict
from time import perf_counter
from typing import Any

import numpy as np

from psokit.arrays import State
from psokit.config.registry import label
from psokit.engine import stopping
from psokit.engine.engine import Partial, Search
from psokit.engine.ledger import Best
from psokit.engine.swarm_search import Flight
from psokit.errors import PluginError
from psokit.problem.feasibility import Feasibility, Relaxation
from psokit.swarm.strategies import Strategy

_SEARCH_COUNTERS = ("iterations", "stall", "idle", "moved")
_SWARM_COUNTERS = ("leader", "iteration", "stall")
_SWARM_ARRAYS = (
    *("position", "velocity", "best_position", "cost", "violation"),
    *("best_cost", "best_violation", "improved", "active"),
)


def take_snapshot(search: Search) -> tuple[dict[str, Any], State]:
    flight, record = search.flight, search.record
    swarm, relaxation, feasibility = flight.swarm, flight.relaxation, record.feasibility
    arrays: dict[str, Any] = {
        **{f"swarm.{name}": getattr(swarm, name) for name in _SWARM_ARRAYS},
        "swarm.previous_position": swarm._previous,
        "swarm.best_miss": flight.best_miss,
        **{f"relaxation.{k}": v for k, v in (vars(relaxation) if relaxation else {}).items()},
        **{f"partial.{k}": v for k, v in (vars(search.partial) if search.partial else {}).items()},
        **{f"best.{k}": v for k, v in asdict(record.best).items()},
        "constraint_scale": feasibility.scale if feasibility else None,
        "swarm.best": flight.best,
        "log": np.array(record.log),
        "positions": np.concatenate(record.positions) if record.positions else None,
    }
    forms = {}
    for strategy, state in _states(search):
        forms[strategy.kind] = {key: _form(strategy, key, value) for key, value in state.items()}
        arrays |= {f"state.{strategy.kind}.{key}": value for key, value in state.items()}
    data = {
        "search": {name: getattr(search, name) for name in _SEARCH_COUNTERS},
        "swarm": {name: getattr(swarm, name) for name in _SWARM_COUNTERS},
        "particles": swarm.particles,
        "alternative": flight.alternative,
        "states": forms,
        "generators": {slot: _words(rng.bit_generator.state) for slot, rng in search.rngs.items()},
        "seconds": perf_counter() - search.started,
        "stopped_by_callback": search.stop is stopping.BY_CALLBACK,
        "evaluations": record.evaluations,
        "constraint_widths": feasibility.widths if feasibility else None,
        "unconstrained": record.unconstrained,
        "failure_count": record.failure_count,
        "failures": [(serial, x.tolist(), cause) for serial, x, cause in record.failures],
        "frame_sizes": [len(frame) for frame in record.positions],
    }
    return data, {name: np.asarray(value) for name, value in arrays.items() if value is not None}


def restore(search: Search, data: Mapping[str, Any], arrays: State) -> None:
    """Put a snapshot into a new search, which is then ready to `resume`."""
    for name in _SEARCH_COUNTERS:
        setattr(search, name, data["search"][name])
    for slot, rng in search.rngs.items():
        *words, has_uint32, uinteger = data["generators"][slot]
        rng.bit_generator.state = {
            "bit_generator": "SFC64",
            "state": {"state": np.array(words, dtype=np.uint64)},
            "has_uint32": has_uint32,
            "uinteger": uinteger,
        }
    search.started -= data["seconds"]
    if partial := _group(arrays, "partial"):
        search.partial = Partial(**partial)
    search.flight = Flight(search.plan, search.rngs, data["particles"], data["alternative"])
    _restore_flight(search.flight, data, arrays)
    _restore_record(search, data, arrays)
    for strategy, state in _states(search):
        for key, form in data["states"][strategy.kind].items():
            stored = arrays[f"state.{strategy.kind}.{key}"]
            state[key] = stored if form == "array" else stored[()]
            if form == "python":
                state[key] = stored.item()


def _restore_flight(flight: Flight, data: Mapping[str, Any], arrays: State) -> None:
    swarm, stored = flight.swarm, _group(arrays, "swarm")
    for name in _SWARM_ARRAYS:
        getattr(swarm, name)[:] = stored[name]
    for name in _SWARM_COUNTERS:
        setattr(swarm, name, data["swarm"][name])
    if swarm._previous is not None:
        swarm._previous[:] = stored.get("previous_position", swarm.position)
    flight.rows = None if swarm.active.all() else np.flatnonzero(swarm.active)
    flight.best = tuple(stored["best"].tolist())
    flight.best_miss = stored.get("best_miss")
    if relaxation := _group(arrays, "relaxation"):
        flight.relaxation = Relaxation(**relaxation | {"begun": relaxation["begun"].item()})
        swarm.relaxed = bool(flight.relaxation.slack.any())


def _restore_record(search: Search, data: Mapping[str, Any], arrays: State) -> None:
    record = search.record
    best = _group(arrays, "best")
    best |= {name: best[name].item() for name in ("value", "violation")}
    best["key"] = tuple(best["key"].tolist())
    record.best = Best(**best)
    record.evaluations = data["evaluations"]
    record.unconstrained = data["unconstrained"]
    if data["constraint_widths"] is not None:
        record.feasibility = Feasibility(search.plan.config.constraints, data["constraint_widths"])
        if "constraint_scale" in arrays:
            record.feasibility.calibrate(arrays["constraint_scale"])
    record.failure_count = data["failure_count"]
    record.failures = [(serial, np.array(x), cause) for serial, x, cause in data["failures"]]
    record.log = array("d", arrays["log"].tolist())
    if data["frame_sizes"]:
        record.positions = np.split(arrays["positions"], np.cumsum(data["frame_sizes"])[:-1])


def _states(search: Search) -> list[tuple[Strategy, dict[str, Any]]]:
    flight, restart = search.flight, search.plan.restart
    states = [(strategy, flight.states[strategy.kind]) for strategy in flight.parts]
    return states if restart is None else [*states, (restart, search.restart_state)]


def _form(strategy: Strategy, key: Any, value: Any) -> str:
    """How a value is held, so that it comes back as it was."""
    if isinstance(key, str):
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return "array" if isinstance(value, np.ndarray) else "numpy"
        if isinstance(value, int | float):
            return "python"
    raise PluginError(
        f"{label(strategy)} keeps a {type(value).__name__} in state[{key!r}], which cannot be "
        "checkpointed: keep numbers and numeric arrays, under text keys"
    )


def _words(state: Mapping[str, Any]) -> list[int]:
    return [*state["state"]["state"].tolist(), state["has_uint32"], state["uinteger"]]


def _group(arrays: State, prefix: str) -> dict[str, Any]:
    return {
        name.removeprefix(f"{prefix}."): value
        for name, value in arrays.items()
        if name.startswith(f"{prefix}.")
    }
