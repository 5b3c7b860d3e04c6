"""Files that release 0.2.0 wrote open whole, whichever searches their runs combined."""

import json
import shutil
from pathlib import Path

import pytest
from released_0_2 import BOX, FORMAT_2, STACKS, STUDY, Counted, cost, summary, whole_run
from support import drive

import psokit

EXPECTED = json.loads((FORMAT_2 / "expected.json").read_text())
SAVED = {"checkpoint": "run.npz", "resume": True}
# The others use matrix products or SciPy, which round as the machine does.
ARITHMETIC = ["swarm", "swarm-equality", "swarm-restarts", "searcher"]


def load(name, ending=""):
    *_, options = STACKS[name]
    return psokit.Optimizer.load(
        FORMAT_2 / f"{name}{ending}.npz", constraints=options.get("constraints", ()), verify=False
    )


def resume(name):
    shutil.copy(FORMAT_2 / f"{name}.npz", "run.npz")
    return whole_run(name, calls=STACKS[name][0], **SAVED | {"verify": False})


@pytest.mark.parametrize("name", ARITHMETIC)
def test_a_golden_run_keeps_its_bits_and_its_checkpoint_ends_as_it_does(name):
    assert summary(whole_run(name)) == summary(resume(name)) == EXPECTED[name]["whole"]


@pytest.mark.parametrize("name", ["cache", "known"])
def test_a_combined_run_keeps_its_bits_and_its_checkpoint_begins_anew_with_no_repeat(name):
    assert summary(whole_run(name)) == EXPECTED[name]["whole"]
    result = resume(name)
    points = [(row["x0"], row["x1"], row["x2"]) for row in result.trials.rows()]
    assert "began anew" in result.message
    assert name == "known" or len(set(points)) == len(points)


@pytest.mark.parametrize("name", STACKS)
def test_a_checkpoint_has_all_its_evaluations_and_goes_on_to_its_budget(name):
    before, so_far = load(name).result(), EXPECTED[name]["so_far"]
    assert summary(before) | {"nit": None} == so_far | {"nit": None}
    after = resume(name)
    assert after.nfev == EXPECTED[name]["whole"]["nfev"]
    earlier = {row["id"]: row["x0"] for row in before.trials.rows()}
    assert earlier.items() <= {row["id"]: row["x0"] for row in after.trials.rows()}.items()
    if STACKS[name][2]:
        assert abs(after.fun - cost(after.x)) < 4 * after.fun_error
    elif not after.config.objectives:
        assert (after.violation, after.fun) <= (before.violation, before.fun)


@pytest.mark.parametrize("name", STACKS)
def test_pending_suggestions_keep_their_ids_and_can_be_observed(name):
    optimizer, (calls, function, is_noisy, _, options) = load(name, "-pending"), STACKS[name]
    assert summary(optimizer.result()) == EXPECTED[name]["observed"]
    pending = optimizer.pending
    assert [[each.id, list(each.x)] for each in pending] == EXPECTED[name]["pending"]
    objective = Counted(function, is_noisy, calls)
    for each in reversed(pending):
        optimizer.observe(each.id, objective(each.x))
    result = drive(optimizer, objective)
    assert result.nfev == options["max_evaluations"]
    assert {each.id for each in pending} <= set(result.trials["id"].tolist())


def test_the_journal_of_a_killed_run_is_read():
    shutil.copy(FORMAT_2 / "killed.npz", "run.npz")
    shutil.copy(FORMAT_2 / "killed.npz.journal", "run.npz.journal")
    objective = Counted(cost, False)
    result = psokit.minimize(objective, BOX, verify=False, **STACKS["swarm"][-1], **SAVED)
    assert summary(result) == EXPECTED["swarm"]["whole"]
    assert objective.calls == result.nfev - 13


def test_a_study_keeps_its_runs():
    Path("out").mkdir()
    shutil.copy(FORMAT_2 / "study.sqlite", "out/results.sqlite")
    before = psokit.load_results("out")
    psokit.compare(STUDY | {"seeds": 3}, "out")
    after = psokit.load_results("out")
    assert len(before) == 8 and len(after) == 12
    assert [run for run in after if run["seed"] < 3] == before


@pytest.mark.parametrize(
    ("damage", "lost"),
    [
        (lambda text: text + b"\x00\xff\xfe", 0),
        (lambda text: b"\x00" * 9 + text.replace(b"\n", b"\r\n\xff"), 0),
        (lambda text: text.replace(b'"ids": [4]', b'"ids\xff [4]'), 1),
        (lambda text: text.replace(b'"ids": [11]', b'"idz": [11]'), 1),
    ],
)
def test_stray_bytes_in_a_journal_cost_only_the_lines_that_they_hit(damage, lost):
    shutil.copy(FORMAT_2 / "killed.npz", "run.npz")
    Path("run.npz.journal").write_bytes(damage((FORMAT_2 / "killed.npz.journal").read_bytes()))
    objective = Counted(cost, False)
    result = psokit.minimize(objective, BOX, verify=False, **STACKS["swarm"][-1], **SAVED)
    assert objective.calls == result.nfev - 13 + lost
    assert ("1 damaged line of run.npz.journal" in result.message) == bool(lost)
