"""Optimizers that are no swarms keep the promises of a run, with no code of their own for that."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import optimize
from scipy.optimize import rosen
from support import BOX, drive, outcome, sphere

import psokit

BASELINES = ("random-search", "differential-evolution", "cma-es")
MIXED = {"a": (-5, 5), "k": psokit.Integer(0, 9), "c": psokit.Choice(["u", "v", "w"])}


def solver_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("psokit")]


@pytest.mark.parametrize("preset", BASELINES)
def test_a_baseline_takes_constraints_mixed_variables_workers_and_x0(preset):
    def cost(a, k, c):
        return a * a + abs(k - 4) + (c != "v")

    options = {"preset": preset, "max_evaluations": 2500, "seed": 1}
    options |= {"constraints": psokit.Constraint(lambda a, k, c: a, lower=1)}
    options |= {"x0": {"a": 5, "k": 0, "c": "u"}}
    result = psokit.minimize(cost, MIXED, **options)
    assert result.x == {"a": pytest.approx(1, abs=0.3), "k": 4, "c": "v"}
    assert (result.feasible, result.nfev, result.history.fun[0]) == (True, 2500, 30)
    assert outcome(psokit.minimize(cost, MIXED, workers=2, **options)) == outcome(result)


@pytest.mark.parametrize("preset", BASELINES[1:])
def test_restarts_use_the_budget_and_find_the_deepest_valley(preset):
    objective = {"name": "rastrigin", "dimensions": 2, "shift": True}
    result = psokit.minimize(objective, preset=preset, max_evaluations=20_000, seed=1)
    assert result.nfev == 20_000 and result.fun < 1e-8


def test_a_solver_sees_what_it_would_see_on_its_own():
    class Simplex(psokit.Solver):
        def solve(self, task, evaluate, rng):
            optimize.minimize(lambda x: evaluate(x).cost[0], [1, 2, 3], method="nelder-mead")

    alone = optimize.minimize(sphere, [1, 2, 3], method="nelder-mead")
    result = psokit.minimize(sphere, BOX, searcher=Simplex())
    assert (result.nfev, result.fun, result.success) == (alone.nfev, alone.fun, True)
    assert result.message == "The searcher finished."


def test_points_beyond_the_bounds_are_clipped_and_the_searcher_is_told_where():
    told = []

    class Far(psokit.Searcher):
        def ask(self, task, state, rng):
            return [[9, -9, 1]]

        def tell(self, task, trials, state, rng):
            told.append((trials.position.tolist(), trials.cost.tolist()))

    assert psokit.maximize(sphere, BOX, searcher=Far(), iterations=0).fun == 51
    assert told == [([[5, -5, 1]], [-51])]


def test_a_solvers_thread_ends_with_its_run_however_that_ends():
    gc.collect()  # other tests drop optimizers half way
    options = {"preset": "differential-evolution", "max_evaluations": 100}
    psokit.minimize(sphere, BOX, **options)
    with pytest.raises(psokit.ObjectiveError):
        psokit.minimize(lambda x: 1 / 0, BOX, **options)
    finished = psokit.Optimizer(BOX, **options)
    drive(finished, sphere)
    assert not solver_threads()
    dropped = psokit.Optimizer(BOX, **options)
    assert solver_threads()
    del dropped
    gc.collect()
    assert not solver_threads()


def test_a_solvers_error_names_its_plugin():
    class Faulty(psokit.Solver):
        def solve(self, task, evaluate, rng):
            evaluate(task.range_low)
            raise KeyError("simplex")

    with pytest.raises(psokit.PluginError, match=r"searcher plugin 'faulty' .*KeyError"):
        psokit.minimize(sphere, BOX, searcher=Faulty())


def test_a_replay_that_goes_astray_keeps_the_result_and_the_count():
    offset = [0.0]  # as another version of a library would change its points

    class Drifting(psokit.Solver):
        def solve(self, task, evaluate, rng):
            while True:
                evaluate(rng.random((7, 3)) + offset[0])

    options = {"searcher": Drifting(), "checkpoint": "run.npz", "resume": True}
    first = psokit.minimize(sphere, BOX, max_evaluations=30, **options)
    offset[0] = 3.0
    second = psokit.minimize(sphere, BOX, max_evaluations=60, **options)
    assert second.nfev == 60 and second.fun <= first.fun


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "cma-es", "topology": "ring"}, "^topology: .*'cma-es' is no swarm"),
        ({"preset": "cma-es", "particles": 9}, "^particles: .*options are: sigma, population"),
        ({"preset": "cma-es", "space": [(-1e3, 1e21)]}, "^searcher: .*too vast"),
        ({"searcher": "cma"}, "^searcher: .*Did you mean 'cma-es'"),
        ({"preset": "cma-es", "space": [(0, 1)] * 1001}, "^searcher: .*at most 1,000"),
        (
            {"preset": "differential-evolution", "space": [psokit.Real(0, 1, bounded=False)]},
            "^searcher: .*bound every variable",
        ),
    ],
)
def test_what_a_searcher_cannot_do_is_refused(options, message):
    with pytest.raises(psokit.ConfigError, match=message):
        psokit.minimize(sphere, **{"space": BOX} | options)


def test_baselines_run_in_a_study_beside_swarms():
    algorithms = {name: {} for name in (*BASELINES, "adaptive")}
    study = {"seeds": 6, "max_evaluations": 1500, "algorithms": algorithms}
    study["problems"] = [{"objective": {"name": "sphere", "dimensions": 4}}]
    comparison = psokit.compare(study, "out", report=False)
    assert [cell.verdict for cell in comparison.cells] == ["baseline"] + ["better"] * 3
    assert {run["nfev"] for run in psokit.load_results("out")} == {1500}
    assert np.isfinite([cell.median for cell in comparison.cells]).all()


def test_a_solver_may_evaluate_from_several_threads():
    pairs = []

    class Threaded(psokit.Solver):
        """Random points, four at a time."""

        def solve(self, task, evaluate, rng):
            with ThreadPoolExecutor(4) as pool:
                points = rng.random((200, 1))
                pairs.extend(pool.map(lambda x: (x[0], evaluate(x).cost[0]), points))

    psokit.minimize(lambda x: x[0], [(0, 1)], searcher=Threaded())
    assert len(pairs) == 200 and all(x == cost for x, cost in pairs)


def test_a_score_may_depend_on_the_other_trials_but_not_be_nan():
    class Shifted(psokit.Ranking):
        """The cost, less the mean cost."""

        factor: float | None = 1.0

        def score(self, swarm, trials, state, rng):
            return (trials.cost - trials.cost.mean()) * (self.factor or np.nan)

    options = {"particles": 20, "iterations": 150, "seed": 1}
    assert psokit.minimize(lambda x: x @ x, [(-5, 5)] * 3, ranking=Shifted(), **options).fun < 1e-4
    with pytest.raises(psokit.PluginError, match="gave NaN"):
        psokit.minimize(lambda x: x @ x, [(-5, 5)], ranking=Shifted(factor=None))


def test_the_config_repeats_a_run_that_was_resumed_within_one_batch():
    options = {"preset": "adaptive", "seed": 1, "checkpoint": "run.npz", "resume": True}
    for budget in (500, 502, 800):
        result = psokit.minimize(rosen, [(-5, 5)] * 6, max_evaluations=budget, **options)
    assert psokit.run(result.config).fun == result.fun


def test_a_solver_that_cannot_retrace_its_steps_says_so():
    class Forgetful(psokit.Solver):
        def solve(self, task, evaluate, rng):
            for _ in range(1000):
                evaluate(np.random.default_rng().uniform(task.lower, task.upper))

    saved = {"searcher": Forgetful(), "checkpoint": "run.npz", "resume": True}
    first, second = (psokit.minimize(sphere, BOX, max_evaluations=n, **saved) for n in (5, 10))
    assert "retrace" not in first.message and "'forgetful' did not retrace" in second.message
    assert second.nfev == 10 and second.fun <= first.fun
