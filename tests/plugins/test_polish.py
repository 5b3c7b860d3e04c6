import numpy as np
import pytest
from scipy.optimize import rosen
from support import BOX, outcome, sphere

import psokit


@pytest.mark.parametrize("method", ["auto", "l-bfgs-b", "slsqp", "nelder-mead"])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_polish_finishes_a_valley_at_any_scale(method, scale):
    options = {"max_evaluations": 2000, "seed": 1, "polish": {"method": method, "share": 0.6}}
    result = psokit.minimize(lambda x: scale * rosen(x), BOX, **options)
    assert result.x == pytest.approx([1, 1, 1], abs=1e-5)


@pytest.mark.parametrize("budget", [1, 50, 117, 600])
def test_polish_keeps_to_bounds_budget_constraints_and_integers(budget):
    seen = []

    def objective(x, y, k):
        seen.append((x, y, k, (x - 9) ** 2 + (y - 9) ** 2 + k))
        return -seen[-1][-1]

    space = {"x": (0, 1), "y": (0, 5), "k": psokit.Integer(0, 3)}
    below = psokit.Constraint(lambda x, y, k: x + y, upper=3)
    options = {"constraints": below, "polish": {"share": 0.3}, "max_evaluations": budget, "seed": 4}
    if budget == 600:  # no point with another k is as good, so the swarm's k needs no luck
        options["x0"] = {"x": 1, "y": 1.95, "k": 0}
    result = psokit.maximize(objective, space, **options)
    assert result.nfev == len(seen) <= budget
    assert all(0 <= x <= 1 and 0 <= y <= 5 and type(k) is int for x, y, k, _ in seen)
    if feasible := [cost for x, y, _, cost in seen if x + y <= 3]:
        assert result.fun == -min(feasible)
    if budget == 600:
        assert {point[2] for point in seen[500:]} == {0}  # all the polish's, which holds k
        assert result.x == pytest.approx({"x": 1, "y": 2, "k": 0}, abs=1e-7)


def test_polish_survives_nan_and_uses_the_workers():
    def cliff(x):
        return np.nan if x[0] < 1 else sphere(x)

    options = {"iterations": 5, "particles": 10, "seed": 1}
    polished = psokit.minimize(cliff, BOX, polish=True, **options)
    assert 1 <= polished.fun < psokit.minimize(cliff, BOX, **options).fun
    assert outcome(psokit.minimize(cliff, BOX, polish=True, workers=2, **options)) == outcome(
        polished
    )


def test_a_polish_that_cannot_run_is_refused_or_left_out_of_a_preset():
    with pytest.raises(psokit.ConfigError, match=r"^polish: .*ask/tell"):
        psokit.Optimizer(BOX, polish=True)
    with pytest.raises(psokit.ConfigError, match=r"^polish: .*no continuous variable"):
        psokit.minimize(sphere, [psokit.Integer(0, 9)], polish=True)
    assert psokit.Optimizer(BOX, preset="adaptive").result().config.polish is None
