"""`SwarmSampler`, through Optuna's own interface."""

import math
import pickle
import subprocess
import sys
import time

import numpy as np
import pytest

import psokit

optuna = pytest.importorskip("optuna", "5.0")

from optuna.testing import pytest_samplers  # noqa: E402

from psokit.integrations.optuna import SwarmSampler  # noqa: E402

optuna.logging.set_verbosity(optuna.logging.ERROR)
pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


class TestOptunasOwnCases(
    pytest_samplers.BasicSamplerTestCase,
    pytest_samplers.RelativeSamplerTestCase,
    pytest_samplers.MultiObjectiveSamplerTestCase,
):
    @pytest.fixture
    def sampler(self):
        return lambda: SwarmSampler(seed=1)


def run(objective, trials, sampler=None, n_jobs=1, **options):
    study = optuna.create_study(sampler=sampler or SwarmSampler(seed=1), **options)
    study.optimize(objective, n_trials=trials, n_jobs=n_jobs, catch=ZeroDivisionError)
    return study


def points(study):
    return [tuple(trial.params.items()) for trial in study.trials]


def bowl(trial):
    """A random point is within 1e-3 of its least value once in 30,000 draws."""
    return (trial.suggest_float("x", -5, 5) - 1) ** 2 + (trial.suggest_float("y", -5, 5) + 2) ** 2


def grid(trial):
    return abs(trial.suggest_int("i", 0, 5) - 2) + ord(trial.suggest_categorical("c", [*"abcde"]))


def test_every_distribution():
    def objective(trial):
        choice = trial.suggest_categorical("choice", [None, True, math.nan, "a"])
        return (
            (choice is None or choice == choice)
            + (math.log10(trial.suggest_float("log", 1e-8, 1, log=True)) + 6) ** 2 / 10
            + (trial.suggest_float("step", -1, 1, step=0.25) - 0.75) ** 2
            + (trial.suggest_int("odd", 1, 11, step=2) - 9) ** 2 / 30
            + math.log(trial.suggest_int("count", 1, 1000, log=True) / 20) ** 2 / 10
            + math.log(trial.suggest_categorical("size", [16, 32, 64, 128]) / 32) ** 2
            + trial.suggest_float("single", 3, 3)
        )

    study = run(objective, 70)
    best = study.best_params
    assert math.isnan(best["choice"]) and study.best_value < 3.05
    assert (best["step"], best["odd"], best["size"]) == (0.75, 9, 32)
    for trial in study.trials:
        assert trial.params["step"] % 0.25 == 0 and type(trial.params["count"]) is int


def test_integers_beyond_a_floats_precision():
    study = run(lambda trial: abs(trial.suggest_int("n", 0, 2**63 - 1) / 2**63 - 0.3), 25)
    assert study.best_value < 2e-3


def test_nested_branches_are_each_tried_once():
    def objective(trial):
        if trial.suggest_categorical("model", ["tree", "net"]) == "tree":
            return trial.suggest_int("depth", 1, 6)
        layers = trial.suggest_int("layers", 1, 3, log=True)
        return sum(trial.suggest_int(f"units{index}", 1, 3) for index in range(layers)) - 2 * layers

    study = run(objective, 48)  # there are 6 + 3 + 9 + 27 points, and the first are drawn blindly
    assert len(set(points(study))) == 45 and study.best_value == -3


def test_a_range_that_depends_on_another_parameter():
    def objective(trial):
        x = trial.suggest_float("x", 1, 10)
        y = trial.suggest_float("y", 0, x)
        assert 0 <= y <= x
        return (x - 7) ** 2 + (y - 2) ** 2

    assert np.median([trial.value for trial in run(objective, 60).trials[40:]]) < 0.5


@pytest.mark.parametrize(
    ("low", "high", "best"), [(2, 3, 2), (-50, 50, 1), (20, 30, 20), (4, 4, 4)]
)
def test_a_range_that_is_changed(low, high, best):
    def objective(trial):
        x, y = trial.suggest_float("x", low, high), trial.suggest_float("y", -5, 5)
        return (x - 1) ** 2 + (y + 2) ** 2

    study = run(bowl, 12)
    study.optimize(objective, n_trials=25)
    later = study.trials[12:]
    assert all(low <= trial.params["x"] <= high for trial in later)
    assert min(trial.value for trial in later) < (best - 1) ** 2 + 0.3


def test_maximize_and_the_seed():
    study = run(lambda trial: -bowl(trial), 30, direction="maximize")
    assert study.best_value > -1e-3
    assert points(study) == points(run(bowl, 30))
    assert points(study)[:12] != points(run(bowl, 12, SwarmSampler(seed=2)))
    unseeded = SwarmSampler()
    assert points(run(bowl, 3, unseeded)) != points(run(bowl, 3, unseeded))


def test_several_objectives_under_a_constraint():
    def objective(trial):
        x, y = trial.suggest_float("x", -5, 5), trial.suggest_float("y", -5, 5)
        trial.set_constraint("x", 0.5 - x)
        return x**2 + y**2, -((x - 2) ** 2) - y**2

    front = run(objective, 45, directions=["minimize", "maximize"]).best_trials
    near = [t.params["x"] for t in front if abs(t.params["y"]) < 0.1]
    assert len(near) >= 12 and 0.5 <= min(near) < 0.7 and max(near) > 1.8


@pytest.mark.parametrize("by_function", [False, True])
def test_constraints(by_function):
    def objective(trial):
        value = bowl(trial)
        if not by_function:
            trial.set_constraint("sum", 1 - sum(trial.params.values()))
        return value

    limit = (lambda trial: [1 - sum(trial.params.values())]) if by_function else None
    best = run(objective, 30, SwarmSampler(seed=1, constraints_func=limit)).best_trial
    assert sum(best.params.values()) >= 1 and best.value == pytest.approx(2, abs=1e-3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("bad", ["raises", "pruned", math.nan, math.inf])
def test_it_keeps_away_from_failures(bad):
    def objective(trial):
        value = bowl(trial)
        if trial.number < 3 or trial.params["x"] < 0:
            if bad == "pruned":
                raise optuna.TrialPruned
            return 1 / 0 if bad == "raises" else bad
        return value

    study = run(objective, 40)
    assert study.best_value < 1e-2
    assert sum(trial.params["x"] < 0 for trial in study.trials[15:]) <= 6


def test_an_interrupted_trial_does_not_rule_out_its_point():
    def objective(trial):
        value = (trial.suggest_int("a", 0, 9) - 3) ** 2 + (trial.suggest_int("b", 0, 9) - 6) ** 2
        if value == 0 and not trial.study.user_attrs:
            trial.study.set_user_attr("was_interrupted", True)
            raise KeyboardInterrupt
        return value

    study = optuna.create_study(sampler=SwarmSampler(seed=1))
    with pytest.raises(KeyboardInterrupt):
        study.optimize(objective, n_trials=100)
    study.optimize(objective, n_trials=10)
    assert study.best_value == 0


def test_the_failures_of_a_bug_that_is_mended_are_forgotten():
    study = run(lambda trial: bowl(trial) / (trial.number >= 30), 60)
    assert study.best_value < 1e-3


def test_pruned_trials_guide_it_although_their_values_are_of_another_scale():
    """Only two trials ever finish, so all that leads to the optimum is in the pruned ones."""

    def objective(trial):
        trial.report((value := bowl(trial)) / 100 - 7, 0)
        if trial.number > 1:
            raise optuna.TrialPruned
        return value

    study = optuna.create_study(sampler=SwarmSampler(seed=1))
    study.enqueue_trial({"x": 1.5, "y": -2})
    study.enqueue_trial({"x": 1, "y": -1})
    study.optimize(objective, n_trials=40)
    assert np.median([bowl(optuna.trial.FixedTrial(t.params)) for t in study.trials[20:]]) < 4


def test_hyperband_does_not_hide_trials_from_it():
    def objective(trial):
        value = bowl(trial)
        for step in range(9):
            trial.report(value + 1 / (1 + step), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return value

    pruner = optuna.pruners.HyperbandPruner(max_resource=9)
    assert run(objective, 40, pruner=pruner, study_name="brackets").best_value < 1e-2


@pytest.mark.filterwarnings("ignore:Fixed parameter")
def test_enqueued_and_added_trials():
    def needle(trial):
        return -math.exp(-bowl(trial) * 30)

    study = run(needle, 3)
    ranges = study.trials[0].distributions
    added = {"x": 1.15, "y": -2.1}
    value = needle(optuna.trial.FixedTrial(added))
    study.add_trial(optuna.create_trial(params=added, distributions=ranges, value=value))
    for params in ({"x": 99.0, "y": 0.0}, {"x": 4.0}, {"x": 0.85, "y": -2.1}, {"x": 1, "y": -1.8}):
        study.enqueue_trial(params)
    study.optimize(needle, n_trials=50)
    assert [trial.params["x"] for trial in study.trials[4:6]] == [99, 4]
    assert study.best_value < -0.9


def test_within_a_partial_fixed_sampler():
    study = run(lambda trial: bowl(trial) + math.prod(trial.params.values()), 15)
    study.sampler = optuna.samplers.PartialFixedSampler({"y": 4.0}, study.sampler)
    study.optimize(lambda trial: bowl(trial) + math.prod(trial.params.values()), n_trials=20)
    best = min(study.trials[15:], key=lambda trial: trial.value)
    assert best.params == pytest.approx({"x": -1, "y": 4}, abs=1e-2)


def test_ask_and_tell_out_of_order():
    study, rng, waiting = run(bowl, 1), np.random.default_rng(0), []
    for _ in range(50):
        trial = study.ask()
        waiting.append((trial, bowl(trial)))
        if len(waiting) > 5:
            study.tell(*waiting.pop(rng.integers(len(waiting))))
    assert study.best_value < 1e-2 and len(set(points(study))) == 51


def test_threads_repeat_no_point_until_all_are_tried():
    def slow(trial):
        value = grid(trial)
        time.sleep(0.002)
        return value

    study = run(grid, 1)
    study.optimize(slow, n_trials=29, n_jobs=4)
    assert len(set(points(study))) == 30
    study.optimize(grid, n_trials=10)
    assert all(trial.value is not None for trial in study.trials)


def test_it_avoids_the_running_trials_of_another_sampler():
    storage = optuna.storages.InMemoryStorage()
    first = run(grid, 1, storage=storage, study_name="shared")
    second = optuna.load_study(study_name="shared", storage=storage, sampler=SwarmSampler(seed=1))
    for _ in range(12):
        grid(first.ask()), grid(second.ask())
    assert len(set(points(first))) == 25


WORKER = """
import optuna, psokit, sys
assert "psokit.integrations.optuna" not in sys.modules
from psokit.integrations.optuna import SwarmSampler
storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend("log"))
study = optuna.load_study(study_name="kept", storage=storage, sampler=SwarmSampler(seed=1))
study.optimize(
    lambda t: (t.suggest_float("x", -5, 5) - 1) ** 2 + (t.suggest_float("y", -5, 5) + 2) ** 2, 9
)
"""


def test_processes_with_one_seed_go_on_from_the_history():
    """Nine trials are too few for either to have learned anything by itself."""
    storage = optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend("log"))
    study = run(bowl, 10, storage=storage, study_name="kept")
    assert study.best_value > 0.1
    command = [sys.executable, "-c", WORKER]
    workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
    assert [worker.wait() for worker in workers] == [0, 0]
    assert len(set(points(study))) == 28 and study.best_value < 1e-3
    assert not any(trial.system_attrs for trial in study.trials)


def test_one_sampler_for_two_studies_and_a_pickled_one():
    sampler = SwarmSampler(seed=1)
    studies = [optuna.create_study(sampler=sampler, study_name="same") for _ in range(2)]
    for _ in range(15):
        studies[0].optimize(bowl, n_trials=1)
        studies[1].optimize(grid, n_trials=1)
    assert points(studies[0]) == points(run(bowl, 15))
    copy = pickle.loads(pickle.dumps(studies[0]))
    copy.optimize(bowl, n_trials=15)
    assert copy.best_value < 1e-3 and len(set(points(copy))) == 30


def test_a_study_that_is_deleted_and_made_again():
    sampler, storage = SwarmSampler(seed=1), optuna.storages.RDBStorage("sqlite://")
    first = points(run(bowl, 3, sampler, storage=storage, study_name="again"))
    optuna.delete_study(study_name="again", storage=storage)
    assert points(run(bowl, 3, sampler, storage=storage, study_name="again")) == first


def test_noise_costs_no_repeats():
    rng = np.random.default_rng(0)
    study = run(lambda trial: bowl(trial) + rng.normal(0, 0.1), 40)
    assert len(set(points(study))) == 40
    assert bowl(optuna.trial.FixedTrial(study.best_params)) < 0.2


def test_options_choose_the_algorithm_and_a_spent_budget_is_no_end():
    random = run(bowl, 30, SwarmSampler(seed=1, options={"searcher": "random-search"}))
    assert random.best_value > 1e-2
    assert run(bowl, 40, SwarmSampler(seed=1, options={"max_evaluations": 15})).best_value < 1e-3


@pytest.mark.parametrize("given", [{"seed": -1}, {"options": {"direction": "maximize"}}])
def test_bad_options(given):
    with pytest.raises(psokit.ConfigError, match=r"seed|direction"):
        SwarmSampler(**given)


def test_optuna_is_optional():
    code = (
        "import sys, psokit.integrations; assert 'optuna' not in sys.modules;"
        "sys.modules['optuna'] = None; psokit.integrations.optuna"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "psokit[optuna]"' in done.stderr
