"""`result.optima`, of ordinary runs and of the `niching` preset, against known optima."""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from support import outcome

import psokit
from psokit import Choice, Constraint, Integer, Real
from psokit.storage.stored_run import read_run

PLANE = {"x": (-5.0, 5.0), "y": (-5.0, 5.0)}
HIMMELBLAU = [(3, 2), (-2.805118, 3.131312), (-3.779310, -3.283186), (3.584428, -1.848126)]
HOURS = np.array([0.5, 1, 2, 3, 4, 6, 8, 12])
LEVELS = np.array([3.71, 5.23, 5.95, 5.12, 4.41, 2.94, 2.06, 0.88])
NICHING = {"preset": "niching", "max_evaluations": 1500, "seed": 1}
ADAPTIVE = {"preset": "adaptive", "opening": False, "max_evaluations": 2000, "seed": 1}
both = pytest.mark.parametrize("options", [ADAPTIVE, NICHING], ids=["adaptive", "niching"])


def himmelblau(x, y):
    return (x * x + y - 11) ** 2 + (x + y * y - 7) ** 2


def matches(result, truth, names="xy", within=1e-4):
    """For each row, the index of the true optimum at which it stands. None may be there twice."""
    rows = np.column_stack([result.optima[name] for name in names])
    apart = np.abs(rows[:, None] - np.array(truth)).max(axis=2)
    assert apart.min(axis=1).max() < within
    assert len(set(apart.argmin(axis=1))) == len(rows)
    return apart.argmin(axis=1).tolist()


@pytest.mark.parametrize(
    "options",
    [
        ADAPTIVE,
        NICHING,
        {"max_evaluations": 1000, "seed": 1},
        {"iterations": 120, "particles": 20, "seed": 1},
        {"searcher": {"name": "islands", "members": [{"preset": "adaptive"}] * 2}}
        | {"max_evaluations": 1500, "seed": 1},
    ],
)
def test_a_fit_with_a_twin_lists_both_and_says_so(options):
    def residuals(ka, ke, volume):
        rate = 100 / volume * ka / (ka - ke + 1e-12)
        return rate * (np.exp(-ke * HOURS) - np.exp(-ka * HOURS)) - LEVELS

    space = dict.fromkeys(("ka", "ke"), Real(0.01, 10, log=True))
    space["volume"] = Real(0.5, 100, log=True)
    result = psokit.minimize(residuals, space, residuals=True, **options)
    first, second = result.optima.rows()
    assert {name: first[name] for name in space} == result.x
    # The model is the same with its rates exchanged, and its volume scaled by their ratio.
    twin = first["ke"], first["ka"], first["volume"] * first["ke"] / first["ka"]
    assert [second[name] for name in space] == pytest.approx(twin, rel=1e-4)
    assert second["as_good"] and "Another optimum is as good" in result.message


@pytest.mark.parametrize(("bias", "is_as_good"), [(0.05, True), (0.5, False)])
def test_in_a_fit_as_good_means_within_the_scatter(bias, is_as_good):
    # Of 20 degrees of freedom and a sum of 20, the F test at 95% allows about 4.35 more.
    def residuals(x):
        return [10 * (x * x - 1), math.sqrt(4 * bias) * (x - 1), *[1.0, -1.0] * 10][:-1]

    result = psokit.minimize(residuals, {"x": (-2.0, 2.0)}, residuals=True, **NICHING)
    assert result.optima["fun"][1] == pytest.approx(19 + 16 * bias, rel=0.01)
    assert result.optima["as_good"].tolist() == [True, is_as_good]
    assert ("as good" in result.message) == is_as_good


def test_an_ordinary_run_confirms_its_ties_on_a_small_share_of_its_budget():
    result = psokit.minimize(himmelblau, PLANE, **ADAPTIVE)
    assert len(matches(result, HIMMELBLAU)) >= 3
    assert 0 < sum("confirmation" in name for name in result.trials["member"]) <= 80


@both
@pytest.mark.parametrize(
    ("function", "limits"),
    [
        (lambda x, y: (x * x + y * y - 4) ** 2, []),
        (lambda x, y: 1 + (x - 1) ** 2, []),
        (lambda x, y: -x - y, [Constraint(lambda x, y: x + y, upper=1)]),
    ],
    ids=["ring", "unused", "edge"],
)
def test_a_flat_valley_is_one_row_and_is_called_one(function, limits, options):
    result = psokit.minimize(function, PLANE, constraints=limits, **options)
    assert result.optima["flat"].tolist() == [True]
    assert "flat valley" in result.message and "optimum is" not in result.message


@both
@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: 100 * (y - x * x) ** 2 + (1 - x) ** 2,
        lambda x, y: 1 + x**4 + y * y,
        lambda x, y: 100 * abs(y - x) + abs(x + y - 1),  # descents stick all along its crease
    ],
    ids=["curved", "quartic", "creased"],
)
def test_one_optimum_is_one_row_and_not_flat(function, options):
    result = psokit.minimize(function, PLANE, **options)
    assert result.optima["flat"].tolist() == [False]
    assert "as good" not in result.message


def test_without_a_table_of_trials_and_with_info_and_in_the_users_sign():
    def height(x, y):
        return psokit.Outcome(7 - himmelblau(x, y), info={"sum": x + y})

    result = psokit.maximize(height, PLANE, keep_trials=False, **NICHING)
    optima = result.optima
    assert len(matches(result, HIMMELBLAU)) == 4 and "3 other optima are as good" in result.message
    assert optima.columns == ["x", "y", "fun", "sum", "as_good", "flat", "confirmed"]
    assert optima["fun"] == pytest.approx(7) and (np.diff(optima["fun"]) <= 0).all()
    assert (optima["sum"] == optima["x"] + optima["y"]).all()
    assert json.loads(result.to_json())["optima"]["x"] == optima["x"].tolist()


def test_lesser_optima_are_listed_as_such():
    def tilted(x):
        return math.cos(2 * math.pi * x) + 0.1 * x

    result = psokit.minimize(tilted, {"x": (0.0, 3.0)}, **NICHING)
    shift = math.asin(0.1 / (2 * math.pi)) / (2 * math.pi)
    assert matches(result, [[k + 0.5 - shift] for k in range(3)], "x") == [0, 1, 2]
    assert result.optima["as_good"].tolist() == [True, False, False]


def test_the_six_minima_of_the_camel_and_no_stray_point():
    def camel(x, y):
        return (4 - 2.1 * x * x + x**4 / 3) * x * x + x * y + (4 * y * y - 4) * y * y

    half = np.array([(0.08984, -0.71266), (1.70361, -0.79608), (1.60710, 0.56865)])
    space, options = {"x": (-3.0, 3.0), "y": (-2.0, 2.0)}, NICHING | {"max_evaluations": 10_000}
    assert len(matches(psokit.minimize(camel, space, **options), [*half, *-half])) == 6


def test_optima_at_kinks_are_confirmed_too():
    options = NICHING | {"max_evaluations": 2500}
    result = psokit.minimize(lambda x: abs(abs(x) - 1) ** 0.5, {"x": (-3.0, 4.0)}, **options)
    assert len(matches(result, [[-1], [1]], "x")) == 2


@pytest.mark.parametrize("limits", [{"upper": 4}, {"equals": 4}])
def test_under_a_constraint(limits):
    circle = Constraint(lambda x, y: x * x + y * y, name="circle", **limits)
    options = NICHING | {"max_evaluations": 3000}
    result = psokit.minimize(lambda x, y: x * y, PLANE, constraints=[circle], **options)
    assert len(matches(result, 2**0.5 * np.array([(1, -1), (-1, 1)]), within=3e-3)) == 2
    assert result.optima["circle"] == pytest.approx(4, abs=1e-4)
    assert result.optima["as_good"].all()


def mixed(x, n, kind):
    return (x * x - 1) ** 2 + (n * n - 4) ** 2 + (kind != "b")


MIXED = {"x": (-3.0, 3.0), "n": Integer(-5, 5), "kind": Choice(["a", "b", "c"])}


def test_with_mixed_variables_no_discrete_step_may_gain():
    result = psokit.minimize(mixed, MIXED, **NICHING | {"max_evaluations": 2500})
    assert len(matches(result, [*product((-1, 1), (-2, 2))], "xn")) == 4
    assert set(result.optima["kind"]) == {"b"}


def test_an_integer_that_does_not_matter_makes_a_flat_valley():
    space = {"x": (-3.0, 3.0), "n": Integer(1, 1000, log=True)}
    result = psokit.minimize(lambda x, n: (x - 1) ** 2, space, **NICHING)
    assert result.optima["flat"].tolist() == [True]


def test_crossing_finds_the_combinations_of_independent_optima():
    def count(crossing):
        options = NICHING | {"searcher": {"crossing": crossing}, "max_evaluations": 4000}
        result = psokit.minimize(
            lambda x: np.cos(x * x).sum(axis=1), [(1, 5)] * 3, vectorized=True, **options
        )
        truth = [*product(np.sqrt(np.pi * np.array([1, 3, 5, 7])), repeat=3)]
        return len(matches(result, truth, ["x0", "x1", "x2"]))

    assert count(True) > 50 > count(False)


@both
def test_under_noise_only_the_answer_is_listed(options):
    rng = np.random.default_rng(0)
    options = options | {"max_evaluations": 600}
    result = psokit.minimize(lambda x, y: himmelblau(x, y) + rng.normal(), PLANE, **options)
    assert result.optima["fun"].tolist() == [result.fun]
    assert result.optima["confirmed"].tolist() == [False]


def test_a_run_that_is_cut_short_does_not_vouch_for_its_answer():
    result = psokit.minimize(himmelblau, PLANE, **NICHING | {"max_evaluations": 30})
    assert result.optima["confirmed"].tolist() == [False]


def test_an_infeasible_answer_and_a_front_have_none():
    never, options = [Constraint(lambda x, y: x, lower=9)], {"iterations": 1, "particles": 5}
    assert len(psokit.minimize(himmelblau, PLANE, constraints=never, **options).optima) == 0
    assert len(psokit.minimize(lambda x, y: (x, y), PLANE, objectives=2, **options).optima) == 0


@pytest.mark.parametrize(
    ("function", "space", "options", "member"),
    [
        (himmelblau, PLANE, ADAPTIVE, "confirmation"),
        (himmelblau, PLANE, NICHING, "refining"),
        (mixed, MIXED, NICHING | {"max_evaluations": 2000}, "confirmation"),
    ],
)
def test_a_checkpoint_holds_them_and_a_resume_is_exact(function, space, options, member):
    whole = psokit.minimize(function, space, **options)
    pause = [k for k, name in enumerate(whole.trials["member"]) if member in name][-12]
    saved = options | {"checkpoint": "run.npz", "resume": True, "verify": False}
    part = psokit.minimize(function, space, callback=lambda so_far: so_far.nfev > pause, **saved)
    assert len(part.optima) > 1
    assert read_run(Path("run.npz")).result.optima.rows() == part.optima.rows()
    resumed = psokit.minimize(function, space, **saved)
    assert outcome(resumed) == outcome(whole)
    assert (resumed.optima.rows(), resumed.message) == (whole.optima.rows(), whole.message)


def test_niching_fills_its_batches_for_many_workers():
    optimizer = psokit.Optimizer(PLANE, searcher={"batch": 40}, **NICHING)
    sizes = []
    while not optimizer.done:
        sizes.append(len(points := optimizer.ask()))
        optimizer.tell([himmelblau(**point) for point in points])
    assert sum(sizes) / sum(math.ceil(size / 40) for size in sizes) > 0.6 * 40


def test_niching_on_asynchronous_workers():
    with ThreadPoolExecutor(3) as pool:
        options = NICHING | {"max_evaluations": 2500, "executor": pool, "asynchronous": True}
        assert len(matches(psokit.minimize(himmelblau, PLANE, **options), HIMMELBLAU)) == 4


def test_correlated_residuals_do_not_rule_out_the_true_fit():
    from scipy.signal import lfilter

    t, verdicts = np.linspace(0, 1, 200), []

    def model(a):
        return a * a * np.sin(3 * t) + 0.02 * a * np.cos(9 * t)

    for seed in range(12):
        noise = lfilter([0.05], [1, -0.95], np.random.default_rng(seed).normal(size=400))[200:]
        options = {"residuals": True, "preset": "adaptive", "max_evaluations": 200, "seed": 1}
        fit = psokit.minimize(lambda a, e=noise: model(a) - model(1) - e, {"a": (-3, 3)}, **options)
        verdicts += [row["as_good"] for row in fit.optima.rows() if row["a"] > 0]
    assert len(verdicts) >= 10 and sum(verdicts) >= len(verdicts) - 1
