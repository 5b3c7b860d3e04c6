"""The `adaptive` preset and its parts, against optima that are known in closed form."""

import json
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import psokit
import psokit_adaptive
from psokit import Binary, Choice, Constraint, Integer, Real
from psokit.testing import check_strategy, make_swarm
from psokit_adaptive import Differential, LearnedAxes, Portfolio, Probe


def solve(cost, space, budget, **options):
    options = {"preset": "adaptive", "seed": 1, "vectorized": True, **options}
    return psokit.minimize(cost, space, max_evaluations=budget, **options)


def fly_alone(cost, space, budget, **options):
    return solve(cost, space, budget, restart=False, polish=False, **options)


def sphere(points):
    return ((points - 1) ** 2).sum(axis=1)


def rastrigin(points):
    return (10 + (points - 1) ** 2 - 10 * np.cos(2 * np.pi * (points - 1))).sum(axis=1)


def slanting_valley(points):
    """A quadratic of condition 1e6, with no axis along a coordinate."""
    size = points.shape[1]
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(size, size)))[0]
    return ((points - 1) @ rotation) ** 2 @ np.logspace(0, 6, size)


def batches(cost, space, budget, **options):
    """The points of each batch of a run."""
    seen = []

    def recorded(points):
        seen.append(points.copy())
        return cost(points)

    solve(recorded, space, budget, **options)
    return seen


def test_the_diagonal_rule_conforms_too():
    check_strategy(LearnedAxes(diagonal=True))


def test_learning_the_axes_is_what_solves_a_slanting_valley():
    space = [(-5, 5)] * 6
    assert fly_alone(slanting_valley, space, 5000).fun < 1e-10
    assert fly_alone(slanting_valley, space, 5000, velocity={"learning": 0}).fun > 1e-2


def test_a_diagonal_learns_the_scale_of_each_variable():
    def unequal(points):
        return (points - 1) ** 2 @ np.logspace(0, 6, 20)

    assert fly_alone(unequal, [(-5, 5)] * 20, 9000, velocity={"diagonal": True}).fun < 1e-8


@pytest.mark.parametrize("topology", ["ring", "von-neumann"])
def test_learned_axes_work_in_the_default_swarm_with_a_topology(topology):
    options = {"preset": None, "particles": 20, "velocity": "learned-axes", "topology": topology}
    assert solve(sphere, [(-5, 5)] * 3, 4000, **options).fun < 1e-6


def test_a_guide_is_made_of_the_neighbours_alone():
    swarm, rng = make_swarm([(-5, 5)] * 2, 4), np.random.default_rng(1)
    rule = LearnedAxes(inertia=0, cognitive=0, social=1, turbulence=1e-12)
    heard = [1, 2, 3, 0]
    neighbours = psokit.Neighbours.from_table(np.c_[heard])
    velocity = rule.velocity(swarm, neighbours, rule.start(swarm, rng), rng)
    assert swarm.position + velocity == pytest.approx(swarm.position[heard])


def test_a_probe_changes_one_coordinate_of_the_guide_within_its_bounds():
    swarm = make_swarm([(0, 1), (0, 1000), (-3, -2)], 200)
    velocity = Probe().velocity(
        swarm, psokit.Neighbours.everyone(200), {}, np.random.default_rng(1)
    )
    landing = swarm.position + velocity
    changed = np.abs(landing - swarm.best_position[swarm.leader]) > 1e-9
    assert (changed.sum(axis=1) == 1).all() and changed.any(axis=0).all()
    assert ((swarm.lower <= landing) & (landing <= swarm.upper)).all()


def test_a_differential_step_lies_along_the_gap_between_two_bests():
    swarm = make_swarm([(-5, 5)] * 3, 2)
    rule, everyone = Differential(social=0, crossover=1), psokit.Neighbours.everyone(2)
    gap = swarm.best_position[0] - swarm.best_position[1]
    for multiple in np.abs(rule.velocity(swarm, everyone, {}, np.random.default_rng(1)) / gap):
        assert multiple == pytest.approx(multiple[0]) and 0.25 <= multiple[0] <= 1.35


def test_roles_share_the_evaluations_by_their_weights():
    roles = [{"share": 3}, {"share": 1, "size": 2}]
    sizes = [
        len(batch)
        for batch in batches(
            rastrigin, [(-5, 5)] * 2, 12_000, particles=8, restart={"roles": roles}, polish=False
        )
    ]
    assert 16 * sizes.count(16) / sum(sizes) == pytest.approx(0.25, abs=0.07)


def test_swarms_grow_up_to_the_limit():
    plan = Portfolio(roles=[{"growth": 2}], max_growth=4)
    options = {"iterations": 4, "particles": 5, "restart": plan, "noisy": False}
    seen = batches(lambda points: 0 * points[:, 0], [(0, 1)], None, **options)
    assert [len(batch) for batch in seen[:5]] == [5, 10, 20, 20, 20]


def test_a_role_needs_its_alternative():
    with pytest.raises(psokit.ConfigError, match="role 0 uses alternative 1"):
        solve(sphere, [(0, 1)], 100, restart=Portfolio(roles=[{"alternative": 1}]))


def test_a_misspelt_option_of_a_role_is_refused():
    with pytest.raises(psokit.ConfigError, match="shar"):
        solve(sphere, [(0, 1)], 100, restart={"roles": [{"shar": 1}]})


@pytest.mark.parametrize("variables", [1, 2, 3, 6])
def test_restarts_find_the_deepest_of_many_valleys(variables):
    assert solve(rastrigin, [(-4, 7)] * variables, 3000 * variables, target=1e-9).fun <= 1e-9


def test_units_change_nothing():
    """Powers of two scale exactly, so the whole run must be the same, restarts and all."""
    unit = 2.0 ** np.array([-40, 0, 40, 7])
    plain = batches(rastrigin, [(-4, 7)] * 4, 5000)
    for factor in (2.0**-30, 2.0**30):
        scaled = batches(
            lambda points, factor=factor: factor * rastrigin(points / unit),
            [(-4 * each, 7 * each) for each in unit],
            5000,
        )
        assert np.array_equal(np.vstack(scaled) / unit, np.vstack(plain))


def test_a_range_far_from_zero_does_as_well():
    result = solve(lambda points: slanting_valley(points - 1e4), [(9996, 10_007)] * 4, 4000)
    assert result.fun < 1e-10


def test_an_optimum_on_the_walls_is_met_exactly():
    assert fly_alone(sphere, [(2, 9)] * 8, 2000).fun == 8


def test_an_optimum_far_outside_an_unbounded_range_is_found():
    result = solve(lambda points: sphere(points - 1e4), [Real(-1, 1, bounded=False)] * 3, 3000)
    assert result.x == pytest.approx(10_001, abs=1e-6)


def test_mixed_variables():
    def cost(layers, kernel, bias, rate):
        return (layers - 17) ** 2 + (kernel != "c") + (1 - bias) + np.log(rate / 0.003) ** 2

    space = {
        "layers": Integer(1, 100),
        "kernel": Choice(list("abcde")),
        "bias": Binary(),
        "rate": Real(1e-6, 1, log=True),
    }
    result = solve(cost, space, 2000, vectorized=False)
    assert result.x == {"layers": 17, "kernel": "c", "bias": 1, "rate": pytest.approx(0.003)}


def test_a_settled_swarm_still_tries_the_next_integers():
    late = np.vstack(batches(sphere, [Integer(-50, 50)] * 3, 3000, restart=False)[-100:])
    assert all({0, 1, 2} <= set(column) for column in late.T)


def test_many_bits():
    assert solve(lambda bits: bits.sum(axis=1), [Binary()] * 60, 3000).fun == 0


def test_an_inequality():
    ball = Constraint(lambda points: (points**2).sum(axis=1), upper=4)
    result = solve(lambda points: points.sum(axis=1), [(-9, 9)] * 4, 4000, constraints=[ball])
    assert result.feasible and result.fun == pytest.approx(-4, abs=1e-6)


def test_an_optimum_at_the_edge_of_a_large_undefined_region():
    def cost(points):
        return np.where((points[:, :3] > 1).all(axis=1), sphere(points), np.nan)

    assert solve(cost, [(-5, 5)] * 5, 4000).fun < 1e-10


def test_a_hundred_evaluations_beat_random_search():
    rng = np.random.default_rng(1)
    results = [solve(sphere, [(-5, 5)] * 8, 100, seed=seed) for seed in range(9)]
    by_chance = [sphere(rng.uniform(-5, 5, (100, 8))).min() for _ in results]
    assert max(result.nfev for result in results) <= 100
    assert np.median([result.fun for result in results]) < np.median(by_chance) / 2


@pytest.mark.parametrize("limit", [{"iterations": 200}, {"max_seconds": 60, "target": 1e-9}])
def test_it_needs_no_budget_of_evaluations(limit):
    assert solve(sphere, [(-5, 5)] * 4, None, **limit).fun <= 1e-9


@pytest.mark.parametrize("width", [1e-300, 1e300])
def test_extreme_ranges(width):
    result = solve(lambda points: np.abs(points / width).sum(axis=1), [(-width, width)] * 2, 6000)
    assert result.fun < 1e-9


@pytest.mark.parametrize("polish", [None, False])
@pytest.mark.parametrize("space", [[(-1e3, 1e21)] * 2, [(0, 1e30), (-5, 5), (-1e18, 9), (0, 1e9)]])
def test_a_huge_bound_that_stands_for_none(space, polish):
    for seed in range(3):
        assert solve(sphere, space, 20_000, seed=seed, polish=polish, target=1e-6).fun <= 1e-6


def test_thousands_of_variables_need_no_square_matrix():
    solve(sphere, [(-5, 5)] * 2, 10)  # whatever is imported on first use
    tracemalloc.start()
    try:
        result = fly_alone(sphere, [(-5, 5)] * 3000, 500, backend="numpy")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.nfev == 500 and peak < 8 * 3000**2 / 2


@pytest.mark.parametrize("variables", [2, 5])
def test_a_run_resumed_again_and_again_is_the_same_run(variables, tmp_path):
    space, whole, pieces = [(-4, 7)] * variables, [], []

    def noting(seen):
        return lambda points: seen.append(points.copy()) or rastrigin(points)

    options = {"checkpoint": tmp_path / "run.npz", "resume": True, "verify": False}
    solve(noting(whole), space, 5000)
    for pause in [*range(600, 4500, 600), *range(4500, 5001, 50)]:
        solve(noting(pieces), space, 5000, callback=lambda r, at=pause: r.nfev >= at, **options)
    assert np.array_equal(np.vstack(pieces), np.vstack(whole))


@pytest.mark.parametrize("variables", [2, 3, 7])
def test_the_preset_is_a_config_that_a_user_could_write(variables):
    space = [(-4, 7)] * variables
    written = json.loads(json.dumps(psokit_adaptive.adaptive(variables, 2500)))
    result = solve(rastrigin, space, 2500)
    for again in (solve(rastrigin, space, 2500, preset=None, **written), psokit.run(result.config)):
        assert (again.nfev, again.x.tolist()) == (result.nfev, result.x.tolist())


def test_asynchronous_workers_give_the_model_more_evaluations_and_the_swarm_no_more_particles():
    with ThreadPoolExecutor(2) as executor:
        options = {"preset": "adaptive", "max_evaluations": 3000, "executor": executor, "seed": 1}
        options |= {"callback": lambda result: True, "asynchronous": True}
        few, many = (
            psokit.minimize("sphere", [(-1, 2)] * 5, workers=n, **options) for n in (2, 40)
        )
    assert few.config.opening is None and many.config.opening.evaluations == 2500
    assert few.config.particles == many.config.particles


def test_bits_are_traded_under_a_limit_on_their_count():
    worth = np.random.default_rng(0).permutation(60)
    count = psokit.Constraint(np.sum, upper=6)
    options = {"preset": "adaptive", "max_evaluations": 1500, "constraints": count}
    for seed in range(3):
        result = psokit.maximize(worth.dot, psokit.Binary(shape=60), seed=seed, **options)
        assert result.fun == sum(range(54, 60))
