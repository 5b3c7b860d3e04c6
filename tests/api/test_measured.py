"""Earlier results as labs and other tools write them down."""

import statistics

import numpy as np
import pandas
import pytest
from support import drive, outcome, write

import psokit
from psokit import Choice, Constraint, Integer, Outcome, Real

LAB = {"heat": (30, 110), "dose": (0.5, 2.5)}


def opened(known, space=LAB, **options):
    options = {"preset": "adaptive", "max_evaluations": 40, "seed": 1} | options
    known = write("known.csv", known) if isinstance(known, str) else known
    return psokit.Optimizer(space, known=known, **options)


def test_a_value_just_outside_is_moved_in_and_one_well_outside_is_named(caplog):
    text = "heat,dose,fun\n110,2.508,2\n30,0.497,9\n70,1.5,40\n70,2.61,1\n200,1,0\n"
    result = opened(text).result()
    assert (result.x, result.fun) == ({"heat": 110, "dose": 2.5}, 2)
    assert result.trials["dose"].tolist() == [2.5, 0.5, 1.5]
    for told in (result.message, caplog.text):
        assert "3 known points, and left out 2 outside the space" in told
        assert "line 5: in dose, 2.61 is outside the bounds, 0.5 to 2.5" in told
        assert "moved 2 rows" in told


@pytest.mark.parametrize(
    ("variable", "cell", "value"),
    [
        (Real(0.001, 1, log=True), "0.00098", 0.001),
        (Real(0.001, 1, log=True), "0.0005", None),
        (Real(0.001, 1, log=True), "0", None),
        (Real(0, 10, step=0.5), "2.508", 2.5),
        (Real(0, 10, step=0.5), "2.7", None),
        (Integer(0, 200), "201", None),
        (Real(0.001, 0.2), "0.000018", None),
        (Real(0, 0.0875), "0.09", 0.0875),
        (Real(0, 1, shape=2), '"[0.5, 1.004]"', [0.5, 1]),
    ],
)
def test_each_kind_of_number_is_judged_to_its_precision(variable, cell, value):
    result = opened(f"a,fun\n{cell},1\n", {"a": variable}).result()
    assert np.array_equal(result.x and result.x["a"], value)
    assert ("left out 1" in result.message) == (value is None)


def test_a_runs_own_points_have_no_error_of_measurement():
    first = psokit.minimize(lambda a: -a, {"a": (0, 1.004)}, max_evaluations=60, seed=1)
    first.trials.to_csv("first.csv")
    result = opened(first.trials, {"a": (0, 1)}).result()
    assert (
        result.fun
        == -result.x["a"]
        == opened(pandas.read_csv("first.csv"), {"a": (0, 1)}).result().fun
    )


def test_with_an_objective_no_value_from_beyond_a_bound_is_the_answer():
    rows = pandas.DataFrame({"a": [0.3, 0.6, 1.002, 1.004, 1.008], "b": [1.0, 2, 3, 4, 5]})
    rows["fun"] = -rows["a"]
    space = {"a": (0, 1), "b": (0, 9)}
    result = psokit.minimize(lambda a, b: -a, space, known=rows, max_evaluations=20, seed=1)
    assert result.fun == -1 and "Only the known positions" not in result.message


def test_shares_that_sum_to_a_little_over_100_are_feasible():
    space = dict.fromkeys("abc", (0, 100))
    text = "a,b,c,fun\n33.4,33.4,33.3,2\n0,66.6,33.3,3\n50.5,50.5,0,1\n20.125,29.875,50,4\n"
    for kept in (False, True):
        whole = Constraint(lambda a, b, c: a + b + c, equals=100, keep_feasible=kept)
        optimizer = opened(text, space, constraints=whole)
        optimizer.add({"a": 12.3, "b": 45.6, "c": 42.2}, 5)
        result = optimizer.result()
        assert result.trials["feasible"].tolist() == [True, True, False, True, True]
        assert [*result.x.values()] == pytest.approx([33.4, 33.4, 33.3], abs=0.05)
        assert result.fun == 2 and result.trials["a"][1] == 0


@pytest.mark.parametrize("digits", [10, 6, 4])
def test_a_rounded_table_holds_its_results_unless_the_objective_has_changed(digits):
    def valley(a, b, lift=3):
        return (a - 1) ** 2 + 100 * (b - a * a) ** 2 + lift

    space, options = {"a": (-2, 2), "b": (-2, 2)}, {"max_evaluations": 30, "known": "rounded.csv"}
    table = psokit.minimize(valley, space, max_evaluations=200, seed=1).trials.to_pandas()
    table[["a", "b", "fun"]].to_csv("rounded.csv", index=False, float_format=f"%.{digits}g")
    same = psokit.minimize(valley, space, seed=2, **options)
    assert "200 known points" in same.message and same.fun_error is None
    changed = psokit.minimize(valley, space, args={"lift": 3.1}, seed=2, **options)
    assert "Only the known positions were used" in changed.message


REPLICATES = {2.0: [0.21, 0.19, 0.2, 0.22, 0.18, 0.2], 7.0: [0.45, 0.52, 0.12, 0.48], 9.0: [0.17]}


def replicates():
    return pandas.DataFrame(
        [(flow, fun) for flow, own in REPLICATES.items() for fun in own], columns=["flow", "fun"]
    )


@pytest.mark.parametrize("options", [{}, {"noisy": True}, {"preset": None}])
def test_replicates_are_pooled_and_no_lucky_row_wins(options):
    optimizer = opened(replicates(), {"flow": (0, 10)}, checkpoint="lab.npz", **options)
    for result in (optimizer.result(), psokit.Optimizer.load("lab.npz").result()):
        assert (result.x, result.fun) == ({"flow": 2}, pytest.approx(0.2))
        assert result.fun_error == pytest.approx(statistics.stdev(REPLICATES[2]) / 6**0.5)
        assert "mean of the 6 results" in result.message
    (point,) = optimizer.suggest()
    optimizer.observe(point.id, -5)  # far beyond the noise
    assert optimizer.result().x == point.x and "one result" in optimizer.result().message


def test_a_repeat_of_the_best_experiment_is_a_replicate():
    optimizer = opened(None, {"flow": (0, 10)})
    first, second = optimizer.suggest(2)
    optimizer.observe(first.id, 1.0)
    optimizer.observe(second.id, 9.0)
    optimizer.add(first.x, 1.4)
    assert optimizer.result().fun == pytest.approx(1.2)
    assert optimizer.result().fun_error == pytest.approx(0.2)


def test_replicates_of_several_objectives_are_pooled():
    rows = replicates().rename(columns={"fun": "loss"}).assign(cost=lambda table: -table["flow"])
    result = opened(rows[:-1], {"flow": (0, 10)}, objectives=["loss", "cost"]).result()
    assert result.front["loss"] == pytest.approx([0.2, statistics.mean(REPLICATES[7])])
    assert result.front["loss_error"].all() and not result.front["cost_error"].any()


def test_without_noise_the_best_row_stands():
    assert opened(replicates(), {"flow": (0, 10)}, noisy=False).result().fun == 0.12


MODELS = {
    "model": Choice(["linear", "trees"]),
    "C": Real(0.01, 100, log=True, when={"model": "linear"}),
    "depth": Integer(2, 20, when={"model": "trees"}),
}
EXPORT = """\
    ,number,value,datetime_start,params_C,params_depth,params_model,state
    0,0,0.19,2024-05-01 10:00:01,2.5,,linear,COMPLETE
    1,1,0.14,2024-05-01 10:00:02,,4.0,trees,COMPLETE
    2,2,0.01,2024-05-01 10:00:03,,9.0,trees,PRUNED
    3,3,,2024-05-01 10:00:04,,7.0,trees,FAIL
    4,4,,2024-05-01 10:00:05,,5.0,trees,RUNNING
    5,5,,,,,,WAITING
    """


def test_optunas_export_needs_no_renaming():
    renamed = EXPORT.replace("params_", "").replace("value", "fun")
    for known in (EXPORT, pandas.read_csv(write("export.csv", EXPORT)), renamed):
        optimizer = opened(known, MODELS)
        result = optimizer.result()
        assert (result.x, result.fun) == ({"model": "trees", "depth": 4}, 0.14)
        assert result.trials["status"].tolist() == ["known", "known", "failed"]
        assert "left out 2 of no use" in result.message and "it was pruned" in result.message
        assert optimizer.suggest()[0].x == {"model": "trees", "depth": 5}


def test_optunas_export_of_several_objectives_and_of_a_dropped_variable():
    text = "number,values_0,values_1,params_a,params_b\n0,1,4,0.5,1\n1,2,3,0.7,2\n"
    options = {"objectives": ["mass", "sag"]}
    assert opened(text, {"a": (0, 1), "b": (0, 3)}, **options).result().front["sag"].tolist() == [
        4,
        3,
    ]
    assert "depend on 'b'" in opened(text, {"a": (0, 1)}, **options).result().message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("model,C,fun\nlinear,1,5\ntrees,,4\n", "line 3: depth is needed, but has no column"),
        ("model,C,depth,fun\nlinear,1,,5\ntrees,,,4\n", "line 3: depth has no value"),
        ("model,C,depth,fun\nlinear,1,,5\ntress,,3,4\n", "line 3: in model, 'tress' is not among"),
    ],
)
def test_a_row_of_no_use_is_named_with_its_cause(text, cause, caplog):
    message = opened(text, MODELS).result().message
    assert "1 known point, and left out 1 of no use" in message
    assert cause in message and cause in caplog.text


def test_columns_and_defaults_map_any_table_from_a_config(cli):
    write(
        "study/log.csv",
        "Log of May\nT (°C);Yield;fun;dose\n°C;%;;mg\n50;71,5;x;\n90;NA;y;2\n70;80,5;z;1\n",
    )
    write(
        "study/lab.toml",
        """
        direction = "maximize"
        max_evaluations = 20
        space = { heat = [30, 110], dose = [0.5, 2.5], length = [0, 3] }
        [known]
        table = "log.csv"
        columns = { fun = "Yield", heat = "T (°C)" }
        defaults = { length = 1.0, dose = 0.5 }
        """,
    )
    assert "90.0,2.0,1.0" in cli("suggest", "study/lab.toml", "--out", "lab").stdout
    rows = pandas.read_csv("lab/trials.csv")[["heat", "dose", "length", "fun"]]
    assert rows.to_numpy().tolist() == [[50, 0.5, 1, 71.5], [70, 1, 1, 80.5]]
    cli("suggest", "study/lab.toml", "--out", "lab")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"fun": "yeild"}}, "no column 'yeild'"),
        ({"columns": {"haet": "yield"}}, "columns.haet: .*Did you mean 'heat'"),
        ({"defaults": {"dos": 1}}, "defaults.dos: .*Did you mean 'dose'"),
        ({"colums": {}}, "Did you mean 'columns'"),
    ],
)
def test_a_wrong_mapping_is_refused(options, message):
    table = pandas.DataFrame({"heat": [50.0], "dose": [1.0], "yield": [3.0]})
    with pytest.raises(psokit.ConfigError, match=message):
        opened({"table": table} | options)


@pytest.mark.parametrize("source", ["table", "trials.csv", "few.csv", "run.npz"])
@pytest.mark.parametrize("is_limited", [False, True])
def test_named_outputs_and_constraints_come_back_from_any_table(source, is_limited):
    def amplifier(a, b):
        return Outcome(a + b, {} if is_limited else {"gain": 16 - a * b}, {"area": a * b})

    options = {"space": {"a": (0, 10), "b": (0, 10)}, "max_evaluations": 50, "seed": 1}
    options["constraints"] = [Constraint(output="area", lower=16)] * is_limited
    first = psokit.minimize(amplifier, checkpoint="run.npz", **options)
    first.trials.to_csv("trials.csv")
    first.trials.to_pandas()[["a", "b", "fun", *first.constraints]].to_csv("few.csv", index=False)
    second = psokit.minimize(
        amplifier, known=first.trials if source == "table" else source, **options
    )
    assert "50 known points" in second.message and second.feasible and second.fun <= first.fun
    assert (second.trials["feasible"][:50] == first.trials["feasible"]).all()


@pytest.mark.parametrize("options", [{}, {"preset": "canonical"}, {"preset": None}])
def test_a_corrected_result_leaves_no_trace(options):
    def cost(heat, dose):
        return (heat - 80) ** 2 / 100 + (dose - 1) ** 2

    optimizer = opened(None, checkpoint="lab.npz", max_evaluations=120, **options)
    *done, wrong, waiting = optimizer.suggest(8)
    for point in done:
        optimizer.observe(point.id, cost(**point.x))
    optimizer.observe(wrong.id, -50)
    optimizer.correct(wrong.id, cost(**wrong.x))
    result = optimizer.result()
    assert result.nfev == 7 and result.fun == min(cost(**p.x) for p in (*done, wrong))
    assert result.history.fun.min() == result.fun
    optimizer.observe(waiting.id, cost(**waiting.x))
    resumed = drive(psokit.Optimizer.load("lab.npz"), cost)
    assert outcome(resumed) == outcome(drive(optimizer, cost))
    assert resumed.nfev == 120 and resumed.fun == cost(**resumed.x) < result.fun
    with pytest.raises(psokit.ConfigError, match="no point 999 with a result"):
        optimizer.correct(999, 1)


def test_a_sheet_takes_outputs_and_corrections(cli):
    write(
        "lab.toml",
        """
        preset = "adaptive"
        max_evaluations = 20
        space = { heat = [30, 110], dose = [0.5, 2.5] }
        constraints = [{ output = "purity", lower = 95 }]
        """,
    )
    assert cli("suggest", "lab.toml", "--out", "lab", "-n", 2).stdout.startswith(
        "id,heat,dose,fun,purity"
    )
    sheet = "id,heat,dose,fun,purity\n0,,,1,90\n1,,,{},99\n,100,2.508,{},97\n"
    assert "best is 0.4," in cli("observe", "lab", write("a.csv", sheet.format(0.4, 0.5))).stdout
    write("a.csv", sheet.format(4.0, 5.0))
    assert (
        "with 0.4, 99.0. To replace that, give --correct"
        in cli("observe", "lab", "a.csv", code=2).stderr
    )
    assert "give the row the id 6" in cli("observe", "lab", "a.csv", "--correct", code=2).stderr
    write("a.csv", sheet.format(4.0, 5.0).replace("\n,100", "\n6,100"))
    said = cli("observe", "lab", "a.csv", "--correct").stdout
    assert "Corrected the point 6, which had 0.5, 97.0." in said and "best is 4.0," in said
    assert pandas.read_csv("lab/trials.csv")["fun"].tolist() == [1, 4, 5]
    write("a.csv", "id,heat,dose,fun,purity\n,100,25.08,3,97\n")
    assert "in dose, 25.08 is outside the bounds" in cli("observe", "lab", "a.csv", code=2).stderr
