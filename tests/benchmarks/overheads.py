"""What workers, checkpoints and studies cost.

python tests/benchmarks/overheads.py [workers] [checkpoints] [studies]
"""

import argparse
import contextlib
import resource
import tempfile
from pathlib import Path
from time import perf_counter, thread_time

import numpy as np
import psutil

import psokit
from psokit.studies.outputs import write_outputs

BOX = [(-5, 5)] * 10


def burn(x, seconds=0.01):
    until = thread_time() + seconds
    while thread_time() < until:
        pass
    return float(x @ x)


def uneven(x):
    return burn(x, 0.1 if int(abs(x[0]) * 1e6) % 10 == 0 else 0.002)


def once_started(objective, **options):
    """Seconds from the end of the first iteration to the end of the last."""
    stamps = []
    options |= {"iterations": 6, "seed": 1, "callback": lambda _: stamps.append(perf_counter())}
    psokit.minimize(objective, BOX, preset="canonical", **options)
    return stamps[-1] - stamps[0]


def workers():
    for objective in (burn, uneven):
        speed_up = once_started(objective) / once_started(objective, workers=2)
        print(f"two workers, {objective.__name__}: {speed_up:.2f}×")


def checkpoints():
    def sphere(x):
        return np.einsum("ij,ij->i", x, x)

    large = {"space": [(-5, 5)] * 100, "particles": 1000, "backend": "numpy"}
    jobs = {
        "10 ms objective": {"objective": burn, "space": BOX, "iterations": 5},
        "sphere, 1,000 × 100": {
            "objective": sphere,
            "vectorized": True,
            "iterations": 8000,
            **large,
        },
    }
    for name, job in jobs.items():
        times = {None: [], "run.npz": []}
        for _ in range(5):
            for checkpoint, taken in times.items():
                Path("run.npz").unlink(missing_ok=True)
                started = perf_counter()
                psokit.minimize(**job, preset="canonical", seed=1, checkpoint=checkpoint)
                taken.append(perf_counter() - started)
        plain, saved = map(min, times.values())
        print(f"checkpoints, {name}: {saved / plain - 1:+.1%} of {plain:.1f} s")


def studies():
    problems = [{"objective": "rastrigin", "grid": {"objective.dimensions": list(range(2, 26))}}]
    algorithms = {"canonical": {"grid": {"particles": list(range(20, 32))}}}
    study = {"seeds": 35, "max_evaluations": 300, "problems": problems, "algorithms": algorithms}
    memory = []

    def watch(x):
        memory.append(psutil.Process().memory_info().rss / 1e6)
        return x.sum(axis=1)

    probe = {"objective": watch, "space": BOX, "vectorized": True}
    single = {"max_evaluations": 1, "problems": [probe], "algorithms": {"canonical": {}}}
    psokit.compare(single | {"seeds": 10_000}, "flat")
    print(f"memory at run 500 and at run 10,000: {memory[500]:.0f} MB, {memory[-1]:.0f} MB")

    started = perf_counter()
    psokit.compare(study, "out")
    whole, started = perf_counter() - started, perf_counter()
    write_outputs(Path("out"))
    report = perf_counter() - started
    runs = psokit.load_results("out")
    started = perf_counter()
    for run in runs:
        psokit.run(run["config"])
    direct = perf_counter() - started
    added = (whole - report - direct) / len(runs)
    print(
        f"{len(runs):,} runs: the runner adds {added * 1e3:.2f} ms to each; report {report:.1f} s"
    )
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB")


PARTS = {"workers": workers, "checkpoints": checkpoints, "studies": studies}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for part in parser.parse_args().parts:
            PARTS[part]()
