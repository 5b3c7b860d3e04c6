"""Runs whose results, and files, are kept as release 0.2.0 (commit e9bc038) made them.

With that release installed, `python -c "import released_0_2 as r; r.record()"` in this folder
writes the fixtures. There is a run for each way in which that release combined its searches.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import psokit

FORMAT_2 = Path(__file__).parent / "fixtures" / "format-2"
BOX = [(-5, 5)] * 3
MIXED = [(-5, 5), psokit.Integer(-4, 9), psokit.Binary()]
GRID = [psokit.Integer(-3, 5)] * 3
NOISE = np.random.RandomState(0).normal(size=5000)


def valley(x):
    x = [float(value) for value in x]
    return [10 * (x[1] - x[0] * x[0]), 1 - x[0], 10 * (x[2] - x[1] * x[1]), 1 - x[1], 0.5]


def cost(x):
    return sum(part * part for part in valley(x))


def total(x):
    return sum(float(value) for value in x)


def two_costs(x):
    return cost(x), total(x)


class Counted:
    """A function that can be noisy, and be interrupted, by the count of its calls."""

    def __init__(self, function, is_noisy, calls=0, interrupt_at=None):
        self.function, self.is_noisy = function, is_noisy
        self.calls, self.interrupt_at = calls, interrupt_at

    def __call__(self, x):
        if self.calls == self.interrupt_at:
            raise KeyboardInterrupt
        self.calls += 1
        return self.function(x) + NOISE[self.calls] if self.is_noisy else self.function(x)


def stack(broken_at, function=cost, is_noisy=False, space=BOX, **options):
    return broken_at, function, is_noisy, space, {"seed": 3, "max_evaluations": 400} | options


SWARM = {"preset": "canonical", "particles": 10}
MODEL = {"name": "model-swarm", "evaluations": 40}
STACKS = {
    "swarm": stack(123, **SWARM),
    "swarm-equality": stack(123, **SWARM, constraints=psokit.Constraint(total, equals=1)),
    "swarm-kept": stack(
        123, **SWARM, constraints=psokit.Constraint(total, upper=1, keep_feasible=True)
    ),
    "swarm-restarts": stack(333, preset="constriction", particles=5, restart="stagnation"),
    "searcher": stack(77, preset="random-search"),
    "solver": stack(77, preset="differential-evolution"),
    "in-polish": stack(371, **SWARM, polish=True),
    "in-opening": stack(25, **SWARM, opening=MODEL),
    "after-opening": stack(95, **SWARM, opening=MODEL, polish=True),
    "cache": stack(41, space=GRID, **SWARM, noisy=False, max_evaluations=150),
    "known": stack(41, space=GRID, **SWARM, known="known.csv", verify=False),
    "in-review": stack(385, is_noisy=True, **SWARM, noisy=True),
    "fit": stack(391, valley, **SWARM, residuals=True),
    "front": stack(123, two_costs, preset="smpso", particles=10, objectives=2),
    "default-in-test": stack(25),
    "default-in-descent": stack(260),
    "default-grid": stack(90, space=GRID),
    "default-noisy": stack(250, is_noisy=True),
    "default-fit": stack(260, valley, residuals=True),
    "default-front": stack(123, two_costs, objectives=2, max_evaluations=200),
    "adaptive-in-opening": stack(30, preset="adaptive", max_evaluations=80),
    "adaptive-mixed": stack(150, space=MIXED, preset="adaptive", opening=MODEL),
    "adaptive-noisy": stack(250, is_noisy=True, preset="adaptive", opening=MODEL),
    "adaptive-fit": stack(100, valley, preset="adaptive", residuals=True),
}
STUDY = {
    "seeds": 2,
    "max_evaluations": 200,
    "problems": [{"objective": "quartic"}, {"objective": {"name": "sphere", "dimensions": 2}}],
    "algorithms": {"canonical": {"particles": 10}, "canonical-plus": {}},
}


def write_known():
    rows = [(1, 2, 3), (0, 0, 0), (2, 2, 2), (-1, 1, 1)]
    lines = ["x0,x1,x2,fun", *(f"{a},{b},{c},{cost((a, b, c))}" for a, b, c in rows), "4,4,4,"]
    Path("known.csv").write_text("\n".join(lines))


def summary(result):
    table = result.trials
    values = table["fun"] if "fun" in table else table["f0"]
    return {
        "x": [float(value) for value in result.x],
        "fun": np.ravel(result.fun).tolist(),
        "nfev": result.nfev,
        "nit": result.nit,
        "ids": table["id"].tolist()[-3:],
        "values": values.tolist()[:: max(len(values) // 12, 1)],
    }


def whole_run(name, calls=0, interrupt_at=None, **further):
    _, function, is_noisy, space, options = STACKS[name]
    write_known()
    objective = Counted(function, is_noisy, calls, interrupt_at)
    return psokit.minimize(objective, space, **options | further)


def with_pending(name):
    """An optimizer that has had results in any order, and still awaits some."""
    broken_at, function, is_noisy, space, options = STACKS[name]
    write_known()
    optimizer, objective = psokit.Optimizer(space, **options), Counted(function, is_noisy)
    while objective.calls < broken_at - 5:
        optimizer.suggest(5 - len(optimizer.pending))
        for point in optimizer.pending[:0:-2]:
            optimizer.observe(point.id, objective(point.x))
        optimizer.observe((oldest := optimizer.pending[0]).id, objective(oldest.x))
    optimizer.suggest(3)
    return optimizer


def slow_until_killed():
    calls = []

    def slow(x):
        if len(calls) == 13:
            os.kill(os.getpid(), 9)
        calls.append(time.sleep(0.11))
        return cost(x)

    slow.__module__ = __name__
    psokit.minimize(slow, BOX, checkpoint=FORMAT_2 / "killed.npz", **STACKS["swarm"][-1])


def record():
    shutil.rmtree(FORMAT_2, ignore_errors=True)
    FORMAT_2.mkdir()
    expected, here = {}, Path.cwd()
    os.chdir(tempfile.mkdtemp())
    for name, (broken_at, *_) in STACKS.items():
        try:
            whole_run(name, interrupt_at=broken_at, checkpoint=FORMAT_2 / f"{name}.npz")
        except psokit.Interrupted as error:
            so_far = summary(error.result)
        optimizer = with_pending(name)
        optimizer.save(FORMAT_2 / f"{name}-pending.npz")
        expected[name] = {
            "whole": summary(whole_run(name)),
            "so_far": so_far,
            "observed": summary(optimizer.result()),
            "pending": [[each.id, [float(v) for v in each.x]] for each in optimizer.pending],
        }
    for path in FORMAT_2.glob("*.npz"):
        _compress(path)
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(run)}" for name, run in expected.items())
    (FORMAT_2 / "expected.json").write_text(f"{{\n{lines}\n}}\n")

    psokit.compare(STUDY, "study")
    shutil.copy("study/results.sqlite", FORMAT_2 / "study.sqlite")
    killed = "import released_0_2; released_0_2.slow_until_killed()"
    subprocess.run([sys.executable, "-c", killed], cwd=here)
    (FORMAT_2 / ".killed.npz.lock").unlink()


def _compress(path):
    """The same members in less room, and without the folder in which `known` was."""
    with np.load(path) as archive:
        members = dict(archive)
    header = members["header"].tobytes().replace(f"{Path.cwd()}/".encode(), b"")
    np.savez_compressed(path, **members | {"header": np.frombuffer(header, dtype=np.uint8)})
