"""Each velocity rule against its formula, on many particles that stand at one point."""

import math

import numpy as np
import pytest
from pytest import approx

import psokit
from psokit.testing import make_swarm
from psokit_classic import (
    BareBones,
    BitRule,
    ComprehensiveLearning,
    Constriction,
    FullyInformed,
    Quantum,
    Standard2011,
)

MANY = 40_000
CHI = 0.7298437881
LEADER = psokit.Neighbours.from_table(np.zeros((MANY, 1), dtype=int))


def crowd(x, v, p, g, space=((-100, 100),)):
    """Particles with the same position, velocity and best, but for a leader whose best is g."""
    swarm = make_swarm(list(space), MANY)
    swarm.position[:], swarm.velocity[:], swarm.best_position[:] = x, v, p
    swarm.best_position[0] = g
    return swarm


def move(rule, swarm, neighbours=LEADER):
    """Move once, and return the followers' velocities."""
    rng, before = np.random.default_rng(1), swarm.position.copy()
    state = rule.start(swarm, rng)
    rule.move(swarm, neighbours, state, rng)
    assert np.array_equal(swarm.position, before + swarm.velocity)
    return swarm.velocity[1:]


def test_constriction():
    assert Constriction().coefficients(crowd(0, 0, 0, 0)) == approx((CHI, 2.05 * CHI, 2.05 * CHI))
    v = move(Constriction(), crowd(x=1, v=2, p=4, g=5))
    assert v.mean() == approx(CHI * (2 + 2.05 * (3 + 4) / 2), rel=0.01)
    assert v.std() == approx(CHI * 2.05 * math.sqrt((3**2 + 4**2) / 12), rel=0.02)


def test_constriction_follows_its_pulls():
    rule = Constriction(cognitive={"start": 3, "end": 2.5}, social=2)
    chi = (3 - math.sqrt(5)) / 2
    assert rule.coefficients(crowd(0, 0, 0, 0)) == approx((chi, 3 * chi, 2 * chi))


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (Constriction, {"social": 1.5}, "above 4"),
        (Constriction, {"social": {"start": 3, "end": 1}}, "above 4"),
        (FullyInformed, {"acceleration": 4}, "greater than 4"),
        (BitRule, {"odds_limit": 0}, "odds_limit"),
        (BitRule, {"speed_limit": 0}, "speed_limit"),
        (ComprehensiveLearning, {"learning": (0, 2)}, "learning"),
    ],
)
def test_impossible_coefficients_are_refused(kind, options, message):
    with pytest.raises(psokit.ConfigError, match=message):
        kind(**options)


def test_fips_averages_a_random_pull_from_each_neighbour():
    pairs = psokit.Neighbours.from_table(np.tile([0, 1], (MANY, 1)))
    v = move(FullyInformed(), crowd(x=1, v=2, p=4, g=5), pairs)
    assert v.mean() == approx(CHI * (2 + 4.1 * (3 + 4) / 4), rel=0.01)
    assert v.std() == approx(CHI * 4.1 / 2 * math.sqrt((3**2 + 4**2) / 12), rel=0.02)


def test_fips_under_gbest_matches_listing_everyone():
    def velocities(neighbours):
        swarm = make_swarm([(-9, 9)] * 5000, 4)
        swarm.position[:], swarm.best_position[:] = 1, [[-3], [2], [4], [8]]
        return move(FullyInformed(), swarm, neighbours)

    listed = velocities(psokit.Neighbours.from_table([[0, 1, 2, 3]] * 4))
    shared = velocities(psokit.Neighbours.everyone(4))
    assert (shared.mean(), shared.std()) == approx((listed.mean(), listed.std()), rel=0.03)


def test_spso2011_draws_in_a_ball_that_is_round_in_units_of_the_ranges():
    span = np.array([1e-12, 1e12])
    swarm = crowd(0, 0.1 * span, [0.3, 0] * span, [0, 0.4] * span, [(0, 1e-12), (0, 1e12)])
    w, c = 0.7213475, 1.1931472
    offsets = move(Standard2011(), swarm) / span - w * 0.1 - c * np.array([0.3, 0.4]) / 3
    shares = np.linalg.norm(offsets, axis=1) / (c * 0.5 / 3)
    assert np.quantile(shares, [0, 0.25, 0.5, 1]) == approx([0, 0.25, 0.5, 1], abs=0.01)
    assert offsets.mean(axis=0) == approx([0, 0], abs=0.002)
    assert offsets[:, 0].std() == approx(offsets[:, 1].std(), rel=0.02)


def test_spso2011_counts_its_own_best_once_when_it_is_its_own_guide():
    selves = psokit.Neighbours.from_table(np.arange(MANY)[:, None])
    v = move(Standard2011(), crowd(x=1, v=0, p=3, g=3), selves)
    assert (v.min(), v.max()) == approx((0, 2 * 1.1931472), abs=0.01)


def test_bare_bones():
    swarm = crowd(x=50, v=9, p=1, g=4)
    move(BareBones(), swarm)
    assert (swarm.position[1:].mean(), swarm.position[1:].std()) == approx((2.5, 3), rel=0.02)
    assert swarm.position[0] == 4


def test_quantum():
    swarm = crowd(x=3, v=9, p=1, g=4)
    move(Quantum(contraction=0.75), swarm)
    # A uniform draw between the bests, plus a Laplace draw of scale β |mean p − x|.
    variance = 3**2 / 12 + 2 * (0.75 * 2) ** 2
    assert (swarm.position.mean(), swarm.position.var()) == approx((2.5, variance), rel=0.03)


def exemplars(rule, swarm, rng, state):
    """Each coordinate's exemplar, read from the pull of bests that differ a billionfold."""
    swarm.best_position[:] = 1e9 ** np.arange(swarm.particles)[:, None]
    swarm.position[:] = swarm.velocity[:] = 0
    pull = rule.velocity(swarm, psokit.Neighbours.everyone(swarm.particles), state, rng)
    return np.ceil(np.log(pull / 1.49445) / np.log(1e9)).astype(int)


def test_clpso_pulls_towards_the_exemplar():
    v = move(ComprehensiveLearning(), crowd(x=1, v=2, p=4, g=4))
    assert (v.min(), v.max()) == approx((0.9 * 2, 0.9 * 2 + 1.49445 * 3), abs=0.01)


def test_clpso_learns_from_the_better_of_two_others_with_rising_chances():
    rule, swarm, rng = (
        ComprehensiveLearning(),
        make_swarm([(0, 1)] * MANY, 5),
        np.random.default_rng(1),
    )
    swarm.best_cost[:] = range(5)
    chosen = exemplars(rule, swarm, rng, rule.start(swarm, rng))
    chances = [0.05 + 0.45 * math.expm1(10 * i / 4) / math.expm1(10) for i in range(5)]
    assert (chosen != np.arange(5)[:, None]).mean(axis=1) == approx(chances, abs=0.006)
    wins = np.array([7, 5, 3, 1]) / 16
    assert np.bincount(chosen[4]) / MANY == approx([*wins / 2, 0.5], abs=0.01)


def test_clpso_always_has_one_foreign_coordinate():
    rule = ComprehensiveLearning(learning=(0, 0))
    swarm, rng = make_swarm([(0, 1)] * 9, 5), np.random.default_rng(1)
    chosen = exemplars(rule, swarm, rng, rule.start(swarm, rng))
    assert (chosen != np.arange(5)[:, None]).sum(axis=1).tolist() == [1] * 5


@pytest.mark.parametrize(("consecutive", "redrawn_at"), [(True, [11]), (False, [8])])
def test_clpso_redraws_after_seven_failures(consecutive, redrawn_at):
    rule = ComprehensiveLearning(consecutive=consecutive)
    swarm, rng = make_swarm([(0, 1)] * 50, 5), np.random.default_rng(1)
    state, history = rule.start(swarm, rng), []
    for swarm.iteration in range(13):
        swarm.improved[:] = swarm.iteration in (0, 4)
        history.append(exemplars(rule, swarm, rng, state).tolist())
    assert [i for i in range(1, 13) if history[i] != history[i - 1]] == redrawn_at


def test_binary_sets_a_bit_by_the_sigmoid_and_moves_other_variables_by_inertia():
    space = [psokit.Binary(), psokit.Integer(7, 8), (-100, 100)]
    swarm = crowd(x=[0, 8, 1], v=[0, 0, 2], p=[0, 8, 4], g=[1, 7, 5], space=space)
    v = move(BitRule(cognitive=1, social=2), swarm)
    chance = (math.log1p(math.exp(2)) - math.log(2)) / 2  # the mean of sigmoid(2 r)
    assert swarm.position[:, :2].mean(axis=0) == approx([chance, 8 - chance], abs=0.01)
    assert set(swarm.position[:, 0]) == {0, 1}
    assert v[:, 2].mean() == approx(0.72984 * 2 + (1 * 3 + 2 * 4) / 2, rel=0.01)


def test_binary_takes_up_a_starting_velocity_within_its_limit():
    swarm = crowd(x=1, v=100, p=1, g=1, space=[psokit.Binary()])
    move(BitRule(odds_limit=2), swarm)
    assert swarm.position.mean() == approx(1 / (1 + math.exp(-2)), abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_binary_solves_one_max(seed):
    options = {"preset": "binary", "vectorized": True, "target": 100, "seed": seed}
    result = psokit.maximize(lambda x: x.sum(axis=1), [psokit.Binary()] * 100, **options)
    assert result.x.tolist() == [1] * 100


def test_binary_refuses_what_it_would_not_use():
    with pytest.raises(psokit.ConfigError, match="needs a variable with two values"):
        psokit.Optimizer([(0, 1)], preset="binary")
    with pytest.raises(psokit.ConfigError, match=r"velocity\.speed_limit: every variable is a bit"):
        psokit.Optimizer([psokit.Binary()], preset="binary", velocity={"speed_limit": 0.1})


@pytest.mark.parametrize(
    "kind",
    [BareBones, BitRule, ComprehensiveLearning, Constriction, FullyInformed, Quantum, Standard2011],
)
def test_every_rule_keeps_to_a_speed_limit(kind):
    swarm = crowd(x=[-90, 0], v=0, p=[50, 0], g=[90, 0], space=[(-100, 100), psokit.Binary()])
    assert np.abs(move(kind(speed_limit=0.01), swarm)[:, 0]).max() == 2
