"""Results and pages are made to be shared, and the process belongs to the user."""

import json
import os
import stat
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas
import pytest
from support import BOX, needs_posix, sphere, start_python, wait_until, write

import psokit

MODEL = """
    def f(x, token, data):
        if x > 0.5:
            raise PermissionError(f"{token} may not read {data}, says {__file__}")
        return x * x
    def limit(x): return x
    """
PROBLEM = {
    "args": {"token": "DUMMY123"},
    "paths": {"data": "my data/table.csv"},
    "space": {"x": [-1, 1]},
}
FOR_REPEATING = ("config.json", "checkpoint.npz", "results.sqlite")


def problem():
    model = write("model.py", MODEL)
    constraints = [{"function": f"{model}:limit", "upper": 2}]
    objective = {"name": "python", "function": f"{model}:f"}
    return PROBLEM | {"objective": objective, "constraints": constraints}


def assert_shareable(*texts):
    for text in texts:
        assert "DUMMY123" not in text and Path.cwd().name not in text


def shared_files(folder):
    files = [path for path in Path(folder).iterdir() if path.name not in FOR_REPEATING]
    files = [path for path in files if path.name[0] != "."]
    return [str([*path.glob("*")]) if path.is_dir() else path.read_text("utf-8") for path in files]


def test_a_run_shares_no_args_and_no_folders_and_its_config_still_repeats_it(cli):
    options = {"max_evaluations": 60, "on_error": "skip", "x0": {"x": 1}}  # which fails
    write("run.json", json.dumps(problem() | options))
    printed = cli("run", "run.json", "--out", "out", "--json").stdout
    cli("report", "out")
    texts = shared_files("out")
    assert len(texts) == 3 and all("may not read" in t for t in texts)
    assert_shareable(printed, *texts)
    assert psokit.run("out/config.json").fun == json.loads(printed)["fun"]
    with pytest.raises(psokit.ConfigError, match=r"args: .*use config\.json"):
        psokit.run(json.loads(printed)["config"])


def test_a_study_shares_none_either():
    command = {"name": "command", "arguments": ["{python}", "-c", "print(1)", "{x}", "DUMMY123"]}
    problems = [problem(), {"objective": command, "space": PROBLEM["space"]}]
    study = {"seeds": 1, "max_evaluations": 3, "algorithms": {"canonical": {}}}
    study["problems"] = [each | {"x0": {"x": 1}} for each in problems]
    assert psokit.compare(study, "out").failed == 1
    texts = shared_files("out")
    assert Path("out/report.html").exists() and len(texts) == 8
    assert_shareable(*texts)
    assert psokit.load_results("out")[0]["config"]["args"] == PROBLEM["args"]


@needs_posix
def test_a_rewritten_file_keeps_its_permissions_and_its_link():
    def run(budget):
        study = {"problems": [{"objective": "quartic"}], "algorithms": {"canonical": {}}}
        psokit.compare(study | {"seeds": 1, "max_evaluations": budget}, "out")
        saved = {"checkpoint": "run.npz", "resume": True, "seed": 1}
        psokit.minimize(sphere, BOX, max_evaluations=budget, **saved).trials.to_csv("trials.csv")

    run(10)
    names = ["run.npz", "trials.csv", "out/runs.csv", "out/summary.md"]
    for name in names:
        Path(name).replace(target := Path(f"{name}.real").absolute())
        Path(name).symlink_to(target)
        target.chmod(0o440)
    before = [Path(name).read_bytes() for name in names]
    run(20)
    for path, old in zip(map(Path, names), before, strict=True):
        assert path.is_symlink() and path.read_bytes() != old
        assert stat.S_IMODE(path.stat().st_mode) == 0o440


@needs_posix
def test_a_journal_is_as_private_as_its_checkpoint_and_a_pipe_is_not_replaced():
    script = """
        import time, psokit, sys
        slow = lambda x: time.sleep(0.15) or x
        saved = dict(checkpoint="run.npz", resume=True, seed=1, max_evaluations=int(sys.argv[1]))
        psokit.minimize(slow, {"x": (0, 1)}, **saved)
        """
    assert start_python(write("slow.py", script), 1).wait() == 0
    Path("run.npz").chmod(0o600)
    with start_python("slow.py", 500) as process:
        wait_until(Path("run.npz.journal").exists)
        process.kill()
    assert stat.S_IMODE(Path("run.npz.journal").stat().st_mode) == 0o600

    os.mkfifo("pipe")
    with ThreadPoolExecutor(1) as pool:
        read = pool.submit(Path("pipe").read_text, encoding="utf-8-sig")
        psokit.minimize(sphere, BOX, max_evaluations=1).trials.to_csv("pipe")
        assert read.result().startswith("id,") and Path("pipe").is_fifo()


def test_runs_and_reports_in_threads_change_no_global_state():
    import matplotlib

    def work(seed):
        options = {"constraints": psokit.Constraint(np.sum, upper=-1), "max_evaluations": 60}
        psokit.minimize(sphere, BOX, preset="adaptive", seed=seed, **options)
        study = {"problems": [{"objective": "quartic"}], "algorithms": {"canonical": {}}}
        psokit.compare(study | {"seeds": 1, "max_evaluations": 10}, f"out{seed}")

    def state():
        generator = np.random.get_state()[1].tolist()  # noqa: NPY002
        return list(warnings.filters), dict(matplotlib.rcParams.copy()), np.geterr(), generator

    work(9)
    before = state()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert state() == before


def test_a_constraint_is_only_ever_called_on_the_thread_of_the_run():
    threads = set()

    def disc(x):
        threads.add(threading.current_thread())
        return sphere(x)

    kept = psokit.Constraint(disc, upper=1, keep_feasible=True)
    result = psokit.minimize(np.sum, BOX, constraints=kept, max_evaluations=600, seed=1)
    assert "adaptive/polish" in result.trials["member"]  # a solver, which has a thread of its own
    assert threads == {threading.current_thread()}
    assert result.fun == pytest.approx(-(3**0.5))


@dataclass(slots=True)
class Settings:
    token: str


def cause_of(quote, **options):
    def objective(x, *args):
        if x[0] > 0:
            raise ValueError(quote(*args))
        return sphere(x)

    result = psokit.minimize(objective, BOX, on_error="skip", max_evaluations=20, seed=1, **options)
    return next(filter(None, result.trials["cause"]))


@pytest.mark.parametrize(
    "secret",
    [
        Settings("DUMMY7654"),
        987654.5,
        b"DUMMY7654",
        {"DUMMY7654"},
        np.array([1.76541234567891, 2]),
        pandas.Series({"token": "DUMMY7654"}),
    ],
)
def test_a_cause_quotes_no_argument_of_any_type(secret):
    cause = cause_of(lambda given: f"no luck with {given}", args=(secret,))
    assert "no luck with" in cause and "7654" not in cause


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("no /home/Jo Smith/acme/a.db here", "no .../a.db here"),
        (r"no C:\Users\Jo van Dam\a.db here", "no .../a.db here"),
        ("no sqlite:////home/jo/a.db", "no sqlite:.../a.db"),
        ("no db://jo:word@host?key=1", "no db://host?..."),
        ("/home/jo/a.db is 3/4 full", ".../a.db is 3/4 full"),
    ],
)
def test_a_cause_shows_no_folder_and_no_login(said, shown):
    assert cause_of(lambda: said) == f"ValueError: {shown}"
