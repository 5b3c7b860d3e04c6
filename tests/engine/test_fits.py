import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, stats
from support import drive, outcome, write

import psokit

approx = pytest.approx
T = np.linspace(0, 5, 30)
NOISE = np.random.default_rng(1).normal(0, 0.05, len(T))
Y = 3 * np.exp(-0.7 * T) + 0.5 + NOISE
SPACE = {"height": (0, 10), "rate": psokit.Real(1e-3, 100, log=True), "floor": (-5, 5)}
OPTIONS = {"residuals": True, "max_evaluations": 400, "seed": 1}


def model(t, height, rate, floor):
    return height * np.exp(-rate * t) + floor


def decay(height, rate, floor):
    return model(T, height, rate, floor) - Y


def reference(function, start):
    values, covariance = optimize.curve_fit(function, T, Y, start, xtol=1e-14, ftol=1e-14)
    stderr = np.sqrt(np.diag(covariance))
    return values, stderr, covariance / np.outer(stderr, stderr)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"preset": "adaptive"},
        {"preset": "adaptive", "max_evaluations": 100},
        {"preset": "cma-es", "max_evaluations": 1500},
        {"polish": True, "iterations": 10, "max_evaluations": None},
        {"preset": "adaptive", "callback": lambda result: result.nfev > 300},
    ],
    ids=lambda options: ",".join(options),
)
def test_a_fit_agrees_with_curve_fit(options):
    calls = []
    options = OPTIONS | options
    result = psokit.minimize(lambda **x: calls.append(x) or decay(**x), SPACE, **options)
    values, stderr, correlation = reference(model, [3, 1, 0])
    assert list(result.x.values()) == approx(values, rel=1e-5)
    assert list(result.stderr.values()) == approx(stderr, rel=1e-3)
    assert result.correlation == approx(correlation, abs=1e-3)
    assert result.fun == approx((decay(**result.x) ** 2).sum(), rel=1e-12)
    assert len(calls) == result.nfev <= (options["max_evaluations"] or np.inf)


def test_a_line_has_the_textbook_errors_even_if_a_target_ends_the_run():
    line = stats.linregress(T, Y)
    least = ((line.intercept + line.slope * T - Y) ** 2).sum()
    result = psokit.minimize(
        lambda x: x[:, :1] + x[:, 1:] * T - Y,
        [(-1e21, 1e21)] * 2,
        **{"x0": [0, 0], "preset": "adaptive", "vectorized": True, "target": least * (1 + 1e-9)},
        **OPTIONS,
    )
    assert "target" in result.message
    assert result.stderr_independent == approx([line.intercept_stderr, line.stderr], rel=1e-5)
    assert json.loads(result.to_json())["stderr"] == result.stderr.tolist()


def test_a_parameter_on_a_bound_is_held_there():
    result = psokit.minimize(decay, SPACE | {"floor": (0.7, 5)}, **OPTIONS)
    _, stderr, _ = reference(lambda t, height, rate: model(t, height, rate, 0.7), [3, 1])
    errors = list(result.stderr_independent.values())  # the bound leaves a smooth misfit
    assert errors == approx([*stderr, np.nan], rel=1e-3, nan_ok=True)
    assert "On a bound: floor (lower)" in result.message


def test_parameters_that_the_data_do_not_determine_are_named():
    space = {"a": (0.1, 10), "b": (0.1, 10), "rate": (0, 5), "floor": (-5, 5), "idle": (0, 1)}
    result = psokit.minimize(
        lambda a, b, rate, floor, idle: decay(a * b, rate, floor),
        space,
        **OPTIONS | {"preset": "adaptive"},
    )
    _, (_, rate, floor), _ = reference(model, [3, 1, 0])
    assert list(result.stderr.values()) == approx([np.inf, np.inf, rate, floor, np.inf], rel=1e-3)
    assert "Not determined by the data: a, b, idle." in result.message


@pytest.mark.parametrize("keep_feasible", [False, True])
def test_an_equality_takes_a_direction_away(keep_feasible):
    start = psokit.Constraint(
        lambda height, rate, floor: height + floor, equals=3.4, keep_feasible=keep_feasible
    )
    result = psokit.minimize(decay, SPACE, constraints=start, preset="adaptive", **OPTIONS)
    _, (height, rate), _ = reference(lambda t, h, rate: model(t, h, rate, 3.4 - h), [3, 1])
    errors = list(result.stderr_independent.values())  # the equality leaves a smooth misfit
    assert errors == approx([height, rate, height], rel=1e-3)
    assert result.correlation[0, 2] == approx(-1)


@pytest.mark.parametrize(
    ("objective", "options", "remark"),
    [
        (decay, {"preset": "random-search"}, "has not converged"),
        (decay, {"max_evaluations": 10}, "before standard errors"),
        (lambda **x: decay(**x)[::10], {}, "no more residuals than parameters"),
        (lambda **x: decay(**x) + 0.01 * np.sin(1e9 * x["rate"] * T), {}, "not smooth in rate"),
    ],
)
def test_doubtful_errors_are_not_given_in_silence(objective, options, remark):
    assert remark in psokit.minimize(objective, SPACE, **OPTIONS | options).message


MIXED = SPACE | {"power": psokit.Integer(1, 3)}


def fragile(height, rate, floor, power):
    if floor > 3:
        return np.nan
    return psokit.Outcome(model(T**power, height, rate, floor) - Y, info={"half": 0.69 / rate})


def test_it_combines_with_mixed_variables_failures_workers_ask_tell_and_resumes():
    options = OPTIONS | {"preset": "adaptive"}
    result = psokit.minimize(fragile, MIXED, **options)
    _, stderr, _ = reference(model, [3, 1, 0])
    expected = approx([*stderr, np.nan], rel=1e-3, nan_ok=True)
    assert result.x["power"] == 1 and list(result.stderr.values()) == expected
    assert outcome(drive(psokit.Optimizer(MIXED, **options), fragile)) == outcome(result)
    for pause in (12, 20, 27, 150, 392, 999):
        saved = {"checkpoint": "run.npz", "resume": True, "callback": lambda r, n=pause: r.nfev > n}
        resumed = psokit.minimize(fragile, MIXED, workers=1 + (pause == 20), **options, **saved)
    assert outcome(resumed) == outcome(result) and list(resumed.stderr.values()) == expected

    optimizer = psokit.Optimizer(MIXED, **options)
    while suggestions := optimizer.suggest(3):
        for each in reversed(suggestions):
            optimizer.observe(each.id, fragile(**each.x))
    assert list(optimizer.result().stderr.values()) == expected

    again = psokit.minimize(fragile, MIXED, known=result.trials, **options | {"seed": 2})
    assert list(again.stderr.values()) == expected


def test_memory_does_not_grow_with_residuals_times_evaluations():
    t = np.linspace(0, 1, 40_000)
    options = {"residuals": True, "preset": "adaptive", "seed": 1, "max_evaluations": 600}

    def valley(x):  # which least squares takes hundreds of evaluations to follow
        return np.where(t < 0.5, 1e4 * (x[1] - x[0] ** 2), 1 - x[0])

    psokit.minimize(valley, [(-3, 3)] * 2, **options | {"max_evaluations": 30})  # for the imports
    tracemalloc.start()
    result = psokit.minimize(valley, [(-3, 3)] * 2, x0=[-1.7, 2.9], **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * t.nbytes / 4
    for pause in (130, 999):
        saved = {"checkpoint": "run.npz", "resume": True, "callback": lambda r, n=pause: r.nfev > n}
        resumed = psokit.minimize(valley, [(-3, 3)] * 2, x0=[-1.7, 2.9], **options, **saved)
    assert outcome(resumed) == outcome(result)


@pytest.mark.parametrize(
    ("objective", "options", "cause"),
    [
        (lambda x: 1.0, {}, "must return a vector"),
        (lambda x: np.ones(2 + (x[0] > 0)), {}, "number of residuals changed"),
        (lambda x: x.sum(axis=1), {"vectorized": True}, "a row of residuals for each"),
        (lambda x: x, {"direction": "maximize"}, "is minimised"),
    ],
)
def test_what_is_no_fit_is_refused(objective, options, cause):
    with pytest.raises(psokit.PsokitError, match=cause):
        psokit.minimize(objective, [(-1, 1)] * 2, **OPTIONS, **options)


def test_a_program_prints_residuals_and_the_report_shows_the_errors(cli):
    write(
        "mean.toml",
        """
        residuals = true
        max_evaluations = 30
        preset = "adaptive"
        space = { m = [-10, 10] }
        [objective]
        name = "command"
        arguments = ["{python}", "-Sc", "m = {m}; print(m - 1, m - 2, m - 6)"]
        """,
    )
    result = json.loads(cli("run", "mean.toml", "--json", "--out", "out").stdout)
    assert (result["x"]["m"], result["stderr"]["m"]) == approx((3, stats.sem([1, 2, 6])))
    cli("report", "out")
    assert "3.0 ± 1.5" in Path("out/report.html").read_text()


@pytest.mark.parametrize("preset", ["canonical-plus", "adaptive", "canonical"])
@pytest.mark.parametrize("highest", [5, 1.5])
def test_a_fit_that_is_not_noisy_repeats_no_point(preset, highest):
    times, calls = np.arange(8.0), []
    data = 2 * times + 1 + np.sin(7 * times)

    def residuals(slope, offset):
        calls.append((slope, offset))
        return slope * times + offset - data

    options = {"residuals": True, "preset": preset, "max_evaluations": 700, "seed": 1}
    space = {"slope": (0, highest), "offset": (-5, 5)}
    result = psokit.minimize(residuals, space, noisy=False, **options)
    assert len(set(calls)) == len(calls) == 700
    usual = psokit.minimize(residuals, space, **options).stderr
    assert result.stderr == pytest.approx(usual, rel=0.02, nan_ok=True)
