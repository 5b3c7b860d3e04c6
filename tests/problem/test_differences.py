"""Slopes by finite differences, against those of a known function."""

import numpy as np
import pytest

import psokit

POINT = np.array([1.0, 2.0, 3.0])
JACOBIAN = np.array([[2.0, 1.0, 0.0], [0.0, 0.0, 6.0]])


def function(points):
    return np.column_stack((points[:, 0] * points[:, 1], points[:, 2] ** 2))


def test_a_stencil_moves_only_its_columns():
    stencil = psokit.Stencil(POINT, POINT + 0.5, POINT - 0.5, np.array([0, 2]))
    assert (stencil.points[0] == POINT).all() and (stencil.points[:, 1] == 2).all()
    assert stencil.slopes(function(stencil.points)) == pytest.approx(JACOBIAN[:, [0, 2]])


def test_regression_finds_the_slopes_although_points_were_moved():
    points = psokit.Stencil(POINT, POINT + 1e-6, POINT - 1e-6).points
    points[1:] += 3e-7 * np.random.default_rng(0).standard_normal((6, 3))
    values = function(points)
    slopes = psokit.fitted_slopes((points - POINT) / 1e-6, values - values[0]) / 1e-6
    assert slopes == pytest.approx(JACOBIAN, abs=1e-4)


def test_a_forward_difference_turns_back_at_a_bound():
    def within(points):
        assert (points <= 3).all()
        return function(points)

    points, space = POINT[None], psokit.Space([psokit.Real(0, 3)] * 3)
    (slopes,) = psokit.forward_slopes(within, points, function(points), np.arange(3), space, 1e-7)
    assert slopes == pytest.approx(JACOBIAN, abs=1e-5)
