import json
import os
import signal
from pathlib import Path

import pytest
from PIL import Image
from support import EXAMPLES, lines_in, needs_posix, start_python, wait_until, write

import psokit


def config(body):
    write("model.py", f"import time\n\ndef f(x):\n    {body}\n")
    return write(
        "run.toml",
        """
        seed = 1
        preset = "canonical"
        particles = 5
        iterations = 4
        objective = { name = "python", function = "model.py:f" }
        space = { x = [0, 1] }
        """,
    )


def test_json_stays_clean_and_the_saved_config_repeats_the_run(cli):
    settings = [
        "--set",
        "velocity.inertia=0.7",
        "--set",
        "topology=ring",
        "--set",
        "iterations=1e1",
    ]
    done = cli("run", config("print('chatter'); return x"), "--json", "--out", "out", *settings)
    result = json.loads(done.stdout)
    assert result == json.loads(Path("out/result.json").read_text())
    assert (result["nfev"], result["config"]["velocity"]["inertia"]) == (55, 0.7)
    assert json.loads(cli("run", "out/config.json", "--json").stdout) == result | {"preset": None}
    assert "exists" in cli("run", "run.toml", "--out", "out", code=2).stderr


@pytest.mark.parametrize(
    ("body", "arguments", "code", "message"),
    [
        ("return x", ["--set", "topolgy=ring"], 2, "Did you mean 'topology'"),
        ("return x", ["--animate", "a.gif"], 2, "two numeric variables"),
        ("return (", [], 2, "SyntaxError"),
        ("return 1 / 0", [], 1, "return 1 / 0"),
        ("return 1 / 0", ["--set", "workers=2"], 1, "return 1 / 0"),
        ("return float('nan')", [], 1, "No usable value"),
    ],
)
def test_failures_have_exit_codes_and_no_traceback_of_ours(cli, body, arguments, code, message):
    done = cli("run", config(body), *arguments, code=code)
    assert message in done.stdout + done.stderr
    assert str(Path(psokit.__file__).parent) not in done.stderr


@needs_posix
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_prints_the_best_and_loses_no_evaluation(cli, number, code):
    body = (
        "import os; print(x, file=open('calls', 'a'))\n"
        "    if len(open('calls').readlines()) == 8: time.sleep(60)\n    return x"
    )
    arguments = ["run", config(body), "--json", "--out", "out"]
    process = start_python(
        "-m", "psokit", *arguments, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    wait_until(lambda: len(lines_in("calls")) == 8)
    process.send_signal(number)
    stopped = json.loads(process.communicate()[0])
    assert process.returncode == code
    assert stopped["fun"] == min(map(float, lines_in("calls")[:7]))
    resumed = json.loads(cli(*arguments, "--resume").stdout)
    assert len(lines_in("calls")) == 25 + 1 + 1  # the broken call, and the check of the resume
    assert resumed["history"] == psokit.run("run.toml").to_dict()["history"]


def test_describe(cli):
    text = cli("describe", "Inertia").stdout
    assert "| `inertia` | `0.9` |" in text
    assert "Shi and Eberhart" in text
    assert "Did you mean 'ring'" in cli("describe", "rign", code=2).stderr


def test_pictures(cli):
    cli(
        "run",
        EXAMPLES / "own_rule.toml",
        "--set",
        "iterations=5",
        "--plot",
        "a.png",
        "--animate",
        "a.gif",
    )
    with Image.open("a.png") as plot, Image.open("a.gif") as animation:
        assert plot.width > plot.height
        assert animation.n_frames == 6


def test_a_narrow_encoding_costs_nothing(cli):
    write("model.py", "def f(α): return α")
    write(
        "run.toml",
        """
        iterations = 0
        objective = { name = "python", function = "model.py:f" }
        space = { "α" = [0, 1] }
        """,
    )
    options = {"env": os.environ | {"PYTHONIOENCODING": "cp1252"}, "errors": "replace"}
    assert "constriction" in cli("list", **options).stdout
    assert "\\u03b1" in cli("run", "run.toml", "--out", "out", **options).stdout
    assert "α" in json.loads(Path("out/result.json").read_text())["x"]


@needs_posix
def test_a_full_disk_keeps_the_earlier_outputs(cli):
    import resource

    write(
        "run.toml",
        'seed = 1\nparticles = 5\niterations = 5\nobjective = "sphere"\npreset = "canonical"',
    )
    cli("run", "run.toml", "--out", "out")
    before = {path: path.read_bytes() for path in Path("out").glob("*.json")}
    done = cli(
        *("run", "run.toml", "--out", "out", "--resume", "--set", "iterations=2000"),
        code=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)),
    )
    assert "nfev: 10005" in done.stdout and "cannot write" in done.stderr
    assert {path: path.read_bytes() for path in Path("out").glob("*.json")} == before
    assert (
        "nfev: 10005"
        in cli("run", "run.toml", "--out", "out", "--resume", "--set", "iterations=2000").stdout
    )


def test_the_config_is_written_with_its_result_though_the_trials_cannot_be(cli):
    Path("out").mkdir()
    psokit.run(config("return x"), checkpoint="out/checkpoint.npz")
    Path("out/trials.csv").mkdir()
    done = cli("run", "run.toml", "--out", "out", "--resume", "--set", "iterations=6", code=1)
    assert "trials.csv" in done.stderr
    assert json.loads(Path("out/config.json").read_text())["iterations"] == 6
