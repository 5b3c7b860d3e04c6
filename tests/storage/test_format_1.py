"""Checkpoints that release 0.1.0 wrote open whole, and go on as it would have."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from released import ASKED, BOX, BROKEN_OFF, FORMAT_1, STUDY, Trail, Valley, summary
from support import drive

import psokit

EXPECTED = json.loads((FORMAT_1 / "expected.json").read_text())
CHECKS = 3  # format 1 cannot show that the code is unchanged
SAVED = {"checkpoint": "run.npz", "resume": True}


def resume(name, objective, **changes):
    shutil.copy(FORMAT_1 / f"{name}.npz", "run.npz")
    return psokit.minimize(objective, BOX, **BROKEN_OFF[name][1] | changes, **SAVED)


def close_to(expected):
    return {key: pytest.approx(value, rel=1e-6) for key, value in expected.items()}


@pytest.mark.parametrize("name", ["script-rule", "mid-relaxation"])
def test_a_run_ends_as_it_would_have_and_repeats_nothing(name):
    objective = Valley()
    result = resume(name, objective)
    assert summary(result) == EXPECTED[name]["whole"]
    assert objective.calls == result.nfev - BROKEN_OFF[name][0] + CHECKS
    assert len(result.history.positions) == len(result.history) * (name == "mid-relaxation")


def test_a_rule_in_a_script_is_known_by_its_name_and_options():
    with pytest.raises(psokit.ConfigError, match="another velocity"):
        resume("script-rule", Valley(), velocity=Trail(pull=1.3))


def test_a_polish_goes_on_from_its_evaluations():
    objective = Valley()
    result = resume("mid-polish", objective)
    # The swarm made 395, and the first gradient is the same under any SciPy.
    assert result.nfev == 500 and objective.calls <= 500 - 395 - 7 + CHECKS
    assert result.fun <= EXPECTED["mid-polish"]["so_far"]
    assert result.config.polish.share == 0.21


def test_a_budget_that_cut_an_iteration_can_be_raised():
    shutil.copy(FORMAT_1 / "budget-cut.npz", "run.npz")
    expected = json.loads((FORMAT_1 / "budget-cut.json").read_text())
    config = expected["config"]
    assert psokit.run(config, **SAVED).to_dict()["history"] == expected["history"]
    longer = psokit.run(config, max_evaluations=3000, **SAVED)
    assert longer.nfev == 3000
    assert longer.fun < expected["fun"]


@pytest.mark.parametrize("how", ["load", "resume"])
def test_an_ask_is_told_after_the_upgrade_with_the_preset_as_it_was_stored(how):
    shutil.copy(FORMAT_1 / "asked.npz", "run.npz")
    optimizer = (
        psokit.Optimizer.load("run.npz")
        if how == "load"
        else psokit.Optimizer(BOX, **ASKED, **SAVED)
    )
    cost = Valley()
    optimizer.tell([cost(x) for x in np.array(EXPECTED["asked"]["points"])])
    result = drive(optimizer, cost)
    assert result.config.polish is None
    assert summary(result) == close_to(EXPECTED["asked"]["whole"])


def test_more_points_can_be_suggested_before_the_stored_ask_is_told():
    optimizer = psokit.Optimizer.load(FORMAT_1 / "asked.npz")
    assert len(optimizer.suggest(20)) == 20


def test_a_report_says_whether_the_run_had_ended(cli):
    for name, has_ended in (("budget-cut", True), ("script-rule", False)):
        Path(name).mkdir()
        shutil.copy(FORMAT_1 / f"{name}.npz", f"{name}/checkpoint.npz")
        assert ("has not ended" not in cli("report", name).stdout) == has_ended


@pytest.mark.parametrize("name", BROKEN_OFF)
def test_a_changed_objective_is_found_out(name):
    with pytest.raises(psokit.ConfigError, match="another objective"):
        resume(name, lambda x: Valley()(x) + 1e-3)


def test_a_study_goes_on_from_its_runs_and_checks_them():
    Path("out").mkdir()
    shutil.copy(FORMAT_1 / "study.sqlite", "out/results.sqlite")
    before = psokit.load_results("out")
    psokit.compare(STUDY | {"seeds": 3}, "out")
    after = psokit.load_results("out")
    assert len(before) == 6 and len(after) == 9
    kept = [run | {"config": None} for run in after if run["seed"] < 3]
    assert kept == [run | {"config": None} for run in before]

    shutil.copy(FORMAT_1 / "study.sqlite", "out/results.sqlite")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("released.total.__code__", (lambda x: 1.0).__code__)
        psokit.compare(STUDY, "out")
    assert [run["fun"] for run in psokit.load_results("out")] == [1] * 6
