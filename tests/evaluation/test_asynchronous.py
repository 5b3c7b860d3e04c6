import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import BOX, EXAMPLES, lines_in, outcome, sphere, start_python, wait_until, write

import psokit


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "adaptive"},
        {"preset": "cma-es"},
        {"particles": 3, "plugins": [str(EXAMPLES / "my_rule.py")], "velocity": "drift"},
        {"preset": "clpso", "particles": 4, "vectorized": True},
    ],
)
def test_no_worker_waits_even_with_more_workers_than_particles(options):
    calls, everyone, released = [], threading.Barrier(16, timeout=30), threading.Event()

    def objective(x):
        with lock:
            calls.append(x)
            count = len(calls)
        if 100 < count <= 115:  # only possible if all 16 workers have a point at once
            everyone.wait()
        if count == 1:  # and the first point ends only when nearly all the others have
            everyone.wait()
            assert released.wait(30)
        if count == 290:
            released.set()
        return sphere(x)

    lock = threading.Lock()
    with ThreadPoolExecutor(16) as threads:
        options = options | {"executor": threads, "asynchronous": True, "max_evaluations": 300}
        result = psokit.minimize(objective, BOX, **options)
    assert result.nfev == len(calls) == len(result.trials) == 300
    assert result.success and result.fun == result.trials["fun"].min()
    points = np.column_stack([result.trials[f"x{k}"] for k in range(3)])
    assert result.trials["fun"].tolist() == sphere(points).tolist()


def test_constraints_failures_and_mixed_variables_in_processes():
    def cost(a, b, k):
        return a * a + b * b + 1 / k

    space = {"a": (-5, 5), "b": (-5, 5), "k": psokit.Integer(0, 4)}
    options = {"constraints": psokit.Constraint(lambda a, b, k: a + b, equals=2, tolerance=1e-3)}
    options |= {"workers": 2, "asynchronous": True, "on_error": "skip", "max_evaluations": 1500}
    result = psokit.minimize(cost, space, preset="adaptive", **options)
    assert result.feasible and result.fun == pytest.approx(2.25, abs=0.3)
    assert result.failures.count == (result.trials["k"] == 0).sum()


def test_a_synchronous_run_with_idle_workers_names_the_option():
    def uneven(x):
        time.sleep(0.4 if x[0] == 1 else 0.002)
        return 0.0

    options = {"x0": [1, 0, 0], "particles": 4, "iterations": 3, "velocity": {"social": 0}}
    with ThreadPoolExecutor(4) as threads:
        assert (
            "asynchronous=True" in psokit.minimize(uneven, BOX, executor=threads, **options).message
        )
        assert "busy" not in psokit.minimize(sphere, BOX, executor=threads, **options).message


@pytest.mark.parametrize("mode", [{}, {"workers": 2}, {"workers": 2, "asynchronous": True}])
def test_after_a_kill_no_slow_evaluation_that_had_ended_is_made_again(mode):
    model = """
        import os, time
        def f(x):
            time.sleep(0.12 if x[0] > 0 and os.path.exists("slow") else 0)
            print(x.tolist(), x[0] > 0, file=open("ended", "a"))
            while len(open("ended").readlines()) > 24 and os.path.exists("slow"):
                print(x.tolist(), file=open("held", "a"))
                time.sleep(1)
            return float(x @ x)
        """
    write("model.py", model)
    table = {"objective": {"name": "python", "function": "model.py:f"}, "space": BOX, **mode}
    table |= {"preset": "adaptive", "noisy": False, "max_evaluations": 60, "seed": 1}
    write("run.json", json.dumps(table))
    Path("slow").touch()
    code = "import psokit; psokit.api.session.INTERVAL = 99;"
    code += "psokit.run('run.json', checkpoint='run.npz')"
    process = start_python("-c", code)
    wait_until(
        lambda: len(set(lines_in("held"))) == mode.get("workers", 1) or len(lines_in("held")) > 1
    )
    process.kill()
    process.communicate()
    slow = {line[:-5] for line in lines_in("ended") if line.endswith("True")} - set(
        lines_in("held")
    )
    Path("slow").unlink()
    write("ended", "")
    with Path("run.npz.journal").open("a") as journal:
        journal.write('{"token": "cut sho')

    result = psokit.run("run.json", checkpoint="run.npz", resume=True, verify=False)
    assert len(slow) > 4 and not any(line.startswith(tuple(slow)) for line in lines_in("ended"))
    table = result.trials
    assert slow <= {str([row["x0"], row["x1"], row["x2"]]) for row in table.rows()}
    assert result.nfev == len(table) == 60 and not Path("run.npz.journal").exists()
    if "asynchronous" not in mode:
        assert outcome(result) == outcome(psokit.run("run.json", workers=1))
