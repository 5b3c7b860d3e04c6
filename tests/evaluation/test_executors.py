"""Executors of any kind, their size, and what a batch job's log shows."""

import os
import re
import threading
import time
from concurrent.futures import Executor, ThreadPoolExecutor

import pytest
from support import BOX, needs_posix, outcome, sphere, write

import psokit
from psokit.cli import single


class Wrapped(Executor):
    def __init__(self, threads):
        self.submit = threads.submit


class Queue:
    """Like a scheduler, it starts all that it gets, and its jobs take no callbacks."""

    class Job:
        def __init__(self, future):
            self.done, self.result, self.cancel = future.done, future.result, future.cancel

    def __init__(self, threads):
        self.submit = lambda *call: self.Job(threads.submit(*call))


@pytest.mark.parametrize(
    ("wrap", "options"),
    [
        (lambda threads: threads, {}),
        (Wrapped, {"workers": 20}),
        (Wrapped, {"workers": 20, "asynchronous": True}),
        (Queue, {"workers": 20}),
    ],
)
def test_every_worker_of_an_executor_gets_a_point(wrap, options):
    everyone = threading.Barrier(20, timeout=20)

    def cost(x):
        everyone.wait()
        return sphere(x)

    with ThreadPoolExecutor(20) as threads:
        options = options | {"preset": "adaptive", "noisy": False, "max_evaluations": 20}
        result = psokit.minimize(cost, BOX, executor=wrap(threads), **options)
    assert result.nfev == 20 and result.config.workers == 1  # a rerun starts no 20 processes


def test_no_more_jobs_are_out_than_there_are_workers():
    places = threading.Semaphore(3)

    def cost(x):
        assert places.acquire(blocking=False)
        time.sleep(0.03)
        places.release()
        return sphere(x)

    options = {"particles": 9, "iterations": 0, "seed": 1}
    with ThreadPoolExecutor(9) as threads:
        result = psokit.minimize(cost, BOX, executor=Queue(threads), workers=3, **options)
    assert outcome(result) == outcome(psokit.minimize(sphere, BOX, **options))


@needs_posix
def test_a_job_of_submitit_that_is_killed_fails_alone(monkeypatch):
    submitit = pytest.importorskip("submitit")

    def cost(x):
        if x[0] > 1:
            os.kill(os.getpid(), 9)
        return x[0]

    executor = submitit.AutoExecutor("jobs", cluster="local")
    monkeypatch.setattr("submitit.Job._results_timeout_s", 0)  # its wait for a late result file
    options = {"x0": [[0.5], [2]], "particles": 2, "iterations": 0, "on_error": "skip"}
    result = psokit.minimize(cost, [(0, 2)], executor=executor, **options)
    assert result.fun == 0.5 and "its job gave no result" in result.trials["cause"][1]


def test_small_batches_are_not_taken_for_slow_points():
    def even(x):
        time.sleep(0.22)
        return sphere(x)

    with ThreadPoolExecutor(16) as threads:
        message = psokit.minimize(even, BOX, particles=3, iterations=4, executor=threads).message
    assert "a batch had 3 points" in message and "slow point" not in message


def test_a_log_gets_a_plain_line_now_and_then(capsys, monkeypatch):
    def cost(x):
        time.sleep(0.002)
        return 1 / int(x[0] < 4)

    monkeypatch.setattr("psokit.api.progress.FIRST_LINE", 0.02)
    options = {"max_evaluations": 200, "particles": 10, "seed": 1, "on_error": "skip"}
    result = psokit.minimize(cost, BOX, progress=True, **options)
    lines = capsys.readouterr().err.splitlines()
    assert 2 <= len(lines) <= 12 and all(re.match(r"0:\d\d:\d\d +\d+% \w", line) for line in lines)
    assert lines[-1].endswith(f"100% best 1 after 200 evaluations, {result.failures.count} failed")


@pytest.mark.parametrize(("first_line", "setting"), [(0, ""), (60, ""), (0, "progress = false")])
def test_the_command_line_logs_unasked_unless_it_is_quick(first_line, setting, capfd, monkeypatch):
    monkeypatch.setattr("psokit.api.progress.FIRST_LINE", first_line)
    single.run(write("run.toml", f'objective = "sphere"\niterations = 2\n{setting}'))
    assert bool(capfd.readouterr().err) == (not first_line and not setting)
