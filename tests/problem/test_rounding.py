"""Local searches and standard errors, where a function's results are rounded."""

import numpy as np
import pytest
from scipy import optimize

import psokit

T = np.linspace(0, 10, 60)
NOISE, WEIGHTS = np.random.default_rng(0).normal([[0], [1]], 0.05, (2, len(T)))
ROUNDINGS = {
    "float32": np.float32,
    "float16": np.float16,
    "six digits": np.vectorize(lambda value: float(f"{value:.6g}"), otypes=[float]),
}
each_rounding = pytest.mark.parametrize("kind", ROUNDINGS)


def test_the_unit_is_read_from_the_digits():
    exact = 100 + np.random.default_rng(1).random(12)
    columns = [exact, np.float32(exact) - 100, np.float16(exact), exact.round(3), np.full(12, 0.5)]
    units = psokit.rounding_units(np.column_stack(columns))
    assert units == pytest.approx([0, 2**-17, 2**-4, 1e-3, np.nan], nan_ok=True)


@each_rounding
@pytest.mark.parametrize("weights", [1, WEIGHTS], ids=["plain", "weighted"])
def test_a_fit_finds_the_minimum_and_the_errors_of_double_precision(kind, weights):
    floor = 1 if kind == "float16" else 100  # far above the residuals, which are differences
    data = 3 * np.exp(-0.4 * T) + floor + NOISE

    def residuals(x, rounded=ROUNDINGS[kind]):
        return (rounded(x[0] * np.exp(-x[1] * T) + x[2]) - data) * weights

    exact = optimize.least_squares(residuals, [3, 0.4, floor], args=[np.float64])
    stderr = np.sqrt(np.linalg.inv(exact.jac.T @ exact.jac).diagonal() * 2 * exact.cost / 57)
    options = {"searcher": "local-search", "x0": [2.1234, 1.0123, 0.9123 * floor], "seed": 1}
    fit = psokit.minimize(residuals, [(0, 10), (0, 5), (0, 2 * floor)], residuals=True, **options)
    assert (np.abs(fit.x - exact.x) < 0.3 * stderr).all()
    assert fit.stderr == pytest.approx(stderr, rel=0.02)


@each_rounding
@pytest.mark.parametrize("method", ["l-bfgs-b", "slsqp"])
def test_a_descent_reaches_the_least_rounded_cost(kind, method):
    result = psokit.minimize(
        lambda x: ROUNDINGS[kind](50 + (x - 0.3) ** 2 @ [1, 10, 100]),
        [(-2, 2)] * 3,
        **{"searcher": {"name": "local-search", "method": method}, "x0": [0.91, 1.37, 0.11]},
    )
    assert result.fun <= 50 + (2**-5 if kind == "float16" else 0)


@each_rounding
@pytest.mark.parametrize(
    "limit", [{"upper": 2}, {"equals": 2}, {"upper": 2, "keep_feasible": True}]
)
def test_slsqp_follows_a_rounded_constraint(kind, limit):
    result = psokit.minimize(
        lambda x: -x @ [1, 2, 1],
        [(-2, 2)] * 3,
        constraints=psokit.Constraint(lambda x: ROUNDINGS[kind](x @ x), **limit),
        searcher={"name": "local-search", "method": "slsqp"},
        **{"x0": [0.4123, 0.1789, 0.0345], "max_evaluations": 300},
    )
    assert result.feasible
    assert result.fun == pytest.approx(-(12**0.5), abs=3e-3 if kind == "float16" else 3e-5)


def test_rounding_does_not_pass_for_knowledge_of_a_product():
    def residuals(a, b, rate):
        return np.float32(100 + a * b * np.exp(-rate * T)) - (100 + 3 * np.exp(-0.4 * T) + NOISE)

    space = {"a": (0.1, 10), "b": (0.1, 10), "rate": (0, 5)}
    options = {"residuals": True, "preset": "adaptive", "max_evaluations": 250, "seed": 1}
    assert (
        "Not determined by the data: a, b." in psokit.minimize(residuals, space, **options).message
    )
