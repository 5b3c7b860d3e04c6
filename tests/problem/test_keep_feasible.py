import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import optimize
from support import BOX, drive, outcome, sphere, write

import psokit
from psokit import Constraint, Integer, Real

approx = pytest.approx
PRESETS = ["canonical-plus", "adaptive"]


def kept(function, **limits):
    return Constraint(function, keep_feasible=True, **limits)


def rig(cost, is_allowed):
    """An objective that breaks if it is given a forbidden point."""

    def objective(*point, **named):
        assert np.all(is_allowed(*point, **named)), (point, named)
        return cost(*point, **named)

    return objective


@pytest.mark.parametrize(
    "options",
    [
        *({"preset": name} for name in (*PRESETS, "clpso", "cso", "cma-es", "random-search")),
        {"preset": "differential-evolution"},
        {"initializer": "opposition", "mutations": "gaussian", "polish": True},
        {"searcher": "local-search", "x0": [4, 4]},
    ],
    ids=str,
)
def test_no_search_shows_the_objective_a_forbidden_point(options):
    objective = rig(lambda x: sphere(x - 3), lambda x: x[0] + x[1] <= 3)
    rule = optimize.LinearConstraint([[1, 1]], -np.inf, 3, keep_feasible=True)
    result = psokit.minimize(
        objective, BOX[:2], constraints=rule, max_evaluations=1000, seed=1, **options
    )
    assert result.fun == approx(4.5, abs=0.01) and result.trials["feasible"].all()


def test_a_point_is_moved_to_the_nearest_that_is_allowed():
    rng = np.random.default_rng(1)
    matrix, points = rng.normal(size=(4, 6)), rng.uniform(0, 1, (12, 6))
    middle = matrix @ np.full(6, 0.2)
    rule = optimize.LinearConstraint(matrix, middle - [0, 0.1, np.inf, 0], middle, True)
    asked = psokit.Optimizer([(0, 1)] * 6, constraints=rule, x0=points, particles=12).ask()
    for point, repaired in zip(points, asked, strict=True):
        nearest = optimize.minimize(
            lambda x, point=point: sphere(x - point),
            point,
            method="slsqp",
            bounds=[(0, 1)] * 6,
            constraints=[
                optimize.LinearConstraint(matrix[rows], rule.lb[rows], rule.ub[rows])
                for rows in ([0, 3], [1, 2])
            ],
            tol=1e-13,
        )
        assert repaired == approx(nearest.x, abs=1e-6)


@pytest.mark.parametrize("preset", PRESETS)
def test_named_weights_that_sum_to_one(preset):
    variances = dict(zip("abcde", (1.0, 2.0, 4.0, 5.0, 10.0), strict=True))
    objective = rig(
        lambda **w: sum(variances[name] * w[name] ** 2 for name in w),
        lambda **w: abs(sum(w.values()) - 1) < 1e-9,
    )
    whole = kept(lambda **w: sum(w.values()), equals=1)
    space = dict.fromkeys(variances, (0, 1))
    result = psokit.minimize(
        objective, space, constraints=whole, preset=preset, max_evaluations=600, seed=1
    )
    precision = sum(1 / variance for variance in variances.values())
    assert result.x == approx({k: 1 / v / precision for k, v in variances.items()}, abs=1e-6)


@pytest.mark.parametrize("preset", PRESETS)
def test_rising_thresholds(preset):
    wanted = np.random.default_rng(2).uniform(0, 10, 12) + np.arange(12)
    result = psokit.minimize(
        rig(lambda x: sphere(x - wanted), lambda x: np.diff(x) >= 0),
        [(0, 25)] * 12,
        constraints=kept(np.diff, lower=0),
        **{"preset": preset, "max_evaluations": 2500, "seed": 1, "vectorized": True},
    )
    assert result.x == approx(optimize.isotonic_regression(wanted).x, abs=1e-4)


def test_a_hundred_variables_under_twenty_equalities():
    rng = np.random.default_rng(3)
    matrix, wanted = rng.normal(size=(20, 100)), rng.uniform(-1, 1, 100)
    sums = matrix @ rng.uniform(-1, 1, 100)
    result = psokit.minimize(
        rig(lambda x: sphere(x - wanted), lambda x: np.abs(x @ matrix.T - sums) < 1e-7),
        [(-5, 5)] * 100,
        constraints=kept(lambda x: x @ matrix.T, equals=sums),
        **{"preset": "adaptive", "max_evaluations": 3000, "seed": 1, "vectorized": True},
    )
    nearest = wanted + np.linalg.pinv(matrix) @ (sums - matrix @ wanted)
    assert result.success and result.x == approx(nearest, abs=1e-5)


@pytest.mark.parametrize(
    ("radius", "limits"), [(2, {"upper": 4}), (0.01, {"upper": 1e-4}), (2, {"equals": 4})]
)
def test_a_ball_however_small_and_a_sphere(radius, limits):
    objective = rig(np.sum, lambda x: sphere(x - 1) <= radius**2 * (1 + 1e-8))
    result = psokit.minimize(
        objective,
        BOX,
        constraints=kept(lambda x: sphere(x - 1), **limits),
        **{"preset": "adaptive", "max_evaluations": 400, "seed": 1},
    )
    assert result.success and result.fun == approx(3 - radius * 3**0.5, abs=1e-6)


@pytest.mark.parametrize(("noisy", "repeats"), [(False, 0), ("auto", 1 + 12 + 1)])
def test_whole_numbers_that_must_add_up_are_tried_once_each(noisy, repeats):
    options = {"max_evaluations": 500, "seed": 1, "noisy": noisy}
    objective = rig(lambda x: sphere(x - [9, 1, 2]), lambda x: x.sum() == 6)
    result = psokit.minimize(
        objective, [Integer(0, 9)] * 3, constraints=kept(np.sum, equals=6), **options
    )
    assert result.x.tolist() == [6, 0, 0]
    assert result.success and result.nfev == 28 + repeats  # whole costs might be noisy counts
    assert "No further point" in result.message


MIXED = {
    "a": Real(1e-3, 10, log=True),
    "b": (0, 5),
    "n": Integer(1, 9),
    "k": psokit.Choice(["x", "y"]),
}


def load(a, b, n, k):
    return a + b + n * (1 if k == "x" else 2)


def profit(a, b, n, k):
    assert load(a, b, n, k) <= 6
    return psokit.Outcome(-a * b * n, constraints=[b - 1])


def test_it_combines_with_mixed_variables_other_constraints_workers_and_a_resume():
    options = {"constraints": kept(load, upper=6), "preset": "adaptive", "seed": 1}
    options |= {"max_evaluations": 700, "opening": {"evaluations": 120}}  # the model is slow
    result = psokit.minimize(profit, MIXED, **options)
    assert result.fun == approx(-6, abs=1e-6)  # b = 1, and a + n = 5
    assert outcome(drive(psokit.Optimizer(MIXED, **options), profit)) == outcome(result)
    for pause in (20, 45, 300, 9999):
        saved = {"checkpoint": "run.npz", "resume": True, "callback": lambda r, n=pause: r.nfev > n}
        resumed = psokit.minimize(profit, MIXED, workers=1 + (pause == 45), **options, **saved)
    assert outcome(resumed) == outcome(result)
    assert psokit.minimize(profit, MIXED, workers=2, asynchronous=True, **options).success


def test_stored_points_and_pictures_keep_to_it_too():
    earlier = psokit.minimize(sphere, BOX[:2], max_evaluations=200, seed=1)
    result = psokit.minimize(
        rig(sphere, lambda x: x[0] >= 1),
        BOX[:2],
        constraints=kept(lambda x: x[0], lower=1),
        **{"known": earlier.trials, "max_evaluations": 200, "record_positions": True},
    )
    assert result.fun == approx(1)
    psokit.plot.animate(result, "swarm.gif", frames=1, grid=5)


@pytest.mark.parametrize(
    "rules",
    [
        [kept(np.sum, equals=1, name="one"), kept(np.sum, lower=2, name="two")],
        [kept(sphere, upper=1, name="one"), kept(lambda x: sphere(x - 4), upper=1, name="two")],
    ],
)
def test_constraints_that_nothing_meets_are_named(rules):
    with pytest.raises(psokit.ConfigError, match=r"no point .*\(one\) and .*\(two\)"):
        psokit.minimize(rig(sphere, lambda x: False), BOX, constraints=rules)


def test_a_constraint_that_raises_is_named_or_counts_as_broken():
    def root(x):
        return 1 / int(x[0] > -4) * x[1]

    options = {"constraints": kept(root, lower=1), "max_evaluations": 300, "seed": 1}
    with pytest.raises(psokit.ObjectiveError, match=r"constraint 0 \(root\) failed at"):
        psokit.minimize(sphere, BOX, **options)
    result = psokit.minimize(sphere, BOX, on_error="skip", **options)
    assert result.fun == approx(1) and not result.failures


def test_from_a_config(cli):
    write(
        "blend.py",
        """
        def cost(oil, water):
            assert abs(oil + water - 1) < 1e-9
            return (oil - 2 * water) ** 2

        def total(oil, water):
            return oil + water
        """,
    )
    write(
        "blend.toml",
        """
        max_evaluations = 200
        objective = { name = "python", function = "blend.py:cost" }
        space = { oil = [0, 1], water = [0, 1] }
        constraints = [{ function = "blend.py:total", equals = 1, keep_feasible = true }]
        """,
    )
    found = json.loads(cli("run", "blend.toml", "--json").stdout)["x"]
    assert found == approx({"oil": 2 / 3, "water": 1 / 3})


GRID = {"a": Integer(1, 8), "b": Integer(1, 8)}
FEASIBLE = {(a, b) for a in range(1, 9) for b in range(1, 9) if a * b <= 16}


def test_suggestions_end_when_the_feasible_points_run_out_and_go_on_if_one_is_given_up():
    limit = kept(lambda a, b: a * b, upper=16)
    optimizer = psokit.Optimizer(GRID, constraints=limit, max_evaluations=60, seed=1)
    points = optimizer.suggest(50)
    assert sorted(tuple(each.x.values()) for each in points) == sorted(FEASIBLE)
    optimizer.abandon(points[0].id)
    assert [each.x for each in optimizer.suggest(5)] == [points[0].x]


def test_an_asynchronous_run_ends_when_the_feasible_points_run_out():
    options = {"constraints": kept(lambda a, b: a * b, upper=16), "max_evaluations": 60, "seed": 1}
    with ThreadPoolExecutor(3) as pool:
        result = psokit.minimize(
            lambda a, b: a - b, GRID, executor=pool, asynchronous=True, **options
        )
    assert {*zip(result.trials["a"], result.trials["b"], strict=True)} == FEASIBLE
    assert result.success and "No further point" in result.message


@pytest.mark.parametrize("seed", range(3))
def test_a_model_of_points_that_nearly_coincide_does_not_end_the_run(seed):
    result = psokit.minimize(
        lambda x, b: (x - 1.3) ** 2 + 2 * (b - 0.8) ** 2,
        {"x": (-3, 4), "b": psokit.Binary()},
        constraints=kept(lambda x, b: x + b, equals=3),
        preset="adaptive",
        max_evaluations=100,
        seed=seed,
    )
    assert result.fun == pytest.approx(0.7**2 + 2 * 0.2**2)
