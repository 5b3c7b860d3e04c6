"""Skipping particles, mutation, extra evaluations, shrinking and ranking."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats
from support import BOX, outcome, sphere

import psokit
from psokit.testing import check_strategy, make_swarm
from psokit_classic import Competitive, Gaussian, Polynomial


class Watching(psokit.Restart):
    """Shows the swarm to a function after each iteration."""

    watch: psokit.Function

    def restart(self, swarm, state, rng):
        return self.watch(swarm)


def test_cso_converges_in_30_variables_on_half_the_evaluations():
    options = {"preset": "cso", "vectorized": True, "seed": 1, "iterations": 1500}
    result = psokit.minimize(lambda x: sphere(x - 7), [(-100, 100)] * 30, **options)
    assert result.nfev == 100 + 1500 * 50
    assert result.fun < 1e-12


def test_in_cso_each_loser_moves_towards_its_winner_who_stays():
    swarm = make_swarm([(-5, 5)] * 4, 2)
    swarm.cost[:] = 7, 3
    loser, winner = swarm.position.copy()
    Competitive().move(swarm, psokit.Neighbours.everyone(2), {}, np.random.default_rng(1))
    shares = (swarm.position[0] - loser) / (winner - loser)
    assert ((shares > 0) & (shares < 1)).all()
    assert swarm.position[1].tolist() == winner.tolist()
    assert swarm.active.tolist() == [True, False]


@pytest.mark.parametrize("boundary", ["bounce", "hyperbolic", "invisible"])
def test_a_skipped_particle_keeps_its_cost_unless_it_moved(boundary):
    def watch(swarm):
        inside = ~swarm.outside().any(axis=1)
        assert swarm.cost.tolist() == np.where(inside, sphere(swarm.position), np.inf).tolist()
        assert (swarm.violation == 0).tolist() == (inside & (swarm.position[:, 0] >= 1)).tolist()

    options = {"preset": "cso", "particles": 9, "boundary": boundary, "iterations": 40, "seed": 1}
    options |= {"mutations": {"name": "gaussian", "share": 1, "deviation": 0.5}}
    above = psokit.Constraint(lambda x: x[0], lower=1)
    psokit.minimize(sphere, BOX, constraints=above, restart=Watching(watch=watch), **options)


def test_a_rule_that_skips_particles_conforms():
    class Half(psokit.VelocityRule):
        def move(self, swarm, neighbours, state, rng):
            swarm.position[1::2] *= 0.9
            swarm.active[0::2] = False

    check_strategy(Half())


def polynomial_law(step, index=20):
    tail = (1 - np.abs(step)) ** (index + 1) / 2
    return np.where(step < 0, tail, 1 - tail)


@pytest.mark.parametrize(
    ("mutation", "law"),
    [(Gaussian(share=0.5), stats.norm(0, 0.1).cdf), (Polynomial(share=0.5), polynomial_law)],
)
def test_a_mutations_steps_follow_its_law(mutation, law):
    swarm = make_swarm([(0, 1), (0, 10), (0, 100), (5, 6)], 20_000)
    mutation.mutate(swarm, {}, np.random.default_rng(1))
    steps = (swarm.position - swarm.previous_position) / swarm.span
    assert np.mean(steps != 0) == pytest.approx(0.5 / 4, rel=0.05)
    assert stats.kstest(steps[steps != 0], law).pvalue > 0.01


@pytest.mark.parametrize("boundary", ["bounce", "hyperbolic", "midpoint"])
@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_a_mutation_frees_a_swarm_that_has_collapsed(boundary, backend):
    options = {"x0": [[4, 4, 4]] * 10, "particles": 10, "iterations": 300, "seed": 1}
    options |= {"boundary": boundary, "backend": backend}
    assert psokit.minimize(sphere, BOX, **options).fun == 48
    assert psokit.minimize(sphere, BOX, mutations=["polynomial"], **options).fun < 0.1


def test_an_opposed_start_evaluates_2n_points_and_keeps_the_best_n():
    batches, kept = [], []
    psokit.minimize(
        lambda x: batches.append(x) or sphere(x),
        [(0, 10), (-2, 4)],
        vectorized=True,
        particles=8,
        initializer="opposition",
        restart=Watching(watch=lambda swarm: kept.append(swarm.best_cost.copy())),
        iterations=2,
    )
    assert [len(batch) for batch in batches] == [16, 8, 8]
    assert batches[0][:8] + batches[0][8:] == pytest.approx(np.tile([10, 2], (8, 1)))
    assert sorted(kept[0]) == sorted(sphere(batches[0]))[:8]


@pytest.mark.parametrize("particles", [None, 6])
def test_survivors_keep_their_positions_velocities_and_bests(particles):
    names, before, after = ("position", "velocity", "best_position", "best_cost"), [], []

    class Noting(psokit.Topology):
        def neighbours(self, swarm, state, rng):
            if before and not after:
                after.extend(getattr(swarm, name)[:3].tolist() for name in names)
            return psokit.Neighbours.everyone(swarm.particles)

    def watch(swarm):
        if swarm.particles == 10 and swarm.iteration == 3:
            before.extend(getattr(swarm, name)[[7, 2, 4]].tolist() for name in names)
            return psokit.NewSwarm(particles, keep=[7, 2, 4])
        return None

    options = {"particles": 10, "iterations": 5, "topology": Noting()}
    result = psokit.minimize(sphere, BOX, restart=Watching(watch=watch), **options)
    assert after == before
    assert result.nfev == 40 + (3 + 3 if particles is None else 3 + 6)


@pytest.mark.parametrize("preset", ["constriction", "clpso", "fips", "cso", "adaptive"])
def test_a_swarm_shrinks_steadily_with_any_rule(preset):
    options = {"preset": preset, "particles": 24, "restart": "shrinking", "iterations": 200}
    options |= {"record_positions": True, "polish": False, "seed": 1}
    result = psokit.minimize(sphere, BOX, **options)
    sizes = [len(frame) for frame in result.history.positions]
    assert (sizes[0], sizes[101], sizes[200]) == (24, 14, 4)
    assert result.fun < 0.01


def test_shrinking_under_an_equality_with_mixed_variables_and_workers():
    space = {"a": (-5, 5), "b": (-5, 5), "k": psokit.Choice([3, 0, 1])}
    options = {"constraints": psokit.Constraint(lambda a, b, k: a + b, equals=2), "seed": 1}
    options |= {"restart": {"name": "shrinking", "final": 20}, "iterations": 400, "particles": 50}
    options |= {"initializer": "opposition", "velocity": "constriction"}

    def cost(a, b, k):
        return a * a + b * b + k

    result = psokit.minimize(cost, space, **options)
    assert result.x == pytest.approx({"a": 1, "b": 1, "k": 0}, abs=0.02) and result.feasible
    with ThreadPoolExecutor(2) as threads:
        assert outcome(psokit.minimize(cost, space, executor=threads, **options)) == outcome(result)


def test_a_ranking_steers_the_swarm_but_never_chooses_the_answer():
    def run(weight):
        options = {"ranking": {"name": "penalty", "weight": weight}, "record_positions": True}
        above = psokit.Constraint(lambda x: x[0], lower=2)
        result = psokit.minimize(sphere, BOX, constraints=above, iterations=300, seed=1, **options)
        assert result.feasible and result.x[0] >= 2
        return np.median(result.history.positions[-1][:, 0])

    assert run(0) == pytest.approx(0, abs=1e-3)
    assert run(1e3) == pytest.approx(2, abs=1e-3)


def test_a_rule_learns_once_before_each_move():
    calls = []

    class Studious(psokit.VelocityRule):
        def learn(self, swarm, state, rng):
            calls.append("learn")

        def velocity(self, swarm, neighbours, state, rng):
            calls.append("velocity")
            return swarm.velocity

    psokit.minimize(sphere, BOX, velocity=Studious(), iterations=2)
    assert calls == ["learn", "velocity"] * 2
