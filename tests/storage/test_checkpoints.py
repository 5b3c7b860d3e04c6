import json
import os
import signal
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import (
    BOX,
    EXAMPLES,
    drive,
    lines_in,
    needs_posix,
    outcome,
    sphere,
    start_python,
    wait_until,
    write,
)

import psokit
from psokit.storage.checkpoint import read_checkpoint

SAVED = {"checkpoint": "run.npz", "resume": True}


class Memory(psokit.VelocityRule):
    """A stranger's rule, with state of every form."""

    def start(self, swarm, rng):
        return {"trail": np.zeros_like(swarm.position), "calls": 0, "gain": np.float64(1)}

    def velocity(self, swarm, neighbours, state, rng):
        state["calls"] += 1
        state["gain"] *= 0.99
        state["trail"] = 0.5 * state["trail"] + swarm.position - swarm.previous_position
        pull = (neighbours.guides(swarm) - swarm.position) * rng.random(dtype=np.float32)
        return state["gain"] * pull + state["trail"] / (3 + state["calls"] % 2)


class Breaking:
    def __init__(self, at=None):
        self.calls, self.at = 0, at

    def __call__(self, x):
        self.calls += 1
        if self.calls == self.at:
            raise KeyboardInterrupt
        return np.sin(3 * x).sum() + 0.1 * sphere(x) if x[0] < 4 else 1 / 0


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "adaptive"},
        {"preset": "clpso", "record_positions": True},
        {"preset": "tvac", "polish": {"share": 0.5}},
        {"velocity": Memory(), "topology": "random", "boundary": "midpoint"},
        {
            "restart": {
                "name": "stagnation",
                "patience": 2,
                "growth": 1.5,
                "alternatives": [{"velocity": "clpso"}],
            }
        },
        {"constraints": psokit.Constraint(np.sum, equals=1), "polish": True},
        {"preset": "cso", "mutations": ["gaussian", "polynomial"], "initializer": "opposition"},
        {"restart": "shrinking", "constraints": psokit.Constraint(np.sum, equals=1)},
        {"ranking": "penalty", "constraints": psokit.Constraint(np.sum, upper=-1)},
        {"preset": "random-search", "particles": None, "polish": True},
        {"preset": "differential-evolution", "particles": None, "x0": [1, 1, 1]},
        {"preset": "cma-es", "particles": None, "constraints": psokit.Constraint(np.sum, upper=-1)},
    ],
)
def test_a_run_broken_off_again_and_again_ends_the_same_and_repeats_nothing(options):
    options = {"seed": 1, "particles": 7, "max_evaluations": 700, "on_error": "skip"} | options
    expected = psokit.minimize(Breaking(), BOX, **options)
    calls, result = 0, None
    while result is None:
        objective = Breaking(at=5 if calls == 0 else 62)
        try:
            result = psokit.minimize(objective, BOX, **options, **SAVED, verify=False)
        except psokit.Interrupted:
            calls -= 1
        calls += objective.calls
    assert outcome(result) == outcome(expected)
    assert result.to_dict()["failures"] == expected.to_dict()["failures"]
    assert len(result.history.positions) == len(expected.history.positions)
    assert calls == expected.nfev


def test_real_kills():
    write(
        "model.py",
        """
        import math, time
        def f(x):
            time.sleep(0.002)
            print(file=open("calls", "a"))
            return sum(v * v - 9 * math.cos(6 * v) for v in x)
        """,
    )
    table = {
        "seed": 1,
        "max_evaluations": 600,
        "particles": 6,
        "plugins": [str(EXAMPLES / "my_rule.py")],
        "velocity": "drift",
        "restart": {"name": "stagnation", "patience": 3, "growth": 1.2},
        "objective": {"name": "python", "function": "model.py:f"},
        "space": BOX,
    }
    write("run.json", json.dumps(table))
    # Saving all the time makes it likely that a kill lands in the middle of a save.
    code = (
        "import psokit; psokit.api.session.Session.is_due = lambda self: True;"
        "psokit.run('run.json', checkpoint='run.npz', resume=True)"
    )
    for calls, delay in ((1, 0), (90, 0.001), (200, 0.002), (330, 0.003)):
        process = start_python("-c", code)
        wait_until(lambda calls=calls: len(lines_in("calls")) >= calls)
        time.sleep(delay)
        process.kill()
        assert process.communicate()[1] == ""
    resumed = psokit.run("run.json", **SAVED)
    assert len(lines_in("calls")) < 750
    assert outcome(resumed) == outcome(psokit.run("run.json"))


@pytest.mark.parametrize("preset", ["canonical", "decreasing-inertia", "adaptive"])
def test_a_larger_budget_continues_the_run_and_its_config_repeats_it(preset):
    first = psokit.minimize(lambda x: x @ x, BOX, preset=preset, max_evaluations=505, **SAVED)
    longer = psokit.minimize(lambda x: x @ x, BOX, preset=preset, max_evaluations=1500, **SAVED)
    assert longer.history.fun[:4].tolist() == first.history.fun[:4].tolist()
    assert longer.config.horizon.max_evaluations == 505
    assert outcome(psokit.run(longer.config)) == outcome(longer)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"resume": False}, "exists"),
        ({"space": [(-5, 6)] * 3}, "another space"),
        ({"velocity": {"inertia": 0.5}}, "another velocity"),
        ({"direction": "maximize"}, "another direction"),
        ({"seed": 2}, "another seed"),
        ({"args": (np.ones(3),)}, "another objective: at .* it gave .* and now gives"),
        ({"constraints": psokit.Constraint(sphere, upper=1)}, "another constraints"),
        ({"objective": lambda x, c: 2 * sphere(x - c)}, "another objective"),
        ({"iterations": 1}, "at least the budget"),
        ({"truncate": 900}, "truncated"),
        ({"truncate": 0}, "truncated"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused_and_left_intact(change, message):
    options = {"objective": lambda x, c: sphere(x - c), "space": BOX, "args": (np.zeros(3),)}
    options |= {"seed": 1, "iterations": 2, **SAVED}
    psokit.minimize(**options)
    options |= change
    content = Path("run.npz").read_bytes()[: options.pop("truncate", None)]
    Path("run.npz").write_bytes(content)
    with pytest.raises(psokit.ConfigError, match=message):
        psokit.minimize(**options)
    assert Path("run.npz").read_bytes() == content


def test_results_that_arrive_together_are_saved_while_the_next_are_awaited(monkeypatch):
    monkeypatch.setattr("psokit.api.session.INTERVAL", 0.3)
    calls = []

    def objective(x):
        calls.append(x)
        if len(calls) > 4:
            wait_until(
                lambda: psokit.storage.checkpoint.read_checkpoint(Path("run.npz")).engine["ledger"][
                    "evaluations"
                ]
            )
        return 0.0

    with ThreadPoolExecutor(4) as executor:
        result = psokit.minimize(
            objective, BOX, particles=4, iterations=1, executor=executor, **SAVED
        )
    assert result.nfev == 8


def test_a_run_goes_on_once_its_fault_is_mended():
    def logged(x, log):
        return float(log.read_text())

    with pytest.raises(psokit.ObjectiveError):
        psokit.minimize(lambda x: x.typo, BOX, checkpoint="run.npz")
    options = {"args": (write("log", "outage"),), "on_error": "skip", "iterations": 2, **SAVED}
    assert "given up" in psokit.minimize(logged, BOX, **options).message
    write("log", "1")
    assert psokit.minimize(logged, BOX, **options).failures.count == 0


def test_every_tell_reaches_the_checkpoint():
    for day in range(3):
        optimizer = psokit.Optimizer(BOX, particles=2, **SAVED)
        assert optimizer.result().nfev == 2 * day
        optimizer.tell(sphere(optimizer.ask()))
    assert drive(psokit.Optimizer.load("run.npz", max_evaluations=2100), sphere).nfev == 2100
    with pytest.raises(psokit.ConfigError, match="exists"):
        psokit.Optimizer.load("run.npz", checkpoint=write("other.npz", "precious"))


def test_an_unwritable_path_is_reported_before_any_evaluation():
    with pytest.raises(psokit.ConfigError, match=r"^checkpoint: cannot write"):
        psokit.minimize(lambda x: 1 / 0, BOX, checkpoint="missing/run.npz")


@needs_posix
def test_a_full_disk_keeps_the_last_checkpoint_and_the_result():
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    options = {"seed": 1, "iterations": 3, **SAVED}
    try:
        with pytest.warns(UserWarning, match="last good checkpoint is kept") as caught:
            fill = lambda _: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))  # noqa: E731
            result = psokit.minimize(sphere, BOX, callback=fill, **options)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert len(caught) == 1
    assert [path.name for path in Path().iterdir()] == ["run.npz"]
    assert outcome(psokit.minimize(sphere, BOX, **options)) == outcome(result)


@pytest.mark.parametrize("preset", ["adaptive", "clpso", "canonical"])
def test_an_optimizer_can_be_saved_between_ask_and_tell(preset):
    space = {"a": (-1, 1), "k": psokit.Integer(0, 9), "c": psokit.Choice(["u", "v"])}
    options = {
        "preset": preset,
        "seed": 1,
        "max_evaluations": 500,
        "x0": {"a": 0, "k": 1, "c": "v"},
    }

    def cost(a, k, c):
        return a * a + k + (c == "u")

    optimizer = psokit.Optimizer(space, **options)
    while not optimizer.done:
        points = optimizer.ask()
        optimizer.save("state.npz")
        optimizer = psokit.Optimizer.load("state.npz")
        optimizer.tell([cost(**point) for point in points])
    assert outcome(optimizer.result()) == outcome(drive(psokit.Optimizer(space, **options), cost))


def test_opening_a_checkpoint_runs_no_code():
    source = (EXAMPLES / "my_rule.py").read_text()
    plugins = [str(write("rule.py", source))]
    psokit.Optimizer(BOX, plugins=plugins, velocity="drift").save("state.npz")
    assert not psokit.Optimizer.load("state.npz", plugins=plugins).done
    write("rule.py", source + "\nopen('ran', 'w')")
    with pytest.raises(psokit.ConfigError, match="unknown velocity 'drift'"):
        psokit.Optimizer.load("state.npz")

    class Trap:
        def __reduce__(self):
            return open, ("ran", "w")

    np.savez("trap.npz", header=np.array([Trap()]))
    with pytest.raises(psokit.ConfigError, match="not a checkpoint"):
        psokit.Optimizer.load("trap.npz")
    assert not Path("ran").exists()


def test_warnings_as_errors_do_not_lose_the_result_of_a_failed_save(capsys):
    Path("folder").mkdir()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        block = lambda _: Path(f"folder/.run.npz.{os.getpid()}.part.npz").mkdir(exist_ok=True)  # noqa: E731
        result = psokit.minimize(
            sphere, BOX, iterations=2, checkpoint="folder/run.npz", callback=block
        )
    assert result.success and result.nfev == 300


def test_a_slow_save_never_postpones_the_next_for_long(monkeypatch):
    monkeypatch.setattr("psokit.api.session.INTERVAL", 0.0)
    monkeypatch.setattr("psokit.api.session.LONGEST_INTERVAL", 0.0)
    counts = set()

    def look(result):
        counts.add(read_checkpoint(Path("run.npz")).engine["ledger"]["evaluations"])
        return len(counts) == 4

    class Heavy:
        def __reduce__(self):
            time.sleep(1)  # as 200 MB of args take to digest
            return Heavy, ()

    options = {"args": (Heavy(),), "max_seconds": 9, "callback": look, **SAVED}
    assert "callback" in psokit.minimize(lambda x, heavy: 0.0, BOX, **options).message


def test_an_ask_reaches_the_checkpoint():
    points = psokit.Optimizer(BOX, particles=5, **SAVED).ask()
    tomorrow = psokit.Optimizer(BOX, particles=5, **SAVED)
    tomorrow.tell(sphere(points))
    assert tomorrow.result().fun == sphere(points).min()


def test_of_two_optimizers_on_one_file_the_one_that_is_behind_may_not_write():
    first, second = (psokit.Optimizer(BOX, particles=5, **SAVED) for _ in range(2))
    second.tell(sphere(second.ask()))
    with pytest.raises(psokit.PsokitError, match="another run has written"):
        first.ask()
    assert psokit.Optimizer.load("run.npz").result().nfev == 5


def test_a_live_run_keeps_others_out_until_it_is_killed(cli):
    write(
        "model.py",
        "import os, time\ndef f(x):\n    time.sleep(60 * os.path.exists('hold')); return x",
    )
    table = {"objective": {"name": "python", "function": "model.py:f"}, "space": {"x": [0, 1]}}
    write("run.json", json.dumps(table | {"iterations": 0}))
    command = ("run", "run.json", "--out", "out", "--resume")
    Path("hold").touch()
    process = start_python("-m", "psokit", *command)
    wait_until(Path("out/checkpoint.npz").exists)
    assert "in use by another run" in cli(*command, code=2).stderr
    with pytest.raises(psokit.ConfigError, match="in use"):
        psokit.Optimizer({"x": (0, 1)}, checkpoint="out/checkpoint.npz", resume=True)
    process.kill()
    process.communicate()
    Path("hold").unlink()
    cli(*command)
    assert not list(Path("out").glob(".*"))


@needs_posix
def test_the_lock_of_a_killed_run_is_not_kept_by_its_forked_workers():
    script = """
        import multiprocessing, os, time, psokit
        from concurrent.futures import ProcessPoolExecutor

        def cost(x):
            print(os.getpid(), file=open("calls", "a"), flush=True)
            time.sleep(30)

        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            psokit.minimize(cost, {"x": (0, 1)}, executor=pool, checkpoint="run.npz", iterations=0)
        """
    process = start_python(write("script.py", script))
    wait_until(lambda: lines_in("calls"))
    process.kill()
    process.wait()
    try:
        assert psokit.minimize(lambda x: x, {"x": (0, 1)}, iterations=0, **SAVED).nfev == 100
    finally:
        os.kill(int(lines_in("calls")[0]), signal.SIGKILL)
