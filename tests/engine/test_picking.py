"""Choosing from a front whose every point is known."""

import pytest

import psokit


@pytest.fixture(scope="module")
def result():
    def beam(size):
        info = {"price": 100 - size, "alloy": "steel" if size % 2 else "iron", "list": [size]}
        return psokit.Outcome({"mass": size, "stiffness": 10 * size}, info=info)

    objectives = {"mass": "minimize", "stiffness": "maximize"}
    options = {"preset": "random-search", "max_evaluations": 300, "seed": 1}
    found = psokit.minimize(beam, {"size": psokit.Integer(0, 20)}, objectives=objectives, **options)
    assert len(found.front) == 21
    return found


@pytest.mark.parametrize(
    ("weights", "limits", "size"),
    [
        (None, None, 10),
        (None, {}, 10),
        (None, {"mass": 16}, 16),
        (None, {"stiffness": 35}, 4),
        (None, {"mass": 16, "stiffness": 35}, 10),
        (None, {"mass": (2, 5)}, 5),
        (None, {"size": (13, None)}, 13),
        (None, {"price": [None, 85]}, 15),
        (None, {"mass": 16, "alloy": "steel"}, 15),
        ([3, 1], None, 5),
        ([3, 1], {"mass": 8}, 5),
        ([3, 1], {"mass": 3}, 3),
    ],
)
def test_limits_and_weights(result, weights, limits, size):
    picked = result.pick(weights, limits=limits)
    assert (picked.x, picked.fun.tolist()) == ({"size": size}, [size, 10 * size])
    assert picked.info["price"] == 100 - size


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"stiffness": 300}, "On the front, stiffness runs from 0 to 200"),
        ({"mass": 5, "stiffness": 60}, "limits on mass, stiffness runs from 0 to 50"),
        ({"alloy": "tin"}, "alloy is iron.* steel"),
        ({"mas": 5}, "Did you mean 'mass'"),
        ({"price": 90}, r"limits.price: give \(low, high\)"),
        ({"mass": float("nan")}, "or a number"),
        ({"mass": "5"}, "or a number"),
        ([5, 60], "by name"),
    ],
)
def test_a_limit_that_cannot_be_met_or_read_says_why(result, limits, message):
    with pytest.raises(psokit.ConfigError, match=message):
        result.pick(limits=limits)
