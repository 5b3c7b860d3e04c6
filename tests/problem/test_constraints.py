import math

import numpy as np
import pytest
from scipy import optimize
from support import BOX, drive, outcome, sphere

import psokit
from psokit import Constraint, Outcome

PLANE = [(-10, 10)] * 2


def total(x):
    return x.sum(axis=-1)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_an_equality_is_solved_by_default_in_any_unit(unit, seed):
    line = Constraint(lambda x: unit * total(x), equals=2 * unit)
    result = psokit.minimize(sphere, PLANE, constraints=line, vectorized=True, seed=seed)
    assert result.success
    assert result.x == pytest.approx([1, 1], abs=1e-3)


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_target_far_below_the_usual_values_is_met_as_a_share_of_itself(is_kept):
    delay = Constraint(lambda r, c: r * c, equals=1e-9, keep_feasible=is_kept)
    space = {"r": psokit.Real(1, 1e6, log=True), "c": psokit.Real(1e-13, 1e-3, log=True)}
    options = {"constraints": delay, "max_evaluations": 1000, "seed": 1}
    result = psokit.minimize(lambda r, c: r / 1e3 + c * 1e12, space, **options)
    assert result.success and result.x["r"] * result.x["c"] / 1e-9 == pytest.approx(1, rel=1e-4)


def test_a_target_that_is_zero_but_for_rounding_can_be_met():
    line = Constraint(lambda x: total(x) - 2, equals=math.cos(math.pi / 2))
    result = psokit.minimize(sphere, PLANE, constraints=line, preset="canonical", seed=1)
    assert result.success


@pytest.mark.parametrize("options", [{"preset": "adaptive"}, {"restart": "stagnation"}])
def test_an_equality_is_solved_across_restarts(options):
    line = Constraint(total, equals=2)
    options = options | {"vectorized": True, "seed": 1, "max_evaluations": 40_000}
    assert psokit.minimize(sphere, PLANE, constraints=line, **options).x == pytest.approx(
        [1, 1], abs=1e-3
    )


@pytest.mark.parametrize("budget", [{"max_seconds": 1e6}, {"max_evaluations": 10**9}])
@pytest.mark.parametrize("preset", ["canonical", "adaptive"])
def test_an_equality_does_not_wait_for_a_distant_budget(preset, budget):
    options = {"preset": preset, "vectorized": True, "seed": 1, "backend": "numpy", **budget}
    options |= {"target": 2.001, "callback": lambda result: result.nit == 2000}
    result = psokit.minimize(sphere, PLANE, constraints=Constraint(total, equals=2), **options)
    assert "Reached the target" in result.message


@pytest.mark.parametrize("stop_at", [0, 5, 40])
def test_an_early_stop_never_passes_off_a_loosely_feasible_point(stop_at):
    line = Constraint(total, equals=2, tolerance=1e-9)
    result = psokit.minimize(
        sphere, PLANE, constraints=line, callback=lambda r: r.nit == stop_at, seed=1
    )
    assert not result.success
    assert not result.feasible
    assert result.violation == pytest.approx(abs(total(result.x) - 2) - 1e-9)


def test_inequalities_whose_units_differ():
    constraints = [
        Constraint(lambda x, y: 1e6 * x, lower=1e6),
        Constraint(lambda x, y: 1e-6 * y, upper=-2e-6),
    ]
    space = {"x": (-10, 10), "y": (-10, 10)}
    result = psokit.minimize(lambda x, y: x * x + y * y, space, constraints=constraints, seed=1)
    assert result.x == pytest.approx({"x": 1, "y": -2}, abs=1e-6)
    assert (result.feasible, result.violation) == (True, 0)


def test_every_form_of_a_constraint_gives_the_same_run():
    options = {"seed": 1, "iterations": 40}
    expected = psokit.minimize(sphere, BOX, constraints=[Constraint(total, lower=1)], **options)
    assert total(expected.x) >= 1

    def simulate(x):
        return Outcome(sphere(x), constraints=[1 - total(x)])

    runs = [
        psokit.minimize(simulate, BOX, **options),
        psokit.minimize(simulate, BOX, vectorized=True, **options),
        psokit.minimize(lambda x: list(map(simulate, x)), BOX, vectorized=True, **options),
        drive(psokit.Optimizer(BOX, **options), simulate),
        drive(psokit.Optimizer(BOX, constraints=Constraint(total, lower=1), **options), sphere),
    ]
    for constraint in (
        optimize.NonlinearConstraint(total, 1, np.inf),
        {"function": "test_constraints:total", "lower": 1},
    ):
        runs.append(
            psokit.minimize(sphere, BOX, constraints=constraint, vectorized=True, **options)
        )
    assert [outcome(run) for run in runs] == [outcome(expected)] * len(runs)


def test_scipys_classes():
    constraints = [
        optimize.LinearConstraint([[1, 1, 0], [0, 0, 1]], [2, -np.inf], [2, -1]),
        optimize.Bounds([1.5, -np.inf, -np.inf], np.inf),
    ]
    space = optimize.Bounds([-5] * 3, 5)
    options = {"constraints": constraints, "iterations": 300, "polish": True, "seed": 1}
    assert psokit.minimize(sphere, space, **options).x == pytest.approx([1.5, 0.5, -1], abs=1e-4)


def test_nan_is_infeasible_and_a_failed_simulation_needs_no_constraint_values():
    def simulate(x):
        return math.nan if x[1] < 1 else Outcome(sphere(x), [math.nan if x[0] < 1 else -1.0])

    result = psokit.minimize(simulate, PLANE, iterations=200, seed=1)
    assert result.x == pytest.approx([1, 1], abs=1e-2)
    assert (result.x >= 1).all()


def test_with_nothing_feasible_the_furthest_constraint_is_named():
    def impossible(x):
        return x[0]

    constraints = [Constraint(total, upper=1e9), Constraint(impossible, lower=7)]
    result = psokit.minimize(sphere, BOX, constraints=constraints, iterations=30, target=1e9)
    assert (result.success, result.feasible, result.violation, result.nit) == (False, False, 2, 30)
    assert "constraint 1 (impossible) is off by 2" in result.message


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (total, "bare function"),
        ({"function": total}, "give lower, upper or both"),
        ({"function": total, "lower": 2, "upper": 1}, "no number lies between"),
        ({"function": total, "upper": math.nan}, "NaN"),
        ({"function": total, "uper": 1}, "Did you mean 'upper'"),
    ],
)
def test_a_bad_constraint_is_refused(constraint, message):
    with pytest.raises(psokit.ConfigError, match=f"^constraints.0.*{message}"):
        psokit.minimize(sphere, BOX, constraints=[constraint])


@pytest.mark.parametrize(
    ("objective", "function", "message"),
    [
        (sphere, lambda x: 1 / 0, "constraint 0 failed at .*ZeroDivisionError"),
        (sphere, lambda x: x[0] > 0, "true or false"),
        (lambda x: Outcome(1, [x[0], x[0] > 0]), total, "true or false"),
        (
            lambda x: Outcome(1, [0] * (1 + (x[0] > 0))),
            total,
            "number of constraint values changed",
        ),
    ],
)
def test_a_constraint_that_misbehaves_is_named(objective, function, message):
    with pytest.raises(psokit.ObjectiveError, match=message):
        psokit.minimize(objective, BOX, constraints=Constraint(function, upper=0), seed=1)


def test_a_masked_value_in_an_outcome_is_no_value():
    masked = np.ma.array([-1.0, -1.0], mask=[True, False])
    assert not psokit.minimize(
        lambda x: psokit.Outcome(1.0, masked), [(0, 1)], iterations=1
    ).feasible


@pytest.mark.parametrize("kept", [False, True])
@pytest.mark.parametrize("limit", [0, 0.3])
def test_three_steps_of_a_tenth_meet_a_limit_of_three_tenths(limit, kept):
    total = psokit.Constraint(lambda x: x.sum() - (0.3 - limit), upper=limit, keep_feasible=kept)
    space = [psokit.Real(0, 0.5, step=0.1)] * 3
    result = psokit.minimize(np.prod, space, constraints=total, direction="maximize", seed=1)
    assert result.feasible and result.x.tolist() == [0.1, 0.1, 0.1]
