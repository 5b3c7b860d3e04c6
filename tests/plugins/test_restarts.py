"""The `stagnation` restart plan."""

import itertools

import numpy as np
import pytest

import psokit
from psokit_classic import Stagnation
from psokit_problems import Rastrigin

SMALL = {"preset": "constriction", "particles": 10, "seed": 1, "backend": "numpy"}


def swarms(cost, space=((-5, 5), (-5, 5)), **options):
    """Under ask/tell: the size and the number of batches of each swarm, which must grow."""
    optimizer, sizes = psokit.Optimizer(list(space), **SMALL | options), []
    while not optimizer.done:
        points = optimizer.ask()
        sizes.append(len(points))
        optimizer.tell(cost(points))
    return [(size, len(list(batches))) for size, batches in itertools.groupby(sizes)]


def flat(points):
    return np.zeros(len(points))


def bowl(points):
    return np.square(points).sum(axis=1)


def test_a_stagnant_swarm_is_replaced_by_a_larger_one_up_to_the_cap():
    restart = Stagnation(patience=5, growth=2, max_growth=5)
    assert swarms(flat, restart=restart, iterations=39) == [(10, 6), (20, 6), (40, 6), (50, 22)]


def test_the_default_patience_follows_the_number_of_variables():
    assert swarms(flat, [(0, 1)] * 10, restart=Stagnation(growth=2), iterations=60)[0] == (10, 51)


def test_a_collapsed_swarm_is_replaced_without_waiting():
    restart = Stagnation(patience=1000, growth=2)
    assert swarms(bowl, restart=restart, x0=[[1, 1]] * 10, iterations=3) == [(10, 1), (20, 3)]


def test_a_single_particle_has_not_collapsed():
    assert swarms(flat, restart=Stagnation(growth=2), particles=1, iterations=9) == [(1, 10)]


def test_the_best_swarm_refines_its_answer_and_later_ones_end_sooner():
    first, second, *_ = swarms(bowl, restart=Stagnation(growth=1.1), iterations=500)
    assert second[1] < first[1] / 2
    assert psokit.minimize("himmelblau", restart="stagnation", **SMALL).fun < 1e-14


def test_the_scales_of_costs_and_ranges_change_nothing():
    def history(cost_unit, range_unit):
        return swarms(
            lambda x: cost_unit * Rastrigin().cost(x / range_unit),
            [(-4 * unit, 4 * unit) for unit in range_unit],
            restart=Stagnation(growth=1.1),
            iterations=500,
        )

    plain = history(1.0, np.ones(2))
    assert len(plain) > 3
    assert history(2.0**-70, np.array([2.0**-40, 2.0**40])) == plain


def test_new_swarms_cycle_through_the_alternatives():
    alternatives = [{"initializer": {"region": (k / 10, (k + 1) / 10)}} for k in (4, 9)]
    optimizer = psokit.Optimizer(
        [(0, 10)],
        initializer={"region": (0, 0.1)},
        restart={"name": "stagnation", "patience": 1, "alternatives": alternatives},
        **SMALL,
    )
    regions = []
    for _ in range(10):
        points = optimizer.ask()
        regions.append(int(points.mean()))
        optimizer.tell(flat(points))
    assert regions[::2] == [0, 4, 9, 0, 4]


@pytest.mark.parametrize("preset", ["canonical", "constriction"])
def test_restarts_find_the_best_of_many_valleys_more_often(preset):
    def solved(restart):
        options = {"preset": preset, "particles": 10, "iterations": 2500, "backend": "numpy"}
        objective = Rastrigin(dimensions=3, shift=True)
        return sum(
            psokit.minimize(objective, restart=restart, target=0.5, seed=seed, **options).fun <= 0.5
            for seed in range(10)
        )

    assert solved("stagnation") >= solved(False) + 3


def test_restarts_under_inequalities():
    options = SMALL | {"particles": 20, "iterations": 1500}
    result = psokit.minimize("pressure-vessel", restart="stagnation", **options)
    assert result.feasible
    assert result.fun < psokit.minimize("pressure-vessel", **options).fun


def test_restarts_under_an_equality():
    result = psokit.minimize(
        bowl,
        [(-5, 5)] * 2,
        constraints=psokit.Constraint(lambda x: x.sum(axis=1), equals=2),
        vectorized=True,
        restart="stagnation",
        seed=1,
        backend="numpy",
    )
    assert result.feasible
    assert result.x == pytest.approx([1, 1], abs=1e-3)


@pytest.mark.parametrize("start", ["sobol", "latin-hypercube"])
def test_a_resumed_run_restarts_as_an_unbroken_one_does(start, tmp_path):
    options = SMALL | {"initializer": start, "restart": Stagnation(patience=2, growth=1.2)}
    options |= {"checkpoint": tmp_path / "run.npz", "resume": True}
    psokit.minimize("rastrigin", iterations=40, **options)
    resumed = psokit.minimize("rastrigin", iterations=120, **options)
    unbroken = psokit.minimize(
        "rastrigin", iterations=120, **options | {"checkpoint": None, "resume": False}
    )
    assert resumed.nfev == unbroken.nfev > 121 * 10
    assert resumed.fun == unbroken.fun
