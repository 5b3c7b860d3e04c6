"""Points one at a time, with results in any order or never."""

from pathlib import Path

import numpy as np
import pandas
import pytest
from support import BOX, drive, outcome, sphere

import psokit
from psokit.config.registry import load_registry

SPECIAL = ("binary", "pareto", "smpso")  # for bits, or for several objectives
PRESETS = [entry.name for entry in load_registry().of_kind("preset") if entry.name not in SPECIAL]


def test_one_at_a_time_in_order_is_the_ordinary_run():
    options = {"preset": "adaptive", "max_evaluations": 200, "seed": 1}
    optimizer = psokit.Optimizer(BOX, **options)
    while not optimizer.done:
        (point,) = optimizer.suggest()
        optimizer.observe(point.id, sphere(point.x))
    assert outcome(optimizer.result()) == outcome(psokit.minimize(sphere, BOX, **options))


@pytest.mark.parametrize("preset", PRESETS)
def test_there_are_always_n_new_points_while_the_budget_lasts(preset):
    optimizer = psokit.Optimizer(BOX, preset=preset, max_evaluations=700, seed=1)
    rng, waiting = np.random.default_rng(1), optimizer.suggest(230)
    assert len({point.x.tobytes() for point in waiting}) == 230
    ids = [point.id for point in waiting]
    while waiting:
        point = waiting.pop(rng.integers(len(waiting)))
        optimizer.observe(point.id, sphere(point.x))
        new = optimizer.suggest(1)
        assert len(new) == (len(ids) < 700)
        waiting += new
        ids += [point.id for point in new]
    result = optimizer.result()
    assert (result.success, result.nfev, len(set(ids))) == (True, 700, 700)
    assert result.fun == result.trials["fun"].min() == sphere(result.x)


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "adaptive"},
        {"preset": "constriction", "particles": 12, "restart": "shrinking", "topology": "ring"},
        {"preset": "cso", "particles": 12, "initializer": "opposition", "mutations": "gaussian"},
        {"preset": "differential-evolution", "polish": True},
    ],
)
def test_a_late_sample_holds_up_nothing_and_every_day_may_be_another_process(options):
    space = {"a": (-5, 5), "b": (-5, 5), "k": psokit.Choice([2, 0, 1])}
    line = psokit.Constraint(lambda a, b, k: a + b, lower=2)
    options = options | {"constraints": line, "max_evaluations": 1200, "seed": 1}

    def campaign(reload):
        optimizer = psokit.Optimizer(space, **options)
        late, *waiting = optimizer.suggest(9)
        for day in range(1, 400):
            for point in waiting[:-5:-1]:
                optimizer.observe(point.id, point.x["a"] ** 2 + point.x["b"] ** 2 + point.x["k"])
            waiting = waiting[:-4] + optimizer.suggest(4)
            if reload and day % 23 == 0:
                optimizer.save("lab.npz")
                optimizer = psokit.Optimizer.load("lab.npz", constraints=line)
        assert [point.id for point in optimizer.pending] == [late.id]
        return optimizer.result()

    result = campaign(reload=True)
    assert result.nfev == 1199 and result.fun == pytest.approx(2, abs=0.1)
    assert outcome(result) == outcome(campaign(reload=False))


def test_a_wrong_id_or_cost_is_an_error_that_loses_nothing():
    optimizer = psokit.Optimizer(BOX, checkpoint="lab.npz")
    first, second, third = optimizer.suggest(3)
    optimizer.observe(second.id, 1.0)
    optimizer.abandon(third.id)
    for wrong, message in [
        *((point.id, "already been observed or abandoned") for point in (second, third)),
        *((number, r"no point .* Pending are: \[0\]") for number in (3, 999, -1, "0", True)),
    ]:
        with pytest.raises(psokit.ConfigError, match=message):
            optimizer.observe(wrong, 0.0)
    with pytest.raises(psokit.ConfigError, match="expected real numbers"):
        optimizer.observe(first.id, "high")
    again = psokit.Optimizer.load("lab.npz")
    assert [point.x.tolist() for point in again.pending] == [first.x.tolist()]
    assert (again.result().fun, again.result().nfev) == (1, 1)


def test_an_abandoned_point_frees_its_budget():
    optimizer = psokit.Optimizer(BOX, preset="adaptive", max_evaluations=3)
    points = optimizer.suggest(5)
    assert len(points) == 3 and not optimizer.done
    optimizer.abandon(points[0].id)
    assert len(optimizer.suggest(5)) == 1


def test_an_added_experiment_counts_and_steers():
    optimizer = psokit.Optimizer(
        BOX, preset="constriction", particles=8, max_evaluations=200, seed=1
    )
    optimizer.add([4, 4, 4], psokit.Outcome(-100, info={"by": "hand"}))
    with pytest.raises(psokit.ConfigError, match=r"^x\.0: 9 is outside"):
        optimizer.add([9, 0, 0], 1.0)
    while not optimizer.done:
        points = optimizer.ask()
        optimizer.tell(np.ones(len(points)))
    result = optimizer.result()
    assert (result.nfev, result.x.tolist(), result.info) == (200, [4, 4, 4], {"by": "hand"})
    assert np.median([result.trials[name][-40:] for name in ("x0", "x1", "x2")]) > 2


def test_suggestions_from_a_small_grid_are_distinct_until_it_is_used_up():
    optimizer = psokit.Optimizer([psokit.Integer(0, 5)] * 2, preset="adaptive", noisy=False, seed=1)
    points = optimizer.suggest(50)
    assert len({tuple(point.x) for point in points}) == len(points) == 36
    for point in points:
        optimizer.observe(point.id, sphere(point.x))
    assert optimizer.done and "Every one of the 36" in optimizer.result().message


@pytest.mark.parametrize("noisy", [False, "auto"])
def test_an_abandoned_point_is_still_to_be_tried(noisy):
    optimizer = psokit.Optimizer({"k": psokit.Integer(1, 4)}, noisy=noisy, seed=1)
    for point in optimizer.suggest(4):
        optimizer.abandon(point.id)
    while points := optimizer.suggest():
        optimizer.observe(points[0].id, points[0].x["k"])
    assert set(optimizer.result().trials["k"]) == {1, 2, 3, 4}


def test_an_added_point_is_not_suggested():
    optimizer = psokit.Optimizer({"k": psokit.Integer(1, 6)}, noisy=False, seed=1)
    for k in (1, 2, 3):
        optimizer.add({"k": k}, k)
    assert sorted(point.x["k"] for point in optimizer.suggest(6)) == [4, 5, 6]


def test_how_results_are_grouped_changes_nothing_where_some_are_unusable():
    def cost(x):
        return np.nan if int(1e9 * x[0]) % 5 == 0 else float(((x - [1, 0.2]) ** 2).sum())

    options = {"space": [(-3, 3)] * 2, "preset": "adaptive", "max_evaluations": 400, "seed": 1}
    options["constraints"] = psokit.Constraint(lambda x: x.sum(), upper=0.8)
    optimizer = psokit.Optimizer(**options)
    while points := optimizer.suggest():
        optimizer.observe(points[0].id, cost(points[0].x))
    assert outcome(optimizer.result()) == outcome(psokit.minimize(cost, **options))


def test_a_sorted_series_of_outcomes_is_told_by_its_index():
    optimizer = psokit.Optimizer([(0, 1)], particles=3)
    points = optimizer.ask()
    outcomes = [psokit.Outcome(k, constraints=[0.5 - k]) for k in range(3)]
    optimizer.tell(pandas.Series(outcomes).iloc[::-1])
    assert optimizer.result().x == points[1]


def test_a_budget_below_what_is_pending_is_refused():
    optimizer = psokit.Optimizer([(0, 1)], max_evaluations=50)
    optimizer.suggest(20)
    optimizer.save("run.npz")
    with pytest.raises(psokit.ConfigError, match="evaluation 20"):
        psokit.Optimizer.load("run.npz", max_evaluations=5)


def test_a_long_run_by_hand_loses_no_call_that_only_its_journal_has(cli):
    options = {"preset": "canonical", "seed": 1, "checkpoint": "checkpoint.npz", "resume": True}
    optimizer, twin = (
        psokit.Optimizer(BOX, **options),
        psokit.Optimizer(BOX, preset="canonical", seed=1),
    )
    for each in (optimizer, twin):
        drive(each, sphere, batches=11)
        first, second, third = each.suggest(3)
        each.observe(second.id, -1.0)
    assert Path("checkpoint.npz.journal").exists()
    assert "-1" in cli("report", ".").stdout
    later = psokit.Optimizer(BOX, **options)
    assert [point.id for point in later.pending] == [first.id, third.id]
    optimizer.observe(first.id, -2.0)
    with pytest.raises(psokit.PsokitError, match="another run has written"):
        later.observe(third.id, 5.0)
    twin.observe(first.id, -2.0)
    later = psokit.Optimizer(BOX, **options)
    assert outcome(drive(later, sphere, batches=4)) == outcome(drive(twin, sphere, batches=4))
