"""Presets size their batches and swarms for many workers, but the default never does."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import sphere

import psokit
from psokit_adaptive import adaptive

BOX = [(-5, 5)] * 3


def ripples(x):
    return 1 + sphere(x) + 10 * np.sum(1 - np.cos(6 * x))


def goals(x):
    return [sphere(x), sphere(x - 1)]


def batches(objective, budget, workers, **facts):
    """The size of each batch that `adaptive` asks for, with no local searches."""
    options = adaptive(len(BOX), budget, workers=workers, **facts) | {"polish": False}
    optimizer, sizes = psokit.Optimizer(BOX, max_evaluations=budget, seed=1, **facts, **options), []
    while not optimizer.done:
        sizes.append(len(points := optimizer.ask()))
        optimizer.tell([objective(x) for x in points])
    return np.array(sizes)


def test_every_swarm_fills_the_workers():
    sizes = batches(lambda x: round(ripples(x)), 16_000, 40)
    assert np.mean(sizes % 40 == 0) > 0.95 and sizes.max() > 40


def test_so_does_a_fronts_swarm():
    assert np.mean(batches(goals, 4800, 16, objectives=2) % 16 == 0) > 0.95


def test_the_model_keeps_its_rounds_with_more_workers():
    openings = [adaptive(3, 1000, workers=workers)["opening"] for workers in (16, 40)]
    assert all(each["evaluations"] > 30 * each["batch"] for each in openings)


@pytest.mark.parametrize(
    ("objective", "options"),
    [(ripples, {"max_evaluations": 1600}), (goals, {"max_evaluations": 24, "objectives": 2})],
)
def test_the_default_does_not_depend_on_the_workers(objective, options):
    alone = psokit.minimize(objective, BOX, seed=1, **options)
    with ThreadPoolExecutor(2) as executor:
        shared = psokit.minimize(objective, BOX, executor=executor, workers=40, seed=1, **options)
    assert np.array_equal(shared.trials["x0"], alone.trials["x0"])
