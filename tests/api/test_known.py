"""Starting from earlier evaluations."""

from pathlib import Path

import numpy as np
import pandas
import pytest
from support import outcome, write

import psokit
from psokit import Choice, Constraint, Integer, Real

SPACE = {
    "x": (0, 4),
    "rate": Real(1e-3, 9, log=True),
    "k": Integer(0, 5),
    "kind": Choice(["=a", "b"]),
}
CLEAN = "x,rate,k,kind,fun\n1.5,0.25,2,b,15.5\n3.25,1.0,0,=a,3.0625\n9.0,1.0,0,b,-7\n2.5,0.5,1,b,\n"


class Counting:
    def __init__(self, centre=5):
        self.calls, self.centre = [], centre

    def __call__(self, x, rate, k, kind):
        self.calls.append((x, rate, k, kind))
        return (x - self.centre) ** 2 + (rate < 0.3) * 0.25 + k + (kind == "b")


def run(known, objective=None, space=SPACE, **options):
    options = {"preset": "adaptive", "max_evaluations": 30, "seed": 1} | options
    return psokit.minimize(objective or Counting(), space, known=known, **options)


@pytest.mark.parametrize(
    "preset", ["canonical", "adaptive", "clpso", "cso", "cma-es", "random-search"]
)
def test_any_preset_starts_from_a_table_after_a_bound_is_moved(preset):
    first, objective = run(None, max_evaluations=300), Counting()
    result = run(first.trials, objective, SPACE | {"x": (1, 9)}, preset=preset, max_evaluations=600)
    old = {tuple(row[name] for name in SPACE) for row in first.trials.rows()}
    assert result.nfev == 600 == len(objective.calls) - 1  # one call checks the best
    assert not old & set(objective.calls[1:])
    assert result.history.fun[0] <= first.fun and result.fun < first.fun
    known = result.trials["status"] == "known"
    assert known.sum() == (first.trials["x"] >= 1).sum() and (~known).sum() == 600
    assert outcome(psokit.run(result.config)) == outcome(result)


def test_known_points_are_a_head_start():
    def sphere(x):
        return ((x - 1) ** 2).sum()

    options = {"objective": sphere, "space": [(-5, 5)] * 6, "preset": "adaptive", "seed": 1}
    first = psokit.minimize(**options, max_evaluations=150, polish=False)
    warm, cold = (
        psokit.minimize(**options, iterations=9, polish=False, known=k)
        for k in (first.trials, None)
    )
    assert warm.fun <= first.fun and warm.fun < cold.fun


def test_points_outside_are_never_the_result_and_those_with_no_cost_come_first():
    objective = Counting()
    result = run(write("known.csv", CLEAN), objective, max_evaluations=1)
    assert objective.calls == [(3.25, 1, 0, "=a"), (2.5, 0.5, 1, "b")]
    assert (result.fun, result.nfev) == (3.0625, 1)
    assert "2 known points, and left out 1 outside the space" in result.message


def test_if_the_objective_has_changed_only_the_positions_are_used():
    objective = Counting(centre=0)
    result = run(write("known.csv", CLEAN), objective)
    assert result.fun == Counting(0)(**result.x) and "known" not in result.trials["status"]
    assert "gave 3.0625, and now gives 10.5625" in result.message
    assert result.trials["x"].tolist().count(3.25) >= 1


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").upper(),
        "Results of May\n\n" + CLEAN.replace(",", " , ").replace("\n9", "\n,,,,\n\n9"),
        CLEAN.replace("=a", "'=a").replace("3.25", '"3,25"').replace(",2,", ",2.0,"),
        'Fun,who,Kind,K,Rate,X\n15.5,,b,2,.25,1.5\n3.0625,"a\nb",=a,0,1,325e-2\n-7,,b,0,1,9\n,,b,1,.5,2.5',
    ],
)
def test_a_sheet_as_people_save_it_reads_as_a_clean_one(text):
    Path("saved.csv").write_bytes(text.encode())
    saved, clean = run("saved.csv"), run(write("clean.csv", CLEAN))
    assert outcome(saved) == outcome(clean) == outcome(run(pandas.read_csv("clean.csv")))
    assert saved.trials["fun"][:2].tolist() == [15.5, 3.0625]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("rate", "speed"), "no column 'rate'. It has: x, speed"),
        (CLEAN.replace("fun", "cost"), "no column 'fun'"),
        (CLEAN.replace("15.5", "15,5"), "line 2: it has more cells than the header"),
        (CLEAN.replace("15.5", '"1,550"'), "line 2: fun is '1,550', which may have"),
        (CLEAN.replace(",", ";").replace(".", ",").replace("15,5", "1.550"), "may have a decimal"),
        (CLEAN.replace("0.25", "25%"), "line 2: rate is '25%', which is not a plain number"),
        (CLEAN.replace("1.5,", ","), "line 2: x is empty"),
        (CLEAN.replace("fun", "fun,X,x"), "2 columns called 'x'"),
        (CLEAN.encode("utf-16"), "save it as CSV in UTF-8"),
        ("", "has no header"),
    ],
)
def test_a_sheet_that_cannot_be_read_for_sure_is_refused_with_the_cause(text, message):
    Path("known.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(psokit.ConfigError, match=f"^known: .*{message}"):
        run("known.csv")


@pytest.mark.parametrize("source", ["run.npz", "trials.csv"])
def test_constraints_are_read_or_worked_out_and_a_new_limit_holds(source):
    def simulate(x):
        return psokit.Outcome((x - 5) ** 2, [x - 3.5]) if x > 0.5 else 1 / 0

    def solve(**options):
        options = {
            "on_error": "skip",
            "preset": "adaptive",
            "max_evaluations": 60,
            "seed": 1,
        } | options
        return psokit.minimize(simulate, {"x": (0, 4)}, **options)

    solve(checkpoint="run.npz").trials.to_csv("trials.csv")
    twice = Constraint(lambda x: 2 * x, upper=6)
    options = {"known": source, "constraints": twice, "checkpoint": "next.npz", "resume": True}
    result = solve(max_evaluations=1, **options)
    assert "began with 60 known points" in result.message
    assert result.feasible and 2 < result.x["x"] <= 3
    Path(source).unlink()  # a resume has all that it needs
    assert len(solve(workers=2, **options).trials) == 120


def test_a_run_that_kept_no_table_still_gives_its_best():
    first = run(None, keep_trials=False, checkpoint="run.npz")
    assert run("run.npz", max_evaluations=1).fun == first.fun


def test_an_optimizer_takes_known_points_and_choices_that_are_objects():
    space = {"f": Choice([np.sin, np.cos, (1, 2), None]), "x": (0, 1)}
    first = psokit.maximize(lambda f, x: x + (f is np.cos), space, max_evaluations=50, seed=1)
    first.trials.to_csv("trials.csv")
    for known in (first.trials, first.trials.to_pandas(), "trials.csv"):
        result = psokit.Optimizer(space, known=known, direction="maximize").result()
        assert (result.x, result.nfev, len(result.trials)) == (first.x, 0, 50)
