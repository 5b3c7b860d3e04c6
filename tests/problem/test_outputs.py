"""Outputs and constraints that have names."""

import numpy as np
import pytest
from support import outcome

import psokit
from psokit import Choice, Constraint, Outcome

SPACE = {"a": (0, 10), "b": (0, 10)}
GAIN = Constraint(output="gain", lower=16)


def amplifier(a, b):
    return Outcome(a + b, info={"gain": a * b, "note": "x"})  # the least is 8, at a = b = 4


def named(a, b):
    limits = {"gain": 16 - a * b, "area": a - 3}  # the least is 3 + 16 / 3
    return Outcome(a + b, dict(reversed(limits.items())) if np.all(a > b) else limits)


def solve(objective=amplifier, **options):
    options = {"preset": "adaptive", "max_evaluations": 150, "seed": 1} | options
    return psokit.minimize(objective, options.pop("space", SPACE), **options)


@pytest.mark.parametrize("options", [{}, {"workers": 2}])
def test_a_constraint_limits_a_key_of_info(options):
    result = solve(constraints=GAIN, **options)
    assert result.fun == pytest.approx(8, abs=1e-4)
    assert result.constraints == {"gain": result.info["gain"]}
    assert result.trials.columns.count("gain") == 1 and "info.gain" not in result.trials
    as_function = Constraint(lambda a, b: a * b, lower=16)
    assert outcome(result) == outcome(solve(constraints=as_function, **options))


def test_a_vectorized_objective_has_outputs_too():
    def batch(a, b):
        return Outcome(a + b, info={"gain": a * b})

    assert outcome(solve(batch, constraints=GAIN, vectorized=True)) == outcome(
        solve(constraints=GAIN)
    )


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_dict_names_an_outcomes_constraints_in_any_order(vectorized):
    result = solve(named, vectorized=vectorized)
    assert result.fun == pytest.approx(3 + 16 / 3, abs=1e-4)
    assert result.constraints == pytest.approx({"area": 0, "gain": 0}, abs=1e-4)
    trials = result.trials
    assert (trials["area"] == trials["a"] - 3).all()


@pytest.mark.parametrize("options", [{"constraints": GAIN}, {"objective": named}])
def test_the_message_names_what_is_not_met(options):
    options |= {"space": {"a": (0, 2), "b": (0, 2)}, "checkpoint": "run.npz", "resume": True}
    for budget in (60, 80):
        message = solve(**options, max_evaluations=budget).message
        assert message.startswith("No feasible point was found: gain is off by 12")
    assert "gain" in psokit.Optimizer.load("run.npz", **_limits(options)).result().constraints


def _limits(options):
    return {key: options[key] for key in options.keys() & {"constraints"}}


def test_a_missing_output_is_named_at_the_first_point():
    calls = []

    def misspelt(a, b):
        calls.append(a)
        return Outcome(a + b, info={"gains": 1.0})

    with pytest.raises(psokit.ObjectiveError, match=r"output 'gain'.*Did you mean 'gains'"):
        solve(misspelt, constraints=GAIN)
    assert len(calls) == 1


def test_a_simulation_that_gives_up_needs_no_outputs():
    def partial(a, b, kind):
        if a < 1:
            return np.nan
        return Outcome(a + b, info={"gain": a * b if kind == "on" else None})

    result = solve(partial, constraints=GAIN, space=SPACE | {"kind": Choice(["off", "on"])})
    assert result.x["kind"] == "on" and result.fun == pytest.approx(8, abs=1e-3)


def test_a_limit_on_an_objective_steers_a_front():
    def beam(a, b):
        return {"mass": a + b / 10, "sag": 10 - a + b}

    options = {"objectives": ["mass", "sag"], "max_evaluations": 600}
    free = solve(beam, **options).front["mass"]
    steered = solve(beam, constraints={"output": "mass", "upper": 2}, **options).front["mass"]
    assert steered.max() == pytest.approx(2, abs=0.02) and steered.max() <= 2
    assert len(steered) > 2 * (free <= 2).sum()


def test_a_noisy_output_is_averaged():
    rng = np.random.default_rng(1)

    def noisy(a, b):
        return Outcome(a + b + rng.normal(0, 0.01), info={"gain": a * b + rng.normal(0, 0.1)})

    result = solve(noisy, constraints=GAIN, max_evaluations=600)
    assert result.fun_error and result.x["a"] * result.x["b"] > 15.9 and result.fun < 8.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a function, or the name of an `output`"),
        ({"function": abs, "output": "gain"}, "either a function"),
        ({"output": "gain", "keep_feasible": True}, "known only after the evaluation"),
    ],
)
def test_a_constraint_needs_one_source(options, message):
    with pytest.raises(psokit.ConfigError, match=message):
        Constraint(lower=1, **options)
