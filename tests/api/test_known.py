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
    assert result.nfev == 600 == len(objective.calls)
    assert objective.calls[0] in old and not old & set(objective.calls[1:])  # that one is a check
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
    result = run(write("known.csv", CLEAN), objective, max_evaluations=2)
    assert objective.calls == [(3.25, 1, 0, "=a"), (2.5, 0.5, 1, "b")]
    assert (result.fun, result.nfev) == (3.0625, 2)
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
        (CLEAN.replace(",", "\t").replace(".", ",").replace("15,5", "1.550"), "may have a dec"),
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


def test_an_optimizer_works_out_the_constraints_and_takes_no_variable_for_one():
    known = pandas.DataFrame({"a": [0.5], "limit": [0.5], "fun": [1.0]})
    for name in ("limit", "a"):
        limit = Constraint(lambda a: a + 50, upper=1, name=name)
        optimizer = psokit.Optimizer({"a": (0, 1)}, constraints=limit, known=known)
        assert optimizer.result().constraints == {name: 50.5}
    options = {"constraints": limit, "known": known, "verify": False, "max_evaluations": 1}
    assert not psokit.minimize(lambda a: a, {"a": (0, 1)}, **options).feasible


@pytest.mark.parametrize("from_file", [False, True])
def test_a_failed_point_keeps_its_cause_and_may_be_tried_again(from_file):
    options = {"space": {"k": Integer(0, 9)}, "noisy": False, "on_error": "skip", "seed": 1}

    def cost(k):
        return abs(k - 3) + 0 / (k - 3 or Path("licence").exists())

    first = psokit.minimize(cost, **options).trials
    first.to_csv("first.csv")
    Path("licence").touch()
    mended = psokit.minimize(cost, known="first.csv" if from_file else first, **options)
    assert (mended.x, mended.nfev) == ({"k": 3}, 2)  # the other one checks the best
    failed = mended.trials["cause"][mended.trials["status"] == "failed"]
    assert failed.tolist() == ["ZeroDivisionError: division by zero"]


@pytest.mark.parametrize("from_file", [False, True])
def test_a_known_point_that_meets_the_target_is_the_answer_with_its_outputs(from_file):
    def cost(x):
        return psokit.Outcome(x, info={"twice": 2 * x})

    first = psokit.minimize(cost, {"x": (0, 1)}, max_evaluations=20, seed=1)
    first.trials.to_csv("first.csv")
    options = {"known": "first.csv" if from_file else first.trials, "verify": from_file}
    for _ in range(2):
        second = psokit.minimize(
            cost, {"x": (0, 1)}, target=0.5, checkpoint="run.npz", resume=True, **options
        )
        assert (
            second.success
            and second.nfev == 3 * from_file
            and second.info == {"twice": 2 * first.fun}
        )


def test_a_table_that_covers_the_space_ends_any_preset():
    options = {"objective": lambda k: abs(k - 3), "space": {"k": Integer(0, 9)}}
    result = psokit.minimize(**options, known=psokit.minimize(**options, noisy=False).trials)
    assert result.success and (result.nfev, result.fun) == (1, 0)  # it checks the best


def test_a_resume_does_not_pass_over_other_known_points():
    saved = {"checkpoint": "run.npz", "resume": True}
    first = run(write("known.csv", CLEAN), **saved)
    assert outcome(run(write("known.csv", CLEAN.replace(",", ";")), **saved)) == outcome(first)
    with pytest.raises(psokit.ConfigError, match="another table of known points"):
        run(write("known.csv", f"{CLEAN}4.0,1.0,0,=a,1\n"), **saved)


@pytest.mark.parametrize("unit", [1, 1e-9])
@pytest.mark.parametrize("seed", range(3))
def test_points_that_meet_an_equality_leave_its_tolerance_as_it_is(unit, seed):
    def cost(x):
        return float(((x - [0.5, 0.1, 0.2]) ** 2).sum())  # the least on the plane is 0.04 / 3

    plane = Constraint(lambda x: unit * (x.sum() - 1), equals=0)
    options = {"space": [(0, 1)] * 3, "constraints": plane, "seed": seed}
    first = psokit.minimize(cost, particles=20, **options)
    second = psokit.minimize(cost, known=first.trials, max_evaluations=100, **options)
    assert first.feasible and second.feasible and second.fun <= first.fun

    start = np.array([0.7, 0.2, 0.1])  # which sum to 0.9999999999999999
    optimizer = psokit.Optimizer(preset="adaptive", max_evaluations=600, **options)
    optimizer.add(start, cost(start))
    assert optimizer.result().feasible
    while not optimizer.done:
        optimizer.tell(map(cost, optimizer.ask()))
    from_x0 = psokit.minimize(
        cost, searcher="local-search", x0=start, max_evaluations=100, **options
    )
    for result in (second, optimizer.result(), from_x0):
        assert result.feasible and result.fun == pytest.approx(0.04 / 3, rel=1e-3)
        misses = np.abs(sum(result.trials[f"x{index}"] for index in range(3)) - 1)
        assert result.trials["feasible"][misses < 1e-7].all()
        assert not result.trials["feasible"][misses > 1e-5].any()
