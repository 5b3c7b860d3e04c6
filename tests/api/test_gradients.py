"""The user's own gradient."""

import functools

import numpy as np
import pytest
from scipy import optimize
from support import drive, outcome

import psokit
from psokit import Choice, Constraint, Integer, Outcome, Real
from psokit.integrations.scipy import pso

BOX, START = [(-5, 5)] * 30, np.linspace(-2, 2, 30)


def solve(objective=optimize.rosen, space=BOX, **options):
    options = {"gradient": optimize.rosen_der, "preset": "adaptive", "seed": 1} | options
    return psokit.minimize(objective, space, **{"max_evaluations": 400} | options)


def both(x):
    return Outcome(optimize.rosen(x), gradient=optimize.rosen_der(x))


def test_it_needs_few_more_calls_than_l_bfgs_b_in_a_thousand_variables():
    weights, centre = np.logspace(0, 3, 1000), np.random.default_rng(0).uniform(-3, 3, 1000)
    cost, slopes = lambda x: weights @ (x - centre) ** 2, lambda x: 2 * weights * (x - centre)
    box, x0 = [(-5, 5)] * 1000, np.ones(1000)
    peer = optimize.minimize(cost, x0, jac=slopes, bounds=box)
    options = {"x0": x0, "target": peer.fun, "max_evaluations": 2000}
    assert solve(cost, box, gradient=slopes, **options).nfev < 1.5 * peer.nfev
    assert solve(cost, box, gradient=None, **options).fun > 1e3


def test_it_goes_on_to_other_valleys():
    cost = lambda x: np.sum(x * x + 10 - 10 * np.cos(2 * np.pi * x))  # noqa: E731
    slopes = lambda x: 2 * x + 20 * np.pi * np.sin(2 * np.pi * x)  # noqa: E731
    result = solve(cost, [(-4, 6)] * 60, gradient=slopes, max_evaluations=1500)
    first = result.trials["fun"][result.trials["member"] == "local-search"][:40].min()
    assert result.fun < first - 10  # several variables have changed valley


def test_every_form_makes_the_same_run():
    plain = solve(x0=START)
    assert plain.fun < 1e-15 and "check of the gradient took 3 evaluations" in plain.message
    rows = {"gradient": lambda x: optimize.rosen_der(x[0])[None], "vectorized": True}
    for other in (
        solve(both, gradient=True, x0=START),
        solve(lambda x: (optimize.rosen(x), optimize.rosen_der(x)), gradient=True, x0=START),
        solve(x0=START, workers=2),
        solve(lambda x: np.array([*map(optimize.rosen, x)]), x0=START, **rows),
    ):
        assert outcome(other) == outcome(plain)
    upside_down = psokit.maximize(
        lambda x: -optimize.rosen(x),
        BOX,
        **{"gradient": lambda x: -optimize.rosen_der(x), "x0": START, "seed": 1},
        **{"preset": "adaptive", "max_evaluations": 400},
    )
    assert upside_down.x.tolist() == plain.x.tolist()


@pytest.mark.parametrize("by_name", [True, False])
def test_it_comes_in_the_variables_shapes_and_units(by_name):
    aim = np.arange(12.0).reshape(3, 4) / 10
    space = {"rate": Real(1e-6, 1, log=True), "w": Real(-2, 2, shape=(3, 4)), "k": Integer(0, 2)}

    def cost(rate, w, k, scale):
        return np.log(rate / 1e-3) ** 2 + scale * np.sum((w - aim) ** 4) + k

    def slopes(rate, w, k, scale):
        parts = {"w": 4 * scale * (w - aim) ** 3, "rate": 2 * np.log(rate / 1e-3) / rate}
        return parts if by_name else (parts["rate"], parts["w"], 0)

    options = {"args": {"scale": 3}, "opening": False, "max_evaluations": 600}
    result = solve(cost, space, gradient=slopes, **options)
    assert result.fun < 1e-12 and solve(cost, space, gradient=None, **options).fun > 1e-9


def test_the_default_uses_it_after_its_swarm():
    assert solve(preset=None, x0=START, max_evaluations=600).fun < 4


def test_an_inactive_variable_needs_none():
    space = {"kind": Choice(["a", "b"]), "x": (0, 9), "y": Real(0, 9, when={"kind": "b"})}
    result = solve(
        lambda kind, x, y=4: (x - 1) ** 2 + (y - 2) ** 2,
        space,
        gradient=lambda kind, x, y=None: (
            {"x": 2 * (x - 1)} | ({"y": 2 * (y - 2)} if y is not None else {})
        ),
        opening=False,
    )
    assert result.fun < 1e-20


@pytest.mark.parametrize("kind", ["function", "output"])
def test_constraints_hold(kind):
    def cost(x):
        return Outcome(x @ x, info={"sum": x.sum()}, gradient=2 * x)

    limit = Constraint(np.sum, lower=30) if kind == "function" else {"output": "sum", "lower": 30}
    budget = 60 if kind == "function" else 600  # an output's slopes take differences
    result = solve(cost, gradient=True, constraints=limit, max_evaluations=budget)
    assert result.feasible and result.fun == pytest.approx(30, rel=1e-6)


@pytest.mark.parametrize("factor", [-1, 0, 2])
def test_one_wrong_slope_among_hundreds_is_named(factor):
    def slopes(x):
        return 2 * (x - 9) * np.where(np.arange(300) == 123, factor, 1)

    arguments = lambda x: np.sum((x - 9) ** 2), [(-5, 5)] * 300
    with pytest.raises(psokit.ObjectiveError, match="gradient is wrong: for x123 it gives"):
        solve(*arguments, gradient=slopes)
    assert solve(*arguments, gradient=slopes, verify=False, max_evaluations=30).nfev == 30


@pytest.mark.parametrize("seed", range(3))
def test_neither_a_steep_variable_nor_a_repair_hides_a_wrong_slope(seed):
    with pytest.raises(psokit.ObjectiveError, match="wrong: for x1 "):
        solve(lambda x: x**2 @ [1000, 1], BOX[:2], gradient=lambda x: x * [2000, -2], seed=seed)
    options = {"constraints": Constraint(np.sum, equals=3, keep_feasible=True), "seed": seed}
    with pytest.raises(psokit.ObjectiveError, match="the gradient is wrong"):
        solve(lambda x: x @ x, BOX[:3], gradient=lambda x: -2 * x, **options)
    right = solve(lambda x: x @ x, BOX[:3], gradient=lambda x: 2 * x, max_evaluations=40, **options)
    assert right.fun == pytest.approx(3) and not right.failures


def test_the_check_moves_on_from_a_point_that_fails():
    def cost(x):
        return x @ x if x[0] < 4 else 1 / 0

    options = {"x0": [4.9, 1], "on_error": "skip", "max_evaluations": 30}
    result = solve(cost, BOX[:2], gradient=lambda x: 2 * x, **options)
    assert "could not be confirmed" not in result.message and result.fun < 1e-12
    assert ((result.trials["status"] == "failed") == (result.trials["x0"] >= 4)).all()


def test_a_decorator_that_needs_positions_gets_them():
    def cost(a, b):
        return (a - 1) ** 2 + (b - 2) ** 2

    slopes = functools.wraps(cost)(lambda *args, **_: (2 * (args[0] - 1), 2 * (args[1] - 2)))
    assert solve(cost, {"a": (0, 5), "b": (0, 5)}, gradient=slopes, max_evaluations=20).fun < 1e-20


@pytest.mark.parametrize("seed", range(5))
def test_rounding_kinks_and_noise_are_no_false_alarm(seed):
    rng, options = np.random.default_rng(seed), {"seed": seed, "max_evaluations": 30}
    solve(lambda x: optimize.rosen(x.astype(np.float32)), **options)
    solve(lambda x: np.abs(x).sum(), gradient=np.sign, x0=np.zeros(30), **options)
    solve(lambda x: optimize.rosen(x) + rng.normal(), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gradient": lambda x: x[1:]}, r"needs 30 numbers, but has shape \(29,\)"),
        ({"gradient": True}, r"the gradient failed .* must return \(cost, gradient\)"),
        ({"gradient": lambda x: 1 / 0}, "the gradient failed at .*ZeroDivisionError"),
        ({"gradient": lambda x: 1 / 0, "on_error": "skip"}, "ZeroDivisionError"),
        ({"gradient": lambda x: x * np.nan}, "gradient is not finite"),
        ({"residuals": True}, "not of residuals or a front"),
    ],
)
def test_a_gradient_that_cannot_be_used_is_refused(options, message):
    with pytest.raises(psokit.PsokitError, match=message):
        solve(**options)


def test_a_resume_and_ask_and_tell_go_on_exactly():
    options = {"gradient": True, "preset": "adaptive", "max_evaluations": 300, "seed": 1}
    whole, first = drive(psokit.Optimizer(BOX, **options), both), psokit.Optimizer(BOX, **options)
    drive(first, both, batches=50)
    first.ask()
    first.save("run.npz")
    assert outcome(drive(psokit.Optimizer.load("run.npz"), both)) == outcome(whole)
    assert whole.fun < 4  # the other valley has 3.99

    saved = {"checkpoint": "other.npz", "resume": True}
    solve(**saved, callback=lambda result: result.nfev > 50)
    assert outcome(solve(**saved)) == outcome(solve())


@pytest.mark.parametrize("together", [False, True])
def test_scipys_jac_passes_through(together):
    pair = lambda x: (optimize.rosen(x), optimize.rosen_der(x))  # noqa: E731
    found = optimize.minimize(
        pair if together else optimize.rosen,
        START,
        jac=together or optimize.rosen_der,
        bounds=BOX,
        method=pso,
        options={"maxfev": 400, "preset": "adaptive", "seed": 1},
    )
    assert found.fun < 1e-15
