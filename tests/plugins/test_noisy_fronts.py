"""A front under noise holds means of fresh evaluations."""

from pathlib import Path

import moocore
import numpy as np
import pytest
from support import drive, outcome

import psokit
from psokit.storage.stored_run import read_run

BOX, NOISE = [(0, 1)] * 5, 0.1
MOST = 1.1**2 - 1 / 3  # the volume of ZDT1's front, up to (1.1, 1.1)


def zdt1(x):
    g = 1 + 9 * x[..., 1:].mean(axis=-1)
    return np.stack([x[..., 0], g - np.sqrt(x[..., 0] * g)], axis=-1)


def noisy(seed, noise=NOISE):
    rng = np.random.default_rng(seed)
    return lambda x: zdt1(x) + rng.normal(size=(*x.shape[:-1], 2)) * noise


def solve(objective, **options):
    options = {"objectives": 2, "max_evaluations": 2500, "vectorized": True, "seed": 1} | options
    return psokit.minimize(objective, options.pop("space", BOX), **options)


def columns(table, *names):
    return np.column_stack([table[name] for name in names])


def points(front):
    return columns(front, *(f"x{k}" for k in range(5)))


def test_its_values_are_right_within_their_errors_and_its_points_are_good():
    misses = []
    for seed in range(3):
        result = solve(noisy(seed), seed=seed)
        true, front = zdt1(points(result.front)), result.front
        misses += [*((columns(front, "f0", "f1") - true) / columns(front, "f0_error", "f1_error"))]
        assert result.hypervolume([1.1, 1.1]) < MOST + 0.01
        assert moocore.hypervolume(true, [1.1, 1.1]) > 0.8  # NSGA-II has about 0.72
        assert result.nfev == 2500 and "is the mean of" in result.message
    assert abs(np.mean(misses)) < 0.4 and np.mean(np.abs(misses) < 2) > 0.88
    picked = result.pick([1, 0])
    assert picked.fun_error.tolist() == [front["f0_error"][0], front["f1_error"][0]]
    reference = result._front.reference  # noqa: SLF001
    assert result.hypervolume() == pytest.approx(result.hypervolume(reference))


def test_with_noise_switched_off_it_holds_lucky_draws():
    assert solve(noisy(1), preset="pareto", noisy=False).hypervolume([1.1, 1.1]) > MOST + 0.1


def test_an_exact_objective_has_no_error_and_iterations_need_no_budget():
    result = solve(noisy(1, [0, NOISE]), max_evaluations=None, iterations=60)
    front = result.front
    assert (front["f0"] == front["x0"]).all() and not front["f0_error"].any()
    assert front["f1_error"].all() and len(front) > 4


def test_constraints_and_choices_hold_on_workers():
    def design(a, kind):
        draws = np.random.default_rng().normal(0, 0.02, 3)
        values = np.array([a, 1 - a + (kind == "poor")]) + draws[:2]
        return psokit.Outcome(values, info={"size": a + draws[2]})

    space = {"a": (0, 1), "kind": psokit.Choice(["poor", "good"])}
    limit = psokit.Constraint(output="size", upper=0.6)
    front = solve(
        design,
        space=space,
        constraints=limit,
        vectorized=False,
        workers=2,
        opening=False,
        preset="pareto",
    ).front
    assert (front["kind"][front["a"] > 0.05] == "good").all() and 0.5 < front["a"].max() < 0.63


def test_a_resume_in_the_last_race_changes_nothing():
    options = {
        "objectives": 2,
        "max_evaluations": 600,
        "seed": 1,
        "preset": "pareto",
        "opening": False,
    }
    whole = drive(psokit.Optimizer(BOX, **options), noisy(1))
    optimizer, objective = psokit.Optimizer(BOX, **options), noisy(1)
    while optimizer.result().nfev < 480:
        drive(optimizer, objective, batches=1)
    optimizer.save("run.npz")
    resumed = psokit.Optimizer.load("run.npz")
    assert outcome(drive(resumed, objective)) == outcome(whole)
    resumed.save("run.npz")
    stored = read_run(Path("run.npz")).result.front
    assert stored["f1_error"].tolist() == whole.front["f1_error"].tolist()
