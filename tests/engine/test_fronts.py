"""Several objectives, through each way of running."""

import csv
import json
import sys
from pathlib import Path

import moocore
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import drive, write

import psokit
from psokit import Choice, Constraint, Integer, Outcome

SQUARE = [(-4, 4)] * 2
NAMES = ["near", "far"]
MIXED = {"x": (0, 1), "n": Integer(0, 9), "kind": Choice(["a", "b", "c"])}


def two_bowls(x):
    """The front is the line from (0, 0) to (2, 0), on which √near + √far = 2."""
    return x[..., 0] ** 2 + x[..., 1] ** 2, (x[..., 0] - 2) ** 2 + x[..., 1] ** 2


def mixed(x, n, kind):
    if n == 9:
        raise RuntimeError("no mesh")
    values = {"mass": x + abs(n - 4), "grip": x - (kind != "b")}
    return Outcome(values, [0.25 - x], {"double": 2 * x})


MIXED_OPTIONS = {"objectives": {"mass": "minimize", "grip": "maximize"}, "seed": 1}


def solve(objective=two_bowls, budget=400, **options):
    options = {"objectives": NAMES, "max_evaluations": budget, "seed": 1} | options
    options.setdefault("particles", 12)  # with which the model, which is slower, gives way
    return psokit.minimize(objective, SQUARE, **options)


def values(table, names=NAMES):
    return np.column_stack([table[name] for name in names])


def story(result):
    front = [row | {"seconds": 0} for row in result.front.rows()]
    return front, result.fun.tolist(), result.nfev, result.history


def test_the_front_is_every_feasible_trial_that_no_other_dominates():
    def patchy(x):
        near, far = two_bowls(x)
        return near, np.nan if 0.9 < x[0] < 1.1 else far

    result = solve(patchy, 1500, constraints=Constraint(lambda x: x[0], lower=0.3))
    every, is_feasible = values(result.trials), result.trials["feasible"]
    good = every[is_feasible]
    beaten = ((good[:, None] <= good).all(axis=2) & (good[:, None] < good).any(axis=2)).any(axis=0)
    assert set(map(tuple, values(result.front))) == set(map(tuple, good[~beaten]))
    assert np.isnan(every).any() and np.isfinite(values(result.front)).all()
    assert result.front["x0"].min() == approx(0.3, abs=0.02)
    assert np.median(np.sqrt(values(result.front)).sum(axis=1)) == approx(2, abs=0.01)


@pytest.mark.parametrize(
    ("objective", "vectorized"),
    [
        (lambda x: list(two_bowls(x)), False),
        (lambda x: dict(zip(NAMES[::-1], two_bowls(x)[::-1], strict=True)), False),
        (lambda x: Outcome(dict(zip(NAMES, two_bowls(x), strict=True))), False),
        (lambda x: pd.Series(two_bowls(x)[::-1], NAMES[::-1]), False),
        (lambda x: np.column_stack(two_bowls(x)), True),
        (two_bowls, True),
        (lambda x: dict(zip(NAMES, two_bowls(x), strict=True)), True),
        (lambda x: pd.DataFrame(dict(zip(NAMES, two_bowls(x), strict=True)))[NAMES[::-1]], True),
        (lambda x: Outcome(two_bowls(x)), True),
        (lambda x: [Outcome(two_bowls(point)) for point in x], True),
    ],
)
def test_every_way_of_returning_values_gives_the_same_run(objective, vectorized):
    options = {"budget": 60, "preset": "pareto", "particles": 2}  # as many points as objectives
    expected = solve(**options)
    assert values(solve(objective, vectorized=vectorized, **options).trials) == approx(
        values(expected.trials)
    )


def test_the_answer_is_balanced_and_weights_pick_another():
    result = solve(budget=3000)
    assert result.x == approx([1, 0], abs=0.05) and result.fun == approx(two_bowls(result.x))
    assert result.pick([1, 0]).x == approx([0, 0], abs=0.05)
    assert result.pick({"far": 1, "near": 0}).fun[1] == result.front["far"].min()
    assert result.pick([4, 1]).x == approx([2 / 3, 0], abs=0.05)  # where 4 x² = (2 − x)²


def test_the_hypervolume_nears_the_exact_one_and_the_history_holds_it():
    result = solve(budget=3000)
    assert result.hypervolume([4, 4]) == approx(16 - 8 / 3, rel=2e-3)
    history = result.history.hypervolume
    assert (np.diff(history) >= 0).all() and history[0] < history[-1] == result.hypervolume()
    first = values(result.trials)[: result.history.evaluations[0]]
    reference = first.max(axis=0) + 0.1 * np.ptp(first, axis=0)
    assert history[0] == approx(moocore.hypervolume(first, reference))


def test_stall_ends_a_run_whose_front_has_settled():
    result = solve(budget=None, stall=10, iterations=100_000)
    assert "did not improve" in result.message
    assert result.hypervolume([4, 4]) == approx(16 - 8 / 3, rel=5e-3)


@pytest.mark.parametrize("factors", [(2.0**30, 2.0**-30), (-1, 1)])
def test_neither_scale_nor_direction_matters(factors):
    directions = ["minimize" if factor > 0 else "maximize" for factor in factors]
    objectives = dict(zip(NAMES, directions, strict=True))
    scaled = solve(lambda x: np.multiply(two_bowls(x), factors), objectives=objectives)
    assert np.array_equal(values(scaled.front) / factors, values(solve().front))


def test_with_nothing_feasible_it_says_so():
    result = solve(constraints=Constraint(lambda x: x[0], lower=5))
    assert not result.success and "No feasible point" in result.message
    assert len(result.front) == 0 and result.x[0] == 4 and result.hypervolume([9, 9]) == 0
    with pytest.raises(psokit.ConfigError, match="it is empty"):
        result.pick([1, 1])


def test_an_equality_is_met():
    result = solve(budget=6000, constraints=Constraint(lambda x: x[1], equals=1, tolerance=1e-3))
    assert result.front["x1"] == approx(1, abs=1e-3) and np.ptp(result.front["x0"]) > 1.8


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"target": 1}, "target: it is one number"),
        ({"polish": True}, "polish: 'local-search' compares points by one number"),
        ({"restart": "stagnation"}, "restart: 'stagnation' compares"),
        ({"ranking": "penalty"}, "ranking: 'penalty' compares"),
        ({"preset": "differential-evolution", "particles": None}, "compares points by one number"),
        ({"residuals": True}, "a sum of squares is one objective"),
        ({"objectives": 1}, "objectives: give 2 to 20"),
        ({"objectives": ["minimize", "maximize"]}, "these are directions"),
        ({"objectives": {"a": "min", "b": "max"}}, "objectives.a: should be 'minimize'"),
        ({"objectives": None, "preset": "pareto"}, "is for several objectives"),
        ({"objectives": None}, "Give `objectives`"),
        ({"objectives": None, "vectorized": True}, "Give `objectives`"),
        ({"objectives": 3}, "expected 3 values"),
    ],
)
def test_what_needs_one_number_is_refused(options, complaint):
    with pytest.raises(psokit.PsokitError, match=complaint):
        solve(**options)


def test_mixed_variables_failures_workers_and_a_resume():
    options = MIXED_OPTIONS | {"on_error": "skip", "max_evaluations": 1900}
    whole = psokit.minimize(mixed, MIXED, **options)
    assert (whole.x["n"], whole.x["kind"]) == (4, "b") and whole.failures
    assert whole.front["x"].min() >= 0.25 and whole.info == {"double": 2 * whole.x["x"]}
    options |= {"checkpoint": "run.npz", "resume": True, "workers": 2}
    psokit.minimize(mixed, MIXED, callback=lambda result: result.nit == 3, **options)
    assert story(psokit.minimize(mixed, MIXED, **options)) == story(whole)
    with pytest.raises(psokit.ConfigError, match="grip gave"):
        psokit.minimize(
            lambda **x: Outcome([mixed(**x).cost["mass"], 7], [0.25 - x["x"]]), MIXED, **options
        )


def test_on_a_small_budget_a_model_fills_the_front():
    result = solve(budget=80, particles=None, constraints=Constraint(lambda x: x[0], lower=0.5))
    assert result.hypervolume([4, 4]) == approx(417 / 32, rel=0.02)  # by integration
    assert result.front["x0"].min() == approx(0.5, abs=1e-3)


def test_ask_and_tell_make_the_same_run():
    optimizer = psokit.Optimizer(
        SQUARE, objectives=NAMES, max_evaluations=400, seed=1, particles=12
    )
    assert story(drive(optimizer, two_bowls)) == story(solve())


def test_tell_refuses_columns_since_a_square_batch_would_hide_them():
    optimizer = psokit.Optimizer(SQUARE, objectives=NAMES, particles=3)
    with pytest.raises(psokit.ConfigError, match="a row for each point"):
        optimizer.tell(two_bowls(optimizer.ask()))


def test_suggestions_in_any_order_and_asynchronous_workers():
    optimizer = psokit.Optimizer(SQUARE, objectives=NAMES, max_evaluations=780, seed=1)
    while batch := optimizer.suggest(7):
        for each in reversed(batch):
            optimizer.observe(each.id, two_bowls(each.x))
    for result in (optimizer.result(), solve(budget=600, workers=2, asynchronous=True)):
        assert result.hypervolume([4, 4]) == approx(16 - 8 / 3, rel=0.04)


def test_known_points_join_the_front():
    earlier = solve()
    earlier.front.to_csv("front.csv")
    for known in (earlier.trials, "front.csv"):
        later = solve(budget=20, known=known, seed=2)
        assert later.nfev == 20 and later.hypervolume([4, 4]) >= earlier.hypervolume([4, 4])


def test_a_command_prints_several_numbers_and_the_run_has_a_report(cli):
    program = "x = {x}; print(x * x, -(x - 2) ** 2, x - 1.5)"
    objective = {"name": "command", "arguments": [sys.executable, "-S", "-c", program]}
    config = {"objective": objective | {"constraints": 1}, "space": {"x": [0, 4]}}
    config |= {"objectives": {"<b>": "minimize", "far": "maximize"}, "max_evaluations": 30}
    cli("run", write("run.json", json.dumps(config)), "--out", "out")
    with Path("out/front.csv").open(encoding="utf-8-sig") as file:
        rows = [(float(row["x"]), float(row["far"])) for row in csv.DictReader(file)]
    assert rows and all(x <= 1.5 and far == approx(-((x - 2) ** 2)) for x, far in rows)
    cli("report", "out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert f"A front of {len(rows)} points" in page and "<b>" not in page


def test_by_hand(cli):
    write("lab.toml", 'objectives = ["cost", "error"]\nseed = 1\nspace = { x = [0, 1] }')
    header, *lines = cli("suggest", "lab.toml", "--out", "lab", "-n", 3).stdout.splitlines()
    assert header == "id,x,cost,error"
    filled = [line[:-1] + cells for line, cells in zip(lines, ["1,2", "2,1", "0,"], strict=True)]
    said = cli("observe", "lab", write("day.csv", "\n".join([header, *filled]))).stdout
    assert "Recorded 2 results; 1 pending" in said and "The front has 2 points" in said


@pytest.mark.parametrize("count", [2, 3, 5])
def test_the_front_is_drawn(count):
    result = psokit.minimize({"name": "dtlz2", "count": count}, iterations=5, seed=1)
    axes = psokit.plot.front(result)
    drawn = axes.collections[0].get_segments() if count > 3 else axes.collections[0].get_offsets()
    assert len(drawn) == len(result.front) and (axes.name == "3d") == (count == 3)


def test_a_study_compares_by_hypervolume_and_igd_plus():
    problems = [{"objective": {"name": "zdt1", "dimensions": 5}}, {"objective": "two-bar-truss"}]
    study = {"seeds": 6, "max_evaluations": 2000, "problems": problems}
    study["algorithms"] = {"random-search": {}, "pareto": {}}
    comparison = psokit.compare(study, "out", report=False)
    own = [cell for cell in comparison.cells if cell.algorithm == "pareto"]
    assert [cell.measure for cell in own] == ["hypervolume", "IGD+", "hypervolume"]
    assert [cell.verdict for cell in own[:2]] == ["better", "better"]
    runs = psokit.load_results("out")
    again = psokit.run(runs[6]["config"])
    assert runs[6]["hypervolume"] == approx(again.hypervolume([1.1, 1.1]) / 1.21)
    true = np.column_stack((line := np.linspace(0, 1, 1000), 1 - np.sqrt(line)))
    distance = moocore.igd_plus(values(again.front, ["f0", "f1"]), true)
    assert runs[6]["igd_plus"] == approx(distance, rel=0.1)
    psokit.compare(study, "out")
    assert "median hypervolume" in Path("out/report.html").read_text(encoding="utf-8")
    assert [run["seconds"] for run in psokit.load_results("out")] == [r["seconds"] for r in runs]
