"""Standard errors under correlation and noise, and profiles."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from scipy import linalg, optimize, signal, stats
from support import drive, write

import psokit

approx = pytest.approx
T = np.linspace(0, 5, 30)
Y = 3 * np.exp(-0.7 * T) + 0.5 + np.random.default_rng(1).normal(0, 0.05, len(T))
SPACE = {"height": (0, 10), "rate": psokit.Real(1e-3, 100, log=True), "floor": (-5, 5)}
FIT = {"residuals": True, "preset": "adaptive", "max_evaluations": 150, "seed": 1}
LOCAL = {"residuals": True, "searcher": "local-search", "seed": 1}


def decay(height, rate, floor):
    return height * np.exp(-rate * T) + floor - Y


def line_through(data):
    t = np.linspace(0, 1, len(data))
    return psokit.minimize(lambda x: x[0] + x[1] * t - data, [(-9, 9)] * 2, **LOCAL)


def correlated(count, seed):
    shocks = np.random.default_rng(seed).normal(0, 0.6, count + 50)
    return signal.lfilter([1], [1, -0.8], shocks)[50:]  # with a variance of 1


def test_correlated_residuals_widen_the_errors_and_the_profile():
    fit, slopes = (
        line_through(data := correlated(2000, 0)),
        np.vander(np.linspace(0, 1, 2000), 2, True),
    )
    solve = np.linalg.pinv(slopes)
    truth = solve @ linalg.matmul_toeplitz(0.8 ** np.arange(2000), solve.T)
    assert fit.stderr == approx(np.sqrt(truth.diagonal()), rel=0.2)
    assert fit.correlation[0, 1] == approx(truth[0, 1] / truth.diagonal().prod() ** 0.5, abs=0.02)
    line = stats.linregress(slopes[:, 1], data)
    assert fit.stderr_independent == approx([line.intercept_stderr, line.stderr], rel=1e-5)
    assert "residuals are correlated" in fit.message and "smooth" not in fit.message
    limits = psokit.profile(fit)
    assert limits["high"] - fit.x == approx(stats.t(1998).ppf(0.975) * fit.stderr, rel=1e-3)


def test_two_errors_cover_the_truth_in_short_correlated_series():
    fits = [line_through(correlated(60, seed)) for seed in range(30)]
    assert np.mean([np.abs(fit.x) < 2 * fit.stderr for fit in fits]) >= 0.88
    assert np.mean([np.abs(fit.x) < 2 * fit.stderr_independent for fit in fits]) < 0.7


def test_a_misfit_is_called_one_and_an_exact_fit_is_not():
    assert "smooth curve" in line_through(Y).message
    exact = psokit.minimize(lambda **x: decay(**x) - decay(3, 0.7, 0.5), SPACE, **FIT)
    assert "correlated" not in exact.message
    assert psokit.profile(exact)["high"] == approx([3, 0.7, 0.5], rel=1e-7)


def test_a_noisy_fit_has_errors_or_says_what_it_needs():
    def noisy(size, **options):
        rng = np.random.default_rng(2)
        return psokit.minimize(
            lambda **x: decay(**x) + rng.normal(0, size, len(T)), SPACE, **FIT | options
        )

    fit, exact = noisy(0.005, max_evaluations=900), psokit.minimize(decay, SPACE, **FIT)
    assert fit.stderr == approx(exact.stderr, rel=0.15)
    assert fit.nfev == 900 and "mean of" in fit.message
    assert "average more runs" in noisy(3.0, noisy=True).message
    assert "give a larger `max_evaluations`" in noisy(0.005, max_evaluations=22).message
    with pytest.raises(psokit.ConfigError, match="noise would hide"):
        psokit.profile(fit)


def test_many_residuals_are_in_the_result_but_not_in_its_files():
    data = np.random.default_rng(0).normal(size=150_000)
    options = LOCAL | {"checkpoint": "run.npz"}
    fit = psokit.minimize(lambda x: x[0] - data, [(-1, 1)], **options)
    assert (fit.residuals == fit.x[0] - data).all()
    assert len(fit.to_json()) < 10_000
    assert (
        psokit.minimize(lambda x: x[0] - data, [(-1, 1)], resume=True, **options).residuals is None
    )


def rise(function, start, column, value, least):
    """F, with one variable held at this value and the others refitted by SciPy."""
    rest = np.delete(start, column)
    fit = optimize.least_squares(lambda x: function(*np.insert(x, column, value)), rest, xtol=1e-12)
    return (2 * fit.cost / least - 1) * (len(fit.fun) - len(start))


def check_limits(limits, function, fit, names, level=0.95):
    rows = [row for name in names for row in limits.rows() if row["variable"] == name]
    start = [row["value"] for row in rows]
    quantile = stats.f(1, len(fit.residuals) - len(start)).ppf(level)
    for column, row in enumerate(rows):
        assert row["low"] < row["value"] < row["high"]
        for value in (row["low"], row["high"]):
            assert rise(function, start, column, value, fit.fun) == approx(quantile, rel=0.01)


DOSE = np.array([0.1, 0.2, 0.3, 0.5, 0.7, 1.0])
SPEED = 10 * DOSE / (4 + DOSE) + np.random.default_rng(0).normal(0, 0.1, 6)
ENZYME = {"top": psokit.Real(0.1, 1e4, log=True), "half": (0.01, 1000)}


def enzyme(top, half):
    return top * DOSE / (half + DOSE) - SPEED


def test_limits_are_lopsided_or_open_as_the_f_test_has_them():
    fit = psokit.minimize(enzyme, ENZYME, x0={"top": 5, "half": 1}, **LOCAL)
    limits = psokit.profile(fit)
    check_limits(limits, enzyme, fit, ENZYME)
    assert (limits["high"] - limits["value"] > 5 * (limits["value"] - limits["low"])).all()
    assert limits.result.nfev < 150
    wider = psokit.profile(fit, level=0.999)
    assert wider["high"][1] == np.inf and "open as far as its bound, 1000" in wider["note"][1]


@pytest.mark.parametrize("rounded", [np.float64, np.float32])
def test_an_array_has_a_row_for_each_element(rounded):
    space = {"a": psokit.Real(0, 5, shape=2), "rate": (0, 5), "fixed": psokit.Real(1, 1)}
    fit = psokit.minimize(
        lambda a, rate, fixed: rounded(decay(a[0], rate, a[1]) + 9) - 9, space, **FIT
    )
    check_limits(psokit.profile(fit, 0.9), decay, fit, ["a[0]", "rate", "a[1]"], 0.9)


@pytest.mark.parametrize("log", [False, True])
def test_an_integer_has_the_last_values_that_are_inside(log):
    def scaled(n, rate, floor):
        return decay(n / 50, rate, floor)

    space = {"n": psokit.Integer(1, 500, log=log), "rate": (0, 5), "floor": (-5, 5)}
    fit = psokit.minimize(scaled, space, x0={"n": 152, "rate": 1, "floor": 0}, **LOCAL)
    rises = {n: rise(scaled, [152, 0.7, 0.5], 0, n, fit.fun) * 28 / 27 for n in range(146, 159)}
    inside = [n for n, value in rises.items() if value < stats.f(1, 28).ppf(0.95)]
    whole, rate, _ = psokit.profile(fit).rows()
    assert (whole["low"], whole["high"]) == (min(inside), max(inside))
    assert rate["note"] == "with n held"


@pytest.mark.parametrize("keep_feasible", [False, True])
def test_constraints_hold_along_the_profile(keep_feasible):
    def fitted(function, **limit):
        constraint = psokit.Constraint(function, keep_feasible=keep_feasible, **limit)
        x0 = {"height": 3, "rate": 0.7, "floor": 0.5}
        return psokit.minimize(decay, SPACE, constraints=constraint, x0=x0, **LOCAL)

    fit = fitted(lambda height, rate, floor: height * rate, equals=2.1)
    check_limits(psokit.profile(fit), lambda r, f: decay(2.1 / r, r, f), fit, ["rate", "floor"])
    rate = psokit.profile(fitted(lambda height, rate, floor: rate**2, upper=0.72**2)).rows()[1]
    assert (rate["high"], rate["note"]) == (approx(0.72, abs=1e-4), "high is set by a constraint")


def test_a_failure_or_the_budget_leaves_a_limit_unknown_and_a_resume_goes_on():
    fit = psokit.minimize(lambda **x: decay(**x) if x["rate"] < 0.72 else np.nan, SPACE, **FIT)
    whole = psokit.profile(fit)
    assert np.isnan(whole["high"][1]) and "where the objective fails" in whole["note"][1]
    short = psokit.profile(fit, max_evaluations=20, checkpoint="run.npz")
    assert short.result.nfev <= 20 and np.isnan(short["low"]).all()
    assert "where the budget ended" in short["note"][0]
    resumed = psokit.profile(fit, checkpoint="run.npz", resume=True)
    assert str(resumed.rows()) == str(whole.rows()) and resumed.result.nfev == whole.result.nfev


def test_a_better_fit_becomes_the_centre():
    poor = psokit.minimize(decay, SPACE, **FIT | {"preset": "random-search"})
    limits = psokit.profile(poor)
    assert "A better fit was found" in repr(limits)
    check_limits(limits, decay, psokit.minimize(decay, SPACE, **FIT), SPACE)


def test_what_cannot_be_profiled_is_refused():
    with pytest.raises(psokit.ConfigError, match="it is no fit"):
        psokit.profile(psokit.minimize("rastrigin", iterations=1))
    by_hand = drive(psokit.Optimizer(SPACE, **FIT), decay)
    with pytest.raises(psokit.ConfigError, match="no objective"):
        psokit.profile(by_hand)
    with pytest.raises(psokit.ConfigError, match="level"):
        psokit.profile(by_hand, 95, objective={"name": "python", "function": decay})
    with pytest.raises(psokit.PsokitError, match="no more residuals than parameters"):
        psokit.profile(line_through(Y[:2]))


def test_the_command_profiles_a_folder(cli):
    write("mean.py", "def residuals(m): return [m - 1, m - 2, m - 6]")
    config = FIT | {"objective": {"name": "python", "function": "mean.py:residuals"}}
    write("mean.json", json.dumps(config | {"space": {"m": [-10, 10]}}))
    cli("run", "mean.json", "--out", "out")
    assert "Intervals at 90%" in cli("profile", "out", "--level", "0.9").stdout
    (row,) = csv.DictReader(Path("out/profile.csv").read_text("utf-8-sig").splitlines())
    expected = stats.t(2, 3, stats.sem([1, 2, 6])).interval(0.9)
    assert (float(row["low"]), float(row["high"])) == approx(expected, rel=1e-4)
    assert Path("out/profile.png").read_bytes().startswith(b"\x89PNG")


def test_a_profile_is_refused_after_the_data_have_changed():
    data = np.array([1.0, 2.1, 2.9, 4.2])
    options = {"residuals": True, "preset": "adaptive", "max_evaluations": 100, "seed": 1}
    fit = psokit.minimize(lambda a: a * np.arange(1, 5) - data, {"a": (0, 9)}, **options)
    data *= 2
    with pytest.raises(psokit.ConfigError, match="have changed since the fit"):
        psokit.profile(fit)
