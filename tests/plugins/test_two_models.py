"""The `two-models` searcher."""

import numpy as np
import pytest

import psokit


def test_the_global_model_finds_categories_beyond_the_local_ones_limit():
    """One random point in 40,000 has at most one of the seven wrong."""
    space = {f"c{index}": psokit.Choice(range(8)) for index in range(7)}

    def wrong(**chosen):
        return sum(value != index for index, value in enumerate(chosen.values()))

    assert psokit.minimize(wrong, space, searcher="two-models", max_evaluations=90, seed=1).fun <= 1


def test_the_local_model_gives_the_last_digits_under_a_constraint():
    def cost(x):
        return psokit.Outcome(float(np.sum((x - 1) ** 2)), [x.sum()])

    result = psokit.minimize(cost, [(-4, 5)] * 3, searcher="two-models", max_evaluations=40, seed=1)
    assert result.fun == pytest.approx(3, abs=1e-5)
