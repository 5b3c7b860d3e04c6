"""A mistake in the set-up costs a few evaluations, and a simulator that crashes is searched."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import BOX, lines_in, needs_posix, outcome, sphere, write

import psokit

SKIP = {"on_error": "skip", "max_evaluations": 30, "particles": 10, "seed": 1}
SAVED = SKIP | {"checkpoint": "run.npz"}


def script(text, **options):
    """A program that counts its runs."""
    write("model.sh", f"echo >> '{Path('runs').absolute()}'\n{text}")
    arguments = ["sh", "model.sh", "{0}"]
    return {"name": "command", "arguments": arguments, "files": ["model.sh"], **options}


@needs_posix
@pytest.mark.parametrize(
    ("text", "own", "options", "shown"),
    [
        ("echo power = $1; echo bye", {}, {}, "power = "),
        ("echo power = $1", {"patterns": {"fun": r"Power = (\S+)"}}, {"retries": 2}, "power = "),
        ("echo $1 > out", {"output": "result"}, {}, "result: No such file"),
        ("if then", {}, {}, "yntax error"),
        ("echo $1 $1", {}, {"workers": 2, "asynchronous": True}, "one number"),
    ],
)
def test_a_mistake_is_given_up_at_once(text, own, options, shown):
    result = psokit.minimize(script(text, **own), [(0, 1)], **SKIP | options)
    assert len(lines_in("runs")) <= 4 + options.get("workers", 1)
    assert shown in result.message and "set-up" in result.message and not result.success


@needs_posix
@pytest.mark.parametrize("crash", ["exit 1", "kill -9 $$", "echo no convergence"])
def test_a_simulator_that_mostly_crashes_is_searched(crash):
    command = script(f"case $1 in 0.9*) echo $1;; *) {crash};; esac")
    x0 = [[step / 10] for step in range(9)]
    assert psokit.minimize(command, [(0, 1)], x0=[*x0, [0.95]], **SKIP).fun <= 0.95


def test_a_slow_result_outweighs_quick_failures():
    def cost(x):
        if x[0] < 0:
            raise psokit.SetupError("no value")
        time.sleep(0.1 * (x[0] == 5))
        return sphere(x)

    x0 = [[5, 0, 0], *([-1, step / 10, 0] for step in range(9))]
    with ThreadPoolExecutor(2) as threads:
        result = psokit.minimize(cost, BOX, x0=x0, executor=threads, **SAVED)
    assert outcome(result) == outcome(psokit.minimize(cost, BOX, x0=x0, **SKIP))
    assert result.nfev == 30


def test_the_message_names_a_mistake_that_was_not_the_first_failure():
    first = threading.Lock()
    result = psokit.minimize(lambda x: 1 / 0 if first.acquire(False) else typo, BOX, **SKIP)  # noqa: F821
    assert result.nfev == 6 and "ZeroDivision" in result.message and "'typo'" in result.message


@needs_posix
@pytest.mark.parametrize("resume", [False, True])
def test_each_mend_starts_with_the_whole_budget(resume):
    def run(pattern, space, **options):
        command = script("echo power = $1", patterns={"fun": pattern})
        return psokit.minimize(command, space, preset="canonical", **options)

    run(r"Power (\S+)", [(0, 1)], **SAVED)
    second = run(r"pwr = (\S+)", [(0, 2)], resume=resume, **SAVED)
    assert second.nfev == 5 and "pwr" in second.message
    mended = run(r"power = (\S+)", [(0, 2)], resume=resume, **SAVED)
    assert outcome(mended) == outcome(run(r"power = (\S+)", [(0, 2)], **SKIP))
    with pytest.raises(psokit.ConfigError, match="exists"):
        run(r"power = (\S+)", [(0, 2)], **SAVED)


def needs_a_module(x):
    if "installed" not in sys.path:
        raise ImportError("solver")
    return sphere(x)


def test_a_resume_finds_a_mend_that_is_out_of_sight(monkeypatch):
    assert psokit.minimize(needs_a_module, BOX, **SAVED).nfev == 5
    assert psokit.minimize(needs_a_module, BOX, resume=True, **SAVED).nfev == 30
    monkeypatch.setattr(sys, "path", [*sys.path, "installed"])
    larger = {"max_evaluations": 40}
    mended = psokit.minimize(needs_a_module, BOX, resume=True, **SAVED | larger)
    assert outcome(mended) == outcome(psokit.minimize(sphere, BOX, **SKIP | larger))


def test_failures_that_were_told_by_hand_are_not_replaced():
    optimizer = psokit.Optimizer(BOX, particles=2, max_evaluations=2, checkpoint="run.npz")
    optimizer.tell([float("nan")] * len(optimizer.ask()))
    with pytest.raises(psokit.ConfigError, match="exists"):
        psokit.minimize(sphere, BOX, **SAVED)
