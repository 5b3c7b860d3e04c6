import math
from collections import Counter

import numpy as np
import pytest
from support import drive, outcome

import psokit
from psokit import Binary, Choice, Integer, Real

THING = object()
MIXED = {
    "rate": Real(1e-6, 1, log=True),
    "gap": Real(0, 1, step=0.1),
    "layers": Integer(1, 8),
    "width": Integer(1, 1000, log=True),
    "kind": Choice(["a", THING, (1, 2), None]),
    "bias": Binary(),
}


def mixed_cost(rate, gap, layers, width, kind, bias):
    assert {type(layers), type(width), type(bias)} == {int}
    assert 1e-6 <= rate <= 1
    assert gap in [k / 10 for k in range(11)]
    numeric = math.log(rate / 1e-3) ** 2 + abs(gap - 0.3) + abs(layers - 8) + abs(width - 20) / 20
    return numeric + (kind is not THING) + (1 - bias)


@pytest.mark.parametrize("preset", ["canonical", "adaptive", "constriction", "clpso", "fips"])
def test_a_mixed_problem_is_solved_in_the_users_values(preset):
    x = psokit.minimize(mixed_cost, MIXED, preset=preset, max_evaluations=12_000, seed=1).x
    assert x.pop("kind") is THING
    assert x.pop("rate") == pytest.approx(1e-3, rel=0.1)
    assert x == {"gap": 0.3, "layers": 8, "width": 20, "bias": 1}


def test_x0_ask_and_callbacks_use_the_users_values():
    x0 = {"rate": 1.0, "gap": 0.7, "layers": 3, "width": 999, "kind": (1, 2), "bias": 0}
    seen = []
    optimizer = psokit.Optimizer(MIXED, x0=x0, iterations=3, seed=1, callback=seen.append)
    assert optimizer.ask()[0] == x0
    result = drive(optimizer, mixed_cost)
    assert seen[-1].x == result.x
    assert outcome(result) == outcome(
        psokit.minimize(mixed_cost, MIXED, x0=x0, iterations=3, seed=1)
    )


@pytest.mark.parametrize(
    ("variable", "count"),
    [
        (Integer(-1, 2), 4),
        (Real(0, 0.35, step=0.1), 4),
        (Choice(["a", "b", "c"]), 3),
        (Binary(), 2),
    ],
)
def test_every_value_is_equally_likely_at_the_start(variable, count):
    counts = Counter(
        p["v"]
        for p in psokit.Optimizer(
            {"v": variable}, preset="canonical", particles=12_000, seed=1
        ).ask()
    )
    assert list(counts.values()) == pytest.approx([12_000 / count] * count, rel=0.06)


def test_ties_at_a_wall_favour_no_choice():
    class ToTheWall(psokit.VelocityRule):
        def velocity(self, swarm, neighbours, state, rng):
            return np.full_like(swarm.velocity, (-1) ** swarm.iteration * 9.0)

    optimizer = psokit.Optimizer([Choice([0, 1, 2])], velocity=ToTheWall(), particles=6000, seed=1)
    for _ in range(3):
        counts = Counter(optimizer.ask()[:, 0])
        assert list(counts.values()) == pytest.approx([2000] * 3, rel=0.08)
        optimizer.tell(np.zeros(6000))


def test_the_ends_of_a_log_range_are_reached_exactly():
    space = {"a": Real(3e-7, 0.7, log=True), "b": Real(3e-7, 0.7, log=True)}
    result = psokit.minimize(lambda a, b: math.log(a / b), space, iterations=30)
    assert result.x == {"a": 3e-7, "b": 0.7}


def test_what_a_vectorized_objective_receives():
    def received(space):
        seen = []

        def objective(*array, **columns):
            seen.append(columns or array[0])
            return np.zeros(100)

        psokit.minimize(objective, space, preset="canonical", vectorized=True, iterations=0)
        return seen[0]

    assert "".join(column.dtype.kind for column in received(MIXED).values()) == "ffiiOi"
    assert received([Integer(0, 3), Binary()]).dtype == np.int64
    assert [type(value) for value in received([Integer(0, 3), (0, 1)])[0]] == [int, float]


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        (Real(0, 1, log=True), "log range must lie above zero"),
        (Choice([]), "list of choices is empty"),
        (Choice("abc"), "choices must be a list"),
        (Choice({1, 2}), "choices must be a list"),
        (Integer(0.2, 0.8), "no integer"),
        (Real(0, 1, step=2), "larger than the range"),
        (["rbf", "linear"], "use Choice"),
        ({"low": 0, "hihg": 1}, "Did you mean 'high'"),
    ],
)
def test_a_bad_variable_is_named(variable, message):
    with pytest.raises(psokit.ConfigError, match=f"^space.culprit.*{message}"):
        psokit.Optimizer({"fine": (0, 1), "culprit": variable})


@pytest.mark.parametrize("wrong", [{"gap": 0.25}, {"layers": 2.5}, {"kind": "b"}, {"bias": 2}])
def test_an_x0_that_is_no_value_of_its_variable_is_refused(wrong):
    x0 = {"rate": 1.0, "gap": 0.7, "layers": 3, "width": 9, "kind": None, "bias": 0}
    with pytest.raises(psokit.ConfigError, match=f"^x0.{next(iter(wrong))}"):
        psokit.Optimizer(MIXED, x0=x0 | wrong)
