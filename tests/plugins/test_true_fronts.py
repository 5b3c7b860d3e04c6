"""The fronts that the ZDT and DTLZ problems store, against their closed forms."""

import moocore
import numpy as np
import pytest
from pytest import approx

import psokit
import psokit_problems as problems

COUNTS = [2, 3, 4, 7, 11, 15]


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize(
    ("name", "power", "radius"),
    [("Dtlz1", 1, 0.5), ("Dtlz2", 2, 1), ("Dtlz3", 2, 1), ("Dtlz4", 2, 1)],
)
def test_a_simplex_or_sphere_is_covered_inside_and_to_its_corners(name, power, radius, count):
    front = getattr(problems, name)(count=count).front()
    assert np.linalg.norm(front, power, axis=1) == approx(radius)
    assert front.max(axis=0) == approx(radius) and front.min(axis=0) == approx(0)
    assert (front > 0).all(axis=1).sum() > 900
    if count > 3:  # as close to fresh uniform points as other such points are
        draws = np.random.default_rng(5).gamma(1 / power, size=(2000, count)) ** (1 / power)
        draws *= radius / np.linalg.norm(draws, power, axis=1, keepdims=True)
        fresh, others = np.split(draws, 2)
        assert moocore.igd(front, fresh) < 1.1 * moocore.igd(others, fresh)


@pytest.mark.parametrize("count", COUNTS)
def test_dtlz7_has_only_its_undominated_pieces(count):
    front = problems.Dtlz7(count=count).front()
    places = front[:, :-1]
    # The peaks of x (1 + sin 3πx), and where the second rises above the first.
    low, high = places < 0.25142, (places > 0.63162) & (places < 0.85941)
    assert (low | high).all() and len(front) > 900
    assert low.mean() == approx(0.2514 / (0.2514 + 0.8594 - 0.6316), abs=0.03)
    gains = places * (1 + np.sin(3 * np.pi * places))
    assert front[:, -1] == approx(2 * count - gains.sum(axis=1))
    assert np.ptp(front[:, -1]) == approx(1.692996 * (count - 1), rel=1e-5)


@pytest.mark.parametrize("kind", [problems.Dtlz5, problems.Dtlz6])
def test_the_curve_is_stored_only_where_it_is_the_whole_front(kind):
    def undominated(count):
        """Whether some point that is off the curve is beaten by none on it."""
        objective = kind(count=count, dimensions=count)
        points = np.random.default_rng(0).random((300, count))
        curve = np.full((2000, count), objective.best_distance)
        curve[:, 0] = np.linspace(0, 1, 2000)
        values, curve = objective.cost(points), objective.cost(curve)
        return not (curve <= values[:, None] + 1e-3).all(axis=2).any(axis=1).all()

    for count in (2, 3, 4, 5):
        assert (kind(count=count).front() is None) == undominated(count) == (count > 3)
    front = kind().front()
    assert front[:, 0] == approx(front[:, 1]) and np.linalg.norm(front, axis=1) == approx(1)


def test_no_point_beats_the_five_pieces_of_zdt3():
    front, line = problems.Zdt3().front(), np.linspace(0, 1, 200_001)
    least = np.minimum.accumulate(1 - np.sqrt(line) - line * np.sin(10 * np.pi * line))
    assert front[:, 1] == approx(np.interp(front[:, 0], line, least), abs=1e-4)


def test_a_study_does_without_a_front_that_is_not_stored():
    study = {"seeds": 2, "max_evaluations": 100, "algorithms": {"random-search": {}}}
    psokit.compare(
        study | {"problems": [{"objective": {"name": "dtlz5", "count": 4}}]}, "out", report=False
    )
    runs = psokit.load_results("out")
    assert [run["igd_plus"] for run in runs] == [None, None]
    assert all(0 < run["hypervolume"] < 1 for run in runs)
