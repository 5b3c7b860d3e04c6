"""Wherever a dict is read by name, a labelled Series is too."""

import pandas
import pytest
from pandas import Series

import psokit

SPACE = {"a": (0, 1), "b": (0, 1)}
GOALS = {"objectives": ["mass", "cost"], "max_evaluations": 300, "seed": 1}


@pytest.fixture(scope="module")
def result():
    return psokit.minimize(lambda a, b: (a, 10 * (1 - a) + b), SPACE, **GOALS)


def test_weights_and_a_reference(result):
    assert result.pick(Series({"cost": 1, "mass": 0})).x == result.pick([0, 1]).x
    assert result.hypervolume(Series({"cost": 20, "mass": 1})) == result.hypervolume([1, 20])


@pytest.mark.parametrize("form", [dict, Series])
def test_an_objective_that_is_left_out_or_misspelt_is_an_error(result, form):
    with pytest.raises(psokit.ConfigError, match="give a number for cost too"):
        result.pick(form({"mass": 30}))
    with pytest.raises(psokit.ConfigError, match="Did you mean 'cost'"):
        result.pick(form({"costs": 1, "mass": 30}))
    with pytest.raises(psokit.ObjectiveError, match="expected the keys mass, cost"):
        psokit.minimize(lambda a, b: form({"Cost": a, "Mass": b}), SPACE, **GOALS)


def test_the_columns_of_a_batch_are_not_taken_by_position_if_they_are_misspelt():
    def objective(a, b):
        return pandas.DataFrame({"Cost": a, "Mass": b})

    with pytest.raises(psokit.ObjectiveError, match="expected the keys mass, cost"):
        psokit.minimize(objective, SPACE, vectorized=True, **GOALS)


def test_points():
    point, turned = {"a": 0.25, "b": 0.75}, Series({"b": 0.75, "a": 0.25})
    assert psokit.Optimizer(SPACE, x0=[turned, turned / 2]).ask()[0] == point
    optimizer = psokit.Optimizer(SPACE)
    optimizer.add(turned, 1.0)
    assert optimizer.result().x == point
    assert psokit.Optimizer(SPACE, known=Series({"fun": 1.0, **turned})).result().x == point


def test_spaces_directions_and_further_outputs():
    def objective(a, b):
        return psokit.Outcome([a, b], info=Series({"parts": Series({"z": 1, "y": 2})}))

    directions = Series({"low": "minimize", "high": "maximize"})
    result = psokit.minimize(objective, Series(SPACE), objectives=directions, max_evaluations=400)
    assert result.x == pytest.approx({"a": 0, "b": 1}, abs=0.05)
    assert result.info == {"parts": {"z": 1, "y": 2}}
