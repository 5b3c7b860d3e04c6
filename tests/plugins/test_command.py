"""The `command` objective, with real programs."""

import csv
import gc
import json
import math
import os
import re
import shutil
import signal
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from support import lines_in, start_python, wait_until, write

import psokit
from psokit_problems import Command, CommandError

ONCE = {"particles": 1, "iterations": 0, "seed": 1}
WINDOWS = sys.platform == "win32"
posix_only = pytest.mark.skipif(WINDOWS, reason="Windows has no such signals, and no fork")
windows_only = pytest.mark.skipif(not WINDOWS, reason="only Windows has batch files")


def python(code, *arguments, **options):
    return Command(arguments=["{python}", "-I", "-S", "-c", code, *arguments], **options)


def printing(content, **options):
    return python(f"import sys; sys.stdout.buffer.write({content!r})", **options)


def test_values_arrive_whole_and_exact(tmp_path):
    seen = tmp_path / "seen.json"
    code = "import json, sys; open(sys.argv[1], 'w').write(json.dumps(sys.argv[2:])); print(1)"
    text = "two words; $HOME {x} 'quoted"
    space = {"x": (0, 1e-7), "step-count": psokit.Integer(3, 3), "text": psokit.Choice([text])}
    command = python(code, str(seen), "--x={x}", "{step-count}", "{text}")
    result = psokit.minimize(command, space, **ONCE)
    assert json.loads(seen.read_text()) == [f"--x={result.x['x']!r}", "3", text]


def test_variables_with_no_names_are_numbered():
    command = python("import sys; print(sys.argv[2])", "{0}", "{1}")
    result = psokit.minimize(command, [(0, 1), (2, 3)], **ONCE)
    assert result.fun == result.x[1]


def test_a_template_keeps_everything_but_its_placeholders(tmp_path):
    template, seen = tmp_path / "deck.in", tmp_path / "seen"
    rest = b' {} {"b": {"c": 1}} ${HOME} a{3} { x } caf\xe9\r\n'
    template.write_bytes(b'{"a": {x}} {{x}} {{word}}' + rest)
    code = "import shutil, sys; shutil.copy('case/deck', sys.argv[1]); print(0)"
    command = python(code, str(seen), template=template, input="case/deck")
    psokit.minimize(command, {"x": (0, 1)}, x0={"x": 0.25}, **ONCE)
    assert seen.read_bytes() == b'{"a": 0.25} {x} {word}' + rest


def test_the_cost_and_constraints_may_come_from_a_file():
    code = "import sys; open('out', 'w').write('log\\n7 -1 ' + sys.argv[1]); print('done')"
    command = python(code, "{x}", output="out", constraints=2)
    result = psokit.minimize(command, {"x": (1, 2)}, **ONCE)
    assert (result.fun, result.feasible) == (7, False)


@pytest.mark.parametrize(
    ("content", "cost"),
    [
        (b"step 1\r\n  2.5 \r\n\r\n \n", 2.5),
        (b"\xef\xbb\xbf-3", -3),
        (b" 1.0D+03\n", 1000),
        (b"-0.25-100\n", -0.25e-100),
        (b"caf\xe9 \xff\xfe\n+.5e1\n", 5),
        (b"10%\r99%\r4.\n", 4),
        (b"Infinity\n", math.inf),
    ],
)
def test_output_as_programs_print_it(content, cost):
    assert printing(content).cost({}) == cost


def test_a_program_may_give_up_with_nan():
    assert math.isnan(printing(b"NaN\n").cost({}))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n\n", "is empty"),
        (b"1.5\ndone\n", "not 'done'"),
        (b"cost = 1.5", "one number"),
        (b"1,5", "one number"),
        (b"1 2", "one number"),
        (b"1_000", "one number"),
        (b"2026-100", "one number"),
        (b"********", "one number"),
        ("1.5\r\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_unreadable_output_is_refused(content, message):
    with pytest.raises(CommandError, match=message):
        printing(content).cost({})


def test_the_end_of_an_overlong_line_is_not_taken_for_the_cost():
    with pytest.raises(CommandError, match="no whole line"):
        python("print('step', ' ' * 100_000, 1)").cost({})


def test_much_output_takes_little_memory():
    code = "import sys; s = 'chatter\\n' * 2_000_000; sys.stderr.write(s); print(s, 4)"
    tracemalloc.start()
    try:
        assert python(code).cost({}) == 4
        assert tracemalloc.get_traced_memory()[1] < 2e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("ending", "options", "message"),
    [
        ("print(1); sys.exit(3)", {}, "exited with status 3"),
        ("os.kill(os.getpid(), 9)", {}, "status 9" if WINDOWS else "killed by signal 9"),
        ("print('no')", {}, "gave no cost"),
        ("print(1)", {"output": "cost.txt"}, "cost.txt: No such file"),
    ],
)
def test_a_failure_shows_the_end_of_stderr(ending, options, message):
    code = f"import os, sys; os.write(2, b'x\\n' * 9999 + b'\\xff mesh ' + b'broke'); {ending}"
    with pytest.raises(psokit.ObjectiveError, match=message) as caught:
        psokit.minimize(python(code, "{x}", **options), {"x": (0, 1)}, **ONCE)
    assert "mesh broke" in str(caught.value)
    assert len(str(caught.value)) < 1000


def test_a_missing_program_is_explained():
    with pytest.raises(CommandError, match=r"could not start.*listed in `files`"):
        Command(arguments=["./absent"]).cost({})


def test_each_point_has_a_fresh_folder_that_is_then_removed(tmp_path):
    log = tmp_path / "folders"
    code = "import os, sys; open('mark', 'x'); print(os.getcwd(), file=open(sys.argv[1], 'a'))"
    command = python(f"{code}; print(1)", str(log), "{x}")
    with ThreadPoolExecutor(2) as executor:
        psokit.minimize(command, {"x": (0, 1)}, particles=4, iterations=0, executor=executor)
    folders = set(log.read_text().splitlines())
    assert len(folders) == 4
    assert not any(Path(folder).exists() for folder in folders)


LEAVES_A_CHILD = """
import os, signal, subprocess, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
child = subprocess.Popen([sys.executable, "-I", "-S", "-c", "import time; time.sleep(60)"])
with open(sys.argv[1], "w") as file:
    print(os.getpid(), child.pid, os.getcwd(), sep="\\n", file=file)
time.sleep(float(sys.argv[2]))
print(1)
"""


def has_ended(pid):
    for _ in range(500):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.01)
    return False


@pytest.mark.parametrize(
    ("seconds", "own", "run"), [(60, {"timeout": 1}, {}), (60, {}, {"timeout": 1}), (0, {}, {})]
)
def test_no_process_or_folder_outlives_an_evaluation(seconds, own, run, tmp_path):
    log = tmp_path / "log"
    command = python(LEAVES_A_CHILD, str(log), str(seconds), "{x}", **own)
    if seconds:
        with pytest.raises(psokit.ObjectiveError, match="timed out after 1 s"):
            psokit.minimize(command, {"x": (0, 1)}, **ONCE, **run)
    else:
        assert psokit.minimize(command, {"x": (0, 1)}, **ONCE).fun == 1
    program, child, folder = log.read_text().splitlines()
    assert has_ended(int(program))
    assert has_ended(int(child))
    if WINDOWS and run:  # the worker is killed outright, and leaves the folder to the helper
        wait_until(lambda: not Path(folder).exists(), seconds=10)
    assert not Path(folder).exists()


def test_a_script_beside_the_config_runs_and_is_part_of_the_checkpoint(tmp_path):
    name, start = ("my model.bat", "@") if WINDOWS else ("my model.sh", "#!/bin/sh\n")
    script, config = tmp_path / name, tmp_path / "run.json"
    script.write_text(start + ("type data\\cost\n" if WINDOWS else "cat data/cost\n"))
    script.chmod(0o755)
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "cost").write_text("5")
    objective = {"arguments": [f"./{name}", "{x}"], "files": [name, "data"]}
    options = {"objective": {"name": "command", **objective}, "space": {"x": [0, 1]}, **ONCE}
    config.write_text(json.dumps(options | {"checkpoint": "run.npz", "resume": True}))
    assert psokit.run(config).fun == 5
    assert psokit.run(config, iterations=1).nfev == 2
    script.write_text(f"{start}echo 6\n")
    with pytest.raises(psokit.ConfigError, match="objective"):
        psokit.run(config, iterations=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arguments": "model {x}"}, "no shell"),
        ({"arguments": []}, "at least 1"),
        ({"arguments": ["model", "{x}", "{y}"]}, r"arguments: \{y\} is not a variable"),
        ({"arguments": ["model", "{x:.3f}"]}, r"never reaches the program: put \{x\}"),
        ({"template": "deck"}, r"template: \{typo\} is not a variable"),
        ({"template": "absent"}, "template: there is no file"),
        ({"files": ["absent"]}, "files: there is no file"),
        ({"input": "deck"}, "there is none"),
        ({"output": "../cost"}, "own folder"),
        ({"output": "/cost"}, "own folder"),
        ({"files": ["deck"], "output": "deck"}, "named twice"),
        ({"files": ["deck"], "output": "./deck"}, "named twice"),
        ({"files": ["deck"], "template": "deck"}, "named twice"),
    ],
)
def test_bad_options_are_refused_before_the_run(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("deck").write_text("{typo}")
    objective = {"name": "command", "arguments": ["model", "{x}"]} | options
    with pytest.raises(psokit.ConfigError, match=message):
        psokit.minimize(objective, {"x": (0, 1)})


@pytest.mark.parametrize(
    ("ending", "workers"),
    [
        *(pytest.param(name, 1, marks=posix_only) for name in ("SIGHUP", "SIGTERM")),
        *(("SIGKILL", workers) for workers in (1, 2)),
    ],
)
def test_no_process_or_folder_outlives_psokit(ending, workers, tmp_path):
    command = python(LEAVES_A_CHILD, str(tmp_path / "log"), "60", "{x}")
    options = {"objective": command.model_dump(), "space": {"x": (0, 1)}, "workers": workers}
    hang_up = "" if WINDOWS else "signal.signal(1, signal.SIG_DFL); "
    code = f"import psokit, signal; {hang_up}psokit.run({options | ONCE})"
    process = start_python("-c", code, start_new_session=True)
    wait_until(lambda: len(lines_in("log")) == 3)
    if WINDOWS:
        process.kill()
    else:
        os.killpg(process.pid, getattr(signal, ending))
    process.communicate(timeout=30)
    program, child, folder = lines_in("log")
    assert has_ended(int(program)) and has_ended(int(child))
    wait_until(lambda: not Path(folder).exists(), seconds=10)


@posix_only
def test_no_program_outlives_psokit_on_the_users_own_processes(tmp_path):
    script = f"echo $$ $PWD {{x}} >>{tmp_path}/log; sleep 60"
    options = {"objective": {"name": "command", "arguments": ["sh", "-c", script]}}
    pool = "concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context('fork'))"
    code = f"""if True:
        import concurrent.futures, multiprocessing, psokit
        psokit.minimize(**{options}, space=dict(x=(0, 1)), max_evaluations=2, executor={pool})
        """
    process = start_python("-c", code, start_new_session=True)
    wait_until(lambda: len(lines_in("log")) == 2)
    process.kill()
    try:
        programs = [line.split() for line in lines_in("log")]
        assert all(has_ended(int(pid)) for pid, _, _ in programs)
        wait_until(lambda: not any(Path(folder).exists() for _, folder, _ in programs), seconds=10)
    finally:
        os.killpg(process.pid, signal.SIGKILL)  # the pool's workers, which are the user's
        process.communicate()


def test_a_run_leaves_no_helper_behind():
    before = set(psutil.Process().children())
    psokit.minimize(python("print(1)", "{x}"), {"x": (0, 1)}, **ONCE)
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(
    ("text", "value"),
    [("-nan(ind)", "nan"), ("1.#INF", "inf"), ("-1.#IND00", "nan"), ("1.#QNAN0e+000", "nan")],
)
def test_the_words_of_microsofts_c_library(text, value):
    assert repr(printing(text.encode()).cost({})) == value


@pytest.mark.parametrize("retries", [0, 3])
def test_a_wrong_number_of_columns_is_given_up_after_a_handful(retries, tmp_path):
    code = "import sys; print(file=open(sys.argv[1], 'a')); print(sys.argv[2], 2)"
    command = python(code, str(tmp_path / "calls"), "{x}")
    result = psokit.minimize(command, {"x": (0, 1)}, on_error="skip", retries=retries)
    assert len(lines_in("calls")) == 5
    assert not result.success and "should end in a line of one number" in result.message


REPORTS = """
import json, sys
x = float(sys.argv[1])
json.dump({"mesh": "fine", "curve": [x, 2 * x]}, open("more.json", "w"))
open("x", "w").write(sys.argv[1])
assert x < 0.8, "diverged"
print(x, 0.2 - x, 3 * x)
"""


@pytest.mark.parametrize("workers", [1, 2])
def test_further_outputs_reach_the_table_and_the_best_and_failed_folders_are_kept(workers):
    options = {"constraints": 1, "info": ["stress"], "info_file": "more.json", "keep": "kept"}
    run = {"particles": 6, "seed": 1, "on_error": "skip", "workers": workers, "x0": {"x": 0.9}}
    run |= {"checkpoint": "run.npz", "resume": True}
    for iterations in (1, 3):
        command = python(REPORTS, "{x}", **options)
        result = psokit.minimize(command, {"x": (0, 1)}, iterations=iterations, **run)
        x = result.x["x"]
        assert result.info == {"mesh": "fine", "curve": [x, 2 * x], "stress": 3 * x}
        assert float(Path("kept/best/x").read_text()) == x >= 0.2
    table = result.trials
    failed = table["status"] == "failed"
    assert table["stress"][~failed].tolist() == (3 * table["x"][~failed]).tolist()
    assert table.columns[-3:] == ["mesh", "curve", "stress"]
    folders = [path for path in Path("kept").iterdir() if path.name != "best"]
    assert sorted(float((path / "x").read_text()) for path in folders) == sorted(table["x"][failed])
    assert all("diverged" in (path / "psokit-stderr.txt").read_text() for path in folders)


DISTANCE = "import sys; x = float(sys.argv[1]); open('x', 'w').write(sys.argv[1]); print(x * x)"
LINE = {"x": (-5, 9)}


def keeping():
    return python(DISTANCE, "{x}", keep="kept")


def kept_points():
    """Of every folder in `kept`, hidden ones too."""
    return {path.name: float((path / "x").read_text()) for path in Path("kept").iterdir()}


def test_each_run_keeps_a_best_of_its_own_and_spares_what_is_there():
    command, options = keeping(), {"particles": 3, "iterations": 1}
    first, second = (psokit.minimize(command, LINE, seed=s, **options).x["x"] for s in (1, 2))
    assert kept_points() == {"best": first, "best-2": second}
    assert json.loads(Path("kept/best-2/psokit-point.json").read_text()) == {"x": repr(second)}
    write("kept/best-3/x", "77")
    third = psokit.minimize(command, LINE, seed=1, **options).x["x"]
    assert kept_points() == {"best": first, "best-2": second, "best-3": 77, "best-4": third}


def test_runs_at_the_same_time_keep_a_best_each():
    command, in_step = keeping(), threading.Barrier(3)

    def run(seed):
        has_met = []

        def callback(_):  # each has a best by now, and none has ended
            if not has_met:
                has_met.append(in_step.wait(30))

        options = {"particles": 2, "iterations": seed, "seed": seed, "preset": "canonical"}
        return psokit.minimize(command, LINE, callback=callback, **options).x["x"]

    with ThreadPoolExecutor(3) as executor:
        found = list(executor.map(run, (1, 2, 3)))
    assert sorted(kept_points()) == ["best", "best-2", "best-3"]
    assert sorted(kept_points().values()) == sorted(found)


def test_the_runs_of_a_study_keep_a_best_each_and_a_check_of_them_keeps_nothing():
    problem = {"objective": keeping().model_dump(), "space": LINE}
    study = {"seeds": 3, "max_evaluations": 3, "problems": [problem]}
    for _ in range(2):
        psokit.compare(study | {"algorithms": {"random-search": {}}}, "out", report=False)
        gc.collect()
        found = [run["x"]["x"] for run in psokit.load_results("out")]
        assert sorted(kept_points().values()) == sorted(found) and len(found) == 3


class Scripted(psokit.Searcher):
    """Its second point is worse than its first, and its third and fourth are better."""

    def ask(self, task, state, rng):
        return [[(4, 5, 3, 2)[task.now.evaluations]]]


def test_a_resume_replaces_only_its_own_best():
    def run(checkpoint, budget):
        options = {"checkpoint": checkpoint, "resume": True, "max_evaluations": budget}
        psokit.minimize(keeping(), LINE, searcher=Scripted(), seed=1, **options)
        return kept_points()

    assert run("a.npz", 1) == {"best": 4}
    assert run("b.npz", 1) == {"best": 4, "best-2": 4}
    assert run("b.npz", 2) == {"best": 4, "best-2": 4}
    shutil.copy("b.npz", "older.npz")
    assert run("b.npz", 4) == {"best": 4, "best-2": 2}
    assert run("older.npz", 3) == {"best": 4, "best-2": 2, "best-3": 3}


def test_a_killed_run_goes_on_with_its_best_folder(tmp_path):
    count = "print(file=open(sys.argv[2], 'a')); n = len(open(sys.argv[2]).read())"
    code = f"import sys, time; {count}; time.sleep(60 * (n == 7)); {DISTANCE}"
    command = python(code, "{x}", str(tmp_path / "calls"), keep="kept")
    options = {"objective": command.model_dump(mode="json"), "space": LINE, "preset": "canonical"}
    options |= {"particles": 2, "iterations": 5, "seed": 1, "checkpoint": "a.npz", "resume": True}
    process = start_python("-c", f"import psokit; psokit.run({options})")
    wait_until(lambda: len(lines_in("calls")) == 7)
    process.kill()
    process.communicate()
    assert "best" in kept_points()
    found = psokit.run(options).x["x"]
    assert kept_points() == {"best": found}


def test_a_keep_that_cannot_be_a_folder_is_refused():
    Path("kept").touch()
    with pytest.raises(psokit.ConfigError, match="keep: cannot make the folder"):
        psokit.minimize(keeping(), LINE, **ONCE)


HOLDS_A_FILE = """
import os, sys, time
os.makedirs("locked/inner")
open("locked/inner/data", "w").close()
for path in ("locked/inner/data", "locked/inner"):
    os.chmod(path, 0o500)
open("x", "w").write(sys.argv[2])
print(os.getcwd(), file=open(sys.argv[1], "w"))
while not os.path.exists(sys.argv[1] + ".seen"):
    time.sleep(0.01)
print(7)
"""


@pytest.mark.parametrize("keep", [None, "kept"])
def test_a_file_that_is_open_or_read_only_fails_no_evaluation(keep, tmp_path):
    command = python(HOLDS_A_FILE, str(tmp_path / "log"), "{x}", keep=keep, timeout=30)
    with ThreadPoolExecutor(1) as executor:
        running = executor.submit(psokit.minimize, command, LINE, **ONCE)
        wait_until(lambda: lines_in("log"))
        with Path(lines_in("log")[0], "x").open():
            Path("log.seen").touch()
            result = running.result()
    assert (result.fun, result.failures.count) == (7, 0)
    assert keep is None or kept_points() == {"best": result.x["x"]}


def test_a_best_folder_that_is_being_read_loses_no_later_best():
    with ExitStack() as reading:

        def read(_):
            if Path("kept/best/x").exists():
                reading.enter_context(Path("kept/best/x").open())

        psokit.minimize(keeping(), LINE, searcher=Scripted(), max_evaluations=4, callback=read)
    # Windows may not let go of the folder that is in use.
    assert kept_points()["best-2"] == 2 if WINDOWS else kept_points() == {"best": 2}


def stopped(times, ending, log):
    count = "print(file=open(sys.argv[1], 'a')); n = len(open(sys.argv[1]).read())"
    code = f"import os, sys; open('fresh', 'x'); {count}; n > {times} or {ending}; print(3)"
    return python(code, str(log), "{x}", keep="kept")


def test_a_program_that_is_told_to_stop_runs_once_more(tmp_path):
    signals = [f"os.kill(os.getpid(), {number})" for number in (1, 2, 15)] + ["os._exit(143)"]
    endings = ["os._exit(0xC000013A - 2**32)"] if WINDOWS else signals
    cases = [(1, ending) for ending in endings] + [(9, endings[-1]), (9, "os._exit(1)")]

    def run(number):
        command = stopped(*cases[number], tmp_path / str(number))
        result = psokit.minimize(command, LINE, on_error="skip", **ONCE)
        return len(lines_in(str(number))), result.failures.count

    with ThreadPoolExecutor(len(cases)) as executor:
        outcomes = list(executor.map(run, range(len(cases))))
    assert outcomes == [(2, 0)] * len(endings) + [(2, 1), (1, 1)]
    assert len(list(Path("kept").glob("failed-*"))) == 2


@posix_only
def test_a_sigterm_that_reaches_the_program_first_fails_no_point(tmp_path, cli):
    code = "import os, sys, time; print(os.getpid(), file=open(sys.argv[1], 'a'), flush=True)"
    code += "; time.sleep(60 * (len(open(sys.argv[1]).readlines()) == 2)); print(sys.argv[2])"
    options = {"objective": python(code, str(tmp_path / "log"), "{x}").model_dump(), "seed": 1}
    options |= {"space": LINE, "preset": "random-search", "max_evaluations": 3, "on_error": "skip"}
    write("run.json", json.dumps(options))
    process = start_python("-m", "psokit", "run", "run.json", "--out", "out")
    wait_until(lambda: len(lines_in("log")) == 2)
    os.kill(program := int(lines_in("log")[1]), signal.SIGTERM)
    wait_until(lambda: not psutil.pid_exists(program))
    time.sleep(0.05)
    process.terminate()
    process.communicate()
    cli("run", "run.json", "--out", "out", "--resume")
    rows = csv.DictReader(Path("out/trials.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [row["status"] for row in rows] == ["ok"] * 3


TELLS_ALL = """
import json, os, shutil, sys
json.dump({"log": [os.path.abspath("log")]}, open("more.json", "w"))
x = float(sys.argv[1])
print(sys.executable, os.getcwd(), sys.argv, *sys.argv, file=sys.stdout if x < 0 else sys.stderr)
if x > 0:
    shutil.copyfile("mesh", "copy")
if x == 0:
    print(1)
"""


def test_results_hold_no_path_and_no_argument(tmp_path):
    secrets = ["--token=hunter-two", "open sesame", "Authorization: Bearer abc123def456"]
    arguments = ["{python}", "-I", "-S", "model.py", "{x}", *secrets, str(tmp_path / "a b" / "c")]
    files = [write("model.py", TELLS_ALL)]
    command = Command(arguments=arguments, files=files, keep="kept", info_file="more.json")
    options = {"x0": [{"x": -1}, {"x": 0}, {"x": 1}], "particles": 3, "on_error": "skip"}
    result = psokit.minimize(command, LINE, **ONCE | options)
    unreadable, _, crashed = result.trials["cause"]
    assert "gave no cost" in unreadable
    assert all(word in crashed for word in ("FileNotFoundError", "'mesh'", "model.py", "shutil.py"))
    assert result.info == {"log": [f".{os.sep}log"]}
    for cause in (unreadable, crashed):
        assert not re.search(r"hunter|sesame|abc123|psokit-|(?<![\w.\\])(/\w|[A-Z]:\\)", cause)
        assert tmp_path.name not in cause
        assert Path("kept", re.search(r"kept in ([\w-]+)", cause)[1]).is_dir()


def test_a_file_that_vanishes_is_reported_without_its_path(tmp_path):
    data = write("data", "1")
    command = python(
        "import os, sys; os.remove(sys.argv[1]); print(1)", str(data), "{x}", files=[data]
    )
    result = psokit.minimize(command, LINE, **ONCE | {"particles": 2, "on_error": "skip"})
    assert result.trials["cause"][1].endswith("could not be set up: No such file or directory")


def batch_file(name, seen):
    write(
        "model.py", f"import json, sys; json.dump(sys.argv[1:], open({str(seen)!r}, 'w')); print(1)"
    )
    write(name, f'@"{sys.executable}" -I -S model.py %*\n')
    return [name, "model.py"]


@windows_only
@pytest.mark.parametrize(("name", "called"), [("m.bat", "./m"), ("a (b).CMD", ".\\a (b).CMD. ")])
def test_a_batch_files_arguments_stay_text(name, called, tmp_path):
    texts = ["a&b", "a|b", "a^b", "<a>", "(a) b", "a,b;c=d", "", "it's", "C:\\dir\\", "-1e+07"]
    files = batch_file(name, tmp_path / "seen")
    command = Command(arguments=[called, *texts, "{text}"], files=files)
    assert psokit.minimize(command, {"text": psokit.Choice(["x & echo 5"])}, **ONCE).fun == 1
    assert json.loads(Path("seen").read_text()) == [*texts, "x & echo 5"]


@windows_only
@pytest.mark.parametrize("text", ['a"b', "%OS%", "!OS!", "a\nb", "a\rb", "a b\\"])
def test_what_a_batch_file_cannot_be_given_is_refused_and_reaches_other_programs(text, tmp_path):
    files = batch_file("m.bat", tmp_path / "seen")
    with pytest.raises(CommandError, match=r"argument 1 .* cannot be passed safely"):
        Command(arguments=["./m.bat", "{text}"], files=files).cost({"text": text})
    assert not Path("seen").exists()
    Command(arguments=["{python}", "model.py", "{text}"], files=files).cost({"text": text})
    assert json.loads(Path("seen").read_text()) == [text]


def test_a_program_is_not_sought_in_the_working_directory():
    name = "model.bat" if WINDOWS else "model"
    write(name, "@echo 1\n" if WINDOWS else "#!/bin/sh\necho 1\n").chmod(0o755)
    assert Command(arguments=["./model"], files=[name]).cost({}) == 1
    for called in (name, f"./{name}"):
        with pytest.raises(CommandError, match="could not start"):
            Command(arguments=[called]).cost({})
