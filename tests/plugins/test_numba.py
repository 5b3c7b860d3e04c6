import os
import shutil
import signal
import sys
import threading
from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import BOX, outcome, sphere, start_python, write

import psokit
import psokit_numba
from psokit_default import Bounce

pytestmark = pytest.mark.xdist_group("numba")


def patchy(x):
    """Ties, and NaN in places."""
    return np.where(
        np.abs(x[:, 0] - 2) < 1, np.nan, np.abs(x.clip(-99, 99) - 4).sum(axis=1).round()
    )


def trace(backend, space, **options):
    result = psokit.minimize(
        patchy, space, vectorized=True, backend=backend, record_positions=True, **options
    )
    assert result.backend == backend
    return outcome(result), np.array(result.history.positions).tobytes()


rules = st.fixed_dictionaries(
    {
        "draws": st.sampled_from(["auto", "particle", "coordinate"]),
        "speed_limit": st.sampled_from([None, 0.1, {"start": 1, "end": 0.01}]),
    }
).flatmap(
    lambda shared: st.sampled_from(
        [{"name": "constriction"}, *({"inertia": w} for w in (0.9, 1e90, {"start": 2, "end": 0}))]
    ).map(lambda own: own | shared)
) | st.just("spso2011")  # it has no kernel, so the walls are compiled on their own


@given(
    st.lists(
        st.sampled_from([(-5, 5), (0, 1), psokit.Real(0, 1, bounded=False)]),
        min_size=1,
        max_size=40,
    ),
    st.fixed_dictionaries(
        {
            "seed": st.integers(0, 2**40),
            "particles": st.integers(1, 40),
            "velocity": rules,
            "topology": st.sampled_from(["gbest", "ring", "random", "wheel"]),
            "boundary": st.sampled_from(["bounce", "absorb", "reflect", "invisible"]),
            "constraints": st.sampled_from(
                [(), psokit.Constraint(lambda x: x[:, -1].round(), upper=0)]
            ),
        }
    ),
)
def test_both_backends_give_the_same_bits(space, options):
    assert trace("numba", space, iterations=12, **options) == trace(
        "numpy", space, iterations=12, **options
    )


@pytest.mark.parametrize("draws", ["particle", "coordinate"])
def test_threads_change_no_bit(draws, monkeypatch):
    options = {"particles": 4001, "iterations": 2, "seed": 1, "velocity": {"draws": draws}}
    expected = trace("numpy", [(-5, 5)] * 301, **options)
    for threads in (1, 2, 3):
        monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", threads)
        assert trace("numba", [(-5, 5)] * 301, **options) == expected


@pytest.mark.parametrize("backends", [("numpy", "numba"), ("numba", "numpy")])
def test_a_checkpoint_resumes_on_the_other_backend(backends):
    for backend, iterations in zip(backends, (5, 10), strict=True):
        options = {"backend": backend, "checkpoint": "run.npz", "resume": True}
        result = psokit.minimize(sphere, BOX, iterations=iterations, seed=1, **options)
    assert outcome(result) == outcome(psokit.minimize(sphere, BOX, iterations=10, seed=1))


def test_a_subclass_is_never_replaced():
    calls = []

    class Counting(Bounce):
        def confine(self, swarm, state, rng):
            calls.append(super().confine(swarm, state, rng))

    psokit.minimize(sphere, BOX, boundary=Counting(), backend="numba", iterations=4)
    assert len(calls) == 4


def test_auto_takes_the_kernels_for_a_large_job_only():
    assert psokit.Optimizer([(0, 1)] * 300, particles=5000).result().backend == "numba"
    assert psokit.Optimizer([(0, 1)] * 30).result().backend == "numpy"


def test_without_numba_auto_works_and_forcing_it_says_what_to_install():
    code = (
        "import sys, psokit; sys.modules['numba'] = None;"
        "print(psokit.Optimizer([(0, 1)] * 300, particles=5000).result().backend);"
        "psokit.minimize('quartic', backend='numba')"
    )
    out, err = start_python("-c", code).communicate()
    assert out.strip() == "numpy"
    assert 'pip install "psokit[numba]"' in err


def test_an_install_with_nowhere_to_cache_still_works():
    # Files stand where the cache folders would go, which stops even root.
    source = Path(psokit_numba.__file__).parent
    shutil.copytree(source, "site/psokit_numba", ignore=shutil.ignore_patterns("__pycache__"))
    blocker = Path("site/psokit_numba/__pycache__").absolute()
    blocker.touch()
    path = os.pathsep.join(filter(None, ["site", os.environ.get("PYTHONPATH")]))
    env = os.environ | {"PYTHONPATH": path, "HOME": str(blocker), "XDG_CACHE_HOME": str(blocker)}
    if os.name == "nt":  # where no variable moves the user's cache
        env["NUMBA_CACHE_LOCATOR_CLASSES"] = "InTreeCacheLocator"
    env.pop("NUMBA_CACHE_DIR", None)
    code = "import psokit; print(psokit.minimize('quartic', backend='numba', seed=1).fun)"
    out, err = start_python("-c", code, env=env).communicate()
    assert out, err
    assert float(out) == pytest.approx(-196.175149128564)


@numba.njit
def ridged(x):
    if x[0] > 4.9:
        return np.nan
    cost = np.floor(1e3 * np.abs(x - 0.3).sum())  # with ties
    x[0] = 99.0  # which must not reach the swarm
    return cost


@numba.njit
def floored(x, floor):
    return max(ridged(x), floor)


@numba.njit
def ridged_batch(points):
    return np.array([ridged(point) for point in points])


def on_both_backends(objective, space=((-5, 5),) * 40, **options):
    options = {"preset": "canonical", "particles": 60, "seed": 1, "keep_trials": True} | options
    return [
        psokit.minimize(objective, list(space), backend=b, **options) for b in ("numba", "numpy")
    ]


def whole_story(result):
    table = result.trials
    columns = [table[name].tobytes() for name in ("id", "x0", "x1", "fun")]
    return outcome(result), result.message, columns


@pytest.mark.parametrize(
    ("objective", "options"),
    [
        (ridged, {"iterations": 300}),
        (floored, {"max_evaluations": 9_999, "args": (30_000.0,), "stall": 25}),
        (ridged, {"target": 20_000, "preset": "constriction", "boundary": "absorb"}),
        (ridged, {"iterations": 90, "direction": "maximize", "velocity": {"draws": "particle"}}),
        (ridged_batch, {"iterations": 300, "vectorized": True}),
        (ridged, {"iterations": 200, "topology": "ring"}),
        (ridged, {"iterations": 99, "topology": {"name": "von-neumann", "include_self": False}}),
        (
            ridged_batch,
            {"iterations": 99, "vectorized": True, "topology": "wheel", "particles": 130},
        ),
        (ridged, {"max_evaluations": 9_999, "preset": "tvac", "topology": "ring"}),
        (ridged, {"iterations": 99, "velocity": {"speed_limit": {"start": 1, "end": 0.01}}}),
        (patchy, {"iterations": 99, "vectorized": True, "preset": "decreasing-inertia"}),
        (ridged, {"space": [psokit.Real(0, 1, bounded=False)] * 2, "velocity": {"inertia": 9.0}}),
    ],
)
def test_a_compiled_objective_in_the_loop_gives_the_same_run(objective, options):
    compiled, ordinary = on_both_backends(objective, **options)
    assert whole_story(compiled) == whole_story(ordinary)


@pytest.mark.parametrize(
    ("objective", "options"),
    [
        (ridged, {"preset": "canonical"}),
        (ridged, {"preset": "decreasing-inertia", "topology": "von-neumann"}),
        (patchy, {"preset": "constriction", "topology": "ring", "vectorized": True}),
    ],
)
def test_the_iterations_are_not_made_in_python(objective, options):
    calls = []
    sys.setprofile(lambda frame, event, _: calls.append(frame.f_code.co_name))
    try:
        psokit.minimize(objective, BOX, backend="numba", iterations=2000, **options)
    finally:
        sys.setprofile(None)
    assert calls.count("advance") < 60


@pytest.mark.parametrize("oddity", ["keeps", "list", "info", "raises", "miscounts", "constrains"])
def test_a_numpy_objective_in_the_loop_may_do_all_that_it_may_outside(oddity):
    def run(backend):
        kept = []

        def objective(x):
            costs = sphere(x)
            kept.append(x[::2] if oddity == "keeps" else x[::2].copy())
            x[1::2] = 99.0
            if oddity == "constrains":
                return psokit.Outcome(costs, constraints=[1 - costs])
            if len(kept) != 30 or oddity == "keeps":
                return costs
            odd = {"list": [*costs], "info": psokit.Outcome(costs, info={"a": costs})}
            return (odd | {"miscounts": costs[1:]})[oddity]

        options = {"particles": 20, "iterations": 60, "retries": 1, "seed": 1, "backend": backend}
        try:
            result = psokit.minimize(objective, BOX, vectorized=True, preset="canonical", **options)
        except psokit.ObjectiveError as error:
            assert oddity == "miscounts"
            result = error.result
        return outcome(result), np.concatenate(kept).tolist(), list(result.trials.columns)

    assert run("numba") == run("numpy")


@numba.njit
def brittle(x):
    if 0.31 < x[0] < 0.3101:
        raise ValueError("no mesh")
    return ((x - 0.3) ** 2).sum()


@pytest.mark.parametrize("topology", ["gbest", "von-neumann"])
def test_a_failure_in_the_loop_is_met_as_usual(topology):
    compiled, ordinary = on_both_backends(
        brittle, BOX, particles=700, iterations=150, on_error="skip", topology=topology
    )
    assert whole_story(compiled) == whole_story(ordinary) and compiled.failures.count > 3
    with pytest.raises(psokit.ObjectiveError, match="no mesh"):
        on_both_backends(brittle, BOX, particles=700)


def test_a_compiled_loop_is_interrupted_and_resumed_exactly():
    options = {"preset": "canonical", "backend": "numba", "seed": 1, "checkpoint": "run.npz"}
    psokit.minimize(ridged, BOX, **options | {"checkpoint": None})
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(psokit.Interrupted) as interrupted:
        psokit.minimize(ridged, BOX, iterations=10**9, **options)
    iterations = interrupted.value.result.nit + 50
    resumed = psokit.minimize(ridged, BOX, iterations=iterations, resume=True, **options)
    whole = psokit.minimize(ridged, BOX, iterations=iterations, **options | {"checkpoint": None})
    assert outcome(resumed) == outcome(whole)


def test_a_compiled_loop_on_threads_gives_the_same_run():
    options = {"particles": 9000, "iterations": 6, "keep_trials": False}
    compiled, ordinary = on_both_backends(ridged, [(-5, 5)] * 100, **options)
    assert outcome(compiled) == outcome(ordinary)


@numba.njit
def counting(x, calls):
    calls[0] += 1
    if calls[0] == 510:
        raise ValueError("once")
    return (x * x).sum()


def test_a_failure_that_would_not_recur_counts_and_no_point_is_evaluated_twice():
    calls = np.zeros(1)
    options = {"preset": "canonical", "particles": 20, "iterations": 60, "backend": "numba"}
    result = psokit.minimize(counting, BOX, args=(calls,), on_error="skip", **options)
    assert (calls[0], result.nfev, result.failures.count) == (1220, 1220, 1)
    assert result.trials["status"][509] == "failed"


def test_a_compiled_objective_stays_on_one_thread_so_that_its_own_seed_holds():
    script = """
        import numba, numpy as np, psokit
        seed = numba.njit(lambda: np.random.seed(0))
        cost = numba.njit(lambda x: (x * x).sum() + 1000 * np.random.randn())
        options = dict(preset="canonical", particles=1000, iterations=25, seed=1)
        for backend in ("numpy", "numba"):
            seed()
            print(psokit.minimize(cost, [(-5, 5)] * 1000, backend=backend, **options).fun)
        """
    process = start_python(write("noisy.py", script), env=os.environ | {"NUMBA_NUM_THREADS": "2"})
    first, second = process.communicate()[0].split()
    assert first == second
