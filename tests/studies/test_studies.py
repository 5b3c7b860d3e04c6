import base64
import csv
import re
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas
import pytest
from support import BOX, EXAMPLES, FIXTURES, lines_in, sphere, start_python, wait_until, write

import psokit

MODEL = """
import os, time

def f(x):
    with open("calls", "a") as file:
        print(file=file)
    while os.path.exists("hold") and len(open("calls").read()) > 35:
        time.sleep(0.01)
    return x * x
"""
STUDY = """
seeds = 3
max_evaluations = 10
plugins = ["my_rule.py"]

[[problems]]
objective = { name = "python", function = "model.py:f" }
space = { x = [-1, 1] }

[algorithms.canonical]
particles = 5

[algorithms.mine]
particles = 5
velocity = "drift"
"""


@pytest.fixture
def project():
    shutil.copy(EXAMPLES / "my_rule.py", "my_rule.py")
    write("model.py", MODEL)
    write("study.toml", STUDY)


def study(**changes):
    table = {"seeds": 8, "max_evaluations": 600, "problems": [{"objective": "himmelblau"}]}
    return table | {"algorithms": {"canonical": {"particles": 10}}} | changes


def answers(folder):
    return [(run["algorithm"], run["seed"], run["x"]) for run in psokit.load_results(folder)]


def test_only_what_is_missing_or_stale_is_run(project):
    seen = set()

    def runs_after(name, old, new):
        write(name, Path(name).read_text().replace(old, new, 1))
        psokit.compare("study.toml", "out", report=False)
        fresh = {run["seconds"] for run in psokit.load_results("out")} - seen
        seen.update(fresh)
        return len(fresh)

    assert runs_after("study.toml", "", "") == 6
    assert runs_after("study.toml", "", "# a comment\n") == 0
    assert runs_after("study.toml", "seeds = 3", "seeds = 4") == 2
    assert runs_after("study.toml", "particles = 5", "particles = 4") == 4
    assert runs_after("my_rule.py", "0.7", "0.6") == 4
    assert runs_after("model.py", "x * x", "x * x + 5") == 8
    assert runs_after("study.toml", "seeds = 4", "seeds = 2") == 0
    assert [run["fun"] >= 5 for run in psokit.load_results("out")] == [True] * 4


def test_a_changed_closure_is_not_mistaken_for_the_old_one():
    for shift in (1, 2):
        problem = {"objective": (lambda c: lambda x: c + 0 * x[0])(shift), "space": BOX}
        psokit.compare(study(problems=[problem], seeds=1), "out", report=False)
        assert psokit.load_results("out")[0]["fun"] == shift


@pytest.mark.parametrize(
    "source",
    [
        "import functools\n@functools.cache\ndef k(): return 111\nf = lambda x: k()",
        "K = {'k': 111}\ndef f(x): return K['k']",
        "class M:\n def k(s): return 111\n def f(s, x): return s.k()\nf = M().f",
        "class M:\n def __call__(s, x): return s.k[0]\nf = M(); f.k = [111]",
        "def k(): return 111\nclass M(psokit.Objective):\n def cost(s, x): return [k()]\nf = M()",
    ],
)
def test_an_edit_in_a_notebook_makes_runs_stale(source):
    def stored(text):
        names = {"__name__": "__main__", "psokit": psokit}
        exec(text, names)
        problem = {"objective": names["f"], "space": BOX}
        table = study(problems=[problem], seeds=1, max_evaluations=1)
        psokit.compare(table, "out", report=False)
        return psokit.load_results("out")[0]

    first = stored(source)
    assert stored(source.replace("111", "222"))["fun"] == 222
    assert stored(source) == first


def test_a_second_command_is_kept_out_and_a_killed_study_goes_on(project, cli):
    command = ("compare", "study.toml", "--out", "out")
    Path("hold").touch()
    process = start_python(
        "-m", "psokit", *command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    wait_until(lambda: len(lines_in("calls")) == 36)
    assert "in use" in cli(*command, code=2).stderr
    process.kill()
    process.wait()
    Path("hold").unlink()
    assert "= 6 runs of 10 evaluations; 3 to do" in cli(*command, "--dry-run").stdout
    assert "too few seeds" in cli(*command, "--workers", "2").stdout
    assert len(lines_in("calls")) == 36 + 1 + 30  # one call checks the stored runs
    psokit.compare("study.toml", "serial", report=False)
    assert answers("out") == answers("serial")


def test_verdicts_and_figures_agree_with_the_runs():
    algorithms = {
        "canonical": {"particles": 10},
        "twin": {"particles": 10},
        "lone": {"particles": 1},
    }
    upside_down = {"objective": lambda x: -sphere(x), "space": BOX, "direction": "maximize"}
    problems = [{"objective": "himmelblau", "precision": 1e-2}, upside_down]
    comparison = psokit.compare(study(algorithms=algorithms, problems=problems), "out")
    verdicts = ["baseline", "no clear difference", "worse"]
    assert [cell.verdict for cell in comparison.cells] == verdicts * 2
    assert comparison.mean_ranks == {"canonical": 1.5, "twin": 1.5, "lone": 3}

    frame = pandas.DataFrame(psokit.load_results("out"))
    medians = frame.groupby(["problem", "algorithm"], sort=False).fun.median()
    assert [cell.median for cell in comparison.cells] == pytest.approx(medians.tolist())
    spent, solved = 0, 0
    for config, fun in zip(frame.config[:8], frame.fun[:8], strict=True):
        assert psokit.run(config).fun == fun
        stopped = psokit.run(config, target=1e-2)
        spent, solved = spent + stopped.nfev, solved + (stopped.fun <= 1e-2)
    assert comparison.cells[0].success_rate == solved / 8
    assert comparison.cells[0].expected_evaluations == spent / solved
    assert len(pandas.read_csv("out/runs.csv")) == len(frame) == 48


def test_failed_and_infeasible_runs_are_shown_and_rank_last():
    class Crashing(psokit.VelocityRule):
        def velocity(self, swarm, neighbours, state, rng):
            return swarm.velocity * (1 / Path("mended").exists())

    tiny = psokit.Constraint(lambda x: sphere(x - 3), upper=0.05)
    problem = {"objective": sphere, "space": BOX, "constraints": [tiny]}
    algorithms = {
        "canonical": {"particles": 10},
        "lone": {"particles": 1},
        "bad": {"velocity": Crashing()},
    }
    table = study(problems=[problem], algorithms=algorithms)
    comparison = psokit.compare(table, "out")
    _, lone, bad = comparison.cells
    assert (lone.infeasible, lone.verdict, lone.median) == (8, "worse", np.inf)
    assert (bad.failed, bad.verdict) == (8, "worse")
    assert "8 of 24 runs failed" in Path("out/report.html").read_text("utf-8")
    Path("mended").touch()
    assert psokit.compare(table, "out", retry_failed=True, report=False).failed == 0


def test_names_stay_text():
    names = ["<script>alert(1)</script>", "=SUM(A1)", r"_a & $\oops$ | 100% 粒子"]
    algorithms = {name: {"particles": 5} for name in names}
    psokit.compare(study(algorithms=algorithms, seeds=2), "out")
    page = Path("out/report.html").read_text("utf-8")
    assert "<script" not in page
    assert "http" not in re.sub(r"base64,[^\"]+|http-equiv", "", page)
    for picture in re.findall(r'base64,([^"]+)', page):
        text = "".join(ElementTree.fromstring(base64.b64decode(picture)).itertext())
        assert all(re.sub(r"\s", "", name) in re.sub(r"\s", "", text) for name in names)
    with Path("out/runs.csv").open(encoding="utf-8-sig") as file:
        assert [row["algorithm"] for row in csv.DictReader(file)][2] == "'=SUM(A1)"
    assert r"\_a \& \$\textbackslash{}oops\$ \textbar{} 100\%" in Path("out/summary.tex").read_text(
        "utf-8"
    )
    assert r"\<script\>" in Path("out/summary.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"algorithms": {"canonicl": {}}}, "^algorithms.canonicl: .*Did you mean 'canonical'"),
        ({"algorithms": {"a": {"max_evaluations": 5}}}, "^algorithms.a.max_evaluations: unknown"),
        ({"algorithms": {"a": {"grid": {"topology": ["ring", "rign"]}}}}, "^algorithms.a.topology"),
        ({"algorithms": {"a": {"grid": {"particles": 5}}}}, "^algorithms.a.grid.particles"),
        ({"algorithms": {"binary": None}}, "^algorithms.binary.velocity"),
        ({"problems": [{"objective": "levy"}] * 2}, "^problems.1: two entries"),
        ({"problems": [{"objective": "levi"}]}, "^problems.0.objective: .*'levy'"),
        ({"baseline": "canonicl"}, "^baseline: .*Did you mean"),
        ({"seeds": 10**30}, "over the limit"),
        (
            {"algorithms": {"a": {"grid": dict.fromkeys("abcdefghijkl", range(10))}}},
            "over the limit",
        ),
    ],
)
def test_a_bad_study_is_refused_before_any_run(changes, message):
    with pytest.raises(psokit.ConfigError, match=message):
        psokit.compare(study(**changes), "out")
    assert not Path("out").exists()


def test_a_format_1_results_file_opens_and_a_newer_one_is_refused(cli):
    Path("old").mkdir()
    shutil.copy(FIXTURES / "format-1" / "results.sqlite", "old/results.sqlite")
    runs = psokit.load_results("old")
    assert [(run["algorithm"], run["seed"]) for run in runs] == [
        (name, seed) for name in ("canonical", "constriction") for seed in (1, 2)
    ]
    for run in runs:
        x, y = run["x"]
        assert run["fun"] == pytest.approx((x * x + y - 11) ** 2 + (x + y * y - 7) ** 2)
        assert run["history"]["fun"][-1] == run["fun"]
    assert "himmelblau" in cli("report", "old").stdout
    assert Path("old/report.html").exists()
    with closing(sqlite3.connect("old/results.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(psokit.ConfigError, match="newer psokit"):
        psokit.load_results("old")


def test_a_change_of_data_or_code_makes_runs_stale_and_a_comment_does_not():
    model = """
        def f(x, data):
            print(file=open("calls", "a"))
            return x + float(data.read_text())
        """
    problem = {"objective": {"name": "python", "function": "model.py:f"}, "space": {"x": (0, 1)}}
    table = study(
        problems=[problem | {"paths": {"data": "data.txt"}}], seeds=4, max_evaluations=250
    )

    def calls_after(source, data, **changes):
        for name, text in (("model.py", source), ("data.txt", data), ("calls", "")):
            write(name, text)
        psokit.compare(table | changes, "out", report=False)
        assert [run["fun"] for run in psokit.load_results("out")] == [float(data)] * 4
        return len(lines_in("calls"))

    assert calls_after(model, "1") == 1000
    assert 0 < calls_after(model, "1") < 10
    assert calls_after(model, "1", verify=False) == 0
    assert calls_after(model.replace("text())", "text())  # a comment"), "1") < 10
    assert 1000 < calls_after(model.replace("x + ", "0 + x + "), "1") < 1010
    assert 1000 < calls_after(model, "1.0") < 1020
    assert 1000 < calls_after(model, "7") < 1020


def test_a_noisy_problems_runs_are_kept_until_it_changes():
    def stored(level):
        rng = np.random.default_rng(len(seen))
        problem = {"objective": lambda x: level + x[0] + rng.normal(), "space": [(0, 1)]}
        psokit.compare(study(problems=[problem], seeds=2), "out", report=False)
        seen.append([run["fun"] for run in psokit.load_results("out")])

    seen = []
    for level in (0, 0, 100):
        stored(level)
    assert seen[0] == seen[1] and min(seen[2]) > 90


@pytest.mark.parametrize("source", ["results.sqlite", None])
def test_results_need_no_shared_memory_and_load_from_a_read_only_folder(source):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if source is None:
            psokit.compare(study(seeds=4), folder)
            assert (folder / "results.sqlite").read_bytes()[18] == 1  # 2 is a write-ahead log
        else:
            shutil.copy(FIXTURES / "format-1" / source, folder)
        for path in (*folder.iterdir(), folder):
            path.chmod(0o555)
        code = (
            "import os, sys; from psokit import load_results;"
            "os.name == 'nt' or os.getuid() or os.setuid(65534);"
            "print(len(load_results(sys.argv[1])))"
        )
        assert start_python("-c", code, folder).communicate() == ("4\n", "")
        folder.chmod(0o755)
