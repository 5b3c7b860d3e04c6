"""The test functions, BBOB and the design problems."""

import math
import pickle
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import rosen

import psokit
from psokit_problems import (
    Ackley,
    Bbob,
    Ellipsoid,
    Griewank,
    Himmelblau,
    Levy,
    PressureVessel,
    Rastrigin,
    Rosenbrock,
    Schwefel,
    Sphere,
    TensionSpring,
    WeldedBeam,
)

SCALABLE = [Sphere, Ellipsoid, Rosenbrock, Rastrigin, Ackley, Griewank, Schwefel, Levy]
QUICK = {"particles": 10, "iterations": 5, "seed": 1}
HAS_IOH = find_spec("ioh") is not None
needs_ioh = pytest.mark.skipif(not HAS_IOH, reason="the extra psokit[bbob] is not installed")


def sample(objective, count):
    space = objective.space()
    ranges = space.values() if isinstance(space, dict) else space
    low, high = np.array([(variable.low, variable.high) for variable in ranges]).T
    return np.random.default_rng(0).uniform(low, high, (count, len(low)))


@pytest.mark.parametrize(
    ("kind", "point", "cost"),
    [
        (Sphere, [1, -2, 3], 14),
        (Ellipsoid, [1, -2, 3], 1 + 4e3 + 9e6),
        (Rosenbrock, [0.3, -2, 1.5], rosen([0.3, -2, 1.5])),
        (Rastrigin, [0.5, 2], 20.25 + 4),
        (Ackley, [0.5, -0.5], 20 + math.e - 20 * math.exp(-0.1) - math.exp(-1)),
        (Griewank, [math.pi, 2], 1 + (math.pi**2 + 4) / 4000 + math.cos(math.sqrt(2))),
        (Schwefel, [4, -9], 2 * 418.9828872724 - 4 * math.sin(2) + 9 * math.sin(3)),
        (Levy, [3, 2], 1 + (1 + 10 * math.cos(1) ** 2) / 4 + 2 / 16),
        (Himmelblau, [1, -1], 121 + 25),
    ],
)
def test_a_value_worked_out_from_the_formula(kind, point, cost):
    assert kind().cost(np.array([point])) == approx([cost], rel=1e-12)


@pytest.mark.parametrize("kind", [*SCALABLE, Himmelblau])
@pytest.mark.parametrize("shift", [False, True])
@pytest.mark.parametrize("rotate", [False, True])
def test_the_optimum_is_inside_and_nothing_is_lower(kind, shift, rotate):
    objective = kind(dimensions=2, shift=shift, rotate=rotate, seed=3 * (shift or rotate))
    solution = objective.solution()
    assert (np.abs(solution) < objective.bound).all()
    assert objective.cost(solution[None]) == approx([objective.optimum()], abs=1e-12)
    around = solution + sample(objective, 1000) * 1e-9
    assert objective.cost(np.vstack((sample(objective, 20_000), around))).min() >= 0
    assert objective.cost(10 * sample(objective, 20_000)).min() > 1e-6


def test_the_seed_chooses_the_shift_and_the_rotation():
    points = sample(Ellipsoid(), 5)
    for option in ("shift", "rotate"):
        first, again, other = (Ellipsoid(**{option: True}, seed=s).cost(points) for s in (1, 1, 2))
        assert (first == again).all()
        assert (first != other).all()


def test_a_rotation_keeps_distances():
    points = sample(Sphere(dimensions=100), 5)
    assert Sphere(rotate=True).cost(points) == approx(Sphere().cost(points), rel=1e-10)


@pytest.mark.parametrize(
    "objective",
    [kind(dimensions=d) for kind in SCALABLE for d in (2, 9, 20_001)]
    + [kind(dimensions=d, shift=True, rotate=True) for kind in SCALABLE for d in (3, 130)]
    + [Himmelblau(), PressureVessel(), WeldedBeam(), TensionSpring()]
    + ([Bbob(function=21)] if HAS_IOH else []),
    ids=lambda objective: objective.name,
)
def test_a_cost_has_the_same_bits_in_any_batch(objective):
    def table(batch):
        cost = objective.cost(batch)
        return np.vstack((cost.cost, cost.constraints)) if hasattr(cost, "cost") else cost

    points = sample(objective, 19)
    together = table(points)
    assert np.array_equal(np.hstack([table(point[None]) for point in points]), together)
    assert np.array_equal(np.hstack([table(points[:7]), table(points[7:])]), together)
    assert np.array_equal(table(np.asfortranarray(points)), together)


def test_a_space_of_ones_own_sets_the_dimensions_with_or_without_names():
    ranges = [(0, 1), psokit.Integer(2, 5), psokit.Choice([3, 4])]
    listed = psokit.minimize("ellipsoid", ranges, **QUICK)
    named = psokit.minimize("ellipsoid", dict(zip("zyx", ranges, strict=True)), **QUICK)
    assert named.fun == listed.fun == approx(named.x["z"] ** 2 + 4e3 + 9e6)


def test_variables_that_are_not_numbers_are_named_as_the_fault():
    with pytest.raises(psokit.ObjectiveError, match="must all be numbers"):
        psokit.minimize("sphere", {"kernel": psokit.Choice(["rbf", "linear"])})


@pytest.mark.parametrize(
    ("objective", "space", "message"),
    [
        ({"name": "sphere", "dimensions": 2_000_001}, None, "2000000"),
        ({"name": "sphere", "dimensions": 501, "rotate": True}, None, "at most 500"),
        ({"name": "sphere", "rotate": True}, [(0, 1)] * 501, "space: a rotation"),
        ({"name": "sphere", "dimensions": 3}, [(0, 1)] * 2, "3 variables, but the space has 2"),
        ({"name": "sphere", "seed": 1}, None, "both are off"),
        ({"name": "rosenbrock", "dimensions": 1}, None, "at least 2"),
        ("himmelblau", [(0, 1)] * 3, "2 variables"),
        pytest.param("bbob", [(0, 1)] * 3, "10 variables", marks=needs_ioh),
        ({"name": "bbob", "function": 25}, None, "24"),
        ("tension-spring", {"x": (0, 1)}, "wire, coil, turns"),
        ("tension-spring", [(0, 1)], "3 variables"),
    ],
)
def test_bad_options_are_refused(objective, space, message):
    with pytest.raises(psokit.ConfigError, match=message):
        psokit.minimize(objective, space)


@needs_ioh
def test_bbob_is_iohs_problem_and_survives_pickling():
    import ioh

    objective, problem = Bbob(function=8, instance=2, dimensions=5), ioh.get_problem(8, 2, 5)
    points = np.vstack((sample(objective, 3), problem.optimum.x))
    costs = objective.cost(points)
    assert costs.tolist() == [problem(point) for point in points]
    assert costs[-1] == approx(objective.optimum())
    assert np.array_equal(pickle.loads(pickle.dumps(objective)).cost(points), costs)


def test_bbob_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ioh", None)
    with pytest.raises(psokit.ConfigError, match=r"psokit\[bbob\]"):
        Bbob()


@pytest.mark.parametrize(
    ("design", "point", "slack"),
    [
        (
            PressureVessel(),
            [0.8125, 0.4375, 42.0984455953368, 176.636595850656],
            [0, 0.03588, 0, 63.363],
        ),
        (
            WeldedBeam(),
            [0.2057296397766, 3.4704886658511, 9.0366239103915, 0.2057296397866],
            [0, 0, 0, 3.433, 0.08073, 0.23554, 0],
        ),
        (TensionSpring(), [0.051689061, 0.3567177378039, 11.2889658688775], [0, 0, 4.0538, 0.7277]),
    ],
)
def test_a_design_at_its_best_known_point(design, point, slack):
    columns = dict(zip(design.space(), np.array(point)[:, None], strict=True))
    outcome = design.cost(dict(reversed(columns.items())))
    assert outcome.cost == approx([design.optimum()], rel=1e-9)
    assert (outcome.constraints <= 0).all()
    assert -outcome.constraints[:, 0] == approx(slack, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("design", [PressureVessel(), WeldedBeam(), TensionSpring()])
def test_a_search_nears_the_best_known_design_and_does_not_beat_it(design):
    result = psokit.minimize(design, seed=1, backend="numpy")
    assert result.feasible
    assert 1 - 1e-9 < result.fun / design.optimum() < 1.01
