"""The table of trials, and never paying for a point twice."""

import csv
import pickle
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from support import BOX, drive, outcome, sphere

import psokit
from psokit import Choice, Constraint, Integer, Outcome, Real

MIXED = {"rate": Real(1e-3, 1, log=True), "k": Integer(1, 9), "kind": Choice(["a", None, (1, 2)])}
GRID = {"a": Choice([0, 1, 2, 3]), "b": Integer(0, 4), "c": Real(0, 2.5, step=0.5)}


def simulate(rate, k, kind):
    if k == 7:
        raise RuntimeError("mesh")
    if k == 8:
        return np.nan
    info = {"k2": k * k, "note": f"={kind}", "curve": np.array([rate, 1.0])}
    return Outcome(abs(rate - 0.1) + k + (kind != "a"), [2 - k], info)


OPTIONS = {"preset": "adaptive", "max_evaluations": 400, "seed": 1, "on_error": "skip"}
OPTIONS |= {"opening": {"evaluations": 60}, "polish": True}
OPTIONS["constraints"] = Constraint(lambda rate, k, kind: rate * k, upper=4, name="load")


def without_seconds(table):
    return repr([row | {"seconds": None} for row in table.rows()])


def test_there_is_a_row_for_every_call_in_the_users_own_values():
    calls = []
    result = psokit.minimize(lambda **x: calls.append(x) or simulate(**x), MIXED, **OPTIONS)
    table = result.trials
    assert "polish took" in result.message
    assert table.columns == [
        *("id", "rate", "k", "kind", "fun", "load", "outcome[0]", "feasible", "status", "cause"),
        *("member", "seconds", "k2", "note", "curve"),
    ]
    assert table["id"].tolist() == list(range(400))
    for row, call in zip(table.rows(), calls, strict=True):
        assert {name: row[name] for name in MIXED} == call and type(row["k"]) is int
        status = {7: "failed", 8: "unusable"}.get(call["k"], "ok")
        assert (row["status"], row["cause"]) == (status, "RuntimeError: mesh" * (call["k"] == 7))
        if status == "ok":
            assert (row["fun"], row["k2"]) == (simulate(**call).cost, call["k"] ** 2)
            assert (row["load"], row["curve"]) == (call["rate"] * call["k"], [call["rate"], 1])
            assert row["feasible"] == (row["load"] <= 4 and call["k"] >= 2)
    assert result.constraints == {"load": 2 * result.x["rate"], "outcome[0]": 0}
    assert result.info == {"k2": 4, "note": "=a", "curve": [result.x["rate"], 1]}
    assert table.to_pandas().shape == (400, 15)


def test_the_table_is_the_same_on_workers_and_whole_after_resumes():
    expected = without_seconds(psokit.minimize(simulate, MIXED, **OPTIONS).trials)
    assert (
        without_seconds(psokit.minimize(simulate, MIXED, workers=2, **OPTIONS).trials) == expected
    )
    for pause in (50, 330, 400):
        saved = {"checkpoint": "run.npz", "resume": True, "callback": lambda r, n=pause: r.nfev > n}
        result = psokit.minimize(simulate, MIXED, **OPTIONS, **saved)
    assert without_seconds(result.trials) == expected
    assert result.info["k2"] == 4


def test_a_batchs_outcome_and_a_result_that_is_pickled_or_taken_early():
    def batch(x):
        return Outcome(sphere(x), info={"first": x[:, 0], "all": x})

    early = []
    result = psokit.minimize(
        batch, BOX, vectorized=True, iterations=99, preset="canonical", callback=early.append
    )
    assert result.trials["first"].tolist() == result.trials["x0"].tolist()
    assert result.info["all"] == result.x.tolist()
    assert [len(each.trials) for each in early[62:66]] == [6300, 6400, 6500, 6600]
    assert len(pickle.loads(pickle.dumps(psokit.minimize("sphere", iterations=1))).trials) == 200
    with pytest.raises(psokit.ObjectiveError, match="100 values for 'n'"):
        psokit.minimize(lambda x: Outcome(sphere(x), info={"n": 1}), BOX, vectorized=True)


def test_each_point_has_its_own_seconds():
    result = psokit.minimize(
        lambda x: time.sleep(0.06 * (x > 4.8)) or x, {"x": (0, 5)}, iterations=1, seed=1
    )
    assert ((result.trials["seconds"] > 0.05) >= (result.trials["x"] > 4.8)).all()
    assert np.median(result.trials["seconds"]) < 0.01 < result.trials["seconds"].max()


def test_names_clash_with_nothing_and_text_stays_text():
    space = {"id": Integer(5, 5), "fun": (2, 3), "x.fun": (0, 0), "=a": Choice(["@b"])}
    constraint = Constraint(lambda **x: -1.5, upper=0, name="id")
    objective = lambda **x: Outcome(7.0, info={"fun": "-1+1", "id": 3})  # noqa: E731
    table = psokit.minimize(objective, space, constraints=constraint, max_evaluations=1).trials
    table.to_csv("trials.csv")
    with Path("trials.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert (row["id"], row["x.id"], row["constraint.id"], row["info.id"]) == ("0", "5", "-1.5", "3")
    assert (row["fun"], row["x.fun"], row["info.fun"], row["'=a"]) == ("7.0", "0.0", "'-1+1", "'@b")
    assert 2 <= float(row["x.x.fun"]) <= 3


@pytest.mark.parametrize("limit", [{"iterations": 300}, {"iterations": 300, "target": -1}])
def test_a_large_vectorized_run_keeps_no_table_and_says_how_to(limit):
    options = {
        "vectorized": True,
        "particles": 1000,
        "backend": "numpy",
        "preset": "canonical",
        **limit,
    }
    tracemalloc.start()
    result = psokit.minimize(sphere, [(1, 2)] * 30, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 24 * 2**20
    with pytest.raises(psokit.ConfigError, match="keep_trials=True"):
        _ = result.trials
    assert (
        len(psokit.minimize(sphere, [(1, 2)] * 30, keep_trials=True, **options).trials) == 301_000
    )
    with pytest.raises(psokit.ConfigError, match=r"^keep_trials: .*4,096 MB"):
        psokit.minimize(sphere, BOX, keep_trials=True, max_evaluations=10**9)


def test_a_saved_run_does_not_begin_a_table_that_it_could_not_finish():
    options = {"vectorized": True, "checkpoint": "run.npz", "callback": lambda result: True}
    assert not psokit.minimize(sphere, BOX, max_evaluations=10**8, **options).has_trials


def test_the_message_names_the_variables_on_a_bound():
    space = {"a": (1, 2), "b": (-1, 1), "k": Integer(0, 5), "on": psokit.Binary(), "c": (3, 3)}
    result = psokit.minimize(
        lambda a, b, k, on, c: a + b * b - k + on, space, iterations=99, seed=1
    )
    assert result.message.endswith("On a bound: a (lower), k (upper).")


def rugged_grid(calls, noise=None):
    costs = np.random.default_rng(0).permutation(120).reshape(4, 5, 6)

    def cost(a, b, c):
        calls.append((a, b, c))
        return costs[a, b, int(2 * c)] + (noise.normal() if noise else 0)

    return cost


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "adaptive"},
        {"noisy": False},
        {"noisy": False, "preset": "cma-es"},
        {"noisy": False, "preset": "cso", "constraints": Constraint(lambda a, b, c: b, upper=9)},
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_budget_as_large_as_a_grid_tries_all_of_it(options, seed):
    calls = []
    result = psokit.minimize(rugged_grid(calls), GRID, max_evaluations=120, seed=seed, **options)
    assert (len(set(calls)), len(calls), result.fun) == (120, 120, 0)


@pytest.mark.parametrize(("noisy", "repeats"), [(False, 0), ("auto", 2)])
def test_a_run_that_has_tried_every_point_stops_and_says_so(noisy, repeats):
    calls, options = [], {"preset": "adaptive", "noisy": noisy, "max_evaluations": 5000, "seed": 1}
    result = psokit.minimize(rugged_grid(calls), GRID, **options)
    assert (result.success, result.nfev, len(set(calls))) == (True, 120 + repeats, 120)
    assert "Every one of the 120 points has been tried" in result.message
    assert outcome(drive(psokit.Optimizer(GRID, **options), rugged_grid([]))) == outcome(result)
    for pause in (30, 100, 119, 5000):
        saved = {"checkpoint": "run.npz", "resume": True, "callback": lambda r, n=pause: r.nfev > n}
        resumed = psokit.minimize(rugged_grid([]), GRID, **options, **saved)
    assert outcome(resumed) == outcome(result)


@pytest.mark.parametrize("budget", [100, 900])
def test_a_noisy_objective_and_a_textbook_swarm_may_repeat_points(budget):
    for options, noise in (
        ({"preset": "adaptive"}, np.random.default_rng(1)),
        ({"preset": "canonical"}, None),
    ):
        calls = []
        psokit.minimize(rugged_grid(calls, noise), GRID, max_evaluations=budget, seed=1, **options)
        assert len(set(calls)) < len(calls) - 5 == budget - 5


def test_a_corner_of_a_continuous_space_is_paid_for_once():
    table = psokit.minimize(
        sum, BOX, preset="canonical", noisy=False, max_evaluations=3000, seed=1
    ).trials
    assert (table["fun"] == -15).sum() == 1 and len(table) == 3000


def test_noise_in_whole_numbers_is_not_missed_for_one_equal_repeat():
    def run(seed):
        rng = np.random.default_rng(seed)
        options = {"preset": "adaptive", "max_evaluations": 100, "seed": seed}
        return psokit.minimize(
            lambda k: rng.binomial(4, 0.5), {"k": psokit.Integer(1, 40)}, **options
        )

    assert sum(run(seed).nfev == 100 for seed in range(30)) >= 29


def test_points_that_only_failed_are_tried_again_on_a_resume():
    options = {"noisy": False, "on_error": "skip", "checkpoint": "run.npz", "resume": True}
    for cost, best in ((lambda k: k / 0, None), (lambda k: abs(k - 3), 0)):
        result = psokit.minimize(cost, {"k": psokit.Integer(0, 9)}, **options)
        assert (result.fun if result.success else None) == best


def test_a_polish_ends_with_the_last_point():
    options = {"noisy": False, "iterations": 1, "particles": 4, "polish": "random-search"}
    result = psokit.minimize(lambda k: abs(k - 3), {"k": psokit.Integer(0, 15)}, **options)
    assert result.success and result.nfev == 16
