"""psokit's speed beside its peers, in one process and on one thread.

python tests/benchmarks/speed.py [numpy] [compiled] [jax] [variants] [threads] [rules] [scaling]
"""

import argparse
import os
from functools import partial

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ["JAX_ENABLE_X64"] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
if hasattr(os, "sched_setaffinity") and os.environ["NUMBA_NUM_THREADS"] == "1":
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # JAX has threads that no flag stops

import contextlib  # noqa: E402
import subprocess  # noqa: E402
import sys  # noqa: E402
import tempfile  # noqa: E402
from pathlib import Path  # noqa: E402
from time import perf_counter  # noqa: E402

import numpy as np  # noqa: E402

import psokit  # noqa: E402

HERE = Path(__file__).absolute().parent
W, C, BOUND = 0.9, 0.8, 5.0
ITERATIONS = {(100, 2): 1000, (100, 30): 1000, (1000, 100): 300, (10_000, 300): 100}
LARGE = list(ITERATIONS)[1:]


def sphere(x):
    return np.vecdot(x, x)


def seconds(run):
    started = perf_counter()
    run()
    return perf_counter() - started


def race(*runs, repeats=5):
    """The median time of each, taken in turns so that all meet the same machine."""
    return np.median([[seconds(run) for run in runs] for _ in range(repeats)], axis=0)


def ours(size, backend, objective=sphere, **options):
    particles, dimensions = size
    options = {"iterations": ITERATIONS.get(size, 50), "particles": particles, "seed": 1} | options
    options = {"preset": "canonical", "vectorized": True} | options
    space = [(-BOUND, BOUND)] * dimensions
    return lambda: psokit.minimize(objective, space, backend=backend, **options)


def pyswarms(size):
    from pyswarms.single import GlobalBestPSO

    bounds = np.full(size[1], -BOUND), np.full(size[1], BOUND)

    def run():
        swarm = GlobalBestPSO(*size, {"w": W, "c1": C, "c2": C}, bounds, bh_strategy="nearest")
        swarm.optimize(sphere, ITERATIONS[size], verbose=False)

    return run


def pygmo(size):
    import pygmo

    def run():
        algorithm = pygmo.pso_gen(ITERATIONS[size], W, C, C, 1.0, variant=1, neighb_type=1, seed=1)
        pygmo.algorithm(algorithm).evolve(population)

    # Its population is built outside the timing: that takes longer than the run.
    population = pygmo.population(pygmo.rosenbrock(size[1]), size[0], seed=1)
    return run


def evosax(size):
    import jax
    from evosax.algorithms import PSO

    strategy = PSO(population_size=size[0], solution=jax.numpy.zeros(size[1]))
    params = strategy.default_params.replace(inertia_coeff=W, cognitive_coeff=C, social_coeff=C)

    def step(state, key):
        ask_key, tell_key = jax.random.split(key)
        points, state = strategy.ask(ask_key, state, params)
        state, _ = strategy.tell(tell_key, points, (points * points).sum(axis=1), state, params)
        return state, None

    @jax.jit
    def whole(key):
        points = jax.random.uniform(key, size, minval=-BOUND, maxval=BOUND)
        state = strategy.init(key, points, (points * points).sum(axis=1), params)
        return jax.lax.scan(step, state, jax.random.split(key, ITERATIONS[size]))[0].best_fitness

    return lambda: whole(jax.random.key(1)).block_until_ready()


def streaming(size):
    """The machine's limit: read position, velocity and best, and write the first two."""
    import numba

    @numba.njit
    def stream(x, v, p, times):
        for _ in range(times):
            for k in range(x.size):
                v[k] = p[k] - v[k]
                x[k] += v[k]

    arrays = [np.ones(size[0] * size[1]) for _ in range(3)]
    return lambda: stream(*arrays, ITERATIONS[size])


def compiled_rosenbrock():
    import numba

    @numba.njit(fastmath=True)
    def rosenbrock(x):
        costs = np.empty(len(x))
        for i in range(len(x)):
            cost = 0.0
            for j in range(x.shape[1] - 1):
                cost += 100 * (x[i, j + 1] - x[i, j] ** 2) ** 2 + (x[i, j] - 1) ** 2
            costs[i] = cost
        return costs

    return rosenbrock


def compiled_spheres():
    """For a batch, and for one point."""
    import numba

    @numba.njit(fastmath=True)
    def of_point(x):
        cost = 0.0
        for j in range(x.size):
            cost += x[j] * x[j]
        return cost

    @numba.njit(fastmath=True)
    def of_batch(x):
        costs = np.empty(len(x))
        for i in range(len(x)):
            costs[i] = of_point(x[i])
        return costs

    return of_batch, of_point


def compare(title, size, own, peer):
    warm_up = seconds(own), seconds(peer)
    times = race(own, peer, repeats={100: 25, 1000: 9, 10_000: 3}[size[0]])
    own_time, peer_time = times / ITERATIONS[size] * 1e6
    extra = np.maximum(warm_up - times, 0)
    print(
        f"{title:9} {size[0]:6} × {size[1]:<4} {own_time:8.1f} µs, peer {peer_time:8.1f} µs: "
        f"{peer_time / own_time:6.3f}×   (first call: +{extra[0]:.1f} s, +{extra[1]:.1f} s)"
    )


def numpy_backend():
    for size in list(ITERATIONS)[:3]:
        compare("pyswarms", size, ours(size, "numpy"), pyswarms(size))

    def quartic(x, y):
        return x**4 + 4 * x**3 - 8 * (x + 1) ** 2 - 1 + y**4 + x**3 - 5 * (y - 2) ** 2 - 3 * x

    space = dict.fromkeys("xy", psokit.Real(-10_000, 10_000, bounded=False))
    points = []
    solve = partial(psokit.minimize, space=space, preset="canonical", seed=1)
    solve(lambda x, y: points.append((x, y)) or quartic(x, y))

    def bare():
        for x, y in points:
            quartic(x, y)

    own, calls = race(lambda: solve(quartic), bare, repeats=15)
    print(
        f"quartic as f(x, y): {own * 1e3:.0f} ms, {own / calls:.2f}× its {len(points):,} bare calls"
    )
    code = "from time import perf_counter as t; s = t(); import psokit; print(t() - s)"
    imports = [float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(7)]
    print(f"import psokit: {np.median(imports):.2f} s")


def compiled_backend():
    code = (
        "import psokit; from time import perf_counter as t; s = t();"
        "psokit.minimize('sphere', backend='numba', iterations=2); print(t() - s)"
    )
    env = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").absolute())}
    cold, warm = (
        float(subprocess.check_output([sys.executable, "-c", code], env=env)) for _ in "12"
    )
    print(f"compiling the kernels: {cold:.1f} s; loading them from the cache: {warm:.1f} s")
    rosenbrock = compiled_rosenbrock()
    for size in LARGE:
        compare("pyswarms", size, ours(size, "numba"), pyswarms(size))
        compare("pygmo", size, ours(size, "numba", rosenbrock), pygmo(size))


def against_jax():
    (of_batch, of_point), draws = compiled_spheres(), {"draws": "particle"}
    for size in LARGE:
        peer, own = evosax(size), partial(ours, size, "numba", velocity=draws)
        compare("evosax", size, own(of_batch), peer)
        compare("by point", size, own(of_point, vectorized=False), peer)
        compare("on NumPy", size, own(), peer)
        compare("streaming", size, own(of_batch), streaming(size))


def compiled_variants():
    """With a compiled objective, as a multiple of the canonical swarm's time."""
    of_batch, _ = compiled_spheres()
    variants = {
        "ring": {"topology": "ring"},
        "von Neumann": {"topology": "von-neumann"},
        "constriction": {"velocity": {"name": "constriction"}},
        "falling inertia": {"velocity": {"inertia": {"start": 0.9, "end": 0.4}}},
    }
    for draws in ("coordinate", "particle"):
        for size in LARGE:
            runs = [
                ours(
                    size,
                    "numba",
                    of_batch,
                    **own | {"velocity": own.get("velocity", {}) | {"draws": draws}},
                )
                for own in ({}, *variants.values())
            ]
            race(*runs, repeats=1)
            base, *times = race(*runs, repeats={100: 25, 1000: 9, 10_000: 3}[size[0]])
            ratios = (f"{name} {t / base:.2f}×" for name, t in zip(variants, times, strict=True))
            print(f"{draws:10} {size}: {base / ITERATIONS[size] * 1e6:.1f} µs;", *ratios)


def threads():
    code = (
        "import speed; size = speed.LARGE[-1];"
        "print(*speed.race(speed.ours(size, 'numba'), repeats=4) / speed.ITERATIONS[size])"
    )
    if hasattr(os, "sched_setaffinity"):
        code = "import os; os.sched_setaffinity(0, range(os.cpu_count()));" + code
    for count in ("1", "2"):
        env = os.environ | {"NUMBA_NUM_THREADS": count, "PYTHONPATH": str(HERE)}
        time = float(subprocess.check_output([sys.executable, "-c", code], env=env))
        print(f"10,000 × 300 with {count} thread(s): {time * 1e6:.0f} µs")


def rules():
    """µs an iteration at 1,000 × 100 on NumPy, beside the canonical swarm's."""
    choices = [
        {"preset": name}
        for name in ("canonical", "constriction", "clpso", "fips", "spso2011", "adaptive")
    ]
    choices += [{"velocity": name} for name in ("bare-bones", "quantum")]
    choices += [
        {"topology": name} for name in ("ring", "random", "wheel", "multi-swarm", "nearest")
    ]
    choices += [
        {"boundary": name} for name in ("reflect", "periodic", "random", "midpoint", "hyperbolic")
    ]
    runs = (ours((1000, 100), "numpy", iterations=50, polish=False, **choice) for choice in choices)
    times = race(*runs, repeats=3)
    for choice, time in zip(choices, times, strict=True):
        print(f"{choice!s:32} {time / 50 * 1e6:8.0f} µs  {time / times[0]:5.1f}×")


def scaling():
    for options in ({}, {"topology": "ring"}):
        for particles in (1000, 10_000, 100_000):
            (time,) = race(ours((particles, 10), "numpy", **options), repeats=3)
            print(f"{options!s:22} {particles:7} × 10: {time / 50 / particles * 1e9:.0f} ns each")


PARTS = {
    "numpy": numpy_backend,
    "compiled": compiled_backend,
    "jax": against_jax,
    "variants": compiled_variants,
    "threads": threads,
    "rules": rules,
    "scaling": scaling,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    # pyswarms writes report.log wherever it is imported.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for part in parser.parse_args().parts:
            PARTS[part]()
