"""The CEC suites, against second implementations."""

import ioh
import numpy as np
import pytest

import psokit
from psokit_problems import Cec

POINTS = np.random.default_rng(0).uniform(-100, 100, (5, 10))


@pytest.mark.parametrize("function", [1, 2, 4, 6, 7, 8, 10, 11, 12, 3, 5])
def test_2022_agrees_with_ioh(function):
    theirs = ioh.get_problem(1000 + function, 1, 10, ioh.ProblemClass.CEC2022)
    ours, best = Cec(year=2022, function=function), np.array(theirs.optimum.x)
    scale = {3: 0.5 / 100, 5: 5.12 / 100}.get(function, 1)  # which only ioh applies
    assert ours.cost(best + scale * (POINTS - best)) == pytest.approx(theirs(POINTS.tolist()), 1e-9)
    assert ours.cost(best[None]) == pytest.approx(ours.optimum(), abs=1e-8)


def test_2014_agrees_with_pygmo():
    from_pygmo = {
        1: 1651010957.2134647,
        9: 1107.9636654411715,
        17: 5424410737.653287,
        23: 5437.8548288946895,
        30: 78443014.71504293,
    }
    for function, value in from_pygmo.items():
        assert Cec(year=2014, function=function).cost(POINTS[:1]) == pytest.approx(value, 1e-12)


@pytest.mark.parametrize("year", [2014, 2017, 2020, 2022])
def test_the_first_function_is_solved_at_its_stated_optimum(year):
    objective = Cec(year=year, function=1, dimensions=2)
    result = psokit.minimize(objective, preset="cma-es", max_evaluations=1200, seed=1)
    assert result.fun == pytest.approx(objective.optimum(), abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"year": 2022}, "objective.function: give one function's number"),
        ({"year": 2019, "function": 1}, "objective.year"),
        ({"year": 2022, "function": 13}, "has 12 functions"),
        ({"year": 2022, "function": 1, "dimensions": 30}, "sizes: 2, 10, 20"),
        ({"year": 2017, "function": 29, "dimensions": 20}, "lacks the functions 11,"),
    ],
)
def test_what_a_suite_lacks_is_refused(options, message):
    with pytest.raises(psokit.ConfigError, match=message):
        psokit.minimize({"name": "cec", **options}, max_evaluations=1)
