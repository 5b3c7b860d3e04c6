"""The neighbours that each topology gives."""

import tracemalloc

import numpy as np
import pytest

import psokit
from psokit.testing import make_swarm
from psokit_classic import MultiSwarm, Nearest, RandomLinks, Ring, VonNeumann, Wheel

TOPOLOGIES = [Ring, VonNeumann, Wheel, RandomLinks, Nearest, MultiSwarm]


def listener(topology, swarm):
    """A function that gives each particle's sorted neighbours, as the swarm now stands."""
    rng = np.random.default_rng(0)
    state = topology.start(swarm, rng)

    def heard():
        neighbours = topology.neighbours(swarm, state, rng)
        return [sorted(row) for row in np.split(neighbours.indices, neighbours.starts[1:-1])]

    return heard


def lists(topology, particles):
    return listener(topology, make_swarm([(0, 1)], particles))()


def test_ring_wraps_round():
    assert lists(Ring(), 4) == [[0, 1, 3], [0, 1, 2], [1, 2, 3], [0, 2, 3]]
    assert lists(Ring(radius=2, include_self=False), 7)[0] == [1, 2, 5, 6]


def test_a_ring_wider_than_the_swarm_counts_everyone_once():
    assert lists(Ring(radius=10**9), 4) == [[0, 1, 2, 3]] * 4


def test_von_neumann_is_a_grid():
    assert lists(VonNeumann(), 9)[4] == [1, 3, 4, 5, 7]


@pytest.mark.parametrize("particles", [5, 9, 37, 40])
def test_von_neumann_has_four_mutual_neighbours_at_any_size(particles):
    heard = lists(VonNeumann(include_self=False), particles)
    assert {len(row) for row in heard} == {4}
    assert all(i in heard[j] for i, row in enumerate(heard) for j in row)


def test_wheel():
    assert lists(Wheel(), 4) == [[0, 1, 2, 3], [0, 1], [0, 2], [0, 3]]
    assert lists(Wheel(include_self=False), 4) == [[1, 2, 3], [0], [0], [0]]


def test_random_links_inform_three_and_change_only_after_a_stall():
    swarm = make_swarm([(0, 1)], 200)
    heard = listener(RandomLinks(), swarm)
    first = heard()
    informed = np.bincount(np.concatenate(first))
    assert informed.max() == np.median(informed) == 1 + 3
    assert heard() == first
    swarm.stall = 1
    assert heard() != first


def test_nearest_measures_in_units_of_each_range():
    swarm = make_swarm([(0, 1e-12), (0, 1e12)], 3)
    swarm.position = np.array([[0, 0], [1e-12, 0], [0, 1e11]])
    assert listener(Nearest(count=1, include_self=False), swarm)() == [[2], [0], [0]]


def test_nearest_finds_others_when_all_share_a_point():
    swarm = make_swarm([(0, 1)], 20)
    swarm.position[:] = 0.5
    heard = listener(Nearest(count=3, include_self=False), swarm)()
    assert all(len(set(row) - {i}) == 3 for i, row in enumerate(heard))


def test_multi_swarm_splits_into_groups_and_reshuffles_every_fifth_iteration():
    swarm = make_swarm([(0, 1)], 13)
    heard = listener(MultiSwarm(), swarm)
    first = heard()
    assert sorted(map(len, set(map(tuple, first)))) == [3, 3, 3, 4]
    swarm.iteration = 4
    assert heard() == first
    swarm.iteration = 5
    assert heard() != first


def test_multi_swarm_merges_for_the_last_tenth():
    merged = []

    class Watched(MultiSwarm):
        def neighbours(self, swarm, state, rng):
            neighbours = super().neighbours(swarm, state, rng)
            merged.append(neighbours.shared)
            return neighbours

    psokit.minimize("sphere", topology=Watched(), particles=9, iterations=20, seed=1)
    assert merged == [False] * 18 + [True] * 2


def test_multi_swarm_needs_a_budget_only_if_it_merges():
    with pytest.raises(psokit.ConfigError, match="progress"):
        psokit.Optimizer([(0, 1)], topology="multi-swarm", max_seconds=1)
    assert not psokit.Optimizer([(0, 1)], topology=MultiSwarm(merge_at=1), max_seconds=60).done


@pytest.mark.parametrize("kind", TOPOLOGIES)
@pytest.mark.parametrize("particles", [1, 2, 3, 11])
def test_include_self(kind, particles):
    for i, row in enumerate(lists(kind(), particles)):
        assert i in row
        assert len(row) == len(set(row))
    for i, row in enumerate(lists(kind(include_self=False), particles)):
        assert i not in row or (row == [i] and (particles == 1 or kind is RandomLinks))


@pytest.mark.parametrize(
    "options",
    [{"topology": kind(), "velocity": "fips"} for kind in TOPOLOGIES]
    + [{"velocity": rule} for rule in ("fips", "clpso", "spso2011", "quantum")],
)
def test_a_swarm_of_100_000_needs_no_square_matrix(options):
    tracemalloc.start()
    try:
        result = psokit.minimize(
            "himmelblau", particles=100_000, iterations=1, backend="numpy", seed=1, **options
        )
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.nfev == 200_000
    assert peak < 200e6


def test_nearest_is_quiet_in_a_swarm_that_flies_apart():
    space = [psokit.Real(0, 1e-9, bounded=False)]
    options = {"topology": "nearest", "velocity": {"inertia": 1e3}, "particles": 6, "seed": 1}
    result = psokit.minimize(lambda x: abs(x[0]), space, iterations=120, **options)
    assert result.success and result.fun < 1e-9
