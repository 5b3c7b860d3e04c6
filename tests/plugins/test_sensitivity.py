"""Sobol' indices, against their formulas."""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import lines_in, write

import psokit
from psokit import Binary, Choice, Integer, Permutation, Real

approx = pytest.approx
pytestmark = pytest.mark.filterwarnings("error::UserWarning")
CHECK = "checkpoint.npz"
UNIT = [(0, 1)] * 3


def indices(function, space=UNIT, budget=400, **options):
    return psokit.sensitivity(function, space, max_evaluations=budget, **{"seed": 1} | options)


def assert_near(table, first, total=None, largest_error=0.05):
    for name, true in (("first", first), ("total", first if total is None else total)):
        errors = table[f"{name}_error"]
        assert (np.abs(table[name] - true) <= 3 * errors).all(), table.rows()
        assert errors.max() < largest_error


def shares(*variances):
    return np.array(variances) / sum(variances)


def line(x):
    return x[0] + 2 * x[1]


def test_ishigami_in_few_evaluations_and_an_unused_variable_gets_exactly_zero():
    def ishigami(x):
        return np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2

    a, b, both = (1 + math.pi**4 / 50) ** 2 / 2, 49 / 8, math.pi**8 * 8 / 22500
    whole = a + b + both
    table = indices(ishigami, [(-math.pi, math.pi)] * 4, 700)
    assert table.columns == ["variable", "first", "total", "first_error", "total_error"]
    # With no polynomial, these errors are near 0.05.
    assert_near(table, np.r_[a, b, 0, 0] / whole, np.r_[a + both, b, both, 0] / whole, 1e-3)
    assert [*table.rows()[3].values()] == ["x3", 0, 0, 0, 0]


def test_two_errors_cover_the_truth_where_no_polynomial_fits():
    def corner(x):
        return 1.0 * ((x[:, 0] > 0.3) & (x[:, 1] > 0.6))

    first = np.array([0.21 * 0.4**2, 0.24 * 0.7**2]) / (0.28 * 0.72)
    misses = []
    for seed in range(25):
        table = indices(corner, UNIT[:2], 300, vectorized=True, seed=seed)
        for name, true in (("first", first), ("total", 1 - first[::-1])):
            misses += [*np.abs(table[name] - true) / table[f"{name}_error"]]
    assert np.mean(np.array(misses) <= 2) >= 0.9 and np.median(misses) > 0.2


def test_every_kind_of_variable():
    space = {
        "rate": Real(1e-3, 1, log=True),
        "count": Integer(1, 3),
        "kind": Choice(["a", "b", "c", "d"]),
        "w": Real(0, [1, 0, 2], shape=3),
        "order": Permutation(3),
        "fixed": (2, 2),
        "bit": Binary(),
        "free": Real(0, 1, bounded=False),
        "wide": Real(0, 3, start=(0, 1)),
        "coarse": Real(0, 1, step=0.5),
    }

    def total(rate, count, kind, w, order, **others):
        own = math.log10(rate) + count + 2 * (kind == "c") + w.sum() + order[0]
        return own + sum(others.values())

    table = indices(total, space, 1500)
    names = "rate count kind w[0] w[2] order bit free wide coarse"
    assert table["variable"].tolist() == names.split()
    assert_near(table, shares(9, 8, 9, 1, 4, 8, 3, 1, 9, 2), largest_error=0.04)


def test_a_conditional_variable_matters_only_where_it_exists():
    space = {"kind": Choice(["on", "off"]), "x": Real(-1, 1, when={"kind": "on"})}
    assert_near(indices(lambda kind, x=0: x, space), [0, 0.5], [0.5, 1], 1e-6)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (line, {"direction": "maximize"}),
        (lambda x: 1e200 * line(x), {}),
        (lambda x: 1e6 + line(x), {}),
        (lambda x: np.sqrt([x[0], x[1], x[1]]), {"residuals": True}),
        (line, {"preset": "adaptive", "polish": True, "x0": [0, 0, 0], "target": 9, "stall": 1}),
    ],
)
def test_no_evaluation_is_spent_on_a_search(function, options):
    calls = []
    table = indices(lambda x: calls.append(x) or function(x), budget=204, **options)
    assert_near(table, shares(1, 4, 0), largest_error=1e-6)
    assert len(calls) == 204


def test_a_command():
    program = {"name": "command", "arguments": ["{python}", "-ISc", "print(2 * {a})"]}
    assert indices(program, {"a": (0, 1)}, 64)["total"] == approx([1])


def test_noise_is_taken_out():
    rng = np.random.default_rng(1)
    table = indices(lambda x: line(x) + rng.normal(0, 0.4), budget=3000)
    assert_near(table, shares(1, 4, 0), largest_error=0.08)  # left in, it adds 0.28 to each total
    with pytest.raises(psokit.ObjectiveError, match="beside its noise"):
        indices(lambda x: rng.normal())


def test_several_objectives_have_rows_for_each():
    table = indices(lambda x: [line(x), x[2]], objectives={"a": "maximize", "b": "minimize"})
    assert table["objective"].tolist() == [*"aaabbb"]
    assert_near(table, [0.2, 0.8, 0, 0, 0, 1])


@pytest.mark.parametrize(
    ("function", "options", "warning", "first"),
    [
        (line, {"constraints": psokit.Constraint(sum, upper=-1)}, "whole ranges", [0.2, 0.8, 0]),
        (lambda x: line(x) if x[2] < 0.97 else 1 / 0, {}, "leave out", [0.2, 0.8, 0]),
        (lambda x: 3.0, {}, "No variable changed", [0, 0, 0]),
    ],
)
def test_it_warns_of_what_limits_the_indices(function, options, warning, first):
    with pytest.warns(UserWarning, match=warning):
        table = indices(function, on_error="skip", **options)
    assert_near(table, first)


def test_it_warns_of_extreme_values():
    with pytest.warns(UserWarning, match="logarithm"):
        indices(lambda x: line(x) ** -6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 50}, "at least 96"),
        ({"space": {"a": Real(0, math.inf, start=(0, 1))}}, "'a' .* open"),
        ({"space": [(1, 1)]}, "fixed"),
        ({"constraints": psokit.Constraint(sum, upper=1, keep_feasible=True)}, "keep_feasible"),
        ({"worker": 2}, "Did you mean 'workers'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(psokit.ConfigError, match=message):
        indices(line, **options)


def test_it_gives_up_early_where_much_of_the_space_has_no_value():
    with pytest.raises(psokit.ObjectiveError, match=r"\d+% of the points have no value") as caught:
        indices(lambda x: x[0] if x[1] < 0.5 else math.nan, budget=10_000)
    assert caught.value.result.nfev < 1000


def test_workers_and_resumes_change_nothing():
    def rough(x):
        return max(x[0], x[1] * x[2])

    def interrupted(x):
        calls.append(x)
        if len(calls) == 77:
            raise KeyboardInterrupt
        return rough(x)

    whole, calls = indices(rough).rows(), []
    with ThreadPoolExecutor(3) as pool:
        assert indices(rough, executor=pool, workers=3, asynchronous=True).rows() == whole
    saved = {"checkpoint": "run.npz", "resume": True, "verify": False}
    with pytest.raises(psokit.Interrupted):
        indices(interrupted, budget=203, **saved)
    indices(interrupted, budget=203, **saved)
    assert indices(interrupted, **saved).rows() == whole and len(calls) <= 401


def test_the_config_of_a_run_works_as_it_is_and_its_folder_is_left_alone(cli):
    write("model.py", "def f(**x): return x['a'] + 2 * x['<b>']")
    config = {"objective": {"name": "python", "function": "model.py:f"}, "checkpoint": "own.npz"}
    config |= {"space": {"a": [0, 1], "<b>": [0, 1]}, "particles": 5, "iterations": 3}
    Path("out").mkdir()
    psokit.run(write("run.json", json.dumps(config)), checkpoint=Path("out", CHECK))
    before = Path("out", CHECK).read_bytes()
    printed = cli("sensitivity", "run.json", "--out", "out").stdout
    assert printed.splitlines()[1].startswith("<b>        0.800 ± 0.001")
    more = "--resume", "--set", "max_evaluations=1100", "--json"
    result = json.loads(cli("sensitivity", "run.json", "--out", "out", *more).stdout)
    assert result["tables"]["sensitivity"]["total"] == approx([0.2, 0.8])
    assert len(lines_in("out/sensitivity/sensitivity.csv")) == 3
    assert Path("out", CHECK).read_bytes() == before and not Path("own.npz").exists()
    cli("report", "out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "Best: " in page and "<td>&lt;b&gt;</td><td>0.800 ± 0.001" in page
    assert "1,100 evaluations" in page and "differs" not in page
