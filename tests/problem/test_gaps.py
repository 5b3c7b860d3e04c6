"""Residuals as measurements give them: with gaps, and complex."""

import numpy as np
import pytest
from scipy.optimize import curve_fit, least_squares
from support import drive, outcome

import psokit

T = np.linspace(0, 10, 50)
Y = 3 * np.exp(-0.4 * T) + np.random.default_rng(0).normal(0, 0.05, 50)
Y[[7, 20]] = np.nan
OPTIONS = {"residuals": True, "preset": "adaptive", "max_evaluations": 300, "seed": 1}
SPACE = {"a": (0, 10), "k": (0, 5)}


def decay(t, a, k):
    return a * np.exp(-k * t)


def with_gaps(a, k):
    return Y - decay(T, a, k)


def check(result):
    right, covariance = curve_fit(decay, T, Y, [1, 1], nan_policy="omit")
    assert [*result.x.values()] == pytest.approx(right, rel=1e-5)
    errors = [*result.stderr_independent.values()]  # these draws happen to be correlated
    assert errors == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-3)
    assert "2 residuals of 50 had no value at any point, and so were left out: 7, 20." in (
        result.message
    )
    assert result.trials.columns[-1] == "seconds"


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (with_gaps, {}),
        (with_gaps, {"workers": 2}),
        (lambda a, k: np.ma.masked_invalid(Y) - decay(T, a, k), {}),
        (
            lambda a, k: np.split(
                np.ma.array(np.nan_to_num(Y), mask=np.isnan(Y)) - decay(T, a, k), 2
            ),
            {},
        ),
        (lambda a, k: psokit.Outcome(with_gaps(a, k), [a - 9]), {}),
        (lambda a, k: with_gaps(a[:, None], k[:, None]), {"vectorized": True}),
    ],
)
def test_gaps_are_left_out_and_counted(function, options):
    check(psokit.minimize(function, SPACE, **OPTIONS | options))


def breaking_down(a, k):
    """Where k is large the model fails early, and what is left of it fits too well."""
    return with_gaps(a, k) if k < 0.6 else np.where(T < 1, 0.0, np.nan)


def test_a_nan_at_only_some_points_is_a_failure_however_late_that_shows():
    optimizer = psokit.Optimizer(SPACE, **OPTIONS, checkpoint="run.npz")
    for k in (3, 4, 5):
        optimizer.add({"a": 1, "k": k}, breaking_down(1, k))
    assert "45 residuals of 50 had no value" in optimizer.result().message
    optimizer.add({"a": 1, "k": 0.5}, breaking_down(1, 0.5))
    assert optimizer.result().trials["status"].tolist() == [*["unusable"] * 3, "ok"]
    assert np.isnan(optimizer.result().history.fun[:-1]).all()
    resumed = drive(psokit.Optimizer.load("run.npz"), breaking_down)
    check(resumed)
    assert outcome(resumed) == outcome(drive(optimizer, breaking_down))


@pytest.mark.parametrize("seed", range(3))
def test_a_model_that_mostly_fails_is_still_fitted(seed):
    options = OPTIONS | {"seed": seed, "checkpoint": "run.npz", "resume": True}
    psokit.minimize(breaking_down, SPACE, **options | {"max_evaluations": 200})
    check(psokit.minimize(breaking_down, SPACE, **options))


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_complex_residual_counts_as_its_two_parts(vectorized):
    w, rng = np.logspace(-1, 4, 40), np.random.default_rng(0)

    def impedance(r0, r1):
        r0, r1 = np.asarray(r0)[..., None], np.asarray(r1)[..., None]
        return r0 + r1 / (1 + 1e-3j * w * r1)

    z = impedance(10, 100) + rng.normal(0, 0.3, 40) + 1j * rng.normal(0, 0.3, 40)
    z[3] = np.nan
    right = least_squares(lambda p: np.delete(impedance(*p) - z, 3).view(float), [10, 100])
    space = {"r0": (0, 100), "r1": (0, 1000)}
    result = psokit.minimize(
        lambda r0, r1: impedance(r0, r1) - z, space, vectorized=vectorized, **OPTIONS
    )
    covariance = np.linalg.inv(right.jac.T @ right.jac) * 2 * right.cost / (78 - 2)
    assert result.fun == pytest.approx(2 * right.cost, rel=1e-8)
    errors = [*result.stderr_independent.values()]  # these draws happen to be correlated
    assert errors == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-3)


def test_a_measurement_with_a_weight_of_zero_is_no_evidence():
    is_used = np.arange(50) < 7
    weighted, missing = (
        psokit.minimize(lambda a, k, w=w: w * np.nan_to_num(with_gaps(a, k)), SPACE, **OPTIONS)
        for w in (is_used, np.where(is_used, 1, np.nan))
    )
    assert weighted.stderr == pytest.approx(missing.stderr, rel=1e-4)
