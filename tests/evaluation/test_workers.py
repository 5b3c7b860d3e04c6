import itertools
import json
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import psutil
import pytest
from support import BOX, is_gone, lines_in, needs_posix, outcome, start_python, wait_until, write

import psokit

SMALL = {"seed": 1, "particles": 8, "iterations": 3}
X0 = [[0.5, 0, 0], [-5, 0, 0]]


@pytest.mark.parametrize("vectorized", [False, True])
def test_the_result_does_not_depend_on_where_it_is_evaluated(vectorized):
    centre = np.arange(3)

    def run(**options):
        return outcome(
            psokit.minimize(
                lambda x: ((x - centre) ** 2).sum(axis=-1),
                BOX,
                constraints=psokit.Constraint(lambda x: x.sum(axis=-1), equals=1),
                vectorized=vectorized,
                max_evaluations=1005,
                seed=1,
                **options,
            )
        )

    with (
        ThreadPoolExecutor(3) as threads,
        ProcessPoolExecutor(1, get_context("spawn")) as processes,
    ):
        assert run() == run(workers=-1) == run(executor=threads) == run(executor=processes)


def test_data_travels_once_to_each_worker_and_blas_is_held_back(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)

    def arrive():  # a file each, since on Windows two appends can overwrite each other
        with Path(f"arrival-{os.getpid()}").open("a") as file:
            print(os.environ["OPENBLAS_NUM_THREADS"], file=file)

    class Data:
        def __reduce__(self):
            return arrive, ()

    def objective(x, data):
        # Or the run could end before the slower worker has started.
        while sum(file.stat().st_size > 0 for file in Path().glob("arrival-*")) < 2:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        time.sleep(0.02)
        return 0

    deadline = time.monotonic() + 60
    psokit.minimize(objective, BOX, args=(Data(),), workers=2, **SMALL)
    threads = [int(line) for file in Path().glob("arrival-*") for line in lines_in(file)]
    assert len(threads) == 2
    assert 2 * max(threads) <= max(os.cpu_count(), 2)


def test_a_slow_point_idles_no_worker():
    def objective(x):
        if x[0] == 0.5:  # ends only when the other worker has done all the rest
            while len(list(Path().glob("done*"))) < 7:
                time.sleep(0.01)
        time.sleep(0.02)
        Path(f"done{x[0]}").touch()
        return 0.0

    options = {"particles": 8, "iterations": 0, "x0": X0, "workers": 2}
    assert psokit.minimize(objective, BOX, **options).nfev == 8


@pytest.mark.parametrize(
    ("fault", "options", "cause"),
    [
        (lambda: 1 / 0, {}, "ZeroDivisionError"),
        (lambda: 1 / 0, {"vectorized": True}, "ZeroDivisionError"),
        (lambda: 1 / 0, {"workers": 2}, "ZeroDivisionError"),
        (lambda: os._exit(3), {"workers": 2}, "died"),
        (lambda: os._exit(3), {"workers": 2, "vectorized": True}, "died"),
        (lambda: time.sleep(600), {"timeout": 1}, "timed out"),
        (lambda: 10**10**10, {"timeout": 1, "workers": 2}, "timed out"),
    ],
)
def test_only_the_failing_point_is_blamed(fault, options, cause):
    def objective(x, fails):
        culprit = x[..., 0] == 0.5
        if fails and culprit.any():
            fault()
        return np.where(culprit, np.nan, (x * x).sum(axis=-1))

    result = psokit.minimize(
        objective, BOX, args=[True], x0=X0, on_error="skip", **SMALL, **options
    )
    assert result.failures.count == 1
    assert result.failures.examples[0].x.tolist() == X0[0]
    assert cause in result.failures.examples[0].cause
    assert outcome(result) == outcome(psokit.minimize(objective, BOX, args=[False], x0=X0, **SMALL))


def test_the_default_raises_with_the_workers_traceback():
    class Awkward(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} {second}")

    def simulate(x):
        raise Awkward("mesh", "broke")

    with pytest.raises(psokit.ObjectiveError, match="Awkward: mesh broke") as error:
        psokit.minimize(simulate, BOX, workers=2)
    assert "in simulate" in str(error.value.__cause__.__cause__)


def test_retries():
    calls = []

    def flaky(x):
        calls.append(x[0])
        return 1 / (len(calls) % 3 == 0)

    assert (
        psokit.minimize(flaky, BOX, retries=2, preset="canonical", **SMALL).nfev
        == 32
        == len(calls) / 3
    )
    with pytest.raises(psokit.ObjectiveError):
        psokit.minimize(flaky, BOX, retries=1, **SMALL)


def test_a_run_that_only_fails_stops_early():
    result = psokit.minimize(lambda x: {}["licence"], BOX, on_error="skip")
    assert (result.success, result.nfev, len(result.failures.examples)) == (False, 100, 5)
    assert "All 100 evaluations failed; the first: KeyError: 'licence'" in result.message


def test_what_cannot_work_is_refused():
    with ThreadPoolExecutor() as executor, pytest.raises(psokit.ConfigError, match=r"^timeout"):
        psokit.minimize(sum, BOX, executor=executor, timeout=1)
    lock = threading.Lock()
    with pytest.raises(psokit.ConfigError, match="cannot be sent to a worker"):
        psokit.minimize(lambda x: lock.locked(), BOX, workers=2)


def test_nothing_outlives_a_killed_script_that_has_no_main_guard():
    script = """
        import os, subprocess, sys, psokit

        def hog(x):
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            with open(f"pids-{os.getpid()}", "w") as file:
                file.write(f"{os.getpid()}\\n{child.pid}\\n")
            return 10**10**10  # holds the GIL

        psokit.minimize(hog, [(0, 1)], workers=2)
        """

    def pids():
        return [int(line) for file in Path().glob("pids-*") for line in lines_in(file)]

    process = start_python(
        write("script.py", script), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    wait_until(lambda: len(pids()) == 4)
    process.kill()
    process.wait()
    wait_until(lambda: all(map(is_gone, pids())), seconds=10)


def test_points_go_singly_once_some_have_been_slow():
    calls = itertools.count()

    class Counting(ThreadPoolExecutor):
        tasks = 0

        def submit(self, *arguments, **options):
            self.tasks += 1
            return super().submit(*arguments, **options)

    def objective(x):
        time.sleep(0.6 if next(calls) == 0 else 0)
        return 0.0

    with Counting(1) as executor:
        psokit.minimize(
            objective, BOX, preset="canonical", particles=24, iterations=1, executor=executor
        )
    assert executor.tasks == 48


def test_an_executors_initializer_reaches_a_function_in_a_script():
    script = """
        import multiprocessing, threading, psokit
        from concurrent.futures import ProcessPoolExecutor

        engine = None

        def start():
            global engine
            engine = threading.Lock(), 3

        def cost(x):
            return abs(x - engine[1])

        if __name__ == "__main__":
            for method in (multiprocessing.get_all_start_methods()[0], "spawn"):
                with ProcessPoolExecutor(1, multiprocessing.get_context(method), start) as pool:
                    options = {"x0": {"x": 3}, "iterations": 0, "executor": pool}
                    print(psokit.minimize(cost, {"x": (0, 5)}, **options).fun)
        """
    assert start_python(write("script.py", script)).communicate() == ("0.0\n0.0\n", "")


def test_a_worker_that_loads_a_large_model_is_kept():
    def objective(x, model=[]):  # noqa: B006
        model.append(None if model else np.ones(45_000_000))
        time.sleep(0.4)
        return len(model)

    assert psokit.maximize(objective, BOX, particles=6, iterations=0, timeout=20).fun == 6


@needs_posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_signal_that_reaches_the_workers_first_fails_no_point(name, cli):
    model = "import time\ndef f(x):\n    print(file=open('calls', 'a'))\n    time.sleep(0.2)\n"
    write("model.py", f"{model}    return x")
    config = {"objective": {"name": "python", "function": "model.py:f"}, "space": {"x": [0, 1]}}
    config |= {"preset": "canonical", "max_evaluations": 6, "on_error": "skip", "workers": 2}
    command = "run", write("run.json", json.dumps(config)), "--out", "out"
    with start_python("-m", "psokit", *command) as run:
        wait_until(lambda: len(lines_in("calls")) >= 3)
        for child in psutil.Process(run.pid).children(recursive=True):
            child.send_signal(getattr(signal, name))
        time.sleep(0.05)
        run.send_signal(getattr(signal, name))
    result = json.loads(cli(*command, "--resume", "--json").stdout)
    assert (result["nfev"], result["failures"]["count"]) == (6, 0)


@needs_posix
def test_a_point_that_always_signals_its_worker_fails_in_the_end():
    def objective(x):
        return os.kill(os.getpid(), signal.SIGTERM) if x[0] == 0.5 else 1.0

    result = psokit.minimize(objective, BOX, x0=X0, workers=2, on_error="skip", **SMALL)
    assert [each.cause for each in result.failures.examples] == [
        "its worker was stopped by a signal"
    ]
