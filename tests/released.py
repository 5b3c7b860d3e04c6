"""Runs whose results, and files, are kept as release 0.1.0 (commit 220a41a) made them.

With that release installed, `python -c "import released; released.record()"` in this folder writes
the fixtures. The objectives use arithmetic alone, which rounds alike on every machine.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

import psokit

FIXTURES = Path(__file__).parent / "fixtures"
FORMAT_1 = FIXTURES / "format-1"
PRESETS = (
    *("canonical", "constriction", "decreasing-inertia", "tvac", "spso2011", "clpso", "fips"),
    *("binary", "adaptive"),
)
SPACE = [(-5, 5), (0, 3), psokit.Real(-2, 2, bounded=False), psokit.Integer(-4, 9), psokit.Binary()]
BOX = [(-5, 5)] * 3


def ripples(x):
    x = [float(value) for value in x]
    cost = sum((value - 0.7) * (value - 0.7) + 3 * abs(value - round(value)) for value in x)
    return np.nan if x[0] > 4 else cost


def total(x):
    return sum(float(value) for value in x)


VARIANTS = {
    "plain": {},
    "maximized": {"direction": "maximize", "x0": [1, 1, 1, 1, 1]},
    "inequality": {"constraints": psokit.Constraint(total, upper=1)},
    "equality": {"constraints": psokit.Constraint(total, equals=2.5), "restart": "stagnation"},
}
GOLDEN_RUNS = [
    (preset, variant)
    for preset in PRESETS
    for variant in VARIANTS
    if (preset, variant) != ("adaptive", "maximized")  # it flies apart, which magnifies rounding
]


def golden_run(preset, variant, **options):
    options |= {"preset": preset, "seed": 7, "max_evaluations": 1234, "polish": False}
    result = psokit.minimize(ripples, SPACE, **options, **VARIANTS[variant])
    return summary(result)


def summary(result):
    history = result.history
    return {
        "x": [float(value) for value in result.x],
        "nfev": result.nfev,
        "nit": result.nit,
        "rows": len(history),
        "gains": sorted({float(value) for value in history.fun if value == value}),
    }


class Trail(psokit.VelocityRule):
    """A rule defined in a script, with state."""

    pull: float = 1.2

    def start(self, swarm, rng):
        return {"trail": np.zeros_like(swarm.position), "moves": 0}

    def velocity(self, swarm, neighbours, state, rng):
        state["moves"] += 1
        state["trail"] = 0.5 * state["trail"] + swarm.velocity
        towards = neighbours.guides(swarm) - swarm.position
        return state["trail"] / (3 + state["moves"] % 2) + self.pull * rng.random() * towards


class Valley:
    """Rosenbrock's function, which counts its calls and can be interrupted at one of them."""

    def __init__(self, interrupt_at=None):
        self.calls, self.interrupt_at = 0, interrupt_at

    def __call__(self, x):
        if self.calls == self.interrupt_at:
            raise KeyboardInterrupt
        self.calls += 1
        bends, rests = x[1:] - x[:-1] * x[:-1], 1 - x[:-1]
        return total(100 * bends * bends + rests * rests)


BROKEN_OFF = {  # the calls that each run made, and its options
    "script-rule": (45, {"velocity": Trail(), "particles": 8, "max_evaluations": 200}),
    "mid-relaxation": (
        207,
        {
            "constraints": psokit.Constraint(total, equals=1),
            "particles": 10,
            "max_evaluations": 1500,
            "record_positions": True,
        },
    ),
    "mid-polish": (430, {"preset": "adaptive", "max_evaluations": 500}),
}
ASKED = {"preset": "adaptive", "seed": 1, "max_evaluations": 300}
STUDY = {
    "seeds": 2,
    "max_evaluations": 300,
    "problems": [{"objective": {"name": "python", "function": "released:total"}, "space": BOX}],
    "algorithms": {"canonical": {"particles": 10}, "adaptive": {}, "own": {"velocity": Trail()}},
}


def record():
    golden = {f"{p} {v}": golden_run(p, v) for p, v in GOLDEN_RUNS}
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(run)}" for name, run in golden.items())
    (FIXTURES / "golden.json").write_text(f"{{\n{lines}\n}}\n")

    expected = {}
    for name, (calls, options) in BROKEN_OFF.items():
        path = FORMAT_1 / f"{name}.npz"
        path.unlink(missing_ok=True)
        try:
            psokit.minimize(Valley(calls), BOX, seed=1, checkpoint=path, **options)
        except psokit.Interrupted as error:
            so_far = error.result.fun
        whole = psokit.minimize(Valley(), BOX, seed=1, **options)
        expected[name] = {"so_far": so_far, "whole": summary(whole)}

    optimizer, cost = psokit.Optimizer(BOX, **ASKED), Valley()
    for _ in range(5):
        optimizer.tell([cost(x) for x in optimizer.ask()])
    points = optimizer.ask().tolist()
    optimizer.save(FORMAT_1 / "asked.npz")
    while not optimizer.done:
        optimizer.tell([cost(x) for x in optimizer.ask()])
    expected["asked"] = {"points": points, "whole": summary(optimizer.result())}
    (FORMAT_1 / "expected.json").write_text(json.dumps(expected) + "\n")

    with tempfile.TemporaryDirectory() as folder:
        psokit.compare(STUDY, folder)
        shutil.copy(Path(folder, "results.sqlite"), FORMAT_1 / "study.sqlite")
