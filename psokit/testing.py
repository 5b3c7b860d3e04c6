"""The conformance suite for plugin authors: `check_strategy(MyRule())` in a test."""

from __future__ import annotations

import json
import random
from collections.abc import Callable, Iterator
from functools import cached_property
from types import FunctionType
from typing import Any, get_args

import numpy as np

from psokit.config.model import Config
from psokit.config.registry import load_registry
from psokit.config.resolve import Plan, make_plan
from psokit.engine.engine import Search
from psokit.engine.ledger import Scores
from psokit.errors import ConfigError, PluginError
from psokit.evaluation.pool import Parcel
from psokit.evaluation.scoring import Problem
from psokit.options.schedule import Schedule
from psokit.problem.variables import Binary, Real
from psokit.storage.fingerprint import digest
from psokit.storage.snapshot import restore, take_snapshot
from psokit.swarm.state import Swarm
from psokit.swarm.strategies import Objective, Strategy, VelocityRule

__all__ = ["ConformanceError", "check_strategy", "make_swarm"]

_SPACE = [(-5, 5), (0, 1e-3), (1e3, 1e6), Real(-1, 1, bounded=False), Binary()]
_ITERATIONS = 40
_WRITABLE = {"move": {"position", "velocity"}, "confine": {"position", "velocity", "active"}}
_METHODS = ("start", "neighbours", "move", "confine", "positions", "velocities", "restart")
_SWARM_DATA = (
    *("position", "velocity", "best_position", "cost", "violation", "best_cost"),
    *("best_violation", "improved", "active", "rank", "order", "leader", "iteration", "stall"),
)


class ConformanceError(PluginError, AssertionError):
    """A strategy breaks its contract. The message says how to fix it."""


def make_swarm(space: Any, particles: int, seed: int = 0) -> Swarm:
    """A placed swarm at rest, for calling a strategy by hand. Set its arrays as a test needs."""
    plan = make_plan(Config(space=space, particles=particles, seed=seed, backend="numpy"))
    swarm = Swarm(plan.space, particles, plan.kernels.steps, keep_previous=True)
    swarm.position = plan.parts.initializer.positions(swarm, {}, np.random.default_rng(seed))
    swarm.best_position[:] = swarm.previous_position[:] = swarm.position
    swarm._progress = 0.0
    return swarm


def check_strategy(strategy: Strategy | type[Strategy], space: Any = None) -> None:
    """Run a strategy in small, awkward searches; raise `ConformanceError` if it misbehaves.

    Give `space` for an objective that brings none, or a strategy that needs certain variables.
    """
    instance = strategy() if isinstance(strategy, type) else strategy
    memory, generators = _hidden_state(instance), _global_generators()

    def check_nothing_leaked() -> None:
        if _global_generators() != generators:
            raise ValueError("it uses global randomness: draw from the `rng` that it is given")
        for place, _ in _hidden_state(instance).items() - memory.items():
            raise ValueError(
                f"it keeps state in {place}, which no checkpoint holds and all runs share: return "
                "it from `start`, and use `state`"
            )

    try:
        _check_json(instance)
        if isinstance(instance, Objective):
            _check_objective(instance, space, check_nothing_leaked)
        else:
            _check_in_searches(instance, space, check_nothing_leaked)
            _check_schedules(instance, space)
    except (ValueError, PluginError) as error:
        raise ConformanceError(f"{instance.kind} {instance.name!r}: {error}") from error


def _check_json(strategy: Strategy) -> None:
    try:
        options = json.loads(strategy.model_dump_json())
        options.pop("name")
        again = type(strategy)(**options)
        if digest(dict(again)) != digest(dict(strategy)):
            raise ValueError(f"{strategy!r} came back as {again!r}")
    except ValueError as error:
        raise ValueError(
            f"its options do not survive a trip through JSON ({error}), so a recorded config "
            "would not repeat the run: type them as numbers, text, or tuples and models of those"
        ) from None


def _check_in_searches(strategy: Strategy, space: Any, check_leaks: Callable[[], None]) -> None:
    cases = [("", 12, space or _SPACE), ("with 1 particle, ", 1, space or _SPACE)]
    cases += [("with 2 particles, ", 2, space or _SPACE), ("with 1 variable, ", 7, [(-1, 2)])]
    for condition, particles, variables in cases:
        try:
            plan = _plan_around(strategy, particles, variables)
            first = _fly(plan)
            watched = _watched(strategy)
            second = _fly(_plan_around(watched, particles, variables))
            check_leaks()
            if first != second:
                raise ValueError(_UNREPEATABLE)
            if first != _fly(plan, resume=True):
                raise ValueError(
                    "a resumed run differs: keep all that it remembers in `state`, as copies and "
                    "not views of the swarm's arrays"
                )
        except (ValueError, PluginError) as error:
            if condition and isinstance(error, ConfigError):
                continue  # a clear refusal is no fault
            hint = ". The bounds are not its own: copy them" * ("read-only" in str(error))
            raise ValueError(f"{condition}{error}{hint}") from error


_UNREPEATABLE = (
    "one seed gave two different runs, so it has unseeded randomness or hidden state: draw only "
    "from `rng`, and remember only in `state`"
)


def _check_schedules(strategy: Strategy, space: Any) -> None:
    fields = type(strategy).model_fields
    flat = {
        name: Schedule(start=value, end=value)
        for name, value in strategy
        if isinstance(value, float) and Schedule in get_args(fields[name].annotation)
    }
    if flat:
        _fly(_plan_around(type(strategy)(**dict(strategy) | flat), 12, space or _SPACE))


def _plan_around(strategy: Strategy, particles: int, space: Any) -> Plan:
    """The first set of partners that the strategy accepts."""
    options: dict[str, Any] = {"space": space, "particles": particles, "seed": 1}
    options |= {"iterations": _ITERATIONS, "backend": "numpy"}
    if strategy.kind == "boundary":  # wild enough to overshoot by many ranges
        options["velocity"] = {"inertia": 1.5, "cognitive": 2.0, "social": 2.0}
        options["initializer"] = {"velocity": "uniform"}
    registry = load_registry()
    partners = [(k, e.name) for k in ("topology", "boundary") for e in registry.of_kind(k)]
    refusals = []
    for partner in [{}, *({kind: name} for kind, name in partners)]:
        try:
            table: dict[str, Any] = {**options, **partner, strategy.kind: strategy}
            return make_plan(Config(**table))
        except ConfigError as error:
            refusals.append(error)
    raise refusals[0]


def _fly(plan: Plan, resume: bool = False) -> list[bytes]:
    """The points of a search whose costs have ties, and some NaN."""
    search, asked = Search(plan), []
    search.begin()
    while search.stop is None:
        if resume and search.iterations % 7 == 3:
            data, arrays = take_snapshot(search)
            search = Search(plan)
            restore(search, data, {name: array.copy("K") for name, array in arrays.items()})
            search.resume(ask_callback=False)
        position = search.ask()
        asked.append(position.tobytes())
        shares = (position - plan.space.range_low) / plan.space.span
        costs = np.abs(shares - 0.9).sum(axis=1).round(2)
        search.tell(0, Scores(np.where(shares[:, 0] < 0.1, np.nan, costs)))
    return asked


def _watched(strategy: Strategy) -> Strategy:
    """The same strategy, complaining if it writes to what is not its own."""
    cls = type(strategy)

    def watch(name: str) -> Callable[..., Any]:
        def method(self: Strategy, swarm: Swarm, *rest: Any) -> Any:
            guarded = [key for key in _SWARM_DATA if key not in _WRITABLE.get(name, ())]
            before = {key: np.array(getattr(swarm, key)).tobytes() for key in guarded}
            returned = getattr(strategy, name)(swarm, *rest)
            for key in guarded:
                if np.array(getattr(swarm, key)).tobytes() != before[key]:
                    raise ValueError(f"it wrote to swarm.{key}, which is not its own: use a copy")
            return returned

        return method

    methods = {name: watch(name) for name in _METHODS if hasattr(cls, name)}
    if issubclass(cls, VelocityRule) and cls.move is VelocityRule.move:
        del methods["move"]
        methods["velocity"] = watch("velocity")
    members = {"__module__": cls.__module__, "name": cls.name, "lean": cls.lean, **methods}
    subclass: Any = type(cls.__name__, (cls,), members)
    return subclass(**dict(strategy))  # type: ignore[no-any-return]


def _check_objective(objective: Objective, space: Any, check_leaks: Callable[[], None]) -> None:
    plan = make_plan(Config(objective=objective, space=space, particles=7, seed=1))
    search, problem = Search(plan), Problem(plan)
    search.begin()
    points = search.ask()

    def evaluate(*batches: Any) -> Any:
        tables = []
        for batch in batches:
            scores, failure, _ = problem(batch)
            if failure is not None or scores is None:
                cause = failure and failure.cause
                raise ValueError(f"`cost` failed, given {len(batch)} of the points: {cause}")
            extra = () if scores.residuals is None else scores.residuals.T
            tables.append(np.column_stack((scores.values, *extra)))
        return np.concatenate(tables)

    together, again, alone = evaluate(points), evaluate(points), evaluate(*points[:, None])
    check_leaks()
    if not np.isfinite(together[:, 0]).any():
        raise ValueError("every cost is NaN or infinite: check the formula and the ranges")
    if not np.array_equal(together, again, equal_nan=True):
        raise ValueError("one point gave two costs: seed any randomness from an option")
    if not np.array_equal(together, alone, equal_nan=True):
        raise ValueError(
            "a point's cost depends on its batch, so workers would change a run: reduce along "
            "axis=1, and prefer (x * w).sum(axis=1) to x @ w"
        )
    optimum = objective.optimum() if space is None else None
    feasible = (together[:, 1:] <= 0).all(axis=1)
    if optimum is not None and (together[feasible, 0] < optimum).any():
        raise ValueError(f"a random point costs less than its stated optimum, {optimum}")
    Parcel(problem).pack()


def _global_generators() -> str:
    return digest([np.random.get_state(), random.getstate()])  # noqa: NPY002


def _hidden_state(strategy: Strategy) -> dict[str, str]:
    return {place: digest(value) for place, value in _hiding_places(strategy)}


def _hiding_places(strategy: Strategy) -> Iterator[tuple[str, Any]]:
    cls = type(strategy)
    for name, value in (vars(strategy) | (strategy.__pydantic_private__ or {})).items():
        if not isinstance(getattr(cls, name, None), cached_property):
            yield f"self.{name}", value
    data = (int, float, list, dict, set, np.ndarray)
    for name, member in vars(cls).items():
        if isinstance(member, data) and not name.startswith("__"):
            yield f"the class attribute {name}", member
        if isinstance(member, FunctionType):
            for word in member.__code__.co_names:
                if isinstance(value := member.__globals__.get(word), data):
                    yield f"the module's variable {word}", value
