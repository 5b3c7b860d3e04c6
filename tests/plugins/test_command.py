"""The `command` objective, with real programs."""

import json
import math
import os
import signal
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from support import lines_in, start_python, wait_until

import psokit
from psokit_problems import Command, CommandError

ONCE = {"particles": 1, "iterations": 0, "seed": 1}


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
        ("os.kill(os.getpid(), 9)", {}, "killed by signal 9"),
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
child = subprocess.Popen(["sleep", "60"])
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
    assert not Path(folder).exists()


def test_a_script_beside_the_config_runs_and_is_part_of_the_checkpoint(tmp_path):
    script, config = tmp_path / "my model.sh", tmp_path / "run.json"
    script.write_text("#!/bin/sh\ncat data/cost\n")
    script.chmod(0o755)
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "cost").write_text("5")
    objective = {"arguments": ["./my model.sh", "{x}"], "files": ["my model.sh", "data"]}
    options = {"objective": {"name": "command", **objective}, "space": {"x": [0, 1]}, **ONCE}
    config.write_text(json.dumps(options | {"checkpoint": "run.npz", "resume": True}))
    assert psokit.run(config).fun == 5
    assert psokit.run(config, iterations=1).nfev == 2
    script.write_text("#!/bin/sh\necho 6\n")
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
    [(signal.SIGHUP, 1), (signal.SIGTERM, 1), (signal.SIGKILL, 1), (signal.SIGKILL, 2)],
)
def test_no_process_or_folder_outlives_psokit(ending, workers, tmp_path):
    command = python(LEAVES_A_CHILD, str(tmp_path / "log"), "60", "{x}")
    options = {"objective": command.model_dump(), "space": {"x": (0, 1)}, "workers": workers}
    code = f"import psokit, signal; signal.signal(1, signal.SIG_DFL); psokit.run({options | ONCE})"
    process = start_python("-c", code, start_new_session=True)
    wait_until(lambda: len(lines_in("log")) == 3)
    os.killpg(process.pid, ending)
    process.communicate()
    program, child, folder = lines_in("log")
    assert has_ended(int(program)) and has_ended(int(child))
    wait_until(lambda: not Path(folder).exists(), seconds=10)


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
    psokit.minimize({"name": "command", "arguments": ["echo", "{x}"]}, {"x": (0, 1)}, **ONCE)
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(
    ("text", "value"),
    [("-nan(ind)", "nan"), ("1.#INF", "inf"), ("-1.#IND00", "nan"), ("1.#QNAN0e+000", "nan")],
)
def test_the_words_of_microsofts_c_library(text, value):
    assert repr(Command(arguments=["echo", text]).cost({})) == value


@pytest.mark.parametrize("retries", [0, 3])
def test_a_wrong_number_of_columns_is_given_up_after_a_handful(retries, tmp_path):
    command = {
        "name": "command",
        "arguments": ["sh", "-c", f"echo >> {tmp_path}/calls; echo {{x}} 2"],
    }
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
