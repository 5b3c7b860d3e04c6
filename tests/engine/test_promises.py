"""What every run promises, whatever it is given."""

import copy
import json
import logging
import math
import random
import signal
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BOX, drive, outcome, sphere, start_python

import psokit
from psokit_default import Inertia

BASELINES = ("random-search", "differential-evolution", "cma-es")
ranges = st.tuples(st.floats(-1e6, 1e6), st.sampled_from([0, 1e-6, 1, 1e9])).map(
    lambda pair: (pair[0], pair[0] + pair[1])
)
spaces = st.lists(ranges, min_size=1, max_size=4)
free_spaces = spaces.map(lambda space: [*space, (0, 1)])
runs = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 2**32),
        "particles": st.integers(1, 12),
        "max_evaluations": st.integers(1, 150),
        "direction": st.sampled_from(["minimize", "maximize"]),
        "polish": st.sampled_from([None, {"share": 0.5}]),
        "preset": st.sampled_from(["canonical", "adaptive", "clpso", *BASELINES]),
    }
).map(lambda run: run | {"particles": None} if run["preset"] in BASELINES else run)


def rugged(x):
    return float(np.sin(x).sum() + 1e-9 * np.abs(x).sum())


@given(free_spaces, runs, st.booleans())
def test_the_result_is_the_best_point_evaluated(space, options, vectorized):
    values, kept = [], []

    def vandal(x):
        costs = [rugged(row) for row in np.atleast_2d(x)]
        values.extend(costs)
        kept.append(x)
        for argument in kept[-2:]:
            argument[:] = 12345
        return costs if vectorized else costs[0]

    result = psokit.minimize(vandal, space, vectorized=vectorized, **options)
    assert rugged(result.x) == result.fun == result.history.fun[-1]
    assert result.fun == (min if options["direction"] == "minimize" else max)(values)
    assert result.nfev == len(values) == result.history.evaluations[-1]
    assert result.nfev <= options["max_evaluations"]


@given(
    spaces,
    st.integers(0, 99),
    st.sampled_from([0.9, 2.0, -50.0, 1e200]),
    st.sampled_from(["bounce", "reflect", "periodic", "invisible", "hyperbolic", "random"]),
    st.booleans(),
)
def test_the_objective_sees_only_finite_points_within_bounds(space, seed, w, boundary, open_ended):
    seen = []

    def record(x):
        seen.append(x)
        return np.abs(x).max(axis=1)

    variables = [*space, psokit.Real(-1, 1, bounded=not open_ended)]
    options = {"velocity": {"inertia": w}, "boundary": boundary, "particles": 5, "seed": seed}
    result = psokit.minimize(record, variables, vectorized=True, max_evaluations=1005, **options)
    points = np.concatenate(seen)
    low, high = np.array(space).T
    assert np.isfinite(points).all()
    assert ((low <= points[:, :-1]) & (points[:, :-1] <= high)).all()
    assert result.nfev == len(points) <= 1005


@given(free_spaces, runs)
def test_every_way_of_running_gives_the_same_run(space, options):
    first = psokit.minimize(rugged, space, **options)
    batched = psokit.minimize(lambda x: list(map(rugged, x)), space, vectorized=True, **options)
    from_json = psokit.run(json.loads(first.to_json())["config"])
    asked = drive(psokit.Optimizer(space, **options), rugged)
    for other in (batched, psokit.run(first.config), from_json, asked):
        assert outcome(other) == outcome(first)


def test_a_drawn_seed_is_recorded_and_differs():
    first, second = (psokit.minimize(sphere, BOX, iterations=3) for _ in range(2))
    assert first.seed != second.seed
    assert outcome(psokit.minimize(sphere, BOX, iterations=3, seed=first.seed)) == outcome(first)


def test_nothing_global_is_touched():
    def state():
        numbers = np.random.get_state()[1].tobytes(), random.getstate()  # noqa: NPY002
        return numbers, list(logging.root.handlers), np.geterr(), signal.getsignal(signal.SIGINT)

    before = state()
    psokit.minimize(sphere, BOX, iterations=5)
    assert state() == before
    assert not list(Path().iterdir())


@pytest.mark.parametrize(("particles", "dimensions"), [(20, 2), (6, 3), (9, 2000)])
def test_the_default_update_agrees_with_a_naive_swarm(particles, dimensions):
    generators = []

    class Tapped(Inertia):
        def start(self, swarm, rng):
            generators.append(copy.deepcopy(rng))

    def cost(x):
        return sum((value - 0.9) ** 2 for value in x)

    options = {"particles": particles, "seed": 3, "iterations": 12}
    psokit.Optimizer([(-1, 1)] * dimensions, velocity=Tapped(), **options)
    optimizer = psokit.Optimizer([(-1, 1)] * dimensions, **options)

    def draw(count):
        words = generators[0].bit_generator.random_raw(math.ceil(count / 2)).tolist()
        draws = [word // 2**bit % 2**16 / 2**16 for word in words for bit in (0, 16, 32, 48)]
        return list(zip(draws[:count], draws[count : 2 * count], strict=True))

    xs = optimizer.ask().tolist()
    vs, bests = [[0.0] * dimensions for _ in xs], copy.deepcopy(xs)
    while not optimizer.done:
        np.testing.assert_allclose(optimizer.ask(), xs, rtol=0, atol=1e-12)
        optimizer.tell([cost(x) for x in xs])
        bests = [list(x) if cost(x) < cost(p) else p for x, p in zip(xs, bests, strict=True)]
        g = min(bests, key=cost)
        for x, v, p in zip(xs, vs, bests, strict=True):
            shared = dimensions <= 10 and particles >= 10 * dimensions
            for j, (r1, r2) in enumerate(draw(1) * dimensions if shared else draw(dimensions)):
                v[j] = 0.9 * v[j] + 0.8 * r1 * (p[j] - x[j]) + 0.8 * r2 * (g[j] - x[j])
                x[j] += v[j]
                if abs(x[j]) > 1:
                    x[j], v[j] = math.copysign(1, x[j]), -0.5 * v[j]


@pytest.mark.parametrize(("dimensions", "particles"), [(30, 100), (10, 10)])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_default_coefficients_solve_a_sphere(dimensions, particles, seed):
    space = [(-100, 100)] * dimensions
    assert (
        psokit.minimize(sphere, space, particles=particles, vectorized=True, seed=seed).fun < 1e-8
    )


def test_an_optimum_in_a_corner_is_found_exactly():
    result = psokit.minimize(lambda a, b: a - b, {"a": (0.1, 0.7), "b": (-3, 1e-3)}, iterations=50)
    assert result.x == {"a": 0.1, "b": 1e-3}


def test_105_evaluations_means_105():
    result = psokit.minimize(sphere, BOX, max_evaluations=105, preset="canonical")
    assert (result.nfev, result.nit, result.success) == (105, 1, True)
    assert result.history.evaluations.tolist() == [100, 105]


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_search_goes_on_after_an_unusable_first_batch(bad):
    def island(x):
        return np.where(sphere(x - 4) < 0.3, sphere(x - 4), bad)

    result = psokit.minimize(island, BOX, particles=10, vectorized=True, seed=1)
    assert not np.isfinite(result.history.fun[0])
    assert result.success
    assert result.fun < 1e-12


def test_a_run_with_no_usable_value_fails_and_says_why():
    result = psokit.minimize(lambda x: math.nan, BOX, iterations=3)
    assert not result.success
    assert "NaN or infinite" in result.message
    assert json.loads(result.to_json())["fun"] is None


@pytest.mark.parametrize(("function", "sign"), [(psokit.minimize, -1), (psokit.maximize, 1)])
def test_an_unbounded_objective_ends_the_run(function, sign):
    result = function(lambda x: sign * math.inf if x[0] > 4 else 0.0, BOX, seed=1)
    assert (result.success, result.nfev, result.fun) == (False, 100, sign * math.inf)
    assert "unbounded" in result.message


@pytest.mark.parametrize(
    ("raised", "caught"),
    [
        (ZeroDivisionError, psokit.ObjectiveError),
        (StopIteration, psokit.ObjectiveError),
        (SystemExit, psokit.ObjectiveError),
        (KeyboardInterrupt, psokit.Interrupted),
    ],
)
def test_a_broken_off_run_keeps_the_best_of_its_unfinished_batch(raised, caught):
    seen = []

    def objective(a):
        seen.append(a)
        if len(seen) == 150:
            raise raised
        return -len(seen)

    with pytest.raises(caught) as error:
        psokit.minimize(objective, {"a": (0, 1)}, seed=1)
    result = error.value.result
    assert (result.fun, result.x, result.nfev) == (-149, {"a": seen[148]}, 149)
    assert not result.success
    if raised is ZeroDivisionError:
        assert repr(seen[149]) in str(error.value)
        assert isinstance(error.value.__cause__, ZeroDivisionError)


def test_awkward_sizes_and_scales():
    def scaled(small, large, fixed):
        assert fixed == 7
        return (small / 1e-12 - 0.3) ** 2 + (large / 1e12 - 0.6) ** 2

    space = {"small": (0, 1e-12), "large": (0, 1e12), "fixed": (7, 7)}
    expected = {"small": 3e-13, "large": 6e11, "fixed": 7}
    assert psokit.minimize(scaled, space, seed=1).x == pytest.approx(expected, rel=1e-9, abs=0)
    assert psokit.minimize(sphere, [(1, 2)], particles=1, iterations=4).nfev == 5
    assert psokit.minimize(sphere, BOX, iterations=0).nfev == 100
    assert outcome(psokit.minimize(sphere, [(2, 2)]))[:3] == ([2.0], "4.0", 1)
    column = psokit.minimize(lambda x: sphere(x)[:, None], BOX, vectorized=True, seed=1)
    assert column.fun < 1e-20


def test_a_reused_output_buffer_is_read_in_time():
    buffer = np.zeros(1)

    def objective(x):
        buffer[0] = sphere(x)
        return buffer

    options = {"seed": 1, "iterations": 10}
    assert outcome(psokit.minimize(objective, BOX, **options)) == outcome(
        psokit.minimize(sphere, BOX, **options)
    )


def test_memory_is_a_few_swarms_and_does_not_grow():
    def peak(space, particles, iterations, keep_trials=None):
        tracemalloc.start()
        options = {"particles": particles, "iterations": iterations, "backend": "numpy"}
        psokit.minimize(
            sphere, space, vectorized=True, keep_trials=keep_trials, preset="canonical", **options
        )
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(BOX, 2, 2)
    assert peak([(-5, 5)] * 200, 2000, 10) < 8 * (2000 * 200 * 8)
    assert peak(BOX, 50, 2100, False) - peak(BOX, 50, 100, False) < 2000 * 6 * 8


def test_a_small_job_imports_nothing_heavy():
    code = (
        "import sys, psokit; psokit.minimize('quartic', preset='canonical');"
        "print({'scipy', 'numba', 'rich', 'typer', 'loky', 'matplotlib', 'ioh'} & set(sys.modules))"
    )
    assert start_python("-c", code).communicate()[0].strip() == "set()"
