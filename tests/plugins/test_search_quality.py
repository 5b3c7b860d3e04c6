"""Each part of a preset earns its place: without it, the answer on some problem is far worse.

A limit lies between what the preset reaches and what it reaches without that part. The parts that
an option can switch off are run both ways.
"""

from collections import Counter
from itertools import pairwise

import ioh
import numpy as np
import pytest

import psokit
from psokit_adaptive import adaptive


def digits(function, variables, budget, seeds=4, **options):
    """The mean count of correct decimals on a BBOB function, of 8 at most."""
    errors = []
    for seed in range(seeds):
        problem = ioh.get_problem(function, seed + 1, variables)
        result = psokit.minimize(
            lambda points, problem=problem: np.array(problem(points)) - problem.optimum.y,
            [(-5, 5)] * variables,
            **{"vectorized": True, "seed": seed, "max_evaluations": budget, "target": 1e-8},
            **options,
        )
        errors.append(max(result.fun, 1e-8))
    return -np.log10(errors).mean()


SWARMS = {"preset": "adaptive", "opening": False}


@pytest.mark.parametrize(
    ("problem", "role"),
    [
        pytest.param((17, 5, 15_000), {"alternative": 0}, id="wide"),
        pytest.param((3, 5, 6000), {"alternative": 1}, id="probe"),
        pytest.param((4, 2, 3000), {"alternative": 2}, id="differential"),
    ],
)
def test_a_role_of_adaptive(problem, role):
    roles = adaptive(*problem[1:3])["restart"]["roles"]
    others = [each for each in roles if not role.items() <= each.items()] or [{}]
    assert digits(*problem, **SWARMS) > digits(*problem, **SWARMS, restart={"roles": others}) + 1.5


def test_on_a_large_budget_adaptive_flies_a_swarm_that_shrinks():
    sizes = []

    def rugged(points):
        sizes.append(len(points))
        return (points**2 - 10 * np.cos(6 * points)).sum(axis=1)

    psokit.minimize(
        rugged, [(-5, 5)] * 5, vectorized=True, max_evaluations=20_000, seed=1, **SWARMS
    )
    steady = [size for size, count in Counter(sizes).items() if size > 10 and count > 10]
    falls = "".join("v" if 0.8 * a <= b < a else " " for a, b in pairwise(steady))
    assert "vvvv" in falls


@pytest.mark.parametrize(
    ("problem", "preset", "without"),
    [
        ((10, 10, 2000), SWARMS, {"restart": {"descents": None}}),
        ((10, 5, 3000), {"preset": "canonical-plus"}, {"restart": {"descents": None}}),
        ((10, 5, 3000), SWARMS | {"polish": False}, {"velocity": {"learning": 0}}),
        ((3, 5, 6000), SWARMS, {"restart": False}),
        ((2, 5, 100), {"preset": "adaptive"}, {"opening": False}),
    ],
    ids=str,
)
def test_a_part_that_an_option_switches_off(problem, preset, without):
    assert digits(*problem, **preset) > digits(*problem, **preset | without) + 2


def error_under_noise(variables, budget, **options):
    """The geometric mean of the true distance from the optimum's value."""
    errors = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        result = psokit.minimize(
            lambda x, rng=rng: ((x - 1) ** 2).sum(axis=1) + rng.normal(size=len(x)),
            [(-5, 5)] * variables,
            **{"vectorized": True, "seed": seed, "max_evaluations": budget} | options,
        )
        errors.append(((result.x - 1) ** 2).sum())
    return np.exp(np.log(errors).mean())


@pytest.mark.parametrize("options", [{}, SWARMS], ids=str)
def test_fading_bests_a_larger_swarm_and_the_middle_of_good_points_each_average_noise(options):
    # It is 0.08. Without any one of the three it is 0.16 to 1.4.
    assert error_under_noise(25, 10_000, **options) < 0.12


def test_a_quadratic_through_the_trials_averages_noise():
    # It is 0.004, and 0.09 without.
    assert error_under_noise(3, 1500, preset="random-search", noisy=True) < 0.02


def volume(name, **options):
    problem, common = {"name": name, "shift": True}, {"preset": "pareto", "max_evaluations": 3000}
    runs = (psokit.minimize(problem, seed=k, opening=False, **common | options) for k in range(4))
    return np.mean([run.hypervolume([1.1, 1.1]) for run in runs])


@pytest.mark.parametrize(
    "without",
    [
        {"velocity": "inertia"},
        {"velocity": {"jump": 0}},
        {"velocity": {"graft": 0}},
        {"ranking": "front-and-crowding", "topology": "gbest"},
    ],
    ids=str,
)
def test_a_part_of_pareto(without):
    assert volume("zdt1") > volume("zdt1", **without) + 0.02


def test_a_rugged_problem_goes_to_differential_evolution_and_a_narrow_valley_does_not():
    def largest_batch(function):
        problem, sizes = ioh.get_problem(function, 1, 10), []
        psokit.minimize(
            lambda points: sizes.append(len(points)) or np.array(problem(points)),
            [(-5, 5)] * 10,
            **{"vectorized": True, "seed": 1, "max_evaluations": 20_000, "polish": False},
            **SWARMS | {"callback": lambda result: result.nfev > 400},
        )
        return max(sizes)

    assert largest_batch(23) > 100 and largest_batch(11) == largest_batch(1) == 15


def test_in_many_variables_it_learns_a_direction_that_no_scale_can():
    ridge = np.ones(120) / 120**0.5

    def cigar(x):
        along = (x - 2) @ ridge
        return 1000 * (((x - 2) ** 2).sum(axis=1) - along**2) + along**2

    options = {"vectorized": True, "seed": 1, "max_evaluations": 30_000, "particles": 40}
    found = psokit.minimize(cigar, [(-5, 5)] * 120, velocity="learned-axes", **options)
    assert found.fun < 60  # it is 12, and 350 with scales alone


def test_differences_in_many_variables_leave_most_of_the_budget_to_the_swarm():
    weights = np.logspace(0, 3, 200)
    options = {"vectorized": True, "seed": 1, "max_evaluations": 12_000, "preset": "adaptive"}
    result = psokit.minimize(
        lambda x: np.abs(x - 1) @ weights, [(-5, 5)] * 200, keep_trials=True, **options
    )
    assert np.mean(result.trials["member"] == "swarm") > 0.55


def test_ten_thousand_variables_get_no_differences_that_the_budget_cannot_pay_for():
    options = {"vectorized": True, "seed": 1, "max_evaluations": 25_000, "preset": "adaptive"}
    space, stop = psokit.Real(-5, 5, shape=10_000), lambda result: result.nfev > 500
    result = psokit.minimize(lambda x: np.vecdot(x, x), space, callback=stop, **options)
    assert "Local searches" not in result.message and result.fun < result.history.fun[0] / 2
