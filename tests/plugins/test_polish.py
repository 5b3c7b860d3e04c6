import json
import re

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
    result = psokit.maximize(objective, space, **options)
    assert result.nfev == len(seen) <= budget
    assert all(0 <= x <= 1 and 0 <= y <= 5 and type(k) is int for x, y, k, _ in seen)
    if feasible := [cost for x, y, _, cost in seen if x + y <= 3]:
        assert result.fun == -min(feasible)
    if budget == 600:  # the swarm has 481, and then the polish holds the best k of those
        k = min((point for point in seen[:481] if sum(point[:2]) <= 3), key=lambda p: p[3])[2]
        assert {point[2] for point in seen[481:490]} == {k}
        assert result.x == pytest.approx({"x": 1, "y": 2, "k": k}, abs=1e-7)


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
    with pytest.raises(psokit.ConfigError, match=r"^polish: .*no continuous variable"):
        psokit.minimize(sphere, [psokit.Integer(0, 9)], polish=True)
    integers = psokit.Optimizer([psokit.Integer(0, 9)], preset="adaptive")
    assert integers.result().config.polish is None


def test_the_callback_is_called_during_the_polish_and_can_stop_it():
    seen = []
    options = {"iterations": 3, "particles": 10, "polish": True, "seed": 1}
    whole = psokit.minimize(rosen, BOX, callback=lambda result: seen.append(result.nfev), **options)
    assert seen[:5] == [10, 20, 30, 40, 47] and seen[-1] == whole.nfev > 100
    assert whole.nit == 3
    assert psokit.minimize(rosen, BOX, callback=lambda r: r.nfev > 40, **options).nfev == 47


def test_what_the_polish_does_not_need_goes_back_to_the_swarms():
    for seed in range(3):
        result = psokit.minimize("rastrigin", preset="adaptive", max_evaluations=4000, seed=seed)
        assert result.nfev == 4000
        assert 0 < int(re.search(r"polish took (\d+)", result.message)[1]) < 1000


def test_a_budget_beyond_a_c_int_still_polishes():
    options = {"iterations": 3, "max_evaluations": 3e9, "seed": 1, "backend": "numpy"}
    for method in ("slsqp", "l-bfgs-b", "nelder-mead"):
        assert psokit.minimize(rosen, BOX, polish={"method": method}, **options).fun < 1e-8


@pytest.mark.parametrize("limit", ["max_evaluations", "iterations"])
@pytest.mark.parametrize("seed", [3, 4])
def test_resumes_count_every_call_never_get_worse_and_are_repeated_by_the_config(limit, seed):
    calls, best = [], np.inf

    def counted(x):
        calls.append(x)
        return rosen(x)

    options = {"preset": "adaptive", "seed": seed, "checkpoint": "run.npz", "resume": True}
    options["verify"] = False  # whose calls stand outside nfev
    for budget in (1000, 1100, 1110, 2200) if limit == "max_evaluations" else (5, 6, 40):
        result = psokit.minimize(counted, [(-2, 2)] * 6, **{limit: budget}, **options)
        assert result.nfev == len(calls)
        assert result.fun <= best
        best = result.fun
    assert outcome(
        psokit.run(json.loads(result.to_json())["config"] | {"objective": result.config.objective})
    ) == outcome(result)


def test_any_searcher_can_be_the_polish():
    options = {"max_evaluations": 1000, "particles": 10, "seed": 1}
    result = psokit.minimize(sphere, BOX, polish="cma-es", **options)
    assert "The polish took 100 evaluations" in result.message
