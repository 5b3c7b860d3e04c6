"""The model-guided swarm, as `adaptive` uses it on small budgets."""

import numpy as np
import pytest
from pytest import approx
from support import BOX, drive, outcome, sphere

import psokit
from psokit import Choice, Constraint, Integer, Outcome, Real

TURN = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]
MIXED = {
    "kind": Choice(["flat", "round"]),
    "width": Real(0.01, 100, log=True),
    "radius": Real(-5, 5, when={"kind": "round"}),
    "holes": Integer(0, 20),
}


def valley(x):
    return sphere(TURN @ (x - 1.3) * [1, 3, 10, 30])


def part(kind, width, holes, radius=None):
    """The best that is feasible has 7 holes, a width of 2 and a radius of 1, and costs 0.25."""
    cost = (np.log2(width) - 1.5) ** 2 + (holes - 7) ** 2
    return Outcome(cost + (3 if kind == "flat" else (radius - 1) ** 2), [width - 2])


def solve(objective, space, budget, seed=1, **options):
    options |= {"preset": "adaptive", "max_evaluations": budget, "seed": seed}
    return psokit.minimize(objective, space, **options)


def test_a_slanting_valley_takes_a_few_dozen_evaluations():
    assert solve(valley, [(-5, 5)] * 4, 80).x == approx(1.3, abs=1e-4)


def test_a_larger_budget_begins_as_a_smaller_one_did():
    small, large = (solve(valley, [(-5, 5)] * 4, budget).trials for budget in (31, 450))
    assert np.array_equal(small["fun"][:30], large["fun"][:30])  # the last confirms the best


def test_the_model_gives_way_as_the_budget_grows_or_when_the_swarm_is_shaped():
    def opening(budget, **options):
        config = psokit.Optimizer(BOX, preset="adaptive", max_evaluations=budget, **options)
        return getattr(config.result().config.opening, "evaluations", 0)

    assert [opening(budget) for budget in (100, 600, 900, 1200)] == [300, 300, 150, 0]
    assert opening(100, particles=8) == opening(100, opening=False) == 0


def test_the_swarm_goes_on_from_the_models_best():
    result = solve(valley, [(-5, 5)] * 4, 900, opening={"evaluations": 20})
    assert "It began with 2" in result.message and result.fun < 1e-10


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_matter(unit):
    result = solve(lambda x: unit * valley(x * unit), [(1e-3 / unit, 5 / unit)] * 4, 80)
    assert result.x * unit == approx(1.3, abs=1e-4)


def test_constraints_are_modelled():
    """The point of the unit ball that lies furthest along (-1, -1, -1)."""
    result = solve(np.sum, BOX, 90, constraints=Constraint(sphere, upper=1))
    assert result.feasible and result.fun == approx(-(3**0.5), abs=1e-4)


def pooling(x):
    """Haverly's problem, whose global optimum is -400. It has local ones at -100 and 0."""
    first, second, a, b, c_first, c_second, pool_first, pool_second, sulphur = x
    cost = 6 * a + 16 * b + 10 * (c_first + c_second) - 9 * first - 15 * second
    return Outcome(
        cost,
        [
            sulphur * pool_first + 2 * c_first - 2.5 * first,
            sulphur * pool_second + 2 * c_second - 1.5 * second,
        ],
    )


def balances(x):
    first, second, a, b, c_first, c_second, pool_first, pool_second, sulphur = x
    pool = pool_first + pool_second
    flows = [pool - a - b, first - pool_first - c_first, second - pool_second - c_second]
    return [*flows, sulphur * pool - 3 * a - b]


@pytest.mark.parametrize("tolerance", [None, 1e-4])
def test_it_meets_equalities_and_leaves_local_optima(tolerance):
    ranges = [(0, high) for high in (100, 200, 100, 100, 100, 100, 200, 100, 200)]
    limit = Constraint(balances, equals=0, tolerance=tolerance)
    result = solve(pooling, ranges, 150, seed=2, constraints=limit)
    assert result.feasible and result.fun == approx(-400, abs=0.01)


def test_it_follows_a_curved_equality():
    """By the inequality of the means, the least sum with a product of one is at all ones."""
    result = solve(np.sum, [(0.1, 10)] * 4, 80, constraints=Constraint(np.prod, equals=1))
    assert result.feasible and result.fun == approx(4, abs=1e-4)


def test_linear_constraints_are_met_in_a_few_steps_beside_a_rough_one():
    """It begins in the middle, where the cost has no slope."""
    limits = [
        Constraint(lambda x: TURN[:2] @ x, equals=0.5),
        Constraint(lambda x: np.exp(np.sin(3 * x).sum()), upper=1e3),
    ]
    assert solve(sphere, [(-5, 5)] * 4, 15, constraints=limits).feasible


def test_a_constraint_that_does_not_bind_leaves_a_valley_easy():
    result = solve(valley, [(-5, 5)] * 4, 80, constraints=Constraint(sphere, upper=50))
    assert result.x == approx(1.3, abs=1e-4)


@pytest.mark.parametrize("at_once", [1, 2])
def test_a_resume_is_exact_under_equalities(at_once):
    def run(reloads):
        options = {"preset": "adaptive", "max_evaluations": 40, "seed": 2}
        optimizer = psokit.Optimizer(BOX, constraints=limit, **options)
        while not optimizer.done:
            optimizer.suggest(at_once)
            if reloads:
                optimizer.save("run.npz")
                optimizer = psokit.Optimizer.load("run.npz", constraints=limit)
            for each in optimizer.pending:
                optimizer.observe(each.id, each.x.sum())
        return optimizer.result()

    limit = Constraint(sphere, equals=1)
    assert outcome(run(True)) == outcome(run(False))


def test_mixed_and_conditional_variables():
    result = solve(part, MIXED, 160)
    assert result.x == approx({"kind": "round", "width": 2, "radius": 1, "holes": 7}, abs=0.02)


def test_it_keeps_away_from_a_region_that_fails():
    def fragile(x):
        if x[0] > 1.5:
            raise RuntimeError("no mesh")
        return valley(x)

    result = solve(fragile, [(-5, 5)] * 4, 100, on_error="skip")
    assert result.fun < 1e-4 and 0 < result.failures.count < 25


def test_a_good_guess_in_a_narrow_well_is_improved():
    def well(x):
        return min(sphere(x - 30), 25)

    assert solve(well, [(-100, 100)] * 4, 100, x0=[31] * 4).fun < 1e-3


def test_it_learns_from_known_points():
    options = {"preset": "random-search", "max_evaluations": 40, "seed": 1}
    known = psokit.minimize(valley, [(-5, 5)] * 4, **options).trials
    assert solve(valley, [(-5, 5)] * 4, 24, known=known).fun < 1e-3 * min(known["fun"])


def test_it_learns_from_added_points_and_not_from_abandoned_ones():
    optimizer = psokit.Optimizer([(-5, 5)] * 4, preset="adaptive", max_evaluations=48, seed=1)
    for x in np.random.default_rng(0).uniform(-5, 5, (40, 4)):
        optimizer.add(x, sphere(x - 1))
    optimizer.abandon(optimizer.suggest()[0].id)
    assert drive(optimizer, lambda x: sphere(x - 1)).fun < 1e-3


def test_a_wide_range_around_zero_is_modelled():
    result = solve(lambda x: valley(x / 1e7), [(-5e7, 5e7)] * 4, 80)
    assert result.x == approx(1.3e7, rel=1e-3)


def test_options_for_the_opening_do_not_add_one_on_a_large_budget():
    assert solve(sphere, BOX, 2000, opening={"batch": 4}).config.opening is None


def test_workers_get_a_batch_each_time_and_the_config_repeats_the_run():
    result = solve(sphere, BOX, 30, workers=3)
    assert result.config.opening.batch == 3
    assert outcome(psokit.run(result.config, workers=1)) == outcome(result)


def test_suggestions_differ_and_may_be_observed_in_any_order():
    optimizer = psokit.Optimizer([(-5, 5)] * 4, preset="adaptive", max_evaluations=120, seed=1)
    while batch := optimizer.suggest(8):
        assert len({each.x.tobytes() for each in batch}) == len(batch)
        for each in reversed(batch):
            optimizer.observe(each.id, valley(each.x))
    assert optimizer.result().fun < 1e-4


@pytest.mark.parametrize("at_once", [1, 3])
def test_a_resume_is_exact_at_every_suggestion(at_once):
    def run(reloads):
        options = {"preset": "adaptive", "max_evaluations": 50, "seed": 2}
        optimizer = psokit.Optimizer(MIXED, opening={"evaluations": 40}, **options)
        while not optimizer.done:
            for _ in range(at_once):
                optimizer.suggest()
                if reloads:
                    optimizer.save("run.npz")
                    optimizer = psokit.Optimizer.load("run.npz")
            for each in optimizer.pending:
                optimizer.observe(each.id, part(**each.x))
        return optimizer.result()

    assert outcome(run(True)) == outcome(run(False))


def test_a_users_own_model_takes_its_place():
    def bowl(points, values):
        def terms(rows):
            return np.column_stack((np.ones(len(rows)), rows, sphere(rows)))

        weights = np.linalg.lstsq(terms(points), values)[0]
        return lambda rows: terms(rows) @ weights

    searcher = {"name": "model-swarm", "model": bowl}
    optimizer = psokit.Optimizer(BOX, searcher=searcher, max_evaluations=12, seed=1)
    assert drive(optimizer, lambda x: sphere(x - 0.4)).x == approx(0.4, abs=1e-6)
    with pytest.raises(psokit.PluginError, match="one finite number for each row") as error:
        solve(sphere, BOX, 20, opening={"model": lambda points, values: lambda rows: [0.0]})
    assert error.value.result.nfev > 7


def test_an_order_is_refused():
    with pytest.raises(psokit.ConfigError, match="an order or a subset cannot be modelled"):
        psokit.minimize(sum, psokit.Permutation(5), opening="model-swarm")


def beyond_the_box(objective, **options):
    """Trials of which none lies within -1 to 2."""
    options |= {"preset": "random-search", "max_evaluations": 40, "seed": 1}
    return psokit.minimize(objective, [(2.5, 6), *[(-5, 5)] * 3], **options).trials


@pytest.mark.parametrize("preset", ["adaptive", "canonical-plus"])
def test_it_learns_from_rows_outside_the_space(preset):
    options = {"preset": preset, "max_evaluations": 30, "seed": 1}
    taught = psokit.minimize(valley, [(-1, 2)] * 4, known=beyond_the_box(valley), **options)
    assert taught.fun < 1e-3 * psokit.minimize(valley, [(-1, 2)] * 4, **options).fun


def test_better_rows_outside_the_space_teach_it_under_constraints_and_do_not_hold_it():
    def shifted(x):
        return valley(x - [2, 0, 0, 0])

    options = {"constraints": [Constraint(np.sum, upper=5)]}
    best = solve(shifted, [(-1, 2)] * 4, 100, **options).fun
    known = solve(shifted, [(2.5, 6), *[(-5, 5)] * 3], 41).trials  # 40, and a confirmation
    assert min(known["fun"]) < 0.1 * best
    taught, alone = (solve(shifted, [(-1, 2)] * 4, 14, known=k, **options) for k in (known, None))
    assert taught.feasible and taught.fun - best < 0.5 * (alone.fun - best)


def test_a_front_learns_from_rows_outside_the_space():
    def goals(x):
        return [valley(x) / 100, sphere(x)]

    taught, alone = (
        solve(goals, [(-1, 2)] * 4, 20, objectives=2, known=known).hypervolume([2, 7])
        for known in (beyond_the_box(goals, objectives=2), None)
    )
    assert taught > 1.02 * alone


def test_a_large_batch_gains_more_in_a_round_than_a_small_one():
    def after_ten_rounds(batch):
        return solve(bent, [(-5, 5)] * 4, 10 * batch, opening={"batch": batch}).fun

    def bent(x):
        return valley(x + 0.03 * (x[::-1] - 1.3) ** 2)

    assert after_ten_rounds(40) < 0.1 * after_ten_rounds(16)
