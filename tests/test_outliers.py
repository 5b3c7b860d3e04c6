"""A huge number that marks a failure does about as little harm as NaN."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from pytest import approx
from support import drive, outcome, sphere

import psokit
from psokit import Constraint, Outcome

BOX = [(-5, 5)] * 3
HONEST = [3.2, 0.7, 41.5, 120.3]


def bowl(x):
    return sphere((x - 1.3) * [1, 2, 3])


def goals(x):
    g = 1 + 9 * x[1:].mean()
    return [x[0], g - np.sqrt(x[0] * g)]


def flaky(function, marker, share=0.3):
    rng = np.random.default_rng(5)
    return lambda x: marker if rng.random() < share else function(x)


@pytest.mark.parametrize(
    "markers",
    [[9999], [1e12] * 9, [5e6, 5e6], [1.79e308], [1e6, 1e30, 1e6], [3.1e14, 7.7e14], [np.inf, 1e6]],
)
def test_markers_are_found(markers):
    values = np.array(HONEST + markers)
    assert values[psokit.outliers(values)].tolist() == [each for each in markers if each < np.inf]


@pytest.mark.parametrize(
    "values",
    [
        np.exp(np.random.default_rng(0).uniform(0, 60, 30)),
        [1e-12, 1e-9, 2.3e4, 8.1e6, 4.4e9],  # a search that has converged
        [*HONEST, 7.3e6],
        [900, 1000, 1000],
        [0, 0, 1000, 1000],
        [-1e12, *HONEST],
        [[0.1, 1000], [0.5, 90], [0.9, 80]],  # the end of a front
        [],
    ],
)
def test_honest_values_are_not(values):
    assert not psokit.outliers(np.array(values, dtype=float)).any()


@pytest.mark.parametrize("marker", [9999, 1e12, 1e308])
def test_the_model_takes_a_marker_for_a_failure(marker):
    options = {"preset": "adaptive", "max_evaluations": 50, "seed": 1}
    assert psokit.minimize(flaky(bowl, marker), BOX, **options).fun < 1e-6
    assert psokit.maximize(flaky(lambda x: -bowl(x), -marker), BOX, **options).fun > -1e-6


def test_a_region_that_fails_may_hold_all_the_first_points_and_a_resume_is_exact():
    def fragile(x):
        return Outcome(bowl(x), [x[0] - 1]) if min(x[1:]) > 1 else Outcome(1e12, [1e12])

    def run(reloads):
        optimizer = psokit.Optimizer(BOX, preset="adaptive", max_evaluations=70, seed=1)
        for _ in range(12):
            optimizer.tell([fragile(x) for x in optimizer.ask()])
            if reloads:
                optimizer.save("run.npz")
                optimizer = psokit.Optimizer.load("run.npz")
        return drive(optimizer, fragile)

    assert run(False).fun == approx(0.09, abs=1e-3)
    assert outcome(run(True)) == outcome(run(False))


@pytest.mark.parametrize(("budget", "marker"), [(40, [1e12, 1e12]), (2000, [0.5, 1e12])])
def test_a_front_and_its_history_are_as_with_nan(budget, marker):
    options = {"objectives": 2, "max_evaluations": budget, "seed": 1}
    marked, failed = (
        psokit.minimize(flaky(goals, each), [(0, 1)] * 3, **options)
        for each in (marker, [np.nan] * 2)
    )
    assert marked.hypervolume([1.1, 1.1]) == approx(failed.hypervolume([1.1, 1.1]), rel=0.01)
    assert marked.history.hypervolume[-1] == approx(failed.history.hypervolume[-1], rel=0.01)


def test_a_crash_is_not_taken_for_noise():
    result = psokit.minimize(flaky(bowl, 1e12, 0.5), BOX, max_evaluations=2000, seed=1)
    assert result.fun == bowl(result.x) < 1e-3


def test_a_mean_under_noise_leaves_markers_out():
    rng = np.random.default_rng(0)
    noisy = flaky(lambda x: bowl(x) + 0.1 * rng.normal(), 1e12)
    result = psokit.minimize(noisy, BOX, max_evaluations=1000, seed=1)
    assert result.fun == approx(bowl(result.x), abs=0.15) and result.fun_error < 0.1


def test_markers_do_not_set_a_constraints_unit():
    limit = Constraint(lambda x: x[0] if min(x[1:]) > 0 else 1e308, upper=1)
    result = psokit.minimize(bowl, BOX, constraints=[limit], iterations=60, seed=1)
    assert result.fun == approx(0.09, abs=0.01)


@pytest.mark.parametrize("is_fit", [False, True])
def test_a_marker_within_a_difference_is_no_slope(is_fit):
    calls = []

    def function(x):
        calls.append(x)
        residuals = np.full(3, 9999.0) if len(calls) == 3 else (x - 1.3) * [1, 2, 3]
        return residuals if is_fit else 1e12 if len(calls) == 3 else sphere(residuals)

    options = {"searcher": "local-search", "x0": [0, 0, 0], "max_evaluations": 80}
    assert psokit.minimize(function, BOX, residuals=is_fit, **options).fun < 1e-6


def test_a_fits_errors_are_not_measured_across_a_marker():
    def residuals(x):
        return np.full(4, 1e308) if x[0] > 1 else np.append(x - 1.3, 0.1)

    result = psokit.minimize(residuals, BOX, residuals=True, max_evaluations=300, seed=1)
    assert "failed just beside" in result.message


def test_plots_leave_markers_off_their_axes():
    def fragile(x):
        return 1e12 if x[0] < 4 else bowl(x)

    result = psokit.minimize(fragile, BOX, particles=4, iterations=30, seed=1, x0=np.eye(4, 3))
    assert result.history.fun[0] == 1e12
    assert psokit.plot.convergence(result, Figure().subplots()).get_ylim()[1] < 1e4
    assert psokit.plot.parameters(result, figure=Figure())[0].get_ylim()[1] < 1e4
