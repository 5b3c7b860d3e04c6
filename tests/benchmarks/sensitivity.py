"""How accurate and how honest `psokit.sensitivity` is, beside SALib with twice the evaluations.

    python tests/benchmarks/sensitivity.py

An error is the root mean square over all first and total indices and all seeds. SALib has a power
of two as its sample size, as it asks, and no second-order indices.
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

import psokit


@dataclass(frozen=True)
class Model:
    function: Callable
    """Of an array with a row for each variable."""
    ranges: list[tuple[float, float]]

    def __call__(self, points):
        return self.function(points.T)


def ishigami(x):
    return np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2


def g_function(x):
    a = np.array([0, 1, 4.5, 9, 99, 99])[:, None]
    return ((np.abs(4 * x - 2) + a) / (1 + a)).prod(axis=0)


def borehole(x):
    rw, r, tu, hu, tl, hl, length, kw = x
    log = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (log * (1 + 2 * length * tu / (log * rw**2 * kw) + tu / tl))


def steps(x):
    return (x[0] + x[1] > 1.2) + 0.5 * (x[2] > 0.3) * x[3]


def piston(x):
    mass, area, volume, spring, pressure, ambient, gas = x
    force = pressure * area + 19.62 * mass - spring * volume / area
    work = pressure * volume * ambient / gas
    swept = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * work) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * work / swept**2))


def wing(x):
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = x
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    scale = 0.036 * area**0.758 * fuel**0.0035 * pressure**0.006 * (load * gross) ** 0.49
    return shape * scale + area * paint


def friedman(x):
    return 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]


def oscillator(x):
    mass, damping, spring, time = x
    return np.exp(-damping * time / (2 * mass)) * np.cos(np.sqrt(spring / mass) * time)


def bell(x):
    return np.exp(-(((x - 0.4) * 2.5 * 0.85 ** np.arange(20)[:, None]) ** 2).sum(axis=0))


def arm(x):
    return np.abs((x[:4] * np.exp(1j * x[4:].cumsum(axis=0))).sum(axis=0))


def weakest(x):
    return (x * np.array([1, 1.5, 2, 3, 5])[:, None]).min(axis=0)


def corner(x):
    return (1 + np.array([2, 1.5, 1, 0.5]) @ x) ** -5.0


def circuit(x):
    rb1, rb2, rf, rc1, rc2, gain = x
    load = gain * (rc2 + 9)
    base = 12 * rb2 / (rb1 + rb2) + 0.74
    return (base * load + 11.35 * rf + 0.74 * rf * load / rc1) / (load + rf)


def dose(x):
    absorption, elimination, volume, time = x
    decay = np.exp(-elimination * time) - np.exp(-absorption * time)
    return absorption * decay / (volume * (absorption - elimination))


def growth(x):
    rate, capacity, first, time, harvest = x
    return capacity / (1 + (capacity / first - 1) * np.exp(-(rate - harvest) * time))


def wave(x):
    return np.cos(0.6 + np.array([4, 3, 2, 1.5, 1, 0.5]) @ x)


def payoff(x):
    return np.maximum(x[0] * x[1] + 0.5 * x[2] - x[3], 0) + 0.2 * x[4]


def pairs(*ends):
    return list(zip(ends[::2], ends[1::2], strict=True))


UNIT = [(0, 1)]
TUNED_ON = {
    "Ishigami": Model(ishigami, [(-np.pi, np.pi)] * 3),
    "borehole": Model(
        borehole,
        pairs(0.05, 0.15, 100, 5e4, 63070, 115600, 990, 1110, 63.1, 116, 700, 820, 1120, 1680)
        + pairs(9855, 12045),
    ),
    "g-function": Model(g_function, UNIT * 6),
    "steps": Model(steps, UNIT * 4),
    "oscillator": Model(oscillator, pairs(1, 2, 0.1, 1, 2, 10, 1, 3)),
    "robot arm": Model(arm, UNIT * 4 + [(0, 2 * np.pi)] * 4),
    "weakest link": Model(weakest, UNIT * 5),
    "corner peak": Model(corner, UNIT * 4),
}
HELD_OUT = {
    "piston": Model(
        piston, pairs(30, 60, 0.005, 0.02, 0.002, 0.01, 1e3, 5e3, 9e4, 11e4, 290, 296, 340, 360)
    ),
    "wing weight": Model(
        wing,
        pairs(150, 200, 220, 300, 6, 10, -10, 10, 16, 45, 0.5, 1, 0.08, 0.18, 2.5, 6, 1700, 2500)
        + pairs(0.025, 0.08),
    ),
    "Friedman": Model(friedman, UNIT * 10),
    "bell": Model(bell, UNIT * 20),
    "circuit": Model(circuit, pairs(50, 150, 25, 70, 0.5, 3, 1.2, 2.5, 0.25, 1.2, 50, 300)),
    "dose": Model(dose, pairs(0.6, 3, 0.05, 0.5, 5, 30, 0.5, 12)),
    "growth": Model(growth, pairs(0.3, 1.5, 50, 150, 1, 10, 2, 8, 0, 0.3)),
    "wave": Model(wave, UNIT * 6),
    "payoff": Model(payoff, UNIT * 5),
}


def truth(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The indices and their own errors: by formula, or SciPy's from 8 samples of 2^16 rows."""
    if model.function is ishigami:
        a, b, both = (1 + np.pi**4 / 50) ** 2 / 2, 49 / 8, np.pi**8 * 8 / 22500
        return np.array([a, b, 0, a + both, b, both]) / (a + b + both), np.zeros(6)
    dists = [stats.uniform(low, high - low) for low, high in model.ranges]
    runs = (stats.sobol_indices(func=model.function, n=2**16, dists=dists, rng=k) for k in range(8))
    found = [np.concatenate([run.first_order, run.total_order]) for run in runs]
    return np.mean(found, axis=0), stats.sem(found)


def own(model: Model, budget: int, seed: int) -> tuple[np.ndarray, np.ndarray, bool]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        options = {"max_evaluations": budget, "vectorized": True, "seed": seed}
        table = psokit.sensitivity(model, model.ranges, **options)
    errors = np.concatenate([table["first_error"], table["total_error"]])
    return np.concatenate([table["first"], table["total"]]), errors, bool(caught)


def salib(model: Model, rows: int, seed: int) -> np.ndarray:
    from SALib.analyze.sobol import analyze
    from SALib.sample.sobol import sample

    count = len(model.ranges)
    problem = {"num_vars": count, "names": [*map(str, range(count))], "bounds": model.ranges}
    values = model(sample(problem, rows, calc_second_order=False, seed=seed))
    found = analyze(problem, values, calc_second_order=False, num_resamples=2, seed=seed)
    return np.concatenate([found["S1"], found["ST"]])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--rows", type=int, nargs="+", default=[64, 256, 2048], help="SALib's")
    parser.add_argument("--models", nargs="+", default=[*TUNED_ON, *HELD_OUT])
    arguments = parser.parse_args()
    seeds = range(1, arguments.seeds + 1)
    print("model | evaluations | error | SALib's with twice | ratio | within two errors | warned")
    for name in arguments.models:
        model = (TUNED_ON | HELD_OUT)[name]
        true, doubt = truth(model)
        for rows in arguments.rows:
            budget = rows * (len(model.ranges) + 2) // 2
            runs = zip(*(own(model, budget, seed) for seed in seeds), strict=True)
            found, errors, warned = map(np.array, runs)
            theirs = np.array([salib(model, rows, seed) for seed in seeds])
            ours, peer = (np.sqrt(np.mean((each - true) ** 2)) for each in (found, theirs))
            reach = 2 * np.hypot(errors, doubt)
            covered = (np.abs(found - true) <= reach)[errors > 0].mean()  # no unused variables
            cells = f"{ours:.2g} | {peer:.2g} | {ours / peer:.2g} | {covered:.0%}"
            print(f"{name} | {budget:,} | {cells} | {warned.mean():.0%}", flush=True)


if __name__ == "__main__":
    main()
