"""Against a real scheduler and real workers, in processes of their own on loopback."""

import json
import os
import random
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster
from support import BOX, EXAMPLES, is_gone, lines_in, outcome, start_python, wait_until, write

import psokit

pytestmark = pytest.mark.xdist_group("dask")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    file, processes = folder / "scheduler.json", []
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    env = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": folder, "env": env}

    def start(*arguments):
        command = ("-m", "dask", *arguments, *local, "--scheduler-file", file)
        processes.append(start_python(*command, **quiet))

    try:
        start("scheduler", "--port", "0")
        wait_until(lambda: file.exists() and file.stat().st_size)
        start("worker", "--nworkers", "2", "--nthreads", "1")
        with Client(json.loads(file.read_text())["address"], set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client
    finally:
        for process in processes:
            children = psutil.Process(process.pid).children(recursive=True)
            for each in (process, *children):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            process.wait()


def test_a_worker_killed_mid_run_changes_nothing(cluster):
    def run(**options):
        options |= {"seed": 1, "particles": 8, "iterations": 5}
        return psokit.minimize(lambda x: float(x @ x), BOX, **options)

    victim = next(iter(cluster.run(os.getpid).values()))
    killed = []

    def kill(result):
        if result.nit == 2:
            killed.append(psutil.Process(victim).kill())

    assert outcome(run(executor=cluster, callback=kill)) == outcome(run())
    assert killed


def test_equal_points_of_a_noisy_objective_are_each_evaluated(cluster, tmp_path):
    def noisy(x):
        (tmp_path / str(random.random())).touch()
        return 0.0

    psokit.minimize(noisy, BOX, x0=[[0, 0, 0]] * 8, particles=8, iterations=0, executor=cluster)
    assert len(list(Path().iterdir())) == 8


def test_a_point_that_kills_workers_is_blamed_alone(cluster):
    def objective(x):
        return os._exit(1) if x[0] == 0.5 else 0.0

    options = {"particles": 6, "iterations": 0, "on_error": "skip", "x0": [0.5, 0, 0]}
    result = psokit.minimize(objective, BOX, executor=cluster, **options)
    assert [failure.x[0] for failure in result.failures.examples] == [0.5]


def test_configs_and_studies_reach_a_cluster_by_address(cluster):
    executor = {"name": "dask", "address": cluster.scheduler.address}
    config = {"max_evaluations": 60, "polish": {"share": 0.4}, "opening": {"batch": 4}}
    remote = psokit.run(EXAMPLES / "tin.toml", executor=executor, **config)
    assert outcome(remote) == outcome(psokit.run(EXAMPLES / "tin.toml", **config))
    study = {
        "seeds": 3,
        "max_evaluations": 300,
        "plugins": [str(EXAMPLES / "my_rule.py")],
        "problems": [{"objective": "himmelblau"}],
        "algorithms": {"mine": {"velocity": "drift"}},
    }
    psokit.compare(study, "there", executor=executor, report=False)
    psokit.compare(study, "here", report=False)
    here, there = ([run["x"] for run in psokit.load_results(name)] for name in ("here", "there"))
    assert here == there
    assert None not in here


def test_a_study_with_a_timeout(cluster):
    problem = {"objective": lambda x: x[0], "space": BOX, "timeout": 30}
    study = {"seeds": 1, "max_evaluations": 3, "problems": [problem]}
    assert not psokit.compare(
        study | {"algorithms": {"canonical": {}}}, "out", executor=cluster
    ).failed


@pytest.mark.parametrize("x0", [0, 1])
def test_a_program_ends_with_its_run(x0, cluster, tmp_path):
    script = """
        import os, sys, time
        if float(sys.argv[1]):
            print(os.getpid(), os.getcwd(), file=open(sys.argv[2], "a"), flush=True)
            time.sleep(60)
        print(1)
        """
    arguments = ["{python}", str(write("model.py", script)), "{x}", str(tmp_path / "log")]
    command = {"name": "command", "arguments": arguments}
    options = {"x0": {"x": x0}, "particles": 2, "max_seconds": 4, "executor": cluster}
    cluster.wait_for_workers(2, timeout=60)
    assert psokit.minimize(command, {"x": (0, 1)}, **options).nfev == 1 - x0
    pid, folder = lines_in("log")[0].split()
    wait_until(lambda: is_gone(int(pid)) and not Path(folder).exists(), seconds=10)


def test_a_cluster_object_is_an_executor():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    local["processes"] = False
    with LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        assert psokit.minimize(sum, BOX, particles=3, iterations=1, executor=cluster).nfev == 6


def test_the_table_and_an_asynchronous_run(cluster):
    def simulate(x):
        return psokit.Outcome(float(x @ x), [1 - x[0]], {"twice": 2 * x[0]})

    options = {"preset": "adaptive", "max_evaluations": 70, "executor": cluster}
    table = psokit.minimize(simulate, BOX, asynchronous=True, **options).trials
    assert len(table) == 70
    assert table["twice"].tolist() == (2 * table["x0"]).tolist()
