"""Each boundary against its formula."""

import numpy as np
import pytest
from pytest import approx

import psokit
from psokit.testing import make_swarm
from psokit_classic import Absorb, Hyperbolic, Invisible, Midpoint, Periodic, Redraw, Reflect

REPAIRS = [Absorb, Hyperbolic, Midpoint, Periodic, Redraw, Reflect]


def confined(boundary, previous, velocities):
    """A swarm after a step for each velocity, in [0, 10] and in an unbounded coordinate."""
    swarm = make_swarm([(0, 10), psokit.Real(0, 10, bounded=False)], len(velocities))
    swarm.previous_position[:] = previous
    swarm.velocity[:] = np.array(velocities)[:, None]
    swarm.position = swarm.previous_position + swarm.velocity
    boundary.confine(swarm, {}, np.random.default_rng(1))
    return swarm


STEPS = [2, 6, 9, -6, 19, -27]  # from 4, to 6, 10, 13, -2, 23 and -23


@pytest.mark.parametrize(
    ("kind", "positions", "velocities"),
    [
        (Absorb, [6, 10, 10, 0, 10, 0], [2, 6, 0, 0, 0, 0]),
        (Reflect, [6, 10, 7, 2, 3, 3], [2, 6, -9, 6, 19, 27]),
        (Periodic, [6, 10, 3, 8, 3, 7], STEPS),
        (Midpoint, [6, 10, 7, 2, 7, 2], STEPS),
        (Invisible, [6, 10, 13, -2, 23, -23], STEPS),
    ],
)
def test_positions_and_velocities(kind, positions, velocities):
    swarm = confined(kind(), 4, STEPS)
    assert swarm.position[:, 0].tolist() == positions
    assert swarm.velocity[:, 0].tolist() == velocities


def test_hyperbolic_shortens_every_step():
    swarm = confined(Hyperbolic(), 4, [2, 6, -4, -12, 0])
    assert swarm.velocity[:, 0] == approx([1.5, 3, -2, -3, 0])
    assert swarm.position[:, 0] == approx([5.5, 7, 2, 1, 4])


def test_hyperbolic_at_the_wall():
    assert confined(Hyperbolic(), 0, [0, -1, 10]).position[:, 0].tolist() == [0, 0, 5]


def test_random_redraws_only_what_crossed():
    swarm = confined(Redraw(), 4, [1] + [9, -9] * 5000)
    assert swarm.position[0, 0] == 5
    assert np.quantile(swarm.position[1:, 0], [0, 0.3, 1]) == approx([0, 3, 10], abs=0.15)


def test_reflect_keeps_a_tiny_overshoot():
    assert confined(Reflect(), 0, [-1e-30]).position[0, 0] == 1e-30


def test_invisible_leaves_those_outside_unevaluated():
    assert confined(Invisible(), 4, STEPS).active.tolist() == [True] * 2 + [False] * 4


@pytest.mark.parametrize("kind", REPAIRS)
def test_an_unbounded_coordinate_is_left_alone(kind):
    swarm = confined(kind(), 4, STEPS)
    assert swarm.velocity[:, 1].tolist() == STEPS
    assert swarm.position[:, 1].tolist() == [4 + step for step in STEPS]
