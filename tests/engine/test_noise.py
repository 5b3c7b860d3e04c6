"""Under noise, the answer is the point believed best and a mean of fresh evaluations there."""

import zlib

import numpy as np
import pytest
from pytest import approx
from support import BOX, outcome, sphere

import psokit
from psokit import Choice, Constraint, Integer


def mean(points):
    return 10 + sphere(points - 1)


def noisy(seed, deviation=1.0, function=mean):
    rng = np.random.default_rng(seed)
    return lambda points: function(points) + deviation * rng.normal(size=len(points))


def solve(seed=1, objective=None, **options):
    return psokit.minimize(objective or noisy(seed), BOX, vectorized=True, seed=seed, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"iterations": 100},
        {"preset": "adaptive", "max_evaluations": 3000},
        {"preset": "adaptive", "max_evaluations": 250},
        {"preset": "canonical", "noisy": True, "max_evaluations": 5000},
        {"preset": "random-search", "noisy": True, "max_evaluations": 3000},
    ],
    ids=str,
)
def test_fun_is_the_mean_of_the_last_evaluations_which_are_all_at_x(options):
    result = solve(keep_trials=True, **options)
    draws = int(result.message.split("the mean of ")[1].split()[0])
    last = list(result.trials.rows())[-draws:]
    assert "nois" in result.message.lower() and "searches took" not in result.message
    assert result.nfev == options.get("max_evaluations", result.nfev)
    assert {tuple(row[f"x{i}"] for i in range(3)) for row in last} == {tuple(result.x)}
    values = [row["fun"] for row in last]
    assert result.fun == approx(np.mean(values))
    assert result.fun_error == approx(np.std(values, ddof=1) / draws**0.5)
    assert mean(result.x) < 10.6


def test_the_standard_error_covers_the_truth():
    runs = [solve(seed, particles=20, max_evaluations=600) for seed in range(100)]
    assert np.mean([abs(r.fun - mean(r.x)) < 2 * r.fun_error for r in runs]) >= 0.88


@pytest.mark.parametrize(
    ("offset", "deviation", "is_noise"),
    [(0, 0, False), (0, 1e-13, False), (100, 1e-5, False), (0, 1e-2, True), (1e9, 1, True)],
)
def test_jitter_in_the_last_digits_is_no_noise(offset, deviation, is_noise):
    objective = noisy(1, deviation, lambda points: offset + mean(points))
    assert (solve(objective=objective, iterations=20).fun_error is not None) == is_noise


def test_noise_that_is_slight_only_beside_the_first_costs_is_found_later():
    objective = noisy(1, 1, lambda points: 1e9 * sphere(points - 1))
    assert solve(objective=objective, iterations=200).fun_error is not None


def test_the_test_costs_the_default_nothing_and_false_skips_it():
    assert solve(objective=mean, iterations=5).nfev == 600
    assert solve(iterations=5, noisy=False).fun_error is None


@pytest.mark.parametrize("options", [{"max_evaluations": 300}, {"iterations": 5}], ids=str)
@pytest.mark.parametrize("kind", ["count", "yes or no", "with NaN"])
def test_noise_is_found_although_one_repeat_may_not_show_it(kind, options):
    def finds(seed):
        rng = np.random.default_rng(seed)
        objective = {
            "count": lambda x: rng.poisson(mean(x) - 8),
            "yes or no": lambda x: rng.random(len(x)) < 0.2 + 0.5 * (mean(x) > 30),
            "with NaN": lambda x: np.where(rng.random(len(x)) < 0.3, np.nan, noisy(rng)(x)),
        }[kind]
        return solve(seed, objective, **options).fun_error is not None

    assert sum(map(finds, range(30))) >= 29


def test_draws_that_are_equal_by_chance_still_have_an_error():
    def run(seed):
        rng = np.random.default_rng(seed)
        options = {"noisy": True, "target": 0.01, "max_evaluations": 2000}
        return solve(seed, lambda x: rng.random(len(x)) < 0.2 + 0.5 * (mean(x) > 30), **options)

    assert sum("Reached" in run(seed).message for seed in range(15)) <= 1


def test_a_study_does_not_compare_a_mean_with_a_lucky_draw():
    def objective(x):
        return mean(x) + np.random.default_rng().normal()

    study = {"seeds": 2, "max_evaluations": 300, "verify": False}
    study["algorithms"] = {"random-search": {}, "canonical-plus": {}}
    problem = {"objective": objective, "space": BOX}
    unfair = psokit.compare(study | {"problems": [problem]}, "unfair", report=False)
    assert unfair.cells[1].verdict == "not comparable" and "noisy = true" in unfair.verdict()[0]
    fair = psokit.compare(study | {"problems": [problem | {"noisy": True}]}, "fair", report=False)
    assert fair.cells[1].p_value is not None


def test_a_lucky_draw_does_not_meet_the_target():
    options = {"preset": "adaptive", "max_evaluations": 3000}
    assert "Used the budget" in solve(target=9.5, **options).message
    reached = solve(target=11.5, **options)
    assert "Reached the target" in reached.message and mean(reached.x) < 11.5


def test_maximizing_keeps_the_sign():
    objective = noisy(1, 1, lambda points: -mean(points))
    result = solve(objective=objective, direction="maximize", iterations=60)
    assert result.fun == approx(-10, abs=4 * result.fun_error + 0.2)


def test_a_run_that_is_cut_short_says_that_its_value_is_one_draw():
    result = solve(max_evaluations=9000, callback=lambda result: result.nit == 1)
    assert "single lucky draw" in result.message and np.isnan(result.fun_error)


def test_it_combines_with_constraints_and_mixed_variables():
    rng = np.random.default_rng(1)
    result = psokit.minimize(
        lambda x, n, kind: (x - 2) ** 2 + (n - 3) ** 2 + 2 * (kind != "b") + rng.normal(),
        {"x": (-5, 5), "n": Integer(0, 9), "kind": Choice(["a", "b", "c"])},
        constraints=Constraint(lambda x, n, kind: x, upper=1),
        preset="adaptive",
        max_evaluations=3000,
        seed=1,
    )
    assert result.feasible and (result.x["n"], result.x["kind"]) == (3, "b")
    assert 0.7 < result.x["x"] <= 1


def test_workers_find_it_too():
    def objective(x):
        return mean(x) + np.random.default_rng().normal()

    options = {"preset": "adaptive", "max_evaluations": 120, "workers": 2, "asynchronous": True}
    result = psokit.minimize(objective, BOX, **options)
    assert result.nfev == 120 and result.fun == approx(mean(result.x), abs=3)
    assert result.fun_error > 0


@pytest.mark.parametrize("at_once", [1, 7])
@pytest.mark.parametrize("options", [{"particles": 9}, {"opening": {"evaluations": 30}}], ids=str)
def test_a_resume_is_exact(options, at_once):
    def run(reloads):
        optimizer = psokit.Optimizer(BOX, preset="adaptive", max_evaluations=260, seed=1, **options)
        while batch := optimizer.suggest(at_once):
            if reloads and zlib.crc32(batch[0].x) % 4 < at_once:
                optimizer.save("run.npz")
                optimizer = psokit.Optimizer.load("run.npz")
            for each in batch:
                optimizer.observe(each.id, mean(each.x) + np.random.default_rng(each.id).normal())
        return optimizer.result()

    whole, resumed = run(False), run(True)
    assert outcome(resumed) == outcome(whole) and resumed.fun_error == whole.fun_error > 0


def with_windfalls(seed):
    rng = np.random.default_rng(seed)
    return lambda points: mean(points) - 5 * (rng.random(len(points)) < 0.03)


@pytest.mark.parametrize(
    "options",
    [
        {"max_evaluations": 1000},
        {"max_evaluations": 150},
        {"max_evaluations": 600, "preset": "adaptive", "opening": False},
        {"max_evaluations": 600, "target": 6},
        {"iterations": 100, "particles": 10},
        {"iterations": 25},
        {"stall": 5, "particles": 10},
    ],
    ids=str,
)
def test_rare_noise_is_not_reported_as_the_best_value(options):
    results = [solve(seed, with_windfalls(seed), **options) for seed in range(15)]
    assert sum(result.fun < mean(result.x) - 2 for result in results) <= 1


def test_a_short_run_confirms_its_best_too():
    results = [solve(seed, with_windfalls(seed), max_evaluations=30) for seed in range(15)]
    assert all(result.fun_error is not None for result in results if result.fun < mean(result.x))
    assert any(result.fun_error is not None for result in results)


def test_a_run_that_only_the_clock_can_end_confirms_its_best_as_it_goes():
    options = {"max_seconds": 100, "particles": 10, "callback": lambda result: result.nfev > 4000}
    assert all(solve(k, with_windfalls(k), **options).fun_error is not None for k in range(5))


def test_noise_on_a_large_offset_is_found():
    objectives = (noisy(k, 1, lambda points: 1e6 + 400 * sphere(points)) for k in range(20))
    results = [solve(k, each, max_evaluations=1000) for k, each in enumerate(objectives)]
    assert all(result.fun_error is not None for result in results)


def test_noise_on_an_offset_is_found_between_steep_walls():
    objectives = (noisy(k, 0.3, lambda points: 1e6 + 30 * sphere(points) ** 3) for k in range(10))
    results = [solve(k, each, max_evaluations=1000) for k, each in enumerate(objectives)]
    assert sum(result.fun_error is None for result in results) <= 1


def test_single_precision_that_rounds_by_the_batch_is_no_noise():
    def objective(points):
        terms = (points.astype(np.float32) - np.float32(0.3)) ** 2
        return (terms if len(terms) > 1 else terms[:, ::-1]).cumsum(axis=1)[:, -1] + np.float32(700)

    assert all(solve(k, objective, max_evaluations=300).fun_error is None for k in range(10))


def test_a_repeat_is_not_repaired_again_and_so_is_not_waited_for_without_end():
    rng = np.random.default_rng(0)
    hours, weights = rng.integers(1, 20, (2, 12))
    first, then = np.array([(0, 1), (1, 2), (3, 4), (4, 5), (2, 6), (7, 8), (8, 9), (5, 10)]).T
    rule = psokit.Constraint(
        lambda order: order.argsort()[first] - order.argsort()[then], upper=0, keep_feasible=True
    )
    options = {"constraints": rule, "preset": "adaptive", "max_evaluations": 300, "seed": 0}
    result = psokit.minimize(
        lambda order: weights[order] @ hours[order].cumsum(), psokit.Permutation(12), **options
    )
    assert len(np.unique(result.trials["x"], axis=0)) > 280


def test_a_repeat_that_is_abandoned_is_not_suggested_again():
    optimizer = psokit.Optimizer(BOX, preset="adaptive", max_evaluations=100, seed=1)
    seen = set()
    for _ in range(60):
        (point,) = optimizer.suggest()
        if tuple(point.x) in seen:
            optimizer.abandon(point.id)
        else:
            optimizer.observe(point.id, mean(point.x))
        seen.add(tuple(point.x))
    assert len(seen) > 50
