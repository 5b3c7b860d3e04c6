"""`check_strategy` passes our strategies, and catches each deliberately broken one."""

import random
from typing import Any

import numpy as np
import pytest

import psokit
from psokit.config.registry import load_registry
from psokit.testing import check_strategy
from psokit_default import Python
from psokit_problems import Command

MEMBERS = {"members": [{"particles": 5}, "random-search"]}
NEED_OPTIONS = {
    "chain": MEMBERS,
    "islands": MEMBERS,
    "bbob": {"function": 3, "dimensions": 3},
    "profile": None,
    "python": None,
    "shifted-python": None,
    "cec": {"year": 2020, "function": 5, "dimensions": 5},
    "command": None,
}
OURS = [
    entry.item(**NEED_OPTIONS.get(entry.name, {}))
    for entry in load_registry().entries
    if isinstance(entry.item, type) and NEED_OPTIONS.get(entry.name, {}) is not None
]


@pytest.mark.parametrize("strategy", OURS, ids=lambda strategy: f"{strategy.kind}-{strategy.name}")
def test_our_strategies_conform(strategy):
    check_strategy(strategy)


def test_the_objectives_that_wrap_other_code_conform():
    echo = ["{python}", "-S", "-c", "import sys; print(sys.argv[1])", "{x}"]
    check_strategy(Command(arguments=echo), {"x": (0, 1)})
    check_strategy(Python(function="support:sphere"), [(0, 1)])


def rule(function, **members):
    def velocity(self, swarm, neighbours, state, rng):
        return function(self, swarm)

    return type("Broken", (psokit.VelocityRule,), {"velocity": velocity, **members})


def topology(function):
    class Broken(psokit.Topology):
        def neighbours(self, swarm, state, rng):
            return psokit.Neighbours.from_table(function(np.arange(swarm.particles)[:, None]))

    return Broken


def objective(function):
    class Broken(psokit.Objective):
        def space(self):
            return [(0, 1)] * 2

        def cost(self, x):
            return function(x)

    return Broken


CALLS = []


class OnTheInstance(psokit.VelocityRule):
    _calls: int = 0

    def velocity(self, swarm, neighbours, state, rng):
        self._calls += 1
        return swarm.velocity


class InTheModule(psokit.VelocityRule):
    def velocity(self, swarm, neighbours, state, rng):
        CALLS.append(1)
        return swarm.velocity


class KeepsAView(psokit.VelocityRule):
    def start(self, swarm, rng):
        return {"bests": swarm.best_position}

    def velocity(self, swarm, neighbours, state, rng):
        return state["bests"][swarm.leader] - swarm.position + rng.random(swarm.position.shape)


class OnlyOneWall(psokit.Boundary):
    def confine(self, swarm, state, rng):
        swarm.position = np.maximum(swarm.position, swarm.lower)


class NoSchedules(psokit.VelocityRule):
    pull: psokit.Coefficient = 1.0

    def velocity(self, swarm, neighbours, state, rng):
        return self.pull * swarm.velocity


class Lossy(psokit.VelocityRule):
    weights: Any = (1, 2)


class Hoarder(psokit.Searcher):
    def start(self, task, rng):
        return {"seen": set()}

    def ask(self, task, state, rng):
        return task.range_low


class Unseeded(psokit.Solver):
    def solve(self, task, evaluate, rng):
        while True:
            evaluate(np.random.default_rng().uniform(task.range_low, task.range_high))


class Peeking(psokit.Solver):
    def solve(self, task, evaluate, rng):
        evaluate(task.range_low + task.progress)


class OwnRows(psokit.VelocityRule):
    def start(self, swarm, rng):
        return {"trail": swarm.velocity.copy()}

    def inherit(self, swarm, state, rows, rng):
        return state

    def velocity(self, swarm, neighbours, state, rng):
        return swarm.velocity + state["trail"]


def plugin(base, **methods):
    return type("Broken", (base,), methods)


def scribble(name):
    def function(self, swarm):
        getattr(swarm, name)[...] += 1
        return swarm.velocity

    return function


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (rule(lambda _, s: s.velocity[0]), "shape .* give a row for each particle"),
        (rule(lambda _, s: s.velocity / s.velocity), "not finite: look for a division"),
        (rule(lambda _, s: np.random.random(s.velocity.shape)), "global randomness"),  # noqa: NPY002
        (rule(lambda _, s: s.velocity + random.random()), "global randomness"),
        (rule(lambda _, s: np.random.default_rng().random(s.velocity.shape)), "unseeded"),
        (OnTheInstance, "state in self._calls.*use `state`"),
        (InTheModule, "state in the module's variable CALLS"),
        (KeepsAView, "a resumed run differs"),
        (rule(scribble("best_position")), "wrote to swarm.best_position"),
        (rule(scribble("position")), "wrote to swarm.position"),
        (rule(scribble("lower")), "bounds are not its own"),
        (rule(lambda _, s: s.velocity * s.order[1]), "with 1 particle"),
        (rule(lambda _, s: s.velocity * (1 / (s.particles - 2))), "with 2 particles"),
        (rule(lambda _, s: s.velocity * s.span[1]), "with 1 variable"),
        (topology(lambda column: column + 1), "wrap them with"),
        (topology(lambda column: column - 1), "wrap them with"),
        (topology(lambda column: column / 1), "must be integers"),
        (topology(lambda column: column[:1]), "a row for each particle"),
        (OnlyOneWall, "left particles outside the bounds"),
        (NoSchedules, "swarm.now"),
        (rule(lambda self, _: setattr(self, "calls", 1)), "frozen: .*use `state`"),
        (Hoarder, "keeps a set in state"),
        (Unseeded, "unseeded"),
        (Peeking, "replayed on a resume"),
        (OwnRows, "in a swarm that changes its size"),
        (plugin(psokit.Searcher, ask=lambda *_: np.zeros((3, 9))), "a row for each point"),
        (plugin(psokit.Searcher, ask=lambda _, t, *r: t.span * np.nan), "not finite"),
        (plugin(psokit.Mutation, mutate=lambda _, s, *r: s.position + 1), "return nothing"),
        (plugin(psokit.Mutation, mutate=lambda _, s, *r: s.velocity.fill(1)), "swarm.velocity"),
        (plugin(psokit.Ranking, score=lambda _, s, t, *r: t.cost[:1]), "a number for each"),
        (plugin(psokit.Restart, restart=lambda *_: psokit.NewSwarm(1, keep=[0, 1])), "it keeps"),
        (rule(lambda _, s: s.velocity, learn=lambda _, s, *r: s.cost.fill(0)), "swarm.cost"),
        (Lossy, "trip through JSON"),
        (objective(lambda x: x.sum()), "got one number"),
        (objective(lambda x: x[:, 0] - x.mean()), "depends on its batch"),
        (objective(lambda x: x[:, 0] * np.nan), "every cost is NaN"),
    ],
)
def test_a_broken_plugin_is_caught(broken, message):
    with pytest.raises(psokit.testing.ConformanceError, match=message):
        check_strategy(broken)
