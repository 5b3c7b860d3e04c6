import csv
import os
import shutil
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import EXAMPLES, lines_in, start_python, wait_until, write

import psokit


class Dial(psokit.Searcher):
    """Evaluates the one point that its options name, so that the best setting is known."""

    a: float = 0.0
    b: float = 0.0
    jitter: float = 0.0

    def check(self, task):
        if self.a + self.b > 1.7 or self.b > task.upper[1] + 0.2:
            raise ValueError("they are too large")

    def ask(self, task, state, rng):
        return np.array([[self.a, self.b]]) + self.jitter * rng.standard_normal(2)


UNIT = [(0, 1)] * 2


def near(a, b, scale=1.0, **options):
    def distance(x):
        return scale * ((x[0] - a) ** 2 + (x[1] - b) ** 2)

    return {"objective": distance, "space": UNIT, "label": f"near {a}, {b}"} | options


def dial(problems, runs=100, searcher=None, **changes):
    space = {"searcher.a": [0, 1], "searcher.b": [0, 1]}
    algorithms = {"dial": {"searcher": searcher or Dial()}}
    study = {"max_evaluations": 1, "seeds": 8, "problems": problems, "algorithms": algorithms}
    return study | {"tune": {"runs": runs, "space": space}} | changes


def swarm(space, algorithm=None, **changes):
    problems = [{"objective": {"name": "sphere", "dimensions": 2}}]
    study = {"max_evaluations": 30, "seeds": 2, "problems": problems}
    study["algorithms"] = {"mine": algorithm or {"particles": 5}}
    return study | {"tune": {"algorithm": "mine", "runs": 50, "space": space}} | changes


def tried(folder="out"):
    with Path(folder, "settings.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def stored(folder="out"):
    with closing(sqlite3.connect(Path(folder, "search", "results.sqlite"))) as database:
        return set(database.execute("SELECT seed, seconds FROM runs"))


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    """They take most of the time, and the studies' tests cover them."""
    monkeypatch.setattr("psokit.studies.outputs.REPORT_NEEDS", ["no_such_package"])


def test_it_finds_the_setting_that_ranks_best_whatever_the_scales():
    problems = [near(0.7, 0.3), near(0.701, 0.3, 1e-9), near(0.702, 0.3, -1, direction="maximize")]
    problems.append(near(0.1, 0.9, 1e12))
    study = dial(problems, 400, Dial(jitter=0.01), test_problems=[near(0.7, 0.31)])
    tuning = psokit.tune(study, "out")
    assert np.hypot(tuning.setting["searcher.a"] - 0.7, tuning.setting["searcher.b"] - 0.3) < 0.05
    assert (tuning.wins, tuning.losses, tuning.is_better, tuning.p_value) == (8, 0, True, 2**-7)
    assert 360 < len(stored()) == tuning.runs <= 400
    points = np.array([[row["searcher.a"] or 0, row["searcher.b"] or 0] for row in tried()], float)
    assert np.mean(np.hypot(*(points - [0.7, 0.3]).T) < 0.1) > 0.3  # of random settings, 3%
    counts = [int(row["runs"]) for row in tried()]
    assert np.median(counts) <= 4 and max(counts) >= 20
    tested = {run["seed"] for run in psokit.load_results("out/test")}
    assert tested == {*range(1, 9)} and not tested & {seed for seed, _ in stored()}
    assert "shows nothing" not in repr(tuning)


def test_it_says_when_the_winner_is_worse_or_the_test_shows_little():
    small = near(0.1, 0.1, space=[(0, 0.1)] * 2)
    tests = [near(0, 0), small, near(0.7, 0.7) | {"label": "again"}]
    tuning = psokit.tune(dial([near(0.7, 0.7)], 50, seeds=20, test_problems=tests), "out")
    assert (tuning.wins, tuning.losses, tuning.is_better) == (20, 40, False)
    assert tuning.p_value == pytest.approx(2 * stats.binom.cdf(20, 60, 0.5))
    for words in ("It is worse, so keep", "cannot run on near 0.1", "also ran on again,"):
        assert words in Path("out/summary.md").read_text()


def test_the_untuned_algorithm_can_win_from_outside_the_space():
    study = dial([near(0, 0)], 50)
    study["tune"]["space"] = {"searcher": {"a": [0.2, 1], "b": [0.2, 1]}}
    tuning = psokit.tune(study, "out")
    assert (tuning.setting, tuning.is_better) == ({}, False)
    assert "no setting beat the untuned dial" in repr(tuning)


def test_refused_failed_and_infeasible_settings_rank_last():
    def fragile(x):
        if x[0] > 0.8:
            raise RuntimeError("it broke")
        return -x[0] - x[1]

    limit = psokit.Constraint(lambda x: x[1], upper=0.6)
    tuning = psokit.tune(dial([{"objective": fragile, "space": UNIT, "constraints": limit}]), "out")
    assert 0.5 < tuning.setting["searcher.a"] <= 0.8 and 0.3 < tuning.setting["searcher.b"] <= 0.6
    assert "it broke" in str(tried()) and not tuning.has_failed
    assert "shows nothing about other problems" in repr(tuning)
    tuning = psokit.tune(dial([near(1, 1)]), "out")
    assert 1.4 < sum(tuning.setting.values()) <= 1.7 and "too large" in repr(tuning)


@pytest.mark.parametrize(
    "problem",
    [
        {"objective": {"name": "zdt1", "dimensions": 3}},
        {"objective": lambda x: x @ x + np.random.default_rng().random() / 1e3, "noisy": True},
    ],
    ids=["front", "noise"],
)
def test_fronts_and_noise(problem):
    space = {"initializer.region": psokit.Choice([[0.95, 1], [0, 0.05], [0.5, 0.6]])}
    algorithm = {"particles": 5, "velocity": {"speed_limit": 0.01}}
    algorithm["initializer"] = {"region": [0.95, 1]}
    problems = [problem | {"space": [(0, 1)] * 3}]
    tuning = psokit.tune(swarm(space, algorithm, problems=problems), "out")
    assert (tuning.setting, tuning.wins) == ({"initializer.region": [0, 0.05]}, 2)


def test_a_space_as_toml_writes_it_keeps_the_presets_other_values():
    space = tomllib.loads("""
        particles = [4, 10]
        velocity.inertia.end = [0.1, 0.3]
        topology.choices = ["gbest", "ring"]
        topology.radius = [1, 2]
        boundary.name = ["bounce", "absorb"]
        boundary.restitution = { low = 0.1, high = 1, log = true, when.boundary.name = "bounce" }
        mutations.0.chance = [0.1, 0.2]
    """)
    algorithm = {"preset": "decreasing-inertia", "mutations": ["gaussian"]}
    tuning = psokit.tune(swarm(space, algorithm), "out")
    for row in (row for row in tried() if row["untuned"] == "False"):
        assert bool(row["topology.radius"]) == (row["topology"] == "ring")
        assert bool(row["boundary.restitution"]) == (row["boundary.name"] == "bounce")
        assert row["particles"].isdecimal() and not row["message"]
    best = tomllib.loads(Path("out/best.toml").read_text())
    run = psokit.load_results("out/test")[-1]
    result = psokit.minimize(run["config"]["objective"], max_evaluations=30, seed=2, **best)
    rule = result.config.velocity
    assert (rule.inertia.start, rule.social, result.fun) == (0.9, 2.0, run["fun"])
    assert rule.inertia.end == tuning.setting["velocity.inertia.end"]


def test_an_option_of_one_mutation_does_not_rule_out_the_others():
    space = {"mutations": ["polynomial", "gaussian"], "mutations.index": [5, 30]}
    psokit.tune(swarm(space), "out")
    rows = [row for row in tried() if row["mutations"] == "gaussian"]
    assert rows and all(row["mutations.index"] == row["message"] == "" for row in rows)


def test_another_strategy_does_not_get_the_untuned_ones_options():
    space = {"velocity.name": ["inertia", "spso2011", "cso"], "topology": ["gbest", "ring"]}
    tuning = psokit.tune(swarm(space, {"particles": 6, "velocity": {"draws": "particle"}}), "out")
    assert {row["velocity.name"] for row in tried() if row["message"]} == {"cso"}
    assert "'cso' seems never to be valid" in repr(tuning)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"space": {"velocity.inertai": [0, 1]}}, "tune.space.velocity.inertai: .*'inertia'"),
        ({"space": {"partciles": [2, 9]}}, "tune.space.partciles: .*'particles'"),
        ({"space": {"max_evaluations": [2, 9]}}, "Only an algorithm's options"),
        ({"space": {"particles": [0, 9]}}, "tune.space.particles: .*greater than or equal to 1"),
        ({"space": {"topology": ["ring", "rnig"]}}, "tune.space.topology: unknown topology"),
        ({"space": {"topology": ["ring", "gbest"], "topology.radios": [1, 2]}}, "radios: unknown"),
        ({"space": {"topology": ["ring", "gbest"], "topology.name": ["ring"]}}, "given twice"),
        ({"space": {"mutations.0.rate": [0, 1]}}, "a list of 0"),
        ({"space": {"particles": [5, 5]}}, "nothing to tune"),
        ({"space": {"particles": 5}}, "tune.space.particles: each variable is a range"),
        ({"space": {"particles": [5, 10, 20]}}, "give `choices`"),
        ({"algorithm": "mien"}, "tune.algorithm: .*'mine'"),
        ({"runs": 10}, "tune.runs: .*50"),
        ({"run": 100}, "tune.run: .*'runs'"),
        ({"test_problems": [{"objective": "spere"}]}, "test_problems.0.objective: .*'sphere'"),
        ({"tune": None}, "tune: this option is required"),
    ],
)
def test_bad_input_is_refused_before_any_run(changes, message):
    study = swarm({"particles": [4, 9]})
    (study if changes.keys() & {"test_problems", "tune"} else study["tune"]).update(changes)
    with pytest.raises(psokit.ConfigError, match=message):
        psokit.tune(study, "out")
    assert not Path("out").exists()


MODEL = """
import os, time

def f(x):
    if os.path.exists("hold"):
        with open("calls", "a") as file:
            print(file=file)
        if len(open("calls").read()) == 295:
            time.sleep(0.11)  # on a slow disk, quicker runs share a commit
        while len(open("calls").read()) > 305:
            time.sleep(0.01)
    return (x - 0.3) ** 2
"""
STUDY = """
seeds = 2
max_evaluations = 10
plugins = ["my_rule.py"]
problems = [{ objective = { name = "python", function = "model.py:f" }, space = { x = [-1, 1] } }]
algorithms.mine = { particles = 10, velocity = "drift" }
tune = { runs = 60, space = { particles = [2, 4], velocity.pull = [0.5, 2] } }
"""


def test_a_kill_workers_and_edits():
    shutil.copy(EXAMPLES / "my_rule.py", "my_rule.py")
    write("model.py", MODEL), write("study.toml", STUDY), write("hold", "")
    process = start_python("-m", "psokit", "tune", "study.toml", "--out", "out")
    try:
        wait_until(lambda: len(lines_in("calls")) > 305)
        with pytest.raises(psokit.ConfigError, match="in use"):
            psokit.tune("study.toml", "out")
    finally:
        process.kill()
        process.communicate()
    Path("hold").unlink()
    before = stored()
    resumed, whole = psokit.tune("study.toml", "out"), psokit.tune("study.toml", "two", workers=2)
    assert len(before) == 30 and before < stored() and len(stored()) == resumed.runs
    assert (repr(resumed), tried()) == (repr(whole), tried("two")) and resumed.setting
    assert "my_rule.py" in Path("out/best.toml").read_text()
    table = tomllib.loads(STUDY)
    table["algorithms"] = tomllib.loads(f"[tuned]\n{Path('out/best.toml').read_text()}")
    assert (
        psokit.compare(table, "again", report=False).cells[0].median
        == resumed.comparison.cells[1].median
    )

    def runs_after(name, old, new):
        write(name, Path(name).read_text().replace(old, new, 1))
        before, tuning = stored(), psokit.tune("study.toml", "out")
        return len(stored() - before) / tuning.runs

    assert runs_after("study.toml", "seeds = 2", "seeds = 3") == 0
    assert runs_after("model.py", "0.3", "0.4") == 1
    assert runs_after("my_rule.py", "0.7", "0.6") == 1


def test_runs_that_all_fail_are_reported_and_can_be_retried(monkeypatch):
    study = dial([{"objective": lambda x: float(os.environ["LEVEL"]) - x[0], "space": UNIT}], 50)
    tuning = psokit.tune(study, "out")
    assert tuning.has_failed and repr(tuning).startswith("Every run of the search failed")
    monkeypatch.setenv("LEVEL", "1")
    assert psokit.tune(study, "out", retry_failed=True).is_better


def test_a_change_that_no_fingerprint_shows_is_noticed(monkeypatch):
    def model(x):
        return (x[0] - float(os.environ["CENTRE"])) ** 2

    for centre in (0.2, 0.8):
        monkeypatch.setenv("CENTRE", str(centre))
        tuning = psokit.tune(dial([{"objective": model, "space": UNIT}], 50), "out")
        assert abs(tuning.setting["searcher.a"] - centre) < 0.15
