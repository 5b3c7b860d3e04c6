"""The conformance suite for plugin authors: `check_strategy(MyRule())` in a test."""

from __future__ import annotations

import io
import json
import random
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cached_property, partial
from types import FunctionType
from typing import Any, get_args

import numpy as np

from psokit.arrays import State
from psokit.config.model import Config
from psokit.config.plan import Plan
from psokit.config.registry import load_registry
from psokit.config.resolve import make_plan
from psokit.engine.engine import Engine
from psokit.errors import ConfigError, PluginError, counted
from psokit.evaluation.parcel import Parcel
from psokit.evaluation.scoring import Scorer
from psokit.options.schedule import Schedule
from psokit.options.strategy import Strategy
from psokit.problem.judge import Judge
from psokit.problem.objective import Objective
from psokit.problem.trials import Results
from psokit.problem.variables import Binary, Real
from psokit.search.searcher import Searcher
from psokit.storage.archive import read_archive, write_archive
from psokit.storage.digests import data_digest
from psokit.swarm.state import COUNTERS, PARTICLE_ARRAYS, Swarm
from psokit.swarm.strategies import NewSwarm, Ranking, Restart, VelocityRule

__all__ = ["ConformanceError", "check_strategy", "make_swarm"]

_SPACE = [(-5, 5), (0, 1e-3), (1e3, 1e6), Real(-1, 1, bounded=False), Binary()]
_BOUNDED = [*_SPACE[:3], Binary()]
_ITERATIONS, _OVERLAPPING_STEPS = 40, 13
_MOTION = {"position", "velocity", "active"}
_SWARM_DATA = (*PARTICLE_ARRAYS, *COUNTERS, "rank", "order")
_WRITABLE = {
    **dict.fromkeys(("move", "confine"), _MOTION),
    "mutate": {"position"},
    "update": {*_SWARM_DATA} - _MOTION - {"iteration"},
    **dict.fromkeys(("start", "inherit", "neighbours", "learn", "velocity"), frozenset()),
    **dict.fromkeys(("positions", "velocities", "score", "restart"), frozenset()),
}
"""What each method of a strategy may change in the swarm."""


class ConformanceError(PluginError, AssertionError):
    """A strategy breaks its contract. The message says how to fix it."""


def make_swarm(space: Any, particles: int, seed: int = 0) -> Swarm:
    """A placed swarm at rest, for calling a strategy by hand. Set its arrays as a test needs."""
    plan = make_plan(Config(space=space, particles=particles, seed=seed, backend="numpy"))
    swarm, initializer = (
        Swarm(plan.space, particles, Judge(), plan.kernels),
        plan.config.initializer,
    )
    assert initializer is not None
    swarm.position = initializer.positions(swarm, {}, np.random.default_rng(seed))
    swarm.best_position[:] = swarm.position
    swarm.remember_position()
    swarm.progress_if_known = 0.0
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
        if again.model_dump_json() != strategy.model_dump_json() or (
            _types(dict(again)) != _types(dict(strategy))
        ):
            raise ValueError(f"{strategy!r} came back as {again!r}")
    except ValueError as error:
        raise ValueError(
            f"its options do not survive a trip through JSON ({error}), so a recorded config "
            "would not repeat the run: type them as numbers, text, or tuples and models of those"
        ) from None


def _types(value: Any) -> Any:
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return type(value), [_types(item) for item in items]
    return callable(value) or type(value)


def _check_in_searches(strategy: Strategy, space: Any, check_leaks: Callable[[], None]) -> None:
    is_searcher = isinstance(strategy, Searcher)
    usual = {"particles": 12, "space": space or (_BOUNDED if is_searcher else _SPACE)}
    cases = {
        "": usual,
        "with 1 variable, ": {"particles": 7, "space": [(-1, 2)]},
        "with a constraint, ": usual,
        "with results out of order, ": usual,
    }
    if is_searcher:
        cases["with an unbounded variable, "] = {"space": _SPACE}
    else:
        cases |= {f"with {counted(n, 'particle')}, ": usual | {"particles": n} for n in (1, 2)}
        if strategy.kind != "restart":
            cases["in a swarm that changes its size, "] = usual | {"restart": _Resizing()}
    for condition, options in cases.items():
        run = partial(_run, constrained="constraint" in condition, overlapping="order" in condition)
        try:
            plan = _plan_around(strategy, options)
            first = run(plan)
            second = run(_plan_around(_watched(strategy), options))
            check_leaks()
            if first != second:
                raise ValueError(_UNREPEATABLE)
            if first != run(plan, resume=True):
                raise ValueError(
                    "a resumed run differs: keep all that it remembers in `state`, as copies and "
                    "not views of the swarm's arrays, or in a search's `keeps`"
                )
        except (ValueError, PluginError) as error:
            if condition and isinstance(error, ConfigError):
                continue  # a clear refusal is no fault
            hint = ". The bounds are not its own: copy them" * ("read-only" in str(error))
            raise ValueError(f"{condition}{error}{hint}") from error


class _Resizing(Restart):
    def restart(self, swarm: Swarm, state: State, rng: np.random.Generator) -> NewSwarm | None:
        if swarm.iteration < 12:
            return None
        return NewSwarm(5 if swarm.particles > 9 else 10, keep=swarm.order[:5])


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
        scheduled = type(strategy)(**dict(strategy) | flat)
        _run(_plan_around(scheduled, {"particles": 12, "space": space or _SPACE}))


def _plan_around(strategy: Strategy, case: dict[str, Any]) -> Plan:
    """The first set of partners that the strategy accepts."""
    options: dict[str, Any] = case | {"seed": 1, "iterations": _ITERATIONS, "backend": "numpy"}
    if strategy.objectives_taken == "several":
        options["objectives"] = 2
    if isinstance(strategy, Searcher):
        options |= {"particles": None, "max_evaluations": 10_000}
        return make_plan(Config(**options, searcher=strategy))
    key = "mutations" if strategy.kind == "mutation" else strategy.kind
    if strategy.kind == "boundary":  # wild enough to overshoot by many ranges
        options["velocity"] = {"inertia": 1.5, "cognitive": 2.0, "social": 2.0}
        options["initializer"] = {"velocity": "uniform"}
    registry = load_registry()
    partners = [(k, e.name) for k in ("topology", "boundary") for e in registry.of_kind(k)]
    refusals = []
    for partner in [{}, *({kind: name} for kind, name in partners)]:
        try:
            table: dict[str, Any] = {**options, **partner, key: strategy}
            return make_plan(Config(**table))
        except ConfigError as error:
            refusals.append(error)
    raise refusals[0]


def _run(
    plan: Plan, constrained: bool = False, overlapping: bool = False, resume: bool = False
) -> list[bytes]:
    """The points of a search whose costs have ties, and some NaN."""
    engine, asked = Engine(plan), list[bytes]()
    try:
        for step in range(_OVERLAPPING_STEPS if overlapping else 10 * _ITERATIONS):
            engine.ask(9 if overlapping else np.inf)
            if resume and step % 7 == 3:
                engine = _resumed(engine)
            if (trials := engine.pending.out()) is None:
                break
            if overlapping:  # the latest come first, and some never
                trials = trials[max(len(trials) - 8, 0) :]
            asked.append(trials.position.tobytes())
            shares = (trials.position - plan.space.range_low) / plan.space.span
            aims = [0.9, 0.4][: trials.judge.count]
            costs = np.column_stack([np.abs(shares - aim).sum(axis=1).round(2) for aim in aims])
            results = Results(np.where(shares[:, :1] < 0.1, np.nan, costs))
            if constrained:
                results.constraints, results.widths = shares[:, :1] - 0.7, (1,)
            engine.tell(trials.fill(results))
            if resume and step % 7 == 5:
                engine = _resumed(engine)
            if step % 7 == 5:
                snapshot = engine.snapshot()
                asked.append(f"{snapshot.best.key}{snapshot.report.remark}".encode())
    finally:
        engine.close()
    return asked


def _resumed(engine: Engine) -> Engine:
    with closing(engine), io.BytesIO() as file:
        write_archive(file, engine.save())
        return Engine(engine.plan, saved=read_archive(file)[0])


def _watched(strategy: Strategy) -> Strategy:
    """The same strategy, complaining if it writes to what is not its own."""
    if isinstance(strategy, Searcher):
        return strategy
    cls = type(strategy)

    def watch(name: str) -> Callable[..., Any]:
        def method(self: Strategy, swarm: Swarm, *rest: Any) -> Any:
            guarded = [key for key in _SWARM_DATA if key not in _WRITABLE[name]]
            before = {key: np.array(getattr(swarm, key)).tobytes() for key in guarded}
            returned = getattr(strategy, name)(swarm, *rest)
            for key in guarded:
                if np.array(getattr(swarm, key)).tobytes() != before[key]:
                    raise ValueError(f"it wrote to swarm.{key}, which is not its own: use a copy")
            return returned

        return method

    methods = {name: watch(name) for name in _WRITABLE if hasattr(cls, name)}
    # Where the full-control method is the base's own, it calls the simple one, which is watched.
    for base, full, simple in ((VelocityRule, "move", "velocity"), (Ranking, "update", "score")):
        if issubclass(cls, base):
            del methods[full if getattr(cls, full) is getattr(base, full) else simple]
    members = {"__module__": cls.__module__, "name": cls.name, **methods}
    subclass: Any = type(cls.__name__, (cls,), members)
    return subclass(**dict(strategy))  # type: ignore[no-any-return]


def _check_objective(objective: Objective, space: Any, check_leaks: Callable[[], None]) -> None:
    plan = make_plan(Config(objective=objective, space=space, particles=7, seed=1))
    trials, scorer = Engine(plan).ask(np.inf), Scorer(plan)
    assert trials is not None
    points = trials.position

    def evaluate(*batches: Any) -> Any:
        tables, waiting = [], list(batches)
        while waiting:
            results, failure, _ = scorer(batch := waiting.pop(0))
            if failure is not None or results is None:
                cause = failure and failure.cause
                raise ValueError(f"`cost` failed, given {len(batch)} of the points: {cause}")
            if len(results.values) < len(batch):  # it stops early after a slow point
                waiting.insert(0, batch[len(results.values) :])
            extra = () if results.constraints is None else (results.constraints,)
            tables.append(np.hstack((results.values, *extra)))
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
    feasible = (together[:, len(plan.config.signs) :] <= 0).all(axis=1)
    if optimum is not None and (together[feasible, 0] < optimum).any():
        raise ValueError(f"a random point costs less than its stated optimum, {optimum}")
    Parcel(scorer).pack()


def _global_generators() -> str:
    return data_digest([np.random.get_state(), random.getstate()])  # noqa: NPY002


def _hidden_state(strategy: Strategy) -> dict[str, str]:
    return {place: data_digest(value) for place, value in _hiding_places(strategy)}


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
